/* Sums of rows of bytes, by which zero points are taken out of a product. */
#include "dispatch/layer/im2col.h"

static const lw_row_sums_kernel *const row_sums_kernels[] = {LW_ROW_SUMS_KERNELS(LW_ROW)};

void lw_sum_bytes(lw_tiers tiers, const lw_byte_rows *rows, bool centred, int32_t *sums) {
    const lw_row_sums_kernel *kernel;
    LW_PICK(kernel, row_sums_kernels, tiers);
    kernel->sum(rows, sums);
    for (size_t i = 0; centred && i < rows->count; i++)
        sums[i] -= 128 * (int32_t)rows->k;
}

void lw_sum_rows(const lw_layer *layer, const lw_byte_rows *rows, bool signed_input, int32_t *sums) {
    lw_byte_rows as_unsigned = *rows;
    as_unsigned.flip = lw_input_flip(layer, false);
    lw_sum_bytes(layer->call->tiers, &as_unsigned, signed_input, sums);
}
