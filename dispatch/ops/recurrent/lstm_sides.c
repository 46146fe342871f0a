/* The constants of an LSTM: for each side three arrays, then its panels unless the kernel reads it in place.
 */
#include "dispatch/call/scratch.h"
#include "dispatch/layer/weights.h"
#include "dispatch/ops/recurrent/lstm.h"

enum { ARRAYS = 3, GATE_UNIT = 4096 }; /* A gate's input has 12 fraction bits. */

static bool is_in_place(const lw_lstm *job, size_t side) {
    const lw_view *weights = &job->views[LW_LSTM_WEIGHTS + side];
    return job->kernel->panel_columns == 1 && weights->strides[1] == 1 && weights->strides[0] >= 0;
}

static size_t side_bytes(const lw_lstm *job, size_t side) {
    const size_t k = is_in_place(job, side) ? 0 : lw_align(job->depths[side], job->kernel->k_group);
    return lw_align(job->row_step * (sizeof(int32_t[ARRAYS]) + k), LW_SCRATCH_ALIGN);
}

size_t lw_lstm_constants_bytes(const lw_lstm *job) {
    return side_bytes(job, 0) + side_bytes(job, 1);
}

int64_t lw_lstm_bias(const lw_lstm *job, size_t row) {
    const lw_view *bias = &job->views[LW_LSTM_BIAS];
    return bias->elements ? lw_load_bias(bias->dtype, bias->data + (int64_t)row * bias->strides[0]) : 0;
}

/* `sums` is room that the packing kernel may write. */
static void find_panels(const lw_call *call, const lw_lstm *job, size_t side, uint8_t *panels, uint8_t *sums,
                        lw_lstm_side *made) {
    const lw_view *weights = &job->views[LW_LSTM_WEIGHTS + side];
    const lw_int16_layer_kernel *kernel = job->kernel;
    made->panels = weights->data;
    made->panel_bytes = (size_t)weights->strides[0];
    if (is_in_place(job, side))
        return;
    made->panels = panels;
    made->panel_bytes = lw_align(job->depths[side], kernel->k_group) * kernel->panel_columns;
    lw_write_panels(call->tiers, &(lw_panels_job){weights->data, (ptrdiff_t)weights->strides[1],
                                                  (ptrdiff_t)weights->strides[0], job->depths[side],
                                                  4 * job->depths[1], 0, kernel->panel_columns,
                                                  kernel->k_group, panels, made->panel_bytes, sums});
}

static lw_status make_side(const lw_call *call, lw_lstm *job, size_t side, uint8_t *memory) {
    const lw_view *weights = &job->views[LW_LSTM_WEIGHTS + side];
    const lw_view *source = &job->views[side ? LW_LSTM_HIDDEN : LW_LSTM_INPUT];
    lw_lstm_side *made = &job->sides[side];
    int32_t *arrays = (int32_t *)memory, pair[2];
    const size_t step = job->row_step;
    if (memory) {
        *made = (lw_lstm_side){.start = arrays,
                               .multipliers = arrays + step,
                               .exponents = arrays + 2 * step,
                               .has_small_start = true};
        memset(arrays, 0, step * sizeof(int32_t[ARRAYS]));
        find_panels(call, job, side, (uint8_t *)(arrays + ARRAYS * step), (uint8_t *)(arrays + step), made);
    }
    for (size_t row = 0; row < 4 * job->depths[1]; row++) {
        const size_t index = weights->quant.scheme == LW_QUANT_PER_AXIS ? row : 0;
        if (row == 0 || (index && lw_view_scale(weights, index) != lw_view_scale(weights, index - 1))) {
            LW_TRY(lw_multiplier_for(weights,
                                     lw_real_scale(source, 0) * lw_real_scale(weights, index) * GATE_UNIT,
                                     pair, &call->report));
            if (source->dtype == LW_INT16)
                pair[0] = pair[0] < 0x7fff0000 ? (pair[0] + 0x8000) & 0x7fff0000 : 0x7fff0000;
        }
        const int64_t bias = side ? 0 : lw_lstm_bias(job, row);
        if (bias < -LW_MOST_BIAS || bias > LW_MOST_BIAS)
            return LW_REFUSE(&call->report, "bias[%zu] is %lld, past the limit of 2^60 in magnitude", row,
                             (long long)bias);
        if (!memory)
            continue;
        arrays[row] = (int32_t)bias;
        arrays[step + row] = pair[0];
        arrays[2 * step + row] = pair[1];
        made->has_small_start &= bias >= -LW_SMALL_SUM && bias < LW_SMALL_SUM;
        made->shifts_left |= pair[1] > 0;
    }
    return LW_OK;
}

lw_status lw_make_lstm_sides(const lw_call *call, lw_lstm *job, uint8_t *memory) {
    LW_TRY(make_side(call, job, 0, memory));
    return make_side(call, job, 1, memory ? memory + side_bytes(job, 0) : NULL);
}
