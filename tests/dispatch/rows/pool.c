/* Pools against docs/reference/operations.md, one window position at a time. */
#include "tests/dispatch/rows/trial.h"

#include <math.h>

typedef struct window_totals {
    double greatest, sum, inside, positions;
    float real_sum;
} window_totals;

static int64_t or_one(uint32_t value) {
    return value ? value : 1;
}

static int64_t window_size(const trial *drawn, uint32_t entry) {
    const uint32_t size = drawn->command.pool.window[entry];
    return size ? size : drawn->tensors[0].sizes[entry + 1];
}

/* Visits the positions from spatial axis `entry` inward. `index` is the input's so far, or -1 in the padding.
 */
// NOLINTNEXTLINE(misc-no-recursion)
static void visit(const trial *drawn, const int64_t *at, uint32_t entry, int64_t index,
                  window_totals *totals) {
    const lw_pool_command *command = &drawn->command.pool;
    const operand *input = &drawn->tensors[0];
    const int64_t size = input->sizes[entry + 1];
    if (entry + 2 < input->rank) {
        for (int64_t tap = 0; tap < window_size(drawn, entry); tap++) {
            const int64_t x = at[entry + 1] * or_one(command->stride[entry]) +
                              tap * or_one(command->dilation[entry]) - command->pad_before[entry];
            visit(drawn, at, entry + 1, index < 0 || x < 0 || x >= size ? -1 : index * size + x, totals);
        }
        return;
    }
    totals->positions++;
    if (index < 0)
        return;
    const int64_t value = operand_get(input, (size_t)(index * size + at[entry + 1]));
    totals->greatest = fmax(totals->greatest, (double)value);
    totals->sum += (double)value;
    totals->inside++;
    totals->real_sum += scale_of(input) * (float)(value - input->zero_points[0]);
}

static double result(const trial *drawn, size_t index) {
    const lw_pool_command *command = &drawn->command.pool;
    const operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    int64_t at[LW_MAX_RANK] = {0};
    bool global = true;
    for (uint32_t axis = output->rank; axis-- > 0; index /= (size_t)output->sizes[axis])
        at[axis] = (int64_t)(index % (size_t)output->sizes[axis]);
    for (uint32_t i = 0; i + 2 < input->rank; i++)
        global &=
            window_size(drawn, i) == input->sizes[i + 1] && !command->pad_before[i] && !command->pad_after[i];
    window_totals totals = {.greatest = -INFINITY};
    visit(drawn, at, 0, at[0], &totals);
    const double n = command->function == LW_POOL_AVERAGE_PADDED ? totals.positions : fmax(totals.inside, 1);
    const float zero = (float)output->zero_points[0];
    if (command->function == LW_POOL_MAX)
        return totals.greatest;
    if (command->params.requant)
        return round(totals.sum / n);
    if (!global)
        return rintf(totals.real_sum / (float)n / scale_of(output) + zero);
    return zero + rintf((float)(totals.sum - n * input->zero_points[0]) *
                        (scale_of(input) / (scale_of(output) * (float)n)));
}

/* Returns the output's size. */
static int64_t draw_window(lw_pool_command *command, uint32_t entry, int64_t size, rng *random) {
    const uint32_t window = command->window[entry] = (uint32_t)RNG_PICK(random, 1, 2, 2, 3, 3, 5);
    command->stride[entry] = (uint32_t)RNG_PICK(random, 0, 1, 2, 2, 3, 7);
    command->dilation[entry] = (uint32_t)RNG_PICK(random, 0, 0, 1, 1, 2, 4);
    command->pad_before[entry] = (uint32_t)RNG_PICK(random, 0, 0, 1, 1, 2, 6);
    command->pad_after[entry] = (uint32_t)RNG_PICK(random, 0, 0, 1, 1, 2, 6);
    const int64_t span = (window - 1) * or_one(command->dilation[entry]) + 1;
    while (size + command->pad_before[entry] + command->pad_after[entry] < span)
        command->pad_after[entry]++;
    return (size + command->pad_before[entry] + command->pad_after[entry] - span) /
               or_one(command->stride[entry]) +
           1;
}

static lw_pool_command draw_function(rng *random) {
    return lw_make_pool(
        (uint32_t)RNG_PICK(random, LW_POOL_MAX, LW_POOL_AVERAGE, LW_POOL_AVERAGE, LW_POOL_AVERAGE_PADDED),
        NULL, NULL);
}

