/* Every named layout against its own index formula, through real conversions. */
#include "tests/abi/descriptors/common.h"

enum { MOST = 1 << 16 };

typedef struct point {
    int64_t n, h, w, c;
} point;

static int64_t up(int64_t size, int64_t block) {
    return (size + block - 1) / block;
}

static int64_t nchw(point x, point s, int64_t b) {
    return (((x.n * up(s.c, b) + x.c / b) * s.h + x.h) * s.w + x.w) * b + x.c % b;
}

static int64_t nhwc(point x, point s, int64_t b) {
    return ((x.n * s.h + x.h) * s.w + x.w) * up(s.c, b) * b + x.c;
}

static int64_t hcwnc(point x, point s, int64_t b) {
    return (((x.h * up(s.c, b) + x.c / b) * s.w + x.w) * s.n + x.n) * b + x.c % b;
}

static int64_t nhw16c4wc(point x, point s, int64_t b) {
    return ((((x.n * s.h + x.h) * up(s.w, 16) + x.w / 16) * up(s.c, b) + x.c / b) * 16 + x.w % 16) * b +
           x.c % b;
}

static int64_t nhw16wc4c(point x, point s, int64_t b) {
    return ((((x.n * s.h + x.h) * up(s.w, 16) + x.w / 16) * 16 + x.w % 16) * up(s.c, b) + x.c / b) * b +
           x.c % b;
}

static int64_t nh2hwc4c(point x, point s, int64_t b) {
    return ((((x.n * up(s.h, 2) + x.h / 2) * 2 + x.h % 2) * s.w + x.w) * up(s.c, b) + x.c / b) * b + x.c % b;
}

static int64_t nh2c4hwc(point x, point s, int64_t b) {
    return ((((x.n * up(s.h, 2) + x.h / 2) * up(s.c, b) + x.c / b) * 2 + x.h % 2) * s.w + x.w) * b + x.c % b;
}

static const struct formula {
    const char *name;
    int64_t (*index)(point x, point sizes, int64_t block);
    int64_t h, w, c; /* Blocks */
} formulas[] = {
    {"NHWC", nhwc, 1, 1, 1},
    {"NCHW", nchw, 1, 1, 1},
    {"HCWN", hcwnc, 1, 1, 1},
    {"NHWC4", nhwc, 1, 1, 4},
    {"NHWC8", nhwc, 1, 1, 8},
    {"NC4HW4", nchw, 1, 1, 4},
    {"NC8HW8", nchw, 1, 1, 8},
    {"HCWNC4", hcwnc, 1, 1, 4},
    {"HCWNC8", hcwnc, 1, 1, 8},
    {"hcwnc16", hcwnc, 1, 1, 16},
    {"NHW16C4WC", nhw16c4wc, 1, 16, 4},
    {"NHW16WC4C", nhw16wc4c, 1, 16, 4},
    {"NH2HWC4C", nh2hwc4c, 2, 1, 4},
    {"NH2C4HWC", nh2c4hwc, 2, 1, 4},
};

enum { FORMULAS = sizeof formulas / sizeof *formulas };

static uint16_t counted[MOST], stored[MOST], wanted[MOST];

static lw_tensor counting(uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    for (int i = 0; counted[MOST - 1] == 0 && i < MOST; i++)
        counted[i] = (uint16_t)(i * 259 | 1);
    return lw_dense(dtype, counted, rank, sizes);
}

/* `wanted` has been filled, and is cleared for the next time. */
static void check_bytes(const lw_tensor *source, lw_tensor target, int64_t bytes) {
    CHECK(target.storage.nbytes == (uint64_t)bytes && target.storage.addr == 0);
    memset(stored, 0xee, (size_t)bytes);
    target = placed(target, stored);
    convert(source, &target);
    CHECK(memcmp(stored, wanted, (size_t)bytes) == 0);
    memset(wanted, 0, (size_t)bytes);
}

static point random_sizes(rng *random) {
    return (point){rng_between(random, 1, 2), rng_between(random, 1, 5), RNG_PICK(random, 1, 3, 16, 17, 33),
                   RNG_PICK(random, 1, 3, 4, 5, 8, 16, 19)};
}

static point point_at(int64_t i, point s) {
    return (point){i / s.c / s.w / s.h, i / s.c / s.w % s.h, i / s.c % s.w, i % s.c};
}

