/* A file is written under a temporary name beside its own, and renamed when complete. A pipe, a device or an
 * open descriptor cannot be replaced, so its bytes are gathered in memory and written at the end. */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define TEMPORARY_NAME ".lanewise-XXXXXX"

enum { MAX_LINKS = 40 };

typedef struct input {
    struct input *next;
    struct stat status;
} input;

/* Where a path leads. */
typedef struct destination {
    char name[PATH_MAX];  /* The path, with links followed. */
    size_t folder_length; /* Of `name`, up to and with its last slash. */
    struct stat folder, old;
    bool exists, is_stream;
    int inherited; /* A descriptor of this process that the path stands for, or -1. */
} destination;

typedef struct output {
    struct output *next;
    const char *path;
    destination place;
    char temporary[PATH_MAX + sizeof TEMPORARY_NAME];
    volatile sig_atomic_t temporary_exists;
    int descriptor;
    uint8_t *data;
    size_t bytes;
} output;

static input *inputs;
static output *volatile outputs; /* In the order of opening. A signal handler walks them. */

static void remove_temporaries(void) {
    for (const output *file = outputs; file; file = file->next)
        if (file->temporary_exists)
            unlink(file->temporary);
}

static _Noreturn void give_up(const char *path, const char *cause) {
    remove_temporaries();
    cannot_write(path, cause);
}

static void require(bool succeeded, const char *path) {
    if (!succeeded)
        give_up(path, strerror(errno));
}

static void *take_memory(size_t bytes, const char *path) {
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory)
        give_up(path, "there is no memory for it");
    return memory;
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_as(const struct stat *file, int descriptor) {
    struct stat opened;
    return fstat(descriptor, &opened) == 0 && same_file(file, &opened);
}

/* Of the character devices only a terminal counts: nothing can be mixed up in /dev/null. */
bool shares_stream(const char *path, int descriptor) {
    const bool is_dash = strcmp(path, "-") == 0;
    struct stat file;
    if (is_dash && descriptor == STDOUT_FILENO)
        return true;
    return (is_dash ? fstat(STDOUT_FILENO, &file) : stat(path, &file)) == 0 &&
           is_open_as(&file, descriptor) && (!S_ISCHR(file.st_mode) || isatty(descriptor));
}

void protect_input(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)))
        return;
    /* With standard output closed, the input itself gets its number. */
    if (descriptor != STDOUT_FILENO && is_open_as(&status, STDOUT_FILENO))
        give_up("to standard output", "it is also an input");
    input *added = take_memory(sizeof *added, "the output");
    *added = (input){inputs, status};
    inputs = added;
}

/* Follows links up to a file, a name that is still free, or a link of /proc's, such as /dev/fd/3. That last
 * kind stands for an open descriptor, whose file may hold other data. */
static void follow_links(const char *path, destination *place) {
    struct stat link, proc;
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s", path);
    for (int depth = 0; depth <= MAX_LINKS; depth++) {
        const size_t kept = text[0] == '/' ? 0 : place->folder_length;
        if (kept + strlen(text) + 1 >= sizeof place->name)
            give_up(path, strerror(ENAMETOOLONG));
        memcpy(place->name + kept, text, strlen(text) + 1);
        const char *slash = strrchr(place->name, '/');
        place->folder_length = slash ? (size_t)(slash + 1 - place->name) : 0;
        if (lstat(place->name, &link) != 0 || !S_ISLNK(link.st_mode))
            return;
        if (stat("/proc/self", &proc) == 0 && link.st_dev == proc.st_dev) {
            const int number = (int)strtol(place->name + place->folder_length, NULL, 10);
            place->is_stream = true;
            place->inherited = is_open_as(&place->old, number) ? number : -1;
            return;
        }
        const ssize_t length = readlink(place->name, text, sizeof text - 1);
        require(length >= 0, path);
        text[length] = 0;
    }
    give_up(path, strerror(ELOOP));
}

static void check_replaceable(const char *path, destination *place) {
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", (int)place->folder_length, place->name);
    require(stat(folder, &place->folder) == 0 && access(folder, W_OK) == 0, path);
    require(!place->exists || access(place->name, W_OK) == 0, path);
    for (const output *other = outputs; other; other = other->next)
        if (!other->place.is_stream && same_file(&other->place.folder, &place->folder) &&
            strcmp(other->place.name + other->place.folder_length, place->name + place->folder_length) == 0)
            give_up(path, "another output goes there too");
}

