#include "base/alloc.h"
#include "example/pixels.h"
#include "tfds/names.h"
#include "unit.h"

#include <stdlib.h>

#define K(kind) (1U << REC_IMAGES_##kind)

static const struct {
    uint32_t kinds;
    rec_pixels declared, pixels; /* UNSAID for a clash */
    bool is_deep;
} choices[] = {
    {K(GREY) | K(16_BITS), REC_PIXELS_UNSAID, REC_PIXELS_GREY, true},
    {K(GREY_ALPHA) | K(8_BITS), REC_PIXELS_UNSAID, REC_PIXELS_OWN, false},
    {K(GREY) | K(GREY_BMP) | K(8_BITS), REC_PIXELS_UNSAID, REC_PIXELS_OWN, false},
    {K(GREY) | K(GREY_ALPHA) | K(8_BITS), REC_PIXELS_UNSAID, REC_PIXELS_GREY, false},
    {K(PALETTE) | K(TRANSPARENT) | K(8_BITS), REC_PIXELS_UNSAID, REC_PIXELS_INDEXES, false},
    {K(PALETTE) | K(GREY) | K(JPEG) | K(8_BITS), REC_PIXELS_UNSAID, REC_PIXELS_RGB, false},
    {K(RGB) | K(RGBA) | K(JPEG) | K(8_BITS), REC_PIXELS_UNSAID, REC_PIXELS_RGB, false},
    {K(RGB) | K(RGBA) | K(TRANSPARENT) | K(16_BITS), REC_PIXELS_UNSAID, REC_PIXELS_RGBA, true},
    {K(RGB) | K(RGBA) | K(TRANSPARENT) | K(JPEG), REC_PIXELS_UNSAID, REC_PIXELS_UNSAID, false},
    {K(RGB) | K(RGBA) | K(TRANSPARENT) | K(JPEG), REC_PIXELS_RGB, REC_PIXELS_RGB, false},
    {K(GREY) | K(RGB) | K(RGBA) | K(TRANSPARENT), REC_PIXELS_UNSAID, REC_PIXELS_RGBA, false},
    {K(GREY) | K(8_BITS) | K(16_BITS), REC_PIXELS_UNSAID, REC_PIXELS_UNSAID, false},
    {K(GREY) | K(8_BITS) | K(16_BITS), REC_PIXELS_GREY, REC_PIXELS_UNSAID, false},
    {K(GREY) | K(8_BITS) | K(16_BITS), REC_PIXELS_RGB, REC_PIXELS_RGB, false},
};

START_TEST(the_kinds_of_image_decide_what_they_load_as)
{
    rec_pixel_choice choice =
        rec_pixels_choose(&(rec_image_tally){.kinds = choices[_i].kinds},
                          &(rec_feature_spec){.pixels = choices[_i].declared});
    ck_assert_int_eq(choice.pixels, choices[_i].pixels);
    ck_assert_int_eq(choice.clashes, choices[_i].pixels == REC_PIXELS_UNSAID);
    ck_assert_int_eq(choice.is_deep, choices[_i].is_deep);
}
END_TEST

/* Each goes through JSON, as a task's survey does. */
static rec_pixels choose_for_palettes(const char *const *palettes, size_t first)
{
    rec_image_tally *all = NULL;
    for (size_t i = 0; i < 3; i++) {
        const char *palette = palettes[(first + i) % 3];
        rec_image_tally own = {.kinds = K(PALETTE), .palette_bytes = strlen(palette)}, read = {0};
        memcpy(own.palette, palette, own.palette_bytes);
        json_object *json = rec_image_tally_to_json(&own);
        ck_assert(rec_image_tally_from_json(json, i, &read));
        rec_image_tally_merge(&all, &read);
        json_object_put(json);
    }
    rec_pixels pixels = rec_pixels_choose(all, NULL).pixels;
    free(all);
    return pixels;
}

START_TEST(palettes_agree_if_each_starts_the_longest_in_any_order)
{
    static const char *const alike[] = {"abc", "abcdefghi", "abcdef"};
    static const char *const unlike[] = {"abc", "abcdefghi", "abcxyz"};
    ck_assert_int_eq(choose_for_palettes(alike, (size_t)_i), REC_PIXELS_INDEXES);
    ck_assert_int_eq(choose_for_palettes(unlike, (size_t)_i), REC_PIXELS_RGB);
}
END_TEST

static const struct {
    const char *key;
    uint64_t name_slashes;
    const char *file;
} names[] = {
    {"a/b/c", 0, "a-b-c.labels.txt"},   {"a/b/c", 2, "a-b.c.labels.txt"},
    {"a/b/c", 3, "a.b.c.labels.txt"},   {"image/kind", 0, "image.kind.labels.txt"},
    {"/a//b/", 0, ".a-.b..labels.txt"}, {"a/ragged_flat_values", 0, "a.labels.txt"},
};

START_TEST(a_label_file_is_named_by_the_path_of_its_feature)
{
    rec_schema schema = {0};
    rec_schema_feature(&schema, rec_view_text("image"))->type = REC_TYPE_IMAGE;
    *rec_schema_feature(&schema, rec_view_text(names[_i].key)) =
        (rec_feature_spec){REC_TYPE_LABEL, .name_slashes = names[_i].name_slashes};
    rec_schema_feature(&schema, rec_view_text("a/ragged_row_lengths_0"))->type = REC_TYPE_INT64;
    char *file = rec_tfds_labels_file_name(&schema, 1);
    ck_assert_str_eq(file, names[_i].file);
    free(file);
    rec_schema_free(&schema);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_kinds_of_image_decide_what_they_load_as, 0, REC_COUNT(choices));
    tcase_add_loop_test(tests, palettes_agree_if_each_starts_the_longest_in_any_order, 0, 3);
    tcase_add_loop_test(tests, a_label_file_is_named_by_the_path_of_its_feature, 0,
                        REC_COUNT(names));
}
