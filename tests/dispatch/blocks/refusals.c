/* Good commands, spoiled one thing at a time. A refusal leaves all memory as it was. */
#include "tests/dispatch/blocks/trial.h"
#include "tests/support/guard.h"
#include "tests/support/spoiled.h"
#include "tests/support/tiers.h"

#include <math.h>

enum { M = 3, N = 5, K = 64, HEADER_BYTES = 64 };

static union {
    lw_block_gemm_command product;
    lw_block_lookup_command lookup;
} c;
static lw_context context;
static struct {
    float input[M * K], scales[N * 2], bias[N], residual[M * N], output[M * K];
    int64_t indices[M];
    uint8_t weights[N * 36], zero_points[N * 2], packed[1024];
} data;

static void (*reset)(void);

static void start_over(void) {
    memset(&c, 0, sizeof c);
    memset(&data, 0, sizeof data);
    context = (lw_context)LW_CONTEXT_INIT;
    reset();
    ASSERT_RUNS(&context, c);
    memset(&data.output, 0x5a, sizeof data.output);
}

static void reset_gguf(void) {
    const lw_tensor x = lw_matrix(LW_FP32, data.input, M, K), w = lw_matrix(LW_UINT8, data.weights, N, 36);
    const lw_tensor bias = lw_vector(LW_FP32, data.bias, N), y = lw_matrix(LW_FP32, data.output, M, N);
    c.product = lw_make_block_gemm(LW_BLOCKS_Q4_0, &x, &w, &bias, &y);
    c.product.residual = lw_matrix(LW_FP32, data.residual, M, N);
}

static void reset_nbits(void) {
    reset_gguf();
    c.product.format = LW_BLOCKS_NBITS4;
    c.product.block_length = 32;
    c.product.weights = lw_matrix(LW_UINT8, data.weights, N, K / 2);
    c.product.scales = lw_matrix(LW_FP32, data.scales, N, 2);
    c.product.zero_points = lw_matrix(LW_UINT8, data.zero_points, N, 1);
}

static void pack(void) {
    lw_info info;
    cr_assert_eq(lw_query(NULL, &c, sizeof c, &info, NULL), LW_OK);
    cr_assert_eq(lw_pack_weights(NULL, &c, sizeof c, data.packed, sizeof data.packed, NULL), LW_OK);
    lw_set_packed(&c.product.weights, data.packed, (size_t)info.packed_bytes);
}

static void reset_lookup(void) {
    const lw_tensor indices = lw_vector(LW_INT64, data.indices, M),
                    w = lw_matrix(LW_UINT8, data.weights, N, 36);
    const lw_tensor y = lw_matrix(LW_FP32, data.output, M, K);
    c.lookup = lw_make_block_lookup(LW_BLOCKS_Q4_0, &indices, &w, &y);
}

Test(refusals, of_the_weights) {
    lw_block_gemm_command *const p = &c.product;
    reset = reset_gguf;
    REFUSED("format is 0", p->format = 0);
    REFUSED("format is 10", p->format = 10);
    REFUSED("block_length is 64, but the blocks of q4_0 have 32", p->block_length = 64);
    REFUSED("weights.dtype is int8", p->weights.dtype = LW_INT8);
    REFUSED("weights.rank is 1", p->weights = lw_vector(LW_UINT8, data.weights, 36));
    REFUSED("weights.sizes[1] is 35", p->weights.logical.sizes[1] = 35);
    REFUSED("weights.sizes[1] is 36, but a row of q8_0", p->format = LW_BLOCKS_Q8_0);
    REFUSED("weights reaches byte 180", p->weights.storage.nbytes--);
    REFUSED("scales.dtype is fp32, but with q4_0", p->scales = lw_matrix(LW_FP32, data.scales, N, 2));
    REFUSED("zero_points.dtype is uint8, but with q4_0",
            p->zero_points = lw_matrix(LW_UINT8, data.zero_points, N, 1));
    CHECKED(LW_UNSUPPORTED, "weights.strides_bytes[1] is 5",
            p->weights = lw_strided(LW_UINT8, data.weights, 2, (int64_t[]){N, 36}, (int64_t[]){1, N}));
    CHECKED(LW_UNSUPPORTED, "past the limit",
            p->weights =
                lw_strided(LW_UINT8, data.weights, 2, (int64_t[]){1LL << 31, 36}, (int64_t[]){0, 1}));
    reset = reset_nbits;
    REFUSED("block_length is 0", p->block_length = 0);
    REFUSED("block_length is 8", p->block_length = 8);
    REFUSED("block_length is 48", p->block_length = 48);
    REFUSED("block_length is 512", p->block_length = 512);
    REFUSED("scales.dtype is 0 (absent)", p->scales.dtype = LW_ABSENT);
    REFUSED("scales.dtype is bf16", p->scales = lw_matrix(LW_BF16, data.scales, N, 2));
    REFUSED("scales.rank is 1", p->scales = lw_vector(LW_FP32, data.scales, 2 * (int64_t)N));
    REFUSED("scales.sizes are [5, 2], but 5 rows of 1 blocks", p->block_length = 64);
    REFUSED("scales.sizes are [4, 2]", p->scales.logical.sizes[0] = 4);
    REFUSED("zero_points.sizes are [5, 2]", p->zero_points = lw_matrix(LW_UINT8, data.zero_points, N, 2));
    REFUSED("zero_points.sizes are [5, 1]", p->zero_points = lw_matrix(LW_FP32, data.scales, N, 1));
    REFUSED("zero_points.dtype is fp16", p->zero_points = lw_matrix(LW_FP16, data.scales, N, 2));
}

