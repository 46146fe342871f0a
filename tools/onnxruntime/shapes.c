/* The shapes of results, by ONNX's rules, and by ONNX Runtime's where it runs more than those allow. */
#include "step_type.h"

static int64_t divide_up(int64_t number, int64_t divisor) {
    return number / divisor + (number % divisor > 0);
}

ep_axis ep_window_axis(const ep_step *step, const ep_shape *shapes, int index) {
    const ep_window *window = &step->window;
    const ep_shape *input = &shapes[step->a.value];
    ep_axis axis = {.in = input->sizes[window->first_axis + index],
                    .stride = ep_entry(window->strides, index, 1),
                    .dilation = ep_entry(window->dilations, index, 1),
                    .before = ep_entry(window->pads, index, 0),
                    .after = ep_entry(window->pads, input->rank - 2 + index, 0)};
    axis.kernel = step->kind == EP_POOL ? ep_entry(window->kernel, index, axis.in)
                                        : shapes[step->b.value].sizes[2 + index];
    axis.kernel = step->kind == EP_POOL && !axis.kernel ? axis.in : axis.kernel;
    const int64_t extent = axis.dilation * (axis.kernel - 1) + 1;
    if (step->kind == EP_TRANSPOSED_CONV) {
        axis.out = (axis.in - 1) * axis.stride + extent - axis.before - axis.after +
                   ep_entry(window->output_padding, index, 0);
        return axis;
    }
    if (window->padding != EP_PAD_GIVEN) {
        axis.out = divide_up(axis.in, axis.stride);
        const int64_t wanted = (axis.out - 1) * axis.stride + extent - axis.in,
                      total = wanted > 0 ? wanted : 0;
        axis.before = (total + (window->padding == EP_PAD_SAME_LOWER)) / 2;
        axis.after = total - axis.before;
        return axis;
    }
    /* ONNX Runtime divides toward zero, so a pool that is slightly larger than its input still has one
     * window. */
    const int64_t span = axis.in + axis.before + axis.after - extent;
    axis.out = (window->round_up ? divide_up(span, axis.stride) : span / axis.stride) + 1;
    if (window->round_up && (axis.out - 1) * axis.stride >= axis.in + axis.before)
        axis.out--;
    if (step->kind == EP_CONV && span < 0)
        axis.out = NONE;
    const int64_t past = (axis.out - 1) * axis.stride - span;
    axis.overhang = past > 0 ? past : 0;
    return axis;
}

bool ep_covers_all(const ep_step *pool, const ep_shape *shapes) {
    for (int i = 0; i < shapes[pool->a.value].rank - 2; i++) {
        const ep_axis axis = ep_window_axis(pool, shapes, i);
        if (axis.kernel != axis.in || axis.before || axis.after || axis.overhang)
            return false;
    }
    return true;
}

static OrtStatus *check_window_rank(const ep_step *step, const ep_shape *input, const ep_shape *weights) {
    const ep_window *window = &step->window;
    const bool is_layer = step->kind != EP_POOL;
    const int axes[] = {
        is_layer ? weights->rank - 2 : 0, window->kernel.count,         window->strides.count,
        window->dilations.count,          window->output_padding.count, window->pads.count / 2};
    for (size_t i = 0; i < sizeof axes / sizeof *axes; i++)
        if (axes[i] && input->rank != axes[i] + 2)
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has %d axes, but %d are wanted", step->name,
                           input->rank, axes[i] + 2);
    if (input->rank < 3 || (is_layer && weights->rank < 3))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: an input has fewer than 3 axes", step->name);
    return NULL;
}

