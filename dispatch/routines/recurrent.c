/* Lowers SVDF and LSTM. */
#include "dispatch/routines/columns.h"

#include <lanewise/describe.h>
#include <lanewise/recurrent.h>

enum { OUTER = LW_ROUTINE_RANK - 3, ROW, COLUMN };
enum { GATES = 4, SIDES = 2, GATE_UNIT = 4096 };

/* Whether the elements of the axes from `first` on follow each other in order. */
static bool is_dense_from(const lw_plain *tensor, unsigned first) {
    int32_t stride = (int32_t)tensor->element_bytes;
    for (unsigned axis = LW_ROUTINE_RANK; axis-- > first; stride *= tensor->sizes[axis])
        if (tensor->sizes[axis] > 1 && tensor->strides[axis] != stride)
            return false;
    return true;
}

static bool open_dense(const lw_lowering *lowering, size_t offset, unsigned options, unsigned first,
                       lw_plain *tensor) {
    return lw_open_plain(lowering, offset, options, tensor) && is_dense_from(tensor, first);
}

bool lw_lower_svdf(lw_lowering *lowering) {
    lw_svdf_args *args = &lowering->args.svdf;
    lw_plain features, weights, bias, output, state;
    if (!open_dense(lowering, offsetof(lw_svdf_command, features), 0, COLUMN, &features) ||
        !open_dense(lowering, offsetof(lw_svdf_command, weights), 0, 0, &weights) || !weights.is_constant ||
        !lw_open_bias(lowering, offsetof(lw_svdf_command, bias), &bias) ||
        !open_dense(lowering, offsetof(lw_svdf_command, output), LW_PLAIN_OUTPUT, COLUMN, &output) ||
        !open_dense(lowering, offsetof(lw_svdf_command, state), LW_PLAIN_OUTPUT, 0, &state))
        return false;
    const int32_t units = output.sizes[COLUMN], k = weights.elements / units;
    int32_t *offsets = lw_add_constants(lowering, 4 * (size_t)units), *pair = lw_add_constants(lowering, 8);
    *args = (lw_svdf_args) {
        {
            .at = {features.data, output.data, weights.data, offsets, pair}, .rows = output.sizes[ROW],
            .columns = units, .k = k, .input_stride = features.strides[ROW],
            .output_stride = output.strides[ROW], .zero_point = output.zero_point,
            .input_zero = state.zero_point, .input_shift = state.dtype == LW_INT16
        }
        , state.data, state.sizes[COLUMN], state.sizes[ROW]
    };
    lowering->second_bytes = (size_t)weights.elements * weights.element_bytes;
    lw_choose_routine(lowering, LW_ROUTINE_SVDF, LW_TIER_HELIUM);
    for (ptrdiff_t unit = 0; pair && unit < units; unit++) {
        uint32_t sum = 0;
        for (ptrdiff_t i = unit * k; state.zero_point && i < (unit + 1) * k; i++)
            sum += (uint32_t)lw_load_integer(weights.dtype, (const uint8_t *)weights.data +
                                                                i * (ptrdiff_t)weights.element_bytes);
        offsets[unit] = (int32_t)((uint32_t)lw_bias_at(&bias, unit) - sum * (uint32_t)state.zero_point);
    }
    return !pair || lw_multiplier((double)state.scale * weights.scale / output.scale, pair, NULL) == LW_OK;
}

typedef struct lstm {
    lw_plain sources[SIDES], weights[SIDES], bias, output, cell; /* The second source is the hidden state. */
} lstm;

static bool open_lstm(const lw_lowering *lowering, lstm *own) {
    for (size_t side = 0; side < SIDES; side++)
        if (!open_dense(lowering, offsetof(lw_lstm_command, input_weights) + side * sizeof(lw_tensor),
                        LW_PLAIN_WEIGHTS | LW_PLAIN_SCALES, 0, &own->weights[side]) ||
            !own->weights[side].is_constant)
            return false;
    return open_dense(lowering, offsetof(lw_lstm_command, input), 0, COLUMN, &own->sources[0]) &&
           open_dense(lowering, offsetof(lw_lstm_command, hidden), LW_PLAIN_OUTPUT, 0, &own->sources[1]) &&
           open_dense(lowering, offsetof(lw_lstm_command, cell), LW_PLAIN_OUTPUT, 0, &own->cell) &&
           open_dense(lowering, offsetof(lw_lstm_command, output), LW_PLAIN_OUTPUT, COLUMN, &own->output) &&
           lw_open_bias(lowering, offsetof(lw_lstm_command, bias), &own->bias);
}

