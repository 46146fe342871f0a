/* The choice of tier. */
#include "dispatch/cpu/cpu.h"
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <stdlib.h>

/* Each test has a process of its own, in which the library has not yet read LANEWISE_ISA. */
static const char *tier_under(const char *variable, const char *ceiling) {
    setenv("LANEWISE_ISA", variable, 1);
    lw_context context = LW_CONTEXT_INIT;
    context.isa = ceiling;
    lw_machine machine;
    lw_error error;
    cr_assert_eq(lw_query_machine(&context, &machine, &error), LW_OK, "%s", error.message);
    return machine.tier;
}

Test(cpu, the_context_can_pick_every_listed_tier) {
    lw_error refusal;
    EXPECT_FAILURE(lw_query_machine(NULL, NULL, &refusal), refusal, LW_INVALID, "machine is NULL");
    cr_assert_str_eq(tier_name(0), "scalar");
    FOR_EACH_TIER (context) {
        lw_machine machine;
        cr_assert_eq(lw_query_machine(&context, &machine, NULL), LW_OK);
        cr_expect_str_eq(machine.tier, context.isa);
    }
}

/* Scripts name what an emulated build or CPU must offer, so that a tier cannot drop out unseen. */
Test(cpu, the_expected_tiers_are_there) {
    const char *expected = getenv("LANEWISE_TEST_TIERS");
    lw_machine machine;
    cr_assert_eq(lw_query_machine(NULL, &machine, NULL), LW_OK);
    if (expected)
        cr_expect_str_eq(machine.tiers, expected);
    cr_expect_not_null(strstr(machine.tiers, machine.tier));
}

Test(cpu, the_variable_is_a_ceiling_that_the_context_cannot_raise) {
    cr_expect_str_eq(tier_under("scalar", NULL), "scalar");
    cr_expect_str_eq(tier_under("scalar", "avx512"), "scalar");
}

Test(cpu, the_context_can_lower_the_variable) {
    cr_expect_str_eq(tier_under("avx512", "scalar"), "scalar");
}

Test(cpu, an_empty_name_or_another_architecture_sets_no_ceiling) {
    const char *best = tier_under("", NULL);
    lw_machine machine;
    cr_assert_eq(lw_query_machine(NULL, &machine, NULL), LW_OK);
    cr_expect(kernel_is_of_tier(machine.tiers, best), "%s is not the last of %s", best, machine.tiers);
    cr_expect_str_eq(tier_under("", ""), best);
    cr_expect_str_eq(tier_under("", lw_has_tier(lw_architecture_tiers, LW_TIER_NEON) ? "avx2" : "neon"),
                     best);
}

Test(cpu, an_unknown_name_fails_every_call_with_the_list) {
    int8_t from = 1, to = 0;
    const lw_tensor input = lw_vector(LW_INT8, &from, 1), output = lw_vector(LW_INT8, &to, 1);
    const lw_convert_command command = lw_make_convert(&input, &output);
    setenv("LANEWISE_ISA", "avx3", 1);
    EXPECT_REFUSED(
        NULL, command, &to, 1, LW_INVALID,
        "LANEWISE_ISA is \"avx3\", but the tiers are scalar, highway, avx2, avxvnni, avx512, neon, "
        "dotprod, i8mm, sve, dsp, helium");
    unsetenv("LANEWISE_ISA");
    lw_context context = LW_CONTEXT_INIT;
    context.isa = "AVX2";
    EXPECT_REFUSED(&context, command, &to, 1, LW_INVALID,
                   "context.isa is \"AVX2\", but the tiers are scalar");
    context.isa =
        "a name that is far too long to show in full, and would push the list out of the message if "
        "it were, since a message has only 256 bytes and the names of all the tiers need some of them";
    EXPECT_REFUSED(&context, command, &to, 1, LW_INVALID, "sve, dsp, helium");
}

#if defined(__x86_64__)
#include "dispatch/cpu/cpu_x86.h"

