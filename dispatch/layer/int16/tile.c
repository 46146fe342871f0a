#include "dispatch/layer/int16/tile.h"

#include "dispatch/call/scratch.h"
#include "dispatch/layer/phases.h"

static const lw_int16_layer_kernel *const kernels[] = {LW_INT16_LAYER_KERNELS(LW_ROW)};

static bool suits_taps(const lw_layer *layer) {
    return layer->groups > 1 && layer->group_channels == 1 && layer->group_columns == 1 &&
           !lw_is_transposed(layer) && layer->k <= LW_INT16_STRETCH && layer->axis[LW_Z].kernel == 1 &&
           layer->input.direct && layer->weights.view.dtype == LW_INT8;
}

lw_int16_method lw_choose_int16_method(const lw_layer *layer) {
    const lw_view *weights = &layer->weights.view;
    lw_int16_method method = {.depthwise = suits_taps(layer), .k_stride = 1};
    LW_PICK(method.kernel, kernels, layer->call->tiers);
    if (method.depthwise) {
        method.format = (lw_panel_format){LW_TAPS_PANEL, 1, (uint32_t)layer->n};
        method.in_place =
            lw_find_k_stride(layer, &method.k_stride) && weights->strides[layer->weights.column_axis] == 1;
    } else {
        method.format = (lw_panel_format){method.kernel->panel_columns, method.kernel->k_group,
                                          (uint32_t)lw_max(layer->group_columns, 1)};
        method.in_place = method.format.panel_columns == 1 && lw_has_plain_columns(layer);
    }
    method.packed = lw_is_packed_as(layer, &method.format);
    return method;
}

/* It starts with the columns' sums, which the packing kernels write and nothing reads. */
size_t lw_int16_buffer_bytes(const lw_layer *layer, size_t columns) {
    return columns *
           (4 + lw_align((size_t)lw_min(layer->k, LW_INT16_STRETCH), 4) * layer->weights.view.type->bytes);
}

/* A stretch of K, and the inputs that the tile's first row has for it. */
typedef struct stretch {
    lw_weights_part part;
    size_t tap;
    const uint8_t *input;
} stretch;

/* Starts from a stretch of zeros. Each tap of a phase has a matrix of its own. */
static bool next_stretch(const lw_int16_tile *tile, stretch *at) {
    const lw_product_job *job = tile->job;
    const lw_layer *layer = job->layer;
    const size_t k = (size_t)tile->whole->k;
    size_t first_k = at->part.first_k + at->part.k;
    if (first_k == k) {
        first_k = 0;
        at->tap++;
    }
    const bool is_phase = LW_HAS_TRANSPOSED_CONV && layer->phase;
    const size_t offset = at->tap * (is_phase ? (size_t)layer->tap_bytes : 2 * k) + 2 * first_k;
    if (offset >= 2 * (size_t)layer->k)
        return false;
    at->part =
        (lw_weights_part){is_phase ? lw_phase_matrix(layer->phase, (int64_t)at->tap) : job->matrix,
                          tile->column, tile->columns, first_k, lw_min_size(LW_INT16_STRETCH, k - first_k)};
    if (!tile->method.depthwise)
        at->input = job->rows->data + (ptrdiff_t)tile->row * job->rows->stride + offset;
    return true;
}

static const uint8_t *find_panels(const lw_int16_tile *tile, const lw_weights_part *part,
                                  size_t *panel_bytes) {
    const lw_layer *layer = tile->whole;
    const lw_panel_format *format = &tile->method.format;
    if (tile->method.packed) {
        *panel_bytes = (size_t)layer->stored.panel_bytes;
        return layer->packed + layer->stored.panels_offset + part->first_k * format->panel_columns +
               lw_panel_index(&layer->stored, part->matrix, part->first_column) * *panel_bytes;
    }
    if (tile->method.in_place) {
        *panel_bytes =
            (size_t)layer->weights.view.strides[layer->weights.column_axis] * format->panel_columns;
        return lw_first_weight(layer, part) + part->first_k;
    }
    uint8_t *panels = tile->buffer + 4 * tile->row_step;
    *panel_bytes = lw_panel_bytes(format, part->k);
    lw_make_panels(layer, format, part, panels, tile->buffer);
    return panels;
}

/* The output pixels of a line, from `area->x` on, whose windows have the same taps inside the image. */
static size_t run_of_pixels(const lw_axis *axis, const lw_area *area) {
    const int64_t x = area->x * axis->stride - axis->pad;
    const int64_t room = axis->in - 1 - (x + (axis->kernel - 1) * axis->dilation);
    if (x < 0 || room < 0)
        return 1;
    return (size_t)lw_min((int64_t)area->pixels, (axis->stride == 1 ? room : room / axis->stride) + 1);
}

/* Narrows `taps` to those of a window that lie inside the image along an axis, and moves `place` from the
 * output to the first of them. */
static size_t clip_taps(const lw_layer *layer, int which, int64_t *place, size_t *taps) {
    const lw_axis *axis = &layer->axis[which];
    size_t begin, end;
    *place = *place * axis->stride - axis->pad;
    lw_clip(*place, axis->dilation, (size_t)axis->kernel, axis->in, &begin, &end);
    *place += (int64_t)begin * axis->dilation;
    *taps = end - begin;
    return begin;
}

