/* Block-quantized weights, as GGUF files and ONNX's MatMulNBits store them: a product with FP32 rows, and the
 * lookup of rows. The rules of command.h hold. docs/reference/blocks.md has the arithmetic. */
#ifndef LANEWISE_BLOCKS_H
#define LANEWISE_BLOCKS_H

#include "operations.h"

/* format. GGUF's formats have the numbers that its files give them. */
enum {
    LW_BLOCKS_Q4_0 = 2,
    LW_BLOCKS_Q4_1 = 3,
    LW_BLOCKS_Q5_0 = 6,
    LW_BLOCKS_Q5_1 = 7,
    LW_BLOCKS_Q8_0 = 8,
    LW_BLOCKS_Q4_K = 12,
    LW_BLOCKS_Q5_K = 13,
    LW_BLOCKS_Q6_K = 14,
    LW_BLOCKS_IQ4_NL = 20,
    LW_BLOCKS_NBITS2 = 258, /* MatMulNBits with 2, 4 and 8 bits. */
    LW_BLOCKS_NBITS4 = 260,
    LW_BLOCKS_NBITS8 = 264
};

/* input [..., K] times the transpose of N rows of K weights gives [..., N]; 6 inputs, 1 output.
 * K is a whole number of a GGUF format's blocks; the last block of MatMulNBits may be partly unused.
 * The steps are: the product, the bias, the clamp, the residual, the function, and narrowing. */
typedef struct lw_block_gemm_command {
    lw_header header;
    lw_tensor input; /* FP32 */
    /* UINT8 [N, bytes of a row], strided, with a row's bytes side by side. Once packed it has the same sizes,
     * and holds the scales and zero points too, so that those two tensors are ignored. */
    lw_tensor weights;
    lw_tensor scales; /* Present exactly for MatMulNBits: FP32 or FP16 [N, blocks], strided. */
    /* Optional, for MatMulNBits, strided: UINT8 [N, ceil(blocks * bits / 8)], lowest bits first, or
     * [N, blocks] of the scales' dtype. Without it every zero point is 2^(bits - 1). */
    lw_tensor zero_points;
    lw_tensor bias;     /* Optional: FP32 [N]. */
    lw_tensor residual; /* Optional, with the output's sizes. It may be the output itself. */
    lw_tensor output;   /* FP32, BF16 or FP16 */
    uint32_t format;
    uint32_t block_length; /* MatMulNBits: 16, 32, 64, 128 or 256. GGUF: 0, or the format's own. */
    uint32_t activation;   /* LW_ACTIVATION_NONE or LW_ACTIVATION_CLAMP */
    float min;
    float max;
    uint32_t function; /* 0 for none, or an LW_FUNCTION_ value. */
} lw_block_gemm_command;

/* The rows that indices [...] name, dequantized, give [..., K]; 4 inputs, 1 output. The weights, plain or
 * packed, and the parameters are those of lw_block_gemm_command, so one table serves both. */
typedef struct lw_block_lookup_command {
    lw_header header;
    lw_tensor indices; /* INT32 or INT64, strided, from -N to N - 1. A negative one counts from the end. */
    lw_tensor weights;
    lw_tensor scales;
    lw_tensor zero_points;
    lw_tensor output; /* FP32 */
    uint32_t format;
    uint32_t block_length;
} lw_block_lookup_command;

/* With every other tensor absent, and every other parameter at its default. `bias` may be NULL. */
LW_API lw_block_gemm_command lw_make_block_gemm(uint32_t format, const lw_tensor *input,
                                                const lw_tensor *weights, const lw_tensor *bias,
                                                const lw_tensor *output);
LW_API lw_block_lookup_command lw_make_block_lookup(uint32_t format, const lw_tensor *indices,
                                                    const lw_tensor *weights, const lw_tensor *output);

#endif
