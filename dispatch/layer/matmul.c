/* The GEMM driver: it serves matrix products, and convolution through gathered rows. */
#include "abi/checked.h"
#include "dispatch/layer/deep.h"
#include "dispatch/layer/fusion.h"
#include "dispatch/layer/patch.h"
#include "dispatch/scratch.h"
#include "dispatch/tasks.h"

/* An item is a block of rows of one matrix, in one group, times a part of that group's columns. */
typedef struct job {
    const lw_matmul_plan *plan;
    int64_t matrix_rows, blocks; /* Rows that use one matrix, and their blocks. */
    size_t parts, part_columns;
} job;

/* The block of rows that a task has ready. It lies at the start of the task's scratch. */
typedef struct block {
    int64_t first_row, group; /* first_row is -1 at first. */
    size_t rows;
    const uint8_t *data;
    ptrdiff_t stride;
    lw_patch *patch;   /* May be NULL. */
    bool in_patch;     /* The kernel reads the rows there. */
    int32_t *row_sums; /* Followed by the rows' zero points and scales. */
} block;

_Static_assert(sizeof(block) <= LW_SCRATCH_ALIGN, "the plan reserves this much");

/* Where the block's rows lie in an operand, if one stride leads through them. */
static uint8_t *rows_in_place(const lw_layer *layer, const lw_operand *operand, const block *rows,
                              size_t channel) {
    if (operand->flat)
        return operand->view.data + rows->first_row * operand->stride[LW_X] +
               channel * operand->view.type->bytes;
    if (!operand->direct)
        return NULL;
    lw_area area = lw_area_at_row(layer, rows->first_row, rows->rows);
    area.channel = channel;
    return area.pixels == rows->rows ? lw_area_start(operand, &area) : NULL;
}

static void load_row_quantization(const lw_matmul_plan *plan, const block *rows) {
    const lw_layer *layer = plan->common.layer;
    const lw_view *input = &layer->input.view;
    int32_t *zeros = rows->row_sums + plan->block_rows;
    float *scales = (float *)(zeros + plan->block_rows);
    size_t index = (size_t)(rows->first_row % input->quant.count);
    for (size_t i = 0; i < rows->rows; i++) {
        zeros[i] = lw_view_zero_point(input, index) + lw_input_shift(layer, plan->kernel->signed_input);
        scales[i] = lw_true_scale(input, lw_view_scale(input, index));
        index = index + 1 == input->quant.count ? 0 : index + 1;
    }
}

/* Leaves in `source` the flip that is still to be done. */
static void load_patch(const lw_matmul_plan *plan, const block *rows, lw_byte_rows *source) {
    lw_patch *patch = rows->patch;
    lw_load_patch(patch, rows->first_row, rows->rows, rows->group);
    if (source->flip && plan->kernel->rows_in_place && !plan->common.layer->has_weight_zeros) {
        plan->kernel->pack_rows(&(lw_byte_rows){patch->pixels, 0, 1, patch->bytes, source->flip},
                                patch->pixels, patch->bytes);
        source->flip = 0;
    }
}

static void load_rows(const lw_matmul_plan *plan, block *rows, uint8_t *scratch) {
    const lw_layer *layer = plan->common.layer;
    const lw_gemm_kernel *kernel = plan->kernel;
    uint8_t *packed = scratch + plan->at.packed;
    lw_byte_rows source = {NULL, layer->input.stride[LW_X], rows->rows, (size_t)layer->k,
                           lw_input_flip(layer, kernel->signed_input)};
    if (layer->pointwise)
        source.data =
            rows_in_place(layer, &layer->input, rows, (size_t)(rows->group * layer->group_channels));
    const bool gathers = !source.data, has_patch = !LW_SMALL && rows->patch;
    if (layer->per_row)
        load_row_quantization(plan, rows);
    if (has_patch)
        load_patch(plan, rows, &source);
    if (has_patch && rows->in_patch) {
        rows->data = rows->patch->pixels;
        return;
    }
    const bool packs =
        !kernel->rows_in_place || source.flip || (!gathers && (source.k & (kernel->k_group - 1U)));
    const size_t step = gathers && packs ? plan->gather_rows : rows->rows;
    for (size_t done = 0; done < rows->rows; done += step) {
        source.count = lw_min_size(step, rows->rows - done);
        if (gathers) {
            uint8_t *gathered = packs ? scratch + plan->at.gathered : packed;
            if (has_patch)
                lw_gather_from_patch(rows->patch, done, source.count, gathered, plan->gather_stride);
            else
                lw_gather_rows(layer, rows->first_row + (int64_t)done, source.count, rows->group, gathered,
                               plan->gather_stride);
            source.data = gathered;
            source.stride = (ptrdiff_t)plan->gather_stride;
        }
        if (layer->has_weight_zeros)
            lw_sum_rows(layer, &source, kernel->signed_input, rows->row_sums + done);
        if (lw_packs_slices(plan))
            lw_pack_slices(plan, &source, done, packed);
        else if (packs)
            kernel->pack_rows(&source, packed + done * plan->packed_stride, plan->packed_stride);
    }
    rows->data = packs ? packed : source.data;
    rows->stride = packs ? (ptrdiff_t)plan->packed_stride : source.stride;
}

