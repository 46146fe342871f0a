/* Checks a descriptor's type, shape and storage. */
#include "abi/tensor/view.h"

#include "abi/base/checked.h"

/* Descriptors may lie at any alignment, so their parts are copied out. */
#define READ_FIELD(target, descriptor, field)                                                                \
    memcpy(&(target), (const uint8_t *)(descriptor) + offsetof(lw_tensor, field), sizeof(target))

typedef struct head {
    uint32_t dtype, logical_kind, physical_kind, flags;
} head;

static lw_status check_head(const lw_view *view, const head *found, unsigned options,
                            const lw_report *report) {
    const char *name = view->name;
    if (found->dtype == LW_ABSENT)
        return LW_REFUSE(report, "%s.dtype is 0 (absent), but the tensor is required", name);
    if (!view->type)
        return LW_REFUSE(report, "%s.dtype is %u, which is no known dtype", name, (unsigned)found->dtype);
    if (found->logical_kind != LW_STRIDED)
        return LW_REFUSE(report, "%s.logical_kind is %u, but must be 0 (strided)", name,
                         (unsigned)found->logical_kind);
    if (found->physical_kind > LW_OPAQUE)
        return LW_REFUSE(report, "%s.physical_kind is %u, but must be 0 (strided), 1 (tiled) or 2 (opaque)",
                         name, (unsigned)found->physical_kind);
    if (found->physical_kind == LW_OPAQUE && !(options & LW_VIEW_MAY_BE_PACKED))
        return LW_REFUSE(report, "%s.physical_kind is 2 (opaque), but only weights can be packed", name);
    if (found->flags & ~(uint32_t)LW_INVERSE_SCALE)
        return LW_REFUSE(report, "%s.flags has the unknown bits 0x%x", name,
                         (unsigned)(found->flags & ~(uint32_t)LW_INVERSE_SCALE));
    return LW_OK;
}

static lw_status check_storage(const lw_view *view, const lw_report *report) {
    const lw_storage *storage = &view->storage;
    const uint32_t alignment = storage->alignment_bytes;
    if (storage->addr_space > LW_SPACE_PHYS)
        return LW_REFUSE(report, "%s.storage.addr_space is %u, but must be 0 (bus) or 1 (physical)",
                         view->name, (unsigned)storage->addr_space);
    if (storage->reserved0)
        return LW_REFUSE(report, "%s.storage.reserved0 is not zero", view->name);
    if (alignment & (alignment - 1))
        return LW_REFUSE(report, "%s.storage.alignment_bytes is %u, which is not a power of two", view->name,
                         (unsigned)alignment);
    if (alignment && (storage->addr & (alignment - 1)))
        return LW_REFUSE(report, "%s.storage.addr is 0x%llx, which is not a multiple of alignment_bytes, %u",
                         view->name, (unsigned long long)storage->addr, (unsigned)alignment);
    return LW_OK;
}

/* What logical and physical strided views have in common. Gives the product of the sizes. */
static lw_status check_sizes(const char *name, const char *part, const lw_strided_view *shape,
                             int64_t *elements, const lw_report *report) {
    if (shape->rank > LW_MAX_RANK)
        return LW_REFUSE(report, "%s.%srank is %u, but the most is 8", name, part, (unsigned)shape->rank);
    if (shape->reserved0[0] | shape->reserved0[1] | shape->reserved0[2] | shape->reserved0[3])
        return LW_REFUSE(report, "%s.%sreserved0 is not zero", name, *part ? part : "logical.");
    int64_t count = 1;
    for (unsigned axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->sizes[axis];
        if (size < 0 || size > LW_MAX_ELEMENTS)
            return LW_REFUSE(report, "%s.%ssizes[%u] is %lld, but must be from 0 to 2^48", name, part, axis,
                             (long long)size);
        if (shape->axis_semantics[axis] > LW_AXIS_W)
            return LW_REFUSE(report, "%s.%saxis_semantics[%u] is %u, but tags run from 0 to 5", name, part,
                             axis, shape->axis_semantics[axis]);
        count = lw_product(count, size);
    }
    if (count > LW_MAX_ELEMENTS)
        return LW_REFUSE(report, "%s.%ssizes multiply to more than the limit of 2^48 elements", name, part);
    *elements = count;
    return LW_OK;
}

