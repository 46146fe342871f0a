/* --layout and the options for tiles. */
#include "tensor_options.h"

#include <string.h>
#include <strings.h>

static const char *const tile_options[] = {"tile",       "tile-order", "inner-block",
                                           "tile-align", "full-tiles", "byte-planes"};

/* The first of the options from `first` on that is given, or one without text. */
static setting first_tile_option(const side *which, size_t first) {
    setting found = {NULL, ""};
    for (size_t i = first; !found.text && i < COUNT_OF(tile_options); i++)
        found = side_option(which, tile_options[i]);
    return found;
}

static bool is_sima(const side *which) {
    const char *name = side_option(which, "layout").text;
    return name && strcasecmp(name, "SIMA") == 0;
}

/* A short list is for the last axes, and the others get 1. Without the option, all get 0. */
static void parse_per_axis(const setting *given, uint32_t rank, int64_t most, int64_t *values) {
    int64_t listed[LW_MAX_RANK];
    const uint32_t count = given->text ? parse_integers(given, 0, most, rank, listed) : 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        values[axis] = axis + count < rank ? given->text != NULL : listed[axis + count - rank];
}

static lw_tensor with_own_tiles(const side *which, lw_tensor tensor) {
    const uint32_t rank = tensor.logical.rank;
    const setting sizes = side_option(which, "tile"), blocks = side_option(which, "inner-block");
    const setting order = side_option(which, "tile-order"), align = side_option(which, "tile-align");
    lw_tiled_view *tiled = &tensor.physical.tiled;
    int64_t block_list[LW_MAX_RANK], order_list[LW_MAX_RANK] = {0}, alignment = 0;
    parse_per_axis(&sizes, rank, (int64_t)1 << 48, tiled->tile_sizes);
    parse_per_axis(&blocks, rank, UINT8_MAX, block_list);
    if (order.text && parse_integers(&order, 0, (int64_t)rank - 1, rank, order_list) != rank)
        fail_usage("%s is '%s', but must name each of %u axes once", order.flag, order.text, (unsigned)rank);
    if (align.text)
        parse_integers(&align, 0, UINT32_MAX, 1, &alignment);
    for (uint32_t axis = 0; axis < rank; axis++) {
        tiled->inner_block[axis] = (uint8_t)block_list[axis];
        tiled->tile_axis_order[axis] = (uint8_t)order_list[axis];
    }
    tiled->rank = rank;
    tiled->tile_align_bytes = (uint32_t)alignment;
    tiled->flags = (side_option(which, "full-tiles").text ? LW_FULL_TILES : 0) |
                   (side_option(which, "byte-planes").text ? LW_BYTE_PLANES : 0);
    tensor.physical_kind = LW_TILED;
    tensor.storage.nbytes = facts_of(&tensor).bytes;
    return tensor;
}

static lw_tensor with_named_layout(const side *which, lw_tensor tensor, const uint32_t *order) {
    const setting layout = side_option(which, "layout"), tile = side_option(which, "tile");
    const setting stray = first_tile_option(which, is_sima(which));
    if (stray.text)
        fail_usage("%s cannot be combined with %s %s", stray.flag, layout.flag, layout.text);
    int64_t listed[LW_MAX_RANK], sizes[LW_MAX_RANK];
    parse_per_axis(&tile, tensor.logical.rank, (int64_t)1 << 48, listed);
    for (uint32_t axis = 0; axis < tensor.logical.rank; axis++)
        sizes[axis] = listed[order ? order[axis] : axis];
    check(lw_lay_out(&tensor, layout.text, tile.text ? sizes : NULL, &tensor, &last_error), layout.flag);
    return tensor;
}

