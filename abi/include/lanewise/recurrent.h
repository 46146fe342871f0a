/* Command blocks of integer layers that keep state, with the bits of TFLite Micro. The rules of command.h
 * hold. Tensors may have any strides, but no tiles, and nothing that is written may overlap anything else.
 * docs/reference/recurrent.md has the arithmetic. */
#ifndef LANEWISE_RECURRENT_H
#define LANEWISE_RECURRENT_H

#include "command.h"

/* An LSTM over T steps; 4 inputs, 3 outputs. The weights' rows are those of the input, output, forget and
 * cell gates, H of each. For time-major tensors, swap the first two axes' strides. */
typedef struct lw_lstm_command {
    lw_header header;
    lw_tensor input;             /* [batch, T, I]: INT8, or INT16 with zero point 0. */
    lw_tensor input_weights;     /* [4H, I]: INT8 with zero points 0, quantized per tensor or per row. */
    lw_tensor recurrent_weights; /* [4H, H], likewise. */
    lw_tensor bias;              /* Optional, [4H]: INT32 or INT64, in the units of the input's sums. */
    lw_tensor output;            /* [batch, T, H]: `hidden` after each step. Its quantization is not read. */
    lw_tensor hidden;            /* [batch, H], of the input's dtype. It is read and updated. */
    lw_tensor cell;              /* [batch, H]: INT16 with zero point 0. It is read and updated. */
    float cell_clip;             /* In real units; 0 for none. */
    uint32_t reserved;
} lw_lstm_command;

/* The filter over time of an SVDF layer, whose features come from a GEMM; 3 inputs, 2 outputs. Each filter's
 * memory moves on by one place and takes the new feature last. A unit sums F / U neighbouring filters. */
typedef struct lw_svdf_command {
    lw_header header;
    lw_tensor features; /* [batch, F], with the state's dtype and scale. Their zero point is taken as 0. */
    lw_tensor weights;  /* [F, M], of the state's dtype, quantized per tensor with zero point 0. */
    lw_tensor bias;     /* Optional, [U]: INT32. */
    lw_tensor output;   /* [batch, U]: INT8. */
    lw_tensor state;    /* [batch, F, M]: INT8 or INT16. It is read and updated. */
} lw_svdf_command;

/* `bias` may be NULL. */
LW_API lw_lstm_command lw_make_lstm(const lw_tensor *input, const lw_tensor *input_weights,
                                    const lw_tensor *recurrent_weights, const lw_tensor *bias,
                                    const lw_tensor *output, const lw_tensor *hidden, const lw_tensor *cell);
LW_API lw_svdf_command lw_make_svdf(const lw_tensor *features, const lw_tensor *weights,
                                    const lw_tensor *bias, const lw_tensor *output, const lw_tensor *state);

#endif
