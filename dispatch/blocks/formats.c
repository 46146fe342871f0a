#include "dispatch/blocks/formats.h"

#include <lanewise/blocks.h>

#define EACH_BYTE(value) (0x0101010101010101U * (value))

static uint64_t load8(const uint8_t *source) {
    uint64_t word;
    memcpy(&word, source, sizeof word);
    return word;
}

static void store8(uint8_t *target, uint64_t word) {
    memcpy(target, &word, sizeof word);
}

static uint32_t load_fp16(const uint8_t *source) {
    return source[0] | (uint32_t)source[1] << 8;
}

/* The low nibbles of `count` bytes are the first values, and the high nibbles the next. */
LW_INLINE void split_nibbles(const uint8_t *source, size_t count, uint8_t *values) {
    LW_UNROLL
    for (size_t i = 0; i < count; i += 8) {
        const uint64_t both = load8(source + i);
        store8(values + i, both & EACH_BYTE(15));
        store8(values + count + i, both >> 4 & EACH_BYTE(15));
    }
}

/* Bits `shift` and up of 32 bytes become bits 4 and up of 32 values. */
LW_INLINE void add_high_bits(const uint8_t *source, size_t shift, unsigned mask, uint8_t *values) {
    LW_UNROLL
    for (size_t i = 0; i < 32; i += 8)
        store8(values + i, load8(values + i) | (load8(source + i) >> shift & EACH_BYTE(mask)) << 4);
}

/* A block of 32: d, a minimum or none, the fifth bits or none, and the nibbles. */
LW_INLINE void unpack_32(const uint8_t *block, bool has_minimum, bool has_fifth_bits, lw_group *group) {
    const uint8_t *fifth_bits = block + (has_minimum ? 4 : 2);
    group->d = load_fp16(block);
    group->offset = has_minimum ? load_fp16(block + 2) : 0;
    split_nibbles(fifth_bits + (has_fifth_bits ? 4 : 0), 16, group->values);
    for (size_t i = 0; has_fifth_bits && i < 4; i++) {
        /* Byte j keeps bit j, and adding 127 carries that into its top bit. */
        const uint64_t tops = (EACH_BYTE(fifth_bits[i]) & 0x8040201008040201U) + EACH_BYTE(127);
        store8(group->values + 8 * i, load8(group->values + 8 * i) | (tops >> 3 & EACH_BYTE(16)));
    }
}

#define UNPACK_32(name, has_minimum, has_fifth_bits)                                                         \
    static void name(const uint8_t *block, size_t k, lw_group *group) {                                      \
        (void)k;                                                                                             \
        unpack_32(block, has_minimum, has_fifth_bits, group);                                                \
    }

UNPACK_32(unpack_q4_0, false, false)
UNPACK_32(unpack_q4_1, true, false)
UNPACK_32(unpack_q5_0, false, true)
UNPACK_32(unpack_q5_1, true, true)

static void unpack_q8_0(const uint8_t *block, size_t k, lw_group *group) {
    group->d = load_fp16(block);
    for (size_t i = 0; i < k; i += 8)
        store8(group->values + i, load8(block + 2 + i) ^ EACH_BYTE(128));
}

/* d, -e, twelve bytes with the 6 bits of each c and m, and at `nibbles` four runs of 64 values. */
static void unpack_k_quant(const uint8_t *block, const uint8_t *nibbles, size_t k, lw_group *group) {
    const uint8_t *six = block + 4;
    group->d = load_fp16(block);
    group->offset = load_fp16(block + 2) ^ 0x8000;
    for (size_t j = 0; j < 4; j++) {
        group->c[j] = (int8_t)(six[j] & 63);
        group->m[j] = six[j + 4] & 63;
        group->c[j + 4] = (int8_t)((six[j + 8] & 15) | six[j] >> 6 << 4);
        group->m[j + 4] = (uint8_t)(six[j + 8] >> 4 | six[j + 4] >> 6 << 4);
    }
    for (size_t i = 0; i < k; i += 64)
        split_nibbles(nibbles + i / 2, 32, group->values + i);
}

