#include "dispatch/layer/drivers/patch.h"

#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"

enum {
    MOST_BYTES = 1 << 20,
    LEAST_ROWS = 4,
    MOST_RUNS = 4096,
    SHORT_RUN = 64 /* Longer runs are gathered from the image as quickly as from a patch. */
};

/* The sizes of a patch. They stick at LW_TOO_BIG. */
typedef struct geometry {
    int64_t line_bytes, plane_bytes, pixels_bytes, runs, run_bytes;
} geometry;

static int64_t reach(const lw_axis *axis) {
    return lw_sum(lw_product(axis->kernel - 1, axis->dilation), 1);
}

/* How many inputs this many neighbouring outputs read. */
static int64_t span(const lw_axis *axis, int64_t outputs) {
    return lw_sum(lw_product(outputs - 1, axis->stride), reach(axis));
}

static bool joins_taps(const lw_layer *layer) {
    return layer->axis[LW_X].dilation == 1;
}

/* The most units of `size` that `count` consecutive items can touch, if there are `all` items. */
static int64_t most_touched(int64_t count, int64_t size, int64_t all) {
    return lw_min(lw_ceil_div(count - 1, size) + 1, all / size);
}

/* A block is cut into pieces, whose pixels lie one below the other in the patch. A piece is the block's part
 * of one output plane; or, if the lines are longer than a block, of one line. */
static geometry measure(const lw_layer *layer, int64_t block_rows) {
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    const int64_t lines = most_touched(block_rows, x->out, layer->rows);
    const int64_t pieces =
        x->out > block_rows ? lines : most_touched(block_rows, x->out * y->out, layer->rows);
    geometry sizes;
    sizes.line_bytes = lw_product(span(x, lw_min(x->out, block_rows)), layer->tap_bytes);
    /* A line takes `stride` more input lines, unless it starts a piece. Either may be the larger. */
    const int64_t per_piece = x->out > block_rows ? reach(y) : lw_max(reach(y), y->stride);
    sizes.plane_bytes =
        lw_product(lw_sum(span(y, lines - pieces + 1), lw_product(pieces - 1, per_piece)), sizes.line_bytes);
    sizes.pixels_bytes = lw_product(sizes.plane_bytes, z->kernel);
    sizes.run_bytes = joins_taps(layer) ? x->kernel * layer->tap_bytes : layer->tap_bytes;
    sizes.runs = layer->k / sizes.run_bytes;
    return sizes;
}

/* No quad of k may take from more than two runs. */
static bool takes_runs(const lw_layer *layer, const lw_gemm_kernel *kernel) {
    return kernel->reads_runs && (joins_taps(layer) ? layer->axis[LW_X].kernel : 1) * layer->tap_bytes >= 4;
}

/* The sums of the rows, which the weights' zero points need, are taken from gathered rows. */
bool lw_reads_patch(const lw_layer *layer, const lw_gemm_kernel *kernel) {
    return takes_runs(layer, kernel) && !layer->has_weight_zeros;
}

static bool pays(const lw_layer *layer, const lw_gemm_kernel *kernel, int64_t block_rows,
                 const geometry *sizes) {
    if (sizes->pixels_bytes > MOST_BYTES || sizes->runs > MOST_RUNS)
        return false;
    const int64_t gathered_bytes = lw_min(block_rows, layer->rows) * layer->k;
    /* The converter is much quicker on one large box than on a line of each tap. */
    if (!layer->input.direct)
        return sizes->pixels_bytes <= 2 * gathered_bytes;
    return sizes->pixels_bytes < gathered_bytes &&
           (takes_runs(layer, kernel) || sizes->run_bytes <= SHORT_RUN || layer->groups > 1);
}

/* The tables of rows are written this much at a time. */
typedef uint32_t four_entries __attribute__((vector_size(16)));

typedef struct parts {
    size_t starts, ranges, offsets, runs, pixels, end;
} parts;

static parts lay_out(const geometry *sizes, size_t block_rows) {
    parts at = {.end = lw_align(sizeof(lw_patch), LW_SCRATCH_ALIGN)};
    at.starts = lw_reserve(&at.end, block_rows * sizeof(uint32_t) + sizeof(four_entries));
    at.ranges = lw_reserve(&at.end, block_rows * sizeof(lw_run_range) + sizeof(four_entries));
    at.offsets = lw_reserve(&at.end, (size_t)sizes->runs * sizeof(uint32_t));
    at.runs = lw_reserve(&at.end, (size_t)sizes->runs * sizeof(lw_run));
    at.pixels = lw_reserve(&at.end, (size_t)sizes->pixels_bytes + LW_GATHER_SLACK);
    return at;
}

