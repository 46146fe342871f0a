/* Facts, kinds of step, and constraints. */
#include "tests/abi/descriptors/common.h"

static float memory[512], elsewhere[512];

Test(facts, numbers) {
    lw_tensor_facts facts;
    lw_tensor tensor = DENSE(LW_FP32, NULL, 2, 1, 4, 3);
    OK(lw_query_tensor(&tensor, &facts, &error));
    CHECK(facts.elements == 24 && facts.bytes == 96 && facts.alignment_floor == 4);
    CHECK(facts.flags == (LW_FACT_DENSE | LW_FACT_ELEMENT_STRIDES) &&
          memcmp(facts.strides, SIZES(12, 12, 3, 1), 32) == 0);
    tensor = laid_out(tensor, "NHWC8", NULL);
    tensor.storage.nbytes = 0;
    OK(lw_query_tensor(&tensor, &facts, &error));
    CHECK(facts.elements == 24 && facts.bytes == 256 &&
          facts.flags == (LW_FACT_PADDED | LW_FACT_ELEMENT_STRIDES));
    tensor = lw_strided(LW_INT16, NULL, 1, SIZES(3), SIZES(-5));
    OK(lw_query_tensor(&tensor, &facts, &error));
    CHECK(facts.bytes == 12 && facts.flags == 0);
    CHECK(strcmp(lw_dtype_c_name(LW_BF16), "uint16_t") == 0 &&
          strcmp(lw_dtype_c_name(LW_FP64), "double") == 0);
    for (uint32_t dtype = 0; dtype < 300; dtype++)
        CHECK(!lw_dtype_c_name(dtype) == !lw_dtype_name(dtype));
}

Test(facts, text) {
    lw_tensor tensor = tagged(DENSE(LW_INT8, NULL, 4, 4, 3), "HWC");
    lw_set_scale(&tensor, 0.5F, 3);
    const char *line = "int8[H=4, W=4, C=3] dense, scale 0.5, zero point 3, 48 bytes";
    CHECK(prints_as(&tensor, line));
    OK(lw_format_tensor(&tensor, (char *)&out, strlen(line) + 1, &error));
    REFUSED(lw_format_tensor(&tensor, (char *)&out, strlen(line), &error), LW_NO_MEMORY, "needs 61 bytes");
    tensor = laid_out(DENSE(LW_BF16, NULL, 3, 3, 2), "SIMA", SIZES(2, 2, 0));
    CHECK(prints_as(
        &tensor,
        "bf16[H=3, W=3, C=2] tiles [2, 2, 2] in order [2, 0, 1], byte planes, aligned to 16, 64 bytes"));
    tensor.dtype = 77;
    REFUSED(lw_format_tensor(&tensor, (char *)&out, sizeof out, &error), LW_INVALID, "dtype is 77");
}

static bool step_is(lw_tensor from, lw_tensor to, uint32_t kind, uint64_t read, uint64_t written) {
    lw_step step;
    OK(lw_query_step(&from, &to, &step, &error));
    return step.kind == kind && step.bytes_read == read && step.bytes_written == written;
}

