/* Preloaded into a program, this makes the allocation fail whose number is in LANEWISE_TEST_FAIL, those of
 * the C library and of libpng and libjpeg included. It then writes a line to standard error. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*,performance-no-int-to-ptr)
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

static bool fails(void) {
    static const char mark[] = "(an allocation failed)\n";
    static long calls;
    const char *number = getenv("LANEWISE_TEST_FAIL");
    if (!number || calls++ != strtol(number, NULL, 10) || write(STDERR_FILENO, mark, sizeof mark - 1) < 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t bytes) {
    return fails() ? NULL : __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) {
    return fails() ? NULL : __libc_calloc(count, bytes);
}

void *realloc(void *memory, size_t bytes) {
    return fails() ? NULL : __libc_realloc(memory, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) {
    return fails() ? NULL : __libc_memalign(alignment, bytes);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
    *memory = aligned_alloc(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}

void *mmap64(void *start, size_t bytes, int access, int flags, int file, off64_t offset) {
    return fails() ? MAP_FAILED : (void *)syscall(SYS_mmap, start, bytes, access, flags, file, offset);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*,performance-no-int-to-ptr)
