/* Keeps track of the runs that spill.c writes and merge.c reads. */
#include "base/alloc.h"
#include "output/shard/runs.h"
#include "store/path.h"
#include "json/json.h"

#include <stdlib.h>

/* Below this a read costs more to ask for than to receive. */
#define GOOD_LOCAL_BUFFER_BYTES (64 * REC_KIB)
#define GOOD_REMOTE_BUFFER_BYTES REC_MIB

static bool locate_run(rec_sharder *sharder, json_object *run, rec_section *section)
{
    rec_runs *runs = sharder->order_state;
    const char *name = rec_json_text(run, "name");
    uint64_t held;
    if (name && rec_path_is_inside(name) && !strchr(name, '/') && sharder->scratch) {
        rec_strings_take(&runs->paths, rec_path_join(sharder->scratch, name));
        section->path = runs->paths.items[runs->paths.count - 1];
        return rec_json_count(run, "size", &section->info.size);
    }
    pthread_mutex_lock(&runs->mutex);
    if (rec_json_count(run, "held", &held) && held < runs->held_count) {
        section->held = runs->held[held].data;
        section->info.size = runs->held[held].size;
    }
    pthread_mutex_unlock(&runs->mutex);
    return section->held != NULL;
}

static bool absorb(rec_sharder *sharder, size_t first, size_t end, json_object *result)
{
    (void)first;
    (void)end;
    rec_runs *runs = sharder->order_state;
    json_object *written = rec_json_get(result, "runs", json_type_array);
    for (size_t i = 0; i < rec_json_length(written); i++) {
        json_object *run = json_object_array_get_idx(written, i);
        json_object *ends = rec_json_get(run, "ends", json_type_array);
        rec_section section = {0};
        if (!locate_run(sharder, run, &section) || rec_json_length(ends) != sharder->layout.count)
            return false;
        for (size_t split = 0; split < sharder->layout.count; split++) {
            section.start = section.end;
            if (!rec_json_as_count(json_object_array_get_idx(ends, split), &section.end) ||
                section.end > section.info.size)
                return false;
            if (section.end != section.start && section.end <= section.start + REC_FENCES_BYTES)
                return false;
            if (section.end != section.start)
                *REC_APPEND(runs->sections[split], runs->counts[split]) = section;
        }
    }
    return written != NULL;
}

static rec_status settle(rec_sharder *sharder, size_t *most_workers, size_t *worker_bytes,
                         rec_error *err)
{
    rec_runs *runs = sharder->order_state;
    if (sharder->scratch)
        REC_TRY(
            rec_store_get_traits(sharder->context->output, sharder->scratch, &runs->traits, err));
    size_t most = 0;
    for (size_t split = 0; split < sharder->layout.count; split++)
        most = REC_MAX(most, runs->counts[split]);
    sharder->order_bytes = runs->hold_bytes - runs->hold_left;

    size_t good_bytes =
        runs->traits.has_directories ? GOOD_LOCAL_BUFFER_BYTES : GOOD_REMOTE_BUFFER_BYTES;
    size_t on_disk = REC_MIN(most, runs->paths.count);
    *worker_bytes = most * (REC_LEAST_RUN_BUFFER_BYTES + 128) + REC_MIB;
    *most_workers = REC_MAX(sharder->context->memory_bytes / 2 / (on_disk * good_bytes + 1), 1);
    /* Unshuffled keys all share one bucket, so there is nowhere to start but the beginning. */
    if (!sharder->options->shuffle)
        *most_workers = 1;
    return REC_OK;
}

static void start(rec_sharder *sharder)
{
    rec_runs *runs = sharder->order_state = rec_alloc(1, sizeof *runs);
    pthread_mutex_init(&runs->mutex, NULL);
    size_t third = sharder->context->memory_bytes / 3;
    bool may_fit = sharder->stored_bytes == REC_UNKNOWN || sharder->stored_bytes < third;
    if (may_fit && !rec_job_is_durable(sharder->job))
        runs->hold_left = runs->hold_bytes = third;
}

static void free_state(rec_sharder *sharder)
{
    rec_runs *runs = sharder->order_state;
    for (size_t split = 0; split < REC_MAX_SPLITS; split++)
        free(runs->sections[split]);
    for (size_t i = 0; i < runs->held_count; i++)
        rec_buf_free(&runs->held[i]);
    free(runs->held);
    rec_strings_free(&runs->paths);
    pthread_mutex_destroy(&runs->mutex);
    free(runs);
}

const rec_order rec_spill_order = {"spill",   rec_spill, absorb,    settle,
                                   rec_merge, start,     free_state};