size_t lw_patch_bytes(const lw_layer *layer, const lw_gemm_kernel *kernel, size_t block_rows) {
    if (layer->k == 0 || layer->rows < LEAST_ROWS || layer->matrices != 1 || layer->may_be_deep ||
        (layer->pointwise && layer->input.direct))
        return 0;
    const geometry sizes = measure(layer, (int64_t)block_rows);
    return pays(layer, kernel, (int64_t)block_rows, &sizes) ? lay_out(&sizes, block_rows).end : 0;
}

static void list_offsets(const lw_patch *patch, uint32_t *offset) {
    const lw_layer *layer = patch->layer;
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    for (int64_t kz = 0; kz < z->kernel; kz++)
        for (int64_t ky = 0; ky < y->kernel; ky++)
            for (int64_t kx = 0; kx < (joins_taps(layer) ? 1 : x->kernel); kx++)
                *offset++ = (uint32_t)(kz * (int64_t)patch->plane_bytes +
                                       ky * y->dilation * (int64_t)patch->line_bytes +
                                       kx * x->dilation * layer->tap_bytes);
}

/* A run that does not end with a quad shares that quad with the next. The last takes whatever follows it,
 * which meets weights of zero. */
static void cut_into_quads(const lw_patch *patch, lw_run *runs) {
    const uint32_t bytes = (uint32_t)patch->run_bytes;
    for (uint32_t i = 0; i < patch->runs.count; i++) {
        const uint32_t given = -(i * bytes) % 4, left = (i + 1) * bytes % 4,
                       end = patch->offsets[i] + bytes - left;
        runs[i] = (lw_run){.from = patch->offsets[i] + given, .to = end};
        if (left && i + 1 == patch->runs.count) {
            runs[i].to += 4;
        } else if (left) {
            runs[i].kept = (1U << 8 * left) - 1;
            runs[i].next = patch->offsets[i + 1] - left;
        }
    }
}

lw_patch *lw_open_patch(const lw_layer *layer, const lw_gemm_kernel *kernel, size_t block_rows,
                        uint8_t *memory, size_t capacity) {
    const size_t bytes = capacity ? lw_patch_bytes(layer, kernel, block_rows) : 0;
    if (bytes == 0 || bytes > capacity)
        return NULL;
    const geometry sizes = measure(layer, (int64_t)block_rows);
    const parts at = lay_out(&sizes, block_rows);
    const uint8_t padding = (uint8_t)layer->input.view.quant.zero_point;
    lw_patch *patch = (lw_patch *)memory;
    uint32_t *starts = (uint32_t *)(memory + at.starts);
    lw_run_range *ranges = (lw_run_range *)(memory + at.ranges);
    uint32_t *offsets = (uint32_t *)(memory + at.offsets);
    lw_run *runs = (lw_run *)(memory + at.runs);
    *patch = (lw_patch){.layer = layer,
                        .block_rows = block_rows,
                        .line_bytes = (size_t)sizes.line_bytes,
                        .plane_bytes = (size_t)sizes.plane_bytes,
                        .pixels = memory + at.pixels,
                        .bytes = at.end - at.pixels,
                        .run_bytes = (size_t)sizes.run_bytes,
                        .offsets = offsets,
                        .runs = {starts, ranges, runs, (size_t)sizes.runs},
                        .starts = starts,
                        .ranges = ranges,
                        .first_row = -1,
                        .skips_padding = padding == lw_input_flip(layer, kernel->signed_input) &&
                                         layer->axis[LW_Z].kernel == 1 && sizes.run_bytes % 4 == 0};
    list_offsets(patch, offsets);
    cut_into_quads(patch, runs);
    return patch;
}

/* Fills the tables for the rows [row, end) of a piece. `outputs` is its first line, whose first pixel lies at
 * `offset`. */
