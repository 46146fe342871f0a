/* Operators that move elements or interpolate 8-bit ones, and those that are built on them. */
#include "match.h"
#include "view.h"

#include <math.h>
#include <string.h>

/* A constant input, or in older opsets an attribute. The list is empty if the node has neither. */
static bool read_list(ep_match *match, int input, const char *attribute, ep_list *list) {
    const int value = ep_input(match->node, input);
    if (value == NONE)
        return ep_ints(match->graph, match->node, attribute, -INT32_MAX, list);
    const ep_value *found = ep_value_of(match, value);
    const int64_t count = ep_element_count(&found->shape);
    const void *data = ep_constant(match->graph, value);
    if (!data || count > INT64_C(2) * EP_MAX_RANK || (found->dtype != LW_INT64 && found->dtype != LW_INT32))
        return false;
    int64_t *entries = ep_allocate(match->graph, (size_t)count, sizeof *entries);
    for (int64_t i = 0; entries && i < count; i++)
        entries[i] = found->dtype == LW_INT64 ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
    *list = (ep_list){entries, (int)count};
    return entries != NULL;
}

bool ep_read_list(ep_match *match, ep_step *step, int index, int input, const char *attribute) {
    const int value = ep_input(match->node, input);
    if (read_list(match, input, attribute, &step->lists[index]))
        return true;
    step->list_values[index] = 1 + value;
    return ep_need_contents(match, value);
}

bool ep_is_movable(const ep_match *match, int value) {
    return value != NONE && ep_dtype_bytes(ep_value_of(match, value)->dtype) > 0;
}

/* A step on stored values. Among quantized nodes, it follows a table if the match's two pairs differ. */
static ep_step *add_move(ep_match *match, ep_kind kind) {
    ep_operand a = ep_bytes(match->a.value), y = ep_bytes(match->y.value);
    if (match->is_between ? !ep_is_movable(match, a.value) || !ep_is_movable(match, y.value)
                          : !ep_bind_fixed(match, &match->a, &a) || !ep_bind_fixed(match, &match->y, &y) ||
                                ep_value_of(match, a.value)->constant || ep_has_clamp(match) ||
                                !ep_requantize(match, &a, &y))
        return NULL;
    ep_step *step = ep_add_step(match, kind);
    step->is_light = match->is_between;
    step->a = ep_bytes(a.value);
    step->y = ep_bytes(y.value);
    return step;
}

bool ep_read_axis(const ep_match *match, int fallback, ep_step *step) {
    const int64_t axis = ep_int(match->node, "axis", fallback);
    step->axis = (int)axis;
    return axis >= -EP_MAX_RANK && axis <= EP_MAX_RANK;
}

bool ep_match_move(ep_match *match) {
    const ep_node *node = match->node;
    ep_step *step = add_move(match, EP_MOVE);
    if (!step)
        return false;
    switch (step->function) {
    case EP_RESHAPE:
        step->function = ep_int(node, "allowzero", 0) ? EP_RESHAPE_TO_ZERO : EP_RESHAPE;
        return ep_read_list(match, step, 0, 1, "shape");
    case EP_EXPAND:
        return ep_read_list(match, step, 0, 1, "shape");
    case EP_PICK:
        return ep_read_axis(match, 0, step) && read_list(match, 1, "indices", step->lists);
    case EP_COPY:
        return true;
    case EP_FLATTEN:
        return ep_read_axis(match, 1, step);
    case EP_TRANSPOSE:
        return ep_read_list(match, step, 0, 1, "perm");
    case EP_SLICE:
        return ep_read_list(match, step, 0, 1, "starts") && ep_read_list(match, step, 1, 2, "ends") &&
               ep_read_list(match, step, 2, 3, "axes") && ep_read_list(match, step, 3, 4, "steps");
    case EP_DEPTH_TO_SPACE:
        step->function = ep_text_is(node, "mode", "CRD") ? EP_PIXEL_SHUFFLE : EP_DEPTH_TO_SPACE;
        step->parts = (int)ep_int(node, "blocksize", 0);
        return step->parts > 0 && step->parts == ep_int(node, "blocksize", 0);
    default:
        return ep_read_list(match, step, 0, 1, "axes");
    }
}

bool ep_add_identity(ep_match *match) {
    match->a.value = ep_input(match->node, 0);
    match->function = EP_COPY;
    return ep_match_move(match);
}

