#include "tests/support/layer/layer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

layer_shape gemm_shape(int64_t m, int64_t n, int64_t k) {
    return (layer_shape){.batch_rank = 1, .batch = {m}, .groups = 1, .inputs = k, .outputs = n};
}

int64_t window_outputs(const window *axis) {
    const int64_t room = axis->size + axis->before + axis->after - axis->dilation * (axis->kernel - 1) - 1;
    return room < 0 ? 0 : room / axis->stride + 1;
}

int64_t shape_channels(const layer_shape *shape) {
    return shape->groups * shape->outputs;
}

int64_t shape_taps(const layer_shape *shape) {
    int64_t taps = 1;
    for (uint32_t i = 0; i < shape->spatial_rank; i++)
        taps *= shape->axes[i].kernel;
    return taps;
}

int64_t shape_multiplies(const layer_shape *shape) {
    int64_t count = shape_channels(shape) * shape->inputs;
    for (uint32_t i = 0; i < shape->batch_rank; i++)
        count *= shape->batch[i];
    for (uint32_t i = 0; i < shape->spatial_rank; i++)
        count *= window_outputs(&shape->axes[i]) * shape->axes[i].kernel;
    return count;
}

uint32_t shape_of_input(const layer_shape *shape, int64_t *sizes) {
    uint32_t rank = shape->batch_rank;
    memcpy(sizes, shape->batch, rank * sizeof *sizes);
    for (uint32_t i = 0; i < shape->spatial_rank; i++)
        sizes[rank++] = shape->axes[i].size;
    sizes[rank++] = shape->groups * shape->inputs;
    return rank;
}

uint32_t shape_of_output(const layer_shape *shape, int64_t *sizes) {
    const uint32_t rank = shape_of_input(shape, sizes);
    for (uint32_t i = 0; i < shape->spatial_rank; i++)
        sizes[1 + i] = window_outputs(&shape->axes[i]);
    sizes[rank - 1] = shape_channels(shape);
    return rank;
}

uint32_t shape_of_weights(const layer_shape *shape, int64_t *sizes) {
    if (shape->spatial_rank) {
        sizes[0] = shape_channels(shape);
        for (uint32_t i = 0; i < shape->spatial_rank; i++)
            sizes[1 + i] = shape->axes[i].kernel;
        sizes[1 + shape->spatial_rank] = shape->inputs;
        return shape->spatial_rank + 2;
    }
    const uint32_t batches = shape->batched_weights ? shape->batch_rank - 1 : 0;
    memcpy(sizes, shape->batch, batches * sizeof *sizes);
    sizes[batches] = shape->inputs;
    sizes[batches + 1] = shape->outputs;
    return batches + 2;
}

layer layer_make(const layer_shape *shape, uint32_t input, uint32_t weights, uint32_t output) {
    layer model = {.shape = *shape};
    int64_t sizes[LW_MAX_RANK];
    model.input = operand_make(input, shape_of_input(shape, sizes), sizes);
    model.weights = operand_make(weights, shape_of_weights(shape, sizes), sizes);
    model.output = operand_make(output, shape_of_output(shape, sizes), sizes);
    return model;
}

void layer_free(layer *model) {
    operand_free(&model->input);
    operand_free(&model->weights);
    operand_free(&model->bias);
    operand_free(&model->multipliers);
    operand_free(&model->output);
}

void layer_quantize_weights_per_channel(layer *model) {
    operand_quantize(&model->weights, LW_QUANT_PER_AXIS,
                     model->shape.spatial_rank ? 0 : model->weights.rank - 1);
}

void line_add(line *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->text + out->length, sizeof out->text - out->length, format, arguments);
    va_end(arguments);
    out->length += strlen(out->text + out->length);
}

static void describe_operand(const char *name, const operand *tensor, line *out) {
    if (tensor->dtype == LW_ABSENT)
        return;
    line_add(out, " %s %s[", name, lw_dtype_name(tensor->dtype));
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        line_add(out, "%s%lld%s", axis ? "," : "", (long long)tensor->sizes[axis],
                 tensor->repeated_axes >> axis & 1 ? "*" : "");
    line_add(out, "]");
    if (tensor->scheme)
        line_add(out, "(%s %s%g z%d)",
                 tensor->scheme == LW_QUANT_PER_TENSOR ? "tensor"
                 : tensor->scheme == LW_QUANT_PER_AXIS ? "axis"
                                                       : "row",
                 tensor->inverse ? "1/" : "", (double)tensor->scales[0], (int)tensor->zero_points[0]);
}

void layer_describe(const layer *model, line *out) {
    const layer_shape *shape = &model->shape;
    line_add(out, shape->spatial_rank ? "conv" : "gemm");
    describe_operand("input", &model->input, out);
    describe_operand("weights", &model->weights, out);
    describe_operand("bias", &model->bias, out);
    describe_operand("multipliers", &model->multipliers, out);
    describe_operand("output", &model->output, out);
    if (shape->groups > 1)
        line_add(out, " groups %lld", (long long)shape->groups);
    for (const window *axis = shape->axes; axis < shape->axes + shape->spatial_rank; axis++)
        line_add(out, " s%lld/d%lld/p%lld+%lld", (long long)axis->stride, (long long)axis->dilation,
                 (long long)axis->before, (long long)axis->after);
    if (model->requant)
        line_add(out, " requant %u", (unsigned)model->requant);
    if (model->activation)
        line_add(out, " clamp %g..%g", (double)model->min, (double)model->max);
}
