/* Buffers between two inaccessible pages, so that one stray access is a crash. */
#ifndef LW_TESTS_GUARD_H
#define LW_TESTS_GUARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Which end of a buffer touches its guard page. */
typedef enum guard_side { GUARD_END, GUARD_START } guard_side;

/* What fresh buffers, and the rest of their pages, are filled with. */
enum { GUARD_FILL = 0xa5 };

/* Owns buffers. Starts as {0}. */
typedef struct guard_pool {
    struct guard_block *blocks;
} guard_pool;

/* None of these fails: without memory they abort. */
void *guard_alloc(guard_pool *pool, size_t bytes, guard_side side);
void *guard_copy(guard_pool *pool, const void *data, size_t bytes, guard_side side);

/* `gap` bytes away from the guard page, which is how to get any alignment at any size. */
void *guard_alloc_apart(guard_pool *pool, size_t bytes, guard_side side, size_t gap);

/* Makes a buffer of the pool read-only. */
void guard_freeze(const guard_pool *pool, const void *buffer);

/* Whether nothing was written between any buffer and its guard pages. */
bool guard_intact(const guard_pool *pool);

/* Frees every buffer. The pool can be used again. */
void guard_release(guard_pool *pool);

#endif
