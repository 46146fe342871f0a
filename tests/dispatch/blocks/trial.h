/* A product or a lookup on known values, run on every tier in random layouts and contexts. */
#ifndef LW_TESTS_BLOCKS_TRIAL_H
#define LW_TESTS_BLOCKS_TRIAL_H

#include "tests/dispatch/blocks/reference.h"
#include "tests/support/expect.h"
#include "tests/support/random.h"

typedef enum value_kind {
    USUAL_VALUES,
    EXTREME_VALUES, /* Long runs of the largest integers, whose sums leave int16. */
    ODD_FLOATS      /* Also zeros, denormals, huge numbers, infinities and NaN. */
} value_kind;

/* draw.c. The table has about `k` weights in a row, in a block length and with zero points of its choice. */
table draw_table(rng *random, const block_format *format, int64_t n, int64_t k, value_kind kind);
void free_table(table *drawn);
operand draw_rows(rng *random, const table *weights, uint32_t rank, const int64_t *sizes, value_kind kind);
/* Of FP32, FP16 or BF16, within +-4. */
operand draw_modest(rng *random, uint32_t dtype, uint32_t rank, const int64_t *sizes);

/* An operand where it lies; absent if it is. */
lw_tensor dense_tensor(const operand *tensor);
lw_block_gemm_command dense_product(const table *weights, const operand *input, const operand *output);

typedef struct trial {
    table weights;
    operand input; /* Rows, or for a lookup indices. */
    operand bias, residual;
    operand output;              /* The expected values. */
    lw_block_gemm_command steps; /* Only its clamp and function. */
} trial;

typedef void trial_source(trial *drawn, rng *random, const block_format *format);

/* The formats take turns. Expects every byte of the output's storage to be right, but for which NaNs it has.
 */
void check_trials(trial_source *source, uint64_t cases);

#endif
