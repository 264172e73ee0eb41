#include "verify/listing.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct cli_listed_kind {
    rec_finding_id id;
    bool warning;
    uint64_t listed, left_out;
    char *key, *first_file; /* of those that are left out */
};

static struct cli_listed_kind *kind_of(cli_listing *listing, const rec_finding *finding)
{
    size_t known = listing->names.count;
    char *name = rec_format("%d %d %s", finding->id, finding->warning, finding->key);
    size_t number = rec_names_add(&listing->names, rec_view_text(name));
    free(name);
    if (number == known)
        *REC_APPEND(listing->kinds, known) = (struct cli_listed_kind){
            .id = finding->id, .warning = finding->warning, .key = rec_strdup(finding->key)};
    return &listing->kinds[number];
}

bool cli_listing_admits(cli_listing *listing, const rec_finding *finding)
{
    if (!listing->options->limits_findings)
        return true;
    struct cli_listed_kind *kind = kind_of(listing, finding);
    if (kind->listed < listing->options->max_findings) {
        kind->listed += rec_finding_count(finding);
        return true;
    }
    if (!kind->first_file)
        kind->first_file = rec_strdup(finding->file);
    kind->left_out += rec_finding_count(finding);
    return false;
}

void cli_listing_sum_up(const cli_listing *listing, rec_emit_fn *emit, void *context)
{
    for (size_t i = 0; i < listing->names.count; i++) {
        const struct cli_listed_kind *kind = &listing->kinds[i];
        if (kind->left_out == 0)
            continue;
        rec_finding finding;
        rec_finding_init(&finding, kind->id, kind->first_file,
                         "%" PRIu64 " more%s%s, here and in later files, of %" PRIu64 " in all",
                         kind->left_out, *kind->key ? " about " : "", kind->key,
                         kind->listed + kind->left_out);
        snprintf(finding.key, sizeof finding.key, "%s", kind->key);
        finding.warning = kind->warning;
        finding.count = kind->left_out;
        emit(context, &finding);
    }
}

void cli_listing_free(cli_listing *listing)
{
    for (size_t i = 0; i < listing->names.count; i++) {
        free(listing->kinds[i].key);
        free(listing->kinds[i].first_file);
    }
    free(listing->kinds);
    rec_names_free(&listing->names);
}
