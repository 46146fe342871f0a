/* Command blocks for what lies between a network's layers. docs/reference/operations.md and
 * docs/reference/integers.md have the arithmetic.
 *
 * The rules of command.h hold. Any tensor may have any strides or be tiled; what the kernels cannot take as
 * it lies is copied through scratch, block by block. An 8-bit tensor is INT8 or UINT8 and quantized per
 * tensor; without quantization it has scale 1 and zero point 0. */
#ifndef LANEWISE_OPERATIONS_H
#define LANEWISE_OPERATIONS_H

#include "command.h"

/* lw_binary_command.function */
enum {
    LW_BINARY_ADD = 0,
    LW_BINARY_MULTIPLY = 1,
    LW_BINARY_SUBTRACT = 2,
    LW_BINARY_DIVIDE = 3,
    LW_BINARY_MAXIMUM = 4, /* This and the next need one dtype and quantization throughout. */
    LW_BINARY_MINIMUM = 5,
    LW_BINARY_SQUARED_DIFFERENCE = 6,
    LW_BINARY_PRELU = 7, /* a, or a * b where a is negative. */
    LW_BINARY_EQUAL = 8, /* The comparisons write 0 or 1 to UINT8. */
    LW_BINARY_NOT_EQUAL = 9,
    LW_BINARY_LESS = 10,
    LW_BINARY_LESS_OR_EQUAL = 11
};

/* lw_pool_command.function */
enum {
    LW_POOL_MAX = 0,
    LW_POOL_AVERAGE = 1,       /* Over the part of the window that lies in the input. */
    LW_POOL_AVERAGE_PADDED = 2 /* Over the whole window, with the padding as real zeros. Float mode only. */
};

/* lw_activation_command.function. From 9 to 12, they need a build with SLEEF. */
enum {
    LW_FUNCTION_TABLE = 0,
    LW_FUNCTION_SIGMOID = 1,
    LW_FUNCTION_TANH = 2,
    LW_FUNCTION_SILU = 3,
    LW_FUNCTION_GELU = 4, /* The form with erf. */
    LW_FUNCTION_HARD_SWISH = 5,
    LW_FUNCTION_EXP = 6,
    LW_FUNCTION_ERF = 7,
    LW_FUNCTION_GELU_TANH = 8,
    LW_FUNCTION_SIN = 9,
    LW_FUNCTION_COS = 10,
    LW_FUNCTION_LOG = 11, /* The natural one. */
    LW_FUNCTION_POW = 12, /* Needs an lw_power_command. */
    LW_FUNCTION_RSQRT = 13,
    LW_FUNCTION_SQRT = 14,
    LW_FUNCTION_ABS = 15,
    LW_FUNCTION_FLOOR = 16,
    LW_FUNCTION_CEIL = 17,
    LW_FUNCTION_ROUND = 18 /* Ties go to even. */
};

/* lw_row_command.function */
enum {
    LW_ROW_SOFTMAX = 0,
    LW_ROW_LOG_SOFTMAX = 1, /* 8 bits. The output has scale 1/16, and its dtype's maximum as zero point. */
    LW_ROW_L2_NORMALIZE =
        2 /* 8 bits. The output has scale 1/128, and the middle of its dtype as zero point. */
};

/* lw_reduce_command.function */
enum {
    LW_REDUCE_SUM = 0,
    LW_REDUCE_MEAN = 1,
    LW_REDUCE_MAX = 2, /* This and the next need one dtype and quantization on both sides. */
    LW_REDUCE_MIN = 3,
    LW_REDUCE_ARG_MAX =
        4, /* INT32: the first such element's place on the reduced axes, in row-major order. */
    LW_REDUCE_ARG_MIN = 5
};

#define LW_TABLE_BYTES 256

/* How a result becomes a quantized output. */
typedef struct lw_requant_params {
    /* LW_REQUANT_FLOAT, as ONNX Runtime, or LW_REQUANT_DOUBLE_ROUND, as TFLite Micro. Both work from the
     * tensors' scales. */
    uint32_t requant;
    uint32_t activation; /* LW_ACTIVATION_NONE or LW_ACTIVATION_CLAMP */
    float min;           /* CLAMP's bounds in the output's stored units: whole or infinite. */
    float max;
} lw_requant_params;

/* A function of a and b; 2 inputs, 1 output. An input's axes line up with the output's last ones, and a size
 * of 1 or a stride of 0 broadcasts. It may run in place on either input. The tensors are quantized integers
 * of 8 or 16 bits, or all FP32, or all INT32 without quantization. Only quotients and 8-bit sums and products
 * have LW_REQUANT_FLOAT. */
typedef struct lw_binary_command {
    lw_header header;
    lw_tensor a;
    lw_tensor b;
    lw_tensor output;
    lw_requant_params params;
    uint32_t function;
    uint32_t reserved;
} lw_binary_command;

/* 8-bit or INT16 input [batch, spatial..., C] to output [batch, spatial..., C]; 1 input, 1 output. Axes, tags
 * and the output's sizes are as in lw_conv_command. The maximum and the fixed-point average need one dtype
 * and quantization on both sides. A window has at most 2^23 positions. */
