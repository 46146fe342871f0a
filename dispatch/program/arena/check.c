/* The checker. It is written apart from the planner, so that one mistake cannot be in both. */
#include "dispatch/program/arena/input.h"

#include <stdlib.h>

/* What a buffer and its aliases hold: bytes [offset, end) from lower up to upper. */
typedef struct claim {
    int64_t lower, upper;
    uint64_t offset, end;
    uint32_t arena, buffer;
    bool alive, fixed;
} claim;

static lw_status gather(const lw_buffer *buffers, uint32_t count, const lw_arena *arenas,
                        const uint32_t *roots, claim *claims, const lw_report *report) {
    for (uint32_t i = 0; i < count; i++) {
        const lw_buffer *buffer = &buffers[i];
        const unsigned long long offset = buffer->offset, room = arenas[buffer->arena].bytes;
        if (offset > room || buffer->size > room - offset)
            return LW_REFUSE(report, "%s has %llu bytes at offset %llu, but its arena has %llu",
                             LW_NAME_OF(i), (unsigned long long)buffer->size, offset, room);
        if (offset != buffers[roots[i]].offset)
            return LW_REFUSE(report, "%s has offset %llu, but is an alias of %s at %llu", LW_NAME_OF(i),
                             offset, LW_NAME_OF(roots[i]), (unsigned long long)buffers[roots[i]].offset);
        claim *held = &claims[roots[i]];
        held->buffer = roots[i];
        held->arena = buffer->arena;
        held->offset = offset;
        held->fixed |= buffer->flags & LW_BUFFER_FIXED;
        if (offset + buffer->size > held->end)
            held->end = offset + buffer->size;
        if (buffer->lower == buffer->upper)
            continue;
        if (!held->alive || buffer->lower < held->lower)
            held->lower = buffer->lower;
        if (!held->alive || buffer->upper > held->upper)
            held->upper = buffer->upper;
        held->alive = true;
    }
    for (uint32_t i = 0; i < count; i++)
        if (buffers[i].alignment && buffers[i].offset % buffers[i].alignment && !claims[roots[i]].fixed)
            return LW_REFUSE(report, "%s has offset %llu, which is not a multiple of %u", LW_NAME_OF(i),
                             (unsigned long long)buffers[i].offset, (unsigned)buffers[i].alignment);
    return LW_OK;
}

static int by_arena_and_time(const void *left, const void *right) {
    const claim *a = left, *b = right;
    if (a->arena != b->arena)
        return a->arena < b->arena ? -1 : 1;
    if (a->lower != b->lower)
        return a->lower < b->lower ? -1 : 1;
    return (a->buffer > b->buffer) - (a->buffer < b->buffer);
}

static lw_status compare_pairs(const lw_buffer *buffers, claim *claims, size_t count,
                               const lw_report *report) {
    claim *end = claims;
    for (size_t i = 0; i < count; i++)
        if (claims[i].alive && claims[i].end > claims[i].offset)
            *end++ = claims[i];
    qsort(claims, (size_t)(end - claims), sizeof *claims, by_arena_and_time);
    size_t pairs = 0;
    for (const claim *a = claims; a < end; a++) {
        pairs = a > claims && a[-1].arena == a->arena ? pairs : 0;
        for (const claim *b = a + 1; b < end && b->arena == a->arena && b->lower < a->upper; b++) {
            if (++pairs > LW_MAX_CONFLICTS)
                return LW_TOO_MANY_CONFLICTS(report);
            if (a->offset < b->end && b->offset < a->end && !(a->fixed && b->fixed))
                return LW_REFUSE(report, "%s and %s share byte %llu at time %lld", LW_NAME_OF(a->buffer),
                                 LW_NAME_OF(b->buffer),
                                 (unsigned long long)(a->offset > b->offset ? a->offset : b->offset),
                                 (long long)b->lower);
        }
    }
    return LW_OK;
}

lw_status lw_check_plan(const lw_buffer *buffers, size_t count, const lw_arena *arenas, size_t arena_count,
                        lw_error *error) {
    const lw_report report = {error, "plan"};
    uint32_t *roots;
    LW_TRY(lw_check_buffers(buffers, count, arenas, arena_count, &roots, &(lw_plan_report){report, NULL}));
    claim *claims = calloc(count + 1, sizeof *claims);
    lw_status status =
        claims ? gather(buffers, (uint32_t)count, arenas, roots, claims, &report) : LW_OUT_OF_MEMORY(&report);
    if (status == LW_OK)
        status = compare_pairs(buffers, claims, count, &report);
    free(claims);
    free(roots);
    return status;
}
