#include "kernels/integers.h"
#include "kernels/shared/fixed_point.h"

static int32_t rescale(int32_t value, const int32_t multiplier[2]) {
    return lw_double_round(value, multiplier[0], multiplier[1]);
}

static int32_t wrapped(int64_t value) {
    return (int32_t)(uint32_t)value;
}

/* tanh(x) is 2 sigmoid(2x) - 1, so it steps through the same table twice as fast. */
static int32_t sigmoid_or_tanh(const lw_integer_stage *stage, int32_t x) {
    const bool is_tanh = stage->kind == LW_INTEGER_TANH;
    const int shift = stage->multipliers[0][1], bits = is_tanh ? 8 : 9;
    const int32_t scaled = (x * stage->multipliers[0][0] + (int32_t)(1U << shift >> 1)) >> shift;
    const int32_t size = scaled < 0 ? -scaled : scaled, index = size >> bits;
    int32_t value = (is_tanh ? 0xffff : 0xfffe) << bits;
    if (index < 255)
        value = (lw_sigmoid_table[index] << bits) +
                (size - (index << bits)) * (lw_sigmoid_table[index + 1] - lw_sigmoid_table[index]);
    if (scaled < 0)
        value = (65536 << bits) - 1 - value;
    return is_tanh ? ((value + 128) >> 8) - 32768 : (value + 512) >> 10;
}

/* For a quotient below about 1/2, the last shift can pass 31 bits. C leaves that undefined, and the counts
 * here wrap as they do in TFLite Micro on x86. A divisor of 0 goes through the same steps as it does there.
 */
static int32_t quotient(int32_t x, int32_t y, const int32_t multiplier[2]) {
    const int32_t top = y < 0 ? -x : x, bottom = y < 0 ? -y : y;
    const int spare = bottom ? __builtin_clz((unsigned)bottom) : 32, room = __builtin_clrsb(top);
    const int32_t reciprocal = lw_half_reciprocal(bottom ? bottom << (spare - 1) : -1);
    const int32_t raw = lw_times(wrapped(top * ((int64_t)1 << room)), reciprocal);
    const int32_t high = lw_times(raw, multiplier[0]), shift = 31 - spare + room - multiplier[1];
    const int32_t mask = (int32_t)(uint32_t)(((uint64_t)1 << (shift & 63)) - 1);
    return (high >> (shift & 31)) + ((high & mask) > (mask >> 1) + (high < 0));
}

/* The value is scaled by a power of 4 into [1/4, 1), and five Newton steps from 1 follow, with 28 bits after
 * the point. */
void lw_inverse_root(int32_t value, int32_t multiplier[2]) {
    multiplier[0] = INT32_MAX, multiplier[1] = 0;
    if (value <= 1)
        return;
    int right = 11;
    for (; value >= 1 << 29; value /= 4)
        right++;
    for (; value < 1 << 27; value *= 4)
        right--;
    const int32_t half = lw_lowered(value >> 1, 1);
    int32_t x = 1 << 28;
    for (int step = 0; step < 5; step++)
        x = lw_raised(lw_times(3 << 27, x) - lw_times(half, lw_raised(lw_times(lw_times(x, x), x), 6)), 3);
    multiplier[0] = lw_times(x, LW_SQRT_HALF) << (right < 0 ? -right : 0);
    multiplier[1] = right < 0 ? 0 : -right;
}

/* The root has 20 bits after the point, which the multiplier makes up for. */
static int32_t inverse_root(int32_t x, const int32_t multiplier[2]) {
    int32_t root[2];
    lw_inverse_root(x, root);
    return x <= 0 ? INT32_MAX : rescale(lw_double_round(1, root[0], root[1] + 20), multiplier);
}

static int32_t of_terms(const lw_integer_stage *stage, int32_t x, int32_t y) {
    const int64_t first = rescale(x * (1 << stage->headroom), stage->multipliers[0]);
    const int64_t second = rescale(y * (1 << stage->headroom), stage->multipliers[1]);
    if (stage->kind == LW_INTEGER_COMPARISON)
        return stage->outcomes >> ((first >= second) + (first > second)) & 1;
    const int64_t raw = stage->kind == LW_INTEGER_SUM ? first + second : first - second;
    return rescale(wrapped(stage->kind == LW_INTEGER_SQUARED_DIFFERENCE ? raw * raw : raw),
                   stage->multipliers[2]);
}

static int32_t result(const lw_integer_stage *stage, int32_t x, int32_t y) {
    const int32_t *last = stage->multipliers[2], n = stage->divisor;
    switch (stage->kind) {
    case LW_INTEGER_COPY:
        return x;
    case LW_INTEGER_RESCALE:
        return rescale(x, last);
    case LW_INTEGER_MEAN:
        return (x + (x < 0 ? -n : n) / 2) / n;
    case LW_INTEGER_SIGMOID:
    case LW_INTEGER_TANH:
        return sigmoid_or_tanh(stage, x);
    case LW_INTEGER_PRODUCT:
        return rescale(wrapped((int64_t)x * y), last);
    case LW_INTEGER_PRELU:
        return x < 0 ? rescale(wrapped((int64_t)x * y), last) : rescale(x, stage->multipliers[0]);
    case LW_INTEGER_GREATER:
        return x > y ? x : y;
    case LW_INTEGER_LESSER:
        return x < y ? x : y;
    case LW_INTEGER_WEIGHT:
        return lw_interpolate(lw_exp_table, lw_clamp(rescale(x - y, last), -65535, 0) + 65535);
    case LW_INTEGER_SHARE:
        return (x * (y >> 5) + (1 << (y & 31) >> 1)) >> (y & 31);
    case LW_INTEGER_QUOTIENT:
        return quotient(x, y, last);
    case LW_INTEGER_FLOAT_QUOTIENT:
        return x == 0 ? 0 : lw_round_even((float)x / (float)y * stage->ratio);
    case LW_INTEGER_RSQRT:
        return inverse_root(x, last);
    default:
        return of_terms(stage, x, y);
    }
}

static int32_t centred(const lw_block *block, const lw_integer_stage *stage, unsigned which, size_t row,
                       size_t column) {
    const lw_integer_format *format = &stage->in[which];
    const size_t offset = block->in[which].repeated ? 0 : column * lw_integer_bytes(format->dtype);
    return wrapped((int64_t)lw_load_integer(format->dtype, lw_block_in(block, which, row) + offset) -
                   format->zero_point);
}

static void run(const lw_block *block, const lw_integer_stage *stage) {
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t i = 0; i < block->columns; i++) {
            const int64_t value = result(stage, centred(block, stage, 0, row, i),
                                         block->in[1].data ? centred(block, stage, 1, row, i) : 0);
            lw_store_integer(stage->out.dtype,
                             lw_block_out(block, row) + i * lw_integer_bytes(stage->out.dtype),
                             lw_clamp(value + stage->out.zero_point, stage->bounds.low, stage->bounds.high));
        }
    }
}

const lw_integer_kernel lw_integers_scalar = {LW_TIER_SCALAR, run};