typedef struct lw_pool_command {
    lw_header header;
    lw_tensor input;
    lw_tensor output;
    lw_requant_params params;
    uint32_t function;
    uint32_t window[LW_MAX_SPATIAL];   /* One entry per spatial axis, outermost first; 0 means all of it. */
    uint32_t stride[LW_MAX_SPATIAL];   /* 0 means 1. */
    uint32_t dilation[LW_MAX_SPATIAL]; /* 0 means 1. */
    uint32_t pad_before[LW_MAX_SPATIAL];
    uint32_t pad_after[LW_MAX_SPATIAL];
} lw_pool_command;

/* A function of each element, from FP32 to FP32 or from 8 bits to 8 bits; 2 inputs, 1 output. It may run in
 * place. SIGMOID, TANH and RSQRT also go from INT16 to INT16, in fixed point. */
typedef struct lw_activation_command {
    lw_header header;
    lw_tensor input;
    /* Present exactly with LW_FUNCTION_TABLE: [256], of the output's dtype. It is indexed by the input's
     * byte, so an INT8 -1 takes entry 255. No tensor's quantization is read then. */
    lw_tensor table;
    lw_tensor output;
    uint32_t function;
    uint32_t reserved;
} lw_activation_command;

/* The same block, with the parameter of LW_FUNCTION_POW. */
typedef struct lw_power_command {
    lw_activation_command activation;
    float exponent; /* Finite, and 0 exactly with the other functions. */
    uint32_t reserved;
} lw_power_command;

/* exp(beta * x), divided by its sum along one axis; 1 input, 1 output. It may run in place.
 * From FP32 to FP32, or from 8 bits to 8 bits in fixed point, as TFLite Micro. An 8-bit
 * output has the scale 1/256 and its dtype's minimum as zero point. An INT16 output has 1/65536 and
 * its minimum after 8 bits, and 1/32768 and 0 after INT16. */
typedef struct lw_softmax_command {
    lw_header header;
    lw_tensor input;
    lw_tensor output;
    uint32_t axis_from_last; /* 0 is the last axis, 1 the one before it. */
    float beta;              /* Finite and positive; 0 means 1. */
} lw_softmax_command;

/* The same block, for other functions of a whole row. They have no beta. */
typedef struct lw_row_command {
    lw_softmax_command softmax;
    uint32_t function;
    uint32_t reserved;
} lw_row_command;

/* Folds some axes of a strided tensor of FP32 or of integers; 1 input, 1 output. The output has size 1 on
 * those axes, or lacks them all. A sum or a mean of integers is rescaled in fixed point, as in TFLite Micro.
 */
typedef struct lw_reduce_command {
    lw_header header;
    lw_tensor input;
    lw_tensor output;
    uint32_t function;
    uint32_t axes; /* Bit i stands for the input's axis i. */
} lw_reduce_command;

/* FP32 to 8 bits, with a scale and zero point chosen from the values; 1 input, 1 output.
 * They are written to the output's scale_addr and zero_point_addr, so its descriptor serves unchanged as the
 * input of a GEMM. Its scheme is PER_TENSOR with param_count 1, or PER_ROW. An INT8 output whose
 * zero_point_addr is 0 is quantized symmetrically. */
typedef struct lw_dynamic_quantize_command {
    lw_header header;
    lw_tensor input;
    lw_tensor output;
} lw_dynamic_quantize_command;

/* Commands with every other parameter at its default, which makes a pool global. `table` may be NULL. */
LW_API lw_binary_command lw_make_binary(uint32_t function, const lw_tensor *a, const lw_tensor *b,
                                        const lw_tensor *output);
LW_API lw_pool_command lw_make_pool(uint32_t function, const lw_tensor *input, const lw_tensor *output);
LW_API lw_activation_command lw_make_activation(uint32_t function, const lw_tensor *input,
                                                const lw_tensor *table, const lw_tensor *output);
LW_API lw_power_command lw_make_power(const lw_tensor *input, float exponent, const lw_tensor *output);
LW_API lw_softmax_command lw_make_softmax(const lw_tensor *input, const lw_tensor *output);
LW_API lw_row_command lw_make_row_function(uint32_t function, const lw_tensor *input,
                                           const lw_tensor *output);
LW_API lw_reduce_command lw_make_reduce(uint32_t function, const lw_tensor *input, uint32_t axes,
                                        const lw_tensor *output);
LW_API lw_dynamic_quantize_command lw_make_dynamic_quantize(const lw_tensor *input, const lw_tensor *output);

/* The table with which LW_FUNCTION_TABLE equals `function` on these 8-bit tensors, for a fused layer or for
 * firmware. Only their dtypes, flags and quantization are read. */
LW_API lw_status lw_activation_table(uint32_t function, const lw_tensor *input, const lw_tensor *output,
                                     uint8_t table[LW_TABLE_BYTES], lw_error *error);

#endif
