/* The shape rules of operations.def, and SAME padding. */
#ifndef LW_ABI_COMMANDS_SHAPES_H
#define LW_ABI_COMMANDS_SHAPES_H

#include <lanewise/tensor.h>

/* Sets the sizes that follow for `output`, which is one of the block's tensors, and leaves the others.
 * `block` is the operation's whole struct. Each tensor that the command reads is all zeros, or has a
 * valid rank and sizes. Nothing else has been checked, so the tensors may not fit each other. Of `output`,
 * only the rank (at most 8) and the tags mean anything. */
typedef void lw_shape_rule(const void *block, const lw_tensor *output, int64_t *sizes);

lw_shape_rule lw_shape_like_input;   /* The sizes of the first tensor. */
lw_shape_rule lw_shape_like_partner; /* Those of the input at the same place in its list. */
lw_shape_rule lw_shape_broadcast;    /* Those of the first two tensors, broadcast against each other. */
lw_shape_rule lw_shape_of_reduce;
lw_shape_rule lw_shape_of_gemm;
lw_shape_rule lw_shape_of_block_gemm;
lw_shape_rule lw_shape_of_block_lookup; /* All but K, which a last block that is not full leaves open. */
lw_shape_rule lw_shape_of_windows;      /* CONV, TRANSPOSED_CONV and POOL */
lw_shape_rule lw_shape_of_gather;
lw_shape_rule
    lw_shape_of_recurrent; /* Of the output, not of a state. Without a bias, SVDF's units do not follow. */
lw_shape_rule lw_shape_same_batch;
lw_shape_rule lw_shape_of_attention; /* A cache's capacity does not follow. */

/* Where the padding ends in the block of a CONV or POOL. 0 for any other operation. */
size_t lw_padding_end(uint32_t op_type);

/* Writes SAME padding into such a block, which is as a shape rule expects it. If the tensors do not fit each
 * other it does nothing, and the command's own check then refuses them. */
void lw_pad_same(void *block);

#endif
