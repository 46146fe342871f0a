#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pipe or device has no size and may never end. */
enum { MAX_STREAM_BYTES = 1 << 30 };

static void read_stream(input_file *file, int descriptor) {
    for (size_t capacity = 0;;) {
        if (file->bytes > MAX_STREAM_BYTES)
            fail("%s: a pipe or device may give at most 1 GiB; use a file", file->path);
        if (file->bytes == capacity) {
            capacity = capacity < MAX_STREAM_BYTES / 2 ? 2 * capacity + 65536 : MAX_STREAM_BYTES + 1;
            uint8_t *larger = realloc(file->data, capacity);
            if (!larger)
                fail("%s: there is no memory for %zu bytes", file->path, capacity);
            file->data = larger;
        }
        const ssize_t count = read(descriptor, file->data + file->bytes, capacity - file->bytes);
        if (count == 0)
            return;
        if (count < 0)
            fail("cannot read %s: %s", file->path, strerror(errno));
        file->bytes += (size_t)count;
    }
}

input_file open_input(const char *path) {
    input_file file = {.path = path};
    const int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        fail("cannot open %s: %s", path, strerror(errno));
    protect_input(descriptor);
    if (S_ISREG(status.st_mode) && status.st_size > 0) {
        file.bytes = (size_t)status.st_size;
        if ((uint64_t)file.bytes != (uint64_t)status.st_size)
            fail("%s is too large for this program's address space", path);
        void *mapping = mmap(NULL, file.bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (mapping == MAP_FAILED)
            fail("cannot map %s: %s", path, strerror(errno));
        file.data = mapping;
        file.mapped = true;
    } else {
        read_stream(&file, descriptor);
    }
    close(descriptor);
    return file;
}

void allow_edits(const input_file *file) {
    if (file->mapped && mprotect(file->data, file->bytes, PROT_READ | PROT_WRITE) != 0)
        fail("%s: there is no memory for a copy: %s", file->path, strerror(errno));
}

void close_input(const input_file *file) {
    if (file->mapped)
        munmap(file->data, file->bytes);
    else
        free(file->data);
}

bool is_standard_output(const char *path) {
    return shares_stream(path, STDOUT_FILENO);
}

bool has_suffix(const char *path, const char *suffix) {
    const size_t length = strlen(path), wanted = strlen(suffix);
    return length >= wanted && strcasecmp(path + length - wanted, suffix) == 0;
}
