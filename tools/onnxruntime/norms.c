/* Layer and RMS norms. */
#include "float_steps.h"

#include <math.h>
#include <stdlib.h>

/* The sum's shape as [outer, normalized, inner]. */
typedef struct rows {
    ep_shape sum;
    int axis, end; /* The normalized axes. */
    int64_t outer, size, inner;
} rows;

static OrtStatus *widen(const ep_tensors *tensors, const ep_step *step, int entry, ep_shape *shape) {
    ep_shape before;
    ep_copy_shape(&before, shape);
    return ep_has_entry(step, entry)
               ? ep_broadcast(step, &before, ep_shape_at(tensors, step, entry), 0, shape)
               : NULL;
}

static OrtStatus *find_rows(const ep_tensors *tensors, const ep_step *step, rows *found) {
    const ep_norm *norm = step->detail;
    ep_copy_shape(&found->sum, ep_shape_at(tensors, step, EP_NORM_INPUT));
    EP_TRY(widen(tensors, step, EP_NORM_RESIDUAL, &found->sum));
    EP_TRY(widen(tensors, step, EP_NORM_BIAS, &found->sum));
    found->axis = ep_resolve_axis(norm->axis, found->sum.rank);
    if (found->axis == NONE)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has no axis %lld", step->name,
                       (long long)norm->axis);
    found->end = norm->one_axis ? found->axis + 1 : found->sum.rank;
    found->outer = found->size = found->inner = ep_element_count(&found->sum) > 0;
    for (int i = 0; i < found->sum.rank; i++)
        *(i < found->axis  ? &found->outer
          : i < found->end ? &found->size
                           : &found->inner) *= found->sum.sizes[i];
    return NULL;
}

/* Whether an entry is absent, or has one element for each of a row. It may be flat, as ONNX Runtime allows.
 */
static bool is_row(const ep_tensors *tensors, const ep_step *step, int entry, const rows *found) {
    if (!ep_has_entry(step, entry))
        return true;
    const ep_shape *shape = ep_shape_at(tensors, step, entry);
    for (int i = 1; shape->rank > 1 && i <= found->sum.rank - found->axis; i++)
        if ((i <= shape->rank ? shape->sizes[shape->rank - i] : 1) != found->sum.sizes[found->sum.rank - i])
            return false;
    return found->end == found->sum.rank && shape->rank <= found->sum.rank &&
           ep_element_count(shape) == found->size;
}

static OrtStatus *infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    rows found;
    EP_TRY(find_rows(tensors, step, &found));
    ep_shape *result = &shapes[step->values.at[EP_NORM_RESULT]];
    ep_copy_shape(result, &found.sum);
    if (ep_has_entry(step, EP_NORM_SUM))
        ep_copy_shape(&shapes[step->values.at[EP_NORM_SUM]], &found.sum);
    for (int entry = EP_NORM_GAIN; entry <= EP_NORM_BETA; entry++)
        if (!is_row(tensors, step, entry, &found))
            EP_TRY(widen(tensors, step, entry, result));
    return NULL;
}

/* An entry with the sum's axes, of which the normalized ones are joined. */
static bool describe_rows(const ep_tensors *tensors, const ep_step *step, int entry, const rows *found,
                          lw_tensor *tensor) {
    if (!ep_has_entry(step, entry))
        return true;
    ep_view view;
    ep_shape shape;
    ep_set_view(&view, tensors, step->values.at[entry]);
    ep_broadcast_view(&view, &found->sum, 0);
    ep_copy_shape(&shape, &found->sum);
    shape.rank = found->axis + 1;
    shape.sizes[found->axis] = found->size;
    if (shape.rank > LW_MAX_RANK || !ep_reshape_view(&view, &shape))
        return false;
    ep_set_tensor(tensor, &view, ep_address_at(tensors, step->values.at[entry], entry));
    return true;
}

static bool describe_row(const ep_tensors *tensors, const ep_step *step, int entry, const rows *found,
                         lw_tensor *tensor) {
    return !ep_has_entry(step, entry) ||
           (is_row(tensors, step, entry, found) &&
            ep_reshaped_at(tensors, step, entry, &(ep_shape){1, {found->size}}, tensor));
}

