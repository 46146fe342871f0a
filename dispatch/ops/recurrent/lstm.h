/* The plan of an LSTM. Both its products run on the kernels of int16 layers, whatever the input's dtype. */
#ifndef LW_DISPATCH_OPS_RECURRENT_LSTM_H
#define LW_DISPATCH_OPS_RECURRENT_LSTM_H

#include "dispatch/ops/recurrent/tensors.h"
#include "kernels/int16_layer.h"

enum {
    LW_LSTM_INPUT,
    LW_LSTM_WEIGHTS,
    LW_LSTM_BIAS = LW_LSTM_WEIGHTS + 2,
    LW_LSTM_OUTPUT,
    LW_LSTM_HIDDEN,
    LW_LSTM_CELL,
    LW_LSTM_TENSORS
};

/* What follows from the weights of one side, the input's or the recurrent one, and from the scales. */
typedef struct lw_lstm_side {
    const uint8_t *panels;
    size_t panel_bytes;
    const int32_t *start, *multipliers, *exponents; /* The start is the bias, if that is small. */
    bool has_small_start, shifts_left;
} lw_lstm_side;

typedef struct lw_lstm {
    lw_view views[LW_LSTM_TENSORS];
    float cell_clip;
    const lw_int16_layer_kernel *kernel;
    size_t depths[2];                          /* I and H */
    size_t row_step;                           /* 4H, padded. */
    size_t steps;                              /* Whose inputs are multiplied at once. */
    size_t constants_bytes, tasks, task_bytes; /* In scratch, the tasks' parts follow the constants. */
    struct {
        size_t sums, gates, stored, centred, cell, spare;
    } at;

    bool is_kept; /* The sides lie in a prepared command. */
    lw_lstm_side sides[2];
    int32_t to_cell[2], to_hidden[2]; /* The multipliers of a product of two gates. */
    int32_t cell_exponent, cell_bound;
} lw_lstm;

static inline size_t lw_centred_stride(size_t depth) {
    return 2 * ((depth + 3) & ~(size_t)3);
}

/* The bytes that lw_make_lstm_sides writes. */
size_t lw_lstm_constants_bytes(const lw_lstm *job);

/* Without `memory`, it only checks the bias and the multipliers. With it, they are known to be good. */
lw_status lw_make_lstm_sides(const lw_call *call, lw_lstm *job, uint8_t *memory);

int64_t lw_lstm_bias(const lw_lstm *job, size_t row);

void lw_run_lstm(const lw_call *call, void *plan);

#endif
