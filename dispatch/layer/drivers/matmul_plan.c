/* Chooses the GEMM kernel and its blocks.
 *
 * A block of rows is packed once and stays in L2 while panels stream past it. Only a deep layer's K is split:
 * a panel that outgrows L1 streams from L2 at no measurable cost, and whole sums let the kernel do the output
 * stage.
 */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/blocking.h"
#include "dispatch/layer/drivers/deep.h"
#include "dispatch/layer/drivers/patch.h"

static const lw_gemm_kernel *const gemm_kernels[] = {LW_GEMM_KERNELS(LW_ROW)};

enum {
    BLOCK_BYTES = 256 << 10, /* Of packed rows: half of the smallest common L2... */
    BLOCK_LEAST_ROWS = 96,   /* ...unless that would leave too few rows to pay for fetching a panel... */
    BLOCK_MOST_BYTES = 1 << 20,
    BLOCK_MOST_ROWS = 256,
    GATHER_BYTES = 12 << 10, /* Gathered rows wait in L1 to be packed. */
    PANELS_BYTES = 64 << 10,
    MOST_COLUMNS = 512,
    SUM_COUNT = 8192,
    SMALL_LAYER_MACS_PER_NS = 250, /* No layer that is small enough to leave threads idle runs quicker. */
    MOST_HALVINGS = 10
};

int64_t lw_rows_per_matrix(const lw_layer *layer) {
    const lw_view *weights = &layer->weights.view;
    for (unsigned axis = 0; axis < layer->weights.batch_rank; axis++)
        if (weights->sizes[axis] > 1)
            return lw_max(layer->axis[LW_X].out, 1);
    return lw_max(layer->rows, 1);
}

static size_t unit_rows(const lw_gemm_kernel *kernel) {
    return (size_t)lw_max(lw_max(kernel->unit_rows, kernel->tile_rows), 1);
}

static size_t most_block_rows(const lw_matmul_plan *plan, unsigned halvings) {
    const size_t row_bytes = plan->packed_stride + 1;
    /* With few columns, a block needs more rows to pay for its set-up. */
    size_t rows =
        lw_min_size(BLOCK_BYTES / row_bytes, BLOCK_MOST_ROWS << (plan->common.layer->group_columns <= 32));
    if (rows < BLOCK_LEAST_ROWS)
        rows = lw_min_size(BLOCK_MOST_BYTES / row_bytes, BLOCK_LEAST_ROWS);
    return lw_whole_tiles(rows >> halvings, unit_rows(plan->kernel));
}

/* Threads that share rows each fetch all the weights. Threads that share columns each pack all the rows, and
 * the activations pass between their caches, which costs more for each byte. */
static void split_work(lw_matmul_plan *plan, int64_t rows, unsigned halvings) {
    const lw_layer *layer = plan->common.layer;
    const int64_t tasks = (int64_t)plan->common.tasks, tile = lw_max(plan->kernel->tile_rows, 1);
    plan->part_columns = (size_t)layer->group_columns;
    if (rows <= tile && tasks == 1) {
        plan->block_rows = (size_t)tile;
        return;
    }
    int64_t blocks = lw_ceil_div(rows, (int64_t)most_block_rows(plan, halvings));
    const int64_t others = lw_product(layer->groups, layer->rows / rows);
    if (tasks > 1 && lw_product(blocks, others) < 8 * tasks) {
        const int64_t activations = lw_product(rows, layer->group_channels + layer->group_columns);
        if (layer->group_columns >= 2 * rows && layer->k * layer->group_columns / 2 > activations)
            plan->part_columns =
                (size_t)lw_round_up(lw_ceil_div(layer->group_columns, 4 * tasks), plan->kernel->tile_columns);
        else
            blocks = lw_round_up(lw_max(blocks, lw_min(4 * tasks, rows / 48)), tasks);
    }
    /* Whole units waste the least, but few blocks are better equal. */
    const bool whole_units = blocks > 1 && (tasks == 1 || blocks >= 8 * tasks);
    plan->block_rows =
        (size_t)lw_round_up(lw_ceil_div(rows, blocks), whole_units ? (int64_t)unit_rows(plan->kernel) : tile);
}

void lw_set_row_strides(lw_matmul_plan *plan, size_t k) {
    plan->gather_stride = lw_align(k, plan->kernel->k_align);
    plan->packed_stride = plan->gather_stride * plan->kernel->bytes_per_k + plan->kernel->row_extra;
}

