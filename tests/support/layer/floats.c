/* Float layers as docs/reference/arithmetic.md states them, on the C library's fmaf. */
#include "tests/support/layer/floats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

float float_at(const operand *tensor, size_t index) {
    const size_t bytes = lw_dtype_bytes(tensor->dtype);
    uint32_t bits = 0;
    memcpy(&bits, tensor->values + index * bytes, bytes);
    float value;
    if (tensor->dtype == LW_FP16) {
        const int exponent = (int)(bits >> 10 & 31);
        value = exponent == 31 ? INFINITY
                : exponent     ? ldexpf((float)((bits & 1023) + 1024), exponent - 25)
                               : ldexpf((float)(bits & 1023), -24);
        return bits >> 15 ? -value : value;
    }
    bits <<= 32 - 8 * bytes;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void set_float(operand *tensor, size_t index, float value) {
    if (tensor->dtype == LW_FP32)
        memcpy(tensor->values + index * sizeof value, &value, sizeof value);
    else
        operand_set(tensor, index,
                    tensor->dtype == LW_FP16 ? float_bits(value, 5, 10) : float_bits(value, 8, 7));
}

uint32_t random_float_dtype(rng *random) {
    return (uint32_t)RNG_PICK(random, LW_FP32, LW_FP32, LW_BF16, LW_FP16);
}

void fill_floats(operand *tensor, rng *random) {
    const unsigned fraction = tensor->dtype == LW_FP32 ? 23 : tensor->dtype == LW_FP16 ? 10 : 7;
    const unsigned sign = 8 * (unsigned)lw_dtype_bytes(tensor->dtype) - 1;
    const uint64_t one = tensor->dtype == LW_FP16 ? 15 : 127;
    for (size_t i = 0, count = operand_count(tensor); i < count; i++) {
        const uint64_t bits = rng_next(random), exponent = one - (bits >> 40 & 7);
        operand_set(tensor, i,
                    (int64_t)(bits >> 63 << sign | exponent << fraction | (bits & ((1U << fraction) - 1))));
    }
}

static float *widened(const operand *tensor) {
    const size_t count = operand_count(tensor);
    float *values = zeroed(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = float_at(tensor, i);
    return values;
}

static void finish(const layer *model, float *sums, size_t channels) {
    for (size_t n = 0; n < channels; n++) {
        if (model->bias.dtype != LW_ABSENT)
            sums[n] += float_at(&model->bias, n);
        if (model->activation == LW_ACTIVATION_CLAMP && sums[n] < model->min)
            sums[n] = model->min;
        if (model->activation == LW_ACTIVATION_CLAMP && sums[n] > model->max)
            sums[n] = model->max;
    }
}

float *reference_floats(const layer *model) {
    const layer_shape *shape = &model->shape;
    const size_t inputs = (size_t)shape->inputs, channels = (size_t)shape_channels(shape);
    const size_t count = operand_count(&model->output), groups = (size_t)shape->groups;
    const size_t taps = (size_t)shape_taps(shape);
    const size_t k_step = shape->spatial_rank ? 1 : channels,
                 n_step = shape->spatial_rank ? taps * inputs : 1;
    float *input = widened(&model->input), *weights = widened(&model->weights);
    float *results = zeroed(count, sizeof *results);
    for (size_t row = 0; row * channels < count; row++) {
        const size_t batch = shape->batched_weights ? row / (size_t)shape->batch[shape->batch_rank - 1] : 0;
        float *sums = results + row * channels;
        for (size_t tap = 0; tap < taps; tap++) {
            const int64_t from = row_under(shape, (int64_t)row, (int64_t)tap);
            for (size_t n = 0; n < channels; n++) {
                const size_t first = ((size_t)from * groups + n / (size_t)shape->outputs) * inputs;
                const float *w = weights + batch * inputs * channels + n * n_step + tap * inputs;
                for (size_t k = 0; k < inputs; k++) {
                    const float x = from < 0 ? 0 : input[first + k], product = x * w[k * k_step];
                    sums[n] = model->requant ? sums[n] + product : fmaf(x, w[k * k_step], sums[n]);
                }
            }
        }
        finish(model, sums, channels);
    }
    free(input);
    free(weights);
    return results;
}

void take_floats(layer *model, float *results) {
    for (size_t i = 0, count = operand_count(&model->output); i < count; i++)
        set_float(&model->output, i, results[i]);
    free(results);
}

layer random_float_layer(const layer_shape *shape, rng *random) {
    const uint32_t input = random_float_dtype(random), weights = random_float_dtype(random);
    layer model = layer_make(shape, input, weights, random_float_dtype(random));
    fill_floats(&model.input, random);
    fill_floats(&model.weights, random);
    for (uint32_t axis = 0; shape->batched_weights && axis + 2 < model.weights.rank; axis++)
        if (rng_chance(random, 30) && operand_count(&model.weights))
            operand_repeat(&model.weights, axis);
    if (rng_chance(random, 60)) {
        model.bias = operand_make(random_float_dtype(random), 1, (int64_t[]){shape_channels(shape)});
        fill_floats(&model.bias, random);
    }
    if (rng_chance(random, 30)) {
        model.activation = LW_ACTIVATION_CLAMP;
        model.min = rng_chance(random, 50) ? 0 : -0.3F;
        model.max = rng_chance(random, 50) ? INFINITY : 1.1F;
    }
    return model;
}
