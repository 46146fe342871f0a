/* GEMM and CONV with a residual addition and a table fused on, and transposed convolution.
 * docs/reference/arithmetic.md has the arithmetic. */
#ifndef LANEWISE_LAYERS_H
#define LANEWISE_LAYERS_H

#include "operations.h"

/* What may follow a GEMM or CONV block. Either tensor may be absent, and the header counts neither.
 *
 * An 8-bit layer's output is then INT8 or UINT8. The bits are those of the layer, then LW_BINARY_ADD with the
 * residual, then LW_FUNCTION_TABLE, each with the output's dtype. With neither tensor, every byte is zero.
 *
 * A float layer's result has the residual added, sum_params' clamp and `function` applied, all in FP32, and
 * is narrowed last. It takes no table, scales or zero points. */
typedef struct lw_fusion {
    lw_tensor residual; /* With the output's sizes axis by axis. It may be the output itself. */
    lw_tensor table;    /* As in lw_activation_command. */
    /* The quantization of the layer's own result, and of the sum. A scale of 0 stands for the output's pair.
     * The layer's clamp applies to its own result. */
    float result_scale;
    int32_t result_zero_point;
    float sum_scale;
    int32_t sum_zero_point;
    lw_requant_params sum_params;
    uint32_t residual_first; /* 1 adds residual + result, which in float mode may round differently. */
    uint32_t function;       /* For a float layer: 0 for none, or an LW_FUNCTION_ value. */
} lw_fusion;

typedef struct lw_fused_gemm_command {
    lw_gemm_command gemm;
    lw_fusion fusion;
} lw_fused_gemm_command;

typedef struct lw_fused_conv_command {
    lw_conv_command conv;
    lw_fusion fusion;
} lw_fused_conv_command;

/* Input position i and tap t add to output position i * stride + t * dilation - pad_before. The tensors are
 * those of CONV, with weights [N, kernel..., C / groups], and each output size is
 * (in - 1) * stride + dilation * (kernel - 1) + 1 - pad_before - pad_after + output_padding.
 * Weights packed for it serve no other operation. */
typedef struct lw_transposed_conv_command {
    lw_conv_command conv;
    uint32_t output_padding[LW_MAX_SPATIAL];
    uint32_t reserved;
} lw_transposed_conv_command;

/* With every parameter at its default. `bias` may be NULL. */
LW_API lw_transposed_conv_command lw_make_transposed_conv(const lw_tensor *input, const lw_tensor *weights,
                                                          const lw_tensor *bias, const lw_tensor *output);

#endif