static OrtStatus *infer_channels(const ep_step *step, const ep_shape *weights, ep_shape *y) {
    const bool transposed = step->kind == EP_TRANSPOSED_CONV;
    int64_t *channels = &y->sizes[step->window.first_axis == 1 ? y->rank - 1 : 1];
    for (int i = 0; i < weights->rank; i++) {
        const int64_t size = weights->sizes[i];
        if (size > INT32_MAX || (i >= 2 && (!size || size != ep_entry(step->window.kernel, i - 2, size))))
            return ep_fail(
                ORT_INVALID_ARGUMENT,
                "%s: the weights' axis %d has size %lld, which is not that of a kernel or of kernel_shape",
                step->name, i, (long long)size);
    }
    const int64_t wanted = weights->sizes[!transposed] * step->groups;
    if (*channels != wanted)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has %lld channels, but the weights take %lld",
                       step->name, (long long)*channels, (long long)wanted);
    *channels = weights->sizes[transposed];
    if (*channels % step->groups)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: %lld output channels do not form %u groups", step->name,
                       (long long)*channels, step->groups);
    return NULL;
}

static OrtStatus *infer_window(const ep_step *step, const ep_shape *shapes, const ep_shape *input,
                               const ep_shape *weights, ep_shape *y) {
    /* With larger sizes, which only an empty tensor can have, the arithmetic of windows could overflow. */
    const int64_t largest = step->kind == EP_TRANSPOSED_CONV ? INT32_MAX : INT64_MAX / 4;
    EP_TRY(check_window_rank(step, input, weights));
    *y = *input;
    if (step->kind != EP_POOL)
        EP_TRY(infer_channels(step, weights, y));
    for (int i = 0; i < input->rank - 2; i++) {
        const int axis = step->window.first_axis + i;
        const int64_t given = input->sizes[axis];
        y->sizes[axis] = given > largest ? NONE : ep_window_axis(step, shapes, i).out;
        if (y->sizes[axis] < 0)
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: the input's axis %d has size %lld, too %s for the window", step->name, axis,
                           (long long)given, given > largest ? "large" : "small");
    }
    return NULL;
}

OrtStatus *ep_broadcast(const ep_step *step, const ep_shape *a, const ep_shape *b, int kept, ep_shape *y) {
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

bool ep_adds_second_first(const ep_shape *shapes, const ep_step *step) {
    const ep_shape *a = &shapes[step->a.value], *y = &shapes[step->y.value];
    for (int i = 1; i <= a->rank; i++)
        if (y->sizes[y->rank - i] != 1)
            return a->sizes[a->rank - i] == 1;
    return true;
}

int64_t ep_terms(const ep_step *step, const ep_shape *weights) {
    if (step->kind == EP_GEMM)
        return weights->sizes[weights->rank == 1 ? 0 : weights->rank - 2 + step->transpose_b];
    const int64_t channels = weights->sizes[step->kind == EP_TRANSPOSED_CONV];
    return channels ? ep_element_count(weights) / channels : 0;
}

static OrtStatus *infer_product(const ep_step *step, const ep_shape *a, const ep_shape *b, ep_shape *y) {
    if (a->rank < 1 || b->rank < 1 ||
        (step->a.quantized && (step->transpose_a || step->transpose_b) && (a->rank != 2 || b->rank != 2)))
        return ep_fail(ORT_INVALID_ARGUMENT,
                       "%s: the inputs have %d and %d axes, which this product does not take", step->name,
                       a->rank, b->rank);
    const int64_t given = a->sizes[a->rank - 1 - step->transpose_a], wanted = ep_terms(step, b);
    if (given != wanted)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the first input has %lld columns, but the second %lld rows",
                       step->name, (long long)given, (long long)wanted);
    EP_TRY(ep_broadcast(step, a, b, 2, y));
    y->rank = y->rank > 2 ? y->rank - 2 : 0;
    if (a->rank > 1)
        y->sizes[y->rank++] = a->sizes[a->rank - 2 + step->transpose_a];
    if (b->rank > 1)
        y->sizes[y->rank++] = b->sizes[b->rank - 1 - step->transpose_b];
    return NULL;
}

void ep_full_result(const ep_step *step, const ep_shape *shapes, ep_shape *full) {
    ep_copy_shape(full, &shapes[step->y.value]);
    if (step->kind == EP_GEMM && shapes[step->b.value].rank == 1)
        full->sizes[full->rank++] = 1;
    if (step->kind == EP_GEMM && shapes[step->a.value].rank == 1) {
        ep_insert_entry(full->sizes, full->rank, full->rank - 1, 1);
        full->rank++;
    }
}

