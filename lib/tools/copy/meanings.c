#include "tools/copy/meanings.h"

#include "base/alloc.h"

#include <stdlib.h>

rec_status rec_copy_meanings_get(rec_copy_meanings *meanings, rec_store *store,
                                 const rec_dataset *dataset, const rec_meaning **meaning,
                                 rec_error *err)
{
    char *source = rec_meaning_source(dataset);
    size_t known = meanings->sources.count;
    size_t place = rec_names_add(&meanings->sources, rec_view_text(source));
    free(source);
    if (place == known) {
        *REC_APPEND(meanings->items, known) = rec_alloc(1, sizeof(rec_meaning));
        REC_TRY(rec_meaning_of_dataset(store, dataset, meanings->items[place], err));
    }
    *meaning = rec_meaning_is_known(meanings->items[place]) ? meanings->items[place] : NULL;
    return REC_OK;
}

void rec_copy_meanings_free(rec_copy_meanings *meanings)
{
    for (size_t i = 0; i < meanings->sources.count; i++) {
        rec_meaning_free(meanings->items[i]);
        free(meanings->items[i]);
    }
    free(meanings->items);
    rec_names_free(&meanings->sources);
}
