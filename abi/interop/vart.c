/* Tensor information in the manner of AMD's VART. */
#include <lanewise/describe.h>
#include <lanewise/interop.h>
#include <lanewise/layouts.h>

#include "abi/base/checked.h"
#include "abi/describe/layout.h"

static const struct {
    char name[8];
    uint8_t dtype;
} dtypes[] = {
    {"INT8", LW_INT8}, {"UINT8", LW_UINT8}, {"INT16", LW_INT16},   {"UINT16", LW_UINT16}, {"BF16", LW_BF16},
    {"FP16", LW_FP16}, {"INT32", LW_INT32}, {"UINT32", LW_UINT32}, {"FLOAT32", LW_FP32},  {"INT64", LW_INT64},
};
static const char plain_layouts[][5] = {"NC", "NCH", "NHC", "NHW", "NWC", "NHWC", "NCHW"};

enum {
    DTYPE_COUNT = sizeof dtypes / sizeof *dtypes,
    PLAIN_COUNT = sizeof plain_layouts / sizeof *plain_layouts
};

/* VART's layouts: the plain ones, the blocked ones, and GENERIC, which follows those in our list. */
static const char *vart_layout(size_t index) {
    const char *name = index < PLAIN_COUNT ? plain_layouts[index] : lw_layout_name(index - PLAIN_COUNT);
    return index < PLAIN_COUNT || lw_is_blocked_layout(name) || lw_is_name(name, "GENERIC") ? name : NULL;
}

static lw_status find_layout(const char *layout, const char **name, const lw_report *report) {
    for (size_t i = 0; (*name = vart_layout(i)) != NULL; i++)
        if (lw_is_name(layout, *name))
            return LW_OK;
    return LW_CANNOT(report, "layout is none that VART is known to have: \"%s\"", layout);
}

/* Sets the strides of a dense shape, and gives its size. */
static int64_t dense_strides(uint32_t rank, const int64_t *shape, int64_t *strides) {
    int64_t stride = 1, size = 1;
    for (unsigned i = rank; i-- > 0;) {
        strides[i] = stride;
        stride = lw_product(stride, lw_max(shape[i], 1));
        size = lw_product(size, shape[i]);
    }
    return size;
}

static lw_status check_info(const lw_vart_info *info, uint32_t *dtype, const lw_report *report) {
    LW_REQUIRE(info, report);
    if (info->dtype[sizeof info->dtype - 1] || info->layout[sizeof info->layout - 1])
        return LW_REFUSE(report, "info.dtype or info.layout does not end in a zero byte");
    if (!lw_all_zero(info->reserved, sizeof info->reserved))
        return LW_REFUSE(report, "info.reserved is not zero");
    if (info->rank > LW_MAX_RANK)
        return LW_REFUSE(report, "info.rank is %u, but the most is 8", (unsigned)info->rank);
    for (unsigned i = 0; i < info->rank; i++)
        if (info->shape[i] < 0)
            return LW_REFUSE(report, "info.shape[%u] is %lld, but must not be negative", i,
                             (long long)info->shape[i]);
    for (unsigned i = 0; i < DTYPE_COUNT; i++) {
        *dtype = dtypes[i].dtype;
        if (lw_is_name(info->dtype, dtypes[i].name))
            return LW_OK;
    }
    return LW_CANNOT(report, "info.dtype is \"%s\", which is no dtype of Lanewise", info->dtype);
}

static lw_status read_dimensions(const lw_vart_info *info, const char *layout, lw_dimensions *stored,
                                 const lw_report *report) {
    const uint8_t untagged[LW_MAX_RANK] = {0};
    const bool generic = lw_is_name(layout, "GENERIC");
    LW_TRY(
        lw_find_dimensions(layout, generic ? info->rank : lw_layout_rank(layout), untagged, stored, report));
    if (stored->count != info->rank)
        return LW_REFUSE(report, "info.rank is %u, but %s stores %u dimensions", (unsigned)info->rank, layout,
                         stored->count);
    if (!generic || lw_all_zero(info->order, info->rank * sizeof *info->order))
        return LW_OK;
    for (unsigned i = 0, seen = 0; i < info->rank; i++) {
        if (info->order[i] >= info->rank || (seen >> info->order[i] & 1))
            return LW_REFUSE(report, "info.order[%u] is %u, but the order must name each of %u axes once", i,
                             (unsigned)info->order[i], (unsigned)info->rank);
        seen |= 1U << info->order[i];
        stored->axis[i] = (uint8_t)info->order[i];
    }
    return LW_OK;
}

