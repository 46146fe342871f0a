/* Random values and output stages. The stage is fitted to the sums, or nearly every output would saturate. */
#include "tests/support/layer/layer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum value_style { FULL_RANGE, EXTREMES, ONE_EXTREME, PERIODIC_EXTREMES, BELL, SMALL } value_style;

static int64_t within(int64_t value, uint32_t dtype) {
    return value < dtype_least(dtype)  ? dtype_least(dtype)
           : value > dtype_most(dtype) ? dtype_most(dtype)
                                       : value;
}

static int32_t pick_zero_point(uint32_t dtype, rng *random) {
    const int64_t least = dtype_least(dtype), most = dtype_most(dtype),
                  any = rng_between(random, least, most);
    return (int32_t)RNG_PICK(random, any, any, 0, (least + most + 1) / 2, least, most);
}

static void pick_zero_points(operand *tensor, int percent_symmetric, rng *random) {
    if (tensor->scheme == LW_QUANT_NONE)
        return;
    const bool symmetric = rng_chance(random, percent_symmetric), equal = symmetric || rng_chance(random, 25);
    const int32_t shared =
        symmetric ? (tensor->dtype == LW_UINT8) * 128 : pick_zero_point(tensor->dtype, random);
    for (size_t i = 0; i < tensor->param_count; i++)
        tensor->zero_points[i] = equal ? shared : pick_zero_point(tensor->dtype, random);
    if (tensor->param_count > 1 && rng_chance(random, 15))
        tensor->zero_points[rng_next(random) % tensor->param_count] = pick_zero_point(tensor->dtype, random);
}

/* As trained weights are: most near the middle, so that only some could overflow a short sum, and a few at
 * the ends. */
static uint8_t bell_value(uint8_t least, uint8_t most, rng *random) {
    const uint64_t bits = rng_next(random);
    const int sum = (int)(bits & 63) + (int)(bits >> 6 & 63) + (int)(bits >> 12 & 63) - 95;
    return bits >> 20 & 127 ? (uint8_t)(least + 128 + sum) : bits >> 30 & 1 ? most : least;
}

/* Extremes that are the same across a row's channels, and repeat every few rows, drive the sums inside a
 * transformed convolution to their bounds. Small values make ties likely. */
static void pick_values(operand *tensor, value_style style, rng *random) {
    const size_t count = operand_count(tensor), row = (size_t)tensor->sizes[tensor->rank - 1];
    const uint8_t least = (uint8_t)dtype_least(tensor->dtype), most = (uint8_t)dtype_most(tensor->dtype);
    const uint64_t pattern = rng_next(random),
                   period = style == ONE_EXTREME ? 1 : (uint64_t)RNG_PICK(random, 2, 3, 9, 64);
    uint8_t near_zero[4];
    for (int i = 0; i < 4; i++)
        near_zero[i] = (uint8_t)within(tensor->zero_points[0] + i - 2, tensor->dtype);
    rng_fill(random, tensor->values, count);
    for (size_t i = 0; style != FULL_RANGE && i < count; i++) {
        uint8_t *value = &tensor->values[i];
        if (style == SMALL)
            *value = near_zero[*value & 3];
        else if (style == BELL)
            *value = bell_value(least, most, random);
        else
            *value = (style == EXTREMES ? *value : pattern >> i / row % period) & 1 ? most : least;
    }
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (rng_chance(random, 3))
            operand_repeat(tensor, axis);
}

