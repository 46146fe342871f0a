/* The GEMM driver: it serves matrix products, and convolution through gathered rows. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/layer/drivers/deep.h"
#include "dispatch/layer/drivers/row_block.h"
#include "dispatch/layer/epilogue.h"

enum { LONG_LINE = 48 };

/* The outputs of the block's rows from `done` on, as far as one stride leads through them. */
static lw_area next_outputs(const lw_layer *layer, const lw_row_block *rows, size_t done,
                            const lw_channel_params *columns) {
    lw_area area = lw_area_at_row(layer, rows->at.first + (int64_t)done, rows->at.count - done);
    if (layer->output.flat && (!LW_HAS_FUSION || !layer->fused || layer->fused->residual.flat))
        area.pixels = rows->at.count - done;
    area.channel = columns->first;
    area.channels = columns->count;
    return area;
}

static void write_sums(const lw_matmul_plan *plan, const lw_row_block *rows, const lw_channel_params *columns,
                       int32_t *sums, size_t row_step) {
    const lw_layer *layer = plan->common.layer;
    const int32_t *zeros = rows->row_sums + plan->block_rows;
    const float *scales = (const float *)(zeros + plan->block_rows);
    lw_results results = {
        .sums = sums, .row_step = row_step, .lines = 1, .rows = rows->at.count, .columns = columns->count};
    if (layer->has_weight_zeros)
        columns->kernel->subtract_products(&results, rows->row_sums, columns->weight_zeros);
    if (layer->per_row)
        columns->kernel->subtract_products(&results, zeros, columns->centred_sums);
    for (size_t done = 0; done < rows->at.count;) {
        const lw_area area = next_outputs(layer, rows, done, columns);
        results.sums = sums + done * row_step;
        lw_write_area(columns, 0, layer->per_row ? scales + done : NULL, &area, &results);
        done += area.pixels;
    }
}

/* Where a kernel's results go. */
typedef struct destination {
    /* Raw sums to scratch; finished elements to the output; or those to scratch, to wait for the post-ops. */
    enum { TO_SUMS, TO_OUTPUT, TO_WAIT } kind;
    uint8_t *out; /* TO_OUTPUT */
    ptrdiff_t stride;
} destination;

static bool makes_bytes(const lw_matmul_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    return plan->kernel->takes_stages ? layer->fits_sink || layer->fits_fixed_sink
                                      : layer->fits_sink && !layer->has_weight_zeros;
}

/* Whether the kernel can do the output stage, to bytes or to floats. */
static bool finishes_in_kernel(const lw_matmul_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    return makes_bytes(plan) || (plan->kernel->takes_stages && layer->stage.kind == LW_STAGE_FP32 &&
                                 !layer->per_row && !layer->late_bias && !layer->deep);
}

static destination find_destination(const lw_matmul_plan *plan, const lw_row_block *rows) {
    const lw_layer *layer = plan->common.layer;
    destination found = {.kind = TO_SUMS};
    if (LW_FIRMWARE) /* Its kernels take only raw sinks. */
        return found;
    if (lw_result_waits(layer)) {
        found.kind = makes_bytes(plan) ? TO_WAIT : TO_SUMS;
    } else if (finishes_in_kernel(plan)) {
        found.out = lw_output_rows(layer, rows->at.first, rows->at.count, &found.stride);
        found.kind = found.out ? TO_OUTPUT : TO_SUMS;
    }
    return found;
}

/* How many columns go to the kernel at once. */
static size_t columns_per_call(const lw_matmul_plan *plan, const lw_row_block *rows, const destination *to) {
    const lw_layer *layer = plan->common.layer;
    const size_t step = plan->common.in_place || lw_is_packed_as(layer, &plan->common.format)
                            ? plan->columns
                            : plan->buffered_columns;
    const size_t room =
        to->kind == TO_WAIT ? plan->sum_count * 4 / lw_waiting_stride(layer, 1) : plan->sum_count;
    if (to->kind == TO_OUTPUT || lw_align(step, LW_COLUMN_PAD) * rows->at.count <= room)
        return step;
    const size_t strip = lw_align(plan->kernel->tile_columns, LW_COLUMN_PAD);
    return lw_min_size(step, room / rows->at.count / strip * strip);
}

