/* Commands that an input's bytes choose. Most are valid, and some describe enormous jobs. */
#ifndef LW_TESTS_FUZZ_RECIPE_H
#define LW_TESTS_FUZZ_RECIPE_H

#include "tests/dispatch/fuzz/fuzz.h"

enum { MOST_REGIONS = 32, MOST_SLOTS = 9, MOST_REGION_BYTES = 96 << 10 };

typedef struct recipe {
    source *input;
    bool wild;  /* Sizes and parameters may be extreme. */
    bool plain; /* Tensors are dense. */
    union {
        lw_header header;
        lw_convert_command convert;
        lw_detessdequant_command list;
        lw_preproc_command preproc;
        lw_gemm_command gemm;
        lw_fused_gemm_command fused_gemm;
        lw_conv_command conv;
        lw_fused_conv_command fused_conv;
        lw_transposed_conv_command transposed;
        lw_block_gemm_command block_gemm;
        lw_block_lookup_command block_lookup;
        lw_binary_command binary;
        lw_pool_command pool;
        lw_activation_command activation;
        lw_power_command power;
        lw_softmax_command softmax;
        lw_row_command row;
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
    lw_tensor *tensors[MOST_SLOTS]; /* Those that are present. */
    bool is_output[MOST_SLOTS];
    size_t tensor_count;
    lw_region regions[MOST_REGIONS]; /* Each array is a heap block and a region of its own. */
    size_t region_count;
} recipe;

recipe *take_recipe(source *input);
recipe *take_layer_recipe(source *input); /* One with weights. */
bool has_weights(const recipe *made);

void make_attention(recipe *made); /* recipe_attention.c */
void make_blocks(recipe *made);    /* recipe_blocks.c */

/* recipe_recurrent.c */
void make_lstm(recipe *made);
void make_svdf(recipe *made);

/* recipe_moves.c */
void make_gather(recipe *made);
void make_resize(recipe *made);

/* recipe_transformer.c */
void make_norm(recipe *made);
void make_rotary(recipe *made);
void make_gated(recipe *made);

/* recipe_tensors.c */
typedef struct shape {
    uint32_t rank;
    int64_t sizes[LW_MAX_RANK];
} shape;

static inline bool is_float_dtype(uint32_t dtype) {
    return (dtype >= LW_BF16 && dtype <= LW_FP32) || dtype == LW_FP64;
}

int64_t take_size(recipe *made);
shape take_shape(recipe *made, uint32_t least_rank);
uint32_t take_parameter(recipe *made, uint32_t usual_bound);
float take_scale(recipe *made);

/* These choose a layout and values. A tensor that takes too much memory gets an address in no region. */
void add_input(recipe *made, lw_tensor *tensor, uint32_t dtype, shape form);
void add_output(recipe *made, lw_tensor *tensor, uint32_t dtype, shape form);
void add_output_like(recipe *made, lw_tensor *tensor, uint32_t dtype,
                     const lw_tensor *input);                         /* Or in place. */
void add_small_integers(recipe *made, lw_tensor *tensor, shape form); /* INT32 or INT64, mostly below 5. */
void quantize(recipe *made, lw_tensor *tensor, uint32_t scheme, uint32_t axis);

uint64_t add_region(recipe *made, void *data, uint64_t bytes);
void *local_of(const recipe *made, uint64_t address); /* Of a region's start, or NULL. */

/* trial.c. A context with the recipe's regions, and the input's choice of tier, threads, budget and policy.
 */
lw_context take_context(recipe *made);

/* Queries and executes, and checks what both promise. Gives the bytes that all regions then have, or NULL if
 * the command was refused. Their memory is left as it was. */
const uint8_t *try_command(const recipe *made, lw_context context, lw_info *info);
size_t region_bytes(const recipe *made);

/* Whether the first `bytes` of two such results differ at most in which NaNs they hold. */
bool same_results(const recipe *made, const uint8_t *a, const uint8_t *b, size_t bytes);

/* Packs the weights into a new region, and makes the command use that. Gives it, or NULL. */
const lw_region *pack_weights(recipe *made, lw_context context);

#endif
