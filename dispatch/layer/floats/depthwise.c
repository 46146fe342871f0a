/* The arithmetic of depthwise layers and narrow groups, in which a vector holds output channels of several
 * groups. For a tile of the output it stages the inputs as FP32, with their padding, and with each one in the
 * lanes of the columns that read it. A staged pixel is [channel of the group][column]. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/layer/floats/weights.h"
#include "dispatch/layer/phases.h"

enum { WORK_BYTES = 96 << 10, MOST_COLUMNS = 64, LEAST_PIXELS = 96 };

/* Along one axis, output i reads staged position i * step + t * tap_step at tap t. Either all inputs within
 * reach are staged, or, if that is fewer, those of one tap after those of the other. */
typedef struct staged_axis {
    size_t outputs, step, tap_step, extent;
    bool by_taps;
} staged_axis;

typedef struct staging {
    const lw_layer *layer;
    size_t first_column, columns, lanes; /* Lanes are the columns, rounded up to panels. */
    size_t first_channel, channels;      /* What those columns read. */
    size_t pixel_bytes, most_pixels;
    ptrdiff_t *offsets;
    uint8_t *weights, *staged, *widened, *narrow;
} staging;

static staged_axis stage_axis(const lw_axis *axis, size_t outputs) {
    const int64_t reach =
        lw_sum(lw_product((int64_t)outputs - 1, axis->stride), lw_product(axis->kernel - 1, axis->dilation)) +
        1;
    if (reach <= (int64_t)outputs * axis->kernel)
        return (staged_axis){outputs, outputs > 1 ? (size_t)axis->stride : 0,
                             axis->kernel > 1 ? (size_t)axis->dilation : 0, (size_t)reach, false};
    return (staged_axis){outputs, 1, outputs, outputs * (size_t)axis->kernel, true};
}

static bool is_depthwise(const lw_layer *layer) {
    return layer->group_channels == 1 && layer->group_columns == 1;
}

/* The most channels that `lanes` columns read, wherever they start. */
static size_t most_channels(const lw_layer *layer, size_t lanes) {
    const size_t width = (size_t)layer->group_columns;
    return (lanes + 2 * width - 2) / width * (size_t)layer->group_channels;
}

/* The work space for one pixel of the input, as it is staged and on its way there. */
static size_t bytes_per_pixel(const lw_layer *layer, size_t lanes) {
    const size_t channels = most_channels(layer, lanes);
    return 4 * lanes * (size_t)layer->group_channels + (is_depthwise(layer) ? 0 : 4 * channels) +
           (layer->input.view.dtype == LW_FP32 ? 0 : 2 * channels);
}

/* The work space for the offsets and the weights. 16-bit weights pass through the room for pixels, which is
 * larger. */
static size_t fixed_bytes(size_t k, size_t lanes) {
    return lw_align(k * sizeof(ptrdiff_t), LW_SCRATCH_ALIGN) + 4 * k * lanes;
}

static size_t least_bytes(const lw_layer *layer, size_t k, size_t lanes, size_t pixels) {
    const size_t taps = k / (size_t)layer->group_channels;
    return fixed_bytes(k, lanes) + (taps > pixels ? taps : pixels) * bytes_per_pixel(layer, lanes);
}

static void load_weights(const staging *s) {
    const lw_layer *layer = s->layer, *whole = layer->phase ? layer->phase->whole : layer;
    const size_t k = (size_t)layer->k, bytes = whole->weights.view.type->bytes;
    for (size_t column = 0; column < s->columns; column += LW_FLOAT_PANEL) {
        lw_weights_part part = {0, s->first_column + column, lw_min_size(LW_FLOAT_PANEL, s->columns - column),
                                0, (size_t)whole->k};
        uint8_t *panel = s->weights + 4 * k * column, *stored = bytes == 4 ? panel : s->staged;
        /* Stray denormals in unused lanes would slow the kernel down. */
        if (part.columns < LW_FLOAT_PANEL)
            memset(stored, 0, k * LW_FLOAT_PANEL * bytes);
        for (size_t tap = 0; tap * part.k < k; tap++) {
            if (LW_HAS_TRANSPOSED_CONV && layer->phase)
                part.matrix = lw_phase_matrix(layer->phase, (int64_t)tap);
            lw_copy_float_weights(whole, &part, stored + tap * part.k * LW_FLOAT_PANEL * bytes,
                                  LW_FLOAT_PANEL * bytes);
        }
        if (stored != panel)
            lw_cast_float_rows(layer->call->tiers, whole->weights.view.dtype, LW_FP32,
                               &(lw_rows){stored, panel, .rows = 1, .count = k * LW_FLOAT_PANEL});
    }
}

