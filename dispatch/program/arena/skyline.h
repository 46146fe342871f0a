/* A plan that grows from the bottom up, one move at a time.
 *
 * Time is cut into sections, in each of which the same items are alive. A section's floor is the top of what
 * has been placed there. A valley is a run of sections with one floor and higher ones on both sides: its
 * bottom is either covered by items that lie within it, or lost. */
#ifndef LW_DISPATCH_PROGRAM_ARENA_SKYLINE_H
#define LW_DISPATCH_PROGRAM_ARENA_SKYLINE_H

#include "dispatch/program/arena/problem.h"

/* The floor of a section with nothing left to place, such as the first and the last. */
#define LW_WALL INT64_MAX

typedef struct lw_section {
    int64_t floor;
    int64_t load;        /* Of the items that are yet to be placed. floor + load never passes the capacity. */
    int64_t trouble;     /* Grows with each dead end here, and fades. At least 1. */
    uint32_t first_item; /* The first that starts here or later. */
    int32_t cover;       /* How many more candidates cover it than the section before. */
} lw_section;

/* Sections from `from` up to `to`. */
typedef struct lw_sky_span {
    uint32_t from, to;
} lw_sky_span;

typedef struct lw_sky_piece {
    lw_sky_span span;
    int64_t size;   /* Rounded up to the alignment that all items share. */
    int64_t banned; /* A floor on which it was tried in vain, or -1. */
    int64_t score;  /* The highest is tried first. */
    bool placed;
} lw_sky_piece;

typedef enum lw_move_kind { LW_PLACE, LW_BAN, LW_RAISE } lw_move_kind;

typedef struct lw_move {
    lw_move_kind kind;
    uint32_t item;
    lw_sky_span changed;
    lw_sky_span reason; /* The sections that forced a ban or a raise. */
    int64_t floor, banned_before;
} lw_move;

typedef struct lw_skyline {
    const lw_problem *problem;
    lw_section *sections; /* 0 and section_count + 1 are walls. */
    lw_sky_piece *pieces;
    int64_t *offsets;
    uint32_t section_count, unplaced;
    bool has_fixed;
    int64_t capacity;
    uint64_t work; /* Roughly, the sections and items that were looked at. */
} lw_skyline;

/* Gives false without memory. Close it either way. */
bool lw_open_skyline(lw_skyline *sky, const lw_problem *problem);
void lw_close_skyline(const lw_skyline *sky);

/* Places an item or raises a valley. At a dead end it gives false, and only the move's reason is set. */
bool lw_make_move(lw_skyline *sky, lw_move *move);
void lw_undo_move(lw_skyline *sky, const lw_move *move);

#endif
