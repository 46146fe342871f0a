/* From a step, shapes and addresses to a command. Values keep ONNX's order of axes, and their strides say
 * where the channels lie, so every command is right in either layout. */
#include "view.h"

#include <string.h>

typedef struct writer {
    const ep_tensors *tensors;
    const ep_step *step;
    ep_command *command;
} writer;

static const ep_shape *shape_of(const writer *with, int value) {
    return &with->tensors->shapes[value];
}

static uint32_t dtype_of(const writer *with, int value) {
    return with->tensors->graph->values[value].dtype;
}

/* Of a value's first element. */
static uint64_t address_of(const writer *with, int value) {
    if (with->tensors->data)
        return (uintptr_t)with->tensors->data[value];
    const ep_values values = ep_list_values(with->step);
    int entry = 0;
    while (values.at[entry] != value)
        entry++;
    return ep_address_at(with->tensors, value, entry);
}

/* Unlike the functions of views.h, these check nothing and cannot fail. */
static void move_axis(lw_tensor *tensor, int from, int to) {
    ep_move_entry(tensor->logical.sizes, from, to);
    ep_move_entry(tensor->logical.strides_bytes, from, to);
}

static int last_axis(const lw_tensor *tensor) {
    return (int)tensor->logical.rank - 1;
}

static void insert_axis(lw_tensor *tensor, int at) {
    tensor->logical.sizes[tensor->logical.rank++] = 1;
    move_axis(tensor, last_axis(tensor), at);
}

/* A descriptor has 408 bytes, so these write it in its place. */
static void set_plain(const writer *with, int value, lw_tensor *tensor) {
    ep_view view;
    ep_set_view(&view, with->tensors, value);
    ep_set_tensor(tensor, &view, address_of(with, value));
}

static int64_t count_of(const writer *with, int value) {
    return ep_element_count(shape_of(with, value));
}

/* Pairs that only a run knows lie where ep_write_pairs puts them. */
static void set_run_time_pairs(const writer *with, const ep_operand *operand, int axis, lw_tensor *tensor) {
    const uint64_t count = (uint64_t)ep_pair_count(with->tensors, operand),
                   scales =
                       (with->tensors->data ? (uintptr_t)with->tensors->pairs : LW_BUFFER(EP_STEP_VALUES)) +
                       ep_pairs_offset(with->tensors, with->step, operand);
    tensor->quant = (lw_quant){.scheme = count > 1 ? LW_QUANT_PER_AXIS : LW_QUANT_PER_TENSOR,
                               .quant_axis = count > 1 ? (uint32_t)axis : 0,
                               .scale_addr = scales,
                               .zero_point_addr = scales + count * sizeof(float),
                               .param_count = (uint32_t)count};
}

/* `axis` is where the operand's axis of scales has been moved to. */
static void quantize(const writer *with, const ep_operand *operand, int axis, lw_tensor *tensor) {
    if (!operand->quantized)
        return;
    if (!operand->fixed)
        set_run_time_pairs(with, operand, axis, tensor);
    else if (operand->scales)
        lw_set_axis_scales(tensor, (uint32_t)axis, operand->scales, operand->zero_points);
    else
        lw_set_scale(tensor, operand->scale, operand->zero_point);
}

static void set_operand(const writer *with, const ep_operand *operand, lw_tensor *tensor) {
    set_plain(with, operand->value, tensor);
    quantize(with, operand, ep_resolve_axis(operand->axis, (int)tensor->logical.rank), tensor);
}

static void arrange_input(const ep_tensors *tensors, const ep_step *step, lw_tensor *tensor) {
    if (step->kind == EP_GEMM && tensors->shapes[step->a.value].rank == 1)
        insert_axis(tensor, last_axis(tensor));
    if (step->window.first_axis == 2)
        move_axis(tensor, 1, last_axis(tensor));
}

void ep_arrange_result(const ep_tensors *tensors, const ep_step *step, lw_tensor *tensor) {
    if (step->kind == EP_GEMM && tensors->shapes[step->b.value].rank == 1)
        insert_axis(tensor, last_axis(tensor) + 1);
    arrange_input(tensors, step, tensor);
}

