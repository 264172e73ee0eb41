/* The files and commands that credentials come from. */
#include "net/credentials.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "net/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#define MAX_SECRET_BYTES (16 * REC_MIB)

static rec_status read_to_end(int fd, const char *name, rec_buf *content, rec_error *err)
{
    while (content->size <= MAX_SECRET_BYTES) {
        REC_TRY(rec_wait_fd(fd, POLLIN, err));
        ssize_t got = read(fd, rec_buf_reserve(content, REC_PAGE_BYTES), REC_PAGE_BYTES);
        if (got == 0)
            return REC_OK;
        if (got > 0)
            content->size += (size_t)got;
        else if (errno != EINTR)
            return rec_fail_errno(err, errno, "could not read \"%s\"", name);
    }
    return rec_fail(err, REC_LIMIT, "\"%s\" gives too much to be credentials", name);
}

rec_status rec_read_secret_file(const char *path, char **text, rec_error *err)
{
    *text = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rec_fail_errno(err, errno, "could not open \"%s\"", path);
    rec_buf content = {0};
    rec_status status = read_to_end(fd, path, &content, err);
    close(fd);
    if (status == REC_OK && content.size > 0 && memchr(content.data, 0, content.size))
        status = rec_fail(err, REC_IO, "\"%s\" is not UTF-8 text; it may be UTF-16", path);
    if (status == REC_OK) {
        *text = rec_buf_take_text(&content);
        if (rec_starts_with(*text, "\xef\xbb\xbf"))
            memset(*text, ' ', 3);
        rec_trim(*text);
    }
    rec_buf_free(&content);
    return status;
}

/* The child gets neither our standard input, which may be data, nor a worker's blocked signals. */
static int spawn(char **words, int output, pid_t *child)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    if (posix_spawn_file_actions_init(&files) != 0 || posix_spawnattr_init(&attributes) != 0 ||
        posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) != 0 ||
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) != 0)
        rec_out_of_memory();
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(child, words[0], &files, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

/* Messages name only the program: its arguments may be secret. */
static rec_status run_words(char **words, rec_buf *output, rec_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return rec_fail_errno(err, errno, "could not run \"%s\"", words[0]);
    pid_t child;
    int failure = spawn(words, ends[1], &child);
    close(ends[1]);
    rec_status status = failure ? rec_fail_errno(err, failure, "could not run \"%s\"", words[0])
                                : read_to_end(ends[0], words[0], output, err);
    close(ends[0]);
    if (failure)
        return status;
    if (status != REC_OK)
        kill(child, SIGKILL);
    int outcome = 0;
    while (waitpid(child, &outcome, 0) < 0 && errno == EINTR)
        continue;
    if (status == REC_OK && outcome != 0)
        return rec_fail(err, REC_IO, "\"%s\" failed with status %d", words[0],
                        WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome));
    return status;
}

rec_status rec_run_secret_command(const char *line, rec_buf *output, rec_error *err)
{
    wordexp_t words;
    if (wordexp(line, &words, WRDE_NOCMD) != 0)
        return rec_fail(err, REC_IO, "the command needs a shell; write it as sh -c '...'");
    rec_status status = words.we_wordc > 0 ? run_words(words.we_wordv, output, err)
                                           : rec_fail(err, REC_IO, "the command is empty");
    wordfree(&words);
    return status;
}