/* Every limit is halved `halvings` times. */
static void size_blocks(lw_matmul_plan *plan, int64_t rows, unsigned halvings) {
    const lw_layer *layer = plan->common.layer;
    const lw_gemm_kernel *kernel = plan->kernel;
    const size_t k = (size_t)layer->k, padded_k = lw_align(k, kernel->k_align), strip = kernel->tile_columns;
    const size_t all_columns = lw_align((size_t)layer->group_columns + !layer->group_columns, LW_COLUMN_PAD);
    lw_set_row_strides(plan, k);

    split_work(plan, rows, halvings);
    plan->gather_rows = plan->block_rows;
    if (plan->block_rows * padded_k > (size_t)GATHER_BYTES >> halvings)
        plan->gather_rows = lw_whole_tiles((GATHER_BYTES >> halvings) / padded_k, unit_rows(kernel));

    const size_t least_columns = lw_min_size(lw_align(strip, LW_COLUMN_PAD), all_columns);
    plan->columns = all_columns;
    if (all_columns > least_columns)
        plan->columns = lw_min_size(lw_whole_tiles(MOST_COLUMNS >> halvings, least_columns), all_columns);
    plan->buffered_columns = plan->columns;
    if (plan->columns * padded_k > (size_t)PANELS_BYTES >> halvings)
        plan->buffered_columns = lw_min_size(
            lw_whole_tiles((PANELS_BYTES >> halvings) / padded_k, halvings ? kernel->panel_columns : strip),
            plan->columns);
    plan->sum_count = lw_min_size(SUM_COUNT >> halvings, plan->block_rows * plan->columns);
    if (plan->sum_count < plan->block_rows * least_columns)
        plan->sum_count = plan->block_rows * least_columns;

    size_t used = LW_SCRATCH_ALIGN; /* The task's own state. */
    plan->at.columns = lw_reserve(&used, lw_columns_bytes(plan->columns));
    plan->at.row_values = lw_reserve(&used, 3 * plan->block_rows * 4);
    plan->at.packed = lw_reserve(
        &used, (kernel->unit_rows ? lw_align(plan->block_rows, kernel->unit_rows) : plan->block_rows) *
                       (plan->packed_stride + k / LW_SLICE_K * kernel->row_extra) +
                   LW_GATHER_SLACK);
    plan->at.work = lw_reserve(&used, kernel->work_per_k ? padded_k * kernel->work_per_k + 64 : 0);
    plan->at.gathered = lw_reserve(&used, plan->gather_rows * padded_k + LW_GATHER_SLACK);
    plan->at.sums = lw_reserve(&used, plan->sum_count * lw_accumulator_bytes(layer));
    plan->at.panels = lw_reserve(&used, plan->buffered_columns * lw_align(k, kernel->k_group));
    plan->patch_bytes = lw_patch_bytes(layer, kernel, plan->block_rows);
    plan->at.patch = lw_reserve(&used, plan->patch_bytes);
    plan->common.task_bytes = used;
}

bool lw_plan_matmul_with(const lw_layer *layer, const lw_gemm_kernel *kernel, lw_matmul_plan *plan) {
    const int64_t rows = lw_rows_per_matrix(layer);
    /* Few rows wait for the weights, and a short K for the output stage. */
    const int64_t macs = lw_product(lw_product(layer->rows + 1, layer->n), layer->k + 8);
    plan->kernel = kernel;
    plan->corrections.list = NULL;
    plan->common = (lw_layer_plan){
        .layer = layer,
        .name = kernel->name,
        .format = {kernel->panel_columns, kernel->k_group, (uint32_t)layer->group_columns},
        .job_bytes = (uint16_t)(sizeof(lw_gemm_job) + lw_thin_columns_bytes(layer)),
        .tasks = lw_tasks_for(layer, macs, lw_min(kernel->macs_per_ns, SMALL_LAYER_MACS_PER_NS))};
    for (unsigned halvings = 0;;) {
        size_blocks(plan, rows, halvings);
        if (lw_within_budget(layer->call, plan->common.tasks, plan->common.task_bytes))
            return true;
        if (!lw_shrink_blocks(&halvings, MOST_HALVINGS, &plan->common.tasks))
            return false;
    }
}

/* Kernels are compared by their rates on this shape. Against other drivers, whose costs were measured beside
 * it, GEMM counts with its peak rate on padded columns. It takes any layer, and comes before its rivals in
 * the table, so it always replaces the offer. */
bool lw_offer_matmul(const lw_layer *layer, lw_offer *best) {
    const int64_t rows = lw_rows_per_matrix(layer), columns = lw_max(layer->group_columns, 1);
    /* Past this size the extra rows and columns no longer matter, and the products below fit 32 bits. */
    const uint32_t m = (uint32_t)lw_min(rows, 255), n = (uint32_t)lw_min(columns, 255);
    uint32_t best_rate = 0, peak = 0;
    LW_UNROLL
    for (size_t row = 0; row < LW_COUNT_OF(gemm_kernels); row++) {
        const lw_gemm_kernel *kernel = gemm_kernels[row];
        uint32_t rate = kernel->macs_per_ns;
        if (rate <= best_rate || !lw_has_features(layer->call->tiers, kernel->features))
            continue;
        peak = rate > peak ? rate : peak;
        if ((kernel->max_rows && rows > kernel->max_rows) ||
            (kernel->max_columns && columns > kernel->max_columns))
            continue;
        if (kernel->extra_rows | kernel->extra_columns)
            rate = rate * m * n / ((m + kernel->extra_rows) * (n + kernel->extra_columns));
        if (rate > best_rate) {
            best_rate = rate;
            best->kernel = kernel;
        }
    }
    const int64_t padded = columns <= 8 ? ((columns + 3) & -4) + 2 : (columns + 15) & -16;
    best->macs_per_ns = (float)peak * (float)columns / (float)padded;
    return true;
}

/* Under a tight budget, the kernel for few rows takes any number of them, more slowly and in less scratch. */
bool lw_plan_matmul(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *plan) {
    const lw_gemm_kernel *kernel = offer->kernel, *const *leanest = gemm_kernels;
    if (lw_plan_matmul_with(layer, kernel, &plan->matmul))
        return true;
    while ((*leanest)->features != kernel->features)
        leanest++;
    return *leanest != kernel && lw_plan_matmul_with(layer, *leanest, &plan->matmul);
}
