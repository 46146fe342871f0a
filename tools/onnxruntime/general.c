/* The general path's formulas, which follow docs/reference/arithmetic.md and docs/reference/operations.md.
 * Where those refuse a scale, they follow ONNX's definition in real numbers. */
#include "general.h"

#include <math.h>
#include <stdlib.h>

/* A formula's inputs. In a layer, A is the sum. In a pool, A is the window's total and B its count. */
enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS, INPUTS };
_Static_assert((int)INPUTS <= (int)EP_MOST_INPUTS, "ep_map has room for them");

typedef struct job {
    const ep_step *step;
    double low, high; /* Of a quantized result. */
    bool second_first, lone, global, integer_bias, integer_result;
} job;

static const float zero = 0, one = 1;

/* A NaN gives the lower bound. */
static double saturate(const job *self, double value) {
    return value >= self->low ? (value < self->high ? value : self->high) : self->low;
}

static double round_and_shift(const job *self, double steps, const double *x) {
    return saturate(self, rint(steps) + x[Y_ZERO]);
}

static float real_of(const double *x, int operand) {
    return (float)(x[operand] - x[operand + A_ZERO]) * (float)x[operand + A_SCALE];
}

static double quantize(const job *self, float real, const double *x) {
    return round_and_shift(self, real / (float)x[Y_SCALE], x);
}

static bool is_usable(float ratio) {
    return fabsf(ratio) <= 0x1p100F;
}

static double convert(const void *detail, const double *x) {
    const job *self = detail;
    if (self->step->kind == EP_CONCAT && x[A_SCALE] == x[Y_SCALE] && x[A_ZERO] == x[Y_ZERO])
        return saturate(self, x[A]);
    return self->step->y.quantized ? quantize(self, real_of(x, A), x) : real_of(x, A);
}

static double look_up(const void *detail, const double *x) {
    const job *self = detail;
    return ep_table(self->step, self->lone)[(uint8_t)(int32_t)x[A]];
}

static double add(const void *detail, const double *x) {
    const job *self = detail;
    const int a = self->second_first ? B : A, b = self->second_first ? A : B;
    const float ra = (float)x[a + A_SCALE] / (float)x[Y_SCALE],
                rb = (float)x[b + A_SCALE] / (float)x[Y_SCALE];
    if (!(fabsf(ra) <= EP_MOST_SUM_RATIO && fabsf(rb) <= EP_MOST_SUM_RATIO))
        return quantize(self, real_of(x, A) + real_of(x, B), x);
    const float offset = (float)x[Y_ZERO] - fmaf(ra, (float)x[a + A_ZERO], rb * (float)x[b + A_ZERO]);
    return saturate(self, rintf(fmaf((float)x[a], ra, fmaf((float)x[b], rb, offset))));
}

static double multiply(const void *detail, const double *x) {
    const job *self = detail;
    const float ratio = (float)x[A_SCALE] * (float)x[B_SCALE] / (float)x[Y_SCALE];
    if (!is_usable(ratio))
        return quantize(self, real_of(x, A) * real_of(x, B), x);
    return saturate(self, rintf((float)((x[A] - x[A_ZERO]) * (x[B] - x[B_ZERO])) * ratio + (float)x[Y_ZERO]));
}

static double finish_pool(const void *detail, const double *x) {
    const job *self = detail;
    const float ratio = (float)x[A_SCALE] / ((float)x[Y_SCALE] * (float)x[B]);
    if (self->step->function == LW_POOL_MAX)
        return saturate(self, x[A]);
    if (self->global && is_usable(ratio))
        return round_and_shift(self, (float)x[A] * ratio, x);
    return quantize(self, (float)(x[A] * x[A_SCALE] / x[B]), x);
}

static double finish_layer(const void *detail, const double *x) {
    const job *self = detail;
    const double sum = x[A] + (self->integer_bias ? x[BIAS] : 0);
    const float input_scale = self->step->a.factor * (float)x[A_SCALE];
    const float ratio = input_scale * (float)x[B_SCALE] / (float)x[Y_SCALE], scaled = (float)sum * ratio;
    if (self->integer_result)
        return fmin(fmax(sum, INT32_MIN), INT32_MAX);
    if (!self->step->y.quantized)
        return self->integer_bias || self->step->bias == NONE ? scaled : scaled + (float)x[BIAS];
    return round_and_shift(self, isfinite(ratio) ? scaled : sum * input_scale * x[B_SCALE] / x[Y_SCALE], x);
}

