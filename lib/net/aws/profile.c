/*
 * These files only look like INI. inih cuts lines at 200 bytes, which a session token exceeds, and
 * section names at 50, which generated profiles do; and it cannot tell a nested key from a plain
 * one.
 */
#include "net/aws/profile.h"

#include "base/alloc.h"
#include "net/credentials.h"
#include "net/wire.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct {
    rec_aws_profiles *profiles;
    bool is_config;
    char *section;
    /* The latest key that is not nested, and how far it is indented. */
    const char *outer;
    size_t outer_indent;
} parser;

static void add_setting(parser *state, char *key, const char *value)
{
    *REC_APPEND(state->profiles->items, state->profiles->count) =
        (rec_aws_setting){rec_strdup(state->section), key, rec_strdup(value)};
}

static bool parse_section(parser *state, char *line)
{
    char *end = strchr(line, ']');
    if (!end)
        return false;
    *end = '\0';
    char *name = rec_trim(line + 1);
    const char *kind = "profile";
    if (state->is_config && strcmp(name, "default") != 0) {
        char *rest = name;
        kind = strsep(&rest, " \t");
        name = rest ? rec_trim(rest) : name + strlen(name);
        size_t size = strlen(name);
        if (size >= 2 && strchr("\"'", name[0]) && name[size - 1] == name[0]) {
            name[size - 1] = '\0';
            name++;
        }
    }
    free(state->section);
    state->section = rec_format("%s %s", kind, name);
    state->outer = NULL;
    add_setting(state, rec_strdup(""), "");
    return true;
}

static bool parse_line(parser *state, char *line)
{
    size_t indent = strspn(line, " \t");
    rec_trim(line);
    if (!*line || *line == '#' || *line == ';')
        return true;
    if (*line == '[')
        return parse_section(state, line);
    bool is_nested = state->outer && indent > state->outer_indent;
    char *value = line, *key = rec_trim(strsep(&value, "=:"));
    if (!value || !state->section)
        return is_nested;
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!is_nested) {
        state->outer = key;
        state->outer_indent = indent;
    }
    add_setting(state, is_nested ? rec_format("%.64s.%s", state->outer, key) : rec_strdup(key),
                rec_trim(value));
    return true;
}

rec_status rec_aws_profiles_parse(rec_aws_profiles *profiles, char *text, bool is_config,
                                  const char *name, rec_error *err)
{
    parser state = {.profiles = profiles, .is_config = is_config};
    rec_status status = REC_OK;
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    for (size_t number = 1; text && status == REC_OK; number++)
        if (!parse_line(&state, strsep(&text, line_end)))
            status = rec_fail(err, REC_USAGE,
                              "line %zu of \"%s\" is neither a [section] nor a key = value in one",
                              number, name);
    free(state.section);
    return status;
}

static rec_status load_file(rec_aws_profiles *profiles, const char *variable, const char *usual,
                            bool is_config, rec_error *err)
{
    const char *given = rec_either(rec_setting(variable), usual), *home = rec_setting("HOME");
    bool is_at_home = home && rec_starts_with(given, "~/");
    char *path = is_at_home ? rec_format("%s%s", home, given + 1) : rec_strdup(given), *text;
    rec_error failure = {0};
    rec_status status = rec_read_secret_file(path, &text, &failure);
    if (status == REC_OK)
        status = rec_aws_profiles_parse(profiles, text, is_config, path, err);
    else if (status == REC_NOT_FOUND || (status == REC_DENIED && given == usual))
        status = REC_OK; /* containers often run with another user's HOME */
    else
        rec_error_copy(err, &failure);
    free(text);
    free(path);
    return status;
}

rec_status rec_aws_profiles_load(rec_aws_profiles *profiles, rec_error *err)
{
    REC_TRY(load_file(profiles, "AWS_CONFIG_FILE", "~/.aws/config", true, err));
    return load_file(profiles, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", false, err);
}

void rec_aws_profiles_free(rec_aws_profiles *profiles)
{
    for (size_t i = 0; i < profiles->count; i++) {
        free(profiles->items[i].section);
        free(profiles->items[i].key);
        free(profiles->items[i].value);
    }
    free(profiles->items);
    *profiles = (rec_aws_profiles){0};
}

static const char *find(const rec_aws_profiles *profiles, const char *kind, const char *name,
                        const char *key)
{
    for (size_t i = profiles->count; i-- > 0;) {
        const rec_aws_setting *item = &profiles->items[i];
        if (rec_starts_with(item->section, kind) &&
            strcmp(item->section + strlen(kind), name) == 0 && strcmp(item->key, key) == 0)
            return item->value;
    }
    return NULL;
}

bool rec_aws_profile_exists(const rec_aws_profiles *profiles, const char *profile)
{
    return find(profiles, "profile ", profile, "") != NULL;
}

const char *rec_aws_profile_get(const rec_aws_profiles *profiles, const char *profile,
                                const char *key)
{
    const char *value = find(profiles, "profile ", profile, key);
    return value && *value ? value : NULL;
}

const char *rec_aws_services_get(const rec_aws_profiles *profiles, const char *profile,
                                 const char *key)
{
    const char *name = rec_aws_profile_get(profiles, profile, "services");
    const char *value = name ? find(profiles, "services ", name, key) : NULL;
    return value && *value ? value : NULL;
}
