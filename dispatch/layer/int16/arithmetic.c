/* Sums that fit int32, as those of real layers do, take the vector kernels of the output stage. A tile in
 * which one might not fit is summed again in 64 bits. Both ways give the exact sums' results. */
#include "dispatch/layer/int16/arithmetic.h"

#include "dispatch/call/scratch.h"
#include "dispatch/layer/int16/tile.h"
#include "dispatch/layer/phases.h"

enum {
    MOST_COLUMNS = LW_INT16_TILE_COLUMNS,
    USUAL_COLUMNS = LW_FIRMWARE ? 16 : 64, /* With many rows, or with weights that are copied. */
    SUM_COUNT = LW_FIRMWARE ? 256 : 4096,
    WIDE_ROOM = 3 /* A wide sum and its partial one take the room of so many narrow ones. */
};

/* The work space: channel parameters, then these. The sums take what is left. */
typedef struct work_offsets {
    size_t start, buffer, sums;
} work_offsets;

static size_t most_columns(const lw_layer *layer, size_t limit) {
    return lw_align((size_t)lw_min(layer->n, (int64_t)limit), LW_COLUMN_PAD);
}

/* On a host, packing the weights must not change the scratch. */
static work_offsets lay_out_work(const lw_layer *layer, const lw_int16_method *method) {
    const size_t columns = most_columns(layer, MOST_COLUMNS);
    size_t used = lw_align(lw_columns_bytes(columns), LW_SCRATCH_ALIGN);
    work_offsets at;
    at.start = lw_reserve(&used, 4 * columns);
    at.buffer = lw_reserve(&used, LW_FIRMWARE && method->in_place
                                      ? 0
                                      : lw_int16_buffer_bytes(layer, most_columns(layer, USUAL_COLUMNS)));
    at.sums = used;
    return at;
}

int64_t lw_integer_bias(const lw_layer *layer, size_t column) {
    const lw_view *bias = &layer->bias;
    if (bias->kind == LW_STRIDED)
        return lw_load_bias(bias->dtype, bias->data + (int64_t)column * bias->strides[0]);
    return lw_read_integer(layer->call->tiers, bias, &(int64_t){(int64_t)column});
}

static int64_t bias_of(const lw_int16_tile *tile, size_t n) {
    return tile->whole->bias.elements ? lw_integer_bias(tile->whole, tile->column + n) : 0;
}

/* Returns whether the bias is small. */
static bool load_start(const lw_int16_tile *tile, int32_t *start) {
    uint64_t excess = 0;
    memset(start + tile->row_step - LW_COLUMN_PAD, 0, sizeof(int32_t[LW_COLUMN_PAD]));
    for (size_t n = 0; n < tile->columns; n++) {
        const int64_t bias = bias_of(tile, n);
        start[n] = (int32_t)bias;
        excess |= (uint64_t)bias + LW_SMALL_SUM;
    }
    return !(excess >> 31);
}

/* An output that kernels cannot address is finished in place of its sums, and then converted. */
static void store(const lw_int16_tile *tile, const lw_output_kernel *kernel, const lw_stage *stage,
                  int32_t *sums, size_t row_step) {
    const lw_layer *layer = tile->job->layer;
    const lw_operand *output = &layer->output;
    for (size_t done = 0; done < tile->rows;) {
        lw_area area =
            lw_area_at_row(layer, tile->job->rows->first + (int64_t)(tile->row + done), tile->rows - done);
        if (output->flat)
            area.pixels = tile->rows - done;
        if (LW_HAS_TRANSPOSED_CONV && layer->phase)
            area = lw_spread_area(layer->phase, area);
        area.channel = tile->column;
        area.channels = tile->columns;
        lw_results results = {.sums = sums + done * row_step,
                              .row_step = row_step,
                              .out = (uint8_t *)(sums + done * row_step),
                              .row_stride = (ptrdiff_t)(4 * row_step),
                              .lines = 1,
                              .rows = area.pixels,
                              .columns = area.channels};
        if (output->direct)
            lw_aim_results(output, &area, &results);
        kernel->finish(&results, stage);
        if (!output->direct)
            lw_store_area(layer, &area, results.out, 0, results.row_stride);
        done += area.pixels;
    }
}