static void pick_operands(layer *model, rng *random) {
    const layer_shape *shape = &model->shape;
    const int64_t per_row =
        shape->spatial_rank ? LW_QUANT_PER_TENSOR : RNG_PICK(random, LW_QUANT_PER_ROW, LW_QUANT_PER_AXIS);
    const int64_t scheme = rng_chance(random, 10)   ? LW_QUANT_NONE
                           : rng_chance(random, 25) ? per_row
                                                    : LW_QUANT_PER_TENSOR;
    operand_quantize(&model->input, (uint32_t)scheme, model->input.rank - 2);
    if (rng_chance(random, 60))
        layer_quantize_weights_per_channel(model);
    else if (rng_chance(random, 80))
        operand_quantize(&model->weights, LW_QUANT_PER_TENSOR, 0);
    pick_zero_points(&model->input, 10, random);
    pick_zero_points(&model->weights, 55, random);

    const value_style style = (value_style)RNG_PICK(random, FULL_RANGE, FULL_RANGE, FULL_RANGE, FULL_RANGE,
                                                    EXTREMES, ONE_EXTREME, PERIODIC_EXTREMES, SMALL);
    pick_values(&model->input, style, random);
    pick_values(&model->weights,
                rng_chance(random, 35)   ? BELL
                : rng_chance(random, 75) ? style
                                         : (value_style)rng_between(random, 0, SMALL),
                random);
    for (uint32_t axis = 0; axis + 1 < shape->batch_rank; axis++) {
        if (rng_chance(random, 15))
            operand_repeat(&model->input, axis);
        if (shape->batched_weights && rng_chance(random, 30))
            operand_repeat(&model->weights, axis);
    }
}

/* From 2^exponent to twice that. Few significant bits make ties likely. */
static float near_power(int exponent, bool round_numbers, rng *random) {
    const int64_t fraction =
        round_numbers ? RNG_PICK(random, 0, 0, 0, 1 << 22) : rng_between(random, 0, (1 << 23) - 1);
    return ldexpf((float)((1 << 23) + fraction), exponent - 23);
}

/* Gives the exponent that the scales really have. */
static int pick_scales(operand *tensor, int exponent, bool round_numbers, rng *random) {
    if (tensor->scheme == LW_QUANT_NONE)
        return 0;
    tensor->inverse = rng_chance(random, 15);
    for (size_t i = 0; i < tensor->param_count; i++) {
        const int own = exponent + (int)rng_between(random, -1, 0);
        tensor->scales[i] = near_power(tensor->inverse ? -own : own, round_numbers, random);
    }
    return exponent;
}

static void prune_channel(operand *weights, rng *random) {
    if (weights->scheme != LW_QUANT_NONE && weights->param_count && !weights->inverse &&
        rng_chance(random, 5))
        weights->scales[rng_next(random) % weights->param_count] = rng_chance(random, 80) ? 0.0F : -0.0F;
}

static void pick_bias(layer *model, int sum_exponent, int real_exponent, bool may_be_float, rng *random) {
    const int64_t channels = shape_channels(&model->shape), usual = (int64_t)1 << sum_exponent;
    if (rng_chance(random, 25))
        return;
    model->bias = operand_make(may_be_float && rng_chance(random, 60) ? LW_FP32 : LW_INT32, 1, &channels);
    const int percent_huge = (int)RNG_PICK(random, 0, 0, 0, 3, 50);
    for (size_t i = 0; i < (size_t)channels; i++) {
        const int64_t small = rng_between(random, -usual, usual),
                      any = rng_between(random, INT32_MIN, INT32_MAX);
        const int64_t huge =
            RNG_PICK(random, INT32_MAX, INT32_MIN, INT32_MAX - small, INT32_MIN + small, any);
        const int64_t whole = within(rng_chance(random, percent_huge) ? huge : small, LW_INT32);
        const float real = ldexpf((float)whole * 0.7F, real_exponent < 90 ? real_exponent : 90);
        if (model->bias.dtype == LW_FP32)
            memcpy(model->bias.values + i * sizeof real, &real, sizeof real);
        else
            operand_set(&model->bias, i, whole);
    }
    if (rng_chance(random, 4))
        operand_repeat(&model->bias, 0);
}

