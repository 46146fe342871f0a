/* Anonymous mappings alone. */
#ifndef LW_TESTS_WINDOWS_SYS_MMAN_H
#define LW_TESTS_WINDOWS_SYS_MMAN_H

#include <stddef.h>

enum { PROT_NONE = 0, PROT_READ = 1, PROT_WRITE = 2, MAP_PRIVATE = 2, MAP_ANONYMOUS = 32 };
#define MAP_FAILED NULL

void *mmap(void *address, size_t bytes, int protection, int flags, int descriptor, long offset);
int mprotect(void *address, size_t bytes, int protection);
int munmap(void *address, size_t bytes);

#endif