static void draw_values(trial *drawn, rng *random, uint32_t rank, const int64_t *in, const int64_t *out) {
    lw_pool_command *command = &drawn->command.pool;
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    const bool wide = command->function != LW_POOL_AVERAGE_PADDED && rng_chance(random, 30);
    *input = wide ? draw_integers(random, LW_INT16, rank, in) : draw_bytes(random, rank, in);
    *output = wide ? draw_integers(random, LW_INT16, rank, out) : draw_bytes(random, rank, out);
    command->params = draw_params(random, output);
    command->params.requant &= command->function != LW_POOL_AVERAGE_PADDED;
    command->params.requant |= wide;
    if (command->function == LW_POOL_MAX || command->params.requant) {
        output->dtype = input->dtype;
        quantize_like(output, input);
    }
    for (size_t i = 0, count = operand_count(output); i < count; i++)
        set_clamped(output, i, result(drawn, i), &command->params);
}

static void draw(trial *drawn, rng *random) {
    lw_pool_command *command = &drawn->command.pool;
    *command = draw_function(random);
    const uint32_t rank = (uint32_t)RNG_PICK(random, 3, 4, 4, 4, 5);
    const bool global = rng_chance(random, 30), large = rng_chance(random, 8);
    const int64_t longest = rank == 5 ? 5 : rank == 4 ? (large || global ? 24 : 9) : global ? 700 : 30;
    int64_t in[LW_MAX_RANK], out[LW_MAX_RANK];
    in[0] = out[0] = rng_chance(random, 1) ? 0 : large ? 4 : rng_between(random, 1, 2);
    in[rank - 1] = out[rank - 1] =
        large ? rng_between(random, 100, 200) : rng_between(random, 1, RNG_PICK(random, 4, 33, 70));
    for (uint32_t i = 1; i + 1 < rank; i++) {
        in[i] = !global && rng_chance(random, 1) ? 0 : rng_between(random, large ? longest / 2 : 1, longest);
        out[i] = global ? 1 : draw_window(command, i - 1, in[i], random);
    }
    draw_values(drawn, random, rank, in, out);
}

/* Long lines of a few channels, under small windows, wide ones or a global one. */
static void draw_few_channels(trial *drawn, rng *random) {
    lw_pool_command *command = &drawn->command.pool;
    *command = draw_function(random);
    const int64_t channels = RNG_PICK(random, 1, 1, 2, 3, 8, 16, rng_between(random, 1, 33));
    const int64_t in[] = {1, rng_between(random, 1, 8), rng_between(random, 60, 1500), channels};
    int64_t out[] = {1, 1, 1, channels};
    const int64_t kind = rng_between(random, 0, 2);
    if (kind > 0)
        out[1] = draw_window(command, 0, in[1], random);
    if (kind == 1)
        out[2] = draw_window(command, 1, in[2], random);
    if (kind == 2)
        command->window[1] = command->stride[1] = (uint32_t)in[2] - 7;
    draw_values(drawn, random, 4, in, out);
}

Test(pool, few_channels) {
    check_trials(draw_few_channels, 150);
}

Test(pool, random) {
    check_trials(draw, 600);
}

/* The largest divisor that vector kernels take in fixed point, and one past it. */
static void draw_long_window(trial *drawn, rng *random) {
    const int64_t n = RNG_PICK(random, 32767, 32768, 32769, 70000);
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    *input = operand_make(LW_UINT8, 3, (int64_t[]){1, n, 3});
    *output = operand_make(LW_UINT8, 3, (int64_t[]){1, 1, 3});
    for (int64_t i = 0; i < 3 * n; i++)
        input->values[i] = i / 3 < n / 2 - 1 + i % 3 ? 255 : 254;
    drawn->command.pool = lw_make_pool(LW_POOL_AVERAGE, NULL, NULL);
    drawn->command.pool.params.requant = rng_chance(random, 70);
    for (size_t i = 0; i < 3; i++)
        set_clamped(output, i, result(drawn, i), NULL);
}

Test(pool, long_windows_near_a_tie) {
    check_trials(draw_long_window, 12);
}

/* The most positions that an average of int16 may have, with sums at both ends of their range. */
static void draw_long_int16_window(trial *drawn, rng *random) {
    const int64_t n = RNG_PICK(random, 65534, 65535);
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    *input = operand_make(LW_INT16, 3, (int64_t[]){1, n, 16});
    *output = operand_make(LW_INT16, 3, (int64_t[]){1, 1, 16});
    for (int64_t i = 0; i < 16 * n; i++) {
        const bool inward = i / 16 < n / 2 - 2 + i % 16 / 2 && i % 16 < 14;
        operand_set(input, (size_t)i, i % 2 ? INT16_MAX - inward : INT16_MIN + inward);
    }
    drawn->command.pool = lw_make_pool(LW_POOL_AVERAGE, NULL, NULL);
    drawn->command.pool.params.requant = LW_REQUANT_DOUBLE_ROUND;
    for (size_t i = 0; i < 16; i++)
        set_clamped(output, i, result(drawn, i), NULL);
}

Test(pool, the_longest_windows_of_int16) {
    check_trials(draw_long_int16_window, 2);
}
