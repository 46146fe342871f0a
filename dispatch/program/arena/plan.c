/* Turns the caller's buffers into one problem for each arena, and the solutions back into offsets. */
#include "dispatch/program/arena/problem.h"

#include <stdlib.h>

/* The caller's arrays change only when all has gone well, so the work is done on copies. */
typedef struct planning {
    lw_buffer *buffers;
    lw_arena *arenas;
    uint32_t count, arena_count;
    uint32_t *roots;
    lw_item *items;
    lw_keyed *events; /* Room for peak_load. */
    const lw_plan_report *report;
} planning;

static lw_status merge_aliases(planning *job) {
    for (uint32_t i = 0; i < job->count; i++)
        job->items[i] = (lw_item){INT64_MAX, INT64_MIN, .alignment = 1, .buffer = i};
    for (uint32_t i = 0; i < job->count; i++) {
        const lw_buffer *buffer = &job->buffers[i];
        lw_item *item = &job->items[job->roots[i]];
        item->arena = buffer->arena;
        item->size = lw_max(item->size, (int64_t)buffer->size);
        item->alignment = lw_max(item->alignment, buffer->alignment);
        if (buffer->lower < buffer->upper) {
            item->lower = lw_min(item->lower, buffer->lower);
            item->upper = lw_max(item->upper, buffer->upper);
        }
        if (!(buffer->flags & LW_BUFFER_FIXED))
            continue;
        if (item->fixed && item->offset != (int64_t)buffer->offset)
            return LW_REFUSE(&job->report->text, "%s is fixed at %llu, but shares memory with one at %lld",
                             lw_blame_buffer(job->report, job->buffers, i).text,
                             (unsigned long long)buffer->offset, (long long)item->offset);
        item->fixed = true;
        item->offset = (int64_t)buffer->offset;
    }
    return LW_OK;
}

/* Takes from each item what needs no search, and gives the number that conflict with any, now at the front.
 */
static uint32_t set_aside_idle(planning *job) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < job->count; i++) {
        const lw_item *item = &job->items[i];
        lw_arena *arena = &job->arenas[item->arena];
        job->buffers[i].offset = (uint64_t)item->offset;
        arena->alignment = (uint32_t)lw_max(arena->alignment, item->alignment);
        arena->bytes = arena->lower_bound =
            (uint64_t)lw_max((int64_t)arena->bytes, item->offset + item->size);
        if (item->size && item->lower < item->upper)
            job->items[kept++] = *item;
    }
    return kept;
}