Test(layouts, match_their_formulas_in_any_logical_order) {
    FOR_EACH_SEED (seed, 1500) {
        rng random = {seed};
        const struct formula *layout = &formulas[seed % FORMULAS];
        const point s = random_sizes(&random);
        lw_tensor source = counting(LW_UINT16, 4, SIZES(s.n, s.h, s.w, s.c));
        if (rng_chance(&random, 60)) {
            size_t order[4];
            rng_permutation(&random, order, 4);
            source = tagged(source, "NHWC");
            OK(lw_permute(&source, ORDER(order[0], order[1], order[2], order[3]), &source, &error));
        }
        if (lw_lay_out(&source, layout->name, NULL, &out, &error) != LW_OK) {
            const uint8_t *tags = source.logical.axis_semantics;
            CHECK(layout->index == nh2c4hwc && memchr(tags, LW_AXIS_W, 4) < memchr(tags, LW_AXIS_H, 4));
            continue;
        }
        for (int64_t i = 0; i < s.n * s.h * s.w * s.c; i++)
            wanted[layout->index(point_at(i, s), s, layout->c)] = counted[i];
        check_bytes(&source, out,
                    2 * s.n * up(s.h, layout->h) * layout->h * up(s.w, layout->w) * layout->w *
                        up(s.c, layout->c) * layout->c);
    }
}

Test(layouts, a_tensor_has_a_layout_exactly_when_the_formulas_agree) {
    FOR_EACH_SEED (seed, 3000) {
        rng random = {seed};
        const struct formula *a = &formulas[rng_between(&random, 0, FORMULAS - 1)],
                             *b = &formulas[seed % FORMULAS];
        const point s = random_sizes(&random);
        lw_tensor tensor = laid_out(DENSE(LW_INT16, NULL, s.n, s.h, s.w, s.c), a->name, NULL);
        tensor.storage.nbytes = 2 * MOST;
        bool agree = true;
        for (int64_t i = 0; i < s.n * s.h * s.w * s.c; i++)
            agree &= a->index(point_at(i, s), s, a->c) == b->index(point_at(i, s), s, b->c);
        CHECK(agree ==
              (lw_check_constraint(&tensor, &(lw_constraint){.layout = b->name}, NULL, NULL) == LW_OK));
    }
}

Test(layouts, orders_of_fewer_axes) {
    static const char *const names[] = {"NCH", "NHC", "NHW", "NWC", "CAB", "GENERIC"};
    static const int64_t steps[][3] = {{12, 1, 3}, {12, 4, 1}, {12, 4, 1}, {12, 4, 1}, {3, 1, 6}, {12, 4, 1}};
    const lw_tensor source = counting(LW_UINT16, 3, SIZES(2, 3, 4));
    for (int row = 0; row < 6; row++) {
        for (int i = 0; i < 24; i++)
            wanted[i / 12 * steps[row][0] + i / 4 % 3 * steps[row][1] + i % 4 * steps[row][2]] = counted[i];
        check_bytes(&source, laid_out(source, names[row], NULL), 48);
    }
    out = laid_out(tagged(DENSE(LW_INT8, NULL, 2, 3), "CN"), "NC", NULL);
    CHECK(prints_as(&out, "int8[C=2, N=3] byte strides [1, 2], 6 bytes"));
    out = laid_out(DENSE(LW_INT8, NULL, 2, 3, 4, 5), "ADBC", NULL);
    CHECK(prints_as(&out, "int8[2, 3, 4, 5] byte strides [60, 4, 1, 12], 120 bytes"));
}

