/* The option `quantize_by_row`. Dynamic quantization finds one range for a whole tensor, which ties each
 * row's result to the rest of the batch. Here a product's input gets a range for each row, and a
 * convolution's one for each image. */
#include "float_steps.h"
#include "fusions.h"

enum { INPUT, BYTES, SCALES, ZEROS };
enum { BY_ROW = 1, BY_IMAGE };

/* A layer's entries for its input's pairs, where a step of quantized nodes has them too. */
enum { LAYER_SCALES = EP_ENTRY_A - 2, LAYER_ZEROS };

static ep_shape as_rows(const ep_tensors *tensors, const ep_step *step) {
    const ep_shape *shape = ep_shape_at(tensors, step, INPUT);
    const int64_t count = ep_element_count(shape);
    if (count == 0 || shape->rank == 0)
        return (ep_shape){2, {count, 1}};
    const int64_t rows = step->function == BY_ROW ? count / shape->sizes[shape->rank - 1] : shape->sizes[0];
    return (ep_shape){2, {rows, count / rows}};
}

static OrtStatus *infer_quantization(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    ep_copy_shape(&shapes[step->values.at[BYTES]], ep_shape_at(tensors, step, INPUT));
    shapes[step->values.at[SCALES]] = shapes[step->values.at[ZEROS]] =
        (ep_shape){1, {*as_rows(tensors, step).sizes}};
    return NULL;
}

static void set_pairs(const ep_tensors *tensors, const ep_step *step, int scales, lw_tensor *tensor) {
    lw_set_row_scales(tensor, NULL, NULL);
    tensor->quant.scale_addr = ep_address_at(tensors, step->values.at[scales], scales);
    tensor->quant.zero_point_addr = ep_address_at(tensors, step->values.at[scales + 1], scales + 1);
}

static bool describe_quantization(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    const ep_shape rows = as_rows(tensors, step);
    lw_tensor input, output;
    ep_reshaped_at(tensors, step, INPUT, &rows, &input);
    ep_reshaped_at(tensors, step, BYTES, &rows, &output);
    set_pairs(tensors, step, SCALES, &output);
    const lw_dynamic_quantize_command block = lw_make_dynamic_quantize(&input, &output);
    EP_SET_COMMAND(command, block);
    return true;
}

static const ep_step_type quantization_type = {.infer = infer_quantization,
                                               .describe = describe_quantization};

static OrtStatus *infer_layer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_step layer = ep_plain_layer(step);
    return ep_infer(tensors, &layer, shapes, &(int64_t){0});
}

/* The command for an input with a scale of 1. */
static bool describe_unscaled(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    const ep_step layer = ep_plain_layer(step);
    if (!ep_fits_command(tensors, &layer))
        return false;
    ep_describe(tensors, &layer, 0, command);
    return true;
}

/* An input without columns has no pairs, and any scale gives its sums of 0. */
static bool describe_product(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    if (!describe_unscaled(tensors, step, command))
        return false;
    if (ep_element_count(ep_shape_at(tensors, step, EP_ENTRY_A)))
        set_pairs(tensors, step, LAYER_SCALES, &command->block.gemm.input);
    return true;
}

static void keep_one_image(lw_tensor *tensor, int64_t image) {
    tensor->logical.sizes[0] = 1;
    tensor->storage.storage_offset_bytes += image * tensor->logical.strides_bytes[0];
}

static OrtStatus *convolve_each_image(const ep_tensors *tensors, const ep_step *step,
                                      const lw_instruction_call *call) {
    const float *scales = ep_data_at(tensors, step, LAYER_SCALES);
    const int32_t *zeros = ep_data_at(tensors, step, LAYER_ZEROS);
    ep_command command;
    if (!describe_unscaled(tensors, step, &command))
        return ep_fail(ORT_NOT_IMPLEMENTED, "%s: with quantize_by_row, no command takes these shapes",
                       step->name);
    for (int64_t image = 0; image < ep_shape_at(tensors, step, EP_ENTRY_Y)->sizes[0]; image++) {
        lw_conv_command block = command.block.conv;
        keep_one_image(&block.input, image);
        keep_one_image(&block.output, image);
        if (ep_element_count(ep_shape_at(tensors, step, EP_ENTRY_A)))
            lw_set_scale(&block.input, scales[image], zeros[image]);
        EP_TRY(ep_execute(step, call, &block, sizeof block));
    }
    return NULL;
}

