/* Fetching the lines of a block before they are needed. */
#ifndef LW_DISPATCH_CONVERT_PREFETCH_H
#define LW_DISPATCH_CONVERT_PREFETCH_H

#include "dispatch/convert/stage.h"

/* The address need not be memory. */
LW_INLINE void lw_fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* The lines that a run fills only in part. They cannot be streamed, so a store to them waits for memory. */
LW_INLINE void lw_fetch_ends(uintptr_t run, size_t bytes) {
    if (run % LW_LINE_BYTES)
        lw_fetch(run);
    if ((run + bytes) % LW_LINE_BYTES)
        lw_fetch(run + bytes);
}

/* The runs of bytes that a block has in one tensor, and how far they have been fetched. */
typedef struct lw_footprint {
    struct lw_footprint_loop {
        size_t count, stride, index;
    } loops[LW_BLOCK_DIMS + 2];
    uintptr_t run, next; /* The current run, and the next line in it. */
    size_t run_bytes, runs_left;
    size_t lines;   /* About how many there are in all. */
    bool ends_only; /* Only the lines that a run shares with its neighbours are fetched. */
} lw_footprint;

/* The caller fills in the counts and strides of the first `rank` loops, smallest stride first. */
void lw_start_footprint(lw_footprint *footprint, unsigned rank, uintptr_t start, size_t element_bytes,
                        bool ends_only);

void lw_fetch_lines(lw_footprint *footprint, size_t lines);

#endif
