#include "tools/write/pair.h"

#include "tfds/supervised.h"

/* Each key, and each dictionary that it may lie in. */
static void add_outer_names(rec_names *names, const rec_names *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        rec_view key = rec_name_key(keys->items[i]);
        for (size_t size = 1; size <= key.size; size++)
            if (size == key.size || key.data[size] == '/')
                rec_names_add(names, rec_view_of(key.data, size));
    }
}

rec_status rec_refuse_unknown_pair(const rec_write_settings *settings, const rec_profile *seen,
                                   rec_error *err)
{
    rec_names names = {0};
    if (!settings->options->supervised)
        return REC_OK;
    add_outer_names(&names, &seen->names);
    add_outer_names(&names, &settings->schema.keys);
    rec_status status = rec_tfds_check_supervised(settings->options->supervised, &names, err);
    rec_names_free(&names);
    return status;
}
