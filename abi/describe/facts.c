/* Facts about one descriptor, as numbers and as text. */
#include <lanewise/facts.h>

#include "abi/tensor/descriptor.h"

enum { ANY_TENSOR = LW_VIEW_ANY_STORAGE | LW_VIEW_MAY_BE_PACKED };

static bool is_dense(const lw_view *view) {
    if (view->kind != LW_STRIDED || view->padded)
        return false;
    int64_t stride = view->type->bytes;
    for (unsigned axis = view->rank; view->elements && axis-- > 0;) {
        if (view->sizes[axis] > 1 && view->strides[axis] != stride)
            return false;
        stride *= view->sizes[axis];
    }
    return true;
}

lw_status lw_query_tensor(const lw_tensor *tensor, lw_tensor_facts *facts, lw_error *error) {
    const lw_report report = {error, "query_tensor"}, quiet = {NULL, ""};
    lw_view view;
    LW_TRY(lw_open_argument(&view, tensor, "tensor", ANY_TENSOR, &report));
    LW_REQUIRE(facts, &report);
    *facts = (lw_tensor_facts){.elements = (uint64_t)view.elements,
                               .bytes = (uint64_t)(view.high - view.low),
                               .alignment_floor = view.type->bytes,
                               .flags = (is_dense(&view) ? LW_FACT_DENSE : 0) |
                                        (view.padded ? LW_FACT_PADDED : 0)};
    if (view.kind == LW_STRIDED && lw_check_strides(&view, LW_WHOLE_STRIDES, "", &quiet) == LW_OK) {
        facts->flags |= LW_FACT_ELEMENT_STRIDES;
        lw_plain_strides(&view, view.type->bytes, facts->strides);
    }
    return LW_OK;
}

/* With no text, a line is only measured. */
typedef struct line {
    char *text;
    size_t length;
} line;

static void append(line *out, const char *piece, size_t length) {
    if (out->text)
        memcpy(out->text + out->length, piece, length + 1);
    out->length += length;
}

#define PUT(out, ...)                                                                                        \
    do {                                                                                                     \
        char piece_[64];                                                                                     \
        append((out), piece_, lw_format(piece_, sizeof piece_, __VA_ARGS__));                                \
    } while (0)

static void put_list(line *out, const char *label, unsigned count, const int64_t *values,
                     const uint8_t *tags) {
    PUT(out, "%s[", label);
    for (unsigned i = 0; i < count; i++) {
        PUT(out, "%s", i ? ", " : "");
        if (tags && tags[i])
            PUT(out, "%c=", LW_TAG_LETTERS[tags[i]]);
        PUT(out, "%lld", (long long)values[i]);
    }
    PUT(out, "]");
}

static void put_tiles(line *out, const lw_view *view) {
    int64_t order[LW_MAX_RANK], blocks[LW_MAX_RANK];
    bool reordered = false, blocked = false;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        order[axis] = view->tile_order[axis];
        blocks[axis] = view->inner_block[axis];
        reordered |= order[axis] != axis;
        blocked |= blocks[axis] > 1;
    }
    put_list(out, view->tile_flags & LW_FULL_TILES ? " full tiles " : " tiles ", view->rank, view->tile_sizes,
             NULL);
    if (reordered)
        put_list(out, " in order ", view->rank, order, NULL);
    if (blocked)
        put_list(out, ", inner blocks ", view->rank, blocks, NULL);
    if (view->tile_flags & LW_BYTE_PLANES)
        PUT(out, ", byte planes");
    if (view->tile_align > 1)
        PUT(out, ", aligned to %u", (unsigned)view->tile_align);
}

static void put_layout(line *out, const lw_view *view) {
    if (view->kind == LW_TILED) {
        put_tiles(out, view);
    } else if (view->kind == LW_OPAQUE || is_dense(view)) {
        PUT(out, "%s", view->kind == LW_OPAQUE ? " packed" : " dense");
    } else {
        int64_t strides[LW_MAX_RANK];
        lw_plain_strides(view, 1, strides);
        put_list(out, " byte strides ", view->rank, strides, NULL);
        if (view->padded)
            put_list(out, ", padded to ", view->rank, view->stored_sizes, NULL);
    }
}

static void put_quant(line *out, const lw_view_quant *quant) {
    const char *inverse = quant->inverse ? "inverse " : "";
    if (quant->scheme == LW_QUANT_PER_AXIS)
        PUT(out, ", %sscales along axis %u", inverse, (unsigned)quant->axis);
    else if (quant->scheme == LW_QUANT_PER_ROW)
        PUT(out, ", %sscales per row", inverse);
    else if (quant->count)
        PUT(out, ", one %sscale in memory", inverse);
    else if (quant->scheme == LW_QUANT_PER_TENSOR)
        PUT(out, ", %sscale %g, zero point %d", inverse, (double)quant->scale, (int)quant->zero_point);
}

static void put_tensor(line *out, const lw_view *view) {
    put_list(out, view->type->name, view->rank, view->sizes, view->tags);
    put_layout(out, view);
    put_quant(out, &view->quant);
    PUT(out, ", %lld bytes", (long long)(view->high - view->low));
    if (view->storage.addr_space == LW_SPACE_PHYS)
        PUT(out, " of physical memory");
}

lw_status lw_format_tensor(const lw_tensor *tensor, char *text, size_t capacity, lw_error *error) {
    const lw_report report = {error, "format_tensor"};
    lw_view view;
    LW_TRY(lw_open_argument(&view, tensor, "tensor", ANY_TENSOR, &report));
    LW_REQUIRE(text, &report);
    line out = {NULL, 0};
    put_tensor(&out, &view);
    if (out.length >= capacity)
        return LW_FAIL(&report, LW_NO_MEMORY, "capacity is %zu, but the text needs %zu bytes", capacity,
                       out.length + 1);
    out.text = text;
    out.length = 0;
    put_tensor(&out, &view);
    return LW_OK;
}
