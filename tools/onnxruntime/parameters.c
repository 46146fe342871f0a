/* Where scales, zero points and biases lie in a run's tensors, and whether one command can take all of a
 * step. */
#include "view.h"

#include <math.h>

/* A sum of more floats than this could be off by a noticeable part of a step. */
enum { MOST_FLOAT_TERMS = 1 << 14 };

static bool is_single(const ep_frame *frame, int parameter) {
    return parameter == NONE || ep_element_count(&frame->shapes[parameter]) == 1;
}

/* A layer's result has this many axes after its channels. */
static int after_channels(const ep_frame *frame, const ep_step *step) {
    return step->window.first_axis == 2 ? frame->shapes[step->y.value].rank - 2 : 0;
}

/* A float result is a product of sums and scales, which ONNX Runtime broadcasts as it would any factors. */
static bool is_plain_factor(const ep_frame *frame, const ep_step *step, const ep_operand *operand,
                            int parameter) {
    return parameter == operand->scale_value && frame->graph->values[step->y.value].dtype == LW_FP32;
}

/* How many axes follow the one that a vector of parameters runs along, or NONE if it may run along none. */
static int trailing_axes(const ep_frame *frame, const ep_step *step, const ep_operand *operand,
                         int parameter) {
    const int rank = frame->shapes[operand->value].rank, axis = ep_resolve_axis(operand->axis, rank);
    const bool implied = operand->axis == EP_IMPLIED_AXIS;
    if (!ep_is_layer(step))
        return axis == NONE || (step->kind != EP_CONVERT && step->kind != EP_BINARY) ? NONE : rank - 1 - axis;
    if (step->kind != EP_GEMM) {
        const int channels = operand == &step->y || step->kind == EP_TRANSPOSED_CONV;
        return operand != &step->a && (implied || axis == channels) ? after_channels(frame, step) : NONE;
    }
    if (operand == &step->a && implied)
        return !is_plain_factor(frame, step, operand, parameter);
    if (operand == &step->a)
        return rank > 1 && axis == rank - 2 + step->transpose_a ? 1 : NONE;
    return implied || (rank > 1 && axis == rank - 1 - (operand == &step->b && step->transpose_b)) ? 0 : NONE;
}

static void append_ones(ep_shape *shape, int count) {
    for (int i = 0; i < count; i++)
        shape->sizes[shape->rank++] = 1;
}

bool ep_place_parameter(const ep_frame *frame, const ep_step *step, const ep_operand *operand, int parameter,
                        ep_shape *placed) {
    placed->rank = 0;
    if (is_single(frame, parameter))
        return true;
    *placed = frame->shapes[parameter];
    if (operand->block)
        return step->kind == EP_CONVERT;
    if (placed->rank == 1) {
        const int trailing = trailing_axes(frame, step, operand, parameter);
        append_ones(placed, trailing);
        return trailing != NONE;
    }
    if (operand->axis != EP_IMPLIED_AXIS || !ep_is_layer(step))
        return false;
    if (operand == &step->y || is_plain_factor(frame, step, operand, parameter))
        return true;
    /* Neither operand's parameters may vary along the axis that is summed over. */
    return step->kind == EP_GEMM && placed->sizes[placed->rank - (operand == &step->a ? 1 : 2)] == 1;
}