static job job_for(const ep_step *step, uint32_t dtype) {
    const bool clamps = step->params.activation == LW_ACTIVATION_CLAMP;
    const double least = dtype == LW_INT8 ? INT8_MIN : 0;
    return (job){.step = step,
                 .low = clamps ? step->params.min : least,
                 .high = clamps ? step->params.max : least + UINT8_MAX,
                 .integer_result = dtype == LW_INT32};
}

void ep_combine_bytes(const ep_graph *graph, const ep_step *step, bool second_first, const uint8_t *a,
                      const uint8_t *b, uint8_t *y) {
    job self = job_for(step, graph->values[step->y.value].dtype);
    double x[INPUTS] = {
        [A_SCALE] = step->a.scale,     [A_ZERO] = step->a.zero_point, [B_SCALE] = step->b.scale,
        [B_ZERO] = step->b.zero_point, [Y_SCALE] = step->y.scale,     [Y_ZERO] = step->y.zero_point};
    self.second_first = second_first;
    for (int i = 0; i < LW_TABLE_BYTES; i++) {
        x[A] = ep_integer_at(graph->values[step->a.value].dtype, a, i);
        x[B] = ep_integer_at(graph->values[step->b.value].dtype, b, i);
        y[i] = (uint8_t)(int32_t)(step->function == LW_BINARY_ADD ? add(&self, x) : multiply(&self, x));
    }
}

OrtStatus *ep_view_parameter(const ep_tensors *tensors, const ep_step *step, const ep_operand *operand,
                             int parameter, const float *fallback, const ep_shape *shape, ep_view *view) {
    ep_shape placed;
    bool fits = ep_place_parameter(tensors, step, operand, parameter, &placed);
    if (parameter == NONE)
        *view = ep_dense_view(LW_FP32, fallback, &placed);
    else
        *view = ep_dense_view(tensors->graph->values[parameter].dtype, tensors->data[parameter], &placed);
    if (operand->block && placed.rank) {
        view->block = operand->block;
        view->block_axis = ep_resolve_axis(operand->axis, shape->rank);
        fits &= placed.rank == shape->rank && view->block_axis != NONE;
    }
    if (fits && ep_broadcast_view(view, shape, 0))
        return NULL;
    return ep_fail(ORT_INVALID_ARGUMENT,
                   "%s: the shape of the %s's %s, with %lld elements, does not fit that tensor", step->name,
                   operand == &step->y   ? "result"
                   : operand == &step->a ? "first input"
                                         : "second input",
                   parameter == operand->scale_value ? "scale" : "zero point",
                   (long long)ep_element_count(&placed));
}

/* Applies the formula to A and B, which it takes as given, and to all the step's parameters. */
static OrtStatus *finish(const ep_tensors *tensors, const ep_step *step, const ep_view *a, const ep_view *b,
                         const ep_view *result, ep_formula formula) {
    const ep_operand *operands[] = {&step->a, &step->b, &step->y};
    const int places[] = {A_SCALE, B_SCALE, Y_SCALE};
    const ep_view absent = ep_dense_view(LW_FP32, &zero, &(ep_shape){0});
    ep_view x[INPUTS] = {[A] = *a, [B] = b ? *b : absent, [BIAS] = absent};
    for (int i = 0; i < 3; i++) {
        const ep_operand *operand = operands[i];
        EP_TRY(ep_view_parameter(tensors, step, operand, operand->scale_value, &one, &result->shape,
                                 &x[places[i]]));
        EP_TRY(ep_view_parameter(tensors, step, operand, operand->zero_point_value, &zero, &result->shape,
                                 &x[places[i] + 1]));
    }
    if (step->bias != NONE) {
        ep_shape placed;
        ep_place_bias(tensors, step, &placed);
        x[BIAS] = ep_dense_view(tensors->graph->values[step->bias].dtype, tensors->data[step->bias], &placed);
    }
    if (!ep_broadcast_view(&x[A], &result->shape, 0) || !ep_broadcast_view(&x[B], &result->shape, 0) ||
        !ep_broadcast_view(&x[BIAS], &result->shape, 0))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the bias's shape does not fit the result", step->name);
    job self = job_for(step, result->dtype);
    self.second_first = step->kind == EP_BINARY && ep_adds_second_first(tensors->shapes, step);
    self.lone = ep_element_count(&result->shape) == 1;
    self.global = step->kind == EP_POOL && ep_covers_all(step, tensors->shapes);
    self.integer_bias = x[BIAS].dtype == LW_INT32;
    ep_map(x, INPUTS, result, formula, &self);
    return NULL;
}

