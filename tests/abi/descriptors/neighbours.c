/* VART's tensor information, and SiMa's packed descriptor. */
#include "tests/abi/descriptors/common.h"

Test(vart, stored_dimensions_both_ways) {
    static const struct {
        const char *layout;
        uint32_t rank;
        int64_t shape[6];
    } rows[] = {
        {"NHWC", 4, {2, 3, 17, 9}},
        {"NCHW", 4, {2, 9, 3, 17}},
        {"NHWC4", 4, {2, 3, 17, 12}},
        {"NHWC8", 4, {2, 3, 17, 16}},
        {"NC4HW4", 5, {2, 3, 3, 17, 4}},
        {"NC8HW8", 5, {2, 2, 3, 17, 8}},
        {"HCWNC4", 5, {3, 3, 17, 2, 4}},
        {"HCWNC8", 5, {3, 2, 17, 2, 8}},
        {"HCWNC16", 5, {3, 1, 17, 2, 16}},
        {"NHW16C4WC", 6, {2, 3, 2, 3, 16, 4}},
        {"NHW16WC4C", 6, {2, 3, 2, 16, 3, 4}},
        {"NH2HWC4C", 6, {2, 2, 2, 17, 3, 4}},
        {"NH2C4HWC", 6, {2, 2, 3, 2, 17, 4}},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const lw_tensor tensor = laid_out(DENSE(LW_FP32, NULL, 2, 3, 17, 9), rows[i].layout, NULL);
        lw_vart_info info;
        OK(lw_to_vart(&tensor, NULL, &info, &error));
        CHECK(strcmp(info.layout, rows[i].layout) == 0 && strcmp(info.dtype, "FLOAT32") == 0);
        CHECK(info.rank == rows[i].rank && memcmp(info.shape, rows[i].shape, sizeof rows[i].shape) == 0);
        CHECK(info.size_in_bytes == tensor.storage.nbytes && info.size * 4 == info.size_in_bytes);
        CHECK(info.strides[info.rank - 1] == 1 && info.strides[0] * info.shape[0] == (int64_t)info.size);
        lw_step step;
        OK(lw_from_vart(&info, tensor.logical.sizes, &out, &error));
        OK(lw_query_step(&tensor, &out, &step, &error));
        CHECK(step.kind == LW_STEP_REINTERPRET);
        OK(lw_from_vart(&info, NULL, &out, &error));
        CHECK(out.storage.nbytes == tensor.storage.nbytes);
    }
}

Test(vart, generic_orders_and_gaps) {
    const lw_vart_info given = {"INT16", "GENERIC", {2, 5, 3, 4}, {80, 16, 5, 1}, {0, 3, 1, 2}, .rank = 4};
    lw_vart_info back;
    OK(lw_from_vart(&given, NULL, &out, &error));
    CHECK(prints_as(&out, "int16[2, 3, 4, 5] byte strides [160, 10, 2, 32], 316 bytes"));
    OK(lw_to_vart(&out, NULL, &back, &error));
    CHECK(memcmp(&back, &given, offsetof(lw_vart_info, size)) == 0 && back.size == 120 &&
          back.size_in_bytes == 316);
    OK(lw_from_vart(&(lw_vart_info){"UINT8", "NCH", {2, 5, 3}, .rank = 3}, NULL, &out, &error));
    CHECK(prints_as(&out, "uint8[N=2, H=3, C=5] byte strides [15, 1, 3], 30 bytes"));

    /* Another spelling of NHWC4. */
    lw_tensor tiled = DENSE(LW_INT8, NULL, 2, 3, 4, 5);
    tiled.physical_kind = LW_TILED;
    tiled.physical.tiled = (lw_tiled_view){.rank = 4, .inner_block = {0, 0, 0, 4}};
    tiled.storage.nbytes = 192;
    OK(lw_to_vart(&tiled, NULL, &back, &error));
    CHECK(strcmp(back.layout, "NHWC4") == 0);
}

