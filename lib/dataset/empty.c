/* A failed download or a crash leaves an empty file, which is a sound TFRecord file too. */
#include "base/alloc.h"
#include "dataset/search.h"
#include "dataset/shard_name.h"
#include "store/path.h"

#include <stdlib.h>

/* More than a compressed stream of nothing takes: by itself, and with a file name in its header. */
#define MOST_EMPTY_BYTES 32
#define MOST_EMPTY_GZIP_BYTES 320
/* Hadoop's checksum file has a header of this size, and more only if there is data. */
#define EMPTY_CRC_BYTES 8

typedef struct {
    rec_search *search;
    rec_names directories;
    bool *has_marker; /* in the order of the directories */
} markers;

static bool has_marker(markers *known, const rec_draft *draft, const char *directory)
{
    size_t count = known->directories.count;
    size_t place = rec_names_add(&known->directories, rec_view_text(directory));
    if (place == count) {
        char *path = rec_path_join(directory, REC_SUCCESS_MARKER);
        uint64_t size;
        known->has_marker = rec_grow(known->has_marker, count, sizeof(bool));
        known->has_marker[place] = rec_search_find_side_file(known->search, draft, path, &size);
        free(path);
    }
    return known->has_marker[place];
}

/* A partitioned table has its marker above the `KEY=VALUE` directories. */
static bool job_succeeded(markers *known, const rec_draft *draft, const char *path)
{
    char *directory = rec_path_directory(path);
    bool found = has_marker(known, draft, directory) ||
                 (strchr(rec_path_base(directory), '=') && job_succeeded(known, draft, directory));
    free(directory);
    return found;
}

static bool checksums_show_data(rec_search *search, const rec_draft *draft, const rec_input *file)
{
    char *path = rec_hadoop_crc_path(file->path);
    uint64_t size;
    bool shown = file->info.size == 0 && rec_search_find_side_file(search, draft, path, &size) &&
                 size > EMPTY_CRC_BYTES;
    free(path);
    return shown;
}

/* Looking for a marker may take a request on a store, so it is done only where it can matter. */
static bool may_be_empty(const rec_draft *draft, const rec_input *file)
{
    rec_part_name part;
    uint64_t size = file->info.size;
    if (file->info.kind != REC_FILE)
        return rec_path_is_url(file->path) &&
               (draft->dataset.set.is_set || rec_part_name_parse(file->path, &part));
    return size <= MOST_EMPTY_BYTES ||
           (size <= MOST_EMPTY_GZIP_BYTES && rec_named_compression(file->path) == REC_GZIP);
}

static bool is_vouched_for(rec_search *search, markers *known, const rec_draft *draft,
                           const rec_input *file)
{
    /* If these say that it has records, the finding is theirs. */
    if (search->options->allow_empty || file->expected || file->tfds_records != REC_UNKNOWN)
        return true;
    return may_be_empty(draft, file) && job_succeeded(known, draft, file->path) &&
           !checksums_show_data(search, draft, file);
}

void rec_search_judge_empty_files(rec_search *search)
{
    markers known = {.search = search};
    for (size_t i = 0; i < search->count; i++) {
        const rec_draft *draft = search->drafts[i];
        const rec_dataset *dataset = &draft->dataset;
        if (search->count == 1 && !dataset->set.is_set && !dataset->root && !draft->pattern)
            continue;
        for (rec_input *file = dataset->files; file < dataset->files + dataset->count; file++)
            file->if_empty =
                is_vouched_for(search, &known, draft, file) ? REC_EMPTY_IS_MEANT : REC_EMPTY_IS_BAD;
    }
    free(known.has_marker);
    rec_names_free(&known.directories);
}

void rec_describe_empty_file(const rec_input *file, rec_finding *finding)
{
    rec_finding_init(finding, REC_FINDING_EMPTY, file->path, "it holds no records");
    rec_finding_hint(finding, "a download may have failed, or its writer had no input or was "
                              "never closed; if this is meant, pass --allow-empty");
}
