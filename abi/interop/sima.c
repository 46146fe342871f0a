/* The packed descriptor of SiMa's runtime. */
#include <lanewise/describe.h>
#include <lanewise/interop.h>

#include "abi/describe/layout.h"

enum { SIMA_MAX_RANK = 6, COMPACT_CHANNELS = 1, CODE_16_BITS = 1 };

typedef struct __attribute__((packed)) packed_descriptor {
    uint32_t dtype, layout_kind;
    uint64_t addr, nbytes;
    uint32_t rank;
    uint8_t tags[SIMA_MAX_RANK];
    int64_t sizes[SIMA_MAX_RANK];
    int64_t steps[SIMA_MAX_RANK]; /* Strides in bytes, or tile sizes. */
    uint32_t tile_align_bytes, flags;
} packed_descriptor;

_Static_assert(sizeof(packed_descriptor) == LW_SIMA_BYTES, "the descriptor has no padding");

/* Ours, by their numbers. */
static const uint8_t dtypes[] = {LW_INT8, LW_INT16, LW_INT32, LW_FP32, LW_FP16};
static const uint8_t tags[] = {LW_AXIS_UNKNOWN, LW_AXIS_N, LW_AXIS_D, LW_AXIS_H, LW_AXIS_W, LW_AXIS_C};

static uint8_t their_number(const uint8_t *ours, uint8_t count, uint32_t value) {
    uint8_t number = 0;
    while (number < count && ours[number] != value)
        number++;
    return number;
}

static bool has_channels(const lw_strided_view *logical) {
    return logical->rank && logical->axis_semantics[logical->rank - 1] == LW_AXIS_C;
}

static lw_status check_codes(const packed_descriptor *given, uint32_t dtype16, const lw_report *report) {
    if (dtype16 != 0 && dtype16 != LW_INT16 && dtype16 != LW_BF16)
        return LW_REFUSE(report, "dtype16 is %u, but must be LW_INT16, LW_BF16 or 0", (unsigned)dtype16);
    if (given->dtype >= sizeof dtypes)
        return LW_CANNOT(report, "descriptor.dtype is %u, but the known codes are 0 to 4",
                         (unsigned)given->dtype);
    if (given->dtype == CODE_16_BITS && dtype16 == 0)
        return LW_REFUSE(report,
                         "descriptor.dtype is 1, which is both INT16 and BF16: dtype16 must say which");
    if (given->layout_kind > LW_TILED)
        return LW_CANNOT(report, "descriptor.layout_kind is %u, but must be 0 (strided) or 1 (tiled)",
                         (unsigned)given->layout_kind);
    if (given->rank > SIMA_MAX_RANK)
        return LW_REFUSE(report, "descriptor.rank is %u, but the most is 6", (unsigned)given->rank);
    for (unsigned axis = 0; axis < given->rank; axis++)
        if (given->tags[axis] >= sizeof tags)
            return LW_REFUSE(report, "descriptor.axis_semantics[%u] is %u, but tags run from 0 to 5", axis,
                             given->tags[axis]);
    return LW_OK;
}

static lw_status check_flags(uint32_t flags, const lw_tensor *tensor, const lw_report *report) {
    if (flags & ~(uint32_t)COMPACT_CHANNELS)
        return LW_CANNOT(report, "descriptor.flags has the unknown bits 0x%x",
                         (unsigned)(flags & ~(uint32_t)COMPACT_CHANNELS));
    if (!flags && has_channels(&tensor->logical))
        return LW_CANNOT(report,
                         "descriptor.flags lacks COMPACT_CHANNELS, and the order of the bytes in tiles "
                         "with channels padded to 16 is not public");
    return LW_OK;
}