Test(vart, refusals) {
    const lw_vart_info good = {"INT8", "HCWNC4", {3, 2, 5, 1, 4}, .rank = 5};
    lw_vart_info bad = good, *info = (lw_vart_info *)&out;
    REFUSED(lw_from_vart(&good, SIZES(1, 3, 5, 3), &out, &error), LW_INVALID, "shape[1] is 2");
    bad.shape[4] = 8;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "info.shape[");
    bad = good, bad.rank = 4;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "stores 5 dimensions");
    bad = good, bad.strides[0] = 1000;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_UNSUPPORTED, "must be dense");
    bad = good, bad.size_in_bytes = 119;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "119 bytes");
    bad = good, bad.size = 7;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "size is 7");
    bad = good, memset(bad.layout, 'N', sizeof bad.layout);
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "zero byte");
    REFUSED(lw_from_vart(&(lw_vart_info){"UINT64", "NC", .rank = 2}, NULL, &out, &error), LW_UNSUPPORTED,
            "UINT64");
    REFUSED(lw_from_vart(&(lw_vart_info){"INT8", "SIMA", .rank = 2}, NULL, &out, &error), LW_UNSUPPORTED,
            "SIMA");
    REFUSED(lw_from_vart(&(lw_vart_info){"INT8", "GENERIC", .order = {1, 1}, .rank = 2}, NULL, &out, &error),
            LW_INVALID, "order[1]");

    lw_tensor tensor = DENSE(LW_FP64, NULL, 2, 3, 4, 5);
    REFUSED(lw_to_vart(&tensor, NULL, info, &error), LW_UNSUPPORTED, "fp64");
    tensor = DENSE(LW_INT16, NULL, 2, 3, 4, 5);
    REFUSED(lw_to_vart(&tensor, "NCHW", info, &error), LW_UNSUPPORTED, "in NCHW");
    REFUSED(lw_to_vart(&tensor, "NC4HW4", info, &error), LW_UNSUPPORTED, "layout NC4HW4");
    tensor = laid_out(tensor, "SIMA", NULL);
    REFUSED(lw_to_vart(&tensor, NULL, info, &error), LW_UNSUPPORTED, "none of VART's");
    tensor = lw_strided(LW_INT8, NULL, 1, SIZES(3), SIZES(-1));
    REFUSED(lw_to_vart(&tensor, NULL, info, &error), LW_UNSUPPORTED, "negative");
}

static void put(uint8_t *bytes, size_t offset, size_t width, uint64_t value) {
    for (size_t i = 0; i < width; i++)
        bytes[offset + i] = (uint8_t)(value >> 8 * i);
}

/* H, W, C = 3, 3, 2 of 16 bits, at an odd address. */
static uint8_t *sima_bytes(uint32_t kind, const int64_t *steps) {
    static uint8_t buffer[1 + LW_SIMA_BYTES];
    uint8_t *bytes = memset(buffer + 1, 0, LW_SIMA_BYTES);
    put(bytes, 0, 4, 1);
    put(bytes, 4, 4, kind);
    put(bytes, 8, 8, 0x123456789a);
    put(bytes, 16, 8, 64);
    put(bytes, 24, 4, 3);
    for (size_t axis = 0; axis < 3; axis++) {
        put(bytes, 28 + axis, 1, 3 + axis);
        put(bytes, 34 + 8 * axis, 8, axis < 2 ? 3 : 2);
        put(bytes, 82 + 8 * axis, 8, (uint64_t)steps[axis]);
    }
    put(bytes, 130, 4, kind ? 16 : 0);
    put(bytes, 134, 4, kind);
    return bytes;
}

