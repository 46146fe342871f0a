/* The library's functions of each element, its gate and its softmax, on floats. */
#include "float_steps.h"

static bool describe_function(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    const lw_tensor input = ep_tensor_at(tensors, step, 0), output = ep_tensor_at(tensors, step, 1);
    const lw_activation_command block = lw_make_activation(step->function, &input, NULL, &output);
    EP_SET_COMMAND(command, block);
    return true;
}

const ep_step_type ep_function_type = {
    .infer = ep_infer_like_input, .describe = describe_function, .has_twins = true};

enum { GATE, UP, GATED, GATE_VALUES };

static OrtStatus *infer_gated(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    return ep_broadcast(step, ep_shape_at(tensors, step, GATE), ep_shape_at(tensors, step, UP), 0,
                        &shapes[step->values.at[GATED]]);
}

/* The command for one index of the first `outer` axes. */
static lw_gated_command gate_at(const ep_tensors *tensors, const ep_step *step, const int64_t *index,
                                int outer) {
    lw_tensor parts[GATE_VALUES];
    for (int entry = 0; entry < GATE_VALUES; entry++) {
        ep_view view = ep_spread_at(tensors, step, entry, ep_shape_at(tensors, step, GATED));
        uint64_t address = ep_address_at(tensors, step->values.at[entry], entry);
        for (int i = 0; i < outer; i++, view.shape.rank--) {
            address += (uint64_t)(index[i] * view.strides[0]);
            ep_move_view_axis(&view, 0, view.shape.rank - 1);
        }
        parts[entry] = ep_tensor_in(&view, address);
    }
    return lw_make_gated(step->function, &parts[GATE], &parts[UP], &parts[GATED]);
}

static bool describe_gated(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    if (ep_shape_at(tensors, step, GATED)->rank > LW_MAX_RANK)
        return false;
    const lw_gated_command block = gate_at(tensors, step, NULL, 0);
    EP_SET_COMMAND(command, block);
    return true;
}

static OrtStatus *run_gated(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const ep_shape *shape = ep_shape_at(tensors, step, GATED);
    const int outer = shape->rank > LW_MAX_RANK ? shape->rank - LW_MAX_RANK : 0;
    int64_t index[EP_MAX_RANK] = {0};
    do {
        const lw_gated_command block = gate_at(tensors, step, index, outer);
        EP_TRY(ep_execute(step, call, &block, sizeof block));
    } while (ep_next_index(index, shape->sizes, outer));
    return NULL;
}

const ep_step_type ep_gated_type = {
    .infer = infer_gated, .describe = describe_gated, .run = run_gated, .has_twins = true};

static OrtStatus *infer_softmax(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_shape *shape = ep_shape_at(tensors, step, 0);
    if (ep_resolve_axis(step->axis, shape->rank) == NONE && ep_element_count(shape))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has no axis %d", step->name, step->axis);
    return ep_infer_like_input(tensors, step, shapes);
}

static bool describe_softmax(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    const ep_shape *shape = ep_shape_at(tensors, step, 0);
    const int axis = ep_resolve_axis(step->axis, shape->rank);
    ep_shape rows = {3, {1, 1, 1}};
    for (int i = 0; i < shape->rank; i++)
        rows.sizes[i < axis                                           ? 0
                   : i == axis || step->type == &ep_flat_softmax_type ? 1
                                                                      : 2] *= shape->sizes[i];
    rows.rank -= rows.sizes[2] == 1;
    lw_tensor input, output;
    if (!ep_reshaped_at(tensors, step, 0, &rows, &input) || !ep_reshaped_at(tensors, step, 1, &rows, &output))
        return false;
    lw_softmax_command block = lw_make_softmax(&input, &output);
    block.axis_from_last = (uint32_t)rows.rank - 2;
    EP_SET_COMMAND(command, block);
    return true;
}

const ep_step_type ep_softmax_type = {
    .infer = infer_softmax, .describe = describe_softmax, .has_twins = true};
const ep_step_type ep_flat_softmax_type = {
    .infer = infer_softmax, .describe = describe_softmax, .has_twins = true};
