/* What it takes to get from one descriptor to another. */
#include <lanewise/facts.h>

#include "abi/base/checked.h"
#include "abi/tensor/descriptor.h"

/* With `part`, the arrays of `to` may be a stretch of those of `from`, as a view's are. */
static bool same_quant(const lw_view *source, const lw_view *target, bool part) {
    const lw_view_quant *from = &source->quant, *to = &target->quant;
    if (from->inverse != to->inverse || (from->count == 0) != (to->count == 0))
        return false;
    if (from->count == 0)
        return from->scheme == to->scheme && from->scale == to->scale && from->zero_point == to->zero_point;
    const uint64_t shift = to->scale_addr - from->scale_addr;
    if (to->zero_point_addr != (from->zero_point_addr ? from->zero_point_addr + shift : 0))
        return false;
    if (part)
        return to->count <= from->count && shift <= 4 * (uint64_t)(from->count - to->count);
    bool same = shift == 0 && from->count == to->count;
    for (unsigned axis = 0; same && axis < target->rank; axis++)
        same = target->sizes[axis] == 1 || lw_pair_stride(source, axis) == lw_pair_stride(target, axis);
    return same;
}

/* The elements of a strided view as nested runs, smallest stride first. */
typedef struct lattice {
    int64_t stride[LW_MAX_RANK], room[LW_MAX_RANK]; /* room: steps that may still be taken. */
    unsigned count;
} lattice;

static lattice lattice_of(const lw_view *view) {
    uint8_t order[LW_MAX_RANK];
    lw_axes_by_stride(view, order);
    lattice runs = {.count = 0};
    for (unsigned place = view->rank; place-- > 0;) {
        const int64_t stride = lw_magnitude(view->strides[order[place]]), size = view->sizes[order[place]];
        const unsigned next = runs.count;
        if (stride == 0 || size == 1)
            continue;
        if (next && runs.stride[next - 1] * (runs.room[next - 1] + 1) == stride) {
            runs.room[next - 1] = (runs.room[next - 1] + 1) * size - 1;
        } else {
            runs.stride[next] = stride;
            runs.room[next] = size - 1;
            runs.count++;
        }
    }
    return runs;
}

/* Moves `times` times by `bytes`, and says whether that stays on the elements. */
static bool walk(lattice *runs, int64_t bytes, int64_t times) {
    for (unsigned i = runs->count; times && i-- > 0;) {
        runs->room[i] -= lw_product(bytes / runs->stride[i], times);
        bytes %= runs->stride[i];
        if (runs->room[i] < 0)
            return false;
    }
    return bytes == 0 || times == 0;
}

static uint64_t lowest_element(const lw_view *view) {
    uint64_t address = lw_first_address(view);
    for (unsigned axis = 0; axis < view->rank; axis++)
        address += (uint64_t)(lw_min(view->strides[axis], 0) * (view->sizes[axis] - 1));
    return address;
}

/* Whether every element of `to` is one of `from`. */
static bool lies_within(const lw_view *from, const lw_view *to) {
    if (from->kind != LW_STRIDED || to->kind != LW_STRIDED || from->dtype != to->dtype)
        return false;
    if (from->elements == 0 || to->elements == 0)
        return to->elements == 0 && to->storage.addr == from->storage.addr;
    lattice runs = lattice_of(from);
    const uint64_t distance = lowest_element(to) - lowest_element(from);
    bool within = distance <= (uint64_t)LW_MAX_ELEMENTS && walk(&runs, (int64_t)distance, 1);
    for (unsigned axis = 0; within && axis < to->rank; axis++)
        within = walk(&runs, lw_magnitude(to->strides[axis]), to->sizes[axis] - 1);
    return within;
}

static bool same_sizes(const lw_view *a, const lw_view *b) {
    return a->rank == b->rank && memcmp(a->sizes, b->sizes, a->rank * sizeof(int64_t)) == 0;
}

/* Gives `from` the sizes of `to`, if that needs no copy. */
static bool reshape_like(lw_view *from, const lw_tensor *tensor, const lw_view *to) {
    const lw_report quiet = {NULL, ""};
    lw_tensor reshaped;
    return lw_reshape(tensor, to->rank, to->sizes, &reshaped, NULL) == LW_OK &&
           lw_view_open(from, &reshaped, from->name, LW_VIEW_INPUT, &quiet) == LW_OK;
}

static bool same_bytes(const lw_view *from, const lw_view *to) {
    if (to->storage.addr && lw_first_address(from) != lw_first_address(to))
        return false;
    if (from->kind == LW_OPAQUE && to->kind == LW_OPAQUE)
        return same_sizes(from, to) && from->high == to->high;
    /* Padding that `from` does not have would still have to be written. */
    return lw_same_offsets(from, to) && (!to->padded || (from->padded && to->high <= from->high));
}

static uint32_t kind_of_step(lw_view *from, const lw_tensor *tensor, const lw_view *to) {
    if (from->storage.addr_space != to->storage.addr_space)
        return LW_STEP_TRANSFER;
    if (to->storage.addr && !to->padded && !same_bytes(from, to) && lies_within(from, to) &&
        same_quant(from, to, true))
        return LW_STEP_VIEW;
    const bool reshaped = !same_sizes(from, to) && reshape_like(from, tensor, to);
    if (from->dtype != to->dtype || !same_quant(from, to, false))
        return LW_STEP_CONVERT;
    if (!same_bytes(from, to))
        return LW_STEP_PACK;
    return reshaped ? LW_STEP_VIEW : LW_STEP_REINTERPRET;
}

static uint64_t stored_bytes(const lw_view *view, bool with_padding) {
    if (view->kind == LW_OPAQUE || (view->kind == LW_TILED && with_padding))
        return (uint64_t)view->high;
    int64_t elements = view->elements != 0;
    for (unsigned axis = 0; axis < view->rank; axis++)
        elements *= with_padding ? view->stored_sizes[axis] : view->sizes[axis];
    return (uint64_t)elements * view->type->bytes;
}

lw_status lw_query_step(const lw_tensor *from, const lw_tensor *to, lw_step *step, lw_error *error) {
    const lw_report report = {error, "query_step"};
    lw_view source, target;
    LW_TRY(lw_open_argument(&source, from, "from", LW_VIEW_MAY_BE_PACKED, &report));
    LW_TRY(lw_open_argument(&target, to, "to", LW_VIEW_MAY_BE_PACKED, &report));
    LW_REQUIRE(step, &report);
    const uint32_t kind = kind_of_step(&source, from, &target);
    const bool moves = kind > LW_STEP_VIEW;
    if (moves && source.elements != target.elements)
        return LW_REFUSE(&report, "to has %lld elements and is no view of from, which has %lld",
                         (long long)target.elements, (long long)source.elements);
    *step = (lw_step){.kind = kind,
                      .bytes_read = moves ? stored_bytes(&source, false) : 0,
                      .bytes_written = moves ? stored_bytes(&target, true) : 0};
    return LW_OK;
}
