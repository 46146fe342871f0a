/* Command blocks that move elements in ways that no strides can say. The rules of command.h hold. Tensors may
 * have any strides, but no tiles. Input and output have one dtype, and no quantization is read. */
#ifndef LANEWISE_MOVES_H
#define LANEWISE_MOVES_H

#include "preproc.h"

/* input [batch..., outer..., N, inner...] and indices [batch..., picks...] give
 * [batch..., outer..., picks..., inner...]; 2 inputs, 1 output. Indices are INT32 or INT64, from -N to N - 1,
 * and a negative one counts from the end. */
typedef struct lw_gather_command {
    lw_header header;
    lw_tensor input;
    lw_tensor indices;
    lw_tensor output;
    uint32_t axis;       /* Of N. */
    uint32_t batch_axes; /* At most `axis`. */
    /* If not 0, the indices have one more axis, of this size. Its entries index as many axes in N's place. */
    uint32_t coordinates;
    uint32_t reserved;
} lw_gather_command;

/* [batch, H, W, C] to the output's height and width, as TFLite Micro; 1 input, 1 output. Axes and tags are as
 * in lw_conv_command. A side has at most 2^20 pixels. docs/reference/operations.md has the arithmetic. */
typedef struct lw_resize_command {
    lw_header header;
    lw_tensor input;
    lw_tensor output;
    /* LW_RESIZE_NEAREST; or LW_RESIZE_BILINEAR, on INT8, UINT8 or INT16, with positions in 1024ths of a
     * pixel. */
    uint32_t interpolation;
    uint32_t align_corners; /* This and the next are 0 or 1. LW_RESIZE_BILINEAR takes at most one of them. */
    uint32_t half_pixel_centers;
    uint32_t reserved;
} lw_resize_command;

/* Commands with every other parameter at its default. */
LW_API lw_gather_command lw_make_gather(const lw_tensor *input, uint32_t axis, const lw_tensor *indices,
                                        const lw_tensor *output);
LW_API lw_resize_command lw_make_resize(uint32_t interpolation, const lw_tensor *input,
                                        const lw_tensor *output);

#endif
