/* Moves parts of attention's tensors, of any layout and dtype, to and from rows of floats. */
#include "dispatch/convert/box.h"
#include "dispatch/layer/floats/epilogue.h"
#include "dispatch/ops/attention/attention.h"

bool lw_has_contiguous_rows(const lw_view *view) {
    return view->kind == LW_STRIDED && (view->rank == 0 || view->sizes[view->rank - 1] == 1 ||
                                        view->strides[view->rank - 1] == view->type->bytes);
}

bool lw_has_float_rows(const lw_view *view) {
    return view->dtype == LW_FP32 && lw_has_contiguous_rows(view);
}

lw_float_rows lw_slab_in_place(const lw_slab *slab) {
    const lw_view *view = slab->view;
    lw_float_rows rows = {view->data, view->rank > 1 ? (ptrdiff_t)view->strides[view->rank - 2] : 0,
                          slab->rows, slab->columns};
    for (unsigned axis = 0; axis < view->rank; axis++)
        if (view->sizes[axis] > 1)
            rows.data += (ptrdiff_t)(slab->origin[axis + 4 - view->rank] * view->strides[axis]);
    return rows;
}

static void make_box(const lw_slab *slab, ptrdiff_t row_stride, ptrdiff_t column_stride, lw_box *box) {
    const lw_view *view = slab->view;
    lw_box_init(box);
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const unsigned place = axis + 4 - view->rank;
        if (view->sizes[axis] > 1)
            box->origin[axis] = slab->origin[place];
        if (place >= 2) {
            box->extent[axis] = (int64_t)(place == 2 ? slab->rows : slab->columns);
            box->strides[axis] = place == 2 ? row_stride : column_stride;
        }
    }
}

void lw_read_slab(lw_tiers tiers, const lw_slab *slab, uint8_t *floats, ptrdiff_t stride, bool transposed,
                  uint8_t *narrow) {
    const lw_view *view = slab->view;
    lw_rows rows = {.target = floats,
                    .target_stride = stride,
                    .rows = transposed ? slab->columns : slab->rows,
                    .count = transposed ? slab->rows : slab->columns};
    if (!transposed && lw_has_contiguous_rows(view)) {
        const lw_float_rows stored = lw_slab_in_place(slab);
        rows.source = stored.data;
        rows.source_stride = stored.stride;
    } else {
        const bool widens = view->dtype != LW_FP32;
        const ptrdiff_t element = view->type->bytes, line = widens ? (ptrdiff_t)rows.count * element : stride;
        lw_box box;
        make_box(slab, transposed ? element : line, transposed ? line : element, &box);
        lw_read_box(tiers, view, &box, widens ? narrow : floats);
        if (!widens)
            return;
        rows.source = narrow;
        rows.source_stride = line;
    }
    lw_cast_float_rows(tiers, view->dtype, LW_FP32, &rows);
}

lw_float_rows lw_fetch_slab(lw_tiers tiers, const lw_slab *slab, uint8_t *buffer, uint8_t *narrow) {
    if (lw_has_float_rows(slab->view))
        return lw_slab_in_place(slab);
    const ptrdiff_t stride = (ptrdiff_t)(slab->columns * sizeof(float));
    lw_read_slab(tiers, slab, buffer, stride, false, narrow);
    return (lw_float_rows){buffer, stride, slab->rows, slab->columns};
}

void lw_write_slab(lw_tiers tiers, const lw_slab *slab, const lw_float_rows *floats) {
    if (lw_has_contiguous_rows(slab->view)) {
        const lw_float_rows stored = lw_slab_in_place(slab);
        lw_cast_float_rows(
            tiers, LW_FP32, slab->view->dtype,
            &(lw_rows){floats->data, stored.data, floats->stride, stored.stride, slab->rows, slab->columns});
        return;
    }
    lw_box box;
    make_box(slab, floats->stride, sizeof(float), &box);
    lw_convert_box(&(lw_box_writer){slab->view, tiers, true, LW_ROUND_TO_EVEN, LW_MAX_RANK}, &box,
                   floats->data);
}

int64_t lw_read_length(lw_tiers tiers, const lw_view *lengths, int64_t batch, int64_t otherwise) {
    if (lengths->dtype == LW_ABSENT)
        return otherwise;
    return lw_read_integer(tiers, lengths, &(int64_t){lengths->elements > 1 ? batch : 0});
}
