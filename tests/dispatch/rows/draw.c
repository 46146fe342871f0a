#include "tests/dispatch/rows/trial.h"

#include <math.h>

uint32_t draw_sizes(rng *random, uint32_t least_rank, int64_t *sizes) {
    const uint32_t rank = (uint32_t)rng_between(random, least_rank, 5);
    for (uint32_t axis = 0; axis < rank; axis++)
        sizes[axis] = rng_chance(random, 1) ? 0 : rng_between(random, 1, 4);
    if (rank == 0)
        return rank;
    sizes[rank - 1] = rng_between(random, 1, RNG_PICK(random, 4, 40, 140, 300));
    int64_t count = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        count *= sizes[axis];
    if (rng_chance(random, 4))
        sizes[rng_between(random, 0, rank - 1)] *= 200000 / (count + 1) + 1;
    return rank;
}

float draw_magnitude(rng *random, int least_exponent, int most_exponent) {
    /* Short fractions make ties. */
    const int64_t fraction = rng_between(random, 0, (1 << 23) - 1) & RNG_PICK(random, -1, -1, 0, -(1 << 21));
    return ldexpf(1 + (float)fraction * 0x1p-23F, (int)rng_between(random, least_exponent, most_exponent));
}

operand draw_bytes(rng *random, uint32_t rank, const int64_t *sizes) {
    return draw_integers(random, (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8), rank, sizes);
}

operand draw_integers(rng *random, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    operand tensor = operand_make(dtype, rank, sizes);
    const int64_t least = dtype_least(dtype), span = dtype_most(dtype) - least,
                  style = rng_between(random, 0, 7);
    for (size_t i = 0, count = operand_count(&tensor); i < count; i++)
        operand_set(&tensor, i,
                    least + (style == 0   ? RNG_PICK(random, 0, span, span)
                             : style == 1 ? rng_between(random, span / 2 - 3, span / 2 + 5)
                             : style == 2 ? span
                                          : rng_between(random, 0, span)));
    if (rng_chance(random, 4))
        return tensor;
    operand_quantize(&tensor, LW_QUANT_PER_TENSOR, 0);
    tensor.zero_points[0] = (int32_t)(least + RNG_PICK(random, 0, 128, 255, 77, 100, 141));
    tensor.scales[0] =
        rng_chance(random, 10) ? draw_magnitude(random, -16, 5) : draw_magnitude(random, -6, -4);
    if (span > 255) {
        tensor.zero_points[0] = rng_chance(random, 80) ? 0 : tensor.zero_points[0];
        tensor.scales[0] /= 256;
    }
    tensor.inverse = rng_chance(random, 10);
    if (tensor.inverse)
        tensor.scales[0] = 1 / tensor.scales[0];
    return tensor;
}

operand draw_floats(rng *random, uint32_t rank, const int64_t *sizes) {
    operand tensor = operand_make(LW_FP32, rank, sizes);
    const float size = draw_magnitude(random, -3, 7), centre = (float)RNG_PICK(random, 0, 0, 0, -1, 1);
    for (size_t i = 0, count = operand_count(&tensor); i < count; i++)
        ((float *)tensor.values)[i] =
            size * (centre + (float)rng_between(random, -(1 << 20), 1 << 20) * 0x1p-20F);
    return tensor;
}

lw_requant_params draw_params(rng *random, const operand *output) {
    lw_requant_params params = {.requant = rng_chance(random, 40), .activation = rng_chance(random, 40)};
    const int64_t unit = (dtype_most(output->dtype) - dtype_least(output->dtype) + 1) / 256;
    params.min = (float)(dtype_least(output->dtype) + unit * rng_between(random, -20, 140));
    params.max = rng_chance(random, 30) ? INFINITY : params.min + (float)(unit * rng_between(random, 0, 250));
    return params;
}

float scale_of(const operand *tensor) {
    return tensor->inverse ? 1 / tensor->scales[0] : tensor->scales[0];
}

void set_clamped(operand *output, size_t index, double value, const lw_requant_params *params) {
    if (params && params->activation)
        value = fmin(fmax(value, params->min), params->max);
    value = fmin(fmax(value, (double)dtype_least(output->dtype)), (double)dtype_most(output->dtype));
    operand_set(output, index, (int64_t)value);
}

double rescaled(double value, double real) {
    int exponent;
    int64_t multiplier = llround(ldexp(frexp(real, &exponent), 31));
    if (multiplier >> 31)
        multiplier /= 2, exponent++;
    if (exponent < -31)
        return 0;
    const int64_t raised =
        (int64_t)fmin(fmax(ldexp(value, exponent > 0 ? exponent : 0), INT32_MIN), INT32_MAX);
    return round(ldexp((double)((raised * multiplier + (1 << 30)) >> 31), exponent > 0 ? 0 : exponent));
}

size_t broadcast_index(const operand *input, const operand *output, size_t index) {
    size_t own = 0, step = 1;
    for (uint32_t back = 1; back <= input->rank; back++) {
        const size_t size = (size_t)output->sizes[output->rank - back],
                     own_size = (size_t)input->sizes[input->rank - back];
        own += index % size % own_size * step;
        step *= own_size;
        index /= size;
    }
    return own;
}

double number_at(const operand *tensor, size_t index) {
    return tensor->dtype == LW_FP32 ? ((const float *)tensor->values)[index]
                                    : (double)operand_get(tensor, index);
}

void quantize_like(operand *tensor, const operand *other) {
    tensor->scheme = other->scheme;
    tensor->inverse = other->inverse;
    tensor->scales[0] = other->scales[0];
    tensor->zero_points[0] = other->zero_points[0];
}