ep_shape ep_place_bias(const ep_frame *frame, const ep_step *step) {
    ep_shape placed = frame->shapes[step->bias];
    if (placed.rank == 1)
        append_ones(&placed, after_channels(frame, step));
    return placed;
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
static bool has_plain_parameter(const ep_frame *frame, const ep_step *step, const ep_operand *operand,
                                int parameter) {
    if (is_single(frame, parameter))
        return true;
    ep_shape placed = {0};
    if (operand->block || !ep_place_parameter(frame, step, operand, parameter, &placed))
        return false;
    if (step->kind == EP_CONVERT)
        return runs_along(&placed, &frame->shapes[operand->value], placed.rank - 1);
    const ep_shape full = ep_full_result(step, frame->shapes);
    return ep_is_layer(step) && operand == &step->b &&
           runs_along(&placed, &full, after_channels(frame, step));
}

static bool is_plain_operand(const ep_frame *frame, const ep_step *step, const ep_operand *operand) {
    return operand->value == NONE || (frame->shapes[operand->value].rank <= LW_MAX_RANK &&
                                      has_plain_parameter(frame, step, operand, operand->scale_value) &&
                                      has_plain_parameter(frame, step, operand, operand->zero_point_value));
}

static bool is_plain_layer(const ep_frame *frame, const ep_step *step) {
    const ep_shape full = ep_full_result(step, frame->shapes);
    if (full.rank > LW_MAX_RANK || (!step->y.quantized && step->y.scale_value != NONE))
        return false;
    if (step->bias == NONE)
        return true;
    const ep_shape bias = ep_place_bias(frame, step);
    return runs_along(&bias, &full, after_channels(frame, step));
}

static bool is_plain_window(const ep_frame *frame, const ep_step *step) {
    const int axes = frame->shapes[step->a.value].rank - 2;
    bool pads = false, overhangs = false;
    double positions = 1;
    if (axes > LW_MAX_SPATIAL)
        return false;
    for (int i = 0; i < axes; i++) {
        const ep_axis axis = ep_window_axis(step, frame->shapes, i);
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
           (positions <= MOST_FLOAT_TERMS || ep_covers_all(step, frame->shapes));
}

static float first_scale(const ep_frame *frame, const ep_operand *operand) {
    const int scale = operand->scale_value;
    if (operand->fixed)
        return operand->scale;
    return scale == NONE ? 1
           : frame->data ? ep_float_at(frame->graph->values[scale].dtype, frame->data[scale], 0)
                         : NAN;
}

bool ep_is_lopsided_sum(const ep_frame *frame, const ep_step *step) {
    if (step->kind != EP_BINARY || step->function != LW_BINARY_ADD)
        return false;
    const float most = first_scale(frame, &step->y) * EP_MOST_SUM_RATIO;
    return first_scale(frame, &step->a) > most || first_scale(frame, &step->b) > most;
}

bool ep_fits_command(const ep_frame *frame, const ep_step *step) {
    if (step->kind == EP_MOVE) {
        ep_view from, to;
        int64_t offset = 0;
        return ep_view_move(frame, step, &from, &offset, &to) && to.shape.rank <= LW_MAX_RANK;
    }
    return is_plain_operand(frame, step, &step->a) && is_plain_operand(frame, step, &step->b) &&
           is_plain_operand(frame, step, &step->y) && (!ep_is_layer(step) || is_plain_layer(frame, step)) &&
           (!step->window.first_axis || is_plain_window(frame, step)) && !ep_is_lopsided_sum(frame, step);
}

int64_t ep_pair_count(const ep_frame *frame, const ep_operand *operand) {
    const int row = is_single(frame, operand->scale_value) ? operand->zero_point_value : operand->scale_value;
    if (operand->fixed || !operand->quantized)
        return 0;
    return is_single(frame, row) ? 1 : ep_element_count(&frame->shapes[row]);
}

uint64_t ep_pairs_offset(const ep_frame *frame, const ep_step *step, const ep_operand *operand) {
    const ep_operand *operands[] = {&step->a, &step->b, &step->y};
    uint64_t offset = 0;
    for (int i = 0; i < 3 && operands[i] != operand; i++)
        offset += (uint64_t)ep_pair_count(frame, operands[i]) * (sizeof(float) + sizeof(int32_t));
    return offset;
}

void ep_write_pairs(const ep_frame *frame, const ep_step *step, uint8_t *pairs) {
    const ep_value *values = frame->graph->values;
    const ep_operand *operands[] = {&step->a, &step->b, &step->y};
    for (int i = 0; i < 3; i++) {
        const ep_operand *operand = operands[i];
        const int scale = operand->scale_value, zero = operand->zero_point_value;
        const int64_t count = ep_pair_count(frame, operand);
        const bool one_scale = is_single(frame, scale), one_zero = is_single(frame, zero);
        float *scales = (float *)pairs;
        int32_t *zeros = (int32_t *)(scales + count);
        for (int64_t j = 0; j < count; j++) {
            scales[j] =
                operand->factor *
                (scale == NONE ? 1 : ep_float_at(values[scale].dtype, frame->data[scale], one_scale ? 0 : j));
            zeros[j] = zero == NONE
                           ? 0
                           : ep_integer_at(values[operand->value].dtype, frame->data[zero], one_zero ? 0 : j);
        }
        pairs = (uint8_t *)(zeros + count);
    }
}
