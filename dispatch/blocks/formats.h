/* The formats of block-quantized weights. A new one is a row of the table in formats.c. */
#ifndef LW_DISPATCH_BLOCKS_FORMATS_H
#define LW_DISPATCH_BLOCKS_FORMATS_H

#include "kernels/blocks.h"

typedef struct lw_block_format {
    const char *name;
    /* Fills in all that the block itself holds. */
    void (*unpack)(const uint8_t *block, size_t k, lw_group *group);
    uint16_t number;
    uint16_t k, sub_block_k, bytes; /* Of a block; 0 where the command gives the block length. */
    uint8_t bits, zero;
    bool has_minimum, has_table;
} lw_block_format;

/* NULL if there is no such format. */
const lw_block_format *lw_find_block_format(uint32_t number);

#endif
