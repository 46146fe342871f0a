/* Inference for each kind of operation, and what the builder refuses. */
#include "common.h"

enum { ANY = LW_ANY_SIZE, INPUT = LW_TENSOR_INPUT, OUTPUT = LW_TENSOR_OUTPUT, CONSTANT = LW_TENSOR_CONSTANT };

static const int8_t zeros[512];

static void expect_sizes(const loaded *program, const char *name, size_t rank, const int64_t *sizes) {
    const lw_strided_view found = info_of(program, name).tensor.logical;
    cr_expect(found.rank == rank && memcmp(found.sizes, sizes, rank * sizeof *sizes) == 0, "%s", name);
}

Test(inference, follows_tags_windows_and_broadcasts) {
    lw_builder *builder = lw_new_builder();
    int64_t height;
    must(lw_add_symbol(builder, "height", 8, &height, &said));
    lw_tensor planar = DENSE(LW_INT8, NULL, 1, 2, height, 9), open = DENSE(LW_INT8, NULL, ANY, ANY, ANY, ANY);
    lw_set_axes(&planar, "NCHW");
    open = scaled(open, 1, 0);
    const lw_tensor x = ADD(builder, planar, "x", .kind = INPUT);
    const lw_tensor w = ADD(builder, DENSE(LW_INT8, zeros, 5, 3, 2, 2), "w", .kind = CONSTANT);
    const lw_tensor row = ADD(builder, DENSE(LW_INT8, zeros, 5), "row", .kind = CONSTANT);
    const lw_tensor down = ADD(builder, open, "down"), up = ADD(builder, open, "up"),
                    sum = ADD(builder, open, "sum");
    const lw_tensor fused = ADD(builder, open, "fused"), mean = ADD(builder, open, "mean", .kind = OUTPUT);
    lw_fused_conv_command conv = {.conv = lw_make_conv(&x, &w, NULL, &down)};
    conv.conv.stride[0] = conv.conv.dilation[1] = 2;
    conv.conv.pad_after[0] = 1;
    APPEND(builder, conv);
    conv.conv.output = fused;
    conv.fusion.residual = down;
    APPEND(builder, conv);
    lw_transposed_conv_command transposed = lw_make_transposed_conv(&x, &w, NULL, &up);
    transposed.conv.stride[0] = 2;
    transposed.output_padding[0] = 1;
    const lw_binary_command add = lw_make_binary(LW_BINARY_ADD, &row, &up, &sum);
    const lw_pool_command pool = lw_make_pool(LW_POOL_AVERAGE, &sum, &mean);
    APPEND(builder, transposed);
    APPEND(builder, add);
    APPEND(builder, pool);
    loaded first = finish(builder), bound = rebind(&first, "height", 13);
    expect_sizes(&first, "fused", SIZES(1, 4, 7, 5));
    expect_sizes(&bound, "fused", SIZES(1, 6, 7, 5));
    expect_sizes(&bound, "sum", SIZES(1, 28, 10, 5));
    expect_sizes(&bound, "mean", SIZES(1, 1, 1, 5));
    cr_expect_eq(info_of(&bound, "x").tensor.logical.strides_bytes[1], 13 * 9);
    must(lw_run_program(NULL, &bound.program, &said));
    unload(&first);
    unload(&bound);
}

static lw_builder *declare_halving(bool same_padded) {
    lw_builder *builder = lw_new_builder();
    int64_t width;
    must(lw_add_symbol(builder, "width", 4, &width, &said));
    const lw_tensor open = DENSE(LW_INT8, NULL, 1, ANY, 1);
    const lw_tensor x = ADD(builder, DENSE(LW_INT8, NULL, 1, width, 1), "x", .kind = INPUT);
    const lw_tensor w = ADD(builder, DENSE(LW_INT8, ((int8_t[]){1, 2, 3}), 1, 3, 1), "w", .kind = CONSTANT);
    const lw_tensor sums = ADD(builder, scaled(open, 1, 0), "sums", .kind = OUTPUT);
    const lw_tensor most = ADD(builder, open, "most", .kind = OUTPUT);
    lw_conv_command conv = lw_make_conv(&x, &w, NULL, &sums);
    lw_pool_command pool = lw_make_pool(LW_POOL_MAX, &x, &most);
    conv.stride[0] = pool.stride[0] = 2;
    conv.pad_after[0] = pool.pad_after[0] = !same_padded;
    pool.window[0] = 3;
    must((same_padded ? lw_add_same_padded : lw_add_command)(builder, &conv, sizeof conv, &said));
    must((same_padded ? lw_add_same_padded : lw_add_command)(builder, &pool, sizeof pool, &said));
    const lw_convert_command copy = lw_make_convert(&x, &most);
    EXPECT_FAILURE(lw_add_same_padded(builder, &copy, sizeof copy, &said), said, LW_INVALID,
                   "only CONV and POOL");
    return builder;
}

