/* The rows that binary, activation, pool and softmax kernels work on. docs/reference/operations.md has the
 * formulas. */
#ifndef LW_KERNELS_ROWS_H
#define LW_KERNELS_ROWS_H

#include "kernels/common.h"

#include <lanewise/operations.h>

typedef struct lw_source {
    const uint8_t *data;
    ptrdiff_t stride; /* Bytes from row to row. */
    bool repeated;    /* A row's first element stands for all of it. Only binary kernels look at this. */
} lw_source;

/* At least one row of at least one element, at any alignment. The output may be one of the inputs. */
typedef struct lw_block {
    lw_source in[2];
    uint8_t *out;
    ptrdiff_t out_stride;
    size_t rows, columns;
} lw_block;

static inline const uint8_t *lw_block_in(const lw_block *block, unsigned which, size_t row) {
    return block->in[which].data + (ptrdiff_t)row * block->in[which].stride;
}

static inline uint8_t *lw_block_out(const lw_block *block, size_t row) {
    return block->out + (ptrdiff_t)row * block->out_stride;
}

static inline lw_block lw_rows_of_block(const lw_block *block, size_t first, size_t count) {
    lw_block some = *block;
    for (unsigned i = 0; i < 2 && block->in[i].data; i++)
        some.in[i].data = lw_block_in(block, i, first);
    some.out = lw_block_out(block, first);
    some.rows = count;
    return some;
}

/* What the bytes of an 8-bit tensor mean. */
typedef struct lw_byte_format {
    float scale;
    int32_t zero_point;
    uint8_t flip; /* 128 for int8, 0 for uint8: byte ^ flip counts up from the dtype's minimum. */
} lw_byte_format;

static inline int32_t lw_byte_value(uint8_t byte, uint8_t flip) {
    return (byte ^ flip) - flip;
}

/* Within the output's dtype. */
typedef struct lw_bounds {
    int32_t low, high;
} lw_bounds;

#endif
