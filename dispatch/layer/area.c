#include "dispatch/layer/area.h"

/* Joins an axis longer than 1, outside those so far, to a run of `*count` pixels that lie `*stride` apart. */
static inline bool joins(const lw_view *view, unsigned axis, int64_t *stride, int64_t *count) {
    if (*count == 1) {
        *stride = view->strides[axis];
        *count = view->sizes[axis];
        return true;
    }
    const int64_t span = lw_product(lw_magnitude(*stride), *count);
    const bool follows = span < LW_TOO_BIG && view->strides[axis] == (*stride < 0 ? -span : span);
    *count *= view->sizes[axis];
    return follows;
}

void lw_classify_operand(lw_operand *operand) {
    const lw_view *view = &operand->view;
    const unsigned channel = operand->channel_axis;
    const bool strided = view->kind == LW_STRIDED && view->elements;
    operand->direct = strided && (view->sizes[channel] == 1 || view->strides[channel] == view->type->bytes);
    int64_t stride = 0, count = 1;
    bool flat = operand->direct;
    operand->stride[LW_Z] = operand->stride[LW_Y] = operand->stride[LW_X] = 0;
    for (int i = LW_X; strided && i >= LW_Z && operand->spatial_axis[i] != LW_NO_AXIS; i--) {
        operand->stride[i] = (ptrdiff_t)view->strides[operand->spatial_axis[i]];
        flat = flat && (view->sizes[operand->spatial_axis[i]] == 1 ||
                        joins(view, operand->spatial_axis[i], &stride, &count));
    }
    for (unsigned i = operand->batch_rank; flat && i-- > 0;)
        flat = view->sizes[operand->batch_axis + i] == 1 ||
               joins(view, operand->batch_axis + i, &stride, &count);
    operand->flat = flat;
    if (flat && operand->spatial_axis[LW_X] != LW_NO_AXIS && view->sizes[operand->spatial_axis[LW_X]] == 1)
        operand->stride[LW_X] = (ptrdiff_t)stride;
}

uint8_t *lw_area_start(const lw_operand *operand, const lw_area *area) {
    const lw_view *view = &operand->view;
    int64_t offset = area->z * operand->stride[LW_Z] + area->y * operand->stride[LW_Y] +
                     area->x * operand->stride[LW_X] + (int64_t)area->channel * view->type->bytes;
    int64_t batch = area->batch;
    for (unsigned axis = operand->batch_axis + operand->batch_rank; batch && axis-- > operand->batch_axis;)
        offset += lw_take_digit(&batch, view->sizes[axis]) * view->strides[axis];
    return view->data + offset;
}

void lw_aim_results(const lw_operand *operand, const lw_area *area, lw_results *results) {
    results->out = lw_area_start(operand, area);
    results->row_stride = lw_step_stride(operand, LW_X, area->x_step, area->pixels);
    results->line_stride = lw_step_stride(operand, LW_Y, area->y_step, area->lines);
}

lw_area lw_area_at_row(const lw_layer *layer, int64_t row, size_t count) {
    int64_t place[3] = {0};
    for (int i = LW_X; row && i >= LW_Z; i--)
        place[i] = lw_take_digit(&row, layer->axis[i].out);
    const size_t pixels = (size_t)lw_min((int64_t)count, layer->axis[LW_X].out - place[LW_X]);
    return (lw_area){row, place[LW_Z], place[LW_Y], place[LW_X], 1, 1, 1, pixels, 0, 0};
}

uint8_t *lw_rows_in_place(const lw_layer *layer, const lw_operand *operand, int64_t first_row, size_t count,
                          size_t channel) {
    if (operand->flat)
        return operand->view.data + first_row * operand->stride[LW_X] + channel * operand->view.type->bytes;
    if (!operand->direct)
        return NULL;
    lw_area area = lw_area_at_row(layer, first_row, count);
    area.channel = channel;
    return area.pixels == count ? lw_area_start(operand, &area) : NULL;
}

void lw_clip(int64_t start, int64_t step, size_t count, int64_t size, size_t *begin, size_t *end) {
    const int64_t all = (int64_t)count;
    const int64_t from = start >= 0 ? 0 : -start <= step ? 1 : lw_ceil_div(-start, step);
    const int64_t to = start + (all - 1) * step < size ? all
                       : step == 1                     ? size - start
                                                       : lw_ceil_div(size - start, step);
    *begin = (size_t)lw_min(from, all);
    *end = (size_t)lw_max(to, (int64_t)*begin);
}

/* The box of an area that lies inside an operand, for a block with these strides. */
static void area_box(const lw_operand *operand, const lw_area *area, int64_t line_stride,
                     int64_t pixel_stride, lw_box *box) {
    const int64_t origin[] = {area->z, area->y, area->x}, step[] = {1, area->y_step, area->x_step};
    const int64_t extent[] = {1, (int64_t)area->lines, (int64_t)area->pixels},
                  strides[] = {0, line_stride, pixel_stride};
    lw_box_init(box);
    int64_t batch = area->batch;
    for (unsigned axis = operand->batch_axis + operand->batch_rank; axis-- > operand->batch_axis;)
        box->origin[axis] = lw_take_digit(&batch, operand->view.sizes[axis]);
    for (int i = LW_X; i >= LW_Z && operand->spatial_axis[i] != LW_NO_AXIS; i--) {
        const unsigned axis = operand->spatial_axis[i];
        box->origin[axis] = origin[i];
        box->extent[axis] = extent[i];
        box->step[axis] = extent[i] > 1 ? step[i] : 1;
        box->strides[axis] = strides[i];
    }
    box->origin[operand->channel_axis] = (int64_t)area->channel;
    box->extent[operand->channel_axis] = (int64_t)area->channels;
    box->strides[operand->channel_axis] = operand->view.type->bytes;
}

__attribute__((noinline)) void lw_convert_area(const lw_layer *layer, const lw_operand *operand,
                                               const lw_area *area, uint8_t *block, size_t line_stride,
                                               size_t pixel_stride) {
    lw_box box;
    area_box(operand, area, (int64_t)line_stride, (int64_t)pixel_stride, &box);
    lw_read_box(layer->call->tiers, &operand->view, &box, block);
}

__attribute__((noinline)) void lw_store_area(const lw_layer *layer, const lw_area *area, const uint8_t *block,
                                             ptrdiff_t line_stride, ptrdiff_t pixel_stride) {
    lw_box box;
    area_box(&layer->output, area, line_stride, pixel_stride, &box);
    lw_write_box(layer->call->tiers, &layer->output.view, &box, block);
}