/* Copies the inputs of a tile, in their own dtype, to pixels that lie `stride` apart. */
static void read_pixels(const staging *s, const lw_area *tile, const staged_axis *y, const staged_axis *x,
                        uint8_t *pixels, size_t stride) {
    const lw_axis *axis = s->layer->axis;
    lw_area area = {.batch = tile->batch,
                    .y_step = y->by_taps ? axis[LW_Y].stride : 1,
                    .x_step = x->by_taps ? axis[LW_X].stride : 1,
                    .lines = y->by_taps ? y->outputs : y->extent,
                    .pixels = x->by_taps ? x->outputs : x->extent,
                    .channel = s->first_channel,
                    .channels = s->channels};
    for (int64_t kz = 0; kz < axis[LW_Z].kernel; kz++, pixels += y->extent * x->extent * stride) {
        area.z = tile->z * axis[LW_Z].stride - axis[LW_Z].pad + kz * axis[LW_Z].dilation;
        area.y = tile->y * axis[LW_Y].stride - axis[LW_Y].pad;
        for (size_t line = 0; line < y->extent; line += area.lines, area.y += axis[LW_Y].dilation) {
            area.x = tile->x * axis[LW_X].stride - axis[LW_X].pad;
            for (size_t pixel = 0; pixel < x->extent; pixel += area.pixels, area.x += axis[LW_X].dilation)
                lw_read_area(s->layer, &area, pixels + (line * x->extent + pixel) * stride,
                             x->extent * stride, stride);
        }
    }
}

/* Gives each column the channels of its group. */
static void spread_channels(const staging *s, size_t pixels) {
    const size_t depth = (size_t)s->layer->group_channels, width = (size_t)s->layer->group_columns;
    uint16_t sources[MOST_COLUMNS];
    for (size_t lane = 0; lane < s->lanes; lane++)
        sources[lane] =
            (uint16_t)((s->first_column % width + lw_min_size(lane, s->columns - 1)) / width * depth);
    uint32_t *to = (uint32_t *)s->staged;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const uint32_t *from = (const uint32_t *)s->widened + pixel * s->channels;
        for (size_t channel = 0; channel < depth; channel++, from++) {
            for (size_t lane = 0; lane < s->lanes; lane += LW_FLOAT_PANEL, to += LW_FLOAT_PANEL) {
                LW_UNROLL
                for (size_t i = 0; i < LW_FLOAT_PANEL; i++)
                    to[i] = from[sources[lane + i]];
            }
        }
    }
}

static void stage(const staging *s, const lw_area *tile, const staged_axis *y, const staged_axis *x) {
    const lw_layer *layer = s->layer;
    const size_t pixels = (size_t)layer->axis[LW_Z].kernel * y->extent * x->extent;
    const bool spreads = !is_depthwise(layer);
    uint8_t *floats = spreads ? s->widened : s->staged;
    const size_t stride = spreads ? 4 * s->channels : s->pixel_bytes;
    if (!spreads && s->columns < s->lanes)
        memset(floats, 0, pixels * stride);
    if (layer->input.view.dtype == LW_FP32) {
        read_pixels(s, tile, y, x, floats, stride);
    } else {
        read_pixels(s, tile, y, x, s->narrow, 2 * s->channels);
        const lw_rows rows = {s->narrow,         floats, (ptrdiff_t)(2 * s->channels),
                              (ptrdiff_t)stride, pixels, s->channels};
        lw_cast_float_rows(layer->call->tiers, layer->input.view.dtype, LW_FP32, &rows);
    }
    if (spreads)
        spread_channels(s, pixels);
}

static void multiply_tile(const staging *s, const lw_area *tile, const staged_axis *y, const staged_axis *x,
                          uint8_t *sums, ptrdiff_t sums_stride) {
    const lw_layer *layer = s->layer;
    const lw_axis *axis = layer->axis;
    const size_t line_bytes = x->extent * s->pixel_bytes;
    stage(s, tile, y, x);
    ptrdiff_t *offset = s->offsets;
    for (size_t kz = 0; kz < (size_t)axis[LW_Z].kernel; kz++)
        for (size_t ky = 0; ky < (size_t)axis[LW_Y].kernel; ky++)
            for (size_t kx = 0; kx < (size_t)axis[LW_X].kernel; kx++)
                for (size_t channel = 0; channel < (size_t)layer->group_channels; channel++)
                    *offset++ = (ptrdiff_t)((kz * y->extent + ky * y->tap_step) * line_bytes +
                                            kx * x->tap_step * s->pixel_bytes + 4 * channel * s->lanes);
    lw_float_taps_job job = {.pixel_stride = (ptrdiff_t)(x->step * s->pixel_bytes),
                             .line_stride = (ptrdiff_t)(y->step * line_bytes),
                             .offsets = s->offsets,
                             .sums_stride = sums_stride,
                             .sums_line_stride = y->outputs > 1 ? (ptrdiff_t)axis[LW_X].out * sums_stride : 0,
                             .lines = y->outputs,
                             .pixels = x->outputs,
                             .k = (size_t)layer->k};
    const lw_float_layer_kernel *kernel = lw_find_layer_kernel(layer->call->tiers);
    for (size_t column = 0; column < s->columns; column += LW_FLOAT_PANEL) {
        job.input = s->staged + 4 * column;
        job.weights = s->weights + 4 * job.k * column;
        job.sums = sums + 4 * column;
        job.columns = lw_min_size(LW_FLOAT_PANEL, s->columns - column);
        kernel->multiply_taps(&job);
    }
}

