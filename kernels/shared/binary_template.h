/* The vector form of kernels/scalar/binary.c. Include a tier's lanes.h first. */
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
        map_block(block, ANY_TWO, add_fixed, &by);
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
