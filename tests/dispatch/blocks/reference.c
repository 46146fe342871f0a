#include "tests/dispatch/blocks/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const block_format block_formats[BLOCK_FORMATS] = {
    {LW_BLOCKS_Q4_0, 4, 32, 18, 0, -1},     {LW_BLOCKS_Q4_1, 4, 32, 20, 0, 2},
    {LW_BLOCKS_Q5_0, 5, 32, 22, 0, -1},     {LW_BLOCKS_Q5_1, 5, 32, 24, 0, 2},
    {LW_BLOCKS_Q8_0, 8, 32, 34, 0, -1},     {LW_BLOCKS_IQ4_NL, 4, 32, 18, 0, -1},
    {LW_BLOCKS_Q4_K, 4, 256, 144, 0, 2},    {LW_BLOCKS_Q5_K, 5, 256, 176, 0, 2},
    {LW_BLOCKS_Q6_K, 6, 256, 210, 208, -1}, {LW_BLOCKS_NBITS2, 2, 0, 0, -1, -1},
    {LW_BLOCKS_NBITS4, 4, 0, 0, -1, -1},    {LW_BLOCKS_NBITS8, 8, 0, 0, -1, -1},
};

/* Weight k stands for d * c[k] * value[k] + e * m[k]. */
typedef struct group {
    float d, e;
    bool has_minimums;
    int value[256], c[256], m[256];
} group;

static float from_fp16(const uint8_t *bytes) {
    const int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    const float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexpf((float)fraction, -24)
                                       : ldexpf((float)(1024 + fraction), exponent - 25);
    return bytes[1] & 128 ? -size : size;
}

float float_at(const operand *tensor, size_t index) {
    const size_t bytes = lw_dtype_bytes(tensor->dtype);
    if (tensor->dtype == LW_FP16)
        return from_fp16(tensor->values + 2 * index);
    float value = 0;
    memcpy((uint8_t *)&value + 4 - bytes, tensor->values + bytes * index, bytes);
    return value;
}

/* Field i of a run of fields, lowest bits first. */
static int field(const uint8_t *bytes, int bits, int64_t i) {
    return bytes[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1);
}

/* In each run of 2 * `run` values, the first half are the low nibbles of `run` bytes. */
static int nibble(const uint8_t *bytes, int run, int k) {
    return bytes[k / (2 * run) * run + k % run] >> 4 * (k / run % 2) & 15;
}

/* The c (which = 0) or m (which = 1) of sub-block j in Q4_K and Q5_K. */
static int six_bits(const uint8_t *bytes, int which, int j) {
    if (j < 4)
        return bytes[4 * which + j] & 63;
    return (bytes[4 + j] >> 4 * which & 15) + 16 * (bytes[4 * which + j - 4] >> 6);
}

