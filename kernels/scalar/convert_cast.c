/* The casts, one element at a time. */
#include "kernels/shared/convert_number.h"
#include "kernels/shared/rounding.h"

static const lw_number_format fp32 = {4, 23, true};

LW_INLINE uint64_t load_bits(const uint8_t *source, size_t bytes) {
    if (bytes == 1)
        return *source;
    if (bytes == 2)
        return source[0] | (uint32_t)source[1] << 8;
    const uint64_t low = (uint32_t)lw_load_i32(source);
    return bytes == 4 ? low : low | (uint64_t)(uint32_t)lw_load_i32(source + 4) << 32;
}

LW_INLINE void store_bits(uint8_t *target, uint64_t bits, size_t bytes) {
    if (bytes == 1)
        *target = (uint8_t)bits;
    else if (bytes == 2)
        memcpy(target, &bits, 2);
    else if (bytes == 4)
        memcpy(target, &bits, 4);
    else
        memcpy(target, &bits, 8);
}

LW_INLINE int64_t load_integer(const uint8_t *source, lw_number_format format) {
    const uint64_t sign = (uint64_t)format.is_signed << (8 * format.bytes - 1);
    return (int64_t)((load_bits(source, format.bytes) ^ sign) - sign);
}

LW_INLINE void store_clamped(uint8_t *target, int64_t value, lw_number_format format) {
    const int64_t most = (int64_t)(UINT64_MAX >> (64 - 8 * format.bytes + format.is_signed));
    const int64_t least = format.is_signed ? -most - 1 : 0;
    value = value < least ? least : value;
    store_bits(target, (uint64_t)(value > most ? most : value), format.bytes);
}

/* One element. `at` is the offset of its scale and zero point. */
typedef void (*element_fn)(const uint8_t *source, uint8_t *target, lw_number_format from, lw_number_format to,
                           const lw_cast *cast, ptrdiff_t at);

LW_INLINE void each_element(const lw_rows *rows, const lw_cast *given, lw_number_format from,
                            lw_number_format to, element_fn convert) {
    const lw_rows r = *rows;
    const lw_cast cast = *given;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row++)
        for (ptrdiff_t i = 0; i < (ptrdiff_t)r.count; i++)
            convert(r.source + row * r.source_stride + i * from.bytes,
                    r.target + row * r.target_stride + i * to.bytes, from, to, &cast,
                    row * cast.param_stride + (cast.per_element ? 4 * i : 0));
}

LW_INLINE float scaled(float value, const lw_cast *cast, ptrdiff_t at) {
    const float scale = lw_load_f32(cast->scales + at);
    return cast->divide ? value / scale : value * scale;
}

LW_INLINE int64_t zero_point(const lw_cast *cast, ptrdiff_t at) {
    return cast->zero_points ? lw_load_i32(cast->zero_points + at) : 0;
}

LW_INLINE void round_once(const uint8_t *source, uint8_t *target, lw_number_format from, lw_number_format to,
                          const lw_cast *cast, ptrdiff_t at) {
    (void)at;
    if (!from.fraction_bits && !to.fraction_bits) {
        store_clamped(target, load_integer(source, from), to);
        return;
    }
    const lw_number number = from.fraction_bits ? lw_number_of_float(load_bits(source, from.bytes), from)
                                                : lw_number_of_integer(load_integer(source, from));
    if (to.fraction_bits)
        store_bits(target, lw_float_of_number(number, to, cast->round_mode), to.bytes);
    else
        store_clamped(target, lw_integer_of_number(number, cast->round_mode), to);
}

LW_INLINE void dequantize(const uint8_t *source, uint8_t *target, lw_number_format from, lw_number_format to,
                          const lw_cast *cast, ptrdiff_t at) {
    const int64_t stored = load_integer(source, from);
    int64_t offset;
    /* Past int64 the zero point is far below the float's last place, and the result is 2^63 either way. */
    if (__builtin_sub_overflow(stored, zero_point(cast, at), &offset))
        offset = stored;
    const float value = scaled(from.bytes < 4 ? (float)(int32_t)offset : lw_nearest_float(offset), cast, at);
    memcpy(target, &value, to.bytes);
}