Test(inference, works_out_same_padding_for_each_size) {
    loaded even = finish(declare_halving(true)), odd = rebind(&even, "width", 5),
           fixed = finish(declare_halving(false));
    memcpy(data_of(&even, "x"), (int8_t[]){1, 2, 3, 4}, 4);
    memcpy(data_of(&odd, "x"), (int8_t[]){1, 2, 3, 4, 5}, 5);
    must(lw_run_program(NULL, &even.program, &said));
    must(lw_run_program(NULL, &odd.program, &said));
    expect_sizes(&odd, "sums", SIZES(1, 3, 1));
    cr_expect_arr_eq(data_of(&even, "sums"), ((int8_t[]){14, 11}), 2);
    cr_expect_arr_eq(data_of(&odd, "sums"), ((int8_t[]){8, 20, 14}), 3);
    cr_expect_arr_eq(data_of(&odd, "most"), ((int8_t[]){2, 4, 5}), 3);
    int equal = 1;
    must(lw_programs_equal(&even.program, &fixed.program, &equal, &said));
    cr_expect(!equal, "they differ once they are bound");
    unload(&even);
    unload(&odd);
    unload(&fixed);
}

Test(inference, binds_numbered_symbols_with_their_first) {
    static const char *const names[] = {"n", "n#2", "n#two", "n2"};
    lw_builder *builder = lw_new_builder();
    int64_t sizes[4];
    for (size_t i = 0; i < 4; i++)
        must(lw_add_symbol(builder, names[i], 1, &sizes[i], &said));
    ADD(builder, lw_dense(LW_INT8, NULL, 4, sizes), "x", .kind = INPUT);
    ADD(builder, DENSE(LW_INT8, NULL, ANY, ANY, 1, 1), "view", .kind = OUTPUT, .alias_of = "x");
    loaded first = finish(builder), both = rebind(&first, "n", 3), one = rebind(&both, "n#2", 5);
    expect_sizes(&both, "x", SIZES(3, 3, 1, 1));
    expect_sizes(&one, "view", SIZES(3, 5, 1, 1));
    unload(&first);
    unload(&both);
    unload(&one);
}

/* Two commands write the halves of each row. The first is stored with its open axis innermost. */
Test(inference, keeps_the_gaps_of_slices_and_the_order_of_axes) {
    lw_builder *builder = lw_new_builder();
    int64_t rows;
    must(lw_add_symbol(builder, "rows", 1, &rows, &said));
    const lw_tensor x =
        ADD(builder, lw_strided(LW_INT8, NULL, SIZES(rows, 2), (int64_t[]){1, 2}), "x", .kind = INPUT);
    ADD(builder, DENSE(LW_INT8, NULL, rows, 4), "both", .kind = OUTPUT);
    lw_tensor half = lw_strided(LW_INT8, NULL, SIZES(ANY, 2), (int64_t[]){4, 1});
    const lw_tensor left = ADD(builder, half, "left", .alias_of = "both");
    half.storage.storage_offset_bytes = 2;
    const lw_tensor right = ADD(builder, half, "right", .alias_of = "both");
    append_copy(builder, &x, &left);
    append_copy(builder, &x, &right);
    loaded first = finish(builder), bound = rebind(&first, "rows", 3);
    memcpy(data_of(&bound, "x"), "abcABC", 6);
    must(lw_run_program(NULL, &bound.program, &said));
    cr_expect(memcmp(data_of(&bound, "both"), "aAaAbBbBcCcC", 12) == 0);
    unload(&first);
    unload(&bound);
}

