#include "dispatch/box.h"

#include "dispatch/convert/plan.h"

static void copy_box(lw_conversion *conversion, const lw_view *view, const lw_box *box, unsigned view_side) {
    lw_walk walk;
    lw_start_walk(&walk, box->extent, view->rank);
    walk.sides[view_side] = lw_side_of(view);
    walk.sides[view_side].origin = box->origin;
    walk.sides[view_side].step = box->step;
    walk.sides[!view_side] = (lw_side){.strides = box->strides};
    conversion->bytes[LW_FROM] = conversion->bytes[LW_TO] = view->type->bytes;
    lw_stage move;
    lw_run_conversion(NULL, conversion, &walk, &move);
}

void lw_read_box(lw_tiers tiers, const lw_view *view, const lw_box *box, void *block) {
    copy_box(&(lw_conversion){.tiers = tiers, .source = view->data, .target = block}, view, box, LW_FROM);
}

void lw_write_box(lw_tiers tiers, const lw_view *view, const lw_box *box, const void *block) {
    copy_box(&(lw_conversion){.tiers = tiers, .source = block, .target = view->data}, view, box, LW_TO);
}

void lw_zero_padding(const lw_view *view) {
    if (view->padded)
        lw_zero_other_padding(1U << LW_TIER_SCALAR, view, LW_NO_AXIS);
}
