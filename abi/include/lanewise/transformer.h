/* What lies between a transformer's matrix products. docs/reference/functions.md has the arithmetic.
 *
 * The rules of command.h hold. Every tensor is FP32 unless its field says otherwise, and may have any strides
 * or be tiled. Rows that are not contiguous are copied through scratch. */
#ifndef LANEWISE_TRANSFORMER_H
#define LANEWISE_TRANSFORMER_H

#include "operations.h"

/* lw_norm_command.kind */
enum {
    LW_NORM_RMS = 0,  /* x / sqrt(mean(x^2) + epsilon) */
    LW_NORM_LAYER = 1 /* The same, of x - mean(x). */
};

/* norm(input + residual + bias) * gain + beta, along the last axis, of size n; 5 inputs, 2 outputs.
 * Either output may be in place on the input or on the residual. */
typedef struct lw_norm_command {
    lw_header header;
    lw_tensor input;
    lw_tensor residual; /* Optional, of the input's sizes. A stride of 0 broadcasts. */
    lw_tensor bias;     /* Optional, [n]; so are the next two. */
    lw_tensor gain;
    lw_tensor beta;
    lw_tensor output;
    lw_tensor sum; /* Optional: input + residual + bias, which is the next block's residual. */
    uint32_t kind;
    float epsilon; /* Finite, and not negative. */
} lw_norm_command;

/* lw_rotary_command.pairing: which two of a row's first 2 * pairs elements are turned by angle i. */
enum {
    LW_ROTARY_HALVES = 0,     /* i and pairs + i */
    LW_ROTARY_INTERLEAVED = 1 /* 2 * i and 2 * i + 1 */
};

/* Rotary position embedding; 4 inputs, 1 output. It may run in place. Elements past the pairs are copied. */
typedef struct lw_rotary_command {
    lw_header header;
    /* [batch, heads, sequence, size], as in attention, or only the last three or two of these axes. Strides
     * give the order in memory. */
    lw_tensor input;
    lw_tensor cos; /* [positions, pairs] */
    lw_tensor sin; /* The same. */
    /* Optional, INT32 or INT64: each token's position, as [sequence] or [batch, sequence]. With rank 0, it is
     * the first token's, and the others follow it. If it is absent, the first token's is 0. */
    lw_tensor positions;
    lw_tensor output;
    uint32_t pairing;
    uint32_t offset; /* Added to every position. */
} lw_rotary_command;

/* function(gate) * up, on tensors of equal sizes; 2 inputs, 1 output. It may run in place on either input. */
typedef struct lw_gated_command {
    lw_header header;
    lw_tensor gate;
    lw_tensor up;
    lw_tensor output;
    uint32_t function; /* From LW_FUNCTION_SIGMOID to LW_FUNCTION_GELU_TANH. */
    uint32_t reserved;
} lw_gated_command;

/* Commands whose other tensors are absent. `gain` may be NULL. */
LW_API lw_norm_command lw_make_norm(uint32_t kind, const lw_tensor *input, const lw_tensor *gain,
                                    float epsilon, const lw_tensor *output);
LW_API lw_rotary_command lw_make_rotary(uint32_t pairing, const lw_tensor *input, const lw_tensor *cos,
                                        const lw_tensor *sin, const lw_tensor *output);
LW_API lw_gated_command lw_make_gated(uint32_t function, const lw_tensor *gate, const lw_tensor *up,
                                      const lw_tensor *output);

#endif
