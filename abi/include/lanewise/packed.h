/* Looking inside what lw_pack_weights wrote. docs/reference/packed-weights.md gives the bytes. */
#ifndef LANEWISE_PACKED_H
#define LANEWISE_PACKED_H

#include "base.h"

/* The first four bytes of packed weights. */
#define LW_PACKED_MAGIC "LWPW"

typedef struct lw_packed_info {
    uint64_t bytes;          /* In all. */
    uint64_t appendix_bytes; /* Of those, what only a tuned path reads, such as corrections for clipping. */
    uint32_t version;        /* Of the format. */
    uint32_t dtype;          /* Of the weights that were packed. */
    uint32_t matrices;       /* More than 1 for a batched GEMM. */
    uint32_t k;              /* Terms in each sum. */
    uint32_t n;              /* Output channels. */
    uint32_t panel_columns;
    uint32_t k_group;
    uint32_t element_bytes;
    uint32_t block_format; /* Of block-quantized weights, whose element_bytes is 0. Otherwise 0. */
    uint32_t block_length;
    uint32_t reserved[6];
} lw_packed_info;

/* Checks the header, and that `bytes` holds all that it describes. */
LW_API lw_status lw_query_packed(const void *packed, size_t bytes, lw_packed_info *info, lw_error *error);

#endif