/* It expands a constant of one element. */
bool ep_match_constant_of_shape(ep_match *match) {
    const uint32_t dtype = ep_value_of(match, match->y.value)->dtype;
    int64_t *element = ep_allocate(match->graph, 1, sizeof *element);
    if (!element ||
        (ep_has(match->node, "value") && !ep_element(match->node, "value", element, ep_dtype_bytes(dtype))))
        return false;
    match->a.value = ep_add_value(match->graph, dtype, (ep_shape){0});
    match->graph->values[match->a.value].constant = true;
    match->graph->values[match->a.value].data = element;
    ep_step *step = add_move(match, EP_MOVE);
    return step && ep_read_list(match, step, 0, 0, "shape");
}

bool ep_match_split(ep_match *match) {
    const ep_node *node = match->node;
    if (node->output_count > 2 * EP_MAX_RANK ||
        ep_int(node, "num_outputs", node->output_count) != node->output_count)
        return false;
    for (int i = 0; i < node->output_count; i++) {
        if (i)
            match->y = (ep_source){node->outputs[i], NONE, NONE, .axis = EP_IMPLIED_AXIS};
        ep_step *step = i && match->qdq && !ep_take_quantize(match, true) ? NULL : add_move(match, EP_MOVE);
        if (!step || !ep_read_axis(match, 0, step) || !ep_read_list(match, step, 0, 1, "split"))
            return false;
        step->part = i;
        step->parts = node->output_count;
    }
    return true;
}

/* The place of an attribute's text among the choices, of which the first is the default, or NONE. */
static int read_choice(const ep_node *node, const char *name, const char *const *choices) {
    for (int i = 0; choices[i]; i++)
        if (ep_text_is(node, name, choices[i]))
            return i;
    return ep_has(node, name) ? NONE : 0;
}

bool ep_match_pad(ep_match *match) {
    static const char *const modes[] = {"constant", "edge", "reflect", NULL};
    const int mode = read_choice(match->node, "mode", modes), given = ep_input(match->node, 2);
    const void *fill = ep_constant(match->graph, given);
    ep_step *step = add_move(match, EP_RESAMPLE);
    ep_operand y;
    if (!step || mode == NONE || !read_list(match, 1, "pads", &step->lists[0]) ||
        !read_list(match, 3, "axes", &step->lists[1]) || !ep_bind_fixed(match, &match->y, &y) ||
        (given != NONE && (!fill || ep_element_count(&ep_value_of(match, given)->shape) != 1)))
        return false;
    for (int i = 0; i < step->lists[0].count; i++)
        if (step->lists[0].at[i] < -INT32_MAX || step->lists[0].at[i] > INT32_MAX)
            return false;
    step->function = EP_PAD_CONSTANT + (uint32_t)mode;
    const float real =
        fill ? (float)ep_load(ep_value_of(match, given)->dtype, fill) : ep_float(match->node, "value", 0);
    return ep_convert_now(lw_vector(LW_FP32, &real, 1), ep_small_tensor(match->graph, &y, &step->fill, 1));
}

/* Models with open sizes compute these in each run. */
static bool read_sizes(ep_match *match, ep_step *step) {
    const int sizes = ep_input(match->node, 3);
    if (sizes == NONE || ep_constant(match->graph, sizes))
        return read_list(match, 3, "sizes", step->lists);
    step->b = ep_bytes(sizes);
    return ep_need_contents(match, sizes);
}

static bool read_factors(ep_match *match, ep_step *step) {
    const int value = ep_input(match->node, 2);
    const float *factors = ep_constant(match->graph, value);
    const int64_t count = factors ? ep_element_count(&ep_value_of(match, value)->shape) : 0;
    if ((value != NONE && !factors) || (count > 0) == (step->lists[0].count > 0 || step->b.value != NONE) ||
        count > EP_MAX_RANK)
        return false;
    for (int64_t i = 0; i < count; i++)
        if (!(factors[i] > 0 && isfinite(factors[i])))
            return false;
    if (count) {
        step->factors = ep_copy(match->graph, factors, (size_t)count * sizeof *factors);
        step->lists[0].count = (int)count;
    }
    return true;
}

