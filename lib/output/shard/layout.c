#include "output/shard/layout.h"

#include "base/alloc.h"
#include "dataset/likeness.h"
#include "json/json.h"
#include "output/shard/arithmetic.h"
#include "store/path.h"
#include "tfds/info.h"

#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_SHARD_BYTES (256 * REC_MIB)
#define SPLIT_MARK "{split}"

static rec_status parse_tfds(const rec_shard_options *options, rec_layout *layout, rec_error *err)
{
    if (layout->codec.compression != REC_PLAIN)
        return rec_fail(err, REC_USAGE,
                        "--tfds cannot be compressed: TFDS reads only plain shards");
    char *directory = rec_path_trim_slashes(options->destination);
    rec_status status = rec_tfds_info_new(directory, &layout->tfds_info, err);
    rec_txn_place(directory, &layout->root, &layout->key);
    free(directory);
    layout->has_manifest = !options->no_manifest;
    return status;
}

static rec_status parse_name(const rec_shard_options *options, rec_layout *layout, rec_error *err)
{
    const char *destination = options->destination;
    if (!rec_path_is_inside(rec_path_base(destination)) || *rec_path_base(destination) == '@') {
        rec_error_set(err, REC_USAGE, "\"%s\" gives the output no name", destination);
        return rec_hint(err, "name a file, or a set such as DIR/train.tfrecord@16; or pass --tfds");
    }
    layout->container = rec_name_container(destination);
    rec_set_name *pattern = &layout->pattern;
    REC_TRY(rec_set_name_parse(destination, pattern, err));
    rec_txn_place(pattern->stem, &layout->root, &layout->key);
    memmove(pattern->stem, pattern->stem + strlen(pattern->stem) - strlen(layout->key),
            strlen(layout->key) + 1);
    if (!rec_path_is_inside(pattern->stem) || strstr(pattern->extension, SPLIT_MARK))
        return rec_fail(err, REC_USAGE,
                        "in \"%s\", " SPLIT_MARK
                        " must stand before the @, and no . or .. after it",
                        destination);

    if (options->shard_bytes && (!pattern->is_set || pattern->count > 0)) {
        rec_error_set(err, REC_USAGE, "--shard-size has no effect on \"%s\"", destination);
        return rec_hint(err,
                        "end the name in @, as in train.tfrecord@, to let the size set the count");
    }
    if (options->shard_count)
        return rec_fail(err, REC_USAGE, "--shards is for --tfds; elsewhere write NAME@%" PRIu64,
                        options->shard_count);
    if (!options->compress)
        layout->codec.compression = rec_named_compression(destination);
    /* Only a manifest can tell a later --split that these records were split before. */
    bool is_split = options->split.shares && !layout->to_stdout;
    layout->has_manifest =
        options->manifest || ((pattern->is_set || is_split) && !options->no_manifest);
    return REC_OK;
}

rec_status rec_layout_parse(const rec_shard_options *options, rec_layout *layout, rec_error *err)
{
    *layout = (rec_layout){.to_stdout = strcmp(options->destination, "-") == 0,
                           .shard_bytes =
                               options->shard_bytes ? options->shard_bytes : DEFAULT_SHARD_BYTES};
    if (options->compress)
        REC_TRY(rec_codec_parse(options->compress, &layout->codec, err));
    if (options->manifest && options->no_manifest)
        return rec_fail(err, REC_USAGE, "--manifest and --no-manifest contradict each other");
    if (options->shard_count > REC_MAX_SHARDS || (options->shard_count && options->shard_bytes))
        return rec_fail(err, REC_USAGE, "--shards takes at most %d, and excludes --shard-size",
                        REC_MAX_SHARDS);
    if (layout->to_stdout && (options->tfds || options->manifest))
        return rec_fail(err, REC_USAGE, "--tfds and --manifest cannot go to standard output");
    return options->tfds ? parse_tfds(options, layout, err) : parse_name(options, layout, err);
}

static char *fill_in_split(const char *pattern, const char *split)
{
    rec_buf text = {0};
    for (const char *mark; split && (mark = strstr(pattern, SPLIT_MARK));
         pattern = mark + strlen(SPLIT_MARK))
        rec_buf_printf(&text, "%.*s%s", (int)(mark - pattern), pattern, split);
    rec_buf_add_text(&text, pattern);
    return rec_buf_take_text(&text);
}

