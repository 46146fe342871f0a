#include "defaults.h"

#include <math.h>
#include <string.h>

bool is_float(uint32_t dtype) {
    return dtype == LW_FP32 || dtype == LW_FP64 || dtype == LW_FP16 || dtype == LW_BF16;
}

static bool is_quantized(const lw_tensor *tensor) {
    return tensor->quant.scheme != LW_QUANT_NONE;
}

bool lacks_quant(const lw_tensor *tensor) {
    return !is_quantized(tensor) && !is_float(tensor->dtype);
}

static uint32_t pair_count(const lw_tensor *tensor) {
    return tensor->quant.scheme > LW_QUANT_PER_TENSOR ? tensor->quant.param_count : 1;
}

// NOLINTBEGIN(performance-no-int-to-ptr): descriptors hold addresses as integers.
static double scale_at(const lw_tensor *tensor, uint32_t pair) {
    const float *scales = (const float *)(uintptr_t)tensor->quant.scale_addr;
    const double given = scales ? scales[pair] : is_quantized(tensor) ? tensor->quant.scale : 1;
    return tensor->flags & LW_INVERSE_SCALE ? 1 / given : given;
}

static int32_t zero_point_at(const lw_tensor *tensor, uint32_t pair) {
    const int32_t *zero_points = (const int32_t *)(uintptr_t)tensor->quant.zero_point_addr;
    return zero_points ? zero_points[pair] : tensor->quant.zero_point;
}
// NOLINTEND(performance-no-int-to-ptr)

const char *missing_in_conversion(const lw_tensor *input, const lw_tensor *output) {
    if (is_quantized(output) && lacks_quant(input))
        return "input_quant";
    return is_quantized(input) && lacks_quant(output) ? "output_quant" : NULL;
}

/* A scale of 1 is how a zero point alone is given. */
static bool has_real_scale(const lw_tensor *tensor) {
    for (uint32_t pair = 0; pair < pair_count(tensor); pair++)
        if (scale_at(tensor, pair) != 1)
            return true;
    return false;
}

/* Plain sums and multipliers use no scales, only zero points. That of int8 weights is 0 by convention. */
const char *missing_in_layer(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *output,
                             bool has_multipliers) {
    const bool gives_sums = output->dtype == LW_INT32 && !is_quantized(output) && !has_multipliers;
    const bool reads_scales = !gives_sums && !has_multipliers;
    if (lacks_quant(input) && (!gives_sums || has_real_scale(weights)))
        return "input_quant";
    if (lacks_quant(weights) &&
        (reads_scales || (weights->dtype == LW_UINT8 && (has_multipliers || has_real_scale(input)))))
        return "weights_quant";
    return !gives_sums && lacks_quant(output) ? "output_quant" : NULL;
}

uint32_t dtype_by_zero_points(const lw_tensor *tensor, uint32_t usual) {
    for (uint32_t pair = 0; pair < pair_count(tensor); pair++) {
        const int32_t zero_point = zero_point_at(tensor, pair);
        if (zero_point < 0 || zero_point > INT8_MAX)
            return zero_point < 0 ? LW_INT8 : LW_UINT8;
    }
    return usual;
}

bool has_only_zero_point(const lw_tensor *tensor, int32_t zero_point) {
    for (uint32_t pair = 0; pair < pair_count(tensor); pair++)
        if (zero_point_at(tensor, pair) != zero_point)
            return false;
    return true;
}

/* From 2^23 on, every float is whole. */
static bool is_whole(float value) {
    return !(value > -0x1p23F && value < 0x1p23F) || value == (float)(int32_t)value;
}

static void include(stored_range *range, double value) {
    range->least = value < range->least ? value : range->least;
    range->most = value > range->most ? value : range->most;
}

stored_range range_of_pixels(const lw_preproc_command *command, const lw_tensor *output) {
    const uint32_t last = output->logical.rank - 1;
    const bool per_channel = output->quant.scheme == LW_QUANT_PER_AXIS && output->quant.quant_axis == last;
    stored_range range = {INFINITY, -INFINITY, true};
    for (uint32_t c = 0; c < output->logical.sizes[last]; c++) {
        const float gain = command->normalize_scale[c] == 0 ? 1 : command->normalize_scale[c];
        const float bias = command->normalize_bias[c];
        range.is_whole &= is_whole(gain) && is_whole(bias);
        for (uint32_t pair = per_channel ? c : 0; pair < (per_channel ? c + 1 : pair_count(output)); pair++) {
            const double scale = scale_at(output, pair), zero_point = zero_point_at(output, pair);
            include(&range, bias / scale + zero_point);
            include(&range, (255.0 * gain + bias) / scale + zero_point);
        }
    }
    return range;
}

/* How many steps of the range lie outside the dtype's. */
static double loss(uint32_t dtype, stored_range range) {
    const bool is_unsigned = dtype == LW_UINT8 || dtype == LW_UINT16 || dtype == LW_UINT32;
    const double half = (double)((uint64_t)1 << (8 * lw_dtype_bytes(dtype) - 1));
    const double least = is_unsigned ? 0 : -half, most = least + 2 * half - 1;
    return (range.least < least ? least - range.least : 0) + (range.most > most ? range.most - most : 0);
}

bool holds_range(uint32_t dtype, stored_range range) {
    return is_float(dtype) || !(loss(dtype, range) > (range.most - range.least) / 32);
}

uint32_t dtype_for_range(const lw_tensor *output, stored_range range, uint32_t usual) {
    const uint32_t other = usual == LW_INT8 ? LW_UINT8 : LW_INT8;
    return dtype_by_zero_points(output, loss(other, range) < loss(usual, range) ? other : usual);
}

real_range reals_of(const lw_tensor *tensor) {
    const double least = tensor->dtype == LW_INT8 ? INT8_MIN : 0;
    stored_range range = {0, 0, false};
    for (uint32_t pair = 0; pair < pair_count(tensor); pair++) {
        const double scale = scale_at(tensor, pair);
        include(&range, (least - zero_point_at(tensor, pair)) * scale);
        include(&range, (least + UINT8_MAX - zero_point_at(tensor, pair)) * scale);
    }
    return (real_range){range.least, range.most};
}

uint32_t dtype_for_reals(const lw_tensor *output, real_range reals, uint32_t input_dtype) {
    const uint32_t other = input_dtype == LW_INT8 ? LW_UINT8 : LW_INT8;
    stored_range range = {INFINITY, -INFINITY, false};
    for (uint32_t pair = 0; pair < pair_count(output); pair++) {
        include(&range, reals.least / scale_at(output, pair) + zero_point_at(output, pair));
        include(&range, reals.most / scale_at(output, pair) + zero_point_at(output, pair));
    }
    const bool moves = !holds_range(input_dtype, range) && holds_range(other, range);
    const uint32_t dtype = dtype_by_zero_points(output, moves ? other : input_dtype);
    return dtype == LW_UINT8 && range.least < -0.5 && has_only_zero_point(output, 0) ? LW_ABSENT : dtype;
}

bool is_managed_by_cuda(const void *dl_tensor) {
    enum { DL_CUDA_MANAGED = 13 };
    int32_t device_type; /* It follows the data's address. */
    memcpy(&device_type, (const char *)dl_tensor + sizeof(void *), sizeof device_type);
    return device_type == DL_CUDA_MANAGED;
}