bool ep_match_resize(ep_match *match) {
    static const char *const modes[] = {"nearest", "linear", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
    static const char *const grids[] = {"half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners",
                                        NULL};
    const ep_node *node = match->node;
    const int linear = read_choice(node, "mode", modes),
              rounding = read_choice(node, "nearest_mode", roundings),
              grid = read_choice(node, "coordinate_transformation_mode", grids);
    if (linear == NONE || rounding == NONE || grid == NONE || ep_has(node, "axes") ||
        ep_int(node, "antialias", 0) || ep_int(node, "exclude_outside", 0) ||
        read_choice(node, "keep_aspect_ratio_policy", (const char *[]){"stretch", NULL}) == NONE)
        return false;
    ep_step *step = linear ? ep_add_step(match, EP_RESAMPLE) : add_move(match, EP_RESAMPLE);
    if (!step || !read_sizes(match, step) || !read_factors(match, step))
        return false;
    step->function = linear ? EP_LINEAR : EP_NEAREST_HALF_DOWN + (uint32_t)rounding;
    step->grid = (ep_grid)grid;
    return !linear || (step->lists[0].count <= EP_MOST_LINEAR_AXES && !ep_has_clamp(match) &&
                       ep_bind_fixed(match, &match->a, &step->a) &&
                       ep_bind_fixed(match, &match->y, &step->y) && isfinite(step->a.scale / step->y.scale));
}

static ep_step *add_reshape(ep_match *match, uint32_t function, int from, int to, ep_list axes) {
    ep_step *step = ep_add_step(match, EP_MOVE);
    step->function = function;
    step->a = ep_bytes(from);
    step->y = ep_bytes(to);
    step->lists[0] = axes;
    return step;
}

/* A mean over neighbouring axes is a pool between two reshapes. The declared rank only chooses the quicker of
 * two forms. */
bool ep_match_mean(ep_match *match) {
    static const int64_t whole_columns[] = {0, 1};
    ep_list axes;
    ep_operand a, y;
    if (!read_list(match, 1, "axes", &axes) || !axes.count || !ep_bind_fixed(match, &match->a, &a) ||
        !ep_bind_fixed(match, &match->y, &y))
        return false;
    int64_t first = axes.at[0];
    for (int i = 0; i < axes.count; i++)
        first = axes.at[i] < first ? axes.at[i] : first;
    if (first < -EP_MAX_RANK || first >= EP_MAX_RANK || (first < 0 && first + axes.count > 0))
        return false;
    for (int64_t axis = first; axis < first + axes.count; axis++) {
        bool listed = false;
        for (int i = 0; i < axes.count; i++)
            listed |= axes.at[i] == axis;
        if (!listed)
            return false;
    }
    const int rank = ep_value_of(match, a.value)->shape.rank;
    const bool trail = first + axes.count == 0 || first + axes.count == rank || (rank == NONE && first == 2);
    const int folded = ep_add_bytes(match, a.value), pooled = ep_add_bytes(match, y.value);
    add_reshape(match, trail ? EP_FOLD_PLANES : EP_FOLD_PIXELS, a.value, folded, axes)->axis = (int)first;

    ep_step *pool = ep_add_step(match, EP_POOL);
    pool->window = (ep_window){.first_axis = trail ? 2 : 1, .kernel = {whole_columns, trail ? 2 : 0}};
    pool->a = a;
    pool->a.value = folded;
    if (!ep_bind_result(match, pool))
        return false;
    pool->y.value = pooled;

    const uint32_t unfold = ep_int(match->node, "keepdims", 1) ? EP_UNFOLD_KEEPING : EP_UNFOLD;
    add_reshape(match, unfold, pooled, y.value, axes)->b = ep_bytes(a.value);
    return true;
}

/* Before opset 13, the axes from `axis` on count as one. */
bool ep_match_softmax(ep_match *match) {
    ep_step *step = ep_add_step(match, EP_SOFTMAX);
    int since = 0;
    if (!ep_succeeds(ort->Node_GetSinceVersion(match->node->handle, &since)))
        return false;
    const bool flattens = ep_int(match->node, "opset", since) < 13;
    if (!ep_read_axis(match, flattens ? 1 : -1, step) || ep_has_clamp(match) ||
        !ep_bind_fixed(match, &match->a, &step->a) || !ep_bind_fixed(match, &match->y, &step->y))
        return false;
    if (!flattens || step->axis == -1)
        return true;
    ep_step softmax = *step;
    match->steps->count--;
    softmax.a.value = ep_add_bytes(match, match->a.value);
    softmax.y.value = ep_add_bytes(match, match->y.value);
    add_reshape(match, EP_FLATTEN, match->a.value, softmax.a.value, (ep_list){0})->axis = softmax.axis;
    step = ep_add_step(match, EP_SOFTMAX);
    step->a = softmax.a;
    step->y = softmax.y;
    step->axis = -1;
    add_reshape(match, EP_UNFOLD, softmax.y.value, match->y.value, (ep_list){0})->b =
        ep_bytes(match->a.value);
    return true;
}
