/* The planner looks at every pair of buffers that are alive together. It is not called if a plan made in one
 * pass through time is nearly perfect. Where the pairs are too many, one pass hands out slots instead, and
 * uses each again once it is free. */
#include "dispatch/program/arena/slots.h"

#include "abi/base/checked.h"

#include <stdlib.h>

/* In percent of the planner's usual effort. It runs while a caller waits, and networks are easy problems. */
enum { PLANNER_EFFORT = 1 };

enum { PAIRS_PER_BUFFER = 32, FREE_PAIRS = 1 << 16, MOST_PAIRS = 1 << 22, MOST_BUFFERS = 1 << 20 };

enum { MOST_ALIVE = 64, WASTE_PER_BUFFER = 512 };

/* Slots come in eight sizes for each doubling, up to the planner's own limit. */
enum { STEPS = 8, MOST_BITS = 48, CLASSES = STEPS * MOST_BITS };

/* The lists hold 1 + a buffer's index, and end in 0. */
typedef struct moment {
    uint32_t starting, ending;
} moment;

typedef struct entry {
    uint32_t next_starting, next_ending, next_free;
    uint32_t size_class;
} entry;

static uint64_t aligned(uint64_t bytes) {
    return (uint64_t)lw_round_up((int64_t)bytes, LW_SLOT_ALIGNMENT);
}

static uint64_t class_bytes(uint32_t size_class) {
    const uint64_t step = size_class % STEPS, doubling = size_class / STEPS;
    return (doubling ? (STEPS + step) << (doubling - 1) : step) * LW_SLOT_ALIGNMENT;
}

/* Returns the number of pairs. */
static uint64_t list_by_time(const lw_buffer *buffers, size_t count, size_t times, moment *moments,
                             entry *entries) {
    for (uint32_t i = 0; i < count; i++) {
        entries[i].next_starting = moments[buffers[i].lower].starting;
        entries[i].next_ending = moments[buffers[i].upper].ending;
        moments[buffers[i].lower].starting = moments[buffers[i].upper].ending = i + 1;
    }
    uint64_t pairs = 0, alive = 0;
    for (size_t time = 0; time <= times; time++) {
        for (uint32_t i = moments[time].ending; i; i = entries[i - 1].next_ending)
            alive--;
        for (uint32_t i = moments[time].starting; i; i = entries[i - 1].next_starting)
            pairs += alive++;
    }
    return pairs;
}

/* A slot of the smallest free class that holds the buffer, or a new one. Aliases are not worth their
 * bookkeeping here, and get slots of their own. */
static bool take_slot(lw_buffer *buffers, entry *entries, uint32_t index, uint32_t *vacant, uint64_t *bytes) {
    uint32_t least = 0;
    while (least < CLASSES && class_bytes(least) < buffers[index].size)
        least++;
    uint32_t found = least;
    while (found < CLASSES && !vacant[found])
        found++;
    entries[index].size_class = found < CLASSES ? found : least;
    if (found < CLASSES) {
        buffers[index].offset = buffers[vacant[found] - 1].offset;
        vacant[found] = entries[vacant[found] - 1].next_free;
    } else {
        buffers[index].offset = *bytes;
        *bytes += class_bytes(least);
    }
    return *bytes >> MOST_BITS == 0;
}

static lw_status hand_out_slots(lw_buffer *buffers, size_t times, const moment *moments, entry *entries,
                                uint64_t *bytes, const lw_report *report) {
    uint32_t vacant[CLASSES] = {0};
    for (size_t time = 0; time <= times; time++) {
        for (uint32_t i = moments[time].ending; i; i = entries[i - 1].next_ending) {
            entries[i - 1].next_free = vacant[entries[i - 1].size_class];
            vacant[entries[i - 1].size_class] = i;
        }
        for (uint32_t i = moments[time].starting; i; i = entries[i - 1].next_starting)
            if (!take_slot(buffers, entries, i - 1, vacant, bytes))
                return LW_CANNOT(report, "the buffers take more than the limit of 2^48 bytes");
    }
    return LW_OK;
}

/* The buffers that are alive at one time, by their offsets. */
typedef struct stack {
    const lw_buffer *at[MOST_ALIVE];
    size_t count;
} stack;

/* Puts a buffer in the lowest gap, or in the place of its alias, and gives the bytes that are then alive. */
static uint64_t put_lowest(stack *alive, lw_buffer *buffer, const lw_buffer *alias) {
    uint64_t bytes = buffer->size;
    size_t kept = 0, place = 0;
    for (size_t i = 0; i < alive->count; i++)
        if (alive->at[i]->upper > buffer->lower && alive->at[i] != alias) {
            bytes += aligned(alive->at[i]->size);
            alive->at[kept++] = alive->at[i];
        }
    buffer->offset = alias ? alias->offset : 0;
    for (; place < kept && alive->at[place]->offset < buffer->offset + buffer->size; place++)
        if (!alias)
            buffer->offset = alive->at[place]->offset + aligned(alive->at[place]->size);
    for (size_t i = kept; i > place; i--)
        alive->at[i] = alive->at[i - 1];
    alive->at[place] = buffer;
    alive->count = kept + 1;
    return bytes;
}

/* First fit, in the order of time. Gives false unless it wastes too little to repay the planner's time. */
static bool plan_in_one_pass(lw_buffer *buffers, size_t count, uint64_t *bytes) {
    stack alive = {.count = 0};
    uint64_t least = 0;
    *bytes = 0;
    for (lw_buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        const lw_buffer *alias = buffer->alias_of ? &buffers[buffer->alias_of - 1] : NULL;
        if (alive.count == MOST_ALIVE || (*bytes | buffer->size) >> (MOST_BITS - 2))
            return false;
        least = (uint64_t)lw_max((int64_t)least, (int64_t)put_lowest(&alive, buffer, alias));
        *bytes = (uint64_t)lw_max((int64_t)*bytes, (int64_t)(buffer->offset + buffer->size));
    }
    return *bytes <= least + WASTE_PER_BUFFER * count;
}

lw_status lw_plan_in_linear_time(lw_buffer *buffers, size_t count, size_t times, uint64_t *bytes,
                                 const lw_report *report) {
    if (plan_in_one_pass(buffers, count, bytes))
        return LW_OK;
    moment *moments = calloc(times + 1, sizeof *moments);
    entry *entries = calloc(count + 1, sizeof *entries);
    lw_arena arena = {.effort = PLANNER_EFFORT};
    lw_status status = moments && entries ? LW_OK : LW_OUT_OF_MEMORY(report);
    if (status == LW_OK) {
        const uint64_t pairs = list_by_time(buffers, count, times, moments, entries);
        const bool few =
            pairs <= FREE_PAIRS + PAIRS_PER_BUFFER * count && pairs <= MOST_PAIRS && count <= MOST_BUFFERS;
        status = few ? lw_plan_arenas(buffers, count, &arena, 1, report->error)
                     : hand_out_slots(buffers, times, moments, entries, &arena.bytes, report);
    }
    *bytes = arena.bytes;
    free(moments);
    free(entries);
    return status;
}