/* The outputs of the block's rows from `done` on, as far as one stride leads through them. */
static lw_area next_outputs(const lw_layer *layer, const block *rows, size_t done,
                            const lw_columns *columns) {
    lw_area area = lw_area_at_row(layer, rows->first_row + (int64_t)done, rows->rows - done);
    if (layer->output.flat && (!layer->fused || layer->fused->residual.flat))
        area.pixels = rows->rows - done;
    area.channel = columns->first;
    area.channels = columns->count;
    return area;
}

static void write_sums(const lw_matmul_plan *plan, const block *rows, const lw_columns *columns,
                       int32_t *sums, size_t row_step) {
    const lw_layer *layer = plan->common.layer;
    const int32_t *zeros = rows->row_sums + plan->block_rows;
    const float *scales = (const float *)(zeros + plan->block_rows);
    lw_results results = {
        .sums = sums, .row_step = row_step, .lines = 1, .rows = rows->rows, .columns = columns->count};
    if (layer->has_weight_zeros)
        columns->kernel->subtract_products(&results, rows->row_sums, columns->weight_zeros);
    if (layer->per_row)
        columns->kernel->subtract_products(&results, zeros, columns->centred_sums);
    for (size_t done = 0; done < rows->rows;) {
        const lw_area area = next_outputs(layer, rows, done, columns);
        results.sums = sums + done * row_step;
        lw_write_area(columns, 0, layer->per_row ? scales + done : NULL, &area, &results);
        done += area.pixels;
    }
}

/* How many columns go to the kernel at once. */
static size_t column_step(const lw_matmul_plan *plan, const block *rows, bool is_final) {
    size_t step = plan->common.in_place || lw_is_packed_as(plan->common.layer, &plan->common.format)
                      ? plan->columns
                      : plan->buffered_columns;
    if (is_final || lw_align(step, LW_COLUMN_PAD) * rows->rows <= plan->sum_count)
        return step;
    const size_t strip = lw_align(plan->kernel->tile_columns, LW_COLUMN_PAD);
    return lw_min_size(step, plan->sum_count / rows->rows / strip * strip);
}

/* Whether the kernel does the output stage. */
static bool kernel_finishes(const lw_matmul_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    if (LW_SMALL || layer->has_weight_zeros)
        return false;
    const bool fits_floats = layer->stage.kind == LW_STAGE_FP32 && !layer->per_row && !layer->late_bias &&
                             !layer->deep && !layer->phase;
    return layer->fits_sink || (plan->kernel->takes_stages && (fits_floats || layer->fits_fixed_sink));
}