/* An input or result, with its axes as the step's command wants them. */
static void set_arranged(const writer *with, const ep_step *step, const ep_operand *operand,
                         lw_tensor *tensor) {
    set_operand(with, operand, tensor);
    if (operand == &step->a)
        arrange_input(with->tensors, step, tensor);
    else
        ep_arrange_result(with->tensors, step, tensor);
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

static void set_weights(const writer *with, const ep_step *step, const lw_tensor *result,
                        lw_tensor *weights) {
    set_plain(with, step->b.value, weights);
    if (step->transpose_b)
        move_axis(weights, last_axis(weights) - 1, last_axis(weights));
    if (step->kind != EP_GEMM)
        move_axis(weights, step->kind == EP_CONV ? 1 : 0, last_axis(weights));
    else if (weights->logical.rank == 1)
        insert_axis(weights, 1);
    else if (weights->logical.rank > 2)
        broadcast_batch(weights, result);
    quantize(with, &step->b, step->kind == EP_GEMM ? last_axis(weights) : 0, weights);
    if (step->packed)
        lw_set_packed(weights, step->packed, step->packed_bytes);
}

/* Fills in a CONV or POOL block, which name these fields alike. */
#define SET_WINDOW(block, step)                                                                              \
    for (int i = 0; i < last_axis(&(block).input) - 1; i++) {                                                \
        const ep_axis axis = ep_window_axis(step, with->tensors->shapes, i);                                 \
        (block).stride[i] = (uint32_t)axis.stride;                                                           \
        (block).dilation[i] = (uint32_t)axis.dilation;                                                       \
        (block).pad_before[i] = (uint32_t)axis.before;                                                       \
        (block).pad_after[i] = (uint32_t)(axis.after + axis.overhang);                                       \
    }

static void describe_layer(const writer *with, const ep_step *step) {
    ep_command *command = with->command;
    lw_gemm_command *layer = &command->block.gemm; /* The other blocks start with the same fields. */
    lw_conv_command *conv = &command->block.conv;
    lw_transposed_conv_command *transposed = &command->block.transposed_conv;
    if (step->kind == EP_GEMM) {
        *layer = lw_make_gemm(NULL, NULL, NULL, NULL);
        command->bytes = sizeof *layer;
    } else if (step->kind == EP_CONV) {
        *conv = lw_make_conv(NULL, NULL, NULL, NULL);
        command->bytes = sizeof *conv;
    } else {
        *transposed = lw_make_transposed_conv(NULL, NULL, NULL, NULL);
        for (int i = 0; i < step->window.output_padding.count; i++)
            transposed->output_padding[i] = (uint32_t)step->window.output_padding.at[i];
        command->bytes = sizeof *transposed;
    }
    set_arranged(with, step, &step->a, &layer->input);
    set_arranged(with, step, &step->y, &layer->output);
    set_weights(with, step, &layer->output, &layer->weights);
    if (step->bias != NONE) {
        layer->bias = lw_vector(dtype_of(with, step->bias), NULL, count_of(with, step->bias));
        layer->bias.storage.addr = address_of(with, step->bias);
    }
    layer->activation = step->params.activation;
    layer->min = step->params.min;
    layer->max = step->params.max;
    if (step->kind == EP_GEMM) {
        if (step->transpose_a)
            move_axis(&layer->input, last_axis(&layer->input) - 1, last_axis(&layer->input));
        broadcast_batch(&layer->input, &layer->output);
        return;
    }
    conv->groups = step->groups;
    SET_WINDOW(*conv, step)
}

static void describe_pool(const writer *with, const ep_step *step) {
    lw_tensor input, output;
    set_arranged(with, step, &step->a, &input);
    set_arranged(with, step, &step->y, &output);
    lw_pool_command *pool = &with->command->block.pool;
    *pool = lw_make_pool(step->function, &input, &output);
    pool->params = step->params;
    SET_WINDOW(*pool, step)
    bool pads = false;
    for (int i = 0; i < step->window.kernel.count; i++) {
        const ep_axis axis = ep_window_axis(step, with->tensors->shapes, i);
        pool->window[i] = (uint32_t)axis.kernel;
        pads |= axis.before || axis.after;
    }
    /* The command's padding includes the overhang, which no average counts. */
    if (step->function == LW_POOL_AVERAGE_PADDED && !pads)
        pool->function = LW_POOL_AVERAGE;
    with->command->bytes = sizeof *pool;
}

static void describe_elementwise(const writer *with, const ep_step *step, int64_t start) {
    ep_command *command = with->command;
    lw_tensor a, b, y;
    set_operand(with, &step->a, &a);
    set_operand(with, &step->y, &y);
    if (step->kind == EP_BINARY) {
        set_operand(with, &step->b, &b);
        const bool swap = ep_adds_second_first(with->tensors->shapes, step);
        command->block.binary = lw_make_binary(step->function, swap ? &b : &a, swap ? &a : &b, &y);
        command->block.binary.params = step->params;
        command->bytes = sizeof command->block.binary;
    } else if (step->kind == EP_TABLE) {
        const lw_tensor table =
            lw_vector(y.dtype, ep_table(step, count_of(with, step->y.value) == 1), LW_TABLE_BYTES);
        while (a.logical.rank < y.logical.rank)
            insert_axis(&a, 0);
        command->block.activation = lw_make_activation(LW_FUNCTION_TABLE, &a, &table, &y);
        command->bytes = sizeof command->block.activation;
    } else if (step->kind == EP_DYNAMIC_QUANTIZE) {
        command->block.dynamic_quantize = lw_make_dynamic_quantize(&a, &y);
        command->bytes = sizeof command->block.dynamic_quantize;
    } else {
        if (step->kind == EP_CONCAT) {
            const int axis = ep_resolve_axis(step->axis, (int)y.logical.rank);
            y.logical.sizes[axis] = a.logical.sizes[axis];
            y.storage.storage_offset_bytes = start * y.logical.strides_bytes[axis];
        }
        command->block.convert = lw_make_convert(&a, &y);
        command->bytes = sizeof command->block.convert;
    }
}

static void describe_copy(const writer *with, const ep_step *step, int64_t start) {
    ep_sides sides;
    ep_view_copy(with->tensors, step, start, &sides);
    with->command->block.convert =
        ep_make_copy(&sides.from, address_of(with, step->a.value) + (uint64_t)sides.from_offset, &sides.to,
                     address_of(with, step->y.value) + (uint64_t)sides.to_offset);
    with->command->bytes = sizeof with->command->block.convert;
}

void ep_describe(const ep_tensors *tensors, const ep_step *step, int64_t start, ep_command *command) {
    const writer with = {tensors, step, command};
    if (ep_is_layer(step))
        describe_layer(&with, step);
    else if (step->kind == EP_POOL)
        describe_pool(&with, step);
    else if (ep_is_copy(step))
        describe_copy(&with, step, start);
    else
        describe_elementwise(&with, step, start);
}
