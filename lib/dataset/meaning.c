#include "dataset/meaning.h"

const char *rec_datasets_tfds_directory(const rec_datasets *datasets)
{
    const char *directory = datasets->count > 0 ? datasets->items[0].tfds_directory : NULL;
    for (size_t i = 1; directory && i < datasets->count; i++) {
        const char *other = datasets->items[i].tfds_directory;
        directory = other && strcmp(other, directory) == 0 ? directory : NULL;
    }
    return directory;
}

rec_status rec_meaning_read(rec_store *store, const rec_datasets *datasets, rec_meaning *meaning,
                            rec_error *err)
{
    const char *path = rec_datasets_tfds_directory(datasets);
    return path ? rec_tfds_directory_read(store, path, rec_is_shard_name, &meaning->tfds, err)
                : REC_OK;
}

void rec_meaning_free(rec_meaning *meaning)
{
    rec_tfds_directory_free(&meaning->tfds);
    rec_schema_free(&meaning->schema);
}
