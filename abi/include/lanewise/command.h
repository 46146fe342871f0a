/* Command blocks, ABI version 1: a header, the inputs, the outputs, then parameters.
 *
 * A block holds at least its outputs. What is missing after them reads as zero, and bytes past the known
 * end must be zero. Blocks only ever grow at the end, and the structs here never change. */
#ifndef LANEWISE_COMMAND_H
#define LANEWISE_COMMAND_H

#include "tensor.h"

#define LW_ABI_VERSION 1
#define LW_MAX_LIST 32   /* Tensors in an lw_tensor_list. */
#define LW_MAX_SPATIAL 3 /* Spatial axes of a convolution or a pool. */

/* lw_header.op_type. Those that name no struct are LW_OP_CONVERT with something more checked. */
enum {
    LW_OP_TESS = 1,               /* Same dtype, tiled output. Copies bits and ignores quantization. */
    LW_OP_DETESS = 2,             /* The same, with a tiled input. */
    LW_OP_QUANTIZE = 3,           /* Float input, quantized output. */
    LW_OP_DEQUANTIZE = 4,         /* Quantized input, float output. */
    LW_OP_QUANTTESS = 5,          /* Float input; quantized, tiled output. */
    LW_OP_DETESSDEQUANT = 6,      /* lw_detessdequant_command */
    LW_OP_PREPROC = 7,            /* lw_preproc_command, in preproc.h */
    LW_OP_CAST = 8,               /* Neither side is quantized. */
    LW_OP_CONVERT = 256,          /* lw_convert_command */
    LW_OP_GEMM = 257,             /* lw_gemm_command */
    LW_OP_CONV = 258,             /* lw_conv_command */
    LW_OP_BINARY = 259,           /* lw_binary_command; this and the next four are in operations.h */
    LW_OP_POOL = 260,             /* lw_pool_command */
    LW_OP_ACTIVATION = 261,       /* lw_activation_command */
    LW_OP_SOFTMAX = 262,          /* lw_softmax_command */
    LW_OP_DYNAMIC_QUANTIZE = 263, /* lw_dynamic_quantize_command */
    LW_OP_TRANSPOSED_CONV = 264,  /* lw_transposed_conv_command, in layers.h */
    LW_OP_BLOCK_GEMM = 265,       /* lw_block_gemm_command; this and the next are in blocks.h */
    LW_OP_BLOCK_LOOKUP = 266,     /* lw_block_lookup_command */
    LW_OP_NORM = 267,             /* lw_norm_command; this and the next two are in transformer.h */
    LW_OP_ROTARY = 268,           /* lw_rotary_command */
    LW_OP_GATED = 269,            /* lw_gated_command */
    LW_OP_ATTENTION = 270,        /* lw_attention_command, in attention.h */
    LW_OP_REDUCE = 275,           /* lw_reduce_command, in operations.h */
    LW_OP_GATHER = 280,           /* lw_gather_command; this and the next are in moves.h */
    LW_OP_RESIZE = 281,           /* lw_resize_command */
    LW_OP_LSTM = 285,             /* lw_lstm_command; this and the next are in recurrent.h */
    LW_OP_SVDF = 286              /* lw_svdf_command */
};

/* round_mode. A float output takes only the default, LW_ROUND_TO_EVEN and LW_ROUND_TO_ZERO. */
enum {
    LW_ROUND_DEFAULT = 0, /* To even. */
    LW_ROUND_TO_ZERO = 1,
    LW_ROUND_TO_EVEN = 2,
    LW_ROUND_TO_POS_INF = 3,
    LW_ROUND_TO_NEG_INF = 4,
    LW_ROUND_HALF_AWAY = 128
};

/* requant: how an accumulator becomes a quantized output. docs/reference/arithmetic.md has the formulas. */
enum {
    LW_REQUANT_FLOAT = 0,        /* By the scales, as ONNX Runtime does. */
    LW_REQUANT_DOUBLE_ROUND = 1, /* By the multipliers, as TFLite Micro and CMSIS-NN do. */
    LW_REQUANT_SINGLE_ROUND = 2  /* By the multipliers, with TFLite's single rounding. */
};