Test(steps, kinds_and_bytes) {
    const lw_tensor from = DENSE(LW_FP32, memory, 1, 2, 5, 4), narrow = DENSE(LW_FP32, memory, 1, 2, 5, 3);
    CHECK(step_is(from, tagged(from, "NHWC"), LW_STEP_REINTERPRET, 0, 0));
    CHECK(step_is(from, laid_out(from, "NC4HW4", NULL), LW_STEP_REINTERPRET, 0, 0));
    CHECK(step_is(from, DENSE(LW_FP32, NULL, 10, 4), LW_STEP_VIEW, 0, 0));
    CHECK(step_is(from, DENSE(LW_FP32, memory + 4, 3, 4), LW_STEP_VIEW, 0, 0));
    CHECK(step_is(from, placed(from, elsewhere), LW_STEP_PACK, 160, 160));
    CHECK(step_is(from, laid_out(from, "NCHW", NULL), LW_STEP_PACK, 160, 160));
    CHECK(step_is(laid_out(from, "NCHW", NULL), DENSE(LW_FP32, NULL, 40), LW_STEP_PACK, 160, 160));
    CHECK(step_is(narrow, laid_out(narrow, "NHWC4", NULL), LW_STEP_PACK, 120, 160));
    CHECK(step_is(narrow, laid_out(narrow, "HCWNC8", NULL), LW_STEP_PACK, 120, 320));
    CHECK(step_is(from, DENSE(LW_BF16, NULL, 1, 2, 5, 4), LW_STEP_CONVERT, 160, 80));
    lw_tensor other = from;
    other.storage.addr_space = LW_SPACE_PHYS;
    CHECK(step_is(from, other, LW_STEP_TRANSFER, 160, 160));

    lw_tensor first = DENSE(LW_INT8, memory, 4, 4), second = first;
    lw_set_scale(&first, 0.5F, 1);
    lw_set_scale(&second, 0.5F, 2);
    CHECK(step_is(first, second, LW_STEP_CONVERT, 16, 16));
    lw_set_axis_scales(&first, 0, elsewhere, NULL);
    lw_set_axis_scales(&second, 1, elsewhere, NULL);
    CHECK(step_is(first, second, LW_STEP_CONVERT, 16, 16));
    second = first;
    lw_set_packed(&second, NULL, 200);
    CHECK(step_is(first, second, LW_STEP_PACK, 16, 200));

    /* Interleaved with the source, but none of its elements. */
    const lw_tensor even = lw_strided(LW_FP32, memory, 1, SIZES(8), SIZES(8)),
                    odd = lw_strided(LW_FP32, memory + 1, 1, SIZES(2), SIZES(8));
    REFUSED(lw_query_step(&even, &odd, (lw_step *)&out, &error), LW_INVALID, "is no view");
}

static uint32_t broken_by(lw_tensor tensor, lw_constraint constraint, const char *text) {
    uint32_t broken = 0;
    EXPECT_FAILURE(lw_check_constraint(&tensor, &constraint, &broken, &error), error, LW_UNSUPPORTED, text);
    return broken;
}

Test(constraints, name_each_broken_rule) {
    const lw_constraint engine = {.dtypes = {ORDER(LW_INT8, LW_UINT8), 2},
                                  .quant_schemes = {ORDER(LW_QUANT_PER_TENSOR), 1},
                                  .addr_spaces = {ORDER(LW_SPACE_BUS), 1},
                                  .layout = "NHWC4",
                                  .sizes = SIZES(1, LW_ANY_SIZE, LW_ANY_SIZE, 3),
                                  .rank = 4,
                                  .alignment_bytes = 64};
    lw_tensor good = laid_out(DENSE(LW_INT8, NULL, 1, 6, 7, 3), "NHWC4", NULL), bad;
    uint32_t broken = 99;
    lw_set_scale(&good, 1, 0);
    good.storage.addr = 0x1000;
    OK(lw_check_constraint(&good, &engine, &broken, &error));
    CHECK(broken == 0);
    OK(lw_check_constraint(&good, &(lw_constraint){.rank = 0}, NULL, NULL));

    bad = good, bad.dtype = LW_INT16;
    CHECK(broken_by(laid_out(bad, "NHWC4", NULL), engine, "dtype is int16, but must be int8 or uint8") ==
          LW_BROKE_DTYPE);
    bad = good, bad.logical.sizes[3] = 2;
    CHECK(broken_by(bad, engine, "sizes[3] is 2, but must be 3") == LW_BROKE_SIZES);
    CHECK(broken_by(laid_out(good, "NCHW", NULL), engine, "layout NHWC4") == LW_BROKE_LAYOUT);
    bad = good, bad.physical.strided.rank = 0, bad.storage.nbytes--;
    CHECK(broken_by(bad, engine, "with its padding") == LW_BROKE_LAYOUT);
    bad = good, bad.storage.nbytes += 8, bad.storage.storage_offset_bytes = 8;
    CHECK(broken_by(bad, engine, "0x1008") == LW_BROKE_ALIGNMENT);
    bad = good, bad.storage.addr_space = LW_SPACE_PHYS;
    CHECK(broken_by(bad, engine, "is physical, but must be bus") == LW_BROKE_ADDR_SPACE);
    bad.quant.scheme = LW_QUANT_NONE;
    CHECK(broken_by(bad, engine, "is none, but must be per tensor") ==
          (LW_BROKE_QUANT | LW_BROKE_ADDR_SPACE));
    CHECK(broken_by(good, (lw_constraint){.sizes = SIZES(1, 6), .rank = 2}, "rank is 4") ==
          (LW_BROKE_RANK | LW_BROKE_SIZES));
    CHECK(broken_by(good, (lw_constraint){.sizes = SIZES(0)}, "must be 0") & LW_BROKE_RANK);

    const lw_constraint malformed[] = {{.rank = 9},
                                       {.alignment_bytes = 3},
                                       {.layout = "XYZ"},
                                       {.dtypes = {NULL, 1}},
                                       {.dtypes = {ORDER(99), 1}},
                                       {.reserved = {1}},
                                       {.sizes = SIZES(-2), .rank = 1}};
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        REFUSED(lw_check_constraint(&good, &malformed[i], &out.dtype, &error), LW_INVALID, "constraint");
}