Test(inference, plans_dynamic_scales_and_numbers_several_outputs) {
    lw_builder *builder = lw_new_builder();
    int64_t rows;
    must(lw_add_symbol(builder, "rows", 1, &rows, &said));
    lw_tensor bytes = DENSE(LW_UINT8, NULL, ANY, ANY);
    bytes.quant.scheme = LW_QUANT_PER_ROW;
    const lw_tensor x = ADD(builder, DENSE(LW_FP32, NULL, rows, 3), "x", .kind = INPUT);
    const lw_tensor q =
        ADD(builder, bytes, "q", .flags = LW_TENSOR_DYNAMIC_SCALES | LW_TENSOR_DYNAMIC_ZERO_POINTS);
    const lw_dynamic_quantize_command quantize = lw_make_dynamic_quantize(&x, &q);
    static lw_detessdequant_command lists = {
        {LW_ABI_VERSION, LW_OP_DETESSDEQUANT, 0, 2, 2, {0}}, .inputs.count = 2, .outputs.count = 2};
    lists.inputs.tensors[0] = ADD(builder, scaled(DENSE(LW_INT8, zeros, 1), 2, -4), "k", .kind = CONSTANT);
    lists.inputs.tensors[1] = q;
    lists.outputs.tensors[0] = ADD(builder, DENSE(LW_FP32, NULL, ANY), "eight", .kind = OUTPUT);
    lists.outputs.tensors[1] = ADD(builder, DENSE(LW_FP32, NULL, ANY, ANY), "y", .kind = OUTPUT);
    APPEND(builder, quantize);
    APPEND(builder, lists);
    loaded first = finish(builder), bound = rebind(&first, "rows", 2);
    const float values[] = {0, 255, 17, -110, 400, 2};
    memcpy(data_of(&bound, "x"), values, sizeof values);
    must(lw_run_program(NULL, &bound.program, &said));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        cr_expect_eq(((const float *)data_of(&bound, "y"))[i], values[i]);
    cr_expect_eq(*(const float *)data_of(&bound, "eight"), 8);
    cr_expect(info_of(&bound, "y").producer == 1 && info_of(&bound, "y").output_index == 1);
    unload(&first);
    unload(&bound);
}

Test(inference, preprocessing_follows_the_batch) {
    lw_builder *builder = lw_new_builder();
    const lw_tensor frames = ADD(builder, DENSE(LW_UINT8, NULL, 2, 8, 8, 3), "frames", .kind = INPUT);
    const lw_tensor small = ADD(builder, DENSE(LW_UINT8, NULL, ANY, 4, 4, 3), "small", .kind = OUTPUT);
    const lw_preproc_command command = lw_make_preproc(&frames, &small);
    APPEND(builder, command);
    loaded made = finish(builder);
    memset(data_of(&made, "frames"), 77, 2 * 8 * 8 * 3);
    must(lw_run_program(NULL, &made.program, &said));
    cr_expect_eq(((const uint8_t *)data_of(&made, "small"))[2 * 4 * 4 * 3 - 1], 77);
    unload(&made);
}

/* Each command adds two earlier tensors, so a plan that lets live ones meet changes a sum. */
Test(building, random_graphs_keep_their_values) {
    enum { NODES = 30, WIDTH = 5 };
    FOR_EACH_SEED (seed, 100) {
        rng random = {seed};
        lw_builder *builder = lw_new_builder();
        lw_tensor nodes[NODES];
        int wanted[NODES];
        char names[NODES][2] = {0};
        for (int i = 0; i < NODES; i++) {
            names[i][0] = (char)('A' + i);
            nodes[i] = ADD(builder, DENSE(LW_INT8, NULL, WIDTH), names[i],
                           .alignment = (uint32_t)RNG_PICK(&random, 0, 4),
                           .memory = rng_chance(&random, 20) ? "SRAM" : NULL,
                           .kind = i < 3                     ? INPUT
                                   : rng_chance(&random, 20) ? OUTPUT
                                                             : LW_TENSOR_SCRATCH);
            wanted[i] = 2 * i - 1;
            if (i < 3)
                continue;
            const int64_t a = rng_between(&random, 0, i - 1), b = rng_between(&random, 0, i - 1);
            const lw_binary_command add = lw_make_binary(LW_BINARY_ADD, &nodes[a], &nodes[b], &nodes[i]);
            APPEND(builder, add);
            const int sum = wanted[a] + wanted[b];
            wanted[i] = sum > 127 ? 127 : sum < -128 ? -128 : sum;
        }
        loaded made = finish(builder);
        for (int i = 0; i < 3; i++)
            memset(data_of(&made, names[i]), wanted[i], WIDTH);
        must(lw_run_program(NULL, &made.program, &said));
        for (int i = 0; i < NODES; i++)
            for (int k = 0; k < WIDTH && info_of(&made, names[i]).kind == OUTPUT; k++)
                if (((const int8_t *)data_of(&made, names[i]))[k] != wanted[i])
                    cr_assert_fail("seed %llu, tensor %s", (unsigned long long)seed, names[i]);
        unload(&made);
    }
}

