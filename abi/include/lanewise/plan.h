/* The arena planner: offsets for buffers with known lifetimes, in as little memory as it can find.
 * It allocates, so a freestanding build leaves it out. */
#ifndef LANEWISE_PLAN_H
#define LANEWISE_PLAN_H

#include "base.h"

/* Past these limits, and past 2^48 bytes in an arena, a call gives LW_UNSUPPORTED. */
#define LW_MAX_BUFFERS (1 << 20)
#define LW_MAX_CONFLICTS (1 << 24) /* Pairs of buffers in one arena that are alive together. */

/* lw_buffer.flags */
enum {
    /* `offset` is given, and holds even against `alignment`. Two such buffers may overlap. */
    LW_BUFFER_FIXED = 1
};

typedef struct lw_buffer {
    int64_t lower, upper; /* It is alive from lower up to, but not at, upper. */
    uint64_t size;
    uint64_t offset;
    uint32_t alignment; /* 0, or a power of two. */
    uint32_t flags;
    uint32_t arena; /* An index into the call's arenas. */
    /* 0, or 1 + the index of a buffer in the same arena. Aliases get one offset, and their memory is taken
     * from the first moment of any to the last, at the size of the largest. */
    uint32_t alias_of;
    uint64_t name; /* 0, or the address of a text that messages use in place of "buffers[i]". */
    uint64_t reserved;
} lw_buffer;

typedef struct lw_arena {
    uint64_t goal;        /* Given: the search stops at a plan of this many bytes. 0 asks for the least. */
    uint64_t bytes;       /* Found: what the plan takes, which may be more than the goal. */
    uint64_t lower_bound; /* Found: no plan takes less. */
    uint32_t alignment;   /* Found: what the arena's start needs. */
    uint32_t effort;      /* Given: the search's work in percent of the usual, up to 100000. 0 means 100. */
    uint64_t reserved[4];
} lw_arena;

/* Sets every buffer's offset, and has lw_check_plan verify the result. The search counts its work and never
 * reads a clock, so one release gives the same plan on every machine. The usual effort is a few seconds on a
 * hard problem. */
LW_API lw_status lw_plan_arenas(lw_buffer *buffers, size_t count, lw_arena *arenas, size_t arena_count,
                                lw_error *error);

/* Gives LW_INVALID unless every buffer is aligned, lies within its arena's `bytes`, has its aliases' offset,
 * and shares no byte with another that is alive at the same time. */
LW_API lw_status lw_check_plan(const lw_buffer *buffers, size_t count, const lw_arena *arenas,
                               size_t arena_count, lw_error *error);

#endif
