/* Block-quantized weights, and the steps that read them. */
#ifndef LANEWISE_ONNXRUNTIME_BLOCK_STEPS_H
#define LANEWISE_ONNXRUNTIME_BLOCK_STEPS_H

#include "step_type.h"

/* The entries of both steps. A lookup's input is its indices, and it has neither a bias nor temporaries. */
enum {
    EP_BLOCKS_INPUT,
    EP_BLOCKS_VALUES,
    EP_BLOCKS_SCALES,
    EP_BLOCKS_ZEROS,
    EP_BLOCKS_BIAS,
    EP_BLOCKS_RESULT,
    EP_BLOCKS_TERMS,
    EP_BLOCKS_SUMS
};

/* The elements from one row of a constant to the next, and from one weight or block of a row to the next. */
typedef struct ep_pitch {
    int64_t row, column;
} ep_pitch;

/* N rows of K weights, as the model stores them. It has no padding, so that two can be compared as bytes. */
typedef struct ep_block_form {
    int64_t n, k;
    int64_t block; /* The weights that share a scale: a multiple of 16. */
    ep_pitch values, scales, zeros;
    uint32_t bits;
    uint32_t sign; /* The top bit if values and zero points are signed. Flipping it keeps their gaps. */
    uint32_t zero; /* After that flip: the zero point if none is given. */
    uint32_t float_zeros; /* 1 if the zero points are FP32. */
} ep_block_form;

typedef struct ep_blocks {
    ep_block_form form;
    const int32_t *order; /* The model's k for each packed one, or NULL if they are equal. */
    int terms;            /* Each input is the sum of so many 8-bit numbers, of ever smaller scale. */
} ep_blocks;

/* The first takes one term and no order, and applies the step's function. */
extern const ep_step_type ep_block_product_type, ep_split_product_type, ep_block_lookup_type;

/* Of the packed weights. A longer block of the model is several of these, with one scale. */
int64_t ep_block_length(const ep_block_form *form);

/* NULL for a step of another type. */
const ep_blocks *ep_blocks_of(const ep_step *step);

/* A product with the packed weights, whose other tensors are absent. */
lw_block_gemm_command ep_describe_blocks(const ep_step *step);

/* 0 if the library takes no such weights. */
size_t ep_packed_blocks_bytes(const ep_step *step);

/* Orders steps by their weights' contents. Those that are equal can share one packed form. */
int ep_compare_blocks(const ep_graph *first_graph, const ep_step *first, const ep_graph *second_graph,
                      const ep_step *second);

OrtStatus *ep_pack_blocks(const ep_graph *graph, const ep_step *step, void *to);

#endif
