/* GEMM and convolution as docs/reference/arithmetic.md states them. It shares no code with the library. */
#include "tests/support/layer/layer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Which scale and zero point belong to a row of the input. */
static size_t row_parameter(const operand *input, size_t row) {
    return input->param_count > 1 ? row % input->param_count : 0;
}

static size_t channel_parameter(const operand *weights, size_t channel) {
    return weights->param_count > 1 ? channel : 0;
}

/* [row][channel], less the zero point. */
static int16_t *centred_input(const operand *input) {
    const size_t count = operand_count(input), channels = (size_t)input->sizes[input->rank - 1];
    int16_t *centred = zeroed(count, sizeof *centred);
    for (size_t row = 0; row * channels < count; row++) {
        const int32_t zero_point = input->zero_points[row_parameter(input, row)];
        for (size_t i = row * channels; i < (row + 1) * channels; i++)
            centred[i] = (int16_t)(operand_get(input, i) - zero_point);
    }
    return centred;
}

/* [batch][output channel][depth], less the zero point. */
static int16_t *centred_weights(const layer *model, size_t depth) {
    const operand *weights = &model->weights;
    const size_t count = operand_count(weights), channels = (size_t)shape_channels(&model->shape);
    int16_t *centred = zeroed(count, sizeof *centred);
    for (size_t filter = 0; filter * depth < count; filter++) {
        const size_t batch = filter / channels, channel = filter % channels;
        for (size_t k = 0; k < depth; k++) {
            const size_t from =
                model->shape.spatial_rank ? filter * depth + k : (batch * depth + k) * channels + channel;
            centred[filter * depth + k] =
                (int16_t)(operand_get(weights, from) -
                          weights->zero_points[channel_parameter(weights, channel)]);
        }
    }
    return centred;
}

int64_t row_under(const layer_shape *shape, int64_t output_row, int64_t tap) {
    int64_t row = 0, step = 1;
    for (uint32_t i = shape->spatial_rank; i-- > 0;) {
        const window *axis = &shape->axes[i];
        const int64_t outputs = window_outputs(axis);
        const int64_t x =
            output_row % outputs * axis->stride + tap % axis->kernel * axis->dilation - axis->before;
        if (x < 0 || x >= axis->size)
            return -1;
        row += x * step;
        step *= axis->size;
        output_row /= outputs;
        tap /= axis->kernel;
    }
    return row + output_row * step;
}

/* The inner loop has a fixed length only so that compilers vectorise it. */
static int64_t dot(const int16_t *a, const int16_t *b, size_t count, bool has_byte_weights) {
    int64_t sum = 0;
    for (; has_byte_weights && count >= 16; count -= 16, a += 16, b += 16) {
        int32_t some = 0;
        for (size_t i = 0; i < 16; i++)
            some += a[i] * b[i];
        sum += some;
    }
    for (size_t i = 0; i < count; i++)
        sum += (int64_t)a[i] * b[i];
    return sum;
}

int64_t *reference_sums(const layer *model) {
    const layer_shape *shape = &model->shape;
    const size_t inputs = (size_t)shape->inputs, channels = (size_t)shape_channels(shape);
    const size_t count = operand_count(&model->output), groups = (size_t)shape->groups;
    const size_t taps = (size_t)shape_taps(shape);
    int16_t *input = centred_input(&model->input), *weights = centred_weights(model, taps * inputs);
    int64_t *sums = zeroed(count, sizeof *sums);
    for (size_t row = 0; row * channels < count; row++) {
        const size_t batch = shape->batched_weights ? row / (size_t)shape->batch[shape->batch_rank - 1] : 0;
        for (size_t tap = 0; tap < taps; tap++) {
            const int64_t from = row_under(shape, (int64_t)row, (int64_t)tap);
            for (size_t group = 0, n = 0; from >= 0 && group < groups; group++)
                for (int64_t left = shape->outputs; left > 0; left--, n++)
                    sums[row * channels + n] += dot(input + ((size_t)from * groups + group) * inputs,
                                                    weights + ((batch * channels + n) * taps + tap) * inputs,
                                                    inputs, model->weights.dtype != LW_INT16);
        }
    }
    free(input);
    free(weights);
    return sums;
}

static int64_t saturate32(int64_t value) {
    return value < INT32_MIN ? INT32_MIN : value > INT32_MAX ? INT32_MAX : value;
}

static float scale_of(const operand *tensor, size_t index) {
    return tensor->inverse ? 1 / tensor->scales[index] : tensor->scales[index];
}

static double clamped(const layer *model, double y) {
    if (model->activation == LW_ACTIVATION_CLAMP && y < model->min)
        y = model->min;
    if (model->activation == LW_ACTIVATION_CLAMP && y > model->max)
        y = model->max;
    return y;
}

