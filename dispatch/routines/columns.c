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

/* Of biases of int32. That of a negative one is 1 too small. */
static int32_t largest_magnitude(const lw_plain *bias, int32_t columns) {
    const ptrdiff_t stride = bias->strides[COLUMN];
    int32_t largest = 0;
    for (ptrdiff_t n = 0; n < columns; n++) {
        const int32_t value = lw_load_i32(bias->data + n * stride), magnitude = value ^ (value >> 31);
        largest = magnitude > largest ? magnitude : largest;
    }
    return largest;
}

bool lw_survey_biases(const lw_plain *bias, int32_t columns, lw_dense_args *args) {
    const int64_t most = args->input_shift ? (int64_t)1 << 46 : INT32_MAX - args->k * 255 * 128;
    if (!bias->dtype || !bias->data ||
        (bias->dtype == LW_INT32 &&
         largest_magnitude(bias, columns) < (args->input_shift ? LW_SMALL_SUM : most)))
        return true;
    for (int32_t n = 0; n < columns; n++) {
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
    const lw_plain *bias = columns->bias;
    const ptrdiff_t count = columns->count, stride = bias && bias->dtype ? bias->strides[COLUMN] : 0;
    const int32_t zero = columns->input_zero;
    /* A bias that fits is its low word. */
    const int8_t *low = bias && bias->dtype ? bias->data + columns->first * stride : (const int8_t[4]){0};
    for (ptrdiff_t n = 0; n < count; n++)
        offsets[n] = lw_load_i32(low + n * stride) - offsets[n] * zero;
    for (ptrdiff_t n = 0; apart && n < count; n++) {
        const int64_t value = lw_bias_at(bias, columns->first + n);
        if (!is_small(value)) {
            offsets[n + apart] = offsets[n];
            offsets[n + 2 * apart] = (int32_t)(value >> 32);
            offsets[n] = 0;
        }
    }
}

void lw_survey_multipliers(const lw_plain *multipliers, lw_dense_args *args) {
    const ptrdiff_t rows = multipliers->data ? multipliers->sizes[ROW] : 0,
                    stride = multipliers->strides[ROW], to_exponent = multipliers->strides[COLUMN];
    int32_t usual = -1; /* Its sign stays set while M has bit 30 and e is negative. */
    for (ptrdiff_t n = 0; n < rows; n++) {
        const int8_t *pair = multipliers->data + n * stride;
        if (lw_load_i32(pair))
            usual &= (int32_t)(2 * (uint32_t)lw_load_i32(pair)) & lw_load_i32(pair + to_exponent);
    }
    args->raises = usual >= 0;
}

/* A multiplier of 0 becomes 2^-33, which gives 0 too. */
LW_INLINE void write_pairs(const lw_plain *multipliers, int32_t *pair, size_t count, bool keeps_zeros,
                           lw_tier form) {
    const ptrdiff_t stride = multipliers->strides[ROW], to_exponent = multipliers->strides[COLUMN];
    const int8_t *given = multipliers->data;
    for (; count; count--, pair += 2, given += count ? stride : 0) {
        int32_t multiplier = lw_load_i32(given), exponent = lw_load_i32(given + to_exponent);
        if (!multiplier && !keeps_zeros)
            multiplier = 1 << 30, exponent = -32;
        pair[0] = form == LW_TIER_DSP ? (int32_t)(2 * (uint32_t)multiplier) : multiplier;
        pair[1] = form == LW_TIER_DSP      ? ~exponent
                  : form == LW_TIER_SCALAR ? exponent
                  : exponent < 0           ? exponent & ~0xff00
                                           : exponent << 8;
    }
}

void lw_add_scales(lw_lowering *lowering, const lw_plain *multipliers, int32_t columns) {
    lw_dense_args *args = &lowering->args.dense;
    const size_t given = (size_t)multipliers->sizes[ROW],
                 pairs = given == 1 ? 8 : lw_padded_columns(args, columns);
    const bool is_plain = lowering->tier == LW_TIER_SCALAR || args->raises;
    int32_t *scales = lw_add_constants(lowering, 8 * pairs);
    args->scale_step = given == 1 ? 0 : 8;
    args->at.scales = scales;
    if (!scales)
        return;
    if (lowering->tier == LW_TIER_HELIUM && !args->output_shift)
        write_pairs(multipliers, scales, given, is_plain, LW_TIER_HELIUM);
    else if (!is_plain && !args->output_shift)
        write_pairs(multipliers, scales, given, false, LW_TIER_DSP);
    else
        write_pairs(multipliers, scales, given, is_plain, LW_TIER_SCALAR);
    for (size_t i = 2 * given; i < 2 * pairs; i++)
        scales[i] = scales[i % 2];
}
