/* What attention promises in so many words, and what it refuses. */
#include "tests/dispatch/attention/problem.h"
#include "tests/support/guard.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FLOATS(data, ...) lw_dense(LW_FP32, data, 4, (int64_t[]){__VA_ARGS__})

static void fill(float *values, size_t count, uint64_t seed) {
    rng random = {seed};
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(int32_t)rng_next(&random) * 0x1p-30F;
}

static lw_tensor tokens(const lw_tensor *whole, int64_t first, int64_t count) {
    lw_tensor part;
    cr_assert_eq(lw_slice(whole, 2, first, count, 1, &part, NULL), LW_OK);
    return part;
}

Test(attention, a_token_gives_the_bits_that_it_gives_in_a_prompt) {
    enum { LENGTH = 70, SIZE = 16 };
    static float inputs[4][LENGTH][SIZE], caches[2][LENGTH][SIZE], outputs[2][2][LENGTH][SIZE];
    fill(&inputs[0][0][0], sizeof inputs / sizeof(float), 1);
    const lw_tensor query = FLOATS(inputs[0], 1, 2, LENGTH, SIZE),
                    key = FLOATS(inputs[2], 1, 1, LENGTH, SIZE),
                    value = FLOATS(inputs[3], 1, 1, LENGTH, SIZE),
                    at_once = FLOATS(outputs[0], 1, 2, LENGTH, SIZE),
                    in_turn = FLOATS(outputs[1], 1, 2, LENGTH, SIZE);
    FOR_EACH_TIER (context) {
        lw_attention_command command = lw_make_attention(&query, &key, &value, &at_once);
        command.causal = 1;
        ASSERT_RUNS(&context, command);
        int32_t past;
        memset(caches, 0xff, sizeof caches);
        memset(outputs[1], 0xff, sizeof outputs[1]);
        command.key_cache = FLOATS(caches[0], 1, 1, LENGTH, SIZE);
        command.value_cache = FLOATS(caches[1], 1, 1, LENGTH, SIZE);
        command.past_lengths = lw_vector(LW_INT32, &past, 1);
        for (past = 0; past < LENGTH; past++) {
            command.query = tokens(&query, past, 1);
            command.key = tokens(&key, past, 1);
            command.value = tokens(&value, past, 1);
            command.output = tokens(&in_turn, past, 1);
            ASSERT_RUNS(&context, command);
        }
        cr_expect_arr_eq(outputs[0], outputs[1], sizeof outputs[0], "%s", context.isa);
    }
}

/* Too few key heads for the threads, which then take two steps, or three where the values are wide. One value
 * is NaN, and hidden from the first query alone. */
Test(attention, threads_share_a_few_tokens) {
    enum { KEYS = 2500, MOST = 3 * KEYS * 200, OUTPUTS = 9 * 2 * 200 };
    static const struct {
        int64_t key_heads, group, queries, value_size;
        uint32_t threads, steps;
    } rows[] = {{1, 3, 2, 100, 2, 2},
                {1, 3, 2, 200, 3, 3},
                {3, 3, 1, 120, 2, 2},
                {2, 2, 2, 120, 3, 2},
                {1, 1, 1, 200, 2, 3}};
    float *inputs = zeroed(MOST, sizeof(float)), *values = zeroed(MOST, sizeof(float));
    fill(inputs, MOST, 4);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        float found[2][OUTPUTS] = {{0}};
        const int64_t heads = rows[i].key_heads * rows[i].group, queries = rows[i].queries,
                      size = rows[i].value_size;
        memcpy(values, inputs, MOST * sizeof(float));
        values[KEYS * size - 1] = NAN;
        const lw_tensor query = FLOATS(inputs + 1, 1, heads, queries, 96),
                        key = FLOATS(inputs, 1, rows[i].key_heads, KEYS, 96);
        const lw_tensor value = FLOATS(values, 1, rows[i].key_heads, KEYS, size),
                        output = FLOATS(found[0], 1, heads, queries, size);
        lw_attention_command command = lw_make_attention(&query, &key, &value, &output);
        command.causal = 1;
        command.past_length = KEYS - 2;
        ASSERT_RUNS(NULL, command);
        lw_context context = LW_CONTEXT_INIT;
        test_workers workers = {0};
        if (i % 2)
            use_shuffled_tasks(&context, &workers, rows[i].threads, i);
        else
            use_real_threads(&context, &workers, rows[i].threads);
        command.output = FLOATS(found[1], 1, heads, queries, size);
        ASSERT_RUNS(&context, command);
        cr_expect_eq(workers.calls, rows[i].steps, "row %zu took %zu steps", i, workers.calls);
        cr_expect_arr_eq(found[0], found[1], sizeof found[0], "row %zu", i);
        cr_expect(!isnan(found[1][size - 1]) && (queries == 1 || isnan(found[1][2 * size - 1])));
    }
    free(inputs);
    free(values);
}

