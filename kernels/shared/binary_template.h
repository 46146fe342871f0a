/* The vector form of kernels/scalar/binary.c. Include a tier's lanes.h first.
 * If it defines HAS_HALVES_BELOW, it has bool has_halves_below(ints parts[4], limit), for the lanes' low 16
 * bits. */
#include "kernels/binary.h"
#include "kernels/shared/join_rows.h"

/* A signed byte goes to the top of its lane, and its ratio makes up for the 2^24 exactly. */
typedef struct float_sum {
    bytes picks[2][4];
    floats ratios[2], constant;
    byte_limits limits;
    int32_t offset;
} float_sum;

LW_INLINE bytes add_floats(bytes a, bytes b, const void *constants) {
    const float_sum *sum = constants;
    ints parts[4];
    FOR_PARTS (part) {
        const floats first = to_floats((ints)shuffle(a, sum->picks[0][part]));
        const floats second = to_floats((ints)shuffle(b, sum->picks[1][part]));
        parts[part] = round_even(
            multiply_add(first, sum->ratios[0], multiply_add(second, sum->ratios[1], sum->constant)));
    }
    return limited(narrow(parts, sum->offset), &sum->limits);
}

static void run_float_sum(const lw_block *block, const lw_binary_stage *stage) {
    float_sum sum;
    sum.constant = spread(stage->constant);
    sum.limits = limits_of(stage->bounds, stage->out.flip);
    sum.offset = stage->out.flip;
    LW_UNROLL
    for (unsigned i = 0; i < 2; i++) {
        sum.ratios[i] = spread(stage->in[i].flip ? stage->ratios[i] * 0x1p-24F : stage->ratios[i]);
        FOR_PARTS (part)
            sum.picks[i][part] = picks_for(part, stage->in[i].flip);
    }
    /* The inner step then leaves the loop. */
    if (block->in[1].repeated && !block->in[0].repeated)
        map_block(block, SECOND_REPEATED, add_floats, &sum);
    else
        map_block(block, ANY_TWO, add_floats, &sum);
}

typedef struct rescaler {
    ints multiplier, half, nudge; /* The nudge is -1 if there is a shift to the right, or else 0. */
    int left, right;
} rescaler;

LW_INLINE rescaler rescaler_of(const int32_t multiplier[2]) {
    const int left = multiplier[1] > 0 ? multiplier[1] : 0, right = left - multiplier[1];
    return (rescaler){spread_int(multiplier[0]), spread_int((int32_t)(1U << right >> 1)),
                      spread_int(-(right > 0)), left, right};
}

/* Without a shift to the left the value is below 2^29, so adding the half cannot overflow. */
LW_INLINE ints rescale(ints value, const rescaler *by, bool may_raise) {
    if (may_raise && by->left) {
        const ints raised = (ints)((words)value << by->left);
        value = choose(raised >> by->left == value, raised, value >> 31 ^ INT32_MAX);
    }
    const ints high = times(value, by->multiplier);
    return (high + by->half + (high >> 31 & by->nudge)) >> by->right;
}

/* For the kinds that subtract the zero points first. */
typedef struct centred {
    bytes flips[2];
    ints zeros[2];
    floats ratio, constant;
    rescaler rescalers[3];
    byte_limits limits;
    int32_t offset;
} centred;

LW_INLINE bytes combine(bytes a, bytes b, const centred *by, lw_binary_kind kind) {
    ints parts[4];
    FOR_PARTS (part) {
        const ints x = widen(a ^ by->flips[0], part) - by->zeros[0];
        const ints y = widen(b ^ by->flips[1], part) - by->zeros[1];
        if (kind == LW_MULTIPLY_FLOAT)
            parts[part] = round_even(to_floats(x * y) * by->ratio + by->constant);
        else if (kind == LW_MULTIPLY_FIXED)
            parts[part] = rescale(x * y, &by->rescalers[2], true);
        else
            parts[part] = rescale(rescale(x * (1 << LW_ADD_HEADROOM), &by->rescalers[0], false) +
                                      rescale(y * (1 << LW_ADD_HEADROOM), &by->rescalers[1], false),
                                  &by->rescalers[2], true);
    }
    return limited(narrow(parts, by->offset), &by->limits);
}

LW_INLINE bytes multiply_floats(bytes a, bytes b, const void *constants) {
    return combine(a, b, constants, LW_MULTIPLY_FLOAT);
}

LW_INLINE bytes multiply_fixed(bytes a, bytes b, const void *constants) {
    return combine(a, b, constants, LW_MULTIPLY_FIXED);
}

