/* Deep layers, whose sums could pass int32. The GEMM driver multiplies them one slice of K at a time, with
 * the usual kernels and panels, and adds up the slices in int64. */
#ifndef LW_DISPATCH_LAYER_DRIVERS_DEEP_H
#define LW_DISPATCH_LAYER_DRIVERS_DEEP_H

#include "dispatch/layer/channel_params.h"
#include "dispatch/layer/drivers/drivers.h"

/* A kernel multiplies a byte by an int8, so a slice's sum is at most 2^16 * 255 * 128, which fits int32. */
enum { LW_SLICE_K = 1 << 16 };

/* The scratch for one accumulator: an int32, and in a layer that may be deep an int64 too. */
static inline size_t lw_accumulator_bytes(const lw_layer *layer) {
    return layer->may_be_deep ? 12 : 4;
}

/* Whether each slice of a block of rows is packed apart. Rows that are only copied stay whole. */
static inline bool lw_packs_slices(const lw_matmul_plan *plan) {
    return !LW_FIRMWARE && plan->common.layer->deep && !plan->kernel->rows_in_place;
}

/* Packs rows that start at `first_row` of the block. Each slice after the first takes another row_extra. */
void lw_pack_slices(const lw_matmul_plan *plan, const lw_byte_rows *rows, size_t first_row, uint8_t *packed);

/* Does a job with a raw sink, and changes the job. Returns the sums as lw_output_wide takes them: they lie
 * after the sink's, with twice its stride. They still lack the bias. */
int32_t *lw_multiply_slices(const lw_matmul_plan *plan, const lw_channel_params *columns, lw_gemm_job *job);

#endif
