/* One run of a section of the self-test, on one tier.
 *
 * A section is a function that makes fixed commands and passes them to run_and_hash; its row in selftest.c
 * records the hash of their outputs. It must make the same commands everywhere: so it calls no libm, lets no
 * arithmetic make a NaN, and draws at most once in an expression, whose order a compiler may choose. */
#ifndef LW_CLI_SELFTEST_TRIAL_H
#define LW_CLI_SELFTEST_TRIAL_H

#include "../cli.h"

/* Packed weights, one after another in the order in which the sections ask for them. */
typedef struct weights_store {
    const char *path; /* NULL: each trial packs its own, and adds them here if `keeps`. */
    bool keeps;
    uint8_t *data;
    size_t bytes, used, appendix_bytes;
} weights_store;

typedef struct trial {
    lw_context context;
    weights_store *weights;
    uint64_t hash, random;
    size_t commands;
    void **blocks;
    size_t block_count;
} trial;

void test_numbers(trial *now);
void test_layouts(trial *now);
void test_gemm(trial *now);
void test_peaked_weights(trial *now);
void test_convolution(trial *now);
void test_depthwise(trial *now);
void test_transposed(trial *now);
void test_fusion(trial *now);
void test_float_layers(trial *now);
void test_int16_layers(trial *now);
void test_recurrent(trial *now);
void test_binary(trial *now);
void test_pool(trial *now);
void test_tables(trial *now);
void test_softmax(trial *now);
void test_dynamic_quantize(trial *now);
void test_integer_functions(trial *now);
void test_reductions(trial *now);
void test_attention(trial *now);
void test_blocks(trial *now);
void test_float_functions(trial *now);
void test_norms(trial *now);
void test_rotary_and_gate(trial *now);
void test_moves(trial *now);
void test_preprocessing(trial *now);

/* Only a build with SLEEF has these. */
bool has_sleef(void);
void test_sleef_functions(trial *now);

trial start_trial(const char *tier, weights_store *weights);
void end_trial(const trial *done);

uint32_t draw_below(trial *now, uint32_t limit);
float draw_scale(trial *now, int exponent); /* From 2^exponent to twice that. */

/* Memory lasts until the trial ends. */
void *take_memory(trial *now, uint64_t bytes);

/* Dense, with random bits. */
#define DRAW_TENSOR(now, dtype, ...)                                                                         \
    draw_tensor(now, dtype, COUNT_OF(((const int64_t[]){__VA_ARGS__})), (const int64_t[]){__VA_ARGS__})
lw_tensor draw_tensor(trial *now, uint32_t dtype, uint32_t rank, const int64_t *sizes);

/* Fills an FP32 tensor with multiples of 1/8 within +-256, among which are many ties, and returns it. */
lw_tensor draw_eighths(trial *now, lw_tensor tensor);
#define DRAW_EIGHTHS(now, ...) draw_eighths(now, DRAW_TENSOR(now, LW_FP32, __VA_ARGS__))

/* Gives an 8-bit tensor a scale from draw_scale, and any zero point. */
void draw_quantization(trial *now, lw_tensor *tensor, int exponent);

void hash_bytes(uint64_t *hash, const void *data, size_t bytes);
void run_and_hash(trial *now, const void *command, size_t bytes, const lw_tensor *output);

/* Points `weights`, which lies in the command, at their packed form. */
void pack_weights(trial *now, const void *command, size_t bytes, lw_tensor *weights);

#endif
