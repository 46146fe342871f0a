/* Turns a few short loops into byte shuffles: channel interleaves, byte planes, reversals, upsampling. */
#include "dispatch/convert/stage.h"

enum { STEP_BYTES = LW_SHUFFLE_VECTORS * LW_WINDOW_BYTES };
#define NO_SOURCE PTRDIFF_MAX

/* Where each byte that one step writes comes from. */
typedef struct pattern {
    ptrdiff_t source[STEP_BYTES];
    size_t bytes;
    ptrdiff_t low, high; /* The bytes that it reads span [low, high). No window leaves that. */
} pattern;

static void repeat(pattern *step, size_t count, ptrdiff_t stride) {
    const size_t unit = step->bytes;
    step->bytes *= count;
    for (size_t i = unit; i < step->bytes; i++)
        step->source[i] = step->source[i - unit] == NO_SOURCE ? NO_SOURCE : step->source[i - unit] + stride;
    *(stride < 0 ? &step->low : &step->high) += stride * (ptrdiff_t)(count - 1);
}

/* Takes in loops while the target stays contiguous, and returns the first that is left. */
static unsigned take_loops(const lw_convert_stage *stage, size_t filled, size_t padding, pattern *step) {
    step->bytes = 1;
    step->source[0] = step->low = 0;
    step->high = 1;
    repeat(step, stage->run.count, 1);
    for (unsigned d = 0;; d++) {
        if (step->bytes == filled && filled + padding <= STEP_BYTES)
            while (step->bytes < filled + padding)
                step->source[step->bytes++] = NO_SOURCE;
        const lw_dim *dim = &stage->dims[d];
        if (d + 1 == stage->rank || dim->varies || dim->stride[LW_TO] != (ptrdiff_t)step->bytes ||
            dim->count * step->bytes > STEP_BYTES)
            return d;
        repeat(step, dim->count, dim->stride[LW_FROM]);
    }
}

/* The fewest turns that fill whole vectors and read at least one; else that fill and read one; else 0. */
static size_t choose_group(const pattern *step, const lw_dim *dim, size_t turns) {
    const size_t fitting = dim->stride[LW_TO] == (ptrdiff_t)step->bytes ? STEP_BYTES / step->bytes : 1;
    size_t ragged = 0;
    for (size_t group = 1; group <= lw_min_size(fitting, turns); group++) {
        const size_t read =
            (size_t)(step->high - step->low) + (group - 1) * lw_distance(dim->stride[LW_FROM]);
        if (read < LW_WINDOW_BYTES || group * step->bytes < LW_WINDOW_BYTES)
            continue;
        if (group * step->bytes % LW_WINDOW_BYTES == 0)
            return group;
        ragged = ragged ? ragged : group;
    }
    return ragged;
}

/* Covers the sources of one vector with windows, lowest first. Returns how many, or 0 if `room` is short. */
static size_t cover(const pattern *step, size_t start, lw_window *windows, size_t room) {
    const ptrdiff_t *source = step->source + start;
    ptrdiff_t covered = step->low;
    for (size_t count = 0;; count++) {
        ptrdiff_t first = NO_SOURCE;
        for (size_t i = 0; i < LW_WINDOW_BYTES; i++)
            first = source[i] >= covered && source[i] < first ? source[i] : first;
        if (first == NO_SOURCE && count)
            return count;
        if (count == room)
            return 0;
        lw_window *window = &windows[count];
        window->offset = first < step->high - LW_WINDOW_BYTES ? first : step->high - LW_WINDOW_BYTES;
        covered = window->offset + LW_WINDOW_BYTES;
        for (size_t i = 0; i < LW_WINDOW_BYTES; i++)
            window->picks[i] = source[i] >= first && source[i] < covered
                                   ? (uint8_t)(source[i] - window->offset)
                                   : LW_NO_BYTE;
    }
}

bool lw_plan_shuffle(lw_convert_stage *stage, lw_mover *mover, size_t filled, size_t padding) {
    stage->kernel = lw_find_kernel(mover->tiers, LW_SLOT_SHUFFLE);
    if (!stage->kernel.run)
        return false;
    pattern step;
    lw_shuffle_plan *plan = &stage->shuffle;
    plan->repeat = (uint8_t)take_loops(stage, filled, padding, &step);
    const lw_dim *dim = &stage->dims[plan->repeat];
    plan->group = (uint8_t)choose_group(&step, dim, dim->count * mover->factors[dim->varies]);
    if (plan->group == 0)
        return false;
    repeat(&step, plan->group, dim->stride[LW_FROM]);
    plan->vectors = (uint8_t)((step.bytes + LW_WINDOW_BYTES - 1) / LW_WINDOW_BYTES);
    plan->last_offset = (uint8_t)(step.bytes - LW_WINDOW_BYTES);
    plan->windows = mover->windows + mover->windows_used;
    size_t used = mover->windows_used;
    for (size_t v = 0; v < plan->vectors; v++) {
        const size_t count =
            cover(&step, lw_min_size(v * LW_WINDOW_BYTES, plan->last_offset), mover->windows + used,
                  lw_min_size(LW_MAX_WINDOWS, LW_PLAN_WINDOWS - used));
        if (count == 0)
            return false;
        plan->window_counts[v] = (uint8_t)count;
        used += count;
    }
    mover->windows_used = (unsigned)used;
    stage->kind = LW_STAGE_SHUFFLE;
    return true;
}