static void locate(const char *path, destination *place) {
    const bool is_standard = shares_stream(path, STDOUT_FILENO);
    *place = (destination){.is_stream = is_standard, .inherited = is_standard ? STDOUT_FILENO : -1};
    if (is_standard)
        return;
    place->exists = stat(path, &place->old) == 0;
    require(place->exists || (errno == ENOENT && *path), path);
    if (place->exists && S_ISDIR(place->old.st_mode))
        give_up(path, strerror(EISDIR));
    for (const input *file = inputs; file && place->exists; file = file->next)
        if (same_file(&file->status, &place->old))
            give_up(path, "it is also an input, and would be overwritten");
    follow_links(path, place);
    place->is_stream |= place->exists && !S_ISREG(place->old.st_mode);
    if (!place->is_stream)
        check_replaceable(path, place);
}

void check_output(const char *path) {
    destination place;
    locate(path, &place);
}

static void end_by_signal(int number) {
    remove_temporaries();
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
    atexit(remove_temporaries);
    signal(SIGXFSZ, SIG_IGN); /* The call then fails, with a reason. */
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], end_by_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

static mode_t usual_mode(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static void create_temporary(output *file) {
    const destination *place = &file->place;
    snprintf(file->temporary, sizeof file->temporary, "%.*s" TEMPORARY_NAME, (int)place->folder_length,
             place->name);
    watch_for_the_end();
    /* No signal may come between making the file and noting that it exists. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    file->descriptor = mkstemp(file->temporary);
    const int code = errno;
    file->temporary_exists = file->descriptor >= 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (file->descriptor < 0)
        give_up(file->path, strerror(code));
    /* Either may fail: only root gives a file away, and some file systems have no modes. */
    if (place->exists)
        (void)!fchown(file->descriptor, place->old.st_uid, place->old.st_gid);
    fchmod(file->descriptor, place->exists ? place->old.st_mode & 0777 : usual_mode());
}

/* Space is claimed first: a full disk under a mapping would be a signal, not an error. */
static void map_temporary(output *file) {
    struct statvfs disk;
    if (fstatvfs(file->descriptor, &disk) == 0 && disk.f_blocks && disk.f_frsize &&
        file->bytes / disk.f_frsize > disk.f_bfree) {
        char cause[96];
        snprintf(cause, sizeof cause, "it takes %zu bytes, which is more than the disk has free",
                 file->bytes);
        give_up(file->path, cause);
    }
#ifdef __APPLE__
    const int code = ftruncate(file->descriptor, (off_t)file->bytes) == 0 ? 0 : errno;
#else
    const int code = posix_fallocate(file->descriptor, 0, (off_t)file->bytes);
#endif
    if (code)
        give_up(file->path, strerror(code));
    file->data = mmap(NULL, file->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor, 0);
    require(file->data != MAP_FAILED, file->path);
}

uint8_t *open_output(const char *path, uint64_t bytes) {
    static uint8_t nothing;
    destination place;
    locate(path, &place);
    if (bytes > SIZE_MAX / 2)
        give_up(path, strerror(EFBIG));
    output *file = take_memory(sizeof *file, path), *volatile *end = &outputs;
    *file = (output){.path = path, .place = place, .data = &nothing, .bytes = (size_t)bytes};
    while (*end)
        end = &(*end)->next;
    *end = file;
    if (place.is_stream) {
        const int flags = O_WRONLY | (S_ISREG(place.old.st_mode) ? O_APPEND : 0);
        file->descriptor = place.inherited >= 0 ? dup(place.inherited) : open(path, flags);
        require(file->descriptor >= 0, path);
        file->data = take_memory(file->bytes, path);
        return file->data;
    }
    create_temporary(file);
    if (bytes)
        map_temporary(file);
    return file->data;
}

static void finish(const output *file) {
    if (file->place.is_stream) {
        for (size_t done = 0; done < file->bytes;) {
            const ssize_t count = write(file->descriptor, file->data + done, file->bytes - done);
            require(count >= 0, file->path);
            done += (size_t)count;
        }
        free(file->data);
    } else if (file->bytes) {
        require(msync(file->data, file->bytes, MS_SYNC) == 0 && munmap(file->data, file->bytes) == 0,
                file->path);
    }
    require(close(file->descriptor) == 0, file->path);
}

void commit_outputs(void) {
    for (const output *file = outputs; file; file = file->next)
        finish(file);
    while (outputs) {
        output *file = outputs;
        require(file->place.is_stream || rename(file->temporary, file->place.name) == 0, file->path);
        outputs = file->next;
        free(file);
    }
}
