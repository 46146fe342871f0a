/* Damaged commands and damaged packed weights give an error or wrong numbers, never an access out of bounds.
 */
#include "tests/support/crash.h"
#include "tests/support/expect.h"
#include "tests/support/layer/placed.h"
#include "tests/support/tiers.h"

#include <stdlib.h>

typedef struct victim {
    rng random;
    layer model;
    placed_layer placed;
    lw_context context;
    line notes;
} victim;

static layer_shape clippable_gemm(rng *random) {
    const int64_t m = rng_between(random, 20, 70), n = rng_between(random, 32, 50);
    return gemm_shape(m, n, rng_between(random, 210, 300));
}

/* In regions, so that a damaged address cannot reach other memory. */
static void prepare(victim *test, uint64_t seed, bool any_layout) {
    static shape_source *const sources[] = {small_gemm,     batched_gemm,  any_conv,      grouped_conv,
                                            depthwise_conv, winograd_conv, clippable_gemm};
    test->random = (rng){seed};
    layer_shape shape;
    do
        shape = sources[seed % (sizeof sources / sizeof *sources)](&test->random);
    while (shape_multiplies(&shape) > 3000000);
    test->model = layer_random(&shape, &test->random);
    test->notes.length = 0;
    line_add(&test->notes, "LANEWISE_TEST_SEED=%llu: ", (unsigned long long)seed);
    layer_describe(&test->model, &test->notes);
    layer_place(&test->model, (layer_placing){any_layout, .in_regions = true}, seed, &test->placed,
                &test->notes);
    test->context = tier_context(rng_next(&test->random) % tier_count());
    placed_enter(&test->placed, &test->context);
    print_on_crash(test->notes.text);
}

static void finish(victim *test) {
    if (!guard_intact(&test->placed.memory.pool))
        cr_assert_fail("%s => bytes next to a buffer changed", test->notes.text);
    placed_free(&test->placed);
    layer_free(&test->model);
}

/* Changes one field of 1, 4 or 8 bytes, a little or to a value that tends to overflow something. */
static void damage(uint8_t *bytes, size_t count, rng *random) {
    const size_t width = (size_t)RNG_PICK(random, 1, 4, 4, 8, 8);
    if (count < width)
        return;
    uint8_t *field = bytes + rng_next(random) % (count / width) * width;
    uint64_t value = 0;
    memcpy(&value, field, width);
    const uint64_t bit = 1ULL << rng_next(random) % (8 * width), top = 1ULL << (8 * width - 1);
    const uint64_t choices[] = {0,         1,           2,   value + 1, value - 1, value * 2, value / 2,
                                0 - value, value ^ bit, bit, top,       top - 1,   UINT64_MAX};
    memcpy(field, &choices[rng_next(random) % (sizeof choices / sizeof *choices)], width);
}

/* Gives whether the command ran. */
static bool execute(victim *test, const lw_conv_command *command) {
    const placed_output *output = &test->placed.output;
    lw_error error = {""};
    memcpy(output->storage, output->expected, output->bytes);
    const lw_status status = lw_execute(&test->context, command, test->placed.command_bytes, &error);
    if (status != LW_OK &&
        (!error.message[0] || memcmp(output->storage, output->expected, output->bytes) != 0))
        cr_assert_fail("%s => refused with \"%s\", and no message or a changed output", test->notes.text,
                       error.message);
    return status == LW_OK;
}

Test(damage, commands) {
    static victim test;
    size_t outcomes[2] = {0};
    FOR_EACH_SEED (seed, 200) {
        prepare(&test, seed, true);
        for (int round = 0; round < 50; round++) {
            lw_conv_command command = test.placed.command;
            for (int64_t hits = rng_between(&test.random, 1, 12); hits > 0; hits--)
                damage((uint8_t *)&command, test.placed.command_bytes, &test.random);
            outcomes[execute(&test, &command)]++;
        }
        finish(&test);
    }
    cr_expect(outcomes[false] && outcomes[true], "%zu were refused and %zu ran", outcomes[false],
              outcomes[true]);
}

static uint8_t *pack(victim *test, const lw_conv_command *command, size_t *bytes) {
    lw_info info;
    if (lw_query(&test->context, command, sizeof *command, &info, NULL) != LW_OK)
        return NULL;
    *bytes = (size_t)info.packed_bytes;
    uint8_t *packed = site_alloc(&test->placed.memory, *bytes);
    return lw_pack_weights(&test->context, command, sizeof *command, packed, *bytes, NULL) == LW_OK ? packed
                                                                                                    : NULL;
}

/* The header, the start of any 64-byte block, such as an appendix, or a whole stretch. */
static void damage_packed(uint8_t *packed, size_t bytes, rng *random) {
    const int64_t how = rng_between(random, 0, 3);
    const size_t from = how < 2 ? 0 : rng_next(random) % bytes / 64 * 64;
    if (how == 3)
        rng_fill(random, packed + from, bytes - from);
    else
        damage(packed + from, bytes - from < 48 ? bytes - from : 48, random);
}

Test(damage, packed_weights) {
    static victim test;
    size_t outcomes[2] = {0};
    FOR_EACH_SEED (seed, 200) {
        prepare(&test, seed, false);
        site *memory = &test.placed.memory;
        size_t bytes = 0, unused;
        const uint8_t *sound = pack(&test, &test.placed.command, &bytes);
        cr_assert_not_null(sound, "%s", test.notes.text);
        for (int round = 0; round < 20; round++) {
            const size_t kept = rng_chance(&test.random, 10) ? 1 + rng_next(&test.random) % bytes : bytes;
            uint8_t *packed = memcpy(site_alloc(memory, kept), sound, kept);
            damage_packed(packed, kept, &test.random);
            lw_conv_command command = test.placed.command;
            lw_set_packed(&command.weights, packed, kept);
            command.weights.storage.addr = site_address(memory, packed, kept, false);
            placed_enter(&test.placed, &test.context);
            outcomes[execute(&test, &command)]++;
            pack(&test, &command, &unused);
        }
        finish(&test);
    }
    cr_expect(outcomes[false] && outcomes[true], "%zu were refused and %zu ran", outcomes[false],
              outcomes[true]);
}