/* `room` is the rows of narrow sums that fit. */
static __attribute__((noinline)) void multiply_wide(lw_int16_tile tile, const lw_stage *stage, int32_t *sums,
                                                    size_t room) {
    const size_t end = tile.row + tile.rows;
    int64_t *wide = (int64_t *)sums;
    for (; tile.row < end; tile.row += tile.rows) {
        tile.rows = lw_min_size(room / WIDE_ROOM, end - tile.row);
        for (size_t n = 0; n < tile.columns; n++)
            wide[n] = bias_of(&tile, n);
        for (size_t row = 1; row < tile.rows; row++)
            memcpy(wide + row * tile.row_step, wide, tile.columns * sizeof *wide);
        lw_sum_wide(&tile, wide, sums + 2 * tile.rows * tile.row_step);
        store(&tile, &lw_output_wide, stage, sums, 2 * tile.row_step);
    }
}

static void multiply(const lw_product_job *job) {
    const lw_layer *whole =
        LW_HAS_TRANSPOSED_CONV && job->layer->phase ? job->layer->phase->whole : job->layer;
    lw_int16_tile tile = {.job = job, .whole = whole, .method = lw_choose_int16_method(whole)};
    const work_offsets at = lay_out_work(whole, &tile.method);
    lw_channel_params *columns = (lw_channel_params *)job->work;
    int32_t *start = (int32_t *)(job->work + at.start), *sums = (int32_t *)(job->work + at.sums);
    tile.buffer = job->work + at.buffer;
    lw_init_columns(columns, whole, &tile.method.format, true, most_columns(whole, MOST_COLUMNS), NULL);

    const size_t rows = job->rows->count, end = job->first_column + job->columns;
    const bool is_wide = (tile.method.packed || tile.method.in_place) &&
                         (tile.method.depthwise || rows <= SUM_COUNT / MOST_COLUMNS);
    for (tile.column = job->first_column; tile.column < end; tile.column += tile.columns) {
        tile.columns = lw_min_size(is_wide ? MOST_COLUMNS : USUAL_COLUMNS, end - tile.column);
        tile.row_step = ((tile.columns - 1) | (LW_COLUMN_PAD - 1)) + 1;
        const size_t room = (job->work_bytes - at.sums) / 4 / tile.row_step,
                     tile_rows = tile.method.kernel->tile_rows;
        const size_t step = rows <= room || room < tile_rows ? room : room - room % tile_rows;
        lw_load_stage(columns, tile.column, tile.columns);
        const bool has_small_bias = load_start(&tile, start);
        for (tile.row = 0; tile.row < rows; tile.row += tile.rows) {
            tile.rows = lw_min_size(step, rows - tile.row);
            if (has_small_bias && lw_sum_narrow(&tile, start, sums))
                store(&tile, columns->kernel, &columns->stage, sums, tile.row_step);
            else
                multiply_wide(tile, &columns->stage, sums, room);
        }
    }
}

lw_panel_format lw_int16_panel_format(const lw_layer *layer) {
    return lw_choose_int16_method(layer).format;
}

lw_arithmetic lw_int16_arithmetic(const lw_layer *layer) {
    const lw_int16_method method = lw_choose_int16_method(layer);
    const lw_int16_layer_kernel *kernel = method.kernel;
    const bool has_bytes = layer->weights.view.dtype == LW_INT8;
    const bool gathers = !method.depthwise && !(layer->pointwise && layer->input.flat);
    const size_t fixed = lay_out_work(layer, &method).sums, columns = most_columns(layer, MOST_COLUMNS);
    return (lw_arithmetic){.name = !has_bytes         ? "gemm_int16_int16_scalar"
                                   : method.depthwise ? kernel->taps_name
                                                      : kernel->gemm_name,
                           .tile_rows = kernel->tile_rows,
                           .tile_columns = LW_COLUMN_PAD,
                           .macs_per_ns = !has_bytes         ? 2
                                          : method.depthwise ? kernel->macs_per_ns / 4U + 1
                                                             : kernel->macs_per_ns,
                           .fetch_rows = 2,
                           .most_rows = !gathers      ? 1020
                                        : LW_FIRMWARE ? 8
                                                      : 252,
                           .block_bytes = 256 << 10,
                           .work_bytes = fixed + sizeof(int32_t[SUM_COUNT]),
                           .least_work_bytes = fixed + sizeof(int32_t[WIDE_ROOM]) * columns,
                           .reads_input = method.depthwise,
                           .int16_k_group = method.format.k_group,
                           .weights_flags = lw_weights_flags(layer, &method.format, method.in_place),
                           .multiply = multiply};
}
