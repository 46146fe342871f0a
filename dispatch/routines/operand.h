/* What the lowering of every operation shares. */
#ifndef LW_DISPATCH_ROUTINES_OPERAND_H
#define LW_DISPATCH_ROUTINES_OPERAND_H

#include "dispatch/routines/lower.h"

#include <lanewise/operations.h>

enum { LW_ROUTINE_RANK = 5 };

/* A strided tensor that has elements and no padding, is aligned to them, and spans less than 2^28 bytes. Its
 * axes are aligned to the last of five. */
typedef struct lw_plain {
    int8_t *data; /* NULL if the lowering has no bus. */
    uint32_t dtype, rank, element_bytes;
    int32_t sizes[LW_ROUTINE_RANK], strides[LW_ROUTINE_RANK];
    int32_t elements, zero_point;
    float scale;
    const uint8_t *scales; /* With LW_PLAIN_SCALES and a bus, if there are many. */
    bool is_quantized;
    bool is_constant; /* It will not change while the result is in use. */
} lw_plain;

enum {
    LW_PLAIN_OUTPUT = 1,
    LW_PLAIN_IMAGE = 2,   /* Its tags, if any, leave the axes in their order. */
    LW_PLAIN_WEIGHTS = 4, /* It may have many scales, but every zero point is 0. */
    LW_PLAIN_SCALES = 8,  /* Those scales are read. */
    LW_PLAIN_UNALIGNED = 16
};

/* False unless the descriptor at `offset` is such a tensor, with at most one scale. An absent one gives true,
 * and a dtype of LW_ABSENT. */
bool lw_open_plain(const lw_lowering *lowering, size_t offset, unsigned options, lw_plain *plain);

/* Copies the block from `offset` on. False if a byte after those is not zero, as in a fused layer. */
bool lw_read_rest(const lw_lowering *lowering, size_t offset, void *params, size_t bytes);

/* Sets `bounds` to the low and the high end of an integer output. */
void lw_find_bounds(const lw_requant_params *params, const lw_plain *output, int32_t bounds[2]);

/* Takes the best of the core's tiers that is no higher than `most`. */
void lw_choose_routine(lw_lowering *lowering, lw_routine_kind kind, lw_tier most);

/* The next `bytes` of the constants, or NULL if they are only counted or do not fit. */
void *lw_add_constants(lw_lowering *lowering, size_t bytes);

static inline bool lw_is_signed_narrow(const lw_plain *tensor) {
    return tensor->dtype == LW_INT8 || tensor->dtype == LW_INT16;
}

/* Loops over up to three tensors, innermost first, once axes that follow each other in all are merged. */
typedef struct lw_loops {
    unsigned count;
    int32_t sizes[LW_ROUTINE_RANK], strides[LW_ROUTINE_RANK][3];
} lw_loops;

/* Over the first `axes` axes of the first tensor. Unused loops have a size of 1 and strides of 0. */
void lw_merge_loops(lw_loops *loops, const lw_plain *const *tensors, unsigned tensor_count, unsigned axes);

bool lw_lower_layer(lw_lowering *lowering, bool is_conv);
bool lw_lower_transposed(lw_lowering *lowering);
bool lw_lower_svdf(lw_lowering *lowering);
bool lw_lower_lstm(lw_lowering *lowering);
bool lw_lower_arithmetic(lw_lowering *lowering);
bool lw_lower_function(lw_lowering *lowering);
bool lw_lower_reduce(lw_lowering *lowering);
bool lw_lower_floats(lw_lowering *lowering);
bool lw_lower_pool(lw_lowering *lowering);
bool lw_lower_binary(lw_lowering *lowering);
bool lw_lower_softmax(lw_lowering *lowering);
bool lw_lower_lookup(lw_lowering *lowering);
bool lw_lower_copy(lw_lowering *lowering);

#endif
