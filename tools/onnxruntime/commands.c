/* From a step, shapes and addresses to a command. Values keep ONNX's order of axes, and their strides say
 * where the channels lie, so every command is right in either layout. */
#include "step.h"

#include <string.h>

typedef struct writer {
    const ep_graph *graph;
    const ep_slot *slots;
    ep_command *command;
} writer;

/* The views in views.h check a descriptor anew and can fail. These run for every command, on dense ones. */
static void move_axis(lw_tensor *tensor, int from, int to) {
    lw_strided_view *view = &tensor->logical;
    const int64_t size = view->sizes[from], stride = view->strides_bytes[from];
    for (const int step = from < to ? 1 : -1; from != to; from += step) {
        view->sizes[from] = view->sizes[from + step];
        view->strides_bytes[from] = view->strides_bytes[from + step];
    }
    view->sizes[to] = size;
    view->strides_bytes[to] = stride;
}

static int last_axis(const lw_tensor *tensor) {
    return (int)tensor->logical.rank - 1;
}

static void insert_axis(lw_tensor *tensor, int at) {
    tensor->logical.sizes[tensor->logical.rank++] = 1;
    move_axis(tensor, last_axis(tensor), at);
}

static lw_tensor plain_tensor(const writer *with, int value) {
    const ep_slot *slot = &with->slots[value];
    const int rank = slot->shape.rank;
    const bool channels_last = with->graph->values[value].channels_last && rank > 2;
    ep_shape stored = slot->shape;
    for (int i = 1; channels_last && i < rank; i++)
        stored.sizes[i] = slot->shape.sizes[i + 1 < rank ? i + 1 : 1];
    lw_tensor tensor = lw_dense(with->graph->values[value].dtype, slot->data, (uint32_t)rank, stored.sizes);
    if (channels_last)
        move_axis(&tensor, rank - 1, 1);
    return tensor;
}

/* A pair that only the run knows goes by address, so that the scratch does not depend on it. */
static void set_run_time_pair(const writer *with, const ep_operand *operand, lw_tensor *tensor) {
    const void *scale = operand->scale_value == NONE ? NULL : with->slots[operand->scale_value].data;
    const void *zero = operand->zero_point_value == NONE ? NULL : with->slots[operand->zero_point_value].data;
    ep_command *command = with->command;
    const int i = command->pair_count++;
    command->pairs[i].scale = scale ? *(const float *)scale : operand->scale;
    command->pairs[i].zero_point = zero ? ep_integer_at(tensor->dtype, zero, 0) : operand->zero_point;
    lw_set_dynamic_scale(tensor, &command->pairs[i].scale, &command->pairs[i].zero_point);
}

/* `axis` is where the operand's axis of scales has been moved to. */
static void quantize(const writer *with, const ep_operand *operand, int axis, lw_tensor *tensor) {
    if (operand->scales)
        lw_set_axis_scales(tensor, (uint32_t)axis, operand->scales, operand->zero_points);
    else if (!ep_has_fixed_pair(operand))
        set_run_time_pair(with, operand, tensor);
    else if (operand->quantized)
        lw_set_scale(tensor, operand->scale, operand->zero_point);
}

static lw_tensor tensor_of(const writer *with, const ep_operand *operand) {
    lw_tensor tensor = plain_tensor(with, operand->value);
    quantize(with, operand, operand->axis, &tensor);
    return tensor;
}

/* An input, result or residual, with its axes as the step's command wants them. */
static lw_tensor arranged(const writer *with, const ep_step *step, const ep_operand *operand) {
    lw_tensor tensor = tensor_of(with, operand);
    if (step->kind == EP_GEMM && with->slots[step->a.value].shape.rank == 1)
        insert_axis(&tensor, last_axis(&tensor));
    else if (step->kind != EP_GEMM && step->window.first_axis == 2)
        move_axis(&tensor, 1, last_axis(&tensor));
    return tensor;
}

/* Gives a stack of matrices the result's batch axes. */
static void broadcast_batch(lw_tensor *tensor, const lw_tensor *result) {
    while (tensor->logical.rank < result->logical.rank)
        insert_axis(tensor, 0);
    for (int i = 0; i < last_axis(result) - 1; i++)
        if (tensor->logical.sizes[i] == 1) {
            tensor->logical.sizes[i] = result->logical.sizes[i];
            tensor->logical.strides_bytes[i] = 0;
        }
}

static lw_tensor weights_of(const writer *with, const ep_step *step, const lw_tensor *result) {
    lw_tensor weights = plain_tensor(with, step->b.value);
    if (step->kind != EP_GEMM)
        move_axis(&weights, step->kind == EP_CONV ? 1 : 0, last_axis(&weights));
    else if (step->transpose_b)
        move_axis(&weights, 0, 1);
    else if (weights.logical.rank > 2)
        broadcast_batch(&weights, result);
    quantize(with, &step->b, step->kind == EP_GEMM ? last_axis(&weights) : 0, &weights);
    if (step->packed)
        lw_set_packed(&weights, step->packed, step->packed_bytes);
    return weights;
}

/* Fills in a CONV or POOL block, which name these fields alike. */
#define SET_WINDOW(block, window)                                                                            \
    for (int i = 0; i < (window).axes; i++) {                                                                \
        (block).stride[i] = (window).stride[i];                                                              \
        (block).dilation[i] = (window).dilation[i];                                                          \
        ep_pad(&(window), i, (block).input.logical.sizes[1 + i], &(block).pad_before[i],                     \
               &(block).pad_after[i]);                                                                       \
    }