int64_t float_bits(double value, int exponent_bits, int fraction_bits) {
    const int least_exponent = 2 - (1 << (exponent_bits - 1));
    const int64_t infinity = (((int64_t)1 << exponent_bits) - 1) << fraction_bits;
    const int64_t sign = signbit(value) ? (int64_t)1 << (exponent_bits + fraction_bits) : 0;
    if (isinf(value))
        return sign | infinity;
    const int exponent = value != 0 && ilogb(value) > least_exponent ? ilogb(value) : least_exponent;
    const int64_t units = (int64_t)rint(ldexp(fabs(value), fraction_bits - exponent));
    const int64_t bits = ((int64_t)(exponent - least_exponent) << fraction_bits) + units;
    return sign | (bits < infinity ? bits : infinity);
}

static int64_t float_output(const layer *model, int64_t acc, float scale, size_t channel) {
    float y = (float)acc * scale;
    if (model->bias.dtype == LW_FP32) {
        float bias;
        memcpy(&bias, model->bias.values + channel * sizeof bias, sizeof bias);
        y += bias;
    }
    const uint32_t dtype = model->output.dtype;
    return float_bits(clamped(model, y), dtype == LW_FP16 ? 5 : 8,
                      dtype == LW_FP32   ? 23
                      : dtype == LW_FP16 ? 10
                                         : 7);
}

/* (a * m + half) >> shift, for a product of up to 92 bits, by long multiplication. */
static int64_t shifted_product(int64_t a, int64_t m, int64_t half, int64_t shift) {
    if (shift < 31)
        return (a * m + half) >> shift; /* Here a has only 32 bits. */
    const int64_t low = a % ((int64_t)1 << 31), high = a / ((int64_t)1 << 31);
    return (high * m + ((low * m + half) >> 31)) >> (shift - 31);
}

static double fixed_point(const layer *model, int64_t acc, size_t channel) {
    const size_t row = model->multipliers.sizes[0] == 1 ? 0 : channel;
    const int64_t m = operand_get(&model->multipliers, 2 * row),
                  e = operand_get(&model->multipliers, 2 * row + 1);
    if (e > 0)
        acc = saturate32(acc);
    if (model->requant == LW_REQUANT_SINGLE_ROUND)
        return (double)shifted_product(acc, m, (int64_t)1 << (30 - e), 31 - e);
    const int64_t v = e > 0 ? saturate32(acc * ((int64_t)1 << e)) : acc;
    const int64_t h = shifted_product(v, m, 1 << 30, 31);
    return round(ldexp((double)h, e < 0 ? (int)e : 0));
}

static int64_t farthest_from_zero_points(const operand *tensor) {
    int64_t farthest = 128;
    for (size_t i = 0; i == 0 || i < tensor->param_count; i++) {
        const int64_t above = dtype_most(tensor->dtype) - tensor->zero_points[i];
        const int64_t own = above >= 128 ? above : 255 - above;
        farthest = own > farthest ? own : farthest;
    }
    return farthest;
}

static bool is_deep(const layer *model) {
    int64_t k = model->shape.inputs;
    for (uint32_t i = 0; i < model->shape.spatial_rank; i++)
        k *= model->shape.axes[i].kernel;
    return model->input.dtype == LW_INT16 ||
           k * farthest_from_zero_points(&model->input) * farthest_from_zero_points(&model->weights) >
               INT32_MAX;
}

static int64_t output_of(const layer *model, int64_t sum, bool deep, size_t row, size_t channel) {
    const operand *output = &model->output;
    const bool adds_bias = model->bias.dtype == LW_INT32 || model->bias.dtype == LW_INT64;
    const int64_t biased = sum + (adds_bias ? operand_get(&model->bias, channel) : 0);
    const int64_t acc = deep ? biased : saturate32(biased);
    const float scale = scale_of(&model->input, row_parameter(&model->input, row)) *
                        scale_of(&model->weights, channel_parameter(&model->weights, channel));
    if (output->dtype == LW_FP32 || output->dtype == LW_FP16 || output->dtype == LW_BF16)
        return float_output(model, acc, scale, channel);
    double y = (double)acc;
    if (model->requant != LW_REQUANT_FLOAT)
        y = fixed_point(model, acc, channel);
    else if (output->dtype != LW_INT32)
        y = rintf((float)acc * (scale / scale_of(output, 0)));
    y = clamped(model, y + output->zero_points[0]);
    return (int64_t)fmin(fmax(y, (double)dtype_least(output->dtype)), (double)dtype_most(output->dtype));
}

void reference_output(layer *model, const int64_t *sums) {
    const size_t channels = (size_t)shape_channels(&model->shape), count = operand_count(&model->output);
    const bool deep = is_deep(model);
    for (size_t row = 0, i = 0; i < count; row++)
        for (size_t channel = 0; channel < channels; channel++, i++)
            operand_set(&model->output, i, output_of(model, sums[i], deep, row, channel));
}
