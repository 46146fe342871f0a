/* A move selects elements of its input through a view, and gives them a new shape. */
#include "view.h"

#include <string.h>

static int64_t product(const ep_shape *shape, int first, int end) {
    uint64_t count = 1; /* It can wrap only beside a size of 0. */
    for (int i = first; i < end; i++)
        count *= (uint64_t)shape->sizes[i];
    return (int64_t)count;
}

bool ep_reshape_view(ep_view *view, const ep_shape *shape) {
    int64_t strides[EP_MAX_RANK];
    /* What is left of a stretch of the view's axes that step evenly. */
    int64_t left = 1, stride = 1;
    int from = view->shape.rank - 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        const int64_t size = shape->sizes[i];
        if (size == 0)
            return false;
        for (; left != size && (left < size || left % size); from--) {
            if (from < 0 || (left > 1 && view->shape.sizes[from] > 1 && view->strides[from] != left * stride))
                return false;
            stride = left == 1 ? view->strides[from] : stride;
            left *= view->shape.sizes[from];
        }
        strides[i] = stride;
        stride *= size;
        left = left == size ? 1 : left / size;
    }
    ep_copy_shape(&view->shape, shape);
    memcpy(view->strides, strides, (size_t)shape->rank * sizeof *strides);
    return true;
}

bool ep_mark_axes(ep_list axes, int rank, uint64_t *marks) {
    *marks = 0;
    for (int i = 0; i < axes.count; i++) {
        const int axis = ep_resolve_axis(axes.at[i], rank);
        if (axis == NONE)
            return false;
        *marks |= UINT64_C(1) << axis;
    }
    return true;
}

static bool permute(ep_view *view, ep_list order) {
    const int rank = view->shape.rank;
    int64_t sizes[EP_MAX_RANK], strides[EP_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        sizes[i] = view->shape.sizes[i];
        strides[i] = view->strides[i];
    }
    uint64_t marks = 0;
    if (order.count &&
        (order.count != rank || !ep_mark_axes(order, rank, &marks) || __builtin_popcountll(marks) != rank))
        return false;
    for (int i = 0; i < rank; i++) {
        const int from = ep_resolve_axis(ep_entry(order, i, rank - 1 - i), rank);
        view->shape.sizes[i] = sizes[from];
        view->strides[i] = strides[from];
    }
    return true;
}

static int64_t clamp_index(int64_t index, int64_t size, int64_t least, int64_t most) {
    index = index < 0 ? index + size : index;
    index = index < least ? least : index;
    return index > most ? most : index;
}

static bool slice(const ep_list *lists, ep_view *view, int64_t *offset) {
    for (int i = 0; i < lists[0].count; i++) {
        const int axis = ep_resolve_axis(ep_entry(lists[2], i, i), view->shape.rank);
        const int64_t stride = ep_entry(lists[3], i, 1);
        if (axis == NONE || !stride || lists[1].count != lists[0].count)
            return false;
        const int64_t size = view->shape.sizes[axis], back = stride < 0, given_end = lists[1].at[i];
        const int64_t start = clamp_index(lists[0].at[i], size, 0, size - back);
        /* ONNX Runtime reads the greatest integer as "to the end" in either direction. */
        const int64_t end = given_end == INT32_MAX || given_end == INT64_MAX
                                ? (back ? -1 : size)
                                : clamp_index(given_end, size, -back, size - back);
        const int64_t count =
            (back ? end < start : end > start) ? (end - start + (back ? 1 : -1)) / stride + 1 : 0;
        *offset += count ? start * view->strides[axis] : 0;
        view->strides[axis] *= count > 1 ? stride : 1;
        view->shape.sizes[axis] = count;
    }
    return true;
}

static bool split(const ep_step *step, ep_list sizes, ep_view *view, int64_t *offset) {
    const int axis = ep_resolve_axis(step->axis, view->shape.rank);
    if (axis == NONE || (sizes.count && sizes.count != step->parts))
        return false;
    const int64_t whole = view->shape.sizes[axis], even = whole / step->parts + (whole % step->parts > 0);
    int64_t start = 0;
    for (int i = 0; i < step->parts; i++) {
        const int64_t size = ep_entry(sizes, i, even < whole - start ? even : whole - start);
        if (size < 0 || size > whole - start)
            return false;
        if (i == step->part) {
            *offset = size ? start * view->strides[axis] : 0;
            view->shape.sizes[axis] = size;
        }
        start += size;
    }
    return start == whole;
}

static bool depth_to_space(const ep_step *step, ep_view *view, ep_shape *y) {
    const int64_t *in = view->shape.sizes, side = step->parts;
    if (view->shape.rank != 4 || in[1] % (side * side) || in[2] > INT32_MAX || in[3] > INT32_MAX)
        return false;
    const int64_t channels = in[1] / (side * side);
    const bool shuffles = step->function == EP_PIXEL_SHUFFLE;
    const ep_shape cut = {
        6, {in[0], shuffles ? channels : side, side, shuffles ? side : channels, in[2], in[3]}};
    static const int64_t orders[2][6] = {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}};
    *y = (ep_shape){4, {in[0], channels, in[2] * side, in[3] * side}};
    return ep_element_count(y) == 0 ||
           (ep_reshape_view(view, &cut) && permute(view, (ep_list){orders[shuffles], 6}));
}