Test(sima, bytes_both_ways) {
    static const char *const texts[] = {
        "bf16[H=3, W=3, C=2] byte strides [16, 4, 2], 44 bytes",
        "bf16[H=3, W=3, C=2] tiles [2, 2, 2] in order [2, 0, 1], byte planes, aligned to 16, 64 bytes"};
    uint8_t back[LW_SIMA_BYTES];
    for (uint32_t kind = 0; kind < 2; kind++) {
        const uint8_t *bytes = sima_bytes(kind, kind ? SIZES(2, 2, 2) : SIZES(16, 4, 2));
        OK(lw_from_sima(bytes, LW_BF16, &out, &error));
        CHECK(prints_as(&out, texts[kind]) && out.storage.addr == 0x123456789a);
        OK(lw_to_sima(&out, back, &error));
        CHECK(memcmp(back, bytes, sizeof back) == 0);
    }
    const uint32_t dtypes[] = {LW_INT8, LW_INT16, LW_INT32, LW_FP32, LW_FP16};
    for (uint32_t code = 0; code < 5; code++) {
        lw_tensor tensor = tagged(DENSE(dtypes[code], NULL, 2, 1, 1, 1, 1), "NCDHW");
        tensor.storage.addr = 0x100;
        OK(lw_slice(&tensor, 0, 1, 1, 1, &tensor, &error));
        OK(lw_to_sima(&tensor, back, &error));
        CHECK(back[0] == code && memcmp(back + 28, "\1\5\2\3\4", 5) == 0);
        CHECK(back[8] == lw_dtype_bytes(tensor.dtype) && back[16] == back[8]);
    }
}

Test(sima, refusals) {
    static const struct {
        size_t offset;
        uint8_t value;
        lw_status status;
        const char *text;
    } damage[] = {{0, 5, LW_UNSUPPORTED, "dtype is 5"},
                  {4, 2, LW_UNSUPPORTED, "layout_kind is 2"},
                  {16, 63, LW_INVALID, "63 bytes"},
                  {24, 7, LW_INVALID, "rank is 7"},
                  {29, 6, LW_INVALID, "semantics[1] is 6"},
                  {41, 0x80, LW_INVALID, "sizes[0]"},
                  {134, 0, LW_UNSUPPORTED, "COMPACT_CHANNELS"},
                  {134, 3, LW_UNSUPPORTED, "0x2"}};
    for (size_t i = 0; i < sizeof damage / sizeof *damage; i++) {
        uint8_t *bytes = sima_bytes(1, SIZES(2, 2, 2));
        bytes[damage[i].offset] = damage[i].value;
        REFUSED(lw_from_sima(bytes, LW_INT16, &out, &error), damage[i].status, damage[i].text);
    }
    REFUSED(lw_from_sima(sima_bytes(1, SIZES(2, 2, 2)), 0, &out, &error), LW_INVALID, "both INT16 and BF16");
    lw_tensor tensor = DENSE(LW_UINT8, NULL, 3);
    REFUSED(lw_to_sima(&tensor, &out, &error), LW_UNSUPPORTED, "uint8");
    tensor = DENSE(LW_INT8, NULL, 1, 1, 1, 1, 1, 1, 1);
    REFUSED(lw_to_sima(&tensor, &out, &error), LW_UNSUPPORTED, "rank is 7");
    tensor = laid_out(DENSE(LW_INT8, NULL, 1, 3, 3, 5), "NC4HW4", NULL);
    REFUSED(lw_to_sima(&tensor, &out, &error), LW_UNSUPPORTED, "FULL_TILES");
}

Test(sima, random_bytes_give_a_sound_tensor_or_a_refusal) {
    FOR_EACH_SEED (seed, 20000) {
        rng random = {seed};
        uint8_t *bytes = sima_bytes(seed % 2, SIZES(2, 2, 2));
        for (int i = 0; i < 3; i++)
            bytes[rng_between(&random, 0, LW_SIMA_BYTES - 1)] =
                (uint8_t)RNG_PICK(&random, 0, 1, 2, 5, 0x7f, 0x80, 0xff);
        lw_tensor_facts facts;
        if (lw_from_sima(bytes, LW_INT16, &out, NULL) == LW_OK) {
            OK(lw_query_tensor(&out, &facts, &error));
            CHECK(facts.bytes <= out.storage.nbytes);
        }
    }
}

Test(vart, one_whole_tile_is_generic) {
    lw_tensor tensor = DENSE(LW_INT8, NULL, 2, 3);
    tensor.physical_kind = LW_TILED;
    tensor.physical.tiled = (lw_tiled_view){.rank = 2};
    lw_vart_info info;
    OK(lw_to_vart(&tensor, NULL, &info, &error));
    CHECK(strcmp(info.layout, "GENERIC") == 0 && info.size_in_bytes == 6 &&
          memcmp(info.strides, SIZES(3, 1), 16) == 0);
}
