/* describe.h */
#include "tests/abi/commands/sample.h"
#include "tests/support/float_mode.h"
#include "tests/support/random.h"

#include <math.h>

#define RESET reset_gemm

Test(helpers, dtypes) {
    const struct {
        uint32_t dtype, bytes;
        const char *name;
    } table[] = {{1, 1, "int8"},   {2, 2, "int16"},  {3, 4, "int32"},  {4, 2, "bf16"},
                 {5, 2, "fp16"},   {6, 4, "fp32"},   {7, 1, "uint8"},  {8, 2, "uint16"},
                 {9, 4, "uint32"}, {128, 8, "fp64"}, {129, 8, "int64"}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        cr_expect_eq(lw_dtype_bytes(table[i].dtype), table[i].bytes);
        cr_expect_str_eq(lw_dtype_name(table[i].dtype), table[i].name);
    }
    const uint32_t unknown[] = {0, 10, 127, 130, 257, UINT32_MAX};
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++)
        cr_expect(lw_dtype_bytes(unknown[i]) == 0 && !lw_dtype_name(unknown[i]), "dtype %u", unknown[i]);
}

Test(helpers, dense) {
    const lw_tensor wanted = {
        .dtype = LW_FP32,
        .storage = {.addr = (uintptr_t)s.data.input, .nbytes = 96},
        .logical = {.rank = 3, .sizes = {2, 3, 4}, .strides_bytes = {48, 16, 4}},
    };
    const lw_tensor found = lw_dense(LW_FP32, s.data.input, 3, wanted.logical.sizes);
    cr_expect_arr_eq((const uint8_t *)&found, (const uint8_t *)&wanted, offsetof(lw_tensor, physical));
    cr_expect_eq(lw_dense(LW_INT16, s.data.input, 0, NULL).storage.nbytes, 2);
    cr_expect_eq(lw_matrix(LW_INT16, NULL, 5, 0).storage.nbytes, 0);
    cr_expect_eq(lw_vector(LW_INT64, NULL, 5).storage.nbytes, 40);
}

Test(helpers, strided_storage_is_exactly_what_the_strides_reach) {
    const int64_t sizes[] = {3, 1, 4, 5}, strides[] = {-20, INT64_MIN, 4, 0};
    const lw_storage storage = lw_strided(LW_INT16, s.data.input + 100, 4, sizes, strides).storage;
    cr_expect_eq(storage.addr, (uintptr_t)s.data.input + 60);
    cr_expect_eq(storage.storage_offset_bytes, 40);
    cr_expect_eq(storage.nbytes, 54);
    cr_expect_eq(lw_strided(LW_INT16, NULL, 4, sizes, strides).storage.addr, 0);
}

Test(helpers, tags_and_scales) {
    lw_tensor tensor = lw_dense(LW_INT8, NULL, 6, (const int64_t[]){2, 3, 1, 1, 4, 5});
    lw_set_axes(&tensor, "WHDC?N");
    cr_expect_arr_eq(tensor.logical.axis_semantics, "\5\4\3\2\0\1\0\0", 8);
    lw_set_row_scales(&tensor, s.data.scales, NULL);
    cr_expect(tensor.quant.scheme == LW_QUANT_PER_ROW && tensor.quant.param_count == 24);
    lw_set_axis_scales(&tensor, 1, s.data.scales, s.data.zero_points);
    cr_expect(tensor.quant.quant_axis == 1 && tensor.quant.param_count == 3);
    lw_set_scale(&tensor, 2, -3);
    cr_expect(tensor.quant.scale == 2 && tensor.quant.zero_point == -3 && tensor.quant.param_count == 0);
}

Test(helpers, nonsense_makes_a_descriptor_that_is_refused) {
    lw_tensor *input = &s.command.input;
    const int64_t nine[9] = {1, 1, 1, 1, 1, 1, 1, 2, 3};
    REFUSED("input.rank is 9", *input = lw_dense(LW_UINT8, s.data.input, 9, nine));
    REFUSED("input.sizes[0] is -1", *input = lw_dense(LW_UINT8, s.data.input, 2, NULL));
    REFUSED("input spans more", *input = lw_strided(LW_UINT8, s.data.input, 2, nine + 7, NULL));
    REFUSED("input.sizes[0]", *input = lw_matrix(LW_UINT8, s.data.input, INT64_MAX, INT64_MAX));
    REFUSED("input.sizes[1]", *input = lw_matrix(LW_UINT8, s.data.input, 2, INT64_MIN));
    REFUSED("input.dtype is 77", *input = lw_matrix(77, s.data.input, 2, 3));
    REFUSED("input.quant.quant_axis is 99", lw_set_axis_scales(input, 99, s.data.scales, NULL));
    const char *bad_letters[] = {"N", "NCH", "nc", "", NULL};
    for (size_t i = 0; i < sizeof bad_letters / sizeof *bad_letters; i++)
        REFUSED("input.axis_semantics", lw_set_axes(input, bad_letters[i]));
    REFUSED("input.dtype is 0 (absent)", s.command = lw_make_conv(NULL, NULL, NULL, NULL));
}

static void expect_multiplier(double real, int32_t m, int32_t e) {
    int32_t row[2] = {-1, -1};
    if (lw_multiplier(real, row, NULL) != LW_OK || row[0] != m || row[1] != e)
        cr_assert_fail("%a gave (%d, %d), not (%d, %d)", real, row[0], row[1], m, e);
}

Test(helpers, multiplier) {
    enter_odd_float_mode(1);
    expect_multiplier(0.5, 1 << 30, 0);
    expect_multiplier(0.75, 3 << 29, 0);
    expect_multiplier(0.5 + 0x1p-32, (1 << 30) + 1, 0);
    expect_multiplier(1 - 0x1p-32, 1 << 30, 1);
    expect_multiplier(0x1p-32, 1 << 30, -31);
    expect_multiplier(0x1.fp-33, 0, 0);
    expect_multiplier(0x1p-1074, 0, 0);
    expect_multiplier(0, 0, 0);
    expect_multiplier(-0.0, 0, 0);
    expect_multiplier(0x1p30 - 0.5, INT32_MAX, 30);
    leave_odd_float_mode();
    FOR_EACH_SEED (seed, 10000) {
        rng random = {seed};
        const double fraction = ldexp((double)rng_between(&random, 1LL << 52, (1LL << 53) - (1 << 22)), -53);
        const int exponent = (int)rng_between(&random, -31, 30);
        expect_multiplier(ldexp(fraction, exponent), (int32_t)round(ldexp(fraction, 31)), exponent);
    }
}

Test(helpers, multiplier_refusals) {
    int32_t row[2] = {5, 6};
    lw_error error;
    EXPECT_FAILURE(lw_multiplier(-1, row, &error), error, LW_INVALID,
                   "multiplier: real is -1, but must be 0 or more");
    EXPECT_FAILURE(lw_multiplier(NAN, row, &error), error, LW_INVALID, "real is nan");
    EXPECT_FAILURE(lw_multiplier(INFINITY, row, &error), error, LW_INVALID, "real is inf");
    EXPECT_FAILURE(lw_multiplier(0x1p30 - 0.25, row, &error), error, LW_INVALID, "must be below 2^30");
    EXPECT_FAILURE(lw_multiplier(1, NULL, &error), error, LW_INVALID, "row is NULL");
    cr_expect(row[0] == 5 && row[1] == 6);
}
