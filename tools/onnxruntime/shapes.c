/* The shapes of results, by ONNX's rules. The library checks the rest. */
#include "step.h"

static int64_t extent_of(const ep_window *window, int axis) {
    return (int64_t)window->dilation[axis] * (window->kernel[axis] - 1) + 1;
}

void ep_pad(const ep_window *window, int axis, int64_t size, uint32_t *before, uint32_t *after) {
    const int64_t extent = extent_of(window, axis), stride = window->stride[axis];
    *before = window->pads[axis];
    *after = window->pads[window->axes + axis];
    if (window->padding != EP_PAD_GIVEN) {
        const int64_t wanted = ((size + stride - 1) / stride - 1) * stride + extent - size;
        const int64_t total = wanted > 0 ? wanted : 0;
        *before = (uint32_t)((total + (window->padding == EP_PAD_SAME_LOWER)) / 2);
        *after = (uint32_t)(total - *before);
    } else if (window->round_up) {
        /* One more window, unless it would start past the input. */
        const int64_t span = size + *before + *after - extent;
        const int64_t last_start = span > 0 ? (span + stride - 1) / stride * stride : 0;
        if (last_start < size + *before && span > -stride)
            *after += (uint32_t)(last_start - span);
    }
}

static int channel_axis(const ep_window *window, const ep_shape *image) {
    return window->first_axis == 1 ? image->rank - 1 : 1;
}

static int64_t input_channels(const ep_step *step, const ep_shape *weights) {
    return weights->sizes[step->kind != EP_TRANSPOSED_CONV] * step->groups;
}

static OrtStatus *infer_window(const ep_step *step, const ep_shape *input, const ep_shape *weights,
                               ep_shape *y) {
    const ep_window *window = &step->window;
    if (window->axes ? input->rank != window->axes + 2 : input->rank < 3)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has %d axes, but %d are wanted", step->name,
                       input->rank, window->axes ? window->axes + 2 : 3);
    *y = *input;
    if (weights) {
        int64_t *channels = &y->sizes[channel_axis(window, y)];
        if (*channels != input_channels(step, weights))
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has %lld channels, but the weights take %lld",
                           step->name, (long long)*channels, (long long)input_channels(step, weights));
        *channels = weights->sizes[step->kind == EP_TRANSPOSED_CONV];
    }
    for (int i = 0; i < input->rank - 2; i++) {
        int64_t *size = &y->sizes[window->first_axis + i];
        if (!window->axes) {
            *size = 1;
            continue;
        }
        uint32_t before = 0, after = 0;
        ep_pad(window, i, *size, &before, &after);
        const int64_t beyond = extent_of(window, i) - before - after, given = *size;
        if (step->kind != EP_TRANSPOSED_CONV)
            *size = given < beyond ? 0 : (given - beyond) / window->stride[i] + 1;
        else if (given <= INT32_MAX)
            *size = (given - 1) * window->stride[i] + beyond + window->output_padding[i];
        if (*size < 1)
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: the input's axis %d has size %lld, too small for the window", step->name,
                           window->first_axis + i, (long long)given);
    }
    return NULL;
}

/* Of all but the last `kept` axes, which it leaves unset. */
static OrtStatus *broadcast(const ep_step *step, const ep_shape *a, const ep_shape *b, int kept,
                            ep_shape *y) {
    y->rank = a->rank > b->rank ? a->rank : b->rank;
    for (int i = kept + 1; i <= y->rank; i++) {
        const int64_t first = i <= a->rank ? a->sizes[a->rank - i] : 1;
        const int64_t second = i <= b->rank ? b->sizes[b->rank - i] : 1;
        if (first != second && first != 1 && second != 1)
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: the inputs' sizes %lld and %lld on axis -%d do not broadcast", step->name,
                           (long long)first, (long long)second, i);
        y->sizes[y->rank - i] = first == 1 ? second : first;
    }
    return NULL;
}

static OrtStatus *infer_product(const ep_step *step, const ep_shape *a, const ep_shape *b, ep_shape *y) {
    if (a->rank < 1 + step->transpose_a || b->rank < 2)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the inputs have %d and %d axes, too few for a product",
                       step->name, a->rank, b->rank);
    const int64_t given = a->sizes[a->rank - 1 - step->transpose_a],
                  wanted = b->sizes[b->rank - 2 + step->transpose_b];
    if (given != wanted)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the first input has %lld columns, but the second %lld rows",
                       step->name, (long long)given, (long long)wanted);
    EP_TRY(broadcast(step, a, b, 2, y));
    if (a->rank == 1)
        y->rank--;
    else
        y->sizes[y->rank - 2] = a->sizes[a->rank - 2 + step->transpose_a];
    y->sizes[y->rank - 1] = b->sizes[b->rank - 1 - step->transpose_b];
    return NULL;
}

