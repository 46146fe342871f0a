/* Weights and rows for the tests. */
#include "tests/dispatch/blocks/trial.h"

#include <float.h>
#include <math.h>

/* The bits of a float of that dtype, of either sign, from 2^least to 2^(most + 1). */
static int64_t draw_bits(rng *random, uint32_t dtype, int least, int most) {
    const int width = 8 * (int)lw_dtype_bytes(dtype), fraction = dtype == LW_FP16 ? 10 : width - 9;
    const int64_t exponent = rng_between(random, least, most) + (dtype == LW_FP16 ? 15 : 127);
    const int64_t sign = rng_between(random, 0, 1) << (width - 1);
    return sign | exponent << fraction | rng_between(random, 0, (1 << fraction) - 1);
}

static int64_t draw_scale(rng *random, uint32_t dtype, bool odd) {
    if (!odd)
        return draw_bits(random, dtype, -12, -4);
    if (dtype == LW_FP16)
        return RNG_PICK(random, 0, 0x8000, 1, 0x83ff, 0x7bff, 0xfbff, 0x7c00, 0xfc00, 0x7e00);
    return RNG_PICK(random, 0, 0x80000000, 1, 0x807fffff, 0x7f7fffff, 0x75123456, 0x7f800000, 0xff800000,
                    0x7fc00000);
}

static void fill_integers(rng *random, operand *bytes, value_kind kind) {
    const size_t count = operand_bytes(bytes);
    rng_fill(random, bytes->values, count);
    for (size_t at = 0; kind == EXTREME_VALUES && at < count;) {
        const size_t run = (size_t)RNG_PICK(random, 16, 64, 200, 700);
        const int byte = (int)RNG_PICK(random, 0, 0, 0xff, 0xff, 0x80, 0x7f);
        memset(bytes->values + at, byte, run < count - at ? run : count - at);
        at += run;
    }
}

/* Few rows have an odd scale, since one can hide all else in its row. */
static bool is_odd_scale(rng *random, const table *made, value_kind kind) {
    return kind == ODD_FLOATS && rng_between(random, 0, 4 * made->blocks) == 0;
}

static void draw_gguf_scales(rng *random, table *made, value_kind kind) {
    const block_format *format = made->format;
    for (int64_t block = 0; block < made->n * made->blocks; block++) {
        for (int which = 0; which <= (format->e_at >= 0); which++) {
            const uint16_t bits = (uint16_t)draw_scale(random, LW_FP16, is_odd_scale(random, made, kind));
            memcpy(made->weights.values + block * format->bytes + (which ? format->e_at : format->d_at),
                   &bits, 2);
        }
    }
}

static void draw_nbits_scales(rng *random, table *made, value_kind kind) {
    const uint32_t dtype = (uint32_t)RNG_PICK(random, LW_FP32, LW_FP16);
    const uint32_t points = (uint32_t)RNG_PICK(random, LW_ABSENT, LW_UINT8, dtype);
    const int64_t sizes[] = {made->n, made->blocks},
                  bytes[] = {made->n, (made->blocks * made->format->bits + 7) / 8};
    made->scales = operand_make(dtype, 2, sizes);
    if (points)
        made->zero_points = operand_make(points, 2, points == dtype ? sizes : bytes);
    if (points == LW_UINT8)
        fill_integers(random, &made->zero_points, kind);
    for (size_t i = 0; i < operand_count(&made->scales); i++) {
        operand_set(&made->scales, i, draw_scale(random, dtype, is_odd_scale(random, made, kind)));
        if (points == dtype)
            operand_set(&made->zero_points, i,
                        is_odd_scale(random, made, kind)
                            ? draw_scale(random, dtype, true)
                            : draw_bits(random, dtype, -1, made->format->bits - 1));
    }
}

table draw_table(rng *random, const block_format *format, int64_t n, int64_t k, value_kind kind) {
    table made = {.format = format, .n = n, .length = format->length};
    if (!format->length)
        made.length = 16 << rng_between(random, 0, 4);
    made.blocks = (k + made.length - 1) / made.length;
    made.k = format->length || rng_chance(random, 40) ? made.blocks * made.length : k;
    const int64_t block_bytes = format->length ? format->bytes : made.length * format->bits / 8;
    made.weights = operand_make(LW_UINT8, 2, (int64_t[]){n, made.blocks * block_bytes});
    fill_integers(random, &made.weights, kind);
    (format->length ? draw_gguf_scales : draw_nbits_scales)(random, &made, kind);
    return made;
}

void free_table(table *drawn) {
    operand_free(&drawn->weights);
    operand_free(&drawn->scales);
    operand_free(&drawn->zero_points);
}

static void draw_group(rng *random, float *x, int64_t count, value_kind kind, bool odd) {
    const int exponent = (int)(odd ? RNG_PICK(random, -200, -149, -135, -108, -107, -106, 100, 120)
                                   : rng_between(random, -9, -4));
    const float unit = ldexpf(1, exponent);
    const int64_t style = kind == EXTREME_VALUES ? rng_between(random, 0, 2) : rng_between(random, 3, 5);
    for (int64_t k = 0; k < count; k++) {
        const float whole = style < 2    ? (style ? 127.0F : -127.0F)
                            : style == 2 ? (float)RNG_PICK(random, 127, -127)
                            : style == 3 ? (k ? (float)rng_between(random, -254, 254) / 2 : 127) /* Ties. */
                                         : (float)rng_between(random, -(1 << 23), 1 << 23) * 0x1p-16F;
        x[k] = whole * unit;
    }
    static const float specials[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -0.0F};
    if (odd && rng_chance(random, 40)) {
        const float special = specials[rng_between(random, 0, 4)];
        x[rng_between(random, 0, count - 1)] = special;
    }
}

operand draw_rows(rng *random, const table *weights, uint32_t rank, const int64_t *sizes, value_kind kind) {
    operand rows = operand_make(LW_FP32, rank, sizes);
    float *const first = (float *)rows.values;
    for (float *row = first; row < first + operand_count(&rows); row += weights->k) {
        const int64_t odd_percent = kind == ODD_FLOATS ? RNG_PICK(random, 0, 0, 20, 100) : 0;
        for (int64_t k = 0; k < weights->k; k += weights->length)
            draw_group(random, row + k, weights->k - k < weights->length ? weights->k - k : weights->length,
                       kind, rng_chance(random, (int)odd_percent));
    }
    return rows;
}

operand draw_modest(rng *random, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    operand made = operand_make(dtype, rank, sizes);
    for (size_t i = 0, count = operand_count(&made); i < count; i++)
        operand_set(&made, i, draw_bits(random, dtype, -4, 1));
    return made;
}

lw_tensor dense_tensor(const operand *tensor) {
    return tensor->dtype ? lw_dense(tensor->dtype, tensor->values, tensor->rank, tensor->sizes)
                         : (lw_tensor){0};
}

lw_block_gemm_command dense_product(const table *weights, const operand *input, const operand *output) {
    const lw_tensor x = dense_tensor(input), w = dense_tensor(&weights->weights), y = dense_tensor(output);
    lw_block_gemm_command command = lw_make_block_gemm(weights->format->number, &x, &w, NULL, &y);
    command.scales = dense_tensor(&weights->scales);
    command.zero_points = dense_tensor(&weights->zero_points);
    command.block_length = (uint32_t)weights->length;
    return command;
}