static lw_status read_sizes(const lw_vart_info *info, const lw_dimensions *stored, const int64_t *given,
                            int64_t *sizes, const lw_report *report) {
    for (unsigned axis = 0; axis < stored->rank; axis++)
        sizes[axis] = given ? given[axis] : 1;
    for (unsigned i = 0; !given && i < stored->count; i++)
        sizes[stored->axis[i]] = lw_product(sizes[stored->axis[i]], info->shape[i]);
    for (unsigned i = 0; i < stored->count; i++) {
        const unsigned axis = stored->axis[i];
        if (sizes[axis] < 0 || info->shape[i] != lw_dimension_size(stored, i, sizes))
            return LW_REFUSE(report, "info.shape[%u] is %lld, which %s does not make of size %lld on axis %u",
                             i, (long long)info->shape[i], info->layout, (long long)sizes[axis], axis);
    }
    return LW_OK;
}

static lw_status read_strides(const lw_vart_info *info, const lw_dimensions *stored, uint32_t dtype,
                              int64_t *strides_bytes, const lw_report *report) {
    int64_t dense[LW_MAX_RANK];
    const uint64_t size = (uint64_t)dense_strides(info->rank, info->shape, dense);
    if (info->size && info->size != size)
        return LW_REFUSE(report, "info.size is %llu, but the shape multiplies to %llu",
                         (unsigned long long)info->size, (unsigned long long)size);
    const int64_t *strides = lw_all_zero(info->strides, info->rank * sizeof *dense) ? dense : info->strides;
    for (unsigned i = 0; i < info->rank; i++) {
        if (lw_is_blocked_layout(info->layout) && info->shape[i] > 1 && strides[i] != dense[i])
            return LW_CANNOT(report,
                             "info.strides[%u] is %lld, but a blocked layout must be dense, with %lld", i,
                             (long long)strides[i], (long long)dense[i]);
        if (strides[i] < 0)
            return LW_REFUSE(report, "info.strides[%u] is %lld, but must not be negative", i,
                             (long long)strides[i]);
        strides_bytes[stored->axis[i]] = lw_stride_in_bytes(strides[i], dtype);
    }
    return LW_OK;
}

lw_status lw_from_vart(const lw_vart_info *info, const int64_t *sizes, lw_tensor *tensor, lw_error *error) {
    const lw_report report = {error, "from_vart"};
    const char *layout;
    uint32_t dtype;
    lw_dimensions stored;
    int64_t logical[LW_MAX_RANK] = {0}, strides[LW_MAX_RANK] = {0};
    LW_TRY(check_info(info, &dtype, &report));
    LW_TRY(find_layout(info->layout, &layout, &report));
    LW_TRY(read_dimensions(info, layout, &stored, &report));
    LW_TRY(read_sizes(info, &stored, sizes, logical, &report));
    LW_TRY(read_strides(info, &stored, dtype, strides, &report));
    lw_tensor made = lw_strided(dtype, NULL, stored.rank, logical, strides);
    memcpy(made.logical.axis_semantics, stored.tags, stored.rank);
    if (lw_is_blocked_layout(layout))
        LW_TRY(lw_lay_out(&made, layout, NULL, &made, error));
    if (info->size_in_bytes)
        made.storage.nbytes = info->size_in_bytes;
    return lw_deliver(&made, "tensor", tensor, &report);
}