static void multiply_columns(const lw_matmul_plan *plan, const block *rows, int64_t matrix, size_t first,
                             size_t end, uint8_t *scratch) {
    const lw_layer *layer = plan->common.layer;
    lw_columns *columns = (lw_columns *)(scratch + plan->at.columns);
    int32_t *sums = (int32_t *)(scratch + plan->at.sums);
    uint8_t *out = kernel_finishes(plan) ? rows_in_place(layer, &layer->output, rows, 0) : NULL;
    const size_t step = column_step(plan, rows, out != NULL), row_step = lw_align(step, LW_COLUMN_PAD);
    for (size_t column = first; column < end; column += step) {
        lw_load_columns(columns, matrix, column, lw_min_size(step, end - column));
        lw_gemm_job tiles = {.input = rows->data,
                             .input_stride = rows->stride,
                             .runs = !LW_SMALL && rows->in_patch ? &rows->patch->runs : NULL,
                             .panels = columns->panels,
                             .panel_bytes = columns->panel_stride,
                             .rows = rows->rows,
                             .columns = columns->count,
                             .k = (size_t)layer->k,
                             .work = scratch + plan->at.work,
                             .sink = lw_raw_sink(columns, sums, row_step)};
        if (out && layer->stage.kind != LW_STAGE_FP32) {
            tiles.sink = lw_final_sink(columns, out + column, layer->output.stride[LW_X]);
        } else if (out) {
            tiles.sink.data = out + column * sizeof(float);
            tiles.sink.stride = layer->output.stride[LW_X];
        }
        if (out && !layer->fits_sink)
            tiles.stage = &columns->stage;
        lw_corrections corrections;
        if (!LW_SMALL && plan->corrections.list) {
            corrections = plan->corrections;
            corrections.starts += 4 * lw_panel_index(&layer->stored, matrix, column);
            tiles.corrections = &corrections;
        }
        if (layer->deep) {
            write_sums(plan, rows, columns, lw_multiply_slices(plan, columns, &tiles), 2 * row_step);
            continue;
        }
        plan->kernel->multiply(&tiles);
        if (!out)
            write_sums(plan, rows, columns, sums, row_step);
        for (size_t done = 0; out && layer->fused && done < rows->rows;) {
            const lw_area area = next_outputs(layer, rows, done, columns);
            lw_area_stored(layer, &area);
            done += area.pixels;
        }
    }
}

static void run_item(const void *argument, size_t task, size_t item) {
    const job *work = argument;
    const lw_matmul_plan *plan = work->plan;
    const lw_layer *layer = plan->common.layer;
    uint8_t *scratch = plan->common.scratch + task * plan->common.task_bytes;
    int64_t rest = (int64_t)item;
    const size_t part = (size_t)lw_take_digit(&rest, (int64_t)work->parts);
    const int64_t group = lw_take_digit(&rest, layer->groups);
    const int64_t row = lw_take_digit(&rest, work->blocks) * (int64_t)plan->block_rows, batch = rest;

    block *rows = (block *)scratch;
    const int64_t first_row = batch * work->matrix_rows + row;
    if (rows->first_row != first_row || rows->group != group) {
        rows->first_row = first_row;
        rows->group = group;
        rows->rows = (size_t)lw_min((int64_t)plan->block_rows, work->matrix_rows - row);
        load_rows(plan, rows, scratch);
    }
    const size_t start = (size_t)(group * layer->group_columns), first = part * work->part_columns;
    const size_t end = lw_min_size(first + work->part_columns, (size_t)layer->group_columns);
    multiply_columns(plan, rows, lw_matrix_of(layer, batch), start + first, start + end, scratch);
}

void lw_run_matmul(const lw_layer_plan *common) {
    const lw_matmul_plan *plan = (const lw_matmul_plan *)common;
    const lw_layer *layer = plan->common.layer;
    for (size_t task = 0; task < plan->common.tasks; task++) {
        uint8_t *scratch = plan->common.scratch + task * plan->common.task_bytes;
        lw_patch *patch = LW_SMALL ? NULL
                                   : lw_open_patch(layer, plan->kernel, plan->block_rows,
                                                   scratch + plan->at.patch, plan->patch_bytes);
        *(block *)scratch = (block){.first_row = -1,
                                    .patch = patch,
                                    .in_patch = patch && lw_reads_patch(layer, plan->kernel),
                                    .row_sums = (int32_t *)(scratch + plan->at.row_values)};
        lw_columns *columns = (lw_columns *)(scratch + plan->at.columns);
        lw_init_columns(columns, layer, &plan->common.format, plan->kernel->signed_input, plan->columns,
                        scratch + plan->at.panels);
        columns->in_place = plan->common.in_place;
    }
    const int64_t batches = layer->matrices == 1 ? 1 : layer->batches;
    job work = {.plan = plan,
                .matrix_rows = layer->matrices == 1 ? layer->rows : layer->axis[LW_X].out,
                .parts = 1,
                .part_columns = (size_t)layer->group_columns};
    work.blocks = lw_ceil_div(work.matrix_rows, (int64_t)plan->block_rows);
    if (plan->column_parts > 1) {
        work.part_columns = (size_t)lw_round_up(
            lw_ceil_div(layer->group_columns, (int64_t)plan->column_parts), plan->kernel->tile_columns);
        work.parts = (size_t)lw_ceil_div(layer->group_columns, (int64_t)work.part_columns);
    }
    lw_run_items(layer->call, plan->common.tasks,
                 (size_t)(batches * work.blocks * layer->groups) * work.parts, run_item, &work);
}