/* activation */
enum { LW_ACTIVATION_NONE = 0, LW_ACTIVATION_CLAMP = 1 };

typedef struct lw_header {
    uint16_t abi_version;
    uint16_t op_type;
    uint32_t flags;
    uint32_t num_inputs; /* Optional tensors at the end of a block are not counted. */
    uint32_t num_outputs;
    uint32_t reserved[2];
} lw_header;

/* Any layout, dtype and quantization to any other; 1 input, 1 output. The logical sizes are equal, axis
 * by axis, and strides do any transposing. An axis that is tagged on both sides has the same tag. */
typedef struct lw_convert_command {
    lw_header header;
    lw_tensor input;
    lw_tensor output;
    uint32_t round_mode;
    uint32_t saturate_mode; /* 0 and 1 both saturate integers. */
    uint32_t reserved[2];
} lw_convert_command;

typedef struct lw_tensor_list {
    uint32_t count; /* Equal to the header's. */
    uint32_t reserved[3];
    lw_tensor tensors[LW_MAX_LIST];
} lw_tensor_list;

typedef struct lw_dequant_params {
    uint32_t fp16_output; /* Not zero: the output must be FP16. */
    uint32_t round_mode;
    uint32_t reserved[2];
} lw_dequant_params;

/* Quantized tensors to float, pair by pair. All pairs are checked before any is written. */
typedef struct lw_detessdequant_command {
    lw_header header;
    lw_tensor_list inputs;
    lw_tensor_list outputs;
    lw_dequant_params params[LW_MAX_LIST];
} lw_detessdequant_command;

/* input [..., M, K] times weights [K, N] or [..., K, N] gives [..., M, N]; 4 inputs, 1 output.
 * Batch sizes are equal, and a stride of 0 broadcasts. Any tensor may have any strides or be tiled.
 * An 8-bit input or weights without quantization have scale 1 and zero point 0.
 *
 * In a float layer, the input, weights, bias and output are each FP32, BF16 or FP16, in any mix. */
typedef struct lw_gemm_command {
    lw_header header;
    lw_tensor input;   /* INT8 or UINT8; quantized per tensor or per row. */
    lw_tensor weights; /* INT8 or UINT8; per tensor or per column. May be packed. */
    lw_tensor bias;    /* Optional, [N]: INT32 in accumulator units, or FP32 with a float output. */
    /* Present exactly in the fixed-point modes: INT32 [N, 2] or [1, 2], each row from lw_multiplier. */
    lw_tensor multipliers;
    lw_tensor output; /* INT8, UINT8 or INT16 quantized per tensor; plain INT32; FP32, BF16 or FP16. */
    uint32_t requant;
    uint32_t activation;
    float min; /* CLAMP's bounds in the output's stored units: whole or infinite for an integer output. */
    float max;
} lw_gemm_command;

/* input [batch, spatial..., C] and weights [N, kernel..., C / groups] give [batch, spatial..., N], with 1 to
 * 3 spatial axes; 4 inputs, 1 output. A tensor whose axes all have different, known tags may list them in
 * any order; the spatial order is then D, H, W, and on weights the tag N is the output channel.
 * The fields up to max are those of lw_gemm_command, but the input is quantized per tensor. */
typedef struct lw_conv_command {
    lw_header header;
    lw_tensor input;
    lw_tensor weights;
    lw_tensor bias;
    lw_tensor multipliers;
    lw_tensor output;
    uint32_t requant;
    uint32_t activation;
    float min;
    float max;
    uint32_t groups;                   /* Contiguous, dividing C and N; 0 means 1. */
    uint32_t stride[LW_MAX_SPATIAL];   /* One entry per spatial axis, outermost first; 0 means 1. */
    uint32_t dilation[LW_MAX_SPATIAL]; /* 0 means 1. */
    uint32_t pad_before[LW_MAX_SPATIAL];
    uint32_t pad_after[LW_MAX_SPATIAL];
    uint32_t reserved;
} lw_conv_command;

#endif