/* A plain layout may have gaps, but its strides must fall from one dimension to the next. */
static lw_status write_strides(const lw_view *view, const char *layout, const lw_dimensions *stored,
                               lw_vart_info *made, const lw_report *report) {
    LW_TRY(lw_check_strides(view, LW_WHOLE_STRIDES | LW_FORWARD_STRIDES, "VART", report));
    int64_t inner = 1, least = 1;
    for (unsigned i = stored->count; view->elements && i-- > 0;) {
        const unsigned axis = stored->axis[i];
        made->strides[i] = made->shape[i] > 1 ? view->strides[axis] / view->type->bytes : inner;
        if (made->strides[i] < least)
            return LW_CANNOT(
                report, "tensor.strides_bytes[%u] is %lld, but in %s that axis steps over those after it",
                axis, (long long)view->strides[axis], layout);
        inner = made->strides[i] * made->shape[i];
        least += made->strides[i] * (made->shape[i] - 1);
    }
    made->size_in_bytes = view->elements ? (uint64_t)least * view->type->bytes : 0;
    return LW_OK;
}

static lw_status write_layout(const lw_view *view, const char *layout, lw_vart_info *made,
                              const lw_report *report) {
    lw_dimensions stored;
    LW_TRY(lw_find_dimensions(layout, view->rank, view->tags, &stored, report));
    const bool generic = lw_is_name(layout, "GENERIC");
    if (generic && view->kind == LW_STRIDED)
        lw_axes_by_stride(view, stored.axis);
    *made = (lw_vart_info){.rank = stored.count};
    lw_format(made->layout, sizeof made->layout, "%s", layout);
    for (unsigned i = 0; i < stored.count; i++) {
        made->shape[i] = lw_dimension_size(&stored, i, view->sizes);
        made->order[i] = generic ? stored.axis[i] : 0;
    }
    made->size = (uint64_t)dense_strides(stored.count, made->shape, made->strides);
    made->size_in_bytes = made->size * view->type->bytes;
    if (view->kind == LW_TILED || lw_is_blocked_layout(layout))
        return lw_check_layout(view, layout, report);
    return write_strides(view, layout, &stored, made, report);
}

/* Blocked names are for tensors with tiles or padding, and plain ones for tensors that name their axes. */
static lw_status write_first_fit(const lw_view *view, lw_vart_info *made, const lw_report *report) {
    const lw_report quiet = {NULL, ""};
    const bool tagged = !lw_all_zero(view->tags, view->rank);
    for (size_t i = PLAIN_COUNT;
         (view->kind == LW_TILED || view->padded) && lw_is_blocked_layout(vart_layout(i)); i++)
        if (write_layout(view, vart_layout(i), made, &quiet) == LW_OK)
            return LW_OK;
    for (size_t i = 0; tagged && i < PLAIN_COUNT; i++)
        if (write_layout(view, plain_layouts[i], made, &quiet) == LW_OK)
            return LW_OK;
    if (view->kind == LW_STRIDED)
        return write_layout(view, "GENERIC", made, report);
    if (write_layout(view, "GENERIC", made, &quiet) == LW_OK)
        return LW_OK;
    return LW_CANNOT(report, "tensor.physical has tiles that are none of VART's layouts");
}

lw_status lw_to_vart(const lw_tensor *tensor, const char *layout, lw_vart_info *info, lw_error *error) {
    const lw_report report = {error, "to_vart"};
    lw_view view;
    lw_vart_info made;
    LW_TRY(lw_open_for_export(&view, tensor, "VART's tensor information", &report));
    LW_REQUIRE(info, &report);
    unsigned row = 0;
    while (row < DTYPE_COUNT && dtypes[row].dtype != view.dtype)
        row++;
    if (row == DTYPE_COUNT)
        return LW_CANNOT(&report, "tensor.dtype is %s, which VART does not have", view.type->name);
    const char *name = NULL;
    if (layout)
        LW_TRY(find_layout(layout, &name, &report));
    LW_TRY(name ? write_layout(&view, name, &made, &report) : write_first_fit(&view, &made, &report));
    lw_format(made.dtype, sizeof made.dtype, "%s", dtypes[row].name);
    *info = made;
    return LW_OK;
}