static bool reshape(const ep_step *step, ep_list sizes, const ep_shape *a, ep_shape *y) {
    int open = NONE;
    if (sizes.count > EP_MAX_RANK)
        return false;
    /* A 0 that copies a size of 0 stays out of both counts, so that the open size can still be found. */
    ep_shape rest, known;
    ep_copy_shape(&rest, a);
    known.rank = sizes.count;
    for (y->rank = 0; y->rank < sizes.count; y->rank++) {
        const int i = y->rank;
        const bool copies = sizes.at[i] == 0 && step->function == EP_RESHAPE;
        if ((copies && i >= a->rank) || sizes.at[i] < -1 || (sizes.at[i] == -1 && open != NONE))
            return false;
        open = sizes.at[i] == -1 ? i : open;
        y->sizes[i] = copies ? a->sizes[i] : sizes.at[i];
        known.sizes[i] = copies || open == i ? 1 : sizes.at[i];
        if (copies)
            rest.sizes[i] = 1;
    }
    if (open != NONE)
        y->sizes[open] =
            ep_element_count(&known) > 0 ? ep_element_count(&rest) / ep_element_count(&known) : NONE;
    return true;
}

/* The input and the list broadcast against each other. */
static bool expand(ep_list sizes, ep_view *view) {
    if (sizes.count > EP_MAX_RANK)
        return false;
    while (view->shape.rank < sizes.count)
        ep_insert_view_axis(view, 0);
    for (int i = 0, axis = view->shape.rank - sizes.count; i < sizes.count; i++, axis++) {
        if (view->shape.sizes[axis] == 1) {
            view->shape.sizes[axis] = sizes.at[i];
            view->strides[axis] = 0;
        }
        if (sizes.at[i] < 0 || (sizes.at[i] != 1 && sizes.at[i] != view->shape.sizes[axis]))
            return false;
    }
    return true;
}

static bool pick(int given_axis, int64_t index, ep_view *view, int64_t *offset) {
    const int axis = ep_resolve_axis(given_axis, view->shape.rank);
    if (axis == NONE || index < -view->shape.sizes[axis] || index >= view->shape.sizes[axis])
        return false;
    *offset = (index < 0 ? index + view->shape.sizes[axis] : index) * view->strides[axis];
    ep_move_view_axis(view, axis, --view->shape.rank);
    return true;
}

/* Leaves the listed axes out, or gives them size 1. */
static bool squeeze(const ep_step *step, ep_list axes, const ep_shape *a, ep_shape *y) {
    const bool all = step->function == EP_SQUEEZE && !axes.count;
    uint64_t marks = 0;
    if (!ep_mark_axes(axes, a->rank, &marks))
        return false;
    y->rank = 0;
    for (int i = 0; i < a->rank; i++)
        if (!(all ? a->sizes[i] == 1 : marks >> i & 1))
            y->sizes[y->rank++] = a->sizes[i];
        else if (step->function == EP_UNFOLD_KEEPING)
            y->sizes[y->rank++] = 1;
    return true;
}

static bool unsqueeze(ep_list axes, const ep_shape *a, ep_shape *y) {
    uint64_t marks = 0;
    y->rank = a->rank + axes.count;
    if (y->rank > EP_MAX_RANK || !ep_mark_axes(axes, y->rank, &marks) ||
        __builtin_popcountll(marks) != axes.count)
        return false;
    for (int i = 0, from = 0; i < y->rank; i++)
        y->sizes[i] = marks >> i & 1 ? 1 : a->sizes[from++];
    return true;
}

/* Makes one axis of those from the step's on: of all in a flattening, and of the listed ones for a mean. */
static bool fold(const ep_step *step, const ep_shape *a, ep_shape *y) {
    const int first = step->axis < 0 ? step->axis + a->rank : step->axis, end = first + step->lists[0].count;
    if (first < 0 || end > a->rank)
        return false;
    const int64_t inner = product(a, end, a->rank), reduced = product(a, first, end);
    if (step->function == EP_FLATTEN)
        *y = (ep_shape){2, {product(a, 0, first), inner}};
    else if (step->function == EP_FOLD_PIXELS)
        *y = (ep_shape){3, {product(a, 0, first), reduced, inner}};
    else
        *y = (ep_shape){4, {product(a, 0, first - 1), first ? a->sizes[first - 1] : 1, reduced, inner}};
    return true;
}

bool ep_select(const ep_tensors *tensors, const ep_step *step, ep_view *view, int64_t *offset, ep_shape *y) {
    const ep_shape *shapes = tensors->shapes, *a = &shapes[step->a.value];
    const ep_list list = ep_list_of(tensors, step, 0);
    bool valid = true;
    *offset = 0;
    switch (step->function) {
    case EP_RESHAPE:
    case EP_RESHAPE_TO_ZERO:
        return reshape(step, list, a, y) && ep_element_count(y) == ep_element_count(a);
    case EP_SQUEEZE:
        return squeeze(step, list, a, y) && ep_element_count(y) == ep_element_count(a);
    case EP_UNFOLD:
    case EP_UNFOLD_KEEPING:
        return squeeze(step, list, &shapes[step->b.value], y) && ep_element_count(y) == ep_element_count(a);
    case EP_UNSQUEEZE:
        return unsqueeze(list, a, y);
    case EP_FLATTEN:
    case EP_FOLD_PIXELS:
    case EP_FOLD_PLANES:
        return fold(step, a, y);
    case EP_DEPTH_TO_SPACE:
    case EP_PIXEL_SHUFFLE:
        return depth_to_space(step, view, y);
    case EP_TRANSPOSE:
        valid = permute(view, list);
        break;
    case EP_SLICE:
        valid = slice((const ep_list[]){list, ep_list_of(tensors, step, 1), ep_list_of(tensors, step, 2),
                                        ep_list_of(tensors, step, 3)},
                      view, offset);
        break;
    case EP_SPLIT:
        valid = split(step, list, view, offset);
        break;
    case EP_EXPAND:
        valid = expand(list, view);
        break;
    case EP_PICK:
        valid = pick(step->axis, *list.at, view, offset);
        break;
    default:
        break;
    }
    ep_copy_shape(y, &view->shape);
    return valid;
}