static lw_status check_physical(lw_view *view, const lw_strided_view *physical, const lw_report *report) {
    if (physical->rank != view->rank)
        return LW_REFUSE(report, "%s.physical.rank is %u, but must be 0 or the logical rank, %u", view->name,
                         (unsigned)physical->rank, (unsigned)view->rank);
    int64_t stored;
    LW_TRY(check_sizes(view->name, "physical.", physical, &stored, report));
    for (unsigned axis = 0; axis < view->rank; axis++)
        if (physical->sizes[axis] < view->sizes[axis])
            return LW_REFUSE(report, "%s.physical.sizes[%u] is %lld, below the logical size %lld", view->name,
                             axis, (long long)physical->sizes[axis], (long long)view->sizes[axis]);
    view->padded = view->elements && stored > view->elements;
    return LW_OK;
}

static void take_strides(lw_view *view, const lw_strided_view *stored) {
    int64_t below = 0, above = view->type->bytes;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const int64_t size = stored->sizes[axis];
        const int64_t stride = size > 1 && view->elements ? stored->strides_bytes[axis] : 0;
        const int64_t reach = stride ? lw_product(lw_magnitude(stride), size - 1) : 0;
        if (stride < 0)
            below = lw_sum(below, reach);
        else
            above = lw_sum(above, reach);
        view->strides[axis] = stride;
        view->stored_sizes[axis] = size;
    }
    view->low = -below;
    view->high = above;
}

static inline lw_status check_span(const lw_view *view, bool bounded, const lw_report *report) {
    const int64_t offset = view->storage.storage_offset_bytes;
    if (view->high - view->low > LW_MAX_ELEMENTS)
        return LW_REFUSE(report, "%s spans more than the limit of 2^48 bytes, by its sizes and %s",
                         view->name, view->kind == LW_TILED ? "tile_sizes" : "strides_bytes");
    if (!bounded)
        return LW_OK;
    if (lw_magnitude(offset) >= LW_TOO_BIG)
        return LW_REFUSE(report, "%s.storage.storage_offset_bytes is %lld, outside any storage", view->name,
                         (long long)offset);
    if (offset + view->low < 0)
        return LW_REFUSE(report, "%s reaches byte %lld, before its storage (storage_offset_bytes is %lld)",
                         view->name, (long long)(offset + view->low), (long long)offset);
    if ((uint64_t)(offset + view->high) > view->storage.nbytes)
        return LW_REFUSE(report, "%s reaches byte %lld, past its storage of %llu bytes (storage.nbytes)",
                         view->name, (long long)(offset + view->high),
                         (unsigned long long)view->storage.nbytes);
    return LW_OK;
}

/* Each axis must step over the span of all those with smaller strides, or two elements could share bytes. */
static lw_status check_nesting(const lw_view *view, const lw_report *report) {
    for (unsigned axis = 0; axis < view->rank; axis++) {
        if (view->stored_sizes[axis] == 1)
            continue;
        const int64_t stride = lw_magnitude(view->strides[axis]);
        int64_t inner = view->type->bytes;
        for (unsigned other = 0; other < view->rank; other++) {
            const int64_t other_stride = lw_magnitude(view->strides[other]);
            if (other != axis && other_stride <= stride)
                inner += other_stride * (view->stored_sizes[other] - 1);
        }
        if (stride < inner)
            return LW_REFUSE(report,
                             "%s.strides_bytes[%u] is %lld, so elements overlap: an output's axes must nest, "
                             "and this one must step over %lld bytes",
                             view->name, axis, (long long)view->strides[axis], (long long)inner);
    }
    return LW_OK;
}

/* Packed weights fill their storage. Their strides only say which batch axes are broadcast. */
static lw_status open_packed(lw_view *view, const lw_report *report) {
    const lw_storage *storage = &view->storage;
    if (storage->storage_offset_bytes < 0 || (uint64_t)storage->storage_offset_bytes > storage->nbytes)
        return LW_REFUSE(report, "%s.storage.storage_offset_bytes is %lld, outside its storage of %llu bytes",
                         view->name, (long long)storage->storage_offset_bytes,
                         (unsigned long long)storage->nbytes);
    const uint64_t bytes = storage->nbytes - (uint64_t)storage->storage_offset_bytes;
    view->low = 0;
    view->high = bytes < (uint64_t)LW_TOO_BIG ? (int64_t)bytes : LW_TOO_BIG;
    return LW_OK;
}

/* Nearly every tensor has modest sizes, and if it is an output, strides that nest in the order of its axes.
 * For those, one pass does the work of check_sizes, take_strides and check_nesting, none of which could
 * object. */
