/* Any dataset_info.json can be read and edited, and names no file outside its directory. */
#include "json/json.h"
#include "store/path.h"
#include "tfds/info.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_inside(json_object *info)
{
    rec_error err = {0};
    rec_tfds_splits splits;
    if (rec_tfds_splits_read(info, "fuzz", &splits, &err) != REC_OK)
        return;
    for (size_t i = 0; i < splits.count; i++)
        for (size_t j = 0; j < splits.items[i].files.count; j++)
            if (!rec_path_is_inside(splits.items[i].files.items[j]))
                abort();
    rec_tfds_splits_free(&splits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_error err = {0};
    json_object *info = NULL;
    if (rec_json_parse(rec_view_of(data, size), "fuzz", &info, &err) != REC_OK)
        return 0;
    require_inside(info);

    rec_strings kept = {0};
    rec_strings_add(&kept, "train");
    if (rec_tfds_info_move(info, "data/name/en/1.2.3", &err) != REC_OK)
        abort();
    rec_tfds_info_name_shards(info, "train");
    rec_tfds_info_set_split(info, "train", (uint64_t[]){3}, 1, 7);
    rec_tfds_info_keep_splits(info, &kept);
    require_inside(info);
    rec_strings_free(&kept);
    json_object_put(info);
    return 0;
}