Test(refusals, of_a_product) {
    lw_block_gemm_command *const p = &c.product;
    reset = reset_gguf;
    REFUSED("input.dtype is int8", p->input = lw_matrix(LW_INT8, data.input, M, K));
    REFUSED("input.sizes[1] is 63", p->input.logical.sizes[1] = K - 1);
    REFUSED("input.rank is 0", p->input.logical.rank = 0);
    REFUSED("output.dtype is int32", p->output.dtype = LW_INT32);
    REFUSED("output.sizes[0] is 2", p->output.logical.sizes[0] = 2);
    REFUSED("output.sizes[1] is 4", p->output.logical.sizes[1] = 4);
    REFUSED("output.rank is 1", p->output = lw_vector(LW_FP32, data.output, N));
    REFUSED("bias.dtype is int32", p->bias.dtype = LW_INT32);
    REFUSED("bias.sizes[0] is 4", p->bias.logical.sizes[0] = 4);
    REFUSED("residual.dtype is int32", p->residual.dtype = LW_INT32);
    REFUSED("residual.sizes[0] is 2", p->residual.logical.sizes[0] = 2);
    REFUSED("activation is 2", p->activation = 2);
    REFUSED("min", p->activation = LW_ACTIVATION_CLAMP, p->min = 1);
    REFUSED("max", p->activation = LW_ACTIVATION_CLAMP, p->max = NAN);
    REFUSED("function is 9", p->function = LW_FUNCTION_SIN);
    REFUSED("input", p->output.storage.addr = (uintptr_t)data.input);
    REFUSED("weights", p->output.storage.addr = (uintptr_t)data.weights);
    REFUSED("residual", p->residual.storage.addr = (uintptr_t)(data.output + 1));
    CHECKED(LW_UNSUPPORTED, "work_limit", context.work_limit = M * N * K - 1);
    CHECKED(LW_NO_MEMORY, "scratch", context.scratch = data.packed, context.scratch_bytes = 1);
    reset = reset_nbits;
    REFUSED("input.sizes[1] is 32", p->input.logical.sizes[1] = 32);
    REFUSED("input.sizes[1] is 65", p->input = lw_matrix(LW_FP32, data.input, 1, K + 1),
            p->output.logical.sizes[0] = 1);
    REFUSED("scales", p->scales.storage.addr = (uintptr_t)data.output);
    REFUSED("zero_points", p->zero_points.storage.addr = (uintptr_t)data.output);
}

Test(refusals, of_a_lookup) {
    lw_block_lookup_command *const l = &c.lookup;
    reset = reset_lookup;
    REFUSED("indices has 5 as its element 2", data.indices[2] = N);
    REFUSED("indices has -6 as its element 1", data.indices[1] = -N - 1);
    REFUSED("indices has 4294967296", data.indices[0] = 1LL << 32);
    REFUSED("indices.dtype is fp64", l->indices.dtype = LW_FP64);
    REFUSED("output.dtype is fp16", l->output = lw_matrix(LW_FP16, data.output, M, K));
    REFUSED("output.rank is 1", l->output = lw_vector(LW_FP32, data.output, K));
    REFUSED("output.sizes[0] is 2", l->output.logical.sizes[0] = 2);
    REFUSED("output.sizes[1] is 32", l->output.logical.sizes[1] = 32);
    REFUSED("indices", l->indices.storage.addr = (uintptr_t)data.output);
    REFUSED("weights", l->weights.storage.addr = (uintptr_t)data.output);
    CHECKED(LW_UNSUPPORTED, "work_limit", context.work_limit = M * K - 1);
}