/* Lets the kernel do the output stage. The job's sink is the raw one so far. */
static void add_stage(const lw_row_block *rows, const lw_channel_params *columns, const destination *to,
                      size_t column, lw_gemm_job *tiles) {
    const lw_layer *layer = columns->layer;
    if (to->kind == TO_WAIT) {
        tiles->sink =
            lw_final_sink(columns, tiles->sink.data, (ptrdiff_t)lw_waiting_stride(layer, columns->count));
    } else if (layer->stage.kind == LW_STAGE_FP32) {
        tiles->sink.data = to->out + column * sizeof(float);
        tiles->sink.stride = to->stride;
    } else {
        tiles->sink = lw_final_sink(columns, to->out + column, to->stride);
    }
    tiles->stage = layer->fits_sink ? NULL : &columns->stage;
    tiles->row_sums = layer->has_weight_zeros ? rows->row_sums : NULL;
    tiles->weight_zeros = columns->weight_zeros;
}

static void pass_on_results(const lw_row_block *rows, const lw_channel_params *columns, const lw_sink *sink,
                            bool waits) {
    const lw_layer *layer = columns->layer;
    for (size_t done = 0; (waits || layer->fused) && done < rows->at.count;) {
        const lw_area area = next_outputs(layer, rows, done, columns);
        if (waits)
            lw_area_waits(layer, &area,
                          &(lw_results){.out = sink->data + (ptrdiff_t)done * sink->stride,
                                        .row_stride = sink->stride});
        else
            lw_area_stored(layer, &area);
        done += area.pixels;
    }
}

static lw_gemm_job start_job(const lw_layer *layer, const lw_row_block *rows,
                             const lw_channel_params *columns, uint8_t *work) {
    return (lw_gemm_job){.input = rows->data,
                         .input_stride = rows->stride,
                         .runs = !LW_FIRMWARE && rows->in_patch ? &rows->patch->runs : NULL,
                         .panels = columns->panels,
                         .panel_bytes = columns->panel_stride,
                         .rows = rows->at.count,
                         .columns = columns->count,
                         .k = (size_t)layer->k,
                         .work = work};
}

static void multiply_columns(const void *job, uint8_t *scratch, size_t first, size_t end) {
    const lw_matmul_plan *plan = job;
    const lw_layer *layer = plan->common.layer;
    const lw_row_block *rows = (const lw_row_block *)scratch;
    const size_t matrix = lw_matrix_at_row(layer, rows->at.first);
    lw_channel_params *columns = (lw_channel_params *)(scratch + plan->at.columns);
    int32_t *sums = (int32_t *)(scratch + plan->at.sums);
    const destination to = find_destination(plan, rows);
    const size_t step = columns_per_call(plan, rows, &to), row_step = lw_align(step, LW_COLUMN_PAD);
    for (size_t column = first; column < end; column += step) {
        lw_load_columns(columns, matrix, column, lw_min_size(step, end - column));
        lw_gemm_job tiles = start_job(layer, rows, columns, scratch + plan->at.work);
        tiles.sink = lw_raw_sink(columns, sums, row_step);
        if (to.kind != TO_SUMS)
            add_stage(rows, columns, &to, column, &tiles);
        lw_corrections corrections;
        if (!LW_FIRMWARE && plan->corrections.list) {
            corrections = plan->corrections;
            corrections.starts += 4 * lw_panel_index(&layer->stored, matrix, column);
            tiles.corrections = &corrections;
        }
        if (layer->deep) {
            write_sums(plan, rows, columns, lw_multiply_slices(plan, columns, &tiles), 2 * row_step);
            continue;
        }
        plan->kernel->multiply(&tiles);
        if (to.kind == TO_SUMS)
            write_sums(plan, rows, columns, sums, row_step);
        else
            pass_on_results(rows, columns, &tiles.sink, to.kind == TO_WAIT);
    }
}

static void start_task(const void *job, uint8_t *scratch) {
    const lw_matmul_plan *plan = job;
    const lw_layer *layer = plan->common.layer;
    lw_row_block *rows = (lw_row_block *)scratch;
    rows->patch = LW_FIRMWARE ? NULL
                              : lw_open_patch(layer, plan->kernel, plan->block_rows, scratch + plan->at.patch,
                                              plan->patch_bytes);
    rows->in_patch = rows->patch && lw_reads_patch(layer, plan->kernel);
    rows->stride = 0;
    rows->row_sums = (int32_t *)(scratch + plan->at.row_values);
    lw_channel_params *columns = (lw_channel_params *)(scratch + plan->at.columns);
    lw_init_columns(columns, layer, &plan->common.format, plan->kernel->signed_input, plan->columns,
                    scratch + plan->at.panels);
    columns->in_place = plan->common.in_place;
}

static void load_rows(const void *job, uint8_t *scratch) {
    lw_load_rows(job, (lw_row_block *)scratch, scratch);
}