/* False unless the gate's rows have one scale. On int16 a multiplier keeps 15 bits. */
static bool find_gate_multiplier(const lstm *own, size_t side, ptrdiff_t gate, int32_t pair[2]) {
    const lw_plain *weights = &own->weights[side], *source = &own->sources[side];
    const ptrdiff_t h = own->cell.sizes[COLUMN];
    const uint8_t *scales = weights->scales ? weights->scales + 4 * gate * h : NULL;
    if ((scales && memcmp(scales, scales + 4, 4 * (size_t)(h - 1)) != 0) ||
        lw_multiplier((double)source->scale * (scales ? lw_load_f32(scales) : weights->scale) * GATE_UNIT,
                      pair, NULL) != LW_OK)
        return false;
    if (source->dtype == LW_INT16)
        pair[0] = pair[0] < 0x7fff0000 ? (pair[0] + 0x8000) & 0x7fff0000 : 0x7fff0000;
    return true;
}

static bool write_gates(lw_lowering *lowering, const lstm *own) {
    lw_lstm_args *args = &lowering->args.lstm;
    const int32_t h = args->dense.columns;
    args->gate_offsets = (int32_t)lw_padded_columns(&args->dense, h);
    int32_t *offsets = lw_add_offsets(lowering, (size_t)args->gate_offsets * SIDES * GATES);
    int32_t *scales = lw_add_constants(lowering, sizeof(int32_t[SIDES][GATES][LW_GATE_SCALES])), pair[2];
    args->dense.at.scales = scales;
    for (size_t side = 0; side < SIDES; side++) {
        const lw_plain *weights = &own->weights[side];
        const int32_t k = weights->sizes[COLUMN];
        for (int32_t gate = 0; gate < GATES; gate++) {
            if (!find_gate_multiplier(own, side, gate, pair))
                return false;
            args->dense.raises |= pair[1] >= 0;
            if (!scales)
                continue;
            const int8_t *folded =
                lowering->tier == LW_TIER_HELIUM ? weights->data + (ptrdiff_t)gate * h * k : NULL;
            lw_write_offsets(lowering,
                             &(lw_columns){side ? NULL : &own->bias, folded, gate * h, h, k,
                                           own->sources[side].zero_point},
                             offsets);
            offsets += args->gate_offsets;
            for (size_t i = 0; i < LW_GATE_SCALES; i++)
                *scales++ = pair[i % 2];
        }
    }
    return true;
}

/* The cell's tanh takes its scale for the power of 2 that is nearest by ratio. */
static bool take_cell(lw_lstm_args *args, const lstm *own, float clip) {
    const float scale = own->cell.scale;
    const int32_t root_2_fraction = 0x3504f3,
                  raised = ((lw_load_i32(&scale) + 0x7fffff - root_2_fraction) >> 23) - 127 + 12;
    const double bound = (double)clip / scale;
    if (!(scale >= 0x1p-24F && scale <= 1))
        return false;
    args->cell_multiplier[0] = raised > 0 ? 3 << raised : 3;
    args->cell_multiplier[1] = raised > 0 ? 0 : -raised;
    args->cell_bounds[1] = clip > 0 && bound < INT16_MAX ? (int32_t)bound : INT16_MAX;
    args->cell_bounds[0] = clip > 0 ? -args->cell_bounds[1] : INT16_MIN;
    return lw_multiplier(0x1p-30 / scale, args->to_cell, NULL) == LW_OK &&
           lw_multiplier(0x1p-30 / own->sources[1].scale, args->to_hidden, NULL) == LW_OK;
}

bool lw_lower_lstm(lw_lowering *lowering) {
    lw_lstm_args *args = &lowering->args.lstm;
    lstm own;
    float clip;
    if (!lw_read_rest(lowering, offsetof(lw_lstm_command, cell_clip), &clip, sizeof clip) ||
        !open_lstm(lowering, &own))
        return false;
    const lw_plain *input = &own.sources[0], *hidden = &own.sources[1];
    const int32_t h = hidden->sizes[COLUMN], is_int16 = input->dtype == LW_INT16;
    *args = (lw_lstm_args) {
        {
            .at = {input->data, own.output.data, own.weights[0].data, NULL, NULL}, .rows = 1, .columns = h,
            .k = input->sizes[COLUMN], .input_stride = input->strides[ROW],
            .output_stride = own.output.strides[ROW], .low = INT16_MIN, .high = INT16_MAX,
            .input_zero = input->zero_point, .input_shift = is_int16, .output_shift = 1,
            .rounds_once = is_int16
        }
        , own.weights[1].data, hidden->data, own.cell.data, input->sizes[OUTER], input->strides[OUTER],
            own.output.strides[OUTER], input->sizes[ROW], .hidden_zero = hidden->zero_point
    };
    lowering->second_bytes = (size_t)own.weights[0].elements;
    lowering->scratch_bytes = 4 * (LW_WIDE_SUMS + (size_t)h * GATES);
    lw_choose_routine(lowering, LW_ROUTINE_LSTM, LW_TIER_HELIUM);
    return take_cell(args, &own, clip) && lw_survey_biases(&own.bias, GATES * h, &args->dense) &&
           write_gates(lowering, &own);
}
