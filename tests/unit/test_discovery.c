/* Grouping and checking, over listings that are made up. No shard exists. */
#include "base/alloc.h"
#include "base/checksum.h"
#include "dataset/check.h"
#include "store/path.h"
#include "unit.h"

#include <stdlib.h>

#define ROOT "no-such-directory"
#define SEEDS 300

static uint64_t draw(uint64_t *state, uint64_t below)
{
    return rec_mix64(++*state) % below;
}

#define PICK(state, words) (words)[draw(state, REC_COUNT(words))]

/* Here a file starts with records if its size is odd. */
static rec_status read_start(rec_store *store, const char *path, const rec_file_info *info,
                             rec_file_start *start, rec_error *err)
{
    (void)store;
    (void)path;
    (void)err;
    *start = (rec_file_start){.records = info->size % 2 == 1};
    return REC_OK;
}

static void add(rec_listing *files, char *name, uint64_t size)
{
    rec_listing_add(files, name, (rec_file_info){.kind = REC_FILE, .size = size});
}

static rec_datasets discover(const rec_listing *files)
{
    rec_store *store = rec_store_new(&(rec_store_options){0});
    rec_folders *folders = rec_folders_new(store);
    rec_tree tree = {.root = (char *)ROOT, .read_start = read_start, .threads = 1};
    rec_datasets found = {.catalog = rec_catalog_new()};
    rec_groups groups = {0};
    rec_error err = {0};
    for (size_t i = 0; i < files->count; i++)
        add(&tree.files, rec_strdup(files->entries[i].name), files->entries[i].info.size);
    ck_assert_int_eq(rec_group_tree(&groups, &tree, found.catalog, &err), REC_OK);
    rec_groups_check(&groups, NULL, folders, &(rec_find_options){0}, &found);
    rec_groups_free(&groups);
    rec_listing_free(&tree.files);
    rec_dataset_free(&tree.loose);
    rec_folders_free(folders);
    rec_store_free(store);
    return found;
}

/* As `NAME: FILE... !FINDING FILE; ...; ?UNCHECKED`, with names from the root. */
static char *describe(const rec_listing *files)
{
    rec_datasets found = discover(files);
    rec_buf text = {0};
    for (size_t i = 0; i < found.count; i++) {
        const rec_dataset *one = &found.items[i];
        rec_buf_printf(&text, "%s:", one->name + strlen(ROOT));
        for (size_t j = 0; j < one->count; j++)
            rec_buf_printf(&text, " %s", one->files[j].name);
        for (size_t j = 0; j < one->finding_count; j++)
            rec_buf_printf(&text, " !%s %s", rec_finding_name(one->findings[j].id),
                           one->findings[j].file + strlen(ROOT));
        rec_buf_add_text(&text, "; ");
    }
    for (size_t i = 0; i < found.unchecked_count; i++)
        rec_buf_printf(&text, "?%s", found.unchecked[i].path + strlen(ROOT));
    rec_datasets_free(&found);
    return rec_buf_take_text(&text);
}

static const struct {
    const char *names[4];
    const char *wanted;
} examples[] = {
    {{"t-00000-of-00002", "t-00001-of-00002", "a.txt"},
     "/t@2: t-00000-of-00002 t-00001-of-00002; ?/a.txt"},
    {{"t-00001-of-00002.gz"}, "/t@2.gz: t-00001-of-00002.gz !missing-shard /t-00000-of-00002.gz; "},
    {{"t-00000-of-00001", "t-00000-of-00002"},
     "/t@1: t-00000-of-00001 t-00000-of-00002 !mixed-shards /t-00000-of-00002; "},
    {{"t--BUSY-of--BUSY", "t-00000-of-00002"},
     "/t@2: t-00000-of-00002 !uncommitted /t--BUSY-of--BUSY; "},
    {{"part-00000", "part-00002"},
     "/part-?????: part-00000 part-00002 !missing-shard /part-00001; "},
    {{"2023.tfrecord", "2025.tfrecord"},
     "/2023.tfrecord: 2023.tfrecord; /2025.tfrecord: 2025.tfrecord; "},
    {{"a.tfrecord", "b.tfrecord.part"},
     "/a.tfrecord: a.tfrecord !uncommitted /b.tfrecord.part; ?/b.tfrecord.part"},
    {{"part-00000.parquet"}, ": !unchecked /part-00000.parquet; ?/part-00000.parquet"},
    {{"_rec/t.staging/x.tfrecord"}, ": !empty ; "},
};

START_TEST(names_make_datasets)
{
    rec_listing files = {0};
    for (const char *const *name = examples[_i].names; *name; name++)
        add(&files, rec_strdup(*name), 101);
    char *found = describe(&files);
    ck_assert_str_eq(found, examples[_i].wanted);
    free(found);
    rec_listing_free(&files);
}
END_TEST