static bool take_usual_shape(lw_view *view, const uint8_t *shape) {
    uint32_t rank, reserved;
    memcpy(&rank, shape + offsetof(lw_strided_view, rank), sizeof rank);
    memcpy(&reserved, shape + offsetof(lw_strided_view, reserved0), sizeof reserved);
    if (rank > LW_MAX_RANK || reserved)
        return false;
    memcpy(view->tags, shape + offsetof(lw_strided_view, axis_semantics), sizeof view->tags);
    memcpy(view->sizes, shape + offsetof(lw_strided_view, sizes), sizeof view->sizes);
    uint64_t span = view->type->bytes, elements = 1;
    for (size_t axis = rank; axis-- > 0;) {
        const uint64_t size = (uint64_t)view->sizes[axis];
        uint64_t stride = 0;
        if (size != 1) {
            memcpy(&stride, shape + offsetof(lw_strided_view, strides_bytes) + 8 * axis, sizeof stride);
            if (((size - 1) | stride | (elements - 1)) >> 24 || (stride < span && view->is_output))
                return false;
            span += stride * (size - 1);
            elements *= size;
        }
        if (view->tags[axis] > LW_AXIS_W)
            return false;
        view->strides[axis] = (int64_t)stride;
        view->stored_sizes[axis] = (int64_t)size;
    }
    view->rank = rank;
    view->elements = (int64_t)elements;
    view->high = (int64_t)span;
    return true;
}

static lw_status open_layout(lw_view *view, const void *descriptor, const lw_strided_view *logical,
                             bool bounded, const lw_report *report) {
    if (view->kind == LW_OPAQUE) {
        take_strides(view, logical);
        return open_packed(view, report);
    }
    uint32_t physical_rank;
    READ_FIELD(physical_rank, descriptor, physical);
    if (view->kind == LW_STRIDED && physical_rank == 0) {
        take_strides(view, logical);
    } else {
        lw_physical_view physical;
        READ_FIELD(physical, descriptor, physical);
        if (view->kind == LW_TILED) {
            LW_TRY(lw_view_open_tiles(view, &physical.tiled, report));
        } else {
            LW_TRY(check_physical(view, &physical.strided, report));
            take_strides(view, &physical.strided);
        }
    }
    if (view->elements == 0) {
        view->low = view->high = 0;
        return LW_OK;
    }
    LW_TRY(check_span(view, bounded, report));
    return view->is_output && view->kind == LW_STRIDED ? check_nesting(view, report) : LW_OK;
}

static __attribute__((noinline)) lw_status open_any_shape(lw_view *view, const void *descriptor, bool bounded,
                                                          const lw_report *report) {
    lw_strided_view logical;
    READ_FIELD(logical, descriptor, logical);
    LW_TRY(check_sizes(view->name, "", &logical, &view->elements, report));
    view->rank = logical.rank;
    memcpy(view->tags, logical.axis_semantics, sizeof view->tags);
    memcpy(view->sizes, logical.sizes, sizeof view->sizes);
    return open_layout(view, descriptor, &logical, bounded, report);
}

static lw_status open_shape(lw_view *view, const void *descriptor, bool bounded, const lw_report *report) {
    uint32_t physical_rank;
    READ_FIELD(physical_rank, descriptor, physical);
    const bool by_logical_strides =
        view->kind == LW_OPAQUE || (view->kind == LW_STRIDED && physical_rank == 0);
    if (!by_logical_strides ||
        !take_usual_shape(view, (const uint8_t *)descriptor + offsetof(lw_tensor, logical)))
        return open_any_shape(view, descriptor, bounded, report);
    return view->kind == LW_OPAQUE ? open_packed(view, report) : check_span(view, bounded, report);
}

lw_status lw_view_open(lw_view *view, const void *descriptor, const char *name, unsigned options,
                       const lw_report *report) {
    head found;
    READ_FIELD(found, descriptor, dtype);
    view->name = name;
    view->dtype = found.dtype;
    view->elements = view->low = view->high = 0;
    view->data = NULL;
    view->quant = (lw_view_quant){.scale = 1, .allows_zero = (options & LW_VIEW_MAY_BE_PACKED) != 0};
    if (found.dtype == LW_ABSENT && (options & LW_VIEW_OPTIONAL))
        return LW_OK;

    view->type = lw_find_dtype(found.dtype);
    view->kind = found.physical_kind;
    view->is_output = options & LW_VIEW_OUTPUT;
    view->padded = false;
    LW_TRY(check_head(view, &found, options, report));
    READ_FIELD(view->storage, descriptor, storage);
    LW_TRY(check_storage(view, report));

    LW_TRY(open_shape(view, descriptor, !(options & LW_VIEW_ANY_STORAGE), report));
    if (options & LW_VIEW_IGNORE_QUANT)
        return LW_OK;
    lw_quant quant;
    READ_FIELD(quant, descriptor, quant);
    if (options & LW_VIEW_IGNORE_SCALES)
        quant.scale = 1;
    return lw_view_open_quant(view, &quant, found.flags, report);
}