Test(facts, text_of_padding_blocks_and_scales_in_memory) {
    lw_tensor tensor = laid_out(DENSE(LW_INT8, NULL, 1, 2, 2, 3), "NHWC4", NULL);
    lw_set_row_scales(&tensor, elsewhere, NULL);
    CHECK(prints_as(&tensor, "int8[N=1, H=2, W=2, C=3] byte strides [16, 8, 4, 1], padded to [1, 2, 2, 4], "
                             "scales per row, 16 bytes"));
    CHECK(broken_by(tensor, (lw_constraint){.quant_schemes = {ORDER(LW_QUANT_PER_AXIS), 1}},
                    "is per row, but must be per axis") == LW_BROKE_QUANT);
    tensor = DENSE(LW_UINT8, NULL, 3);
    tensor.physical_kind = LW_TILED;
    tensor.physical.tiled = (lw_tiled_view){.rank = 1, .inner_block = {2}};
    tensor.flags = LW_INVERSE_SCALE;
    tensor.storage.addr_space = LW_SPACE_PHYS;
    lw_set_dynamic_scale(&tensor, elsewhere, NULL);
    CHECK(tensor.quant.scale_addr == (uintptr_t)elsewhere && tensor.quant.zero_point_addr == 0);
    CHECK(prints_as(
        &tensor,
        "uint8[3] tiles [3], inner blocks [2], one inverse scale in memory, 4 bytes of physical memory"));
}

Test(steps, of_quantized_packed_empty_and_unevenly_blocked_tensors) {
    lw_tensor from = DENSE(LW_INT8, memory, 4, 4), to = from;
    lw_set_axis_scales(&from, 0, elsewhere, NULL);
    CHECK(step_is(from, to, LW_STEP_CONVERT, 16, 16));
    lw_set_axis_scales(&to, 0, elsewhere, (const int32_t *)elsewhere + 4);
    CHECK(step_is(from, to, LW_STEP_CONVERT, 16, 16));
    OK(lw_slice(&from, 0, 1, 2, 1, &to, &error));
    CHECK(step_is(from, to, LW_STEP_VIEW, 0, 0));
    lw_set_packed(&from, memory, 200);
    CHECK(step_is(from, from, LW_STEP_REINTERPRET, 0, 0));
    to = from, to.storage.nbytes = 256;
    CHECK(step_is(from, to, LW_STEP_PACK, 200, 256));

    CHECK(step_is(DENSE(LW_FP32, memory, 4, 4), DENSE(LW_FP32, memory, 0, 4), LW_STEP_VIEW, 0, 0));
    CHECK(step_is(DENSE(LW_FP32, memory, 0, 4), DENSE(LW_FP32, NULL, 0, 4), LW_STEP_REINTERPRET, 0, 0));
    CHECK(step_is(DENSE(LW_FP32, memory, 4, 4), DENSE(LW_FP32, memory + 15, 2, 8), LW_STEP_PACK, 64, 64));

    /* Each tile of three takes two blocks of two. */
    from = to = DENSE(LW_INT8, NULL, 6);
    to.physical_kind = LW_TILED;
    to.physical.tiled = (lw_tiled_view){.rank = 1, .tile_sizes = {3}, .inner_block = {2}};
    to.storage.nbytes = 8;
    CHECK(step_is(to, from, LW_STEP_PACK, 6, 6));
}