/* Equal scores make every weight 1, which takes each integer sum to its limit. */
Test(attention, a_long_row_sums_its_weights_exactly) {
    const float zero = 0, three = 3;
    const lw_tensor query = FLOATS(&zero, 1, 1, 1, 1);
    const lw_tensor both = lw_strided(LW_FP32, &three, 4, (int64_t[]){1, 1, 1 << 17, 1}, (int64_t[4]){0});
    FOR_EACH_TIER (context) {
        float mean = 0;
        const lw_tensor output = FLOATS(&mean, 1, 1, 1, 1);
        const lw_attention_command command = lw_make_attention(&query, &both, &both, &output);
        ASSERT_RUNS(&context, command);
        cr_expect_eq(mean, 3, "%s", context.isa);
    }
}

/* The descriptors claim memory past the guard page. */
Test(attention, padding_is_not_read_and_no_key_gives_zeros) {
    enum { VALID = 21, SIZE = 8 };
    guard_pool pool = {0};
    float *held = guard_alloc(&pool, sizeof(float[VALID][SIZE]), GUARD_END), queries[30][SIZE],
          found[30][SIZE];
    fill(held, (size_t)VALID * SIZE, 2);
    fill(queries[0], sizeof queries / sizeof(float), 3);
    FOR_EACH_TIER (context) {
        for (int64_t rows = 1; rows <= 30; rows += 29) {
            int32_t length = VALID;
            const lw_tensor query = FLOATS(queries, 1, 1, rows, SIZE), both = FLOATS(held, 1, 1, 100, SIZE),
                            output = FLOATS(found, 1, 1, rows, SIZE);
            lw_attention_command command = lw_make_attention(&query, &both, &both, &output);
            command.key_lengths = lw_vector(LW_INT32, &length, 1);
            ASSERT_RUNS(&context, command);
            cr_expect_neq(found[0][0], 0);
            length = 0;
            ASSERT_RUNS(&context, command);
            cr_expect_arr_eq(found, (float[30][SIZE]){{0}}, (size_t)rows * sizeof *found);
        }
    }
    guard_release(&pool);
}

Test(attention, scratch_holds_no_matrix_of_scores) {
    const lw_tensor all = FLOATS(NULL, 1, 8, 16384, 64);
    lw_attention_command command = lw_make_attention(&all, &all, &all, &all);
    lw_context context = LW_CONTEXT_INIT;
    lw_info info;
    cr_assert_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_OK);
    cr_expect(info.scratch_bytes <= 8 << 20);
    cr_expect_eq(info.work, 8ULL * 16384 * 16384 * 128);
    context.scratch_budget = 80000;
    cr_assert_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_OK);
    cr_expect(info.scratch_bytes <= 80000);
    context.scratch_budget = 20000;
    cr_expect_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_NO_MEMORY);
    command.window = 100;
    cr_assert_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_OK);
    cr_expect_eq(info.work, 8ULL * 16384 * 199 * 128);
    cr_expect_eq(info.flags, 0);
    command.query.logical.strides_bytes[3] = 0;
    cr_assert_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_OK);
    cr_expect_eq(info.flags, LW_INFO_INPUT_CONVERTED);

    const lw_tensor one = FLOATS(NULL, 1, 1, 1, 1);
    const lw_tensor endless = lw_strided(LW_FP32, NULL, 4, (int64_t[]){1, 1, 1LL << 40, 1}, (int64_t[4]){0});
    lw_error error;
    command = lw_make_attention(&one, &endless, &endless, &one);
    EXPECT_FAILURE(lw_query(NULL, &command, sizeof command, &info, &error), error, LW_UNSUPPORTED,
                   "key.sizes[2] is 1099511627776, too long a row");
}

static struct {
    float output[2][4][3][5], keys[2][2][10][8], values[2][2][10][5];
} written;

/* Three more tokens for caches of 10, whose batch entries hold 7 and 2. */
static lw_attention_command valid(void) {
    static const float inputs[2 * 4 * 3 * 8];
    static const int32_t past[] = {7, 2};
    const lw_tensor query = FLOATS(inputs, 2, 4, 3, 8), key = FLOATS(inputs, 2, 2, 3, 8),
                    value = FLOATS(inputs, 2, 2, 3, 5), output = FLOATS(written.output, 2, 4, 3, 5);
    lw_attention_command command = lw_make_attention(&query, &key, &value, &output);
    command.key_cache = FLOATS(written.keys, 2, 2, 10, 8);
    command.value_cache = FLOATS(written.values, 2, 2, 10, 5);
    command.past_lengths = lw_vector(LW_INT32, past, 2);
    memset(&written, 0x5a, sizeof written);
    return command;
}

#define EXPECT_SPOILT(change, status, text)                                                                  \
    do {                                                                                                     \
        lw_attention_command c = valid();                                                                    \
        (void)(change);                                                                                      \
        EXPECT_REFUSED(&context, c, &written, sizeof written, status, text);                                 \
    } while (0)
#define EXPECT_INVALID(change, text) EXPECT_SPOILT(change, LW_INVALID, text)