static lw_builder *with_input(lw_tensor *x) {
    lw_builder *builder = lw_new_builder();
    *x = ADD(builder, scaled(DENSE(LW_INT8, NULL, 2, 4), 1, 0), "x", .kind = INPUT);
    return builder;
}

static void expect_unbuildable(lw_builder *builder, const char *text) {
    void *file = NULL;
    size_t bytes;
    EXPECT_FAILURE(lw_build_program(NULL, builder, &file, &bytes, &said), said, LW_INVALID, text);
    cr_expect(file == NULL);
    lw_free_builder(builder);
}

static void expect_bad_gemm(lw_tensor weights, lw_tensor output, const char *text) {
    lw_tensor x;
    lw_builder *builder = with_input(&x);
    const lw_tensor w = ADD(builder, weights, "w", .kind = CONSTANT),
                    y = ADD(builder, output, "y", .kind = OUTPUT);
    const lw_gemm_command gemm = lw_make_gemm(&x, &w, NULL, &y);
    APPEND(builder, gemm);
    expect_unbuildable(builder, text);
}

Test(building, a_mismatch_or_missing_quantization_names_the_tensor) {
    const lw_tensor weights = DENSE(LW_INT8, zeros, 4, 3);
    expect_bad_gemm(
        DENSE(LW_INT8, zeros, 5, 3), DENSE(LW_INT32, NULL, ANY, ANY),
        "command 0: gemm: weights.sizes[0] is 5, but the input's K is 4; input 'x', weights 'w', output 'y'");
    expect_bad_gemm(weights, DENSE(LW_INT32, NULL, ANY, 7), "command 0: gemm: output.sizes[1] is 7");
    expect_bad_gemm(weights, DENSE(LW_INT32, NULL, ANY, ANY, ANY), "tensor 'y': sizes[0] is LW_ANY_SIZE");
    expect_bad_gemm(weights, DENSE(LW_INT8, NULL, ANY, ANY), "command 0: gemm: output.quant");
}

Test(building, long_names_share_the_room_after_the_cause) {
    char weights_name[201] = "", output_name[201] = "";
    lw_tensor x;
    lw_builder *builder = with_input(&x);
    const lw_tensor w = ADD(builder, DENSE(LW_INT8, zeros, 5, 3), memset(weights_name, 'w', 200),
                            .kind = CONSTANT),
                    y = ADD(builder, DENSE(LW_INT32, NULL, ANY, ANY), memset(output_name, 'y', 200),
                            .kind = OUTPUT);
    const lw_gemm_command gemm = lw_make_gemm(&x, &w, NULL, &y);
    APPEND(builder, gemm);
    expect_unbuildable(builder, "K is 4; input 'x', weights 'wwwwwwww");
    cr_expect(strstr(said.message, "w...w") && strstr(said.message, "w', output 'y") &&
              strstr(said.message, "y...y"));
    cr_expect_str_eq(said.message + strlen(said.message) - 2, "y'");
}

