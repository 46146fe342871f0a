#include "dispatch/routines/columns.h"

#include "dispatch/layer/im2col.h"
#include "kernels/int16_layer.h"

enum { ROW = LW_ROUTINE_RANK - 2, COLUMN };

bool lw_open_bias(const lw_lowering *lowering, size_t offset, lw_plain *bias) {
    return lw_open_plain(lowering, offset, LW_PLAIN_UNALIGNED, bias) &&
           (!bias->dtype || ((bias->dtype == LW_INT32 || bias->dtype == LW_INT64) && bias->is_constant));
}

int64_t lw_bias_at(const lw_plain *bias, ptrdiff_t column) {
    return bias && bias->dtype ? lw_load_bias(bias->dtype, bias->data + column * bias->strides[COLUMN]) : 0;
}

static bool is_small(int64_t bias) {
    return bias >= -LW_SMALL_SUM && bias < LW_SMALL_SUM;
}

bool lw_survey_biases(const lw_plain *bias, int32_t columns, lw_dense_args *args) {
    const int64_t most = args->input_shift ? (int64_t)1 << 46 : INT32_MAX - args->k * 255 * 128;
    for (int32_t n = 0; bias->dtype && bias->data && n < columns; n++) {
        const int64_t value = lw_bias_at(bias, n);
        if (value > most || value < -most)
            return false;
        args->large_biases |= args->input_shift && !is_small(value);
    }
    return true;
}

size_t lw_padded_columns(const lw_dense_args *args, int32_t columns) {
    const int32_t group = args->output_shift ? 8 : 4;
    return (size_t)columns + (size_t)(args->columns % group ? group - 1 : 0);
}

int32_t *lw_add_offsets(lw_lowering *lowering, size_t words) {
    lw_dense_args *args = &lowering->args.dense;
    const size_t bytes = 4 * words * (args->large_biases ? 3 : 1);
    int32_t *offsets = lw_add_constants(lowering, bytes);
    args->large_biases = args->large_biases ? (int32_t)words : 0;
    args->at.offsets = offsets;
    return offsets ? memset(offsets, 0, bytes) : NULL;
}

void lw_write_offsets(const lw_lowering *lowering, const lw_columns *columns, int32_t *offsets) {
    const ptrdiff_t apart = lowering->args.dense.large_biases;
    if (columns->weights && columns->input_zero) {
        const lw_byte_rows rows = {(const uint8_t *)columns->weights, columns->k, (size_t)columns->count,
                                   (size_t)columns->k, 0x80};
        lw_sum_bytes(lowering->tiers, &rows, true, offsets);
    }
    for (ptrdiff_t n = 0; n < columns->count; n++) {
        const int64_t bias = lw_bias_at(columns->bias, columns->first + n);
        if (apart && !is_small(bias)) {
            offsets[n + apart] = (int32_t)(uint32_t)bias;
            offsets[n + 2 * apart] = (int32_t)(bias >> 32);
        } else {
            offsets[n] = (int32_t)bias - offsets[n] * columns->input_zero;
        }
    }
}

static int32_t word_at(const lw_plain *tensor, ptrdiff_t row, ptrdiff_t column) {
    return lw_load_i32(tensor->data + row * tensor->strides[ROW] + column * tensor->strides[COLUMN]);
}

void lw_survey_multipliers(const lw_plain *multipliers, lw_dense_args *args) {
    for (int32_t n = 0; multipliers->data && n < multipliers->sizes[ROW]; n++) {
        const int32_t multiplier = word_at(multipliers, n, 0);
        args->raises |= multiplier && (multiplier < 1 << 30 || word_at(multipliers, n, 1) >= 0);
    }
}

/* A multiplier of 0 becomes 2^-33, which gives 0 too. */
static void write_pair(const lw_lowering *lowering, int32_t multiplier, int32_t exponent, int32_t *pair) {
    const bool is_wide = lowering->args.dense.output_shift;
    const bool is_plain = lowering->tier == LW_TIER_SCALAR || lowering->args.dense.raises;
    if (!multiplier && !is_plain)
        multiplier = 1 << 30, exponent = -32;
    pair[0] = multiplier;
    pair[1] = exponent;
    if (lowering->tier == LW_TIER_HELIUM && !is_wide) {
        pair[1] = exponent < 0 ? exponent & ~0xff00 : exponent << 8;
    } else if (!is_plain && !is_wide) {
        pair[0] = (int32_t)(2 * (uint32_t)multiplier);
        pair[1] = -exponent - 1;
    }
}

void lw_add_scales(lw_lowering *lowering, const lw_plain *multipliers, int32_t columns) {
    lw_dense_args *args = &lowering->args.dense;
    const size_t pairs = multipliers->sizes[ROW] == 1 ? 8 : lw_padded_columns(args, columns);
    int32_t *scales = lw_add_constants(lowering, 8 * pairs);
    args->scale_step = multipliers->sizes[ROW] == 1 ? 0 : 8;
    args->at.scales = scales;
    for (size_t i = 0; scales && i < pairs; i++) {
        const ptrdiff_t row = i < (size_t)columns ? (ptrdiff_t)i : 0;
        write_pair(lowering, word_at(multipliers, row, 0), word_at(multipliers, row, 1), scales + 2 * i);
    }
}