/* ONNX Runtime passes over an empty part whose other sizes differ from those of the rest. */
static OrtStatus *infer_part(const ep_step *step, const ep_shape *part, ep_shape *y, int64_t *start) {
    const int axis = ep_resolve_axis(step->axis, part->rank);
    if (axis == NONE)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: input %d has no axis %d", step->name, step->part,
                       step->axis);
    ep_shape so_far = *part;
    so_far.sizes[axis] = *start = step->part ? y->sizes[axis] : 0;
    const bool agrees = !step->part || ep_same_shape(&so_far, y);
    if (!agrees && ep_element_count(part) == 0)
        return NULL;
    if (!agrees && ep_element_count(y) == 0)
        *start = 0;
    else if (!agrees)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: input %d differs from the first outside axis %d",
                       step->name, step->part, step->axis);
    if (__builtin_add_overflow(*start, part->sizes[axis], &so_far.sizes[axis]))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the result is too large", step->name);
    *y = so_far;
    return NULL;
}

ep_shape ep_place_rows(const ep_step *step, const ep_shape *shapes) {
    const int rank = step->axis < 0 ? -step->axis : shapes[step->a.value].rank - step->axis;
    ep_shape placed = {1, {step->rows}};
    while (placed.rank < rank)
        placed.sizes[placed.rank++] = 1;
    return placed;
}

static OrtStatus *refuse_unless(bool suits, const ep_step *step, const ep_shape *input) {
    return suits ? NULL
                 : ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: its axes or sizes do not suit an input of %d axes and %lld elements",
                           step->name, input->rank, (long long)ep_element_count(input));
}

static OrtStatus *infer_move(const ep_tensors *tensors, const ep_step *step, ep_shape *y) {
    const ep_shape *a = &tensors->shapes[step->a.value];
    ep_view view;
    int64_t offset = 0;
    ep_set_view(&view, tensors, step->a.value);
    const bool suits = ep_select(tensors, step, &view, &offset, y);
    if (!suits && step->function == EP_PICK && ep_resolve_axis(step->axis, a->rank) != NONE)
        return ep_refuse_index(step, *step->lists->at, a->sizes[ep_resolve_axis(step->axis, a->rank)]);
    return refuse_unless(suits, step, a);
}

static OrtStatus *infer_result(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes,
                               int64_t *start) {
    const ep_shape *a = &shapes[step->a.value];
    ep_shape *y = &shapes[step->y.value];
    switch (step->kind) {
    case EP_GEMM:
        return infer_product(step, a, &shapes[step->b.value], y);
    case EP_CONV:
    case EP_TRANSPOSED_CONV:
        return infer_window(step, shapes, a, &shapes[step->b.value], y);
    case EP_POOL:
        return infer_window(step, shapes, a, NULL, y);
    case EP_BINARY:
        return ep_broadcast(step, a, &shapes[step->b.value], 0, y);
    case EP_CONCAT:
        return infer_part(step, a, y, start);
    case EP_MOVE:
        return infer_move(tensors, step, y);
    case EP_RESAMPLE:
        return refuse_unless(ep_infer_resample(tensors, step, y), step, a);
    case EP_LOOKUP: {
        const ep_shape rows = step->b.value == NONE ? ep_place_rows(step, shapes) : shapes[step->b.value];
        return ep_broadcast(step, a, &rows, 0, y);
    }
    case EP_SOFTMAX:
        *y = *a;
        return refuse_unless(ep_resolve_axis(step->axis, a->rank) != NONE || !ep_element_count(a), step, a);
    default:
        ep_copy_shape(y, a);
        return NULL;
    }
}

OrtStatus *ep_infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes, int64_t *start) {
    if (step->kind == EP_TYPED)
        return step->type->infer(tensors, step, shapes);
    ep_shape *y = &shapes[step->y.value];
    EP_TRY(infer_result(tensors, step, shapes, start));
    while (y->rank < step->least_rank)
        ep_insert_entry(y->sizes, y->rank++, 0, 1);
    return NULL;
}