Test(building, refuses_what_cannot_run) {
    lw_tensor x;
    lw_builder *builder = with_input(&x);
    const lw_tensor unwritten = ADD(builder, x, "unwritten");
    append_copy(builder, &unwritten, &x);
    expect_unbuildable(builder, "'unwritten': command 0 reads it, but nothing has written it");
    ADD(builder = with_input(&x), DENSE(LW_INT8, NULL, 1), "y", .kind = OUTPUT);
    expect_unbuildable(builder, "'y': it is an output, but no command writes it");
    ADD(builder = with_input(&x), DENSE(LW_INT8, NULL, 9), "wide", .alias_of = "x");
    expect_unbuildable(builder, "'wide': it reaches byte 9, but is an alias of the 8 bytes of 'x'");
    ADD(builder = with_input(&x), DENSE(LW_INT8, NULL, ANY, 3), "odd", .alias_of = "x");
    expect_unbuildable(builder, "'odd': sizes[0] is LW_ANY_SIZE");
    ADD(builder = with_input(&x), DENSE(LW_INT8, NULL, 1), "a", .alias_of = "x",
        .flags = LW_TENSOR_FIXED_OFFSET);
    ADD(builder, x, "b", .alias_of = "a", .flags = LW_TENSOR_FIXED_OFFSET, .offset = 8);
    expect_unbuildable(builder, "'b': plan: it is fixed at 8");
}

Test(building, refuses_bad_declarations_and_goes_on) {
    lw_tensor x;
    lw_builder *builder = with_input(&x);
    const lw_tensor plain = DENSE(LW_INT8, NULL, 2, 4),
                    k = ADD(builder, DENSE(LW_INT8, zeros, 2, 4), "k", .kind = CONSTANT);
    lw_tensor without_scales = plain, negative_scales = plain;
    lw_set_axis_scales(&without_scales, 0, NULL, NULL);
    lw_set_axis_scales(&negative_scales, 0, (float[]){1, -1}, NULL);
    char long_name[300] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    const struct {
        lw_tensor_spec spec;
        const char *text;
    } cases[] = {
        {{plain, .name = NULL}, "name is NULL"},
        {{plain, .name = "x"}, "'x': another tensor has that name"},
        {{plain, "t", .kind = 5}, "'t': kind is 5"},
        {{plain, long_name, .alignment = 3}, "n...nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn': alignment is 3"},
        {{plain, "t", .alias_of = "t"}, "names no earlier tensor"},
        {{plain, "t", .alias_of = "k"}, "only a constant is an alias of a constant"},
        {{plain, "t", .alias_of = "x", .memory = "SRAM"}, "its memory must be that of 'x'"},
        {{plain, "t", .packed_from = "x", .kind = CONSTANT}, "packed_from needs two constants"},
        {{plain, "t", .kind = CONSTANT}, "storage.addr is 0"},
        {{k, "t", .kind = CONSTANT}, "is that of a handle"},
        {{plain, "t", .flags = LW_TENSOR_DYNAMIC_SCALES}, "dynamic quantization needs"},
        {{without_scales, .name = "t"}, "'t': its scales are missing"},
        {{negative_scales, .name = "t"}, "scale_addr[1] is -1"},
        {{DENSE(LW_INT8, NULL, -2), .name = "t"}, "no size and no symbol"},
        {{DENSE(LW_INT8, zeros, ANY), "t", .kind = CONSTANT}, "its sizes cannot be open"},
        {{DENSE(77, NULL, 1), .name = "t"}, "'t': tensor.dtype is 77"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_FAILURE(lw_add_tensor(builder, &cases[i].spec, NULL, &said), said, LW_INVALID, cases[i].text);
    lw_convert_command copy = lw_make_convert(&plain, &x);
    EXPECT_FAILURE(lw_add_command(builder, &copy, sizeof copy, &said), said, LW_INVALID,
                   "input is no handle");
    copy = lw_make_convert(&x, &k);
    EXPECT_FAILURE(lw_add_command(builder, &copy, sizeof copy, &said), said, LW_INVALID,
                   "'k': it is constant");
    copy.input.quant.scale = 2;
    EXPECT_FAILURE(lw_add_command(builder, &copy, sizeof copy, &said), said, LW_INVALID,
                   "'x': input differs from its handle");
    copy.header.op_type = 999;
    EXPECT_FAILURE(lw_add_command(builder, &copy, sizeof copy, &said), said, LW_UNSUPPORTED, "999");
    loaded made = finish(builder);
    cr_expect(made.program.tensor_count == 2 && made.program.command_count == 0 &&
              made.program.memory_count == 1);
    unload(&made);
}