static void multiply_depthwise(const lw_int16_tile *tile, const lw_int16_gemm_job *sums) {
    const lw_layer *layer = tile->whole;
    const lw_axis *axis = layer->axis;
    const ptrdiff_t k_stride = tile->method.in_place ? tile->method.k_stride : LW_TAPS_PANEL;
    lw_int16_taps_job job = {.weight_strides = {(ptrdiff_t)axis[LW_X].kernel * k_stride, k_stride},
                             .panel_bytes = sums->panel_bytes,
                             .start = sums->start,
                             .sums = sums->sums,
                             .row_step = tile->row_step,
                             .channels = tile->columns};
    for (size_t done = 0; done < tile->rows;) {
        lw_area line =
            lw_area_at_row(layer, tile->job->rows->first + (int64_t)(tile->row + done), tile->rows - done);
        size_t planes;
        done += line.pixels;
        line.channel = tile->column;
        clip_taps(layer, LW_Z, &line.z, &planes);
        const ptrdiff_t top = (ptrdiff_t)clip_taps(layer, LW_Y, &line.y, &job.taps[0]);
        job.input_strides[0] = lw_step_stride(&layer->input, LW_Y, axis[LW_Y].dilation, job.taps[0]);
        for (; line.pixels; line.pixels -= job.pixels, line.x += (int64_t)job.pixels) {
            lw_area first = line;
            const ptrdiff_t left = (ptrdiff_t)clip_taps(layer, LW_X, &first.x, &job.taps[1]);
            job.pixels = run_of_pixels(&axis[LW_X], &line);
            if (planes && job.taps[0] && job.taps[1]) {
                job.input = lw_area_start(&layer->input, &first);
                job.weights = sums->panels + top * job.weight_strides[0] + left * k_stride;
                job.input_strides[1] = lw_step_stride(&layer->input, LW_X, axis[LW_X].dilation, job.taps[1]);
                job.pixel_stride = lw_step_stride(&layer->input, LW_X, axis[LW_X].stride, job.pixels);
                tile->method.kernel->multiply_taps(&job);
            } else {
                for (size_t i = 0; i < job.pixels; i++)
                    memmove(job.sums + i * job.row_step, job.start, 4 * job.row_step);
            }
            job.sums += job.pixels * job.row_step;
        }
    }
}

/* Returns whether the sums may take another stretch. A depthwise layer has only one. */
static bool multiply_stretch(const lw_int16_tile *tile, const stretch *at, const int32_t *start,
                             size_t start_step, int32_t *sums) {
    lw_int16_gemm_job job = {.input = at->input,
                             .input_stride = tile->job->rows->stride,
                             .start = start,
                             .sums = sums,
                             .start_step = start_step,
                             .row_step = tile->row_step,
                             .rows = tile->rows,
                             .columns = tile->columns,
                             .k = at->part.k};
    job.panels = find_panels(tile, &at->part, &job.panel_bytes);
    if (!tile->method.depthwise)
        return tile->method.kernel->multiply(&job);
    multiply_depthwise(tile, &job);
    return false;
}

bool lw_sum_narrow(const lw_int16_tile *tile, const int32_t *start, int32_t *sums) {
    stretch at = {0};
    if (tile->whole->weights.view.dtype != LW_INT8)
        return false;
    if (!next_stretch(tile, &at)) {
        for (size_t row = 0; row < tile->rows; row++)
            memcpy(sums + row * tile->row_step, start, 4 * tile->row_step);
        return true;
    }
    bool small = multiply_stretch(tile, &at, start, 0, sums);
    while (next_stretch(tile, &at)) {
        if (!small)
            return false;
        small = multiply_stretch(tile, &at, sums, tile->row_step, sums);
    }
    return true;
}

static void add_int16_weights(const lw_int16_tile *tile, const stretch *at, int64_t *sums) {
    const size_t k = at->part.k;
    lw_read_weights(tile->whole, &at->part, tile->buffer, 2, 2 * k);
    for (size_t row = 0; row < tile->rows; row++)
        for (size_t n = 0; n < tile->columns; n++)
            sums[row * tile->row_step + n] += lw_dot_int16(
                at->input + (ptrdiff_t)row * tile->job->rows->stride, tile->buffer + 2 * k * n, k);
}

void lw_sum_wide(const lw_int16_tile *tile, int64_t *sums, int32_t *partial) {
    static const int32_t zeros[LW_INT16_TILE_COLUMNS];
    for (stretch at = {0}; next_stretch(tile, &at);) {
        if (tile->whole->weights.view.dtype != LW_INT8) {
            add_int16_weights(tile, &at, sums);
            continue;
        }
        multiply_stretch(tile, &at, zeros, 0, partial);
        for (size_t row = 0; row < tile->rows; row++)
            for (size_t n = 0; n < tile->columns; n++)
                sums[row * tile->row_step + n] += partial[row * tile->row_step + n];
    }
}