static void unpack_q4_k(const uint8_t *block, size_t k, lw_group *group) {
    unpack_k_quant(block, block + 16, k, group);
}

static void unpack_q5_k(const uint8_t *block, size_t k, lw_group *group) {
    unpack_k_quant(block, block + 48, k, group);
    for (size_t j = 0; j < 8; j++)
        add_high_bits(block + 16, j, 1, group->values + 32 * j);
}

/* Two runs of 128 nibbles, their high bits, each c, and d. */
static void unpack_q6_k(const uint8_t *block, size_t k, lw_group *group) {
    for (size_t i = 0; i < k; i += 128) {
        split_nibbles(block + i / 2, 64, group->values + i);
        for (size_t j = 0; j < 4; j++)
            add_high_bits(block + 128 + i / 4, 2 * j, 3, group->values + i + 32 * j);
    }
    memcpy(group->c, block + 192, 16);
    group->d = load_fp16(block + 208);
}

/* MatMulNBits stores values in order, from the lowest bits on. Each step moves them further apart. */
static void unpack_nbits2(const uint8_t *block, size_t k, lw_group *group) {
    for (size_t i = 0; i < k; i += 8, block += 2) {
        uint64_t values = block[0] | (uint64_t)block[1] << 32;
        values |= values << 12;
        store8(group->values + i, (values & 0x0003000300030003U) | (values << 6 & 0x0300030003000300U));
    }
}

static void unpack_nbits4(const uint8_t *block, size_t k, lw_group *group) {
    for (size_t i = 0; i < k; i += 8, block += 4) {
        uint64_t values = (uint32_t)lw_load_i32(block);
        values = (values | values << 16) & 0x0000ffff0000ffffU;
        values = (values | values << 8) & 0x00ff00ff00ff00ffU;
        store8(group->values + i, (values | values << 4) & EACH_BYTE(15));
    }
}

static void unpack_nbits8(const uint8_t *block, size_t k, lw_group *group) {
    for (size_t i = 0; i < k; i += LW_UNIT_K)
        memcpy(group->values + i, block + i, LW_UNIT_K);
}

static const lw_block_format formats[] = {
    {"q4_0", unpack_q4_0, LW_BLOCKS_Q4_0, 32, 32, 18, 4, 8, false, false},
    {"q4_1", unpack_q4_1, LW_BLOCKS_Q4_1, 32, 32, 20, 4, 0, true, false},
    {"q5_0", unpack_q5_0, LW_BLOCKS_Q5_0, 32, 32, 22, 5, 16, false, false},
    {"q5_1", unpack_q5_1, LW_BLOCKS_Q5_1, 32, 32, 24, 5, 0, true, false},
    {"q8_0", unpack_q8_0, LW_BLOCKS_Q8_0, 32, 32, 34, 8, 128, false, false},
    {"iq4_nl", unpack_q4_0, LW_BLOCKS_IQ4_NL, 32, 32, 18, 4, 128, false, true},
    {"q4_k", unpack_q4_k, LW_BLOCKS_Q4_K, 256, 32, 144, 4, 0, true, false},
    {"q5_k", unpack_q5_k, LW_BLOCKS_Q5_K, 256, 32, 176, 5, 0, true, false},
    {"q6_k", unpack_q6_k, LW_BLOCKS_Q6_K, 256, 16, 210, 6, 32, false, false},
    {"nbits2", unpack_nbits2, LW_BLOCKS_NBITS2, 0, 0, 0, 2, 2, false, false},
    {"nbits4", unpack_nbits4, LW_BLOCKS_NBITS4, 0, 0, 0, 4, 8, false, false},
    {"nbits8", unpack_nbits8, LW_BLOCKS_NBITS8, 0, 0, 0, 8, 128, false, false},
};

const lw_block_format *lw_find_block_format(uint32_t number) {
    for (size_t i = 0; i < LW_COUNT_OF(formats); i++)
        if (formats[i].number == number)
            return &formats[i];
    return NULL;
}