/* Cuts an area of the output into tiles whose inputs fit the work space. */
static void multiply_area(const staging *s, const lw_area *area, uint8_t *sums, ptrdiff_t stride) {
    const lw_axis *axis = s->layer->axis;
    staged_axis y = stage_axis(&axis[LW_Y], area->lines), x = stage_axis(&axis[LW_X], area->pixels);
    while (lw_product((int64_t)y.extent, (int64_t)x.extent) * axis[LW_Z].kernel > (int64_t)s->most_pixels) {
        if (x.outputs > 2 * y.outputs || y.outputs == 1)
            x = stage_axis(&axis[LW_X], (x.outputs + 1) / 2);
        else
            y = stage_axis(&axis[LW_Y], (y.outputs + 1) / 2);
    }
    lw_area tile = *area;
    for (size_t line = 0; line < area->lines; line += y.outputs) {
        const staged_axis down = stage_axis(&axis[LW_Y], lw_min_size(y.outputs, area->lines - line));
        tile.y = area->y + (int64_t)line;
        for (size_t pixel = 0; pixel < area->pixels; pixel += x.outputs) {
            const staged_axis across = stage_axis(&axis[LW_X], lw_min_size(x.outputs, area->pixels - pixel));
            tile.x = area->x + (int64_t)pixel;
            multiply_tile(s, &tile, &down, &across, sums + (ptrdiff_t)(line * area->pixels + pixel) * stride,
                          stride);
        }
    }
}

static staging share_work(const lw_product_job *job, size_t first_column, size_t columns) {
    const lw_layer *layer = job->layer;
    const size_t k = (size_t)layer->k, depth = (size_t)layer->group_channels,
                 width = (size_t)layer->group_columns;
    staging s = {layer, first_column, columns, lw_align(columns, LW_FLOAT_PANEL),
                 .first_channel = first_column / width * depth};
    s.channels = ((first_column + columns - 1) / width + 1) * depth - s.first_channel;
    s.pixel_bytes = 4 * s.lanes * depth;
    s.most_pixels = (job->work_bytes - fixed_bytes(k, s.lanes)) / bytes_per_pixel(layer, s.lanes);
    s.offsets = (ptrdiff_t *)job->work;
    s.weights = job->work + fixed_bytes(k, 0);
    s.staged = job->work + fixed_bytes(k, s.lanes);
    s.widened = s.staged + s.most_pixels * s.pixel_bytes;
    s.narrow = s.widened + (is_depthwise(layer) ? 0 : s.most_pixels * 4 * s.channels);
    return s;
}

static void multiply(const lw_product_job *job) {
    const lw_layer *layer = job->layer;
    const lw_float_rows *rows = job->rows;
    size_t step = MOST_COLUMNS;
    while (step > LW_FLOAT_PANEL &&
           least_bytes(layer, (size_t)layer->k, step, LEAST_PIXELS) > job->work_bytes)
        step /= 2;
    for (size_t column = 0; column < job->columns; column += step) {
        const staging s =
            share_work(job, job->first_column + column, lw_min_size(step, job->columns - column));
        load_weights(&s);
        for (size_t done = 0; done < rows->count;) {
            lw_area area = lw_area_at_row(layer, rows->first + (int64_t)done, rows->count - done);
            if ((int64_t)area.pixels == layer->axis[LW_X].out)
                area.lines = (size_t)lw_min((int64_t)((rows->count - done) / area.pixels),
                                            layer->axis[LW_Y].out - area.y);
            multiply_area(&s, &area, job->sums + (ptrdiff_t)done * job->sums_stride + 4 * column,
                          job->sums_stride);
            done += area.lines * area.pixels;
        }
    }
}

lw_arithmetic lw_depthwise_arithmetic(const lw_layer *layer) {
    const lw_float_layer_kernel *kernel = lw_find_layer_kernel(layer->call->tiers);
    const int64_t line = layer->axis[LW_X].out;
    return (lw_arithmetic){
        .name = kernel->taps_name,
        .tile_rows = line > 0 && line <= 256 && !lw_is_transposed(layer) ? (uint32_t)line : 8,
        .tile_columns = LW_FLOAT_PANEL,
        .macs_per_ns = kernel->macs_per_ns / 3 + 1,
        .most_rows = 1024,
        .block_bytes = WORK_BYTES,
        .work_bytes = WORK_BYTES,
        .least_work_bytes = least_bytes(layer, (size_t)lw_terms_of(layer), LW_FLOAT_PANEL, 1),
        .reads_input = true,
        .multiply = multiply};
}
