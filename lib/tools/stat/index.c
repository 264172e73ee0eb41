#include "tools/stat/index.h"

#include "base/alloc.h"
#include "example/value_text.h"
#include "store/directory.h"
#include "store/path.h"
#include "store/through.h"

#include <stdlib.h>

static rec_status refuse_existing(const rec_context *context, const char *path, rec_error *err)
{
    rec_file_info info;
    rec_status status = rec_store_stat(context->output, path, &info, err);
    if (status == REC_NOT_FOUND) {
        rec_error_clear(err);
        return REC_OK;
    }
    REC_TRY(status);
    rec_error_set(err, REC_EXISTS, "\"%s\" exists", path);
    return rec_hint(err, "pass --overwrite to replace it");
}

static rec_status choose_stream(const char *path, rec_stat_report *report, rec_error *err)
{
    if (report->file_count != 1)
        return rec_fail(err, REC_USAGE, "\"%s\" takes the index of one file; name a directory",
                        path);
    report->files[0].index_path = rec_strdup(path);
    return REC_OK;
}

rec_status rec_index_choose_paths(const rec_context *context, const char *directory,
                                  rec_stat_report *report, rec_error *err)
{
    if (rec_is_written_through(directory))
        return choose_stream(directory, report, err);
    rec_names taken = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < report->file_count; i++) {
        rec_file_stat *file = &report->files[i];
        char *name =
            rec_format("%s.idx", strcmp(file->input->path, "-") == 0 ? "stdin" : file->input->name);
        file->index_path = rec_path_join(directory, name);
        free(name);
        size_t first = rec_names_add(&taken, rec_view_text(file->index_path));
        if (first != i) {
            rec_error_set(err, REC_USAGE, "\"%s\" and \"%s\" would share the index \"%s\"",
                          report->files[first].input->path, file->input->path, file->index_path);
            status = rec_hint(err, "index them into different directories");
        } else {
            status = context->overwrite ? rec_refuse_special_file(file->index_path, err)
                                        : refuse_existing(context, file->index_path, err);
        }
    }
    rec_names_free(&taken);
    return status;
}

void rec_index_add_line(rec_buf *lines, uint64_t offset, uint64_t size)
{
    rec_buf_add_int64(lines, (int64_t)offset);
    rec_buf_add_byte(lines, ' ');
    rec_buf_add_int64(lines, (int64_t)size);
    rec_buf_add_byte(lines, '\n');
}

rec_status rec_index_publish(const rec_context *context, const rec_stat_report *report,
                             rec_staged **indexes, rec_error *err)
{
    rec_strings directories = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < report->file_count; i++) {
        const char *path = report->files[i].index_path;
        status = rec_staged_publish(indexes[i], path, context->overwrite, err);
        if (!rec_path_is_url(path) && !rec_is_written_through(path))
            rec_strings_take(&directories, rec_path_directory(path));
    }
    rec_strings_sort_unique(&directories);
    for (size_t i = 0; status == REC_OK && i < directories.count; i++)
        status = rec_directory_sync(directories.items[i], err);
    rec_strings_free(&directories);
    return status;
}
