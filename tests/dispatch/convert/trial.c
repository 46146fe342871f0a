#include "tests/dispatch/convert/trial.h"

#include "tests/support/expect.h"
#include "tests/support/float_mode.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Ties, the ends of ranges, and their neighbours; in steps of `scale`. */
static uint64_t awkward_bits(rng *random, uint32_t dtype, float scale) {
    long double value;
    switch (rng_between(random, 0, 9)) {
    case 0:
        value = rng_chance(random, 50) ? INFINITY : 0;
        break;
    case 1:
        value = ldexpl(
            1, (int)RNG_PICK(random, 7, 8, 15, 16, 22, 23, 24, 31, 32, 63, 64, 128, -1, -14, -25, -126));
        break;
    case 2:
    case 3:
        /* Half way between two numbers of 8, 11 or 24 digits. */
        value = ldexpl(1 + ldexpl(2 * rng_between(random, 0, 127) + 1, -(int)RNG_PICK(random, 8, 11, 24)),
                       (int)rng_between(random, -27, 62));
        break;
    default:
        value = rng_between(random, 0, RNG_PICK(random, 8, 600, 140000)) * 0.5L * scale;
    }
    return encode(rng_chance(random, 50) ? -value : value, dtype, 0) +
           (uint64_t)RNG_PICK(random, 0, 0, 1, -1);
}

/* A large tensor keeps most of its random bytes. */
static void fill_input(trial *run, const lw_convert_command *command, uint8_t *storage) {
    const lw_tensor *input = &command->input, *output = &command->output;
    float scale = output->quant.scheme && !output->quant.param_count ? output->quant.scale : 1;
    scale = output->flags & LW_INVERSE_SCALE && scale > 1e-30F ? 1 / scale : scale;
    const element_map map = map_elements(input);
    const size_t count = element_count(input);
    for (size_t i = 0; i < count; i += 1 + count / 30000)
        if (rng_chance(&run->random, 80))
            write_element(storage + input->storage.storage_offset_bytes, map.places[i],
                          lw_dtype_bytes(input->dtype), awkward_bits(&run->random, input->dtype, scale));
    free(map.places);
}

static void run_once(trial *run, lw_context context, const lw_convert_command *command) {
    test_workers workers;
    const uint32_t threads = (uint32_t)rng_between(&run->random, 2, 9);
    if (rng_chance(&run->random, 40))
        use_shuffled_tasks(&context, &workers, threads, run->seed);
    else if (rng_chance(&run->random, 50))
        use_real_threads(&context, &workers, threads);
    if (rng_chance(&run->random, 30))
        enter_odd_float_mode(threads);
    const uint64_t mode = read_float_mode();
    lw_error error;
    lw_info info;
    const bool ran = lw_query(&context, command, sizeof *command, &info, &error) == LW_OK &&
                     lw_execute(&context, command, sizeof *command, &error) == LW_OK;
    const bool mode_kept = read_float_mode() == mode;
    leave_odd_float_mode();
    if (!ran || !mode_kept || info.scratch_bytes)
        cr_assert_fail("seed %llu on %s: %s", (unsigned long long)run->seed, context.isa,
                       ran ? "it changed the float mode or wants scratch" : error.message);
}

void check_command(trial *run, lw_convert_command *command, bool in_place) {
    uint8_t *source = give_storage(run, &command->input);
    command->output.storage = command->input.storage;
    uint8_t *target = in_place ? source : give_storage(run, &command->output);
    fill_input(run, command, source);
    if (!in_place)
        guard_freeze(&run->pool, source);
    const size_t bytes = command->output.storage.nbytes;
    uint8_t *before = malloc(bytes + 1), *wanted = malloc(bytes + 1);
    memcpy(before, target, bytes);
    memcpy(wanted, target, bytes);
    reference_convert(command, source, wanted);
    FOR_EACH_TIER (context) {
        memcpy(target, before, bytes);
        run_once(run, context, command);
        if (memcmp(target, wanted, bytes) == 0)
            continue;
        size_t at = 0;
        while (target[at] == wanted[at])
            at++;
        cr_assert_fail("seed %llu on %s, %s to %s, mode %u: byte %zu of %zu is %02x, not %02x",
                       (unsigned long long)run->seed, context.isa, lw_dtype_name(command->input.dtype),
                       lw_dtype_name(command->output.dtype), command->round_mode, at, bytes, target[at],
                       wanted[at]);
    }
    if (!guard_intact(&run->pool))
        cr_assert_fail("seed %llu wrote outside a buffer", (unsigned long long)run->seed);
    free(before);
    free(wanted);
    guard_release(&run->pool);
}