void lw_run_matmul(const lw_layer_plan *common) {
    const lw_matmul_plan *plan = (const lw_matmul_plan *)common;
    const lw_layer *layer = common->layer;
    /* One stride leads through the outputs of a phase only within a line, so long lines get blocks of their
     * own. */
    const int64_t line = layer->axis[LW_X].out;
    const bool by_lines = layer->matrices != 1 || (!LW_FIRMWARE && layer->phase && line >= LONG_LINE);
    lw_run_blocks(layer->call,
                  (lw_blocking){plan, by_lines ? layer->rows / line : 1, by_lines ? line : layer->rows,
                                layer->groups, plan->block_rows, (size_t)layer->group_columns,
                                plan->part_columns, common->scratch, common->tasks, common->task_bytes,
                                start_task, load_rows, multiply_columns});
}

static void call_once(const lw_call *call, const lw_layer *layer, const lw_layer_plan *common,
                      const uint8_t *input, uint8_t *output, uint8_t *scratch) {
    const lw_matmul_plan *plan = (const lw_matmul_plan *)common;
    const lw_gemm_kernel *kernel = plan->kernel;
    lw_gemm_job tiles = *plan->only_call;
    const lw_byte_rows rows = {input, layer->input.stride[LW_X], tiles.rows, tiles.k,
                               lw_input_flip(layer, kernel->signed_input)};
    const bool packs = !kernel->rows_in_place || rows.flip || rows.k & (kernel->k_group - 1U);
    int32_t *row_sums = layer->has_weight_zeros ? (int32_t *)(scratch + plan->at.row_values) : NULL;
    if (row_sums)
        lw_sum_bytes(call->tiers,
                     &(lw_byte_rows){input, rows.stride, rows.count, rows.k, lw_input_flip(layer, false)},
                     kernel->signed_input, row_sums);
    if (packs)
        kernel->pack_rows(&rows, scratch + plan->at.packed, plan->packed_stride);
    tiles.input = packs ? scratch + plan->at.packed : input;
    tiles.input_stride = packs ? (ptrdiff_t)plan->packed_stride : rows.stride;
    tiles.row_sums = row_sums;
    tiles.work = scratch + plan->at.work;
    const bool is_raw = !tiles.sink.data;
    tiles.sink.data = is_raw ? scratch + plan->at.sums : output;
    kernel->multiply(&tiles);
    if (!is_raw)
        return;
    const lw_channel_params *columns = layer->kept_columns;
    const lw_results results = {.sums = (int32_t *)tiles.sink.data,
                                .row_step = (size_t)tiles.sink.stride / 4,
                                .out = output,
                                .row_stride = layer->output.stride[LW_X],
                                .lines = 1,
                                .rows = tiles.rows,
                                .columns = tiles.columns};
    columns->kernel->finish(&results, &columns->stage);
}

const lw_channel_params *lw_keep_matmul(lw_layer_plan *common, uint8_t *memory) {
    static const lw_driver one_call = {.run = lw_run_matmul, .call_once = call_once};
    lw_matmul_plan *plan = (lw_matmul_plan *)common;
    const lw_layer *layer = plan->common.layer;
    const lw_channel_params *columns =
        lw_keep_columns(layer, &common->format, plan->kernel->signed_input, memory);
    /* Small layers are one block, and finding their way through the loops would take as long as the kernel.
     */
    const bool is_one_block =
        plan->common.tasks == 1 && layer->groups == 1 &&
        layer->rows <=
            (int64_t)(columns->count <= plan->columns ? plan->block_rows : plan->kernel->tile_rows);
    const size_t row_step = lw_align(columns->count, LW_COLUMN_PAD);
    const bool finishes_apart = !layer->has_weight_zeros && !layer->per_row && !layer->late_bias &&
                                (size_t)layer->rows * row_step <= plan->sum_count;
    if (is_one_block && layer->pointwise && layer->input.flat && !plan->corrections.list && !layer->fused &&
        !layer->deep && layer->output.flat && (finishes_in_kernel(plan) || finishes_apart)) {
        uint8_t *kept = memory + lw_columns_bytes(columns->capacity);
        if (finishes_apart && !columns->signed_input && lw_thin_columns_bytes(layer)) {
            lw_keep_thin_columns(common, columns, kept);
            return columns;
        }
        lw_gemm_job *tiles = (lw_gemm_job *)kept;
        const lw_row_block rows = {.at.count = (size_t)layer->rows};
        *tiles = start_job(layer, &rows, columns, NULL);
        tiles->sink =
            lw_raw_sink(columns, NULL, row_step); /* Its data stays NULL unless the kernel finishes. */
        if (finishes_in_kernel(plan))
            add_stage(&rows, columns, &(destination){TO_OUTPUT, memory, layer->output.stride[LW_X]}, 0,
                      tiles);
        plan->only_call = tiles;
        common->driver = &one_call;
    }
    return columns;
}