static int gguf_value(uint32_t format, const uint8_t *block, int k) {
    static const int iq4[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
    switch (format) {
    case LW_BLOCKS_Q4_0:
        return nibble(block + 2, 16, k) - 8;
    case LW_BLOCKS_Q4_1:
        return nibble(block + 4, 16, k);
    case LW_BLOCKS_Q5_0:
        return nibble(block + 6, 16, k) + 16 * field(block + 2, 1, k) - 16;
    case LW_BLOCKS_Q5_1:
        return nibble(block + 8, 16, k) + 16 * field(block + 4, 1, k);
    case LW_BLOCKS_Q8_0:
        return (block[2 + k] ^ 128) - 128;
    case LW_BLOCKS_IQ4_NL:
        return iq4[nibble(block + 2, 16, k)];
    case LW_BLOCKS_Q4_K:
        return nibble(block + 16, 32, k);
    case LW_BLOCKS_Q5_K:
        return nibble(block + 48, 32, k) + 16 * field(&block[16 + k % 32], 1, k / 32);
    default:
        return nibble(block, 64, k) + 16 * field(&block[128 + k / 128 * 32 + k % 32], 2, k / 32 % 4) - 32;
    }
}

static void read_gguf(const block_format *format, const uint8_t *block, group *found) {
    const bool has_six_bits = format->number == LW_BLOCKS_Q4_K || format->number == LW_BLOCKS_Q5_K;
    found->d = from_fp16(block + format->d_at);
    found->has_minimums = format->e_at >= 0;
    found->e = found->has_minimums ? from_fp16(block + format->e_at) : 0;
    found->e = has_six_bits ? -found->e : found->e;
    for (int k = 0; k < format->length; k++) {
        found->value[k] = gguf_value(format->number, block, k);
        found->c[k] = has_six_bits                       ? six_bits(block + 4, 0, k / 32)
                      : format->number == LW_BLOCKS_Q6_K ? (block[192 + k / 16] ^ 128) - 128
                                                         : 1;
        found->m[k] = has_six_bits ? six_bits(block + 4, 1, k / 32) : 1;
    }
}

static void read_group(const table *from, int64_t row, int64_t index, group *found) {
    const int64_t row_bytes = from->weights.sizes[1];
    const uint8_t *block = from->weights.values + row * row_bytes + index * (row_bytes / from->blocks);
    if (from->format->length) {
        read_gguf(from->format, block, found);
        return;
    }
    const operand *points = &from->zero_points;
    const size_t at = (size_t)(row * from->blocks + index);
    const int bits = from->format->bits;
    found->d = float_at(&from->scales, at);
    found->has_minimums = points->dtype && points->dtype != LW_UINT8;
    found->e = found->has_minimums ? -(float_at(points, at) * found->d) : 0;
    const int z = found->has_minimums ? 0
                  : points->dtype     ? field(points->values + row * points->sizes[1], bits, index)
                                      : 1 << (bits - 1);
    for (int k = 0; k < from->length; k++) {
        found->value[k] = field(block, bits, k) - z;
        found->c[k] = found->m[k] = 1;
    }
}

/* Gives s. */
static float quantize(const float *x, int64_t count, int8_t *q) {
    float a = 0;
    for (int64_t k = 0; k < count; k++) {
        if (!isfinite(x[k]))
            return NAN;
        a = fmaxf(a, fabsf(x[k]));
    }
    const float r = a < 0x1p-100F ? 0 : 127 / a;
    for (int64_t k = 0; k < count; k++)
        q[k] = (int8_t)nearbyintf(x[k] * r);
    return a / 127;
}

static float group_term(const group *weights, const int8_t *q, int length) {
    int32_t products = 0, minimums = 0;
    for (int k = 0; k < length; k++) {
        products += weights->c[k] * weights->value[k] * q[k];
        minimums += weights->m[k] * q[k];
    }
    return weights->has_minimums ? fmaf((float)products, weights->d, (float)minimums * weights->e)
                                 : (float)products * weights->d;
}

void reference_product(const table *from, const float *rows, size_t count, float *sums) {
    const size_t n = (size_t)from->n, length = (size_t)from->length;
    float *s = zeroed(count, sizeof *s);
    memset(sums, 0, count * n * sizeof *sums);
    for (int64_t index = 0, k = 0; index < from->blocks; index++, k += from->length) {
        int8_t *q = zeroed(count, length);
        const int64_t used = from->k - k < from->length ? from->k - k : from->length;
        for (size_t row = 0; row < count; row++)
            s[row] = quantize(rows + row * (size_t)from->k + k, used, q + row * length);
        for (size_t column = 0; column < n; column++) {
            group weights;
            read_group(from, (int64_t)column, index, &weights);
            for (size_t row = 0; row < count; row++)
                sums[row * n + column] = fmaf(group_term(&weights, q + row * length, from->length), s[row],
                                              sums[row * n + column]);
        }
        free(q);
    }
    for (size_t i = 0; i < count * n; i++)
        sums[i] += 0.0F;
    free(s);
}

void reference_row(const table *from, int64_t row, float *values) {
    group weights = {0};
    for (int64_t k = 0; k < from->k; k++) {
        const int64_t at = k % from->length;
        if (at == 0)
            read_group(from, row, k / from->length, &weights);
        values[k] = weights.d * (float)weights.c[at] * (float)weights.value[at];
        if (weights.has_minimums)
            values[k] += weights.e * (float)weights.m[at];
    }
}