lw_status lw_from_sima(const void *descriptor, uint32_t dtype16, lw_tensor *tensor, lw_error *error) {
    const lw_report report = {error, "from_sima"};
    LW_REQUIRE(descriptor, &report);
    packed_descriptor given;
    memcpy(&given, descriptor, sizeof given);
    LW_TRY(check_codes(&given, dtype16, &report));

    int64_t sizes[SIMA_MAX_RANK], steps[SIMA_MAX_RANK];
    for (unsigned axis = 0; axis < SIMA_MAX_RANK; axis++) {
        sizes[axis] = given.sizes[axis];
        steps[axis] = given.steps[axis];
    }
    const uint32_t dtype = given.dtype == CODE_16_BITS ? dtype16 : dtypes[given.dtype];
    const bool tiled = given.layout_kind == LW_TILED;
    lw_tensor made =
        tiled ? lw_dense(dtype, NULL, given.rank, sizes) : lw_strided(dtype, NULL, given.rank, sizes, steps);
    made.storage = (lw_storage){.addr = given.addr, .nbytes = given.nbytes};
    for (unsigned axis = 0; axis < given.rank; axis++)
        made.logical.axis_semantics[axis] = tags[given.tags[axis]];
    if (tiled) {
        LW_TRY(lw_lay_out_sima(&made, steps, given.tile_align_bytes, &report));
        LW_TRY(check_flags(given.flags, &made, &report));
    }
    return lw_deliver(&made, "tensor", tensor, &report);
}

static lw_status export_tiles(const lw_view *view, packed_descriptor *made, const lw_report *report) {
    lw_tensor theirs = lw_dense(view->dtype, NULL, view->rank, view->sizes);
    lw_view wanted;
    memcpy(theirs.logical.axis_semantics, view->tags, view->rank);
    LW_TRY(lw_lay_out_sima(&theirs, view->tile_sizes, view->tile_align, report));
    LW_TRY(lw_view_open(&wanted, &theirs, view->name, LW_VIEW_ANY_STORAGE, report));
    if (!lw_same_offsets(view, &wanted))
        return LW_CANNOT(report,
                         "tensor.physical is not as SiMa's tiles are: tile_axis_order N, C, D, H, W, with "
                         "BYTE_PLANES, and without FULL_TILES or inner_block");
    for (unsigned axis = 0; axis < view->rank; axis++) {
        made->tags[axis] = their_number(tags, sizeof tags, wanted.tags[axis]);
        made->steps[axis] = wanted.tile_sizes[axis];
    }
    made->tile_align_bytes = view->tile_align;
    made->flags = has_channels(&theirs.logical) ? COMPACT_CHANNELS : 0;
    return LW_OK;
}

static lw_status export_strides(const lw_view *view, packed_descriptor *made, const lw_report *report) {
    LW_TRY(lw_check_strides(view, LW_FORWARD_STRIDES, "SiMa's descriptor", report));
    int64_t strides[LW_MAX_RANK];
    lw_plain_strides(view, 1, strides);
    for (unsigned axis = 0; axis < view->rank; axis++) {
        made->tags[axis] = their_number(tags, sizeof tags, view->tags[axis]);
        made->steps[axis] = strides[axis];
    }
    return LW_OK;
}

lw_status lw_to_sima(const lw_tensor *tensor, void *descriptor, lw_error *error) {
    const lw_report report = {error, "to_sima"};
    lw_view view;
    LW_TRY(lw_open_for_export(&view, tensor, "SiMa's descriptor", &report));
    LW_REQUIRE(descriptor, &report);
    const uint64_t offset = view.elements ? (uint64_t)view.storage.storage_offset_bytes : 0;
    packed_descriptor made = {
        .dtype = view.dtype == LW_BF16 ? CODE_16_BITS : their_number(dtypes, sizeof dtypes, view.dtype),
        .layout_kind = view.kind,
        .addr = view.storage.addr ? view.storage.addr + offset : 0,
        .nbytes = view.storage.nbytes - offset,
        .rank = view.rank,
    };
    if (made.dtype == sizeof dtypes)
        return LW_CANNOT(
            &report,
            "tensor.dtype is %s, but SiMa's descriptor has only int8, int16, int32, bf16, fp16 and fp32",
            view.type->name);
    if (view.rank > SIMA_MAX_RANK)
        return LW_CANNOT(&report, "tensor.rank is %u, but SiMa's descriptor has at most 6 axes",
                         (unsigned)view.rank);
    for (unsigned axis = 0; axis < view.rank; axis++)
        made.sizes[axis] = view.sizes[axis];
    LW_TRY(view.kind == LW_TILED ? export_tiles(&view, &made, &report)
                                 : export_strides(&view, &made, &report));
    memcpy(descriptor, &made, sizeof made);
    return LW_OK;
}
