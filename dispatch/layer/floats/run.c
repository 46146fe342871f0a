/* The float driver's loops. */
#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/floats/plan.h"
#include "dispatch/layer/phases.h"

typedef struct job {
    const lw_layer *layer;
    const lw_epilogue *epilogue;
    const lw_arithmetic *arithmetic;
    const lw_float_plan *plan;
    uint8_t *scratch;
    int64_t matrix_rows, blocks, parts;
} job;

/* The start of a task's scratch: the rows that it loaded last. */
typedef struct task_state {
    lw_float_rows rows;
    int64_t section;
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
            rows.source = lw_rows_in_place(layer, &layer->input, first, count, (size_t)state->section * k);
        if (!rows.source) {
            lw_gather_rows(layer, first, count, state->section, narrow, 2 * k);
            rows.source = narrow;
            rows.source_stride = (ptrdiff_t)(2 * k);
        }
        lw_cast_float_rows(layer->call->tiers, layer->input.view.dtype, LW_FP32, &rows);
    }
}

static void load_rows(const job *work, task_state *state, uint8_t *scratch) {
    const lw_layer *layer = work->layer;
    const lw_float_plan *plan = work->plan;
    lw_float_rows *rows = &state->rows;
    if (plan->rows_in_place) {
        rows->data = lw_rows_in_place(layer, &layer->input, rows->first, rows->count,
                                      (size_t)(state->section * layer->k));
        rows->stride = layer->input.stride[LW_X];
    } else if (plan->row_stride && layer->k) {
        uint8_t *floats = scratch + plan->at.rows;
        rows->data = floats;
        rows->stride = (ptrdiff_t)plan->row_stride;
        if (plan->narrow_rows)
            widen_rows(work, state, floats, scratch + plan->at.narrow);
        else
            lw_gather_rows(layer, rows->first, rows->count, state->section, floats, plan->row_stride);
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

static void run_item(const void *argument, size_t task, size_t item) {
    const job *work = argument;
    const lw_layer *layer = work->layer;
    const lw_float_plan *plan = work->plan;
    uint8_t *scratch = work->scratch + task * plan->task_bytes;
    int64_t rest = (int64_t)item;
    const size_t part = (size_t)lw_take_digit(&rest, work->parts);
    const int64_t section = lw_take_digit(&rest, plan->sections);
    const int64_t row = lw_take_digit(&rest, work->blocks) * (int64_t)plan->block_rows;
    const int64_t first_row = rest * work->matrix_rows + row;

    task_state *state = (task_state *)scratch;
    if (state->rows.first != first_row || state->section != section) {
        const size_t count = (size_t)lw_min((int64_t)plan->block_rows, work->matrix_rows - row);
        *state = (task_state){{.first = first_row, .count = count, .prepared = scratch + plan->at.prepared},
                              section};
        load_rows(work, state, scratch);
    }
    lw_product_job product = {
        .layer = layer,
        .rows = &state->rows,
        .matrix = layer->matrices == 1 ? 0 : lw_matrix_of(layer, first_row / layer->axis[LW_X].out),
        .work = scratch + plan->at.work,
        .work_bytes = plan->work_bytes,
        .sums = scratch + plan->at.sums,
        .sums_stride = plan->sums_in_place ? layer->output.stride[LW_X] : (ptrdiff_t)plan->sums_stride};
    const size_t end = lw_min_size((part + 1) * plan->part_columns, plan->section_columns);
    for (size_t column = part * plan->part_columns; column < end; column += plan->step) {
        product.first_column = (size_t)section * plan->section_columns + column;
        product.columns = lw_min_size(plan->step, end - column);
        if (plan->sums_in_place)
            product.sums =
                lw_rows_in_place(layer, &layer->output, first_row, state->rows.count, product.first_column);
        if (layer->k)
            work->arithmetic->multiply(&product);
        for (size_t i = 0; !layer->k && i < state->rows.count; i++)
            memset(product.sums + (ptrdiff_t)i * product.sums_stride, 0, 4 * product.columns);
        finish(work, &product, scratch);
    }
}

void lw_run_floats(const lw_layer *layer, const lw_epilogue *epilogue, const lw_arithmetic *arithmetic,
                   const lw_float_plan *plan, uint8_t *scratch) {
    job work = {layer, epilogue, arithmetic, plan, scratch, .matrix_rows = lw_matrix_rows(layer)};
    work.blocks = lw_ceil_div(work.matrix_rows, (int64_t)plan->block_rows);
    work.parts = lw_ceil_div((int64_t)plan->section_columns, (int64_t)plan->part_columns);
    for (size_t task = 0; task < plan->tasks; task++)
        *(task_state *)(scratch + task * plan->task_bytes) = (task_state){.rows.first = -1};
    const int64_t items = layer->rows / work.matrix_rows * work.blocks * plan->sections * work.parts;
    lw_run_items(layer->call, plan->tasks, (size_t)items, run_item, &work);
}
