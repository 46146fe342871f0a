/* A block of rows stays in L2 while the weights stream past it, and so do its sums until the epilogue. */
#include "dispatch/layer/floats/plan.h"

#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/blocking.h"

enum {
    SUM_COUNT = 64 << 10,
    MOST_COLUMNS = 4096,
    EPILOGUE_ELEMENTS = 4096, /* They stay in L1 from one pass to the next. */
    NARROW_BYTES = 16 << 10,
    LEAST_ROWS = 48, /* With fewer, even long rows do not pay for fetching the weights. */
    ITEMS_PER_TASK = 8,
    MOST_HALVINGS = 12
};

int64_t lw_matrix_rows(const lw_layer *layer) {
    if (layer->matrices == 1)
        return lw_max(layer->rows, 1);
    int64_t rows = layer->axis[LW_X].out;
    for (unsigned axis = layer->weights.batch_rank; axis && layer->shared_axes >> (axis - 1) & 1; axis--)
        rows = lw_product(rows, layer->weights.view.sizes[axis - 1]);
    return lw_max(rows, 1);
}

/* Rows whose stride is a multiple of a large power of two would compete for the same places in the cache. */
static size_t spread_stride(size_t floats) {
    const size_t bytes = lw_align(4 * floats, LW_SCRATCH_ALIGN);
    return bytes % 512 || !bytes ? bytes : bytes + LW_SCRATCH_ALIGN;
}

/* Whether one stride leads through the rows of every block, and they have this dtype. */
static bool has_rows_of(uint32_t dtype, const lw_layer *layer, const lw_operand *operand) {
    return operand->view.dtype == dtype && !layer->phase &&
           (operand->flat || (operand->direct && lw_matrix_rows(layer) == layer->axis[LW_X].out));
}

/* Threads that share the rows each fetch all the weights, and threads that share the columns each read all
 * the rows. So the longer side is cut first. */
static void split_work(const lw_layer *layer, const lw_arithmetic *arithmetic, size_t most_rows,
                       lw_float_plan *plan) {
    const int64_t rows = lw_matrix_rows(layer), columns = (int64_t)plan->section_columns;
    int64_t blocks = lw_ceil_div(rows, (int64_t)most_rows), parts = 1;
    if (plan->tasks > 1) {
        const int64_t tasks = (int64_t)plan->tasks, others = lw_product(plan->sections, layer->rows / rows);
        const int64_t wanted = lw_ceil_div(ITEMS_PER_TASK * tasks, lw_max(others, 1));
        if (rows > columns && blocks < wanted)
            blocks = lw_round_up(lw_max(blocks, lw_min(wanted, rows / LEAST_ROWS)), lw_min(tasks, wanted));
        parts = lw_min(lw_ceil_div(wanted, blocks), lw_ceil_div(columns, arithmetic->tile_columns));
        blocks = lw_max(blocks, lw_ceil_div(lw_min(tasks, wanted), parts));
    }
    plan->block_rows = (size_t)lw_round_up(lw_ceil_div(rows, blocks), arithmetic->tile_rows);
    plan->part_columns = (size_t)lw_round_up(lw_ceil_div(columns, parts), arithmetic->tile_columns);
}

/* Every limit is halved `halvings` times. */
static void size_blocks(const lw_layer *layer, const lw_epilogue *epilogue, const lw_arithmetic *arithmetic,
                        unsigned halvings, lw_float_plan *plan) {
    const size_t k = (size_t)layer->k, row_bytes = plan->row_stride + arithmetic->row_bytes;
    const size_t fitting = (size_t)lw_max((int64_t)(arithmetic->block_bytes / (row_bytes + 1)), LEAST_ROWS);
    split_work(layer, arithmetic,
               lw_whole_tiles(lw_min_size(fitting, arithmetic->most_rows) >> halvings, arithmetic->tile_rows),
               plan);
    const size_t rows = (size_t)lw_min((int64_t)plan->block_rows, lw_matrix_rows(layer));
    plan->block_columns = lw_min_size(
        lw_whole_tiles(lw_min_size(SUM_COUNT / rows, MOST_COLUMNS) >> halvings, arithmetic->tile_columns),
        lw_min_size(plan->part_columns, plan->section_columns));
    plan->sums_stride = spread_stride(plan->block_columns);
    plan->epilogue_elements = lw_whole_tiles(
        lw_min_size((size_t)EPILOGUE_ELEMENTS >> halvings, rows * plan->block_columns), plan->block_columns);
    plan->work_bytes =
        (size_t)lw_max((int64_t)(arithmetic->work_bytes >> halvings), (int64_t)arithmetic->least_work_bytes);
    const bool floats = lw_has_float_sums(arithmetic),
               widens = floats && plan->row_stride && layer->input.view.dtype != LW_FP32;
    plan->narrow_rows = widens ? lw_min_size((NARROW_BYTES >> halvings) / (2 * k) + 1, rows) : 0;

    size_t used = LW_SCRATCH_ALIGN; /* The task's own state. */
    plan->at.rows = lw_reserve(&used, rows * plan->row_stride);
    plan->at.narrow = lw_reserve(&used, plan->narrow_rows * 2 * k);
    plan->at.prepared = lw_reserve(&used, plan->block_rows * arithmetic->row_bytes);
    plan->at.work = lw_reserve(&used, plan->work_bytes);
    plan->at.sums = lw_reserve(&used, !floats || plan->sums_in_place ? 0 : rows * plan->sums_stride);
    plan->at.epilogue =
        lw_reserve(&used, floats ? lw_epilogue_bytes(layer, epilogue, plan->epilogue_elements) : 0);
    /* A phase is a layer of its own, which firmware's stack has no room for. */
    plan->at.phase = lw_reserve(&used, layer->phase ? sizeof *layer : 0);
    plan->task_bytes = used;
}

bool lw_plan_floats(const lw_layer *layer, const lw_epilogue *epilogue, const lw_arithmetic *arithmetic,
                    lw_float_plan *plan) {
    const bool across = arithmetic->reads_input, floats = lw_has_float_sums(arithmetic);
    const size_t k = lw_align((size_t)layer->k, lw_k_group_of(arithmetic));
    plan->sections = across ? 1 : layer->groups;
    plan->section_columns = (size_t)(across ? layer->n : layer->group_columns);
    plan->rows_in_place = !across && layer->pointwise && k == (size_t)layer->k &&
                          has_rows_of(floats ? LW_FP32 : LW_INT16, layer, &layer->input);
    plan->row_stride = across || plan->rows_in_place ? 0 : spread_stride(floats ? k : (k + 1) / 2);
    /* Whether the residual is the output is not known until both are bound. */
    plan->sums_in_place = has_rows_of(LW_FP32, layer, &layer->output) && !epilogue->residual.view.elements;
    plan->tasks = 1;
    if (layer->call->context.threads > 1) {
        /* Few rows wait for the weights, and a short K for the epilogue. */
        const int64_t rows = lw_sum(layer->rows, lw_product(layer->matrices, arithmetic->fetch_rows));
        const int64_t macs = lw_product(lw_product(rows, layer->n), layer->k + 4);
        plan->tasks = lw_task_count(layer->call, macs / arithmetic->macs_per_ns);
    }
    for (unsigned halvings = 0;;) {
        size_blocks(layer, epilogue, arithmetic, halvings, plan);
        if (plan->task_bytes <= PTRDIFF_MAX / plan->tasks &&
            lw_within_budget(layer->call, plan->tasks, plan->task_bytes))
            return true;
        if (!lw_shrink_blocks(&halvings, MOST_HALVINGS, &plan->tasks))
            return false;
    }
}
