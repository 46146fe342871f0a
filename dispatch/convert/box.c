#include "dispatch/convert/box.h"

#include "dispatch/convert/plan.h"

static void start_box(lw_walk *walk, const lw_view *view, const lw_box *box, unsigned view_side) {
    lw_start_walk(walk, box->extent, view->rank);
    walk->sides[view_side] = lw_side_of(view);
    walk->sides[view_side].origin = box->origin;
    walk->sides[view_side].step = box->step;
    walk->sides[!view_side] = (lw_side){.strides = box->strides};
}

/* A box of a strided view that fits the first-level cache is one stage, which takes less time than a plan
 * would. False, with nothing done, for any other. */
static bool move_at_once(lw_tiers tiers, const lw_view *view, const lw_box *box, uint8_t *block,
                         unsigned view_side) {
    enum { MOST_BYTES = 16384 };
    if (view->kind != LW_STRIDED)
        return false;
    lw_convert_stage stage;
    uint8_t *stored = view->data;
    int64_t elements = 1;
    unsigned rank = 0;
    /* Last axis first, as that is most often the target's order. */
    for (unsigned axis = view->rank; axis--;) {
        stored += (ptrdiff_t)(box->origin[axis] * view->strides[axis]);
        if (box->extent[axis] == 1)
            continue;
        if (rank == LW_BLOCK_DIMS)
            return false;
        lw_dim *dim = &stage.dims[rank++];
        *dim = (lw_dim){.count = (size_t)box->extent[axis]};
        dim->stride[view_side] = (ptrdiff_t)(box->step[axis] * view->strides[axis]);
        dim->stride[!view_side] = (ptrdiff_t)box->strides[axis];
        elements *= box->extent[axis];
        if (dim->stride[LW_TO] < 0 || elements * view->type->bytes > MOST_BYTES)
            return false;
    }
    lw_mover mover;
    mover.tiers = tiers;
    mover.may_shuffle = elements >= LW_SHUFFLE_ELEMENTS;
    mover.windows_used = 0;
    mover.factors[0] = 1;
    stage.rank = (uint8_t)rank;
    stage.follows_source = false;
    lw_find_run(&stage, view->type->bytes);
    lw_plan_move(&stage, &mover, 0, 0);
    lw_run_stage(&stage, mover.factors,
                 &(lw_operands){view_side == LW_FROM ? stored : block, view_side == LW_FROM ? block : stored,
                                NULL, NULL});
    return true;
}

static void copy_box(lw_conversion *conversion, const lw_view *view, const lw_box *box, unsigned view_side) {
    lw_walk walk;
    start_box(&walk, view, box, view_side);
    conversion->bytes[LW_FROM] = conversion->bytes[LW_TO] = view->type->bytes;
    lw_convert_stage move;
    lw_run_conversion(NULL, conversion, &walk, &move);
}

void lw_read_box(lw_tiers tiers, const lw_view *view, const lw_box *box, void *block) {
    if (LW_FIRMWARE)
        lw_copy_box_in_firmware(tiers, view, box, block, false);
    else if (!move_at_once(tiers, view, box, block, LW_FROM))
        copy_box(&(lw_conversion){.tiers = tiers, .source = view->data, .target = block}, view, box, LW_FROM);
}

void lw_write_box(lw_tiers tiers, const lw_view *view, const lw_box *box, const void *block) {
    if (LW_FIRMWARE)
        lw_copy_box_in_firmware(tiers, view, box, (uint8_t *)block, true);
    else if (!move_at_once(tiers, view, box, (uint8_t *)block, LW_TO))
        copy_box(&(lw_conversion){.tiers = tiers, .source = block, .target = view->data}, view, box, LW_TO);
}

/* What the converter asks of a block: it is strided, and if it is cast at all, of plain floats. */
static const lw_view any_block = {.dtype = LW_FP32, .quant.scale = 1};

static unsigned padded_axis(const lw_box_writer *writer) {
    const bool spanned =
        writer->view->padded && lw_find_padded_axis(&any_block, writer->view) == writer->whole_axis;
    return spanned ? writer->whole_axis : LW_NO_AXIS;
}

static lw_conversion conversion_of(const lw_box_writer *writer, const void *block) {
    const lw_view *view = writer->view;
    const bool casts = writer->from_floats && view->dtype != LW_FP32;
    return (lw_conversion){.tiers = writer->tiers,
                           .route = casts ? LW_ROUTE_FLOAT : LW_ROUTE_BITS,
                           .bytes = {casts ? sizeof(float) : view->type->bytes, view->type->bytes},
                           .round_mode = writer->round_mode,
                           .view = {&any_block, view},
                           .source = block,
                           .target = view->data};
}

void lw_convert_box(const lw_box_writer *writer, const lw_box *box, const void *block) {
    const lw_conversion conversion = conversion_of(writer, block);
    lw_walk walk;
    start_box(&walk, writer->view, box, LW_TO);
    walk.sides[LW_FROM].view = &any_block;
    walk.with_params = conversion.route == LW_ROUTE_FLOAT && writer->view->quant.count > 1;
    walk.padded_axis = padded_axis(writer);
    lw_convert_stage stages[LW_MAX_STAGES];
    lw_run_conversion(NULL, &conversion, &walk, stages);
}

void lw_finish_boxes(const lw_box_writer *writer) {
    if (writer->view->padded)
        lw_zero_other_padding(writer->tiers, writer->view, padded_axis(writer));
}

void lw_convert_floats(const lw_box_writer *writer, size_t pair, const void *floats, void *target,
                       size_t count) {
    const lw_conversion conversion = conversion_of(writer, floats);
    const unsigned slot = LW_FROM_FLOAT(writer->view->dtype);
    const float scale = lw_view_scale(writer->view, pair);
    const int32_t zero_point = lw_view_zero_point(writer->view, pair);
    lw_cast cast = lw_describe_cast(&conversion, slot);
    cast.scales = (const uint8_t *)&scale;
    cast.zero_points = (const uint8_t *)&zero_point;
    lw_find_kernel(writer->tiers, slot).run(&(lw_rows){floats, target, .rows = 1, .count = count}, &cast);
}

void lw_zero_padding(const lw_view *view) {
    if (view->padded)
        lw_zero_other_padding(1U << LW_TIER_SCALAR, view, LW_NO_AXIS);
}

void lw_read_vector(lw_tiers tiers, const lw_view *view, size_t first, size_t count, void *block) {
    lw_box box;
    lw_box_init(&box);
    box.origin[0] = (int64_t)first;
    box.extent[0] = (int64_t)count;
    box.strides[0] = view->type->bytes;
    lw_read_box(tiers, view, &box, block);
}

int64_t lw_read_integer(lw_tiers tiers, const lw_view *view, const int64_t *position) {
    uint8_t copy[sizeof(int64_t)];
    const uint8_t *element = view->data;
    if (view->kind == LW_STRIDED) {
        for (unsigned axis = 0; axis < view->rank; axis++)
            element += (ptrdiff_t)(position[axis] * view->strides[axis]);
    } else {
        lw_box box;
        lw_box_init(&box);
        memcpy(box.origin, position, view->rank * sizeof *position);
        lw_read_box(tiers, view, &box, copy);
        element = copy;
    }
    int64_t value = lw_load_i32(element);
    if (view->dtype == LW_INT64)
        memcpy(&value, element, sizeof value);
    return value;
}
