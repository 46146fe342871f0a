/* Products and convolutions of floats. Their shapes, commands and packing are those of 8-bit layers, so each
 * step is first put into that form. */
#include "float_steps.h"

static bool has_temporary(const ep_tensors *tensors, const ep_step *step) {
    return ep_has_entry(step, EP_LAYER_PRODUCT) &&
           ep_element_count(ep_shape_at(tensors, step, EP_LAYER_PRODUCT)) > 0;
}

ep_step ep_plain_layer(const ep_step *step) {
    ep_step layer = *step;
    const bool is_conv = step->type == &ep_float_conv_type || step->type == &ep_row_conv_type;
    if (!is_conv && step->type != &ep_float_product_type && step->type != &ep_row_product_type)
        return layer;
    layer.kind = is_conv ? EP_CONV : EP_GEMM;
    layer.type = NULL;
    layer.bias = step->values.at[EP_LAYER_BIAS];
    layer.a = ep_bytes(step->values.at[EP_ENTRY_A]);
    layer.b.value = step->values.at[EP_ENTRY_B];
    layer.y = ep_bytes(step->values.at[EP_ENTRY_Y]);
    return layer;
}

/* Transposing a vector changes nothing. */
static ep_step layer_into(const ep_tensors *tensors, const ep_step *step, int entry) {
    ep_step layer = ep_plain_layer(step);
    layer.transpose_a &= ep_shape_at(tensors, step, EP_ENTRY_A)->rank > 1;
    layer.transpose_b &= ep_shape_at(tensors, step, EP_ENTRY_B)->rank > 1;
    layer.y.value = step->values.at[entry];
    return layer;
}

/* The temporary is empty unless the residual makes the result larger than the product. */
static OrtStatus *infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const bool adds = ep_has_entry(step, EP_LAYER_RESIDUAL);
    const ep_step layer = layer_into(tensors, step, adds ? EP_LAYER_PRODUCT : EP_ENTRY_Y);
    ep_shape *product = &shapes[layer.y.value], *result = &shapes[step->values.at[EP_ENTRY_Y]];
    EP_TRY(ep_infer(tensors, &layer, shapes, &(int64_t){0}));
    if (!adds)
        return NULL;
    EP_TRY(ep_broadcast(step, product, ep_shape_at(tensors, step, EP_LAYER_RESIDUAL), 0, result));
    if (ep_same_shape(product, result) || ep_element_count(result) == 0)
        *product = (ep_shape){.rank = 1};
    return NULL;
}

static bool describe(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    const ep_step layer = layer_into(tensors, step, EP_ENTRY_Y);
    lw_fusion fusion = {.function = step->function};
    if (has_temporary(tensors, step) || !ep_fits_command(tensors, &layer))
        return false;
    if (ep_has_entry(step, EP_LAYER_RESIDUAL)) {
        const ep_view residual =
            ep_spread_at(tensors, step, EP_LAYER_RESIDUAL, &tensors->shapes[layer.y.value]);
        fusion.residual = ep_tensor_in(
            &residual, ep_address_at(tensors, step->values.at[EP_LAYER_RESIDUAL], EP_LAYER_RESIDUAL));
        fusion.sum_params = *(const lw_requant_params *)step->detail;
        ep_arrange_result(tensors, &layer, &fusion.residual);
    }
    ep_describe(tensors, &layer, 0, command);
    memcpy((uint8_t *)&command->block + command->bytes, &fusion, sizeof fusion);
    command->bytes += sizeof fusion;
    return true;
}

_Static_assert(sizeof(lw_fused_conv_command) <= sizeof(ep_command){0}.block, "ep_command is too small");

static lw_tensor matrix_at(const ep_view *view, const int64_t *index) {
    const int outer = view->shape.rank - 2;
    return lw_strided(LW_FP32, ep_address(view, index, outer), 2, view->shape.sizes + outer,
                      view->strides + outer);
}

