/* Firmware's blocks for the GEMM driver. Its kernels take each column as K bytes in a row, so that weights
 * with K innermost are their own panels, and are read where they lie. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/layer/drivers/deep.h"

#include <lanewise/layers.h>

static const lw_gemm_kernel *const kernels[] = {LW_IN_PLACE_GEMM_KERNELS(LW_ROW)};

enum { MOST_ROWS = 128, ROW_BYTES = 9 << 10, MOST_COLUMNS = 256, SUM_COUNT = 2048, PANELS_BYTES = 2 << 10 };

static size_t at_least_one(size_t count) {
    return count ? count : 1;
}

static void lay_out(lw_matmul_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    const size_t k = (size_t)layer->k;
    const bool rows_in_place = layer->pointwise && layer->input.flat && layer->input.view.dtype == LW_INT8;
    plan->gather_rows = plan->block_rows;
    plan->sum_count = plan->block_rows * plan->columns;
    size_t used = LW_SCRATCH_ALIGN; /* The task's own state. */
    plan->at.columns = lw_reserve(&used, lw_columns_bytes(plan->columns));
    plan->at.row_values = lw_reserve(&used, 3 * plan->block_rows * 4);
    /* Packing a row only flips its bytes, which is done where it was gathered. */
    plan->at.gathered = plan->at.packed = lw_reserve(&used, rows_in_place ? 0 : plan->block_rows * k);
    plan->at.sums = lw_reserve(&used, plan->sum_count * lw_accumulator_bytes(layer));
    plan->at.panels = lw_reserve(&used, plan->buffered_columns * k);
    plan->common.task_bytes = used;
}

/* Columns go last: with fewer than all of them, each block of rows must prepare them again. */
static bool shrink(lw_matmul_plan *plan) {
    if (plan->block_rows > 2)
        plan->block_rows = lw_align(plan->block_rows / 2, 2);
    else if (plan->buffered_columns > 1)
        plan->buffered_columns /= 2;
    else if (plan->columns > LW_COLUMN_PAD)
        plan->columns = lw_align(plan->columns / 2, LW_COLUMN_PAD);
    else if (plan->block_rows > 1)
        plan->block_rows = 1;
    else
        return false;
    return true;
}

bool lw_offer_matmul_in_place(const lw_layer *layer, lw_offer *best) {
    const lw_gemm_kernel *const *row = kernels;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the last row is scalar, which is always allowed.
    while (!lw_has_features(layer->call->tiers, (*row)->features))
        row++;
    best->kernel = *row;
    return true;
}

bool lw_plan_matmul_in_place(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *chosen) {
    lw_matmul_plan *plan = &chosen->matmul;
    const lw_gemm_kernel *kernel = offer->kernel;
    const size_t k = (size_t)layer->k, group_columns = (size_t)layer->group_columns;
    const size_t columns = lw_align(lw_min_size(at_least_one(group_columns), MOST_COLUMNS), LW_COLUMN_PAD);
    const size_t rows = lw_min_size(lw_min_size(ROW_BYTES / at_least_one(k), SUM_COUNT / columns), MOST_ROWS);
    *plan = (lw_matmul_plan){
        .common = {.layer = layer,
                   .name = kernel->name,
                   .format = {1, 1, (uint32_t)group_columns},
                   .in_place =
                       lw_has_plain_columns(layer) &&
                       (!LW_HAS_TRANSPOSED_CONV || layer->call->header.op_type != LW_OP_TRANSPOSED_CONV),
                   .tasks = 1},
        .kernel = kernel,
        .block_rows = at_least_one((size_t)lw_min(layer->rows, (int64_t)lw_align(at_least_one(rows), 2))),
        .gather_stride = k,
        .packed_stride = k,
        .columns = columns,
        .buffered_columns =
            at_least_one(lw_min_size(group_columns, lw_min_size(columns, PANELS_BYTES / at_least_one(k)))),
        .part_columns = group_columns};
    do {
        lay_out(plan);
        if (lw_within_budget(layer->call, 1, plan->common.task_bytes + LW_MOVED_PLAN_BYTES))
            return true;
    } while (shrink(plan));
    return false;
}
