/* The additions and tables of BINARY and ACTIVATION, for a layer to run on its output while that is in cache.
 * The commands themselves go through these, so the bits are the same. Nothing here needs scratch, and tasks
 * may share a prepared struct. */
#ifndef LW_DISPATCH_ROWS_FUSE_H
#define LW_DISPATCH_ROWS_FUSE_H

#include "dispatch/rows/operands.h"
#include "kernels/binary.h"

typedef struct lw_binary {
    const lw_binary_kernel *kernel;
    lw_binary_stage stage;
} lw_binary;

/* Checks the three dtypes and quantizations, and `params`, whose fields a message names after `prefix`. Of
 * the views it reads only name, dtype, type and quant, and it has to be called again once parameters in
 * memory are bound. */
lw_status lw_prepare_binary(const lw_call *call, uint32_t function, const lw_view *a, const lw_view *b,
                            const lw_view *output, const lw_requant_params *params, const char *prefix,
                            lw_binary *binary);

/* The part of that which sets `multipliers` from the kind and the formats. False if one is too large. */
bool lw_find_binary_multipliers(lw_binary_stage *stage);

static inline void lw_run_binary(const lw_binary *binary, const lw_block *block) {
    binary->kernel->run(block, &binary->stage);
}

typedef struct lw_lookup {
    const lw_lookup_kernel *kernel;
    const uint8_t *table;
    uint8_t copy[LW_TABLE_BYTES]; /* Of a table that is not contiguous. */
} lw_lookup;

const lw_lookup_kernel *lw_find_lookup(lw_tiers tiers);

/* Checks an open table against the output. */
lw_status lw_plan_lookup(const lw_call *call, const lw_view *table, const lw_view *output, lw_lookup *lookup);

/* Binds the table, and refuses an overlap with the output, which is bound already. */
lw_status lw_bind_lookup(const lw_call *call, lw_view *table, const lw_view *output, lw_lookup *lookup);

static inline void lw_run_lookup(const lw_lookup *lookup, const lw_block *block) {
    lookup->kernel->run(block, lookup->table);
}

/* Rows that are both the first input and the output. `other` is the second input, or NULL. */
static inline lw_block lw_block_in_place(uint8_t *data, ptrdiff_t stride, const uint8_t *other,
                                         ptrdiff_t other_stride, size_t rows, size_t columns) {
    return (lw_block){{{data, stride, false}, {other, other_stride, false}}, data, stride, rows, columns};
}

#endif