Test(attention, refusals) {
    static const uint8_t mask[64];
    static const int64_t lengths[] = {10, 6, -1, 8, INT64_MAX};
    lw_context context = LW_CONTEXT_INIT;
    const lw_attention_command command = valid();
    ASSERT_RUNS(&context, command);
    EXPECT_INVALID(c.query.dtype = LW_INT32, "query.dtype is int32, but must be fp32, fp16 or bf16");
    EXPECT_INVALID(c.mask = lw_vector(LW_INT16, mask, 10), "mask.dtype is int16");
    EXPECT_INVALID(c.past_lengths.dtype = LW_FP32, "past_lengths.dtype is fp32, but must be int32 or int64");
    EXPECT_INVALID(lw_set_scale(&c.past_lengths, 2, 0), "past_lengths.quant.scheme is 1");
    EXPECT_INVALID(c.key.logical.rank = 3, "key has rank 3, but must have 4");
    EXPECT_INVALID(c.key_lengths = lw_matrix(LW_INT64, lengths, 2, 1),
                   "key_lengths has rank 2, but must have at most 1");
    EXPECT_INVALID(c.key.logical.sizes[3] = 7,
                   "key.sizes[3] is 7, but must equal query.sizes[3], which is 8");
    EXPECT_INVALID(c.value.logical.sizes[2] = 2, "value.sizes[2] is 2, but must equal key.sizes[2]");
    EXPECT_INVALID(c.output.logical.sizes[3] = 4, "output.sizes[3] is 4, but must equal value.sizes[3]");
    EXPECT_INVALID(c.value_cache.logical.sizes[2] = 9,
                   "value_cache.sizes[2] is 9, but must equal key_cache.sizes[2]");
    EXPECT_INVALID(c.query.logical.sizes[1] = c.output.logical.sizes[1] = 3,
                   "key.sizes[1] is 2, but must divide query.sizes[1]");
    EXPECT_INVALID(c.key_cache.logical.sizes[2] = c.value_cache.logical.sizes[2] = 2,
                   "key.sizes[2] is 3, but must be at most key_cache.sizes[2]");
    EXPECT_INVALID(c.query.logical.sizes[3] = c.key.logical.sizes[3] = c.key_cache.logical.sizes[3] = 0,
                   "key.sizes[3] is 0");
    EXPECT_INVALID(c.value_cache.dtype = LW_ABSENT, "value_cache is absent");
    EXPECT_INVALID(c.mask = lw_matrix(LW_UINT8, mask, 2, 10),
                   "mask.sizes[0] is 2, but must be 1 or equal query.sizes[2]");
    EXPECT_INVALID(c.mask = lw_vector(LW_UINT8, mask, 9),
                   "mask.sizes[0] is 9, but batch entry 0 has 10 keys");
    EXPECT_INVALID(
        (c.mask = lw_vector(LW_UINT8, mask, 9), c.key_cache.dtype = c.value_cache.dtype = LW_ABSENT),
        "mask.sizes[0] is 9, but must be 1 or equal key.sizes[2]");
    EXPECT_INVALID(c.key_lengths = lw_vector(LW_INT64, lengths, 3), "key_lengths.sizes[0] is 3");
    EXPECT_INVALID(c.key_lengths = lw_vector(LW_INT64, lengths, 2),
                   "key_lengths is 6 for batch entry 1, but must be from 0 to its 5 keys");
    EXPECT_INVALID(c.key_lengths = lw_vector(LW_INT64, lengths + 2, 1), "key_lengths is -1");
    EXPECT_INVALID(c.past_lengths = lw_vector(LW_INT64, lengths + 1, 2), "past_lengths is -1");
    EXPECT_INVALID(c.past_lengths = lw_vector(LW_INT64, lengths + 3, 1),
                   "past_lengths is 8, which leaves no room for 3 more keys");
    EXPECT_INVALID(c.past_lengths = lw_vector(LW_INT64, lengths + 4, 1), "but must be from 0 to 2^48");
    EXPECT_INVALID(c.past_length = 1, "past_length is 1, but must be 0 beside past_lengths");
    EXPECT_INVALID((c.past_length = 8, c.past_lengths.dtype = LW_ABSENT),
                   "past_length is 8, which leaves no room");
    EXPECT_INVALID(c.scale = NAN, "scale is");
    EXPECT_INVALID(c.causal = 2, "causal is 2");
    EXPECT_INVALID(c.value_cache.storage.addr = c.key_cache.storage.addr,
                   "value_cache.storage overlaps key_cache");
    EXPECT_INVALID(c.key.storage.addr = c.key_cache.storage.addr, "key_cache.storage overlaps key");
    EXPECT_INVALID(c.query.storage.addr = c.output.storage.addr, "output.storage overlaps query");
    context.work_limit = 1000;
    EXPECT_SPOILT(0, LW_UNSUPPORTED, "context.work_limit");
    context = (lw_context){.scratch = written.keys, .scratch_bytes = 1 << 20};
    EXPECT_INVALID(0, "context.scratch overlaps");
}
