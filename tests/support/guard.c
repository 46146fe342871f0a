#include "tests/support/guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct guard_block {
    struct guard_block *next;
    uint8_t *pages, *buffer; /* `pages` is the accessible part of the mapping. */
    size_t page_bytes, bytes;
} guard_block;

static void require(bool done, const char *what) {
    if (done)
        return;
    perror(what);
    abort();
}

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

void *guard_alloc_apart(guard_pool *pool, size_t bytes, guard_side side, size_t gap) {
    const size_t page = page_size(), inner = (bytes + gap + page - 1) / page * page;
    uint8_t *mapping = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mapping != MAP_FAILED, "mmap");
    uint8_t *pages = mapping + page;
    require(inner == 0 || mprotect(pages, inner, PROT_READ | PROT_WRITE) == 0, "mprotect");
    memset(pages, GUARD_FILL, inner);
    guard_block *block = malloc(sizeof *block);
    require(block != NULL, "malloc");
    *block = (guard_block){pool->blocks, pages, pages + (side == GUARD_START ? gap : inner - gap - bytes),
                           inner, bytes};
    pool->blocks = block;
    return block->buffer;
}

void *guard_alloc(guard_pool *pool, size_t bytes, guard_side side) {
    return guard_alloc_apart(pool, bytes, side, 0);
}

void *guard_copy(guard_pool *pool, const void *data, size_t bytes, guard_side side) {
    void *buffer = guard_alloc(pool, bytes, side);
    return bytes ? memcpy(buffer, data, bytes) : buffer;
}

void guard_freeze(const guard_pool *pool, const void *buffer) {
    const guard_block *block = pool->blocks;
    while (block && block->buffer != buffer)
        block = block->next;
    require(block != NULL, "guard_freeze: no such buffer");
    require(block->page_bytes == 0 || mprotect(block->pages, block->page_bytes, PROT_READ) == 0, "mprotect");
}

static bool still_filled(const uint8_t *from, const uint8_t *to) {
    return from == to || (*from == GUARD_FILL && memcmp(from, from + 1, (size_t)(to - from) - 1) == 0);
}

bool guard_intact(const guard_pool *pool) {
    for (const guard_block *block = pool->blocks; block; block = block->next)
        if (!still_filled(block->pages, block->buffer) ||
            !still_filled(block->buffer + block->bytes, block->pages + block->page_bytes))
            return false;
    return true;
}

void guard_release(guard_pool *pool) {
    while (pool->blocks) {
        guard_block *block = pool->blocks;
        pool->blocks = block->next;
        munmap(block->pages - page_size(), block->page_bytes + 2 * page_size());
        free(block);
    }
}
