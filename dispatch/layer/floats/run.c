/* What the blocks of a float layer do: im2col, the arithmetic, and the epilogue. */
#include "abi/base/checked.h"
#include "dispatch/layer/blocking.h"
#include "dispatch/layer/floats/plan.h"
#include "dispatch/layer/phases.h"

typedef struct job {
    const lw_layer *layer;
    const lw_epilogue *epilogue;
    const lw_arithmetic *arithmetic;
    const lw_float_plan *plan;
} job;

/* The start of a task's scratch: the rows that it loaded last. */
typedef struct task_state {
    lw_loaded_rows loaded;
    lw_float_rows rows;
} task_state;

_Static_assert(sizeof(task_state) <= LW_SCRATCH_ALIGN, "the plan leaves this much room");

/* im2col, for 16-bit inputs. Rows that lie ready are widened from where they are. */
static void widen_rows(const job *work, const task_state *state, uint8_t *floats, uint8_t *narrow) {
    const lw_layer *layer = work->layer;
    const size_t k = (size_t)layer->k, stride = work->plan->row_stride;
    for (size_t done = 0; done < state->rows.count; done += work->plan->narrow_rows) {
        const int64_t first = state->rows.first + (int64_t)done;
        const size_t count = lw_min_size(work->plan->narrow_rows, state->rows.count - done);
        lw_rows rows = {NULL, floats + done * stride, layer->input.stride[LW_X], (ptrdiff_t)stride, count, k};
        if (layer->pointwise && !layer->phase)
            rows.source =
                lw_rows_in_place(layer, &layer->input, first, count, (size_t)state->loaded.section * k);
        if (!rows.source) {
            lw_gather_rows(layer, first, count, state->loaded.section, narrow, 2 * k);
            rows.source = narrow;
            rows.source_stride = (ptrdiff_t)(2 * k);
        }
        lw_cast_float_rows(layer->call->tiers, layer->input.view.dtype, LW_FP32, &rows);
    }
}

static void load_rows(const void *argument, uint8_t *scratch) {
    const job *work = argument;
    task_state *state = (task_state *)scratch;
    const lw_layer *layer = work->layer;
    const lw_float_plan *plan = work->plan;
    lw_float_rows *rows = &state->rows;
    *rows = (lw_float_rows){
        .first = state->loaded.first, .count = state->loaded.count, .prepared = scratch + plan->at.prepared};
    if (plan->rows_in_place) {
        rows->data = lw_rows_in_place(layer, &layer->input, rows->first, rows->count,
                                      (size_t)(state->loaded.section * layer->k));
        rows->stride = layer->input.stride[LW_X];
    } else if (plan->row_stride && layer->k) {
        uint8_t *floats = scratch + plan->at.rows;
        rows->data = floats;
        rows->stride = (ptrdiff_t)plan->row_stride;
        if (LW_HAS_FLOAT_LAYERS && plan->narrow_rows)
            widen_rows(work, state, floats, scratch + plan->at.narrow);
        else
            lw_gather_rows(layer, rows->first, rows->count, state->loaded.section, floats, plan->row_stride);
    }
    if (work->arithmetic->prepare && layer->k)
        work->arithmetic->prepare(layer, rows);
}

static void finish(const job *work, const lw_product_job *product, uint8_t *scratch) {
    const lw_layer *layer = work->layer;
    const lw_float_rows *rows = product->rows;
    for (size_t done = 0; done < rows->count;) {
        lw_area area = lw_area_at_row(layer, rows->first + (int64_t)done, rows->count - done);
        if (layer->output.flat && work->epilogue->residual.flat)
            area.pixels = rows->count - done;
        if (LW_HAS_TRANSPOSED_CONV && layer->phase)
            area = lw_spread_area(layer->phase, area);
        area.channel = product->first_column;
        area.channels = product->columns;
        lw_run_epilogue(layer, work->epilogue, &area, product->sums + (ptrdiff_t)done * product->sums_stride,
                        product->sums_stride, scratch + work->plan->at.epilogue,
                        work->plan->epilogue_elements);
        done += area.pixels;
    }
}

static void multiply_columns(const void *argument, uint8_t *scratch, size_t first, size_t end) {
    const job *work = argument;
    const lw_layer *layer = work->layer;
    const lw_float_plan *plan = work->plan;
    const lw_float_rows *rows = &((const task_state *)scratch)->rows;
    lw_product_job product = {.layer = layer,
                              .rows = rows,
                              .matrix = lw_matrix_at_row(layer, rows->first),
                              .work = scratch + plan->at.work,
                              .work_bytes = plan->work_bytes,
                              .sums = scratch + plan->at.sums,
                              .sums_stride = plan->sums_in_place ? layer->output.stride[LW_X]
                                                                 : (ptrdiff_t)plan->sums_stride};
    for (size_t column = first; column < end; column += plan->block_columns) {
        product.first_column = column;
        product.columns = lw_min_size(plan->block_columns, end - column);
        if (!lw_has_float_sums(work->arithmetic)) {
            work->arithmetic->multiply(&product);
            continue;
        }
        if (plan->sums_in_place)
            product.sums = lw_rows_in_place(layer, &layer->output, rows->first, rows->count, column);
        if (layer->k)
            work->arithmetic->multiply(&product);
        for (size_t i = 0; !layer->k && i < rows->count; i++)
            memset(product.sums + (ptrdiff_t)i * product.sums_stride, 0, 4 * product.columns);
        finish(work, &product, scratch);
    }
}

void lw_run_floats(const lw_layer *layer, const lw_epilogue *epilogue, const lw_arithmetic *arithmetic,
                   const lw_float_plan *plan, uint8_t *scratch) {
    const int64_t rows = lw_matrix_rows(layer);
    const job work = {layer, epilogue, arithmetic, plan};
    lw_run_blocks(layer->call,
                  (lw_blocking){&work, layer->rows / rows, rows, plan->sections, plan->block_rows,
                                plan->section_columns, plan->part_columns, scratch, plan->tasks,
                                plan->task_bytes, NULL, load_rows, multiply_columns});
}
