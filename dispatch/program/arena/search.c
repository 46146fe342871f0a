/* The search for problems that first fit leaves open: many short, depth-first dives, each with its own
 * capacity and preferences. One long dive would spend all its time undoing the wrong moves. */
#include "dispatch/program/arena/skyline.h"

#include <stdlib.h>

enum {
    DEAD_ENDS_PER_DIVE = 300,
    MOVES_PER_ITEM = 16,
    /* The work for one percent of effort. Small problems are exhausted with far less. */
    MOST_WORK = 10000000,
    WORK_PER_PAIR = 200
};

typedef struct search {
    lw_skyline sky;
    lw_move *moves;
    size_t depth, most_moves;
    uint64_t random, most_work;
} search;

static uint32_t draw(search *job, uint32_t below) {
    job->random = job->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((job->random >> 32) * below >> 32);
}

/* Goes back to the last placement that touched the dead end's sections, and bans it. Moves elsewhere in
 * time cannot have caused it, so their alternatives are skipped. */
static bool jump_back(search *job, lw_sky_span reason) {
    while (job->depth) {
        lw_move *move = &job->moves[--job->depth];
        lw_undo_move(&job->sky, move);
        if (move->changed.to <= reason.from || move->changed.from >= reason.to)
            continue;
        if (move->kind == LW_PLACE) {
            lw_sky_piece *piece = &job->sky.pieces[move->item];
            *move = (lw_move){LW_BAN, move->item, move->changed, reason, move->floor, piece->banned};
            piece->banned = move->floor;
            job->depth++;
            return true;
        }
        reason = (lw_sky_span){(uint32_t)lw_min(reason.from, move->reason.from),
                               (uint32_t)lw_max(reason.to, move->reason.to)};
    }
    return false;
}

static void dive(search *job, lw_problem *problem) {
    lw_skyline *sky = &job->sky;
    for (unsigned dead_ends = 0;
         sky->unplaced && job->depth < job->most_moves && sky->work < job->most_work;) {
        lw_move *move = &job->moves[job->depth];
        if (lw_make_move(sky, move))
            job->depth++;
        else if (++dead_ends > DEAD_ENDS_PER_DIVE || !jump_back(job, move->reason))
            break;
    }
    if (!sky->unplaced)
        lw_keep_if_smaller(problem, sky->offsets);
    while (job->depth)
        lw_undo_move(sky, &job->moves[--job->depth]);
}

/* Every third dive aims at the goal, and the others a part of the way there. Each prefers long items, large
 * ones or both, with noise. */
static void prepare_dive(search *job, const lw_problem *problem, uint64_t number) {
    lw_skyline *sky = &job->sky;
    const int64_t gap = problem->bytes - 1 - problem->enough;
    sky->capacity = problem->enough + (number % 3 ? gap - (gap >> (1 + draw(job, 4))) : 0);
    for (uint32_t at = 1; at <= sky->section_count; at++)
        sky->sections[at].trouble = sky->sections[at].trouble * 7 / 8 + 1;
    const uint32_t taste = 1 + draw(job, 3);
    for (lw_sky_piece *piece = sky->pieces; piece < sky->pieces + problem->count; piece++) {
        const int64_t length = taste & 1 ? piece->span.to - piece->span.from : 1;
        piece->score = lw_product(taste & 2 ? piece->size : 1, length * (100 + draw(job, 100)));
    }
    sky->work += problem->count;
}

bool lw_plan_by_search(lw_problem *problem) {
    const int64_t count = problem->count;
    search job = {.most_moves = MOVES_PER_ITEM * (size_t)count,
                  .most_work = problem->effort * (uint64_t)lw_min(MOST_WORK, WORK_PER_PAIR * count * count)};
    bool allocated = lw_open_skyline(&job.sky, problem);
    /* A dive looks at every section for every item. */
    if (allocated && (uint64_t)job.sky.unplaced * job.sky.section_count < job.most_work) {
        job.moves = calloc(job.most_moves, sizeof *job.moves);
        allocated = job.moves != NULL;
    }
    for (uint64_t number = 0; job.moves && job.sky.work < job.most_work && problem->bytes > problem->enough;
         number++) {
        prepare_dive(&job, problem, number);
        dive(&job, problem);
    }
    free(job.moves);
    lw_close_skyline(&job.sky);
    return allocated;
}
