/* Where scales, zero points and biases lie in a run's tensors, and whether one command can take all of a
 * step. */
#include "view.h"

#include <math.h>

/* A sum of more floats than this could be off by a noticeable part of a step. */
enum { MOST_FLOAT_TERMS = 1 << 14 };

static bool is_single(const ep_tensors *tensors, int parameter) {
    return parameter == NONE || ep_element_count(&tensors->shapes[parameter]) == 1;
}

/* A layer's result has this many axes after its channels. */
static int after_channels(const ep_tensors *tensors, const ep_step *step) {
    return step->window.first_axis == 2 ? tensors->shapes[step->y.value].rank - 2 : 0;
}

/* A float result is a product of sums and scales, which ONNX Runtime broadcasts as it would any factors. */
static bool is_plain_factor(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand,
                            int parameter) {
    return parameter == operand->scale_value && tensors->graph->values[step->y.value].dtype == LW_FP32;
}

/* How many axes follow the one that a vector of parameters runs along, or NONE if it may run along none. */
static int trailing_axes(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand,
                         int parameter) {
    const int rank = tensors->shapes[operand->value].rank, axis = ep_resolve_axis(operand->axis, rank);
    const bool implied = operand->axis == EP_IMPLIED_AXIS;
    if (!ep_is_layer(step))
        return axis == NONE || (step->kind != EP_CONVERT && step->kind != EP_BINARY) ? NONE : rank - 1 - axis;
    if (step->kind != EP_GEMM) {
        const int channels = operand == &step->y || step->kind == EP_TRANSPOSED_CONV;
        return operand != &step->a && (implied || axis == channels) ? after_channels(tensors, step) : NONE;
    }
    if (operand == &step->a && implied)
        return !is_plain_factor(tensors, step, operand, parameter);
    if (operand == &step->a)
        return rank > 1 && axis == rank - 2 + step->transpose_a ? 1 : NONE;
    return implied || (rank > 1 && axis == rank - 1 - (operand == &step->b && step->transpose_b)) ? 0 : NONE;
}

static void append_ones(ep_shape *shape, int count) {
    for (int i = 0; i < count; i++)
        shape->sizes[shape->rank++] = 1;
}

bool ep_place_parameter(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand,
                        int parameter, ep_shape *placed) {
    placed->rank = 0;
    if (is_single(tensors, parameter))
        return true;
    ep_copy_shape(placed, &tensors->shapes[parameter]);
    if (operand->block)
        return step->kind == EP_CONVERT;
    if (placed->rank == 1) {
        const int trailing = trailing_axes(tensors, step, operand, parameter);
        append_ones(placed, trailing);
        return trailing != NONE;
    }
    if (operand->axis != EP_IMPLIED_AXIS || !ep_is_layer(step))
        return false;
    if (operand == &step->y || is_plain_factor(tensors, step, operand, parameter))
        return true;
    /* Neither operand's parameters may vary along the axis that is summed over. */
    return step->kind == EP_GEMM && placed->sizes[placed->rank - (operand == &step->a ? 1 : 2)] == 1;
}

void ep_place_bias(const ep_tensors *tensors, const ep_step *step, ep_shape *placed) {
    ep_copy_shape(placed, &tensors->shapes[step->bias]);
    if (placed->rank == 1)
        append_ones(placed, after_channels(tensors, step));
}

/* Whether it has one entry for each index of one axis of the shape, which has `trailing` more after that one.
 */
static bool runs_along(const ep_shape *placed, const ep_shape *shape, int trailing) {
    const int64_t size = shape->sizes[shape->rank - 1 - trailing];
    return ep_element_count(placed) == size &&
           (size == 1 || (placed->rank > trailing && placed->sizes[placed->rank - 1 - trailing] == size));
}

/* A command takes one pair, or a pair for each channel of weights or for each index of a conversion's axis.
 */
static bool has_plain_parameter(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand,
                                int parameter) {
    if (is_single(tensors, parameter))
        return true;
    ep_shape placed;
    if (operand->block || !ep_place_parameter(tensors, step, operand, parameter, &placed))
        return false;
    if (step->kind == EP_CONVERT)
        return placed.rank > 0 && runs_along(&placed, &tensors->shapes[operand->value], placed.rank - 1);
    ep_shape full;
    ep_full_result(step, tensors->shapes, &full);
    return ep_is_layer(step) && operand == &step->b &&
           runs_along(&placed, &full, after_channels(tensors, step));
}

static bool is_plain_operand(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand) {
    return operand->value == NONE || (tensors->shapes[operand->value].rank <= LW_MAX_RANK &&
                                      has_plain_parameter(tensors, step, operand, operand->scale_value) &&
                                      has_plain_parameter(tensors, step, operand, operand->zero_point_value));
}

