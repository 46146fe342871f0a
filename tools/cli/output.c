/* A file is written under a temporary name beside its own, and renamed when complete. A pipe or device
 * cannot be replaced, so its bytes are gathered in memory and written at the end. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static struct {
    const char *path;
    char *target; /* `path`, with links followed; NULL for a stream. */
    char *temporary;
    int descriptor;
    uint8_t *data;
    size_t bytes;
} output;

static volatile sig_atomic_t temporary_exists;

static _Noreturn void cannot_write(int code) {
    fail("cannot write %s: %s", output.path, strerror(code));
}

static void remove_temporary(void) {
    if (temporary_exists)
        unlink(output.temporary);
}

static void end_by_signal(int number) {
    remove_temporary();
    signal(number, SIG_DFL);
    raise(number);
}

/* SIGBUS comes when a mapped input is cut short by someone else. */
static void watch_for_the_end(void) {
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGXCPU, SIGBUS};
    static bool watching;
    if (watching)
        return;
    watching = true;
    atexit(remove_temporary);
    signal(SIGXFSZ, SIG_IGN); /* The call then fails, with a reason. */
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signal(signals[i], end_by_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

static void create_temporary(mode_t mode) {
    const char *slash = strrchr(output.target, '/');
    const int folder = slash ? (int)(slash + 1 - output.target) : 0;
    const size_t capacity = (size_t)folder + sizeof ".lanewise-XXXXXX";
    output.temporary = allocate(capacity);
    snprintf(output.temporary, capacity, "%.*s.lanewise-XXXXXX", folder, output.target);
    watch_for_the_end();
    /* No signal may come between making the file and noting that it exists. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    output.descriptor = mkstemp(output.temporary);
    const int code = errno;
    temporary_exists = output.descriptor >= 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (output.descriptor < 0)
        cannot_write(code);
    fchmod(output.descriptor, mode); /* Some file systems have no modes. */
}

/* Space is claimed first: a full disk under a mapping would be a signal, not an error. */
static void map_temporary(void) {
    struct statvfs disk;
    if (fstatvfs(output.descriptor, &disk) == 0 && disk.f_blocks && disk.f_frsize &&
        output.bytes / disk.f_frsize > disk.f_bfree)
        fail("cannot write %s: it takes %zu bytes, which is more than the disk has free", output.path,
             output.bytes);
#ifdef __APPLE__
    const int code = ftruncate(output.descriptor, (off_t)output.bytes) == 0 ? 0 : errno;
#else
    const int code = posix_fallocate(output.descriptor, 0, (off_t)output.bytes);
#endif
    if (code)
        cannot_write(code);
    void *mapping = mmap(NULL, output.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, output.descriptor, 0);
    if (mapping == MAP_FAILED)
        cannot_write(errno);
    output.data = mapping;
}

bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static mode_t usual_mode(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

uint8_t *open_output(const char *path, uint64_t bytes) {
    static uint8_t nothing;
    output.path = path;
    output.bytes = (size_t)bytes;
    if (bytes > SIZE_MAX / 2)
        cannot_write(EFBIG);
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (is_standard_output(path) || (exists && !S_ISREG(old.st_mode))) {
        output.descriptor = is_standard_output(path) ? dup(STDOUT_FILENO) : open(path, O_WRONLY);
        if (output.descriptor < 0)
            cannot_write(errno);
        output.data = allocate(bytes);
        return output.data;
    }
    if (exists && access(path, W_OK) != 0)
        cannot_write(errno);
    output.target = exists ? realpath(path, NULL) : strdup(path);
    if (!output.target)
        cannot_write(errno);
    create_temporary(exists ? old.st_mode & 0777 : usual_mode());
    output.data = &nothing;
    if (bytes)
        map_temporary();
    return output.data;
}

static void commit_stream(void) {
    for (size_t done = 0; done < output.bytes;) {
        const ssize_t count = write(output.descriptor, output.data + done, output.bytes - done);
        if (count < 0)
            cannot_write(errno);
        done += (size_t)count;
    }
    free(output.data);
    close(output.descriptor);
}

static void commit_file(void) {
    if (output.bytes &&
        (msync(output.data, output.bytes, MS_SYNC) != 0 || munmap(output.data, output.bytes) != 0))
        cannot_write(errno);
    if (close(output.descriptor) != 0 || rename(output.temporary, output.target) != 0)
        cannot_write(errno);
    temporary_exists = false;
    free(output.temporary);
    free(output.target);
}

void commit_output(void) {
    if (output.target)
        commit_file();
    else
        commit_stream();
    memset(&output, 0, sizeof output);
}
