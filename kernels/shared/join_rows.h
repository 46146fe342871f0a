/* Short rows without gaps, of which one input has the same for all, as with a value for each channel. That
 * row is written out many times, to make long ones. */
#ifndef LW_KERNELS_SHARED_JOIN_ROWS_H
#define LW_KERNELS_SHARED_JOIN_ROWS_H

#include "kernels/rows.h"

/* `widths` are the bytes of an element of each input, and then of the output. */
LW_INLINE bool lw_can_join_rows(const lw_block *block, const size_t widths[3]) {
    enum { FEWEST_ROWS = 32 };
    const unsigned constant = block->in[1].stride == 0;
    return block->rows >= FEWEST_ROWS && block->out_stride == (ptrdiff_t)(block->columns * widths[2]) &&
           block->in[constant].stride == 0 &&
           block->in[!constant].stride == (ptrdiff_t)(block->columns * widths[!constant]) &&
           !block->in[0].repeated && !block->in[1].repeated;
}

/* The constant row has at most 1,024 bytes. */
LW_INLINE void lw_run_joined(const lw_block *block, const size_t widths[3],
                             void (*run)(const lw_block *block, const void *stage), const void *stage) {
    _Alignas(64) uint8_t pattern[1024];
    const unsigned constant = block->in[1].stride == 0;
    const size_t row_bytes = block->columns * widths[constant];
    const size_t joined = lw_min_size(sizeof pattern / row_bytes, block->rows);
    memcpy(pattern, block->in[constant].data, row_bytes);
    for (size_t filled = row_bytes, all = joined * row_bytes; filled < all; filled *= 2)
        memcpy(pattern + filled, pattern, lw_min_size(filled, all - filled));
    lw_block wide = *block;
    wide.in[constant].data = pattern;
    wide.in[!constant].stride *= (ptrdiff_t)joined;
    wide.out_stride *= (ptrdiff_t)joined;
    wide.rows = block->rows / joined;
    wide.columns *= joined;
    run(&wide, stage);
    wide = lw_rows_of_block(&wide, wide.rows, 1);
    wide.columns = block->rows % joined * block->columns;
    if (wide.columns)
        run(&wide, stage);
}

#endif