Test(refusals, of_other_packed_weights) {
    lw_block_gemm_command *const p = &c.product;
    reset = reset_gguf;
    REFUSED("format is iq4_nl, but the weights were packed as q4_0", pack(), p->format = LW_BLOCKS_IQ4_NL);
    REFUSED("but 5 of 64 were packed", pack(), p->weights.logical.sizes[0] = 4);
    REFUSED("but 5 of 64 were packed", pack(), p->weights.logical.sizes[1] = 18);
    REFUSED("weights", pack(), p->weights.storage.nbytes--);
    REFUSED("weights", pack(), data.packed[0] ^= 1);
    reset = reset_nbits;
    REFUSED("block_length is 64, but the weights were packed with 32", pack(), p->block_length = 64);

    start_over();
    pack();
    lw_tensor x = lw_matrix(LW_UINT8, data.input, M, K), w = lw_matrix(LW_UINT8, data.weights, K, N);
    const lw_tensor y = lw_matrix(LW_INT32, data.output, M, N);
    lw_set_packed(&w, data.packed, sizeof data.packed);
    lw_gemm_command bytes = lw_make_gemm(&x, &w, NULL, &y);
    EXPECT_REFUSED(NULL, bytes, &data, sizeof data, LW_INVALID, "weights");
    bytes.input.logical.sizes[1] = 32;
    bytes.weights = lw_matrix(LW_UINT8, data.weights, 32, N);
    cr_assert_eq(lw_pack_weights(NULL, &bytes, sizeof bytes, data.packed, sizeof data.packed, NULL), LW_OK);
    lw_set_packed(&p->weights, data.packed, sizeof data.packed);
    EXPECT_REFUSED(NULL, c, &data, sizeof data, LW_INVALID, "the weights were packed as uint8");
}

/* Damage to the header is refused or changes nothing. Any bytes after it are some weights, the same on every
 * tier. */
static void damage_packed(const block_format *format, guard_pool *pool) {
    rng random = {format->number};
    table weights = draw_table(&random, format, 17, 40, USUAL_VALUES);
    operand input = draw_rows(&random, &weights, 2, (int64_t[]){18, weights.k}, USUAL_VALUES);
    operand output = operand_make(LW_FP32, 2, (int64_t[]){18, weights.n});
    lw_block_gemm_command command = dense_product(&weights, &input, &output);
    lw_info info;
    ASSERT_RUNS(NULL, command);
    cr_assert_eq(lw_query(NULL, &command, sizeof command, &info, NULL), LW_OK);
    const size_t bytes = (size_t)info.packed_bytes;
    const uint8_t *wanted = guard_copy(pool, output.values, operand_bytes(&output), GUARD_END);
    uint8_t *packed = guard_alloc(pool, bytes, GUARD_END);
    cr_assert_eq(lw_pack_weights(NULL, &command, sizeof command, packed, bytes, NULL), LW_OK);
    lw_set_packed(&command.weights, packed, bytes);
    for (size_t at = 0; at < HEADER_BYTES; at++) {
        const uint8_t change = (uint8_t)(1 << rng_between(&random, 0, 7));
        packed[at] ^= change;
        lw_execute(NULL, &command, sizeof command, NULL);
        if (memcmp(output.values, wanted, operand_bytes(&output)) != 0)
            cr_assert_fail("format %u: changing byte %zu by %u changes the result", (unsigned)format->number,
                           at, change);
        packed[at] ^= change;
    }
    rng_fill(&random, packed + HEADER_BYTES, bytes - HEADER_BYTES);
    ASSERT_RUNS(NULL, command);
    const float *best = guard_copy(pool, output.values, operand_bytes(&output), GUARD_END);
    FOR_EACH_TIER (each) {
        ASSERT_RUNS(&each, command);
        for (size_t i = 0; i < operand_count(&output); i++)
            if (float_at(&output, i) != best[i] && !(isnan(best[i]) && isnan(float_at(&output, i)))) {
                cr_expect_fail("format %u: damaged weights give other results on %s",
                               (unsigned)format->number, each.isa);
                break;
            }
    }
    free_table(&weights);
    operand_free(&input);
    operand_free(&output);
}

Test(refusals, damaged_packed_weights_are_read_within_their_bytes) {
    guard_pool pool = {0};
    for (size_t i = 0; i < BLOCK_FORMATS; i++)
        damage_packed(&block_formats[i], &pool);
    guard_release(&pool);
}