/* For more axes than a command has. */
static OrtStatus *multiply_each_matrix(const ep_tensors *tensors, const ep_step *layer,
                                       const lw_instruction_call *call) {
    ep_view a = ep_view_of(tensors, layer->a.value), b = ep_view_of(tensors, layer->b.value),
            y = ep_view_of(tensors, layer->y.value);
    if (b.shape.rank == 1) {
        ep_insert_view_axis(&b, 1);
        ep_insert_view_axis(&y, y.shape.rank);
    }
    if (a.shape.rank == 1) {
        ep_insert_view_axis(&a, 0);
        ep_insert_view_axis(&y, y.shape.rank - 1);
    }
    ep_move_view_axis(&a, a.shape.rank - 1 - layer->transpose_a, a.shape.rank - 1);
    ep_move_view_axis(&b, b.shape.rank - 1 - layer->transpose_b, b.shape.rank - 1);
    ep_broadcast_view(&a, &y.shape, 2);
    ep_broadcast_view(&b, &y.shape, 2);
    const lw_tensor bias = layer->bias == NONE ? (lw_tensor){0}
                                               : lw_vector(LW_FP32, tensors->data[layer->bias],
                                                           ep_element_count(&tensors->shapes[layer->bias]));
    int64_t index[EP_MAX_RANK] = {0};
    do {
        const lw_tensor input = matrix_at(&a, index), weights = matrix_at(&b, index),
                        output = matrix_at(&y, index);
        lw_gemm_command block = lw_make_gemm(&input, &weights, &bias, &output);
        if (layer->packed)
            lw_set_packed(&block.weights, layer->packed, layer->packed_bytes);
        block.activation = layer->params.activation;
        block.min = layer->params.min;
        block.max = layer->params.max;
        EP_TRY(ep_execute(layer, call, &block, sizeof block));
    } while (ep_next_index(index, y.shape.sizes, y.shape.rank - 2));
    return NULL;
}

static OrtStatus *run_layer(const ep_tensors *tensors, const ep_step *layer,
                            const lw_instruction_call *call) {
    ep_command command;
    if (ep_fits_command(tensors, layer)) {
        ep_describe(tensors, layer, 0, &command);
        return ep_execute(layer, call, &command.block, command.bytes);
    }
    return layer->kind == EP_GEMM
               ? multiply_each_matrix(tensors, layer, call)
               : ep_fail(
                     ORT_INVALID_ARGUMENT,
                     "%s: the bias does not have one element for each channel, or the padding is too large",
                     layer->name);
}

static double add_and_clamp(const void *detail, const double *in) {
    const lw_requant_params *clamp = detail;
    const float sum = (float)in[0] + (float)in[1];
    return !clamp->activation ? sum : sum < clamp->min ? clamp->min : sum > clamp->max ? clamp->max : sum;
}

/* The command's steps, one by one. */
static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const int product = has_temporary(tensors, step) ? EP_LAYER_PRODUCT : EP_ENTRY_Y;
    const ep_step layer = layer_into(tensors, step, product);
    EP_TRY(run_layer(tensors, &layer, call));
    if (ep_has_entry(step, EP_LAYER_RESIDUAL)) {
        const ep_view result = ep_view_of(tensors, step->values.at[EP_ENTRY_Y]);
        const ep_view addends[] = {ep_spread_at(tensors, step, product, &result.shape),
                                   ep_spread_at(tensors, step, EP_LAYER_RESIDUAL, &result.shape)};
        ep_map(addends, 2, &result, add_and_clamp, step->detail);
    }
    if (!step->function)
        return NULL;
    const lw_tensor result = ep_tensor_at(tensors, step, EP_ENTRY_Y);
    const lw_activation_command block = lw_make_activation(step->function, &result, NULL, &result);
    return ep_execute(step, call, &block, sizeof block);
}

const ep_step_type ep_float_product_type = {.infer = infer, .describe = describe, .run = run};
const ep_step_type ep_float_conv_type = {.infer = infer, .describe = describe, .run = run};