static OrtStatus *infer_part(const ep_step *step, const ep_shape *part, ep_shape *y, int64_t *start) {
    const int axis = step->axis < 0 ? step->axis + part->rank : step->axis;
    if (axis < 0 || axis >= part->rank)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: input %d has no axis %d", step->name, step->part,
                       step->axis);
    ep_shape so_far = *part;
    so_far.sizes[axis] = *start = step->part ? y->sizes[axis] : 0;
    if ((step->part && !ep_same_shape(&so_far, y)) ||
        __builtin_add_overflow(*start, part->sizes[axis], &so_far.sizes[axis]))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: input %d differs from the first outside axis %d",
                       step->name, step->part, step->axis);
    *y = so_far;
    return NULL;
}

OrtStatus *ep_infer(const ep_step *step, ep_slot *slots, int64_t *start) {
    const ep_shape *a = &slots[step->a.value].shape;
    ep_shape *y = &slots[step->y.value].shape;
    switch (step->kind) {
    case EP_GEMM:
        return infer_product(step, a, &slots[step->b.value].shape, y);
    case EP_CONV:
    case EP_TRANSPOSED_CONV:
        return infer_window(step, a, &slots[step->b.value].shape, y);
    case EP_POOL:
        return infer_window(step, a, NULL, y);
    case EP_BINARY:
        return broadcast(step, a, &slots[step->b.value].shape, 0, y);
    case EP_CONCAT:
        return infer_part(step, a, y, start);
    default:
        *y = *a;
        return NULL;
    }
}

/* Networks halve the image where they double the channels, from 56 pixels a side at 64 channels. */
static int64_t likely_side(int64_t channels) {
    const int64_t side = INT64_C(56) * 64 / (channels > 64 ? channels : 64);
    return side > 7 ? side : 7;
}

static void guess_image(const ep_step *step, const ep_shape *weights, ep_shape *input) {
    const ep_window *window = &step->window;
    if (input->rank == NONE)
        *input = (ep_shape){window->axes ? window->axes + 2 : 4, {NONE, NONE, NONE, NONE, NONE}};
    if (input->rank < 3 || (window->axes && input->rank != window->axes + 2))
        return;
    int64_t *channels = &input->sizes[channel_axis(window, input)];
    if (weights)
        *channels = input_channels(step, weights);
    for (int i = 0; i < window->axes; i++) {
        const int64_t side = likely_side(*channels), extent = extent_of(window, i);
        if (input->sizes[window->first_axis + i] < 0)
            input->sizes[window->first_axis + i] = side > extent ? side : extent;
    }
}

/* A batch is likely to be 1, and a sequence to be long enough for the kernels that take many rows. */
static void guess_rows(const ep_step *step, ep_shape *weights, ep_shape *input) {
    enum { LIKELY_ROWS = 128 };
    if (input->rank == NONE)
        *input = (ep_shape){3 - step->transpose_a, {NONE, NONE, NONE}};
    if (input->rank < 1 + step->transpose_a)
        return;
    int64_t *terms = &weights->sizes[weights->rank - 2 + step->transpose_b];
    int64_t *given = &input->sizes[input->rank - 1 - step->transpose_a];
    *terms = *given = *terms < 0 ? *given : *terms;
    if (input->rank > 2 && input->sizes[input->rank - 2] < 0)
        input->sizes[input->rank - 2] = LIKELY_ROWS;
}

static void fill_with_ones(ep_shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        shape->sizes[i] = shape->sizes[i] < 0 ? 1 : shape->sizes[i];
}

OrtStatus *ep_describe_example(ep_graph *graph, ep_slot *slots, const ep_step *step, ep_command *command) {
    ep_shape input = graph->values[step->a.value].shape, weights = {0};
    if (step->b.value != NONE)
        weights = graph->values[step->b.value].shape;
    if (step->kind == EP_GEMM)
        guess_rows(step, &weights, &input);
    else
        guess_image(step, step->kind == EP_POOL ? NULL : &weights, &input);
    fill_with_ones(&input);
    fill_with_ones(&weights);
    slots[step->a.value] = (ep_slot){.shape = input};
    if (step->b.value != NONE)
        slots[step->b.value] = (ep_slot){.shape = weights, .data = (void *)ep_constant(graph, step->b.value)};
    if (step->bias != NONE)
        slots[step->bias] = (ep_slot){.shape = graph->values[step->bias].shape};
    int64_t start = 0;
    EP_TRY(ep_infer(step, slots, &start));
    ep_describe(graph, slots, step, NULL, start, command);
    return NULL;
}
