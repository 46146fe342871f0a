/* Block-sparse constants, as TFLite's SparsityParameters describe them. */
#ifndef LANEWISE_SPARSE_H
#define LANEWISE_SPARSE_H

#include "tensor.h"

/* lw_sparse_level.format */
enum { LW_LEVEL_DENSE = 0, LW_LEVEL_CSR = 1 };

typedef struct lw_index_array {
    const void *data; /* At any alignment. */
    size_t count;
    uint32_t dtype; /* LW_INT32, LW_UINT16 or LW_UINT8 */
    uint32_t reserved;
} lw_index_array;

/* From position p, a dense level leads to p * size + i with coordinate i. A CSR level leads to each j in
 * [segments[p], segments[p + 1]) with coordinate indices[j]; these rise within a segment. */
typedef struct lw_sparse_level {
    uint32_t format;
    int32_t size; /* TFLite's dense_size. Of CSR levels, only one along a block axis needs it. */
    lw_index_array segments;
    lw_index_array indices;
} lw_sparse_level;

/* A tensor of rank n with k block axes has n + k levels. */
typedef struct lw_sparsity {
    const lw_sparse_level *levels;  /* Outermost first. */
    const int32_t *traversal_order; /* For each level its axis; n + j stands for block axis j. */
    const int32_t *block_map;       /* For each block axis, the axis that it splits. */
    uint32_t level_count;
    uint32_t block_count;
    uint64_t reserved[4];
} lw_sparsity;

/* Gives each leaf the next of `values`, which have the output's dtype, and every other element zero bytes,
 * whatever the zero point. The output is strided, in any order but without gaps, and its address is a
 * pointer. Every index is checked before anything is written. */
LW_API lw_status lw_expand_sparse(const lw_sparsity *sparsity, const void *values, size_t value_bytes,
                                  const lw_tensor *output, lw_error *error);

#endif
