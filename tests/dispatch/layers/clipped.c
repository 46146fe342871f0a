/* On AVX2, the weights' values decide how many products are summed in int16. */
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <stdlib.h>

enum { ROWS = 67, K = 512, N = 41 };

typedef struct product {
    uint8_t x[ROWS][K];
    int8_t w[K][N];
    int32_t y[ROWS][N];
} product;

static lw_gemm_command describe(product *values, int64_t rows) {
    const lw_tensor input = lw_matrix(LW_UINT8, values->x, rows, K),
                    weights = lw_matrix(LW_INT8, values->w, K, N),
                    output = lw_matrix(LW_INT32, values->y, rows, N);
    return lw_make_gemm(&input, &weights, NULL, &output);
}

/* Packs for all rows, runs so many, and returns whether the clipped kernel did that. */
static bool expect_exact(const lw_context *context, product *values, int64_t rows) {
    lw_gemm_command command = describe(values, ROWS);
    lw_info info;
    cr_assert_eq(lw_query(context, &command, sizeof command, &info, NULL), LW_OK);
    void *packed = malloc(info.packed_bytes);
    cr_assert_eq(lw_pack_weights(context, &command, sizeof command, packed, info.packed_bytes, NULL), LW_OK);
    command = describe(values, rows);
    lw_set_packed(&command.weights, packed, info.packed_bytes);
    memset(values->y, 0, sizeof values->y);
    cr_assert_eq(lw_query(context, &command, sizeof command, &info, NULL), LW_OK);
    cr_assert_eq(lw_execute(context, &command, sizeof command, NULL), LW_OK);
    free(packed);
    for (int64_t i = 0; i < (int64_t)ROWS * N; i++) {
        int32_t sum = 0;
        for (int k = 0; i / N < rows && k < K; k++)
            sum += values->x[i / N][k] * values->w[k][i % N];
        if (values->y[i / N][i % N] != sum)
            cr_assert_fail("%s gives %d for %d at %d", info.kernel, values->y[i / N][i % N], sum, (int)i);
    }
    return strstr(info.kernel, "clipped") != NULL;
}

/* Most inputs are 255, so eight weights of 16 just fit. One that is greater lies in the second panel. */
static void fill(product *values, int sign, int greater) {
    memset(values->x, 255, sizeof values->x);
    memset(values->w, 16 * sign, sizeof values->w);
    for (int row = 0; row < ROWS; row++)
        values->x[row][row * 5] = (uint8_t)row;
    for (int column = 0; column < N; column++)
        values->w[column * 3][column] = (int8_t)(-sign * column);
    values->w[K - 1][27] = (int8_t)(sign * greater);
}

Test(clipped, eight_small_weights_are_summed_in_int16_only_if_they_fit) {
    static product values;
    FOR_EACH_TIER (context)
        for (int sign = -1; sign <= 1; sign += 2) {
            fill(&values, sign, 17);
            expect_exact(&context, &values, ROWS);
        }
}

Test(clipped, a_few_rows_use_it_if_corrections_are_few) {
    static product values;
    FOR_EACH_TIER (context) {
        fill(&values, 1, 127);
        const bool clips = expect_exact(&context, &values, 12);
        cr_expect_eq(expect_exact(&context, &values, 7), clips);
        cr_expect_not(expect_exact(&context, &values, 2));
        for (int k = 0; k < K; k += 32)
            memset(values.w[k], 127, N);
        for (int k = 16; k < K; k += 32)
            memset(values.w[k], -128, N);
        cr_expect_eq(expect_exact(&context, &values, 12), clips);
        cr_expect_not(expect_exact(&context, &values, 5));
    }
}

#ifdef __x86_64__
/* Every so many weights is 127, and needs a correction. Returns whether the clipped kernel ran. */
static bool expect_exact_and_large(const lw_context *context, size_t spacing) {
    enum { FEW = 12, DEEP = 1024, WIDE = 8208 };
    static uint8_t x[FEW][DEEP];
    static int8_t w[DEEP][WIDE];
    static int32_t y[FEW][WIDE];
    memset(x, 255, sizeof x);
    memset(w, 1, sizeof w);
    for (size_t k = 0; k < DEEP; k += spacing)
        memset(w[k], 127, WIDE);
    const lw_tensor input = lw_matrix(LW_UINT8, x, FEW, DEEP), weights = lw_matrix(LW_INT8, w, DEEP, WIDE),
                    output = lw_matrix(LW_INT32, y, FEW, WIDE);
    lw_gemm_command command = lw_make_gemm(&input, &weights, NULL, &output);
    lw_info info;
    cr_assert_eq(lw_query(context, &command, sizeof command, &info, NULL), LW_OK);
    cr_expect(info.packed_bytes < sizeof w + sizeof w / 24);
    void *packed = malloc(info.packed_bytes);
    cr_assert_eq(lw_pack_weights(context, &command, sizeof command, packed, info.packed_bytes, NULL), LW_OK);
    lw_set_packed(&command.weights, packed, info.packed_bytes);
    cr_assert_eq(lw_query(context, &command, sizeof command, &info, NULL), LW_OK);
    cr_assert_eq(lw_execute(context, &command, sizeof command, NULL), LW_OK);
    free(packed);
    for (size_t n = 0; n < WIDE; n++)
        if (y[n % FEW][n] != 255 * (DEEP + 126 * (int32_t)(DEEP / spacing)))
            cr_assert_fail("%s gives %d in column %zu", info.kernel, y[n % FEW][n], n);
    return strstr(info.kernel, "clipped") != NULL;
}

Test(clipped, large_weights_have_room_for_few_corrections) {
    FOR_EACH_TIER (context) {
        if (strcmp(context.isa, "avx2") != 0)
            continue;
        cr_expect(expect_exact_and_large(&context, 1024));
        cr_expect_not(expect_exact_and_large(&context, 32));
    }
}
#endif