static void place_rows(const lw_patch *patch, lw_area outputs, size_t row, size_t end, size_t offset,
                       bool skips_padding) {
    const lw_layer *layer = patch->layer;
    const lw_axis *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    const uint32_t step = (uint32_t)x->stride * (uint32_t)layer->tap_bytes;
    const size_t line_runs = joins_taps(layer) ? 1 : (size_t)x->kernel;
    for (; row < end; outputs.y++, outputs.x = 0) {
        const int64_t top = outputs.y * y->stride - y->pad;
        lw_run_range range = {0, (uint16_t)patch->runs.count};
        if (skips_padding && (top < 0 || top + reach(y) > y->in)) {
            size_t first, last;
            lw_clip(top, y->dilation, (size_t)y->kernel, y->in, &first, &last);
            range = (lw_run_range){(uint16_t)(first * line_runs), (uint16_t)(last * line_runs)};
        }
        const lw_run_range ranges[] = {range, range, range, range};
        four_entries next = (four_entries){0, step, 2 * step, 3 * step} + (uint32_t)offset;
        const size_t count = lw_min_size(end - row, (size_t)(x->out - outputs.x));
        uint32_t *starts = patch->starts + row;
        lw_run_range *target = patch->ranges + row;
        for (size_t i = 0; i < count; i += 4, next += 4 * step) {
            memcpy(starts + i, &next, sizeof next);
            memcpy(target + i, ranges, sizeof ranges);
        }
        row += count;
        offset += (size_t)y->stride * patch->line_bytes - (size_t)outputs.x * step;
    }
}

void lw_load_patch(lw_patch *patch, int64_t first_row, size_t count, int64_t group) {
    const lw_layer *layer = patch->layer;
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    if (layer->tap_bytes != layer->group_channels)
        memset(patch->pixels, (uint8_t)layer->input.view.quant.zero_point, patch->bytes);
    for (size_t done = 0, offset = 0, rows; done < count; done += rows) {
        const lw_area outputs = lw_area_at_row(layer, first_row + (int64_t)done, count - done);
        rows = x->out > (int64_t)patch->block_rows
                   ? outputs.pixels
                   : (size_t)lw_min((int64_t)(count - done), (y->out - outputs.y) * x->out - outputs.x);
        const int64_t lines = rows == outputs.pixels ? 1 : lw_ceil_div(outputs.x + (int64_t)rows, x->out);
        const int64_t first_x = lines == 1 ? outputs.x : 0;
        lw_area inputs = {.batch = outputs.batch,
                          .z = outputs.z * z->stride - z->pad,
                          .y = outputs.y * y->stride - y->pad,
                          .x = first_x * x->stride - x->pad,
                          .y_step = 1,
                          .x_step = 1,
                          .lines = (size_t)span(y, lines),
                          .pixels = (size_t)span(x, lines == 1 ? (int64_t)rows : x->out),
                          .channel = (size_t)(group * layer->group_channels),
                          .channels = (size_t)layer->group_channels};
        for (size_t kz = 0; kz < (size_t)z->kernel; kz++, inputs.z += z->dilation)
            lw_read_area(layer, &inputs, patch->pixels + kz * patch->plane_bytes + offset, patch->line_bytes,
                         (size_t)layer->tap_bytes);
        if (patch->first_row != first_row)
            place_rows(patch, outputs, done, done + rows,
                       offset + (size_t)((outputs.x - first_x) * x->stride * layer->tap_bytes),
                       patch->skips_padding && rows == count);
        offset += inputs.lines * patch->line_bytes;
    }
    patch->first_row = first_row;
}

/* Copies `piece` bytes of each run, which may be more than it has: the next run overwrites the excess. */
LW_INLINE void gather_pieces(const lw_patch *shared, size_t first, size_t count, uint8_t *restrict rows,
                             size_t stride, size_t runs, size_t piece) {
    const lw_patch patch = *shared;
    for (size_t i = 0; i < count; i++, rows += stride) {
        const uint8_t *source = patch.pixels + patch.starts[first + i];
        _Pragma("GCC unroll 4") for (size_t run = 0; run < runs; run++)
            memcpy(rows + run * patch.run_bytes, source + patch.offsets[run], piece);
    }
}

void lw_gather_from_patch(const lw_patch *patch, size_t first, size_t count, uint8_t *rows, size_t stride) {
    const size_t runs = patch->runs.count, bytes = patch->run_bytes;
    if (bytes <= 16 && runs == 3)
        gather_pieces(patch, first, count, rows, stride, 3, 16);
    else if (bytes <= 16)
        gather_pieces(patch, first, count, rows, stride, runs, 16);
    else if (bytes <= 32)
        gather_pieces(patch, first, count, rows, stride, runs, 32);
    else if (bytes <= 64)
        gather_pieces(patch, first, count, rows, stride, runs, 64);
    else
        gather_pieces(patch, first, count, rows, stride, runs, bytes);
}
