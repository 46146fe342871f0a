/* The command that a layer's weights are packed for. The model's declarations only guide the choice of
 * kernels. */
#include "step.h"

/* An example is a graph of its own, with these values. */
enum { INPUT, WEIGHTS, RESULT, VALUES };

/* Networks halve the image where they double the channels, from 56 pixels a side at 64 channels. */
static int64_t likely_side(int64_t channels) {
    const int64_t side = INT64_C(56) * 64 / (channels > 64 ? channels : 64);
    return side > 7 ? side : 7;
}

static void forget_sizes(ep_shape *shape, int rank) {
    shape->rank = rank;
    for (int i = 0; i < rank; i++)
        shape->sizes[i] = NONE;
}

static void guess_image(const ep_step *step, const ep_shape *weights, ep_shape *input) {
    const ep_window *window = &step->window;
    if (input->rank != weights->rank)
        forget_sizes(input, weights->rank);
    int64_t *channels = &input->sizes[window->first_axis == 1 ? input->rank - 1 : 1];
    *channels = weights->sizes[step->kind != EP_TRANSPOSED_CONV] * step->groups;
    for (int i = 0; i < input->rank - 2; i++) {
        const int64_t side = likely_side(*channels),
                      extent = ep_entry(window->dilations, i, 1) * (weights->sizes[2 + i] - 1) + 1;
        if (input->sizes[window->first_axis + i] < 1)
            input->sizes[window->first_axis + i] = side > extent ? side : extent;
    }
}

/* An open number of rows is likely to be enough for the kernels that take many. That holds for a matrix too,
 * since exporters flatten a batch of sequences into one before a Gemm. */
static void guess_rows(const ep_step *step, const ep_shape *weights, ep_shape *input) {
    enum { LIKELY_ROWS = 128 };
    const bool transposes = step->transpose_a || step->transpose_b;
    if (input->rank < 1 || (transposes && input->rank != 2))
        forget_sizes(input, transposes ? 2 : 3);
    input->sizes[input->rank - 1 - step->transpose_a] = ep_terms(step, weights);
    if (input->rank > 1 && input->sizes[input->rank - 2 + step->transpose_a] < 0)
        input->sizes[input->rank - 2 + step->transpose_a] = LIKELY_ROWS;
}

/* Packed weights serve any quantization, so a plain pair stands for one that is not fixed. */
static void stand_in(ep_operand *operand, int index, const ep_graph *graph, ep_value *values) {
    values[index] = graph->values[operand->value];
    if (!operand->fixed)
        *operand = (ep_operand){.quantized = operand->quantized,
                                .fixed = true,
                                .scale = 1,
                                .zero_point = values[index].dtype == LW_UINT8 ? 128 : 0};
    operand->value = index;
    operand->scale_value = operand->zero_point_value = NONE;
}

static bool describe_for(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes,
                         ep_command *command, lw_info *info) {
    int64_t start = 0;
    if (step->kind == EP_GEMM)
        guess_rows(step, &shapes[WEIGHTS], &shapes[INPUT]);
    else
        guess_image(step, &shapes[WEIGHTS], &shapes[INPUT]);
    for (int i = 0; i < shapes[INPUT].rank; i++)
        shapes[INPUT].sizes[i] = shapes[INPUT].sizes[i] < 1 ? 1 : shapes[INPUT].sizes[i];
    if (!ep_succeeds(ep_infer(tensors, step, shapes, &start)) || !ep_fits_command(tensors, step))
        return false;
    ep_describe(tensors, step, start, command);
    return lw_query(NULL, &command->block, command->bytes, info, NULL) == LW_OK;
}

bool ep_describe_example(const ep_graph *graph, const ep_step *step, const void *weights, ep_command *command,
                         size_t *packed_bytes) {
    ep_value values[VALUES];
    ep_step example = *step;
    example.bias = NONE;
    stand_in(&example.a, INPUT, graph, values);
    stand_in(&example.b, WEIGHTS, graph, values);
    stand_in(&example.y, RESULT, graph, values);
    ep_shape shapes[VALUES] = {values[INPUT].shape, values[WEIGHTS].shape};
    void *const data[VALUES] = {[WEIGHTS] = (void *)weights};
    const ep_graph own = {.values = values, .value_count = VALUES};
    const ep_tensors tensors = {&own, shapes, .data = data};
    const int64_t count = ep_element_count(&shapes[WEIGHTS]);
    lw_info info;
    if (count <= 0 || count > INT32_MAX ||
        (step->kind == EP_GEMM ? shapes[WEIGHTS].rank != 2 : shapes[WEIGHTS].rank < 3))
        return false;
    if (!describe_for(&tensors, &example, shapes, command, &info)) {
        shapes[INPUT].rank = NONE; /* The declared shape may be stale, or have too many axes. */
        if (!describe_for(&tensors, &example, shapes, command, &info))
            return false;
    }
    *packed_bytes = (size_t)info.packed_bytes;
    return true;
}
