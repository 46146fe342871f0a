/* A command of every kind, on dense tensors whose first axis counts independent items. */
#ifndef LW_TESTS_LIMITS_SAMPLES_H
#define LW_TESTS_LIMITS_SAMPLES_H

#include "tests/support/guard.h"

#include <lanewise/lanewise.h>

enum { SAMPLE_TENSORS = 5 };

typedef struct sample {
    const char *name;
    union {
        lw_header header;
        lw_convert_command convert;
        lw_detessdequant_command list;
        lw_preproc_command preproc;
        lw_fused_gemm_command gemm;
        lw_fused_conv_command conv;
        lw_transposed_conv_command transposed;
        lw_block_gemm_command block_gemm;
        lw_block_lookup_command block_lookup;
        lw_binary_command binary;
        lw_pool_command pool;
        lw_activation_command activation;
        lw_softmax_command softmax;
        lw_reduce_command reduce;
        lw_norm_command norm;
        lw_rotary_command rotary;
        lw_gated_command gated;
        lw_lstm_command lstm;
        lw_svdf_command svdf;
        lw_gather_command gather;
        lw_resize_command resize;
        lw_attention_command attention;
        lw_dynamic_quantize_command dynamic;
    };
    size_t bytes;
    int64_t terms; /* The work for each element of the output. */
    /* Where its tensors lie in the block: the output, then those that have items too, then the rest. */
    size_t offsets[SAMPLE_TENSORS], count, with_items;
} sample;

/* Gives false past the last. No tensor has an address yet. */
bool make_sample(size_t index, int64_t items, sample *made);

lw_tensor *tensor_of(sample *made, size_t index);
uint8_t *data_of(const lw_tensor *tensor);

/* Random values, which for floats and sums are modest. */
void fill_values(uint8_t *data, size_t bytes, uint32_t dtype, uint64_t seed);

/* Gives every tensor memory and values; the seed of tensor i is `seed` + i if it has items, and else i. */
void fill_sample(sample *made, guard_pool *pool, uint64_t seed);

#endif
