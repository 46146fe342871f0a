#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef _WIN32
#include <windows.h>

/* The view is a private copy from the start. */
static void *map(int descriptor, size_t bytes) {
    HANDLE file = (HANDLE)_get_osfhandle(descriptor); // NOLINT(performance-no-int-to-ptr)
    HANDLE mapping = CreateFileMappingA(file, NULL, PAGE_WRITECOPY, 0, 0, NULL);
    void *view = mapping ? MapViewOfFile(mapping, FILE_MAP_COPY, 0, 0, bytes) : NULL;
    CloseHandle(mapping);
    errno = ENOMEM;
    return view;
}
#define MAKE_WRITABLE(file) true
#define UNMAP(file) UnmapViewOfFile((file)->data)
#define READ_BYTES_AS_THEY_ARE(descriptor) _setmode(descriptor, O_BINARY)
#define OPEN_FLAGS (O_RDONLY | O_BINARY)
#else
#include <sys/mman.h>

static void *map(int descriptor, size_t bytes) {
    void *view = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return view == MAP_FAILED ? NULL : view;
}
#define MAKE_WRITABLE(file) (mprotect((file)->data, (file)->bytes, PROT_READ | PROT_WRITE) == 0)
#define UNMAP(file) munmap((file)->data, (file)->bytes)
#define READ_BYTES_AS_THEY_ARE(descriptor)
#define OPEN_FLAGS O_RDONLY
#endif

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
    const int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, OPEN_FLAGS);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        fail("cannot open %s: %s", path, strerror(errno));
    protect_input(descriptor);
    if (S_ISREG(status.st_mode) && status.st_size > 0) {
        file.bytes = (size_t)status.st_size;
        if ((uint64_t)file.bytes != (uint64_t)status.st_size)
            fail("%s is too large for this program's address space", path);
        file.data = map(descriptor, file.bytes);
        if (!file.data)
            fail("cannot map %s: %s", path, strerror(errno));
        file.mapped = true;
    } else {
        READ_BYTES_AS_THEY_ARE(descriptor);
        read_stream(&file, descriptor);
    }
    close(descriptor);
    return file;
}

void allow_edits(const input_file *file) {
    if (file->mapped && !MAKE_WRITABLE(file))
        fail("%s: there is no memory for a copy: %s", file->path, strerror(errno));
}

void close_input(const input_file *file) {
    if (file->mapped)
        UNMAP(file);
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
