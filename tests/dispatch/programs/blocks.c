/* A language model's two ends on one table: tokens are looked up in it, and the logits are a product with it.
 */
#include "common.h"

enum { WORDS = 37, K = 50, BLOCK = 32, BLOCKS = 2, ROW_BYTES = BLOCKS * BLOCK / 2, MOST_TOKENS = 19 };

static uint8_t weights[WORDS * ROW_BYTES], zero_points[WORDS];
static float scales[WORDS * BLOCKS];

typedef struct commands {
    lw_block_lookup_command lookup;
    lw_block_gemm_command product;
} commands;

/* The table is the weights, the scales and the zero points. */
static commands both_ends(const lw_tensor table[3], lw_tensor tokens, lw_tensor rows, lw_tensor logits) {
    commands made = {lw_make_block_lookup(LW_BLOCKS_NBITS4, &tokens, table, &rows),
                     lw_make_block_gemm(LW_BLOCKS_NBITS4, &rows, table, NULL, &logits)};
    made.lookup.scales = made.product.scales = table[1];
    made.lookup.zero_points = made.product.zero_points = table[2];
    made.lookup.block_length = made.product.block_length = BLOCK;
    return made;
}

static loaded build(const lw_tensor plain[3], bool packs) {
    static const char *const names[] = {"weights", "scales", "zero points"};
    lw_builder *builder = lw_new_builder();
    int64_t count;
    must(lw_add_symbol(builder, "tokens", 1, &count, &said));
    lw_tensor table[3];
    for (size_t i = 0; i < 3; i++)
        table[i] = ADD(builder, plain[i], .name = names[i], .kind = LW_TENSOR_CONSTANT);
    if (packs)
        table[0] = ADD(builder, DENSE(LW_UINT8, NULL, WORDS, ROW_BYTES), .name = "packed",
                       .kind = LW_TENSOR_CONSTANT, .packed_from = "weights");
    const lw_tensor tokens =
        ADD(builder, DENSE(LW_INT32, NULL, count), .name = "tokens", .kind = LW_TENSOR_INPUT);
    const lw_tensor rows = ADD(builder, DENSE(LW_FP32, NULL, LW_ANY_SIZE, K), .name = "rows");
    const lw_tensor logits = ADD(builder, DENSE(LW_FP32, NULL, LW_ANY_SIZE, LW_ANY_SIZE), .name = "logits",
                                 .kind = LW_TENSOR_OUTPUT);
    const commands made = both_ends(table, tokens, rows, logits);
    APPEND(builder, made.lookup);
    APPEND(builder, made.product);
    return finish(builder);
}

Test(blocks, one_table_serves_a_lookup_and_a_product) {
    static float rows[MOST_TOKENS * K], logits[MOST_TOKENS * WORDS];
    int32_t tokens[MOST_TOKENS];
    rng random = {1};
    rng_fill(&random, weights, sizeof weights);
    rng_fill(&random, zero_points, sizeof zero_points);
    for (size_t i = 0; i < COUNT_OF(scales); i++)
        scales[i] = (float)rng_between(&random, 1, 99) / 500;
    for (size_t i = 0; i < MOST_TOKENS; i++)
        tokens[i] = (int32_t)rng_between(&random, 0, WORDS - 1);
    const lw_tensor plain[] = {DENSE(LW_UINT8, weights, WORDS, ROW_BYTES),
                               DENSE(LW_FP32, scales, WORDS, BLOCKS), DENSE(LW_UINT8, zero_points, WORDS, 1)};
    const commands direct =
        both_ends(plain, DENSE(LW_INT32, tokens, MOST_TOKENS), DENSE(LW_FP32, rows, MOST_TOKENS, K),
                  DENSE(LW_FP32, logits, MOST_TOKENS, WORDS));
    ASSERT_RUNS(NULL, direct.lookup);
    ASSERT_RUNS(NULL, direct.product);
    for (int packs = 0; packs < 2; packs++) {
        loaded step = build(plain, packs), prompt = rebind(&step, "tokens", MOST_TOKENS);
        cr_expect_eq(info_of(&step, packs ? "packed" : "weights").tensor.physical_kind,
                     packs ? LW_OPAQUE : LW_STRIDED);
        memcpy(data_of(&prompt, "tokens"), tokens, sizeof tokens);
        memcpy(data_of(&step, "tokens"), &tokens[7], sizeof *tokens);
        must(lw_run_program(NULL, &prompt.program, &said));
        must(lw_run_program(NULL, &step.program, &said));
        cr_expect_arr_eq(data_of(&prompt, "logits"), logits, sizeof logits);
        cr_expect_arr_eq(data_of(&step, "logits"), &logits[(size_t)7 * WORDS], WORDS * sizeof *logits);
        unload(&step);
        unload(&prompt);
    }
}