LW_INLINE bytes add_fixed(bytes a, bytes b, const void *constants) {
    return combine(a, b, constants, LW_ADD_FIXED);
}

#ifdef HAS_HALVES_BELOW
/* A fixed-point sum takes four times the instructions of one in floats, and nearly always rounds as that
 * does. So it is estimated in 65536ths of a step, and worked out only for a vector that comes near a tie. */
typedef struct estimate {
    floats ratios[2], constant;
    int32_t doubt;
    centred exact;
} estimate;

LW_OUTLINE bytes add_exactly(bytes a, bytes b, const centred *by) {
    return add_fixed(a, b, by);
}

LW_INLINE bytes add_estimated(bytes a, bytes b, const void *constants) {
    const estimate *sum = constants;
    const centred *by = &sum->exact;
    ints parts[4];
    FOR_PARTS (part) {
        const floats x = to_floats(widen(a ^ by->flips[0], part)),
                     y = to_floats(widen(b ^ by->flips[1], part));
        parts[part] =
            round_even(multiply_add(x, sum->ratios[0], multiply_add(y, sum->ratios[1], sum->constant)));
    }
    if (__builtin_expect(has_halves_below(parts, sum->doubt), 0))
        return add_exactly(a, b, by);
    FOR_PARTS (part)
        parts[part] >>= 16;
    return limited(narrow(parts, by->offset), &by->limits);
}

static double value_of(const int32_t multiplier[2]) {
    return multiplier[0] * 0x1p-31 / (double)((int64_t)1 << -multiplier[1]);
}

/* With a last exponent of -15 or less, the fixed point's own roundings move a sum by at most 5/65536. Each
 * ratio is then at most 32, so nothing overflows, and the floats' roundings add less than 1 + 4 * (sum of the
 * ratios) 65536ths. The estimate is raised by that margin and by a half, so it is right unless its fraction
 * is below two margins. Other exponents leave it at 0, which is always in doubt. */
static void run_estimated(const lw_block *block, const lw_binary_stage *stage, const centred *exact) {
    estimate sum = {.doubt = 1, .exact = *exact};
    if (stage->multipliers[2][1] <= -15) {
        double constant = 0x1p15, margin = 7;
        for (unsigned i = 0; i < 2; i++) {
            const double ratio =
                value_of(stage->multipliers[i]) * value_of(stage->multipliers[2]) * (1 << LW_ADD_HEADROOM);
            const float scaled = (float)(ratio * 0x1p16);
            sum.ratios[i] = spread(scaled);
            constant -= (double)scaled * exact->zeros[i][0];
            margin += 4 * ratio;
        }
        sum.constant = spread((float)(constant + margin));
        sum.doubt = (int32_t)(2 * margin) + 1;
    }
    map_block(block, ANY_TWO, add_estimated, &sum);
}
#endif

static void run_centred(const lw_block *block, const lw_binary_stage *stage) {
    const lw_byte_format *a = &stage->in[0], *b = &stage->in[1];
    const centred by = {{spread_byte(a->flip), spread_byte(b->flip)},
                        {spread_int(a->zero_point + a->flip), spread_int(b->zero_point + b->flip)},
                        spread(stage->ratios[0]),
                        spread(stage->constant),
                        {rescaler_of(stage->multipliers[0]), rescaler_of(stage->multipliers[1]),
                         rescaler_of(stage->multipliers[2])},
                        limits_of(stage->bounds, stage->out.flip),
                        stage->out.flip + (stage->kind == LW_MULTIPLY_FLOAT ? 0 : stage->out.zero_point)};
    if (stage->kind == LW_MULTIPLY_FLOAT)
        map_block(block, ANY_TWO, multiply_floats, &by);
    else if (stage->kind == LW_MULTIPLY_FIXED)
        map_block(block, ANY_TWO, multiply_fixed, &by);
    else
#ifdef HAS_HALVES_BELOW
        run_estimated(block, stage, &by);
#else
        map_block(block, ANY_TWO, add_fixed, &by);
#endif
}

static void run_kind(const lw_block *block, const void *given) {
    const lw_binary_stage *stage = given;
    if (stage->kind == LW_ADD_FLOAT)
        run_float_sum(block, stage);
    else
        run_centred(block, stage);
}

static void binary(const lw_block *block, const lw_binary_stage *stage) {
    static const size_t each[] = {1, 1, 1};
    if (block->columns <= 2 * VECTOR_BYTES && lw_can_join_rows(block, each))
        lw_run_joined(block, each, run_kind, stage);
    else
        run_kind(block, stage);
}
