#include "dispatch/program/builder/bytes.h"

#include "abi/base/checked.h"

#include <stdlib.h>
#include <string.h>

size_t lw_append(lw_bytes *array, const void *data, size_t bytes, size_t alignment) {
    const int64_t start = lw_round_up((int64_t)array->size, (int64_t)alignment);
    const int64_t end = bytes > UINT32_MAX ? LW_TOO_BIG : start + (int64_t)bytes;
    array->failed |= end > UINT32_MAX;
    if (!array->failed && (size_t)end >= array->capacity) {
        const size_t capacity = (size_t)lw_min(end + end / 2 + 256, UINT32_MAX);
        uint8_t *larger = realloc(array->data, capacity);
        array->failed = !larger;
        if (larger)
            *array = (lw_bytes){larger, array->size, capacity, false};
    }
    if (array->failed)
        return 0;
    memset(array->data + array->size, 0, (size_t)(data ? start : end) - array->size);
    if (data)
        memcpy(array->data + start, data, bytes);
    array->size = (size_t)end;
    return (size_t)start;
}

/* FNV-1a */
uint64_t lw_hash_bytes(const void *data, size_t bytes) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
    return hash;
}

void *lw_allocate_aligned(size_t alignment, size_t bytes) {
#ifdef _WIN32
    return _aligned_malloc(bytes, alignment);
#else
    return aligned_alloc(alignment, (size_t)lw_round_up((int64_t)bytes, (int64_t)alignment));
#endif
}

void lw_free_aligned(void *memory) {
#ifdef _WIN32
    _aligned_free(memory);
#else
    free(memory);
#endif
}
