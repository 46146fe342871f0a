#include "dispatch/layer/im2col.h"

#include "abi/base/checked.h"
#include "dispatch/convert/box.h"

/* Joins an axis, outside those so far, to a run of `*count` pixels that lie `*stride` apart. */
static inline bool joins(const lw_view *view, unsigned axis, int64_t *stride, int64_t *count) {
    if (view->sizes[axis] == 1)
        return true;
    if (*count == 1)
        *stride = view->strides[axis];
    int64_t span;
    const bool follows = !__builtin_mul_overflow(*stride, *count, &span) && view->strides[axis] == span;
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
        flat = flat && joins(view, operand->spatial_axis[i], &stride, &count);
    }
    for (unsigned i = operand->batch_rank; flat && i-- > 0;)
        flat = joins(view, operand->batch_axis + i, &stride, &count);
    operand->flat = flat;
    if (flat && operand->spatial_axis[LW_X] != LW_NO_AXIS && view->sizes[operand->spatial_axis[LW_X]] == 1)
        operand->stride[LW_X] = (ptrdiff_t)stride;
}

uint8_t *lw_area_start(const lw_operand *operand, const lw_area *area) {
    const lw_view *view = &operand->view;
    int64_t offset = area->z * operand->stride[LW_Z] + area->y * operand->stride[LW_Y] +
                     area->x * operand->stride[LW_X] + (int64_t)area->channel * view->type->bytes;
    int64_t batch = area->batch;
    for (unsigned axis = operand->batch_axis + operand->batch_rank; batch && axis-- > operand->batch_axis;) {
        offset += batch % view->sizes[axis] * view->strides[axis];
        batch /= view->sizes[axis];
    }
    return view->data + offset;
}

void lw_aim_results(const lw_operand *operand, const lw_area *area, lw_results *results) {
    results->out = lw_area_start(operand, area);
    results->row_stride = lw_step_stride(operand, LW_X, area->x_step, area->pixels);
    results->line_stride = lw_step_stride(operand, LW_Y, area->y_step, area->lines);
}

lw_area lw_area_at_row(const lw_layer *layer, int64_t row, size_t count) {
    int64_t place[3] = {0};
    for (int i = LW_X; row && i >= LW_Z; i--) {
        place[i] = row % layer->axis[i].out;
        row /= layer->axis[i].out;
    }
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

void lw_area_box(const lw_operand *operand, const lw_area *area, int64_t line_stride, int64_t pixel_stride,
                 lw_box *box) {
    const int64_t origin[] = {area->z, area->y, area->x}, step[] = {1, area->y_step, area->x_step};
    const int64_t extent[] = {1, (int64_t)area->lines, (int64_t)area->pixels},
                  strides[] = {0, line_stride, pixel_stride};
    lw_box_init(box);
    int64_t batch = area->batch;
    for (unsigned axis = operand->batch_axis + operand->batch_rank; axis-- > operand->batch_axis;) {
        box->origin[axis] = batch % operand->view.sizes[axis];
        batch /= operand->view.sizes[axis];
    }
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

/* Copies runs of `piece` to 2 * `piece` bytes as two pieces that may overlap. */
LW_INLINE void copy_ends(uint8_t *to, size_t to_stride, const uint8_t *from, ptrdiff_t from_stride,
                         size_t count, size_t bytes, size_t piece) {
    if (bytes == piece) {
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * to_stride, from + (ptrdiff_t)i * from_stride, piece);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * to_stride, from + (ptrdiff_t)i * from_stride, piece);
        memcpy(to + i * to_stride + bytes - piece, from + (ptrdiff_t)i * from_stride + bytes - piece, piece);
    }
}

/* First layers copy runs of a few bytes, for which a call of memcpy would cost more than the arithmetic. */
static void copy_runs(const lw_layer *layer, uint8_t *to, size_t to_stride, const uint8_t *from,
                      ptrdiff_t from_stride, size_t count, size_t bytes) {
    if (LW_SMALL)
        lw_copy_runs(layer->call->tiers, to, (ptrdiff_t)to_stride, from, from_stride, count, bytes);
    else if (to_stride == bytes && from_stride == (ptrdiff_t)bytes)
        memcpy(to, from, count * bytes);
    else if (bytes > 64)
        copy_ends(to, to_stride, from, from_stride, count, bytes, bytes);
    else if (bytes >= 32)
        copy_ends(to, to_stride, from, from_stride, count, bytes, 32);
    else if (bytes >= 16)
        copy_ends(to, to_stride, from, from_stride, count, bytes, 16);
    else if (bytes >= 8)
        copy_ends(to, to_stride, from, from_stride, count, bytes, 8);
    else if (bytes >= 4)
        copy_ends(to, to_stride, from, from_stride, count, bytes, 4);
    else if (bytes >= 2)
        copy_ends(to, to_stride, from, from_stride, count, bytes, 2);
    else
        copy_ends(to, to_stride, from, from_stride, count, 1, 1);
}

static void fill_runs(const lw_layer *layer, uint8_t *to, size_t stride, size_t count, size_t bytes) {
    if (!LW_SMALL && stride == bytes && count) {
        bytes *= count;
        count = 1;
    }
    for (size_t i = 0; i < count; i++)
        memset(to + i * stride, (uint8_t)layer->input.view.quant.zero_point, bytes);
}

__attribute__((noinline)) void lw_convert_area(const lw_layer *layer, const lw_operand *operand,
                                               const lw_area *area, uint8_t *block, size_t line_stride,
                                               size_t pixel_stride) {
    lw_box box;
    lw_area_box(operand, area, (int64_t)line_stride, (int64_t)pixel_stride, &box);
    lw_read_box(layer->call->tiers, &operand->view, &box, block);
}