LW_INLINE void quantize(const uint8_t *source, uint8_t *target, lw_number_format from, lw_number_format to,
                        const lw_cast *cast, ptrdiff_t at) {
    const float value = scaled(lw_load_f32(source), cast, at);
    const int64_t zero = zero_point(cast, at);
    int64_t sum;
    if (cast->round_mode == LW_ROUND_TO_EVEN && __builtin_fabsf(value) < 0x1p22F) {
        /* From 2^23 to 2^24 floats are whole numbers, so the addition rounds. */
        const float shifted = value + 0x1.8p23F;
        sum = lw_load_i32(&shifted) - 0x4b400000 + zero;
    } else {
        const lw_number number = lw_number_of_float((uint32_t)lw_load_i32(&value), from);
        const int64_t whole = lw_integer_of_number(number, cast->round_mode);
        /* Only 2^63 and -2^63 are near enough to the ends of int64 for a zero point to bring them back. */
        if (value == 0x1p63F)
            sum = zero < 0 ? INT64_MAX + (zero + 1) : INT64_MAX;
        else if (whole == INT64_MIN || whole == INT64_MAX)
            sum = value == -0x1p63F && zero > 0 ? whole + zero : whole;
        else
            sum = whole + zero;
    }
    store_clamped(target, sum, to);
}

LW_INLINE void shift_up(const uint8_t *source, uint8_t *target, lw_number_format from, lw_number_format to,
                        const lw_cast *cast, ptrdiff_t at) {
    (void)cast, (void)at;
    store_bits(target, load_bits(source, from.bytes) << 16, to.bytes);
}

LW_INLINE void shift_down(const uint8_t *source, uint8_t *target, lw_number_format from, lw_number_format to,
                          const lw_cast *cast, ptrdiff_t at) {
    (void)at;
    uint32_t bits = (uint32_t)load_bits(source, from.bytes);
    if ((bits & 0x7fffffff) > 0x7f800000)
        bits |= 0x400000;
    else if (cast->round_mode == LW_ROUND_TO_EVEN)
        bits += 0x7fff + (bits >> 16 & 1);
    store_bits(target, bits >> 16, to.bytes);
}

static void exact(const lw_rows *rows, const void *detail) {
    const lw_cast *cast = detail;
    each_element(rows, cast, lw_number_format_of(cast->source_dtype), lw_number_format_of(cast->target_dtype),
                 round_once);
}

static void from_integer(const lw_rows *rows, const void *detail) {
    const lw_cast *cast = detail;
    each_element(rows, cast, lw_number_format_of(cast->source_dtype), fp32, dequantize);
}

static void to_integer(const lw_rows *rows, const void *detail) {
    const lw_cast *cast = detail;
    each_element(rows, cast, fp32, lw_number_format_of(cast->target_dtype), quantize);
}

static void from_bf16(const lw_rows *rows, const void *cast) {
    each_element(rows, cast, lw_number_format_of(LW_BF16), fp32, shift_up);
}

static void to_bf16(const lw_rows *rows, const void *cast) {
    each_element(rows, cast, fp32, lw_number_format_of(LW_BF16), shift_down);
}

#define BOTH_WAYS(dtype, to_float, from_float)                                                               \
    [LW_TO_FLOAT(dtype)] = (to_float), [LW_FROM_FLOAT(dtype)] = (from_float)

const lw_convert_kernels lw_casts_scalar = {
    LW_TIER_SCALAR,
    {
        [LW_SLOT_EXACT] = exact,
        BOTH_WAYS(LW_INT8, from_integer, to_integer),
        BOTH_WAYS(LW_UINT8, from_integer, to_integer),
        BOTH_WAYS(LW_INT16, from_integer, to_integer),
        BOTH_WAYS(LW_UINT16, from_integer, to_integer),
        BOTH_WAYS(LW_INT32, from_integer, to_integer),
        BOTH_WAYS(LW_UINT32, from_integer, to_integer),
        BOTH_WAYS(LW_INT64, from_integer, to_integer),
        BOTH_WAYS(LW_BF16, from_bf16, to_bf16),
        BOTH_WAYS(LW_FP16, exact, exact),
        BOTH_WAYS(LW_FP64, exact, exact),
    },
};