static bool describe(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    const ep_norm *norm = step->detail;
    const lw_tensor absent = {0};
    lw_norm_command block = lw_make_norm(norm->kind, &absent, NULL, norm->epsilon, &absent);
    rows found;
    if (!ep_succeeds(find_rows(tensors, step, &found)) || found.end != found.sum.rank ||
        !describe_rows(tensors, step, EP_NORM_INPUT, &found, &block.input) ||
        !describe_rows(tensors, step, EP_NORM_RESIDUAL, &found, &block.residual) ||
        !describe_row(tensors, step, EP_NORM_BIAS, &found, &block.bias) ||
        !describe_row(tensors, step, EP_NORM_GAIN, &found, &block.gain) ||
        !describe_row(tensors, step, EP_NORM_BETA, &found, &block.beta) ||
        !describe_rows(tensors, step, EP_NORM_RESULT, &found, &block.output) ||
        !describe_rows(tensors, step, EP_NORM_SUM, &found, &block.sum))
        return false;
    EP_SET_COMMAND(command, block);
    return true;
}

/* The general path has the command's bits. Multiplying by 1 and adding -0 change nothing. */

static double add_three(const void *detail, const double *in) {
    (void)detail;
    return (float)in[0] + (float)in[1] + (float)in[2];
}

static double scale_and_shift(const void *detail, const double *in) {
    (void)detail;
    return fmaf((float)in[0], (float)in[1], (float)in[2]);
}

static ep_view view_or(const ep_tensors *tensors, const ep_step *step, int entry, const float *neutral,
                       const rows *found, const ep_shape *shape) {
    ep_view view = ep_has_entry(step, entry) ? ep_view_of(tensors, step->values.at[entry])
                                             : ep_dense_view(LW_FP32, neutral, &(ep_shape){0});
    if (entry >= EP_NORM_GAIN && ep_has_entry(step, entry) && is_row(tensors, step, entry, found)) {
        ep_shape row = found->sum;
        for (int i = 0; i < found->axis; i++)
            row.sizes[i] = 1;
        view = ep_dense_view(LW_FP32, view.data, &row);
    }
    ep_broadcast_view(&view, shape, 0);
    return view;
}

static OrtStatus *run_in(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call,
                         const rows *found, float *room) {
    static const float one = 1, zero = -0.0F;
    const ep_norm *norm = step->detail;
    const ep_view result = ep_view_of(tensors, step->values.at[EP_NORM_RESULT]);
    ep_view views[3], sum = ep_dense_view(LW_FP32, room, &found->sum);
    for (int entry = EP_NORM_INPUT; entry <= EP_NORM_BIAS; entry++)
        views[entry] = view_or(tensors, step, entry, &zero, found, &found->sum);
    ep_map(views, 3, &sum, add_three, NULL);
    if (ep_has_entry(step, EP_NORM_SUM)) {
        const ep_view kept = ep_view_of(tensors, step->values.at[EP_NORM_SUM]);
        ep_map(views, 3, &kept, add_three, NULL);
    }
    const int64_t step_bytes = found->inner * (int64_t)sizeof *room;
    const lw_tensor all = lw_strided(LW_FP32, room, 3, (int64_t[]){found->outer, found->inner, found->size},
                                     (int64_t[]){found->size * step_bytes, sizeof *room, step_bytes});
    const lw_norm_command block = lw_make_norm(norm->kind, &all, NULL, norm->epsilon, &all);
    EP_TRY(ep_execute(step, call, &block, sizeof block));
    ep_broadcast_view(&sum, &result.shape, 0);
    views[0] = sum;
    views[1] = view_or(tensors, step, EP_NORM_GAIN, &one, found, &result.shape);
    views[2] = view_or(tensors, step, EP_NORM_BETA, &zero, found, &result.shape);
    ep_map(views, 3, &result, scale_and_shift, NULL);
    return NULL;
}

static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    rows found;
    EP_TRY(find_rows(tensors, step, &found));
    const int64_t count = ep_element_count(&found.sum);
    float *room = malloc((size_t)(count > 0 ? count : 1) * sizeof *room);
    OrtStatus *status = room ? run_in(tensors, step, call, &found, room) : ep_no_memory();
    free(room);
    return status;
}

const ep_step_type ep_norm_type = {
    .infer = infer, .describe = describe, .run = run, .has_twins = true, .detail_bytes = sizeof(ep_norm)};
