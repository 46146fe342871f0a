#ifndef LW_DISPATCH_PROGRAM_BUILDER_BYTES_H
#define LW_DISPATCH_PROGRAM_BUILDER_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A growing array. After a failed allocation it stays as it was, and says so. */
typedef struct lw_bytes {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} lw_bytes;

/* Adds bytes, or zeros for NULL, at the next multiple of `alignment`, and gives their offset. */
size_t lw_append(lw_bytes *array, const void *data, size_t bytes, size_t alignment);

uint64_t lw_hash_bytes(const void *data, size_t bytes);

/* Windows has no aligned_alloc, and its own aligned memory must not go to free. */
void *lw_allocate_aligned(size_t alignment, size_t bytes);
void lw_free_aligned(void *memory);

#endif
