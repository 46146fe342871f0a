#include "dispatch/convert/prefetch.h"

void lw_start_footprint(lw_footprint *footprint, unsigned rank, uintptr_t start, size_t element_bytes,
                        bool ends_only) {
    struct lw_footprint_loop *loops = footprint->loops;
    /* A gap of less than a line in the source does not end a run. */
    const size_t gap = ends_only ? 0 : LW_LINE_BYTES - 1;
    size_t run = element_bytes, runs = 1, misalignment = start;
    unsigned kept = 0;
    for (unsigned d = 0; d < rank; d++) {
        if (kept == 0 && loops[d].stride <= run + gap) {
            run += (loops[d].count - 1) * loops[d].stride;
        } else if (loops[d].stride) {
            runs *= loops[d].count;
            misalignment |= loops[d].stride;
            loops[kept++] = (struct lw_footprint_loop){loops[d].count, loops[d].stride, 0};
        }
    }
    loops[kept] = (struct lw_footprint_loop){SIZE_MAX, 0, 0};
    const bool aligned = (misalignment | run) % LW_LINE_BYTES == 0;
    footprint->run = footprint->next = start;
    footprint->run_bytes = run;
    footprint->runs_left = ends_only && aligned ? 0 : runs;
    footprint->lines = footprint->runs_left * (ends_only ? 1 : run / LW_LINE_BYTES + !aligned);
    footprint->ends_only = ends_only;
}

LW_INLINE uintptr_t next_run(struct lw_footprint_loop *loop, uintptr_t run) {
    for (; ++loop->index == loop->count; loop++) {
        run -= (loop->count - 1) * loop->stride;
        loop->index = 0;
    }
    return run + loop->stride;
}

void lw_fetch_lines(lw_footprint *footprint, size_t lines) {
    const size_t run_bytes = footprint->run_bytes;
    uintptr_t run = footprint->run, next = footprint->next;
    size_t runs_left = footprint->runs_left;
    for (; lines && runs_left; runs_left--, next = run = next_run(footprint->loops, run)) {
        const uintptr_t end = run + run_bytes;
        if (footprint->ends_only) {
            lw_fetch_ends(run, run_bytes);
            lines--;
            continue;
        }
        for (next -= next % LW_LINE_BYTES; lines && next < end; lines--, next += LW_LINE_BYTES)
            lw_fetch(next);
        if (next < end)
            break;
    }
    footprint->run = run;
    footprint->next = next;
    footprint->runs_left = runs_left;
}
