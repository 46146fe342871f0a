#include "dispatch/layer/im2col.h"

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
    if (LW_FIRMWARE)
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
    if (!LW_FIRMWARE && stride == bytes && count) {
        bytes *= count;
        count = 1;
    }
    for (size_t i = 0; i < count; i++)
        memset(to + i * stride, (uint8_t)layer->input.view.quant.zero_point, bytes);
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

static const lw_row_sums_kernel *const row_sums_kernels[] = {LW_ROW_SUMS_KERNELS(LW_ROW)};

void lw_sum_bytes(lw_tiers tiers, const lw_byte_rows *rows, bool centred, int32_t *sums) {
    const lw_row_sums_kernel *kernel;
    LW_PICK(kernel, row_sums_kernels, tiers);
    kernel->sum(rows, sums);
    for (size_t i = 0; centred && i < rows->count; i++)
        sums[i] -= 128 * (int32_t)rows->k;
}

void lw_sum_rows(const lw_layer *layer, const lw_byte_rows *rows, bool signed_input, int32_t *sums) {
    lw_byte_rows as_unsigned = *rows;
    as_unsigned.flip = lw_input_flip(layer, false);
    lw_sum_bytes(layer->call->tiers, &as_unsigned, signed_input, sums);
}