static bool is_plain_layer(const ep_tensors *tensors, const ep_step *step) {
    ep_shape full;
    ep_full_result(step, tensors->shapes, &full);
    if (full.rank > LW_MAX_RANK || (!step->y.quantized && step->y.scale_value != NONE))
        return false;
    if (step->bias == NONE)
        return true;
    ep_shape bias;
    ep_place_bias(tensors, step, &bias);
    return runs_along(&bias, &full, after_channels(tensors, step));
}

static bool is_plain_window(const ep_tensors *tensors, const ep_step *step) {
    const int axes = tensors->shapes[step->a.value].rank - 2;
    bool pads = false, overhangs = false;
    double positions = 1;
    if (axes > LW_MAX_SPATIAL)
        return false;
    for (int i = 0; i < axes; i++) {
        const ep_axis axis = ep_window_axis(step, tensors->shapes, i);
        if (axis.before < 0 || axis.after < 0 || axis.before > INT32_MAX ||
            axis.after + axis.overhang > INT32_MAX)
            return false;
        pads |= axis.before || axis.after;
        overhangs |= axis.overhang > 0;
        positions *= (double)axis.kernel;
    }
    if (step->kind != EP_POOL || step->function == LW_POOL_MAX)
        return true;
    /* A command counts all of a window's padding or none, but the overhang must never count. */
    return !(step->function == LW_POOL_AVERAGE_PADDED && pads && overhangs) &&
           (positions <= MOST_FLOAT_TERMS || ep_covers_all(step, tensors->shapes));
}

static float first_scale(const ep_tensors *tensors, const ep_operand *operand) {
    const int scale = operand->scale_value;
    if (operand->fixed)
        return operand->scale;
    return scale == NONE   ? 1
           : tensors->data ? ep_float_at(tensors->graph->values[scale].dtype, tensors->data[scale], 0)
                           : NAN;
}

bool ep_is_lopsided_sum(const ep_tensors *tensors, const ep_step *step) {
    if (step->kind != EP_BINARY || step->function != LW_BINARY_ADD)
        return false;
    const float most = first_scale(tensors, &step->y) * EP_MOST_SUM_RATIO;
    return first_scale(tensors, &step->a) > most || first_scale(tensors, &step->b) > most;
}

bool ep_fits_command(const ep_tensors *tensors, const ep_step *step) {
    if (ep_is_copy(step)) {
        ep_sides sides;
        return ep_view_copy(tensors, step, 0, &sides) && sides.to.shape.rank <= LW_MAX_RANK;
    }
    return is_plain_operand(tensors, step, &step->a) && is_plain_operand(tensors, step, &step->b) &&
           is_plain_operand(tensors, step, &step->y) &&
           (!ep_is_layer(step) || is_plain_layer(tensors, step)) &&
           (!step->window.first_axis || is_plain_window(tensors, step)) && !ep_is_lopsided_sum(tensors, step);
}

int64_t ep_pair_count(const ep_tensors *tensors, const ep_operand *operand) {
    const int row =
        is_single(tensors, operand->scale_value) ? operand->zero_point_value : operand->scale_value;
    if (operand->fixed || !operand->quantized)
        return 0;
    return is_single(tensors, row) ? 1 : ep_element_count(&tensors->shapes[row]);
}

uint64_t ep_pairs_offset(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand) {
    const ep_operand *operands[] = {&step->a, &step->b, &step->y};
    uint64_t offset = 0;
    for (int i = 0; i < 3 && operands[i] != operand; i++)
        offset += (uint64_t)ep_pair_count(tensors, operands[i]) * (sizeof(float) + sizeof(int32_t));
    return offset;
}

void ep_write_pairs(const ep_tensors *tensors, const ep_step *step, uint8_t *pairs) {
    const ep_value *values = tensors->graph->values;
    const ep_operand *operands[] = {&step->a, &step->b, &step->y};
    for (int i = 0; i < 3; i++) {
        const ep_operand *operand = operands[i];
        const int scale = operand->scale_value, zero = operand->zero_point_value;
        const int64_t count = ep_pair_count(tensors, operand);
        const bool one_scale = is_single(tensors, scale), one_zero = is_single(tensors, zero);
        float *scales = (float *)pairs;
        int32_t *zeros = (int32_t *)(scales + count);
        for (int64_t j = 0; j < count; j++) {
            scales[j] =
                operand->factor *
                (scale == NONE ? 1
                               : ep_float_at(values[scale].dtype, tensors->data[scale], one_scale ? 0 : j));
            zeros[j] = zero == NONE ? 0
                                    : ep_integer_at(values[operand->value].dtype, tensors->data[zero],
                                                    one_zero ? 0 : j);
        }
        pairs = (uint8_t *)(zeros + count);
    }
}