static void add_output(rec_layout *layout, const rec_shard_options *options, const char *split)
{
    rec_output *output = REC_APPEND(layout->outputs, layout->count);
    output->split = split ? rec_strdup(split) : NULL;
    output->has_manifest = layout->has_manifest;
    output->may_have_manifest = !options->no_manifest;
    if (layout->tfds_info) {
        char *stem = rec_tfds_stem(layout->tfds_info, split);
        output->set = (rec_set_name){rec_path_join(layout->key, stem), rec_strdup(""), true,
                                     options->shard_count};
        free(stem);
    } else {
        output->set = layout->pattern;
        output->set.stem = fill_in_split(layout->pattern.stem, split);
        output->set.extension = rec_strdup(layout->pattern.extension);
    }
}

rec_status rec_layout_add_outputs(rec_layout *layout, const rec_shard_options *options,
                                  const rec_feed *feed, rec_error *err)
{
    size_t splits = feed->splits.count;
    /* Only now, since the feed has more to say of an output that is also its input. */
    if (!layout->tfds_info)
        REC_TRY(rec_check_output_name(options->destination, layout->codec.compression, err));
    if (layout->tfds_info && feed->meaning.tfds.info) {
        json_object_put(layout->tfds_info);
        layout->tfds_info = rec_json_revive(rec_json_line(feed->meaning.tfds.info));
        char *directory = rec_path_join(layout->root, layout->key);
        rec_status status = rec_tfds_info_move(layout->tfds_info, directory, err);
        free(directory);
        REC_TRY(status);
    }
    if (layout->tfds_name)
        rec_json_set_text(layout->tfds_info, "name", layout->tfds_name);
    bool marked = !layout->tfds_info && strstr(layout->pattern.stem, SPLIT_MARK);
    if (marked && splits == 0) {
        rec_error_set(err, REC_USAGE,
                      "the destination holds " SPLIT_MARK ", but the records are not split");
        return rec_hint(err, "pass --split train=80,test=20");
    }
    if (!marked && !layout->tfds_info && splits > 1) {
        rec_error_set(err, REC_USAGE, "%zu splits cannot all go to \"%s\"", splits,
                      options->destination);
        return rec_hint(err, "put " SPLIT_MARK " in it, as in -o 'data/" SPLIT_MARK
                             ".tfrecord@4', or pass --tfds");
    }
    for (size_t i = 0; i < splits; i++)
        add_output(layout, options, feed->splits.items[i]);
    if (splits == 0)
        add_output(layout, options, layout->tfds_info ? "train" : NULL);
    return REC_OK;
}

rec_status rec_layout_count_shards(const rec_layout *layout, const rec_shard_options *options,
                                   size_t output, const rec_tally *total, uint64_t *count,
                                   rec_error *err)
{
    const rec_output *to = &layout->outputs[output];
    if (!to->set.is_set || to->set.count > 0)
        *count = REC_MAX(to->set.count, 1);
    else if (layout->tfds_info && !options->shard_bytes)
        *count = rec_tfds_shard_count(total->records, rec_tally_framed_bytes(total));
    else
        *count = rec_shards_for_size(total, layout->shard_bytes);

    if (total->records == 0 && to->split) {
        rec_error_set(err, REC_BAD_DATA, "the split \"%s\" has no records", to->split);
        if (!options->split.shares)
            return rec_hint(err, "check the input");
        return rec_hint(
            err, "%s; give that split a larger share, or try another --split-seed or --split-key",
            options->split.key ? "records with one value of the key stay together"
                               : "equal records stay together, and so do those that hold one file");
    }
    if (total->records == 0) {
        rec_error_set(err, REC_BAD_DATA, "the input has no records");
        return rec_hint(err, "check that its producer ran; an empty dataset is never written");
    }
    if (total->records < *count) {
        rec_error_set(err, REC_BAD_DATA,
                      "cannot fill %" PRIu64 " shards of \"%s\" with %" PRIu64 " record%s", *count,
                      to->set.stem, total->records, rec_plural(total->records));
        return rec_hint(err, "no shard may be empty: ask for at most %" PRIu64, total->records);
    }
    if (*count > REC_MAX_SHARDS) {
        rec_error_set(err, REC_LIMIT, "\"%s\" would need %" PRIu64 " shards; the most is %d",
                      to->set.stem, *count, REC_MAX_SHARDS);
        return rec_hint(err, "raise --shard-size");
    }
    return REC_OK;
}

void rec_layout_free(rec_layout *layout)
{
    rec_outputs_free(layout->outputs, layout->count);
    free(layout->root);
    free(layout->key);
    free(layout->tfds_name);
    rec_set_name_free(&layout->pattern);
    json_object_put(layout->tfds_info);
    *layout = (rec_layout){0};
}