static int by_arena_and_start(const void *left, const void *right) {
    const lw_item *a = left, *b = right;
    const int64_t first[] = {a->arena, a->lower, a->buffer}, second[] = {b->arena, b->lower, b->buffer};
    for (size_t i = 0; i < 3; i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

/* Counts each item's conflicts into starts[i + 2], or with `conflicts`, lists them from starts[i + 1] on.
 * That leaves the starts where they belong. */
static bool sweep_conflicts(const lw_problem *problem, uint32_t *conflicts) {
    uint32_t *next = problem->starts + (conflicts ? 1 : 2), pairs = 0;
    for (uint32_t a = 0; a < problem->count; a++) {
        for (uint32_t b = a + 1; b < problem->count && problem->items[b].lower < problem->items[a].upper;
             b++) {
            if (++pairs > LW_MAX_CONFLICTS)
                return false;
            if (conflicts) {
                conflicts[next[a]] = b;
                conflicts[next[b]] = a;
            }
            next[a]++;
            next[b]++;
        }
    }
    return true;
}

static lw_status list_conflicts(lw_problem *problem, const lw_report *report) {
    problem->starts = calloc(problem->count + 2, sizeof *problem->starts);
    if (!problem->starts)
        return LW_OUT_OF_MEMORY(report);
    if (!sweep_conflicts(problem, NULL))
        return LW_TOO_MANY_CONFLICTS(report);
    for (uint32_t i = 0; i <= problem->count; i++)
        problem->starts[i + 1] += problem->starts[i];
    problem->conflicts = calloc(problem->starts[problem->count + 1] + 1, sizeof *problem->conflicts);
    if (!problem->conflicts)
        return LW_OUT_OF_MEMORY(report);
    sweep_conflicts(problem, problem->conflicts);
    return LW_OK;
}

/* The most that is alive at once, with each size rounded up to `unit`. Fixed items may overlap, so of those
 * only the largest counts, as it starts. No sum wraps, since fewer than 2^13 items are alive together. */
static int64_t peak_load(const lw_problem *problem, int64_t unit, lw_keyed *ends) {
    const lw_item *items = problem->items;
    for (uint32_t i = 0; i < problem->count; i++)
        ends[i] = (lw_keyed){items[i].upper, i};
    lw_sort_keyed(ends, problem->count);
    int64_t load = 0, peak = 0;
    for (uint32_t i = 0; i < problem->count; i++) {
        for (; ends->key <= items[i].lower; ends++)
            load -= items[ends->index].fixed ? 0 : lw_round_up(items[ends->index].size, unit);
        int64_t fixed = items[i].fixed ? items[i].size : 0;
        load += items[i].fixed ? 0 : lw_round_up(items[i].size, unit);
        for (uint32_t edge = problem->starts[i]; edge < problem->starts[i + 1]; edge++)
            if (problem->conflicts[edge] < i && items[problem->conflicts[edge]].fixed)
                fixed = lw_max(fixed, items[problem->conflicts[edge]].size);
        peak = lw_max(peak, load + fixed);
    }
    return peak;
}

static lw_status solve(lw_problem *problem, lw_arena *arena, const planning *job) {
    LW_TRY(list_conflicts(problem, &job->report->text));
    int64_t unit = INT64_MAX, total = 0;
    for (const lw_item *item = problem->items; item < problem->items + problem->count; item++) {
        unit = lw_min(unit, item->fixed ? 1 : item->alignment);
        total = lw_sum(total, item->size + item->alignment);
    }
    if (total >= LW_TOO_BIG)
        return LW_CANNOT(&job->report->text, "the sizes add up to more than the limit of 2^61 bytes");
    /* Only the topmost item needs no padding, and the search is not worth less than that. */
    const int64_t padded = peak_load(problem, unit, job->events);
    const int64_t bound =
        lw_max(lw_max(peak_load(problem, 1, job->events), padded - (unit - 1)), (int64_t)arena->lower_bound);
    problem->enough =
        lw_max(lw_max(bound, padded), arena->goal < INT64_MAX ? (int64_t)arena->goal : LW_TOO_BIG);
    problem->unit = unit;
    if (!lw_plan_greedily(problem) || (problem->bytes > problem->enough && !lw_plan_by_search(problem)))
        return LW_OUT_OF_MEMORY(&job->report->text);
    if ((uint64_t)problem->bytes > LW_MAX_ARENA_BYTES)
        return LW_CANNOT(&job->report->text, "the plan takes more than the limit of 2^48 bytes");
    arena->lower_bound = (uint64_t)bound;
    arena->bytes = (uint64_t)lw_max(problem->bytes, (int64_t)arena->bytes);
    return LW_OK;
}

static lw_status plan_arenas(planning *job) {
    for (lw_arena *arena = job->arenas; arena < job->arenas + job->arena_count; arena++)
        *arena = (lw_arena){.goal = arena->goal, .effort = arena->effort, .alignment = 1};
    LW_TRY(merge_aliases(job));
    const uint32_t count = set_aside_idle(job);
    qsort(job->items, count, sizeof *job->items, by_arena_and_start);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        lw_arena *arena = &job->arenas[job->items[first].arena];
        while (end < count && job->items[end].arena == job->items[first].arena)
            end++;
        lw_problem problem = {.items = job->items + first,
                              .count = end - first,
                              .bytes = INT64_MAX,
                              .effort = arena->effort ? arena->effort : 100};
        const lw_status status = solve(&problem, arena, job);
        free(problem.starts);
        free(problem.conflicts);
        LW_TRY(status);
    }
    for (uint32_t i = 0; i < count; i++)
        job->buffers[job->items[i].buffer].offset = (uint64_t)job->items[i].offset;
    for (uint32_t i = 0; i < job->count; i++)
        job->buffers[i].offset = job->buffers[job->roots[i]].offset;
    return lw_check_plan(job->buffers, job->count, job->arenas, job->arena_count, job->report->text.error);
}

static void copy_array(void *to, const void *from, size_t bytes) {
    if (bytes)
        memcpy(to, from, bytes);
}

lw_status lw_plan_buffers(lw_buffer *buffers, size_t count, lw_arena *arenas, size_t arena_count,
                          const lw_plan_report *report) {
    planning job = {.count = (uint32_t)count, .arena_count = (uint32_t)arena_count, .report = report};
    LW_TRY(lw_check_buffers(buffers, count, arenas, arena_count, &job.roots, report));
    job.buffers = calloc(count + 1, sizeof *buffers);
    job.arenas = calloc(arena_count + 1, sizeof *arenas);
    job.items = calloc(count + 1, sizeof *job.items);
    job.events = calloc(count + 1, sizeof *job.events);
    lw_status status =
        job.buffers && job.arenas && job.items && job.events ? LW_OK : LW_OUT_OF_MEMORY(&report->text);
    if (status == LW_OK) {
        copy_array(job.buffers, buffers, count * sizeof *buffers);
        copy_array(job.arenas, arenas, arena_count * sizeof *arenas);
        status = plan_arenas(&job);
    }
    if (status == LW_OK) {
        copy_array(buffers, job.buffers, count * sizeof *buffers);
        copy_array(arenas, job.arenas, arena_count * sizeof *arenas);
    }
    free(job.buffers);
    free(job.arenas);
    free(job.items);
    free(job.events);
    free(job.roots);
    return status;
}

lw_status lw_plan_arenas(lw_buffer *buffers, size_t count, lw_arena *arenas, size_t arena_count,
                         lw_error *error) {
    return lw_plan_buffers(buffers, count, arenas, arena_count, &(lw_plan_report){{error, "plan"}, NULL});
}