lw_tensor lay_out_side(const side *which, const lw_tensor *tensor, const uint32_t *order) {
    const setting layout = side_option(which, "layout"), tile = first_tile_option(which, 0);
    uint32_t unused[LW_MAX_RANK];
    lw_tensor made = *tensor;
    /* An order of axes refers to them as the user lists them, so it comes before the permutation. */
    const bool is_plain = stored_order(which, tensor, unused);
    if (is_plain && layout.text)
        made = with_named_layout(which, made, NULL);
    if (order && !layout.text && tile.text)
        fail_usage("%s cannot be combined with SIMA unless the axes are channels-last", tile.flag);
    if (order)
        check(lw_permute(&made, order, &made, &last_error), "SIMA needs channels last");
    if (is_plain)
        return made;
    return layout.text ? with_named_layout(which, made, order) : with_own_tiles(which, made);
}

bool needs_channels_last(const arguments *given, const lw_tensor *tensor, uint32_t *order) {
    static const uint8_t tags[] = {LW_AXIS_N, LW_AXIS_D, LW_AXIS_H, LW_AXIS_W, LW_AXIS_C};
    const side from = {.given = given, .from = true}, to = {.given = given};
    uint32_t count = 0;
    bool moved = false;
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        for (uint32_t axis = 0; axis < tensor->logical.rank; axis++) {
            if (tensor->logical.axis_semantics[axis] == tags[i]) {
                moved |= axis != count;
                order[count++] = axis;
            }
        }
    }
    return moved && count == tensor->logical.rank && (is_sima(&from) || is_sima(&to));
}

/* Sizes of 3 tell all strides apart, and every block pads them. */
bool stored_order(const side *which, const lw_tensor *tensor, uint32_t *order) {
    static const int64_t threes[LW_MAX_RANK] = {3, 3, 3, 3, 3, 3, 3, 3};
    const uint32_t rank = tensor->logical.rank;
    lw_tensor probe = lw_dense(tensor->dtype, NULL, rank, threes);
    memcpy(probe.logical.axis_semantics, tensor->logical.axis_semantics, rank);
    if (is_sima(which) || first_tile_option(which, 0).text)
        return false;
    if (side_option(which, "layout").text)
        probe = with_named_layout(which, probe, NULL);
    const lw_tensor_facts facts = facts_of(&probe);
    if (!(facts.flags & LW_FACT_ELEMENT_STRIDES) || (facts.flags & LW_FACT_PADDED))
        return false;
    for (uint32_t axis = 0; axis < rank; axis++) {
        uint32_t outer = 0;
        for (uint32_t other = 0; other < rank; other++)
            outer += facts.strides[other] > facts.strides[axis];
        order[outer] = axis;
    }
    return true;
}

npy_shape stored_shape(const side *which, const lw_tensor *tensor, uint64_t bytes) {
    npy_shape shape = {.dtype = tensor->dtype, .rank = tensor->logical.rank};
    uint32_t order[LW_MAX_RANK] = {0};
    if (stored_order(which, tensor, order)) {
        for (uint32_t i = 0; i < shape.rank; i++)
            shape.sizes[i] = tensor->logical.sizes[order[i]];
        return shape;
    }
    /* The blocked layouts are VART's, and their dimensions do not depend on the dtype. */
    const char *layout = side_option(which, "layout").text;
    lw_tensor bare = lw_dense(LW_INT8, NULL, shape.rank, tensor->logical.sizes);
    lw_vart_info info;
    memcpy(bare.logical.axis_semantics, tensor->logical.axis_semantics, shape.rank);
    if (layout && lw_lay_out(&bare, layout, NULL, &bare, NULL) == LW_OK &&
        lw_to_vart(&bare, layout, &info, NULL) == LW_OK) {
        shape.rank = info.rank;
        memcpy(shape.sizes, info.shape, sizeof shape.sizes);
        return shape;
    }
    const size_t width = lw_dtype_bytes(shape.dtype);
    const bool planes = width > 1 && (is_sima(which) || side_option(which, "byte-planes").text);
    const int64_t align = planes || bytes % width ? 1 : (int64_t)width;
    return (npy_shape){align == (int64_t)width ? shape.dtype : LW_UINT8, 1, {(int64_t)bytes / align}};
}