static void pick_multipliers(layer *model, int exponent, bool round_numbers, rng *random) {
    const int64_t sizes[] = {rng_chance(random, 70) ? shape_channels(&model->shape) : 1, 2};
    const int percent_wild = (int)RNG_PICK(random, 0, 0, 5, 60);
    model->requant = (uint32_t)RNG_PICK(random, LW_REQUANT_DOUBLE_ROUND, LW_REQUANT_SINGLE_ROUND);
    model->multipliers = operand_make(LW_INT32, 2, sizes);
    for (size_t i = 0; i < (size_t)sizes[0]; i++) {
        int64_t m =
            round_numbers ? RNG_PICK(random, 1 << 30, 3 << 29) : rng_between(random, 1 << 30, INT32_MAX);
        int64_t e = exponent + rng_between(random, 0, 1);
        if (rng_chance(random, percent_wild)) {
            const int64_t any = rng_between(random, -31, 30);
            m = RNG_PICK(random, 0, 1, INT32_MAX, m, m >> 20);
            e = RNG_PICK(random, -31, -30, -24, 0, 1, 30, any);
        }
        operand_set(&model->multipliers, 2 * i, m);
        operand_set(&model->multipliers, 2 * i + 1, e < -31 ? -31 : e > 30 ? 30 : e);
    }
}

static float pick_bound(double centre, double reach, bool whole, rng *random) {
    const double near = centre + reach * (double)rng_between(random, -1100, 1100) / 1000;
    const double choices[] = {near,      near,   near,    near,  centre, INFINITY,
                              -INFINITY, 0x1p31, -0x1p31, -1e20, 0.0,    -0.0};
    const double bound = choices[rng_next(random) % (sizeof choices / sizeof *choices)];
    return (float)(whole ? rint(bound) : bound);
}

static void pick_clamp(layer *model, double centre, double reach, bool whole, rng *random) {
    const float first = pick_bound(centre, reach, whole, random),
                second = pick_bound(centre, reach, whole, random);
    const bool usual = rng_chance(random, 40); /* ReLU */
    model->activation = rng_chance(random, 40);
    model->min = usual ? (float)centre : first < second ? first : second;
    model->max = usual ? INFINITY : first < second ? second : first;
}

/* About the base 2 logarithm of the mean magnitude. */
static int typical_exponent(const int64_t *sums, size_t count) {
    double total = (double)count + 1;
    for (size_t i = 0; i < count; i++)
        total += fabs((double)sums[i]);
    return ilogb(total / ((double)count + 1));
}

/* The wild exponents make products that are denormal, zero or close to overflow, but finite. */
static void pick_stage(layer *model, int sum_exponent, rng *random) {
    const uint32_t dtype = model->output.dtype;
    const bool is_float = dtype == LW_FP32 || dtype == LW_FP16 || dtype == LW_BF16;
    const bool round_numbers = rng_chance(random, 35), wild = rng_chance(random, 10);
    const int half =
        (int)(wild ? RNG_PICK(random, -80, -72, -66, -18, 30, 58) : rng_between(random, -10, -1));
    int exponent = pick_scales(&model->input, half, round_numbers, random);
    exponent += pick_scales(&model->weights, half, round_numbers, random);
    prune_channel(&model->weights, random);
    pick_bias(model, sum_exponent, exponent, is_float, random);
    if (is_float || dtype == LW_INT32) {
        pick_clamp(model, 0, ldexp(2, sum_exponent + (is_float ? exponent : 0)), !is_float, random);
        return;
    }
    const int bits = dtype == LW_INT16 ? 15 : 7;
    int wanted = bits - 2 - sum_exponent + (int)rng_between(random, -1, 1);
    if (rng_chance(random, 8))
        wanted = (int)RNG_PICK(random, -140, -25, -24, 0, 8, 40, 110);
    const int own = exponent - wanted;
    operand_quantize(&model->output, LW_QUANT_PER_TENSOR, 0);
    pick_zero_points(&model->output, 40, random);
    pick_scales(&model->output, own < -120 ? -120 : own > 120 ? 120 : own, round_numbers, random);
    if (rng_chance(random, 40))
        pick_multipliers(model, wanted, round_numbers, random);
    pick_clamp(model, model->output.zero_points[0], ldexp(1, bits), true, random);
}