const ep_step_type ep_row_product_type = {.infer = infer_layer, .describe = describe_product};
const ep_step_type ep_row_conv_type = {.infer = infer_layer, .run = convolve_each_image};

/* How a step lets a quantization be cut, if it reads all three of its results as a layer's input. Otherwise
 * 0. The weights' pairs must be constant, and one command must do all up to the floats. */
static uint32_t cut_for(const ep_graph *graph, const ep_step *step, const ep_step *quantization) {
    const ep_operand *a = &step->a, *given = &quantization->y;
    if ((step->kind != EP_GEMM && step->kind != EP_CONV) || a->value != given->value ||
        a->scale_value != given->scale_value || a->zero_point_value != given->zero_point_value ||
        a->factor != 1 || step->transpose_a || !step->b.fixed || step->y.scale_value != NONE ||
        graph->values[step->y.value].dtype != LW_FP32 ||
        (step->kind == EP_GEMM && graph->values[step->b.value].shape.rank != 2))
        return 0;
    return step->kind == EP_GEMM ? BY_ROW : BY_IMAGE;
}

static OrtStatus *refuse(const ep_step *quantization, const char *reader) {
    return ep_fail(
        ORT_NOT_IMPLEMENTED,
        "%s cannot be quantized by row, since %s wants one scale for the tensor: leave out the option"
        " quantize_by_row",
        quantization->name, reader);
}

static void retype_layer(ep_step *step) {
    ep_values values = ep_list_values(step);
    values.at[EP_ENTRY_B - 2] = values.at[EP_ENTRY_B - 1] = NONE;
    step->values = values;
    step->type = step->kind == EP_GEMM ? &ep_row_product_type : &ep_row_conv_type;
    step->kind = EP_TYPED;
    step->dense_rows = 1U << EP_ENTRY_A | 1U << EP_ENTRY_Y;
    step->unread = step->packs ? 1U << EP_ENTRY_B : 0;
    step->a = step->y = ep_bytes(NONE);
    step->b.value = step->bias = NONE;
}

static void retype_quantization(ep_graph *graph, ep_step *step) {
    const ep_operand *y = &step->y;
    graph->values[y->zero_point_value].dtype = LW_INT32;
    step->values =
        (ep_values){ZEROS + 1, BYTES, {step->a.value, y->value, y->scale_value, y->zero_point_value}};
    step->type = &quantization_type;
    step->kind = EP_TYPED;
    step->a = step->y = ep_bytes(NONE);
}

/* `makers` has, for each result of a quantization, 1 + the index of that step. */
static OrtStatus *retype_steps(ep_group *group, int *makers) {
    ep_step *const steps = group->steps.at, *const end = steps + group->steps.count;
    for (ep_step *step = steps; step < end; step++) {
        const ep_values values = ep_list_values(step);
        const bool quantizes = step->kind == EP_DYNAMIC_QUANTIZE;
        bool is_cut = false;
        for (int i = 0; i < values.first_result; i++) {
            if (values.at[i] == NONE || !makers[values.at[i]])
                continue;
            ep_step *maker = &steps[makers[values.at[i]] - 1];
            const uint32_t cut =
                i >= LAYER_SCALES && i <= EP_ENTRY_A ? cut_for(&group->graph, step, maker) : 0;
            if (!cut || (maker->function && maker->function != cut))
                return refuse(maker, step->name);
            maker->function = cut;
            is_cut = true;
        }
        if (is_cut)
            retype_layer(step);
        for (int i = EP_ENTRY_Y - 2; quantizes && i <= EP_ENTRY_Y; i++) {
            if (!ep_is_internal(group, values.at[i]))
                return refuse(step, "an output, or a node of ONNX Runtime's,");
            makers[values.at[i]] = (int)(step - steps) + 1;
        }
    }
    for (ep_step *step = steps; step < end; step++)
        if (step->kind == EP_DYNAMIC_QUANTIZE)
            retype_quantization(&group->graph, step);
    return NULL;
}

OrtStatus *ep_quantize_by_row(ep_group *group) {
    int *makers = ep_allocate_passing(&group->graph, (size_t)group->graph.value_count, sizeof *makers);
    return makers ? retype_steps(group, makers) : ep_no_memory();
}
