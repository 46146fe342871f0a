/* A command's block-quantized weights, plain or packed. */
#ifndef LW_DISPATCH_BLOCKS_WEIGHTS_H
#define LW_DISPATCH_BLOCKS_WEIGHTS_H

#include "dispatch/blocks/formats.h"
#include "dispatch/call/call.h"

typedef struct lw_block_weights {
    const lw_block_format *format;
    const lw_block_kernel *kernel;
    lw_group_layout layout; /* If they are packed, it is complete only once `panels` is set. */
    lw_view *data;
    lw_view scales, zero_points; /* Absent if the weights are packed. */
    int64_t n, groups;
    size_t block_bytes;
    const uint8_t *panels; /* NULL unless they are packed and their address is known. */
} lw_block_weights;

/* Opens the weights at `offset` into `data`, and the scales and zero points that follow them. The format and
 * the block length are at `format_offset`. */
lw_status lw_open_block_weights(const lw_call *call, size_t offset, size_t format_offset, lw_view *data,
                                lw_block_weights *weights);

/* Binds all three. `data` is where their view lies now. */
lw_status lw_bind_block_weights(const lw_call *call, lw_view *data, lw_block_weights *weights);

/* Refuses a tensor whose last axis is not the weights' K. */
lw_status lw_check_block_k(const lw_block_weights *weights, const lw_view *rows, const lw_report *report);

/* One group of one of the N rows. */
void lw_fetch_group(const lw_block_weights *weights, size_t column, size_t index, lw_group *group);

/* The records of `count` groups from `first` on, for the panel that starts at `column`. `groups` is room to
 * work in, which is too much for firmware's stack. */
void lw_pack_records(const lw_block_weights *weights, size_t column, size_t first, size_t count,
                     lw_group groups[LW_BLOCK_COLUMNS], uint8_t *records);

/* lw_pack_weights, and how many bytes it writes. */
uint64_t lw_packed_blocks_size(const lw_block_weights *weights);
lw_status lw_pack_blocks(const lw_call *call, lw_block_weights *weights);

#endif