static char *any_name(uint64_t *state)
{
    static const char *const directories[] = {"", "", "", "a/", "k=1/", ".hidden/", "_temporary/"};
    static const char *const stems[] = {"t", "t.tfrecord", "part", "x-r", "2024"};
    static const char *const ends[] = {"",     "",        ".gz",  ".tfrecord", ".parquet",
                                       ".txt", ".tfr.xz", " (1)", ".part",     ".1"};
    const char *directory = PICK(state, directories), *stem = PICK(state, stems);
    const char *end = PICK(state, ends);
    int number = (int)draw(state, 4), count = 2 + (int)draw(state, 2);
    switch (draw(state, 8)) {
    case 0:
        return rec_format("%s%s%s", directory, stem, end);
    case 1:
        return rec_format("%s%s", directory, number > 0 ? REC_SUCCESS_MARKER : "t" REC_GUARD_INFIX);
    case 2:
    case 3:
    case 4:
        return rec_format("%s%s-%05d%s", directory, stem, number, end);
    default:
        return rec_format("%s%s-%05d-of-%05d%s", directory, stem, number, count, end);
    }
}

static rec_listing any_listing(uint64_t *state)
{
    rec_listing files = {0};
    rec_names taken = {0};
    for (uint64_t left = draw(state, 60); left > 0; left--) {
        char *name = any_name(state);
        if (rec_names_insert(&taken, name))
            add(&files, rec_strdup(name), draw(state, 3) * 101);
        free(name);
    }
    rec_names_free(&taken);
    return files;
}

static size_t count_findings(const rec_datasets *found, rec_finding_id id, const char *path)
{
    size_t count = 0;
    for (size_t i = 0; i < found->count; i++)
        for (size_t j = 0; j < found->items[i].finding_count; j++)
            count += found->items[i].findings[j].id == id &&
                     strcmp(found->items[i].findings[j].file, path) == 0;
    return count;
}

/* A guard is no file of its dataset, and stands in a finding. */
static size_t count_places(const rec_datasets *found, const char *path)
{
    size_t count =
        rec_is_guard_name(path) ? count_findings(found, REC_FINDING_UNCOMMITTED, path) : 0;
    for (size_t i = 0; i < found->count; i++)
        for (size_t j = 0; j < found->items[i].count; j++)
            count += strcmp(found->items[i].files[j].path, path) == 0;
    for (size_t i = 0; i < found->unchecked_count; i++)
        count += strcmp(found->unchecked[i].path, path) == 0;
    return count;
}

START_TEST(each_file_is_in_one_dataset_or_unchecked)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        rec_listing files = any_listing(&(uint64_t){seed << 32});
        rec_datasets found = discover(&files);
        for (size_t i = 0; i < files.count; i++) {
            char *path = rec_path_join(ROOT, files.entries[i].name);
            if (count_places(&found, path) != 1)
                ck_abort_msg("seed %d: %s", (int)seed, path);
            free(path);
        }
        rec_datasets_free(&found);
        rec_listing_free(&files);
    }
}
END_TEST

START_TEST(the_order_of_a_listing_does_not_matter)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t state = seed << 32;
        rec_listing files = any_listing(&state);
        char *shuffled = describe(&files);
        rec_listing_sort(&files);
        char *sorted = describe(&files);
        ck_assert_str_eq(shuffled, sorted);
        free(sorted);
        free(shuffled);
        rec_listing_free(&files);
    }
}
END_TEST

/* Parts do not say how many there are, so the last of those can go unnoticed. */
START_TEST(a_removed_shard_is_reported_by_name)
{
    static const char *const ends[] = {"", ".gz", ".tfrecord", ".tfrecord.zst"};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t state = seed << 32, count = 2 + draw(&state, 30);
        bool are_parts = seed % 2;
        rec_set_name set = {(char *)"a/whole", (char *)PICK(&state, ends), true, count};
        rec_listing files = any_listing(&state);
        size_t first = files.count, removed = first + draw(&state, count - are_parts);
        for (uint64_t i = 0; i < count; i++)
            add(&files,
                are_parts ? rec_format("job/part-%05d%s", (int)i, set.extension)
                          : rec_shard_path(&set, i, count),
                101);
        char *path = rec_path_join(ROOT, files.entries[removed].name);
        for (size_t missing = 0; missing < 2; missing++) {
            if (missing) {
                free(files.entries[removed].name);
                files.entries[removed] = files.entries[--files.count];
            }
            rec_datasets found = discover(&files);
            if (count_findings(&found, REC_FINDING_MISSING_SHARD, path) != missing)
                ck_abort_msg("seed %d: %s", (int)seed, path);
            rec_datasets_free(&found);
        }
        free(path);
        rec_listing_free(&files);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, names_make_datasets, 0, REC_COUNT(examples));
    tcase_add_test(tests, each_file_is_in_one_dataset_or_unchecked);
    tcase_add_test(tests, the_order_of_a_listing_does_not_matter);
    tcase_add_test(tests, a_removed_shard_is_reported_by_name);
}