/* Returns the place of a fusion, which the command's size does not include yet. */
static lw_fusion *describe_layer(const writer *with, const ep_step *step, const ep_operand *y) {
    ep_command *command = with->command;
    lw_tensor input = arranged(with, step, &step->a), bias = {0};
    const lw_tensor output = arranged(with, step, y), weights = weights_of(with, step, &output);
    if (step->bias != NONE)
        bias = lw_vector(with->graph->values[step->bias].dtype, with->slots[step->bias].data,
                         ep_element_count(&with->slots[step->bias].shape));
    if (step->kind == EP_GEMM) {
        if (step->transpose_a)
            move_axis(&input, 0, 1);
        broadcast_batch(&input, &output);
        lw_gemm_command *gemm = &command->block.gemm.gemm;
        *gemm = lw_make_gemm(&input, &weights, &bias, &output);
        gemm->activation = step->params.activation;
        gemm->min = step->params.min;
        gemm->max = step->params.max;
        command->bytes = sizeof *gemm;
        return &command->block.gemm.fusion;
    }
    lw_conv_command *conv = &command->block.conv.conv;
    if (step->kind == EP_TRANSPOSED_CONV) {
        lw_transposed_conv_command *transposed = &command->block.transposed_conv;
        *transposed = lw_make_transposed_conv(&input, &weights, &bias, &output);
        memcpy(transposed->output_padding, step->window.output_padding, sizeof transposed->output_padding);
        command->bytes = sizeof *transposed;
    } else {
        *conv = lw_make_conv(&input, &weights, &bias, &output);
        command->bytes = sizeof *conv;
    }
    conv->activation = step->params.activation;
    conv->min = step->params.min;
    conv->max = step->params.max;
    conv->groups = step->groups;
    SET_WINDOW(*conv, step->window)
    return &command->block.conv.fusion;
}

/* ONNX Runtime adds b + a when a is what repeats along the innermost axis, and the two can round differently.
 */
static bool adds_second_first(const writer *with, const ep_step *step) {
    const ep_shape *a = &with->slots[step->a.value].shape, *y = &with->slots[step->y.value].shape;
    for (int i = 1; i <= a->rank; i++)
        if (y->sizes[y->rank - i] != 1)
            return a->sizes[a->rank - i] == 1;
    return true;
}

static lw_tensor table_of(const writer *with, const ep_step *step) {
    return lw_vector(with->graph->values[step->y.value].dtype, step->table, LW_TABLE_BYTES);
}

static void describe_fused(const writer *with, const ep_step *layer, const ep_step *step) {
    lw_fusion *fusion = describe_layer(with, layer, &step->y);
    *fusion = (lw_fusion){.result_scale = layer->y.scale, .result_zero_point = layer->y.zero_point};
    with->command->bytes += sizeof *fusion;
    if (step->kind == EP_TABLE) {
        fusion->table = table_of(with, step);
        return;
    }
    const bool residual_is_a = step->b.value == layer->y.value;
    fusion->residual = arranged(with, layer, residual_is_a ? &step->a : &step->b);
    fusion->residual_first = residual_is_a != adds_second_first(with, step);
    fusion->sum_params = step->params;
}

static void describe_pool(const writer *with, const ep_step *step) {
    const lw_tensor input = arranged(with, step, &step->a), output = arranged(with, step, &step->y);
    lw_pool_command *pool = &with->command->block.pool;
    *pool = lw_make_pool(step->function, &input, &output);
    pool->params = step->params;
    memcpy(pool->window, step->window.kernel, sizeof pool->window);
    SET_WINDOW(*pool, step->window)
    with->command->bytes = sizeof *pool;
}

static void describe_elementwise(const writer *with, const ep_step *step, int64_t start) {
    ep_command *command = with->command;
    const lw_tensor a = tensor_of(with, &step->a);
    lw_tensor y = tensor_of(with, &step->y);
    if (step->kind == EP_BINARY) {
        const lw_tensor b = tensor_of(with, &step->b);
        const bool swap = adds_second_first(with, step);
        command->block.binary = lw_make_binary(step->function, swap ? &b : &a, swap ? &a : &b, &y);
        command->block.binary.params = step->params;
        command->bytes = sizeof command->block.binary;
    } else if (step->kind == EP_TABLE) {
        const lw_tensor table = table_of(with, step);
        command->block.activation = lw_make_activation(LW_FUNCTION_TABLE, &a, &table, &y);
        command->bytes = sizeof command->block.activation;
    } else if (step->kind == EP_DYNAMIC_QUANTIZE) {
        command->block.dynamic_quantize = lw_make_dynamic_quantize(&a, &y);
        command->bytes = sizeof command->block.dynamic_quantize;
    } else {
        if (step->kind == EP_CONCAT) {
            const int axis = step->axis < 0 ? step->axis + (int)y.logical.rank : step->axis;
            y.logical.sizes[axis] = a.logical.sizes[axis];
            y.storage.storage_offset_bytes = a.storage.nbytes ? start * y.logical.strides_bytes[axis] : 0;
        }
        command->block.convert = lw_make_convert(&a, &y);
        command->bytes = sizeof command->block.convert;
    }
}

void ep_describe(const ep_graph *graph, const ep_slot *slots, const ep_step *step, const ep_step *layer,
                 int64_t start, ep_command *command) {
    const writer with = {graph, slots, command};
    command->pair_count = 0;
    if (layer)
        describe_fused(&with, layer, step);
    else if (ep_is_layer(step))
        describe_layer(&with, step, &step->y);
    else if (step->kind == EP_POOL)
        describe_pool(&with, step);
    else
        describe_elementwise(&with, step, start);
}