void lw_read_area(const lw_layer *layer, const lw_area *area, uint8_t *block, size_t line_stride,
                  size_t pixel_stride) {
    const lw_operand *input = &layer->input;
    const size_t bytes = area->channels * lw_input_bytes(layer);
    size_t top = 0, bottom = 0, left, right;
    lw_clip(area->x, area->x_step, area->pixels, layer->axis[LW_X].in, &left, &right);
    if (left < right && area->z >= 0 && area->z < layer->axis[LW_Z].in)
        lw_clip(area->y, area->y_step, area->lines, layer->axis[LW_Y].in, &top, &bottom);
    for (size_t line = 0; line < area->lines; line++) {
        const bool inside = line >= top && line < bottom;
        uint8_t *start = block + line * line_stride;
        fill_runs(layer, start, pixel_stride, inside ? left : area->pixels, bytes);
        if (inside && right < area->pixels)
            fill_runs(layer, start + right * pixel_stride, pixel_stride, area->pixels - right, bytes);
    }
    if (top == bottom)
        return;

    lw_area inner = *area;
    inner.y += (int64_t)top * area->y_step;
    inner.x += (int64_t)left * area->x_step;
    inner.lines = bottom - top;
    inner.pixels = right - left;
    block += top * line_stride + left * pixel_stride;
    if (!input->direct) {
        lw_convert_area(layer, input, &inner, block, line_stride, pixel_stride);
        return;
    }
    const uint8_t *source = lw_area_start(input, &inner);
    for (size_t line = 0; line < inner.lines; line++)
        copy_runs(layer, block + line * line_stride, pixel_stride,
                  source + (int64_t)line * area->y_step * input->stride[LW_Y],
                  lw_step_stride(input, LW_X, area->x_step, inner.pixels), inner.pixels, bytes);
}

/* When a kernel row's taps lie side by side in memory, one copy takes them all. `area` is that of the first
 * tap. */
static void gather_joined_taps(const lw_layer *layer, lw_area area, uint8_t *rows, size_t stride) {
    const lw_axis *axis = &layer->axis[LW_X];
    const size_t tap_bytes = (size_t)layer->tap_bytes, taps = (size_t)axis->kernel;
    const int64_t first_x = area.x;
    area.x = 0;
    const uint8_t *line = lw_area_start(&layer->input, &area);
    size_t left, right;
    lw_clip(first_x, axis->stride, area.pixels, axis->in - axis->kernel + 1, &left, &right);
    if (left < right)
        copy_runs(layer, rows + left * stride, stride,
                  line + (first_x + (int64_t)left * axis->stride) * (int64_t)tap_bytes,
                  lw_step_stride(&layer->input, LW_X, axis->stride, right - left), right - left,
                  taps * tap_bytes);
    for (size_t i = left ? 0 : right; i < area.pixels; i = i + 1 == left ? right : i + 1) {
        const int64_t x = first_x + (int64_t)i * axis->stride;
        size_t begin, end;
        lw_clip(x, 1, taps, axis->in, &begin, &end);
        fill_runs(layer, rows + i * stride, 0, 1, taps * tap_bytes);
        if (begin < end)
            memcpy(rows + i * stride + begin * tap_bytes, line + (x + (int64_t)begin) * (int64_t)tap_bytes,
                   (end - begin) * tap_bytes);
    }
}

static bool pads_taps(const lw_layer *layer) {
    return LW_HAS_TRANSPOSED_CONV && layer->phase &&
           layer->tap_bytes != layer->group_channels * (int64_t)lw_input_bytes(layer);
}

static void gather_line(const lw_layer *layer, const lw_area *outputs, uint8_t *rows, size_t stride) {
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    const bool joined = layer->input.direct && x->dilation == 1 &&
                        layer->input.stride[LW_X] == layer->tap_bytes && !pads_taps(layer);
    const size_t row_bytes = (size_t)(x->kernel * layer->tap_bytes);
    lw_area area = *outputs;
    area.x_step = x->stride;
    for (int64_t kz = 0; kz < z->kernel; kz++) {
        area.z = outputs->z * z->stride - z->pad + kz * z->dilation;
        for (int64_t ky = 0; ky < y->kernel; ky++, rows += row_bytes) {
            area.y = outputs->y * y->stride - y->pad + ky * y->dilation;
            area.x = outputs->x * x->stride - x->pad;
            if (area.z < 0 || area.z >= z->in || area.y < 0 || area.y >= y->in)
                fill_runs(layer, rows, stride, area.pixels, row_bytes);
            else if (joined)
                gather_joined_taps(layer, area, rows, stride);
            else
                for (size_t done = 0; done < row_bytes;
                     done += (size_t)layer->tap_bytes, area.x += x->dilation)
                    lw_read_area(layer, &area, rows + done, 0, stride);
        }
    }
}

void lw_gather_rows(const lw_layer *layer, int64_t first_row, size_t count, int64_t group, uint8_t *rows,
                    size_t stride) {
    if (pads_taps(layer))
        fill_runs(layer, rows, 0, 1, count * stride);
    for (size_t done = 0; layer->k && done < count;) {
        lw_area outputs = lw_area_at_row(layer, first_row + (int64_t)done, count - done);
        outputs.channel = (size_t)(group * layer->group_channels);
        outputs.channels = (size_t)layer->group_channels;
        gather_line(layer, &outputs, rows + done * stride, stride);
        done += outputs.pixels;
    }
}
