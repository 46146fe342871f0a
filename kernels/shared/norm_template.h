/* RMS and layer norm, for every tier. Include a tier's floats.h first. */
#include "kernels/transformer.h"

/* A pass that adds up a row. With a target, it first adds the addends that are not NULL, and stores that. */
typedef struct summing {
    const uint8_t *in, *residual, *bias;
    uint8_t *target;
    float mean;
    bool squares; /* It adds (x - mean)^2, not x. */
} summing;

/* Lanes past `count` are 0, which changes no sum. */
INLINE_UNLESS_COMPACT floats terms_at(const summing *pass, size_t at, size_t count) {
    floats x = load_floats(pass->in + 4 * at, count);
    if (pass->target) {
        if (pass->residual)
            x = add(x, load_floats(pass->residual + 4 * at, count));
        if (pass->bias)
            x = add(x, load_floats(pass->bias + 4 * at, count));
        store_floats(pass->target + 4 * at, x, count);
    }
    x = subtract(x, spread(pass->mean));
    return count == LANES ? x : first_lanes(count, x, spread(0));
}

/* The loop waits for its sums, so the branches in it cost nothing. */
static float mean_of(const summing *given, size_t count) {
    const summing pass = *given;
    const size_t whole = count - count % MOST_LANES;
    sixteen sums = sixteen_zeros(), last = sixteen_zeros();
    for (size_t at = 0; at < whole; at += MOST_LANES) {
        FOR_SIXTEEN (part) {
            const floats x = terms_at(&pass, at + part * LANES, LANES);
            set_part(&sums, part, multiply_add(x, pass.squares ? x : spread(1), get_part(&sums, part)));
        }
    }
    if (whole < count) {
        for (size_t at = whole; at < count; at += LANES)
            set_part(&last, (at - whole) / LANES, terms_at(&pass, at, lw_min_size(count - at, LANES)));
        FOR_SIXTEEN (part) {
            const floats x = get_part(&last, part);
            set_part(&sums, part, multiply_add(x, pass.squares ? x : spread(1), get_part(&sums, part)));
        }
    }
    return sum_of_sixteen(sums) / (float)count;
}

/* A pass that writes a row of the output. */
typedef struct scaling {
    const uint8_t *in, *gain, *beta;
    uint8_t *out;
    float mean, factor;
} scaling;

/* Multiplying by 1 and adding -0 change nothing. */
LW_INLINE void scale_at(const scaling *pass, size_t at, size_t count, bool has_gain, bool has_beta) {
    const floats x = subtract(load_floats(pass->in + 4 * at, count), spread(pass->mean));
    const floats gain = has_gain ? load_floats(pass->gain + 4 * at, count) : spread(1);
    const floats beta = has_beta ? load_floats(pass->beta + 4 * at, count) : spread(-0.0F);
    store_floats(pass->out + 4 * at, multiply_add(multiply(x, spread(pass->factor)), gain, beta), count);
}

LW_INLINE void scale_row(scaling pass, size_t count) {
    const size_t whole = COMPACT || !pass.gain ? 0 : count - count % LANES;
    if (pass.beta)
        for (size_t at = 0; at < whole; at += LANES)
            scale_at(&pass, at, LANES, true, true);
    else
        for (size_t at = 0; at < whole; at += LANES)
            scale_at(&pass, at, LANES, true, false);
    for (size_t at = whole; at < count; at += LANES)
        scale_at(&pass, at, lw_min_size(count - at, LANES), pass.gain, pass.beta);
}

static void norm(const lw_block *block, const lw_norm_stage *stage, uint8_t *sum) {
    const size_t count = block->columns;
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row);
        const uint8_t *residual = block->in[1].data ? lw_block_in(block, 1, row) : NULL;
        uint8_t *out = lw_block_out(block, row);
        uint8_t *target = sum ? sum : residual || stage->bias ? out : NULL;
        const summing first = {in, residual, stage->bias, target, 0, !stage->centres};
        float mean = 0, square = mean_of(&first, count);
        in = target ? target : in;
        if (stage->centres) {
            mean = square;
            const summing second = {in, NULL, NULL, NULL, mean, true};
            square = mean_of(&second, count);
        }
        const scaling last = {in, stage->gain, stage->beta, out, mean, 1 / lw_sqrt(square + stage->epsilon)};
        scale_row(last, count);
    }
}
