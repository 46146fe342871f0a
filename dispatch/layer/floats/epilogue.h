/* From FP32 sums to the output: the bias, the clamp, the residual and its clamp, the function, and last of
 * all narrowing. The steps run on a few rows at a time, while those are in cache. */
#ifndef LW_DISPATCH_LAYER_FLOATS_EPILOGUE_H
#define LW_DISPATCH_LAYER_FLOATS_EPILOGUE_H

#include "dispatch/layer/channel_params.h"
#include "dispatch/layer/im2col.h"
#include "kernels/activation.h"
#include "kernels/convert.h"
#include "kernels/float_layer.h"

typedef struct lw_epilogue {
    const lw_float_layer_kernel *kernel;
    lw_operand residual;    /* May be absent. */
    size_t residual_offset; /* Of its descriptor in the command. */
    float min, max, sum_min, sum_max;
    uint32_t function; /* 0 for none. */
    const lw_float_kernel *functions;
} lw_epilogue;

const lw_float_layer_kernel *lw_find_layer_kernel(lw_tiers tiers);

/* Casts rows between FP32, BF16 and FP16. Unless the two dtypes are equal, one of them is FP32. */
void lw_cast_float_rows(lw_tiers tiers, uint32_t from, uint32_t to, const lw_rows *rows);

/* Checks the output's dtype, the bias, the clamp in layer->params, and the function, and opens the residual,
 * which may lie past the command's end. The layer's axes are named already. The sum gets no clamp. */
lw_status lw_open_epilogue(lw_epilogue *epilogue, const lw_layer *layer, size_t residual_offset,
                           uint32_t function);

/* The scratch with which `elements` go through the steps at a time. That is at least a row of an area. */
size_t lw_epilogue_bytes(const lw_layer *layer, const lw_epilogue *epilogue, size_t elements);

/* Stores an area of one line. `sums` has a row for each pixel; it may be overwritten, and may be that area of
 * the output itself. `elements` is what the scratch was sized for. */
void lw_run_epilogue(const lw_layer *layer, const lw_epilogue *epilogue, const lw_area *area, uint8_t *sums,
                     ptrdiff_t stride, uint8_t *scratch, size_t elements);

#endif