Test(layouts, nt_n_packed) {
    for (int64_t columns = 1; columns <= 17; columns++) {
        for (int64_t words = 1; words <= 2; words++) {
            const int64_t block = 8 / words, depth = 5;
            const lw_tensor source = counting(words == 1 ? LW_FP16 : LW_FP32, 2, SIZES(columns, depth));
            for (int64_t n = 0; n < columns; n++)
                for (int64_t k = 0; k < depth; k++)
                    memcpy(&wanted[((n / block * depth + k) * block + n % block) * words],
                           &counted[(n * depth + k) * words], 2 * (size_t)words);
            check_bytes(&source, laid_out(source, "NT_N_PACKED", NULL), up(columns, block) * depth * 16);
        }
    }
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Sizes, tiles and corners are N, D, H, W, C. Gives the end of the tile. */
static int64_t put_sima_tile(int64_t at, const int64_t *s, const int64_t *t, const int64_t *corner) {
    for (int64_t d = corner[1]; d < least(corner[1] + t[1], s[1]); d++)
        for (int64_t h = corner[2]; h < least(corner[2] + t[2], s[2]); h++)
            for (int64_t w = corner[3]; w < least(corner[3] + t[3], s[3]); w++)
                for (int shift = 0; shift < 16; shift += 8)
                    for (int64_t c = corner[4]; c < least(corner[4] + t[4], s[4]); c++)
                        ((uint8_t *)wanted)[at++] =
                            (uint8_t)(counted[(((corner[0] * s[1] + d) * s[2] + h) * s[3] + w) * s[4] + c] >>
                                      shift);
    return up(at, 16) * 16;
}

Test(layouts, sima_tiles) {
    FOR_EACH_SEED (seed, 300) {
        rng random = {seed};
        const uint32_t rank = (uint32_t)rng_between(&random, 3, 5);
        int64_t s[5] = {1, 1, 1, 1, 1}, t[5] = {1, 1, 1, 1, 1}, at = 0;
        for (uint32_t axis = 5 - rank; axis < 5; axis++) {
            s[axis] = rng_between(&random, 1, 5);
            t[axis] = axis ? rng_between(&random, 1, 6) : 1;
        }
        const lw_tensor source = tagged(counting(LW_BF16, rank, s + 5 - rank), &"NDHWC"[5 - rank]);
        for (int64_t n = 0; n < s[0]; n++)
            for (int64_t c = 0; c < s[4]; c += t[4])
                for (int64_t d = 0; d < s[1]; d += t[1])
                    for (int64_t h = 0; h < s[2]; h += t[2])
                        for (int64_t w = 0; w < s[3]; w += t[3])
                            at = put_sima_tile(at, s, t, SIZES(n, d, h, w, c));
        const lw_tensor target = laid_out(source, "SIMA", t + 5 - rank);
        uint8_t theirs[LW_SIMA_BYTES];
        OK(lw_check_constraint(&target, &(lw_constraint){.layout = "SIMA"}, NULL, &error));
        OK(lw_to_sima(&target, theirs, &error));
        OK(lw_from_sima(theirs, LW_BF16, &out, &error));
        check_bytes(&source, seed % 2 ? target : out, at);
    }
}

Test(layouts, refusals) {
    const lw_tensor tensor = DENSE(LW_INT8, NULL, 2, 3, 4, 5), planar = tagged(tensor, "NCHW"),
                    partly = tagged(tensor, "?C??");
    for (const char *const *name = (const char *const[]){"", "NHWC5", "NHHC", "ABD", "?", NULL}; *name;
         name++)
        REFUSED(lw_lay_out(&tensor, *name, NULL, &out, &error), LW_INVALID, "layout \"");
    REFUSED(lw_lay_out(&tensor, NULL, NULL, &out, &error), LW_INVALID, "layout is NULL");
    REFUSED(lw_lay_out(&tensor, "NC", NULL, &out, &error), LW_UNSUPPORTED, "rank is 4");
    REFUSED(lw_lay_out(&planar, "NDHW", NULL, &out, &error), LW_UNSUPPORTED, "has no D");
    REFUSED(lw_lay_out(&partly, "NHWC4", NULL, &out, &error), LW_UNSUPPORTED, "axis_semantics[1] is C");
    REFUSED(lw_lay_out(&planar, "SIMA", NULL, &out, &error), LW_UNSUPPORTED, "in the order N, D, H, W, C");
    REFUSED(lw_lay_out(&tensor, "SIMA", SIZES(2, 1, 1, 1), &out, &error), LW_UNSUPPORTED, "one frame");
    REFUSED(lw_lay_out(&tensor, "SIMA", SIZES(1, -1, 1, 1), &out, &error), LW_INVALID, "tile_sizes[1]");
    REFUSED(lw_lay_out(&tensor, "NHWC", SIZES(1, 1, 1, 1), &out, &error), LW_INVALID, "takes none");
    REFUSED(lw_lay_out(&tensor, "NT_N_PACKED", NULL, &out, &error), LW_UNSUPPORTED, "int8");
    const lw_tensor huge = DENSE(LW_INT8, NULL, 1 << 16, 1 << 16, 1 << 16, 1);
    REFUSED(lw_lay_out(&huge, "HCWNC16", NULL, &out, &error), LW_INVALID, "2^48");
    for (size_t i = 0; lw_layout_name(i); i++)
        CHECK(laid_out(DENSE(LW_FP16, NULL, 2, 0, 4, 5), lw_layout_name(i), NULL).storage.nbytes == 0);
}
