/* All 2^32 float patterns to BF16 and FP16 on every tier, and the proof by cases of the quick division.
 * For an emulator, an argument N checks every Nth run of 2^14 floats and the one at infinity, and not the
 * division. */
#include "tests/support/tiers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 1 << 14 };

typedef struct format {
    uint32_t dtype;
    int fraction_bits, bias;
} format;

static double value_of(uint32_t code, format to) {
    const uint32_t field = code >> to.fraction_bits, one = 1U << to.fraction_bits;
    return ldexp(field ? code % one + one : code, (int)(field ? field : 1) - to.bias - to.fraction_bits);
}

/* The floats come in rising order, so the two codes around them only ever move up. */
typedef struct neighbours {
    uint32_t below;
    double middle, above;
} neighbours;

static neighbours around(uint32_t code, format to) {
    return (neighbours){code, (value_of(code, to) + value_of(code + 1, to)) / 2, value_of(code + 1, to)};
}

static uint16_t nearest(uint32_t bits, format to, bool to_zero, neighbours *at) {
    const uint32_t infinity = (uint32_t)(2 * to.bias + 1) << to.fraction_bits;
    if (bits >= 0x7f800000)
        return (uint16_t)(infinity |
                          (bits > 0x7f800000 ? (bits % 0x800000 | 0x400000) >> (23 - to.fraction_bits) : 0));
    float value;
    memcpy(&value, &bits, 4);
    while (value >= at->above && at->below + 1 < infinity)
        *at = around(at->below + 1, to);
    return (uint16_t)(at->below +
                      (!to_zero && (value > at->middle || (value == at->middle && at->below % 2))));
}

static uint64_t count_wrong(const lw_context *context, const lw_convert_command *command, uint16_t *found,
                            const uint16_t *wanted) {
    const size_t bytes = sizeof *found * 2 * CHUNK;
    memset(found, 0x55, bytes);
    if (lw_execute(context, command, sizeof *command, NULL) == LW_OK && memcmp(found, wanted, bytes) == 0)
        return 0;
    uint64_t wrong = 0;
    for (size_t i = 0; i < (size_t)2 * CHUNK; i++)
        wrong += found[i] != wanted[i];
    return wrong;
}

static uint64_t check_narrowing(format to, uint32_t round_mode, uint32_t every) {
    static uint32_t source[2 * CHUNK];
    static uint16_t wanted[2 * CHUNK], found[2 * CHUNK];
    const lw_tensor input = lw_matrix(LW_FP32, source, 2, CHUNK),
                    output = lw_matrix(to.dtype, found, 2, CHUNK);
    lw_convert_command command = lw_make_convert(&input, &output);
    command.round_mode = round_mode;
    lw_context contexts[16];
    const size_t tiers = tier_count();
    for (size_t tier = 0; tier < tiers; tier++)
        contexts[tier] = tier_context(tier);
    uint64_t wrong[16] = {0}, total = 0, tried = 0;
    neighbours at = around(0, to);
    for (uint32_t first = 0; first < 0x80000000; first += CHUNK) {
        if (first / CHUNK % every && first != 0x7f800000)
            continue;
        tried += (uint64_t)2 * CHUNK;
        for (uint32_t i = 0; i < CHUNK; i++) {
            source[i] = first + i;
            source[CHUNK + i] = source[i] | 0x80000000;
            wanted[i] = nearest(source[i], to, round_mode == LW_ROUND_TO_ZERO, &at);
            wanted[CHUNK + i] = wanted[i] | 0x8000;
        }
        for (size_t tier = first_tested_tier(); tier < tiers; tier++)
            wrong[tier] += count_wrong(&contexts[tier], &command, found, wanted);
    }
    for (size_t tier = first_tested_tier(); tier < tiers; tier++) {
        printf("%s, %s, %s: %llu of %llu wrong\n", lw_dtype_name(to.dtype),
               round_mode == LW_ROUND_TO_ZERO ? "to zero" : "to even", tier_name(tier),
               (unsigned long long)wrong[tier], (unsigned long long)tried);
        total += wrong[tier];
    }
    return total;
}

static bool divides_rightly(float x, float scale) {
    const float reciprocal = 1 / scale, guess = x * reciprocal;
    return fmaf(fmaf(-guess, scale, x), reciprocal, guess) == x / scale;
}

/* With 24-bit integers X and S, the corrected quotient is within 2^-22 of a last place of X / S before it is
 * rounded, so it can only round otherwise if X / S lies as near to a tie: M * S - X * 2^k = d, with M odd and
 * of 25 bits, k = 24 or 25, and |d| at most 8. This solves for M, for twice that range of d. */
static uint64_t check_division(void) {
    uint64_t tried = 0, wrong = 0;
    for (uint32_t scale = 1 << 23; scale < 1 << 24; scale++) {
        const int twos = __builtin_ctz(scale);
        uint32_t inverse = scale >> twos; /* Of the odd part, modulo 2^32, by Newton's method. */
        for (int i = 0; i < 4; i++)
            inverse *= 2 - (scale >> twos) * inverse;
        for (int32_t d = -16; twos <= 4 && d <= 16; d += 1 << twos) {
            const uint32_t period = 1U << (24 - twos);
            for (uint64_t m = (uint32_t)(d / (1 << twos)) * inverse % period + (1 << 24); m < 1 << 25;
                 m += period) {
                const uint64_t x = (m * scale - (uint64_t)(int64_t)d) >> 24;
                if (m % 2 && (x < 1 << 24 || x % 2 == 0)) {
                    tried++;
                    wrong += !divides_rightly((float)x, (float)scale);
                }
            }
        }
    }
    printf("division by a corrected reciprocal: %llu of %llu near-ties wrong\n", (unsigned long long)wrong,
           (unsigned long long)tried);
    return wrong;
}

int main(int argc, char **argv) {
    const long every = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    if (every < 1 || every > 1 << 17) {
        fprintf(stderr, "usage: %s [N from 1 to 131072]\n", argv[0]);
        return 2;
    }
    const format formats[] = {{LW_BF16, 7, 127}, {LW_FP16, 10, 15}};
    uint64_t wrong = every == 1 ? check_division() : 0;
    for (size_t i = 0; i < 4 && fflush(stdout) == 0; i++)
        wrong +=
            check_narrowing(formats[i % 2], i < 2 ? LW_ROUND_TO_EVEN : LW_ROUND_TO_ZERO, (uint32_t)every);
    return wrong != 0;
}
