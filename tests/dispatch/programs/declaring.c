/* Layouts, quantization and packed copies in programs, and the builder's limits. */
#include "common.h"

#include <stdio.h>

enum { ANY = LW_ANY_SIZE, INPUT = LW_TENSOR_INPUT, OUTPUT = LW_TENSOR_OUTPUT, CONSTANT = LW_TENSOR_CONSTANT };

static const int8_t counting[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

#define REFUSED(builder, status, text, ...)                                                                  \
    EXPECT_FAILURE(lw_add_tensor(builder, &(lw_tensor_spec){.tensor = __VA_ARGS__}, NULL, &said), said,      \
                   status, text)

static void expect_unbuildable(lw_builder *builder, lw_status status, const char *text) {
    void *file;
    size_t bytes;
    EXPECT_FAILURE(lw_build_program(NULL, builder, &file, &bytes, &said), said, status, text);
    lw_free_builder(builder);
}

/* A 2 x 3 constant, copied to a padded and to a tiled output. What descriptors do not use holds `noise`. */
static loaded with_layouts(uint8_t noise) {
    lw_builder *builder = lw_new_builder();
    lw_tensor padded = DENSE(LW_INT8, NULL, 2, 3), tiled = padded;
    padded.physical.strided = DENSE(LW_INT8, NULL, 2, 4).logical;
    padded.logical.strides_bytes[0] = padded.physical.strided.sizes[5] = noise;
    tiled.physical_kind = LW_TILED;
    tiled.physical.tiled = (lw_tiled_view){.rank = 2, .tile_sizes = {2, 2, noise}, .inner_block[7] = noise};
    const lw_tensor k = ADD(builder, DENSE(LW_INT8, counting, 2, 3), "k", .kind = CONSTANT);
    padded = ADD(builder, padded, "padded", .kind = OUTPUT);
    tiled = ADD(builder, tiled, "tiled", .kind = OUTPUT);
    append_copy(builder, &k, &padded);
    append_copy(builder, &k, &tiled);
    return finish(builder);
}

Test(declaring, padding_and_tiles_are_kept_and_unused_fields_are_not) {
    loaded clean = with_layouts(0), noisy = with_layouts(9);
    cr_expect(clean.bytes == noisy.bytes && memcmp(clean.file, noisy.file, clean.bytes) == 0);
    must(lw_run_program(NULL, &noisy.program, &said));
    cr_expect_arr_eq(data_of(&noisy, "padded"), "\1\2\3\0\4\5\6\0", 8);
    cr_expect_arr_eq(data_of(&noisy, "tiled"), "\1\2\4\5\3\6", 6);
    unload(&clean);
    unload(&noisy);
}

Test(declaring, zero_points_and_a_broadcast_axis_outlast_binding) {
    lw_builder *builder = lw_new_builder();
    int64_t rows;
    must(lw_add_symbol(builder, "rows", 1, &rows, &said));
    lw_tensor x = DENSE(LW_INT8, NULL, rows, 2);
    x.logical.strides_bytes[0] = 0;
    lw_set_axis_scales(&x, 1, (float[]){0.5F, 2}, (int32_t[]){-3, 5});
    x = ADD(builder, x, "x", .kind = INPUT);
    const lw_tensor y = ADD(builder, DENSE(LW_FP32, NULL, ANY, ANY), "y", .kind = OUTPUT);
    append_copy(builder, &x, &y);
    loaded first = finish(builder), bound = rebind(&first, "rows", 2);
    cr_expect_eq(info_of(&bound, "x").tensor.storage.nbytes, 2);
    memcpy(data_of(&bound, "x"), counting, 2);
    must(lw_run_program(NULL, &bound.program, &said));
    for (size_t i = 0; i < 4; i++)
        cr_expect_eq(((const float *)data_of(&bound, "y"))[i], i % 2 ? -6 : 2);
    void *file;
    size_t bytes;
    EXPECT_FAILURE(lw_bind_program(NULL, &first.program, (lw_symbol[]){{"rows", 2}, {"rows", 3}}, 2, &file,
                                   &bytes, &said),
                   said, LW_INVALID, "two values are given for symbol 'rows'");
    unload(&first);
    unload(&bound);
}

Test(declaring, refusals) {
    lw_builder *builder = lw_new_builder();
    const lw_tensor plain = DENSE(LW_INT8, counting, 3, 4);
    REFUSED(builder, LW_INVALID, "flags has unknown bits", plain, "t", .flags = 8);
    REFUSED(builder, LW_INVALID, "reserved is not zero", plain, "t", .reserved[8] = 1);
    REFUSED(builder, LW_UNSUPPORTED, "offset is past the limit", plain, "t", .flags = LW_TENSOR_FIXED_OFFSET,
            .offset = 1ULL << 48);
    lw_tensor bad = plain;
    bad.logical.rank = 9;
    REFUSED(builder, LW_INVALID, "tensor.rank is 9", bad, "t");
    bad = plain, bad.logical.sizes[0] = ANY, bad.logical.strides_bytes[1] = -1;
    REFUSED(builder, LW_UNSUPPORTED, "open sizes cannot go with negative strides", bad, "t");
    bad = plain, bad.storage.nbytes--;
    REFUSED(builder, LW_INVALID, "reaches byte 12, past its storage of 11 bytes", bad, "t", .kind = CONSTANT);
    bad = plain, bad.storage.storage_offset_bytes = -1;
    REFUSED(builder, LW_INVALID, "storage_offset_bytes is -1", bad, "t");
    bad = plain, lw_set_packed(&bad, counting, sizeof counting);
    REFUSED(builder, LW_INVALID, "it is packed, but not a constant", bad, "t", .kind = INPUT);
    REFUSED(builder, LW_UNSUPPORTED, "past a file's limit of 4 GiB", DENSE(LW_INT8, counting, 1LL << 32), "t",
            .kind = CONSTANT);
    bad = DENSE(LW_INT8, NULL, 1LL << 32, 1), bad.quant.scheme = LW_QUANT_PER_ROW;
    REFUSED(builder, LW_UNSUPPORTED, "it needs 2^32 scales or more", bad, "t",
            .flags = LW_TENSOR_DYNAMIC_SCALES);
    ADD(builder, plain, "root");
    REFUSED(builder, LW_INVALID, "is its root's, whose flags differ", scaled(plain, 1, 0), "t",
            .alias_of = "root", .flags = LW_TENSOR_DYNAMIC_SCALES);
    EXPECT_FAILURE(lw_add_command(builder, counting, 12, &said), said, LW_INVALID,
                   "command 0: command_bytes is 12");
    REFUSED(NULL, LW_NO_MEMORY, "builder is NULL", plain, "t");
    lw_free_builder(builder);
    lw_free_builder(NULL);
}

Test(declaring, a_long_name_is_shortened_between_characters) {
    char name[LW_MAX_NAME_BYTES + 2] = "a", wanted[128];
    for (int i = 0; i < 60; i++)
        memcpy(name + 1 + 2 * i, "\xc3\xa9", 3);
    name[121] = 'z';
    snprintf(wanted, sizeof wanted, "tensor '%.35s...%.35s': kind is 9", name, name + 87);
    lw_builder *builder = lw_new_builder();
    REFUSED(builder, LW_INVALID, wanted, DENSE(LW_INT8, NULL, 1), name, .kind = 9);
    memset(name, 'n', LW_MAX_NAME_BYTES + 1);
    REFUSED(builder, LW_UNSUPPORTED, "limit of 4096 bytes", DENSE(LW_INT8, NULL, 1), name);
    ADD(builder, DENSE(LW_INT8, NULL, 1), name + 1);
    lw_free_builder(builder);
}

Test(declaring, symbols_and_memories_reach_their_limits_and_no_further) {
    lw_builder *builder = lw_new_builder();
    int64_t size;
    for (int i = 0; i < LW_MAX_SYMBOLS; i++) {
        const char name[] = {(char)('0' + i), 0};
        if (i == 1)
            EXPECT_FAILURE(lw_add_symbol(builder, "0", 1, &size, &said), said, LW_INVALID,
                           "already a symbol '0'");
        must(lw_add_symbol(builder, name, i, &size, &said));
        if (i < LW_MAX_MEMORIES - 1)
            ADD(builder, DENSE(LW_INT8, NULL, size), name, .kind = INPUT, .memory = name);
    }
    EXPECT_FAILURE(lw_add_symbol(builder, "more", 1, &size, &said), said, LW_UNSUPPORTED,
                   "limit of 64 symbols");
    REFUSED(builder, LW_UNSUPPORTED, "limit of 8 memories", DENSE(LW_INT8, NULL, 1), "t", .memory = "more");
    ADD(builder, DENSE(LW_INT8, NULL, size), "last", .kind = INPUT);
    loaded made = finish(builder);
    cr_expect(made.program.symbol_count == LW_MAX_SYMBOLS && made.program.memory_count == LW_MAX_MEMORIES);
    cr_expect_eq(info_of(&made, "last").tensor.logical.sizes[0], LW_MAX_SYMBOLS - 1);
    unload(&made);
}

/* y = x times a copy, of k x n, packed from a constant of 3 x 4. */
static lw_builder *with_packed_copy(int64_t k, int64_t n, uint32_t output_dtype, bool as_input) {
    lw_builder *builder = lw_new_builder();
    const lw_tensor x = ADD(builder, DENSE(LW_INT8, NULL, 3, 3), "x", .kind = INPUT);
    ADD(builder, DENSE(LW_INT8, counting, 3, 4), "source", .kind = CONSTANT);
    const lw_tensor w =
        ADD(builder, DENSE(LW_INT8, NULL, k, n), "w", .kind = CONSTANT, .packed_from = "source");
    const lw_tensor y = ADD(builder, DENSE(output_dtype, NULL, ANY, ANY), "y", .kind = OUTPUT);
    const lw_gemm_command gemm = as_input ? lw_make_gemm(&w, &x, NULL, &y) : lw_make_gemm(&x, &w, NULL, &y);
    APPEND(builder, gemm);
    return builder;
}

Test(declaring, what_only_building_can_refuse) {
    expect_unbuildable(with_packed_copy(3, 4, LW_INT32, true), LW_INVALID,
                       "'w': it is yet to be packed, but is the input of command 0");
    expect_unbuildable(with_packed_copy(3, 5, LW_INT32, false), LW_INVALID,
                       "'w': its dtype and sizes must be those of its packed_from");
    expect_unbuildable(with_packed_copy(3, 4, LW_INT64, false), LW_INVALID,
                       "command 0: gemm: output.dtype is int64");

    lw_builder *builder = lw_new_builder();
    lw_tensor rows = DENSE(LW_INT8, NULL, 3, 4), fewer = DENSE(LW_INT8, NULL, 2, 6);
    rows.quant.scheme = fewer.quant.scheme = LW_QUANT_PER_ROW;
    ADD(builder, rows, "rows", .kind = INPUT, .flags = LW_TENSOR_DYNAMIC_SCALES);
    ADD(builder, fewer, "fewer", .alias_of = "rows", .flags = LW_TENSOR_DYNAMIC_SCALES);
    expect_unbuildable(builder, LW_INVALID, "'fewer': it has 2 dynamic scales, but its root has 3");

    builder = lw_new_builder();
    const lw_tensor flat = ADD(builder, DENSE(LW_INT8, NULL, 2, 2), "flat", .kind = INPUT);
    const lw_tensor y = ADD(builder, DENSE(LW_INT32, NULL, ANY, 2, 2), "y", .kind = OUTPUT);
    const lw_conv_command conv = lw_make_conv(&flat, &flat, NULL, &y);
    APPEND(builder, conv);
    expect_unbuildable(builder, LW_INVALID, "it does not follow from the inputs of command 0 (conv)");

    builder = lw_new_builder();
    const lw_gemm_command bare = lw_make_gemm(NULL, NULL, NULL, NULL);
    APPEND(builder, bare);
    expect_unbuildable(builder, LW_INVALID, "program: command 0: gemm: input.dtype is 0 (absent)");

    builder = lw_new_builder();
    ADD(builder, DENSE(LW_INT8, NULL, 1LL << 48), "a", .kind = INPUT);
    ADD(builder, DENSE(LW_INT8, NULL, 1), "b", .kind = INPUT);
    expect_unbuildable(builder, LW_UNSUPPORTED, "program: plan: the plan takes more than the limit");
}