layer layer_random(const layer_shape *shape, rng *random) {
    const uint32_t input = (uint32_t)RNG_PICK(random, LW_UINT8, LW_INT8);
    const uint32_t weights = (uint32_t)RNG_PICK(random, LW_INT8, LW_INT8, LW_UINT8);
    const uint32_t output =
        (uint32_t)RNG_PICK(random, LW_UINT8, LW_UINT8, LW_UINT8, LW_INT8, LW_INT8, LW_INT8, LW_INT16,
                           LW_INT32, LW_INT32, LW_FP32, LW_BF16, LW_FP16);
    layer model = layer_make(shape, input, weights, output);
    pick_operands(&model, random);
    int64_t *sums = reference_sums(&model);
    pick_stage(&model, typical_exponent(sums, operand_count(&model.output)), random);
    reference_output(&model, sums);
    free(sums);
    return model;
}

/* Extremes drive the sums past int32, and small values leave them far below it. */
static void pick_int16_values(operand *tensor, value_style style, rng *random) {
    const int64_t one = RNG_PICK(random, INT16_MIN, INT16_MAX);
    rng_fill(random, tensor->values, operand_bytes(tensor));
    for (size_t i = 0; style != FULL_RANGE && i < operand_count(tensor); i++) {
        const int64_t value = operand_get(tensor, i);
        operand_set(tensor, i,
                    style == SMALL         ? value % 3
                    : style == ONE_EXTREME ? one
                    : value < 0            ? INT16_MIN
                                           : INT16_MAX);
    }
}

static void widen_bias(operand *bias, rng *random) {
    operand wide = operand_make(LW_INT64, 1, bias->sizes);
    const int percent_huge = (int)RNG_PICK(random, 0, 0, 0, 5);
    for (size_t i = 0; i < operand_count(bias); i++) {
        const int64_t edge = RNG_PICK(random, -1, 1) * ((int64_t)1 << RNG_PICK(random, 30, 31, 32, 40, 59));
        operand_set(&wide, i,
                    rng_chance(random, percent_huge) ? edge + rng_between(random, -1, 1)
                                                     : operand_get(bias, i));
    }
    operand_free(bias);
    *bias = wide;
}

layer random_int16_layer(const layer_shape *shape, rng *random) {
    const uint32_t weights = rng_chance(random, 10) ? LW_INT16 : LW_INT8;
    layer model =
        layer_make(shape, LW_INT16, weights,
                   (uint32_t)RNG_PICK(random, LW_INT16, LW_INT16, LW_INT16, LW_INT32, LW_INT8, LW_UINT8));
    if (rng_chance(random, 90))
        operand_quantize(&model.input, LW_QUANT_PER_TENSOR, 0);
    if (rng_chance(random, 60))
        layer_quantize_weights_per_channel(&model);
    const value_style style =
        (value_style)RNG_PICK(random, FULL_RANGE, FULL_RANGE, EXTREMES, ONE_EXTREME, SMALL);
    pick_int16_values(&model.input, style, random);
    (weights == LW_INT16 ? pick_int16_values : pick_values)(&model.weights, style, random);
    for (uint32_t axis = 0; axis + 1 < shape->batch_rank; axis++)
        if (shape->batched_weights && rng_chance(random, 30))
            operand_repeat(&model.weights, axis);
    int64_t *sums = reference_sums(&model);
    pick_stage(&model, typical_exponent(sums, operand_count(&model.output)), random);
    if (model.bias.dtype == LW_INT32 && rng_chance(random, 60))
        widen_bias(&model.bias, random);
    reference_output(&model, sums);
    free(sums);
    return model;
}