static OrtStatus *run_layer(const ep_tensors *tensors, const lw_context *context, const ep_step *step,
                            double *sums) {
    ep_shape full;
    ep_full_result(step, tensors->shapes, &full);
    const ep_view all = ep_dense_view(LW_FP64, sums, &full);
    ep_view result = ep_view_of(tensors, step->y.value);
    if (step->kind == EP_GEMM && tensors->shapes[step->b.value].rank == 1)
        ep_insert_view_axis(&result, result.shape.rank);
    if (result.shape.rank < full.rank)
        ep_insert_view_axis(&result, result.shape.rank - 1);
    EP_TRY(ep_sum_layer(tensors, context, step, sums));
    return finish(tensors, step, &all, NULL, &result, finish_layer);
}

static OrtStatus *run_pool(const ep_tensors *tensors, const ep_step *step, double *totals, double *counts) {
    const ep_view result = ep_view_of(tensors, step->y.value);
    const ep_view a = ep_dense_view(LW_FP64, totals, &result.shape),
                  b = ep_dense_view(LW_FP64, counts, &result.shape);
    ep_view zero_point;
    EP_TRY(ep_view_parameter(tensors, step, &step->a, step->a.zero_point_value, &zero, &(ep_shape){0},
                             &zero_point));
    ep_reduce_windows(tensors, step, (int32_t)ep_load(zero_point.dtype, zero_point.data), totals, counts);
    return finish(tensors, step, &a, &b, &result, finish_pool);
}

static OrtStatus *run_reduction(const ep_tensors *tensors, const lw_context *context, const ep_step *step) {
    const int64_t count = ep_element_count(&tensors->shapes[step->y.value]);
    double *totals = calloc((size_t)count, (step->kind == EP_POOL ? 2 : 1) * sizeof *totals);
    if (!totals)
        return ep_no_memory();
    OrtStatus *status = step->kind == EP_POOL ? run_pool(tensors, step, totals, totals + count)
                                              : run_layer(tensors, context, step, totals);
    free(totals);
    return status;
}

/* An infinite range gives an infinite scale, so that whatever is computed from it is NaN. */
static void choose_pair(const ep_tensors *tensors, const ep_step *step) {
    const ep_view input = ep_view_of(tensors, step->a.value);
    int64_t index[EP_MAX_RANK] = {0};
    float least = 0, most = 0;
    for (bool has_more = ep_element_count(&input.shape) > 0; has_more;
         has_more = ep_next_index(index, input.shape.sizes, input.shape.rank)) {
        const float value = *(const float *)ep_address(&input, index, input.shape.rank);
        least = value < least ? value : least;
        most = value > most ? value : most;
    }
    const float step_size = (most - least) / UINT8_MAX, scale = step_size == 0 ? 1 : step_size;
    *(float *)tensors->data[step->y.scale_value] = scale;
    *(uint8_t *)tensors->data[step->y.zero_point_value] =
        (uint8_t)saturate(&(job){.high = UINT8_MAX}, rintf(-least / scale));
}

OrtStatus *ep_run_general(const ep_tensors *tensors, const lw_context *context, const ep_step *step,
                          int64_t start) {
    if (ep_is_layer(step) || step->kind == EP_POOL)
        return run_reduction(tensors, context, step);
    if (ep_is_copy(step)) {
        ep_sides sides;
        ep_view_copy(tensors, step, start, &sides);
        sides.from.data += sides.from_offset;
        sides.to.data += sides.to_offset;
        ep_copy_elements(context, &sides.from, &sides.to);
        return NULL;
    }
    const ep_view a = ep_view_of(tensors, step->a.value);
    ep_view result = ep_view_of(tensors, step->y.value);
    if (step->kind == EP_BINARY) {
        const ep_view b = ep_view_of(tensors, step->b.value);
        return finish(tensors, step, &a, &b, &result, step->function == LW_BINARY_ADD ? add : multiply);
    }
    if (step->kind == EP_CONCAT) {
        result.data += start * result.strides[ep_resolve_axis(step->axis, a.shape.rank)];
        result.shape = a.shape;
    }
    if (step->kind == EP_DYNAMIC_QUANTIZE)
        choose_pair(tensors, step);
    return finish(tensors, step, &a, NULL, &result, step->kind == EP_TABLE ? look_up : convert);
}
