#include "dispatch/box.h"

#include "dispatch/convert/plan.h"

static void copy_box(lw_conversion *conversion, const lw_view *view, const lw_box *box, unsigned view_side,
                     lw_stage *stages) {
    lw_walk walk;
    lw_start_walk(&walk, box->extent, view->rank);
    walk.sides[view_side] = lw_side_of(view);
    walk.sides[view_side].origin = box->origin;
    walk.sides[view_side].step = box->step;
    walk.sides[!view_side] = (lw_side){.view = conversion->view[!view_side], .strides = box->strides};
    const bool casts = conversion->route != LW_ROUTE_BITS;
    walk.with_params = casts && view->quant.count > 1;
    conversion->bytes[LW_FROM] = casts ? sizeof(float) : view->type->bytes;
    conversion->bytes[LW_TO] = view->type->bytes;
    lw_run_conversion(NULL, conversion, &walk, stages);
}

void lw_read_box(lw_tiers tiers, const lw_view *view, const lw_box *box, void *block) {
    lw_stage move;
    copy_box(&(lw_conversion){.tiers = tiers, .source = view->data, .target = block}, view, box, LW_FROM,
             &move);
}

void lw_write_box(lw_tiers tiers, const lw_view *view, const lw_box *box, const void *block) {
    lw_stage move;
    copy_box(&(lw_conversion){.tiers = tiers, .source = block, .target = view->data}, view, box, LW_TO,
             &move);
}

static lw_conversion from_floats(lw_tiers tiers, const lw_view *view, uint32_t round_mode) {
    static const lw_view floats = {.dtype = LW_FP32, .quant.scale = 1};
    return (lw_conversion){.tiers = tiers,
                           .route = view->dtype == LW_FP32 ? LW_ROUTE_BITS : LW_ROUTE_FLOAT,
                           .round_mode = (uint8_t)round_mode,
                           .view = {&floats, view},
                           .target = view->data};
}

void lw_convert_box(lw_tiers tiers, const lw_view *view, const lw_box *box, uint32_t round_mode,
                    const void *floats) {
    lw_conversion conversion = from_floats(tiers, view, round_mode);
    conversion.source = floats;
    lw_stage stages[LW_MAX_STAGES];
    copy_box(&conversion, view, box, LW_TO, stages);
}

void lw_convert_floats(lw_tiers tiers, const lw_view *view, size_t pair, uint32_t round_mode,
                       const void *floats, void *target, size_t count) {
    const lw_conversion conversion = from_floats(tiers, view, round_mode);
    const unsigned slot = LW_FROM_FLOAT(view->dtype);
    const float scale = lw_view_scale(view, pair);
    const int32_t zero_point = lw_view_zero_point(view, pair);
    lw_cast cast = lw_describe_cast(&conversion, slot);
    cast.scales = (const uint8_t *)&scale;
    cast.zero_points = (const uint8_t *)&zero_point;
    lw_find_kernel(tiers, slot).run(&(lw_rows){floats, target, .rows = 1, .count = count}, &cast);
}

void lw_zero_padding(const lw_view *view) {
    if (view->padded)
        lw_zero_other_padding(1U << LW_TIER_SCALAR, view, LW_NO_AXIS);
}