enum {
    HIGHWAY = 1 << LW_TIER_SCALAR | 1 << LW_TIER_HIGHWAY,
    AVX2 = HIGHWAY | 1 << LW_TIER_AVX2,
    AVXVNNI = AVX2 | 1 << LW_TIER_AVXVNNI,
    EVERY_TIER = AVXVNNI | 1 << LW_TIER_AVX512
};

static uint32_t xcr0;
static int xcr0_reads;

static uint32_t posed_xcr0(void) {
    xcr0_reads++;
    return xcr0;
}

static lw_x86_cpu cpu_with_everything(uint32_t saved_state) {
    xcr0 = saved_state;
    return (lw_x86_cpu){~0U, ~0U, ~0U, ~0U, posed_xcr0};
}

Test(cpu, a_tier_needs_its_registers_saved_by_the_system) {
    const uint32_t states[][2] = {{0xe7, EVERY_TIER}, {0x07, AVXVNNI}, {0x67, AVXVNNI}, {0xc7, AVXVNNI},
                                  {0xa7, AVXVNNI},    {0x03, HIGHWAY}, {0xe3, HIGHWAY}};
    for (size_t i = 0; i < LW_COUNT_OF(states); i++) {
        const lw_x86_cpu cpu = cpu_with_everything(states[i][0]);
        cr_expect_eq(lw_x86_tiers(&cpu, NULL, 0), states[i][1], "XCR0 0x%x", states[i][0]);
    }
    lw_x86_cpu cpu = cpu_with_everything(0x07);
    cpu.leaf7_1_eax = 0;
    cr_expect_eq(lw_x86_tiers(&cpu, NULL, 0), AVX2);
    char features[256] = "";
    xcr0 = 0x03;
    lw_x86_tiers(&cpu, features, sizeof features);
    cr_expect_str_eq(features, "ssse3 sse4.1 sse4.2 popcnt bmi2");
}

Test(cpu, highway_needs_every_extension_up_to_sse42) {
    const unsigned bits[] = {9, 19, 20, 23};
    lw_x86_cpu nehalem = {.leaf1_ecx = 0x00982201};
    cr_expect_eq(lw_x86_tiers(&nehalem, NULL, 0), HIGHWAY);
    for (size_t i = 0; i < LW_COUNT_OF(bits); i++) {
        const lw_x86_cpu cpu = {.leaf1_ecx = nehalem.leaf1_ecx & ~(1U << bits[i])};
        cr_expect_eq(lw_x86_tiers(&cpu, NULL, 0), 1 << LW_TIER_SCALAR, "bit %u", bits[i]);
    }
}

Test(cpu, xgetbv_never_runs_without_osxsave) {
    lw_x86_cpu cpu = cpu_with_everything(0xe7);
    cpu.leaf1_ecx &= ~(1U << 27);
    cr_expect_eq(lw_x86_tiers(&cpu, NULL, 0), HIGHWAY);
    cr_expect_eq(xcr0_reads, 0);
}

Test(cpu, a_tier_needs_every_one_of_its_features) {
    lw_x86_cpu cpu = cpu_with_everything(0xe7);
    const struct {
        uint32_t *word, bit, left;
    } features[] = {{&cpu.leaf1_ecx, 28, HIGHWAY}, {&cpu.leaf1_ecx, 12, HIGHWAY},
                    {&cpu.leaf1_ecx, 29, HIGHWAY}, {&cpu.leaf7_ebx, 5, HIGHWAY},
                    {&cpu.leaf7_ebx, 8, HIGHWAY},  {&cpu.leaf7_1_eax, 4, AVX2 | 1 << LW_TIER_AVX512},
                    {&cpu.leaf7_ebx, 16, AVXVNNI}, {&cpu.leaf7_ebx, 17, AVXVNNI},
                    {&cpu.leaf7_ebx, 30, AVXVNNI}, {&cpu.leaf7_ebx, 31, AVXVNNI},
                    {&cpu.leaf7_ecx, 11, AVXVNNI}};
    for (size_t i = 0; i < LW_COUNT_OF(features); i++) {
        *features[i].word = ~(1U << features[i].bit);
        cr_expect_eq(lw_x86_tiers(&cpu, NULL, 0), features[i].left, "feature %zu", i);
        *features[i].word = ~0U;
    }
}
#endif
