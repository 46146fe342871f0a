/* lanewise selftest: fixed commands must give the recorded bits on every tier of every CPU. */
#include "io/files.h"
#include "selftest/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A new operation adds a row. A recorded hash changes only with its section's commands. */
static const struct section {
    const char *name;
    void (*run)(trial *now);
    uint64_t hash;
} sections[] = {
    {"numbers", test_numbers, 0x39144eb8d1b8a46f},
    {"layouts", test_layouts, 0x5ee11597ea95f71b},
    {"gemm", test_gemm, 0xf3a9fbf1df23971d},
    {"peaked weights", test_peaked_weights, 0xb124c9e8fcfc5689},
    {"convolution", test_convolution, 0x5623d31ea9796594},
    {"depthwise", test_depthwise, 0xbf23e6752ea48bd3},
    {"transposed convolution", test_transposed, 0x42093899c8ee6c82},
    {"fusion", test_fusion, 0xc57593a4cc0c3a77},
    {"float layers", test_float_layers, 0x3eaa69267d6740fb},
    {"int16 layers", test_int16_layers, 0xcb0da3139ccbb328},
    {"binary", test_binary, 0x9ca06cf9cca80413},
    {"pool", test_pool, 0x8356df11c492bffc},
    {"tables", test_tables, 0xaf311a46356f5d7b},
    {"softmax", test_softmax, 0x45dd166b00f470cf},
    {"dynamic quantize", test_dynamic_quantize, 0x293330c51b07d21c},
    {"integer functions", test_integer_functions, 0x42527f61521aa4c4},
    {"reductions", test_reductions, 0x71f63b9f18ea61de},
    {"attention", test_attention, 0x092105b09cb5bbde},
    {"block-quantized weights", test_blocks, 0x640e1cbda2da2129},
    {"preprocessing", test_preprocessing, 0xce6b76ed4cba29c3},
    {"float functions", test_float_functions, 0xae3ee62c5b160ef4},
    {"norms", test_norms, 0x7f97cd4392b75136},
    {"rotary and gate", test_rotary_and_gate, 0x421700923326b419},
    {"gather and resize", test_moves, 0x7403e6a7687fe50f},
    {"recurrent layers", test_recurrent, 0x45efe95858653994},
    {"functions of SLEEF", test_sleef_functions, 0xd0f6ba7547582516}, /* Last, since a build may lack it. */
};

static const option options[] = {
    {"save-weights", "FILE", "Also write the test's weights, as packed by the best tier", false},
    {"load-weights", "FILE", "Use such weights from another device, in place of packing them", false},
};

/* Prints the tier's line, and returns whether it gave the recorded bits. */
static bool run_tier(const char *tier, weights_store *weights) {
    uint64_t found[COUNT_OF(sections)], hash = 1;
    const size_t count = COUNT_OF(sections) - !has_sleef();
    size_t commands = 0;
    bool same = true;
    weights->used = weights->appendix_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        trial now = start_trial(tier, weights);
        sections[i].run(&now);
        end_trial(&now);
        found[i] = now.hash;
        same &= now.hash == sections[i].hash;
        commands += now.commands;
    }
    if (weights->path && weights->used != weights->bytes)
        fail("%s holds more than the weights of this self-test", weights->path);
    hash_bytes(&hash, found, count * sizeof *found);
    printf("%-8s %zu commands  %016" PRIx64 "  %s\n", tier, commands, hash,
           same ? "as recorded" : "DIFFERENT");
    for (size_t i = 0; i < count; i++)
        if (found[i] != sections[i].hash)
            printf("  %s gave %016" PRIx64 ", not %016" PRIx64 "\n", sections[i].name, found[i],
                   sections[i].hash);
    fflush(stdout);
    return same;
}

/* Returns how many tiers differ. */
static size_t run_tiers(weights_store *weights, bool saves) {
    lw_machine machine;
    check(lw_query_machine(NULL, &machine, &last_error), NULL);
    size_t different = 0;
    bool is_last = false;
    for (char *tier = strtok(machine.tiers, " "); tier && !is_last; tier = strtok(NULL, " ")) {
        is_last = strcmp(tier, machine.tier) == 0;
        weights->keeps = saves && is_last;
        different += !run_tier(tier, weights);
    }
    return different;
}

static void run(const arguments *given) {
    const char *save = get_option(given, "save-weights").text, *load = get_option(given, "load-weights").text;
    if (save && load)
        fail_usage("--save-weights and --load-weights exclude each other");
    if (save)
        check_output(save);
    if (save && is_standard_output(save))
        fail_usage("--save-weights needs a file, since the report goes to standard output");
    const input_file file = load ? open_input(load) : (input_file){0};
    weights_store weights = {.path = load, .data = file.data, .bytes = file.bytes};
    const size_t different = run_tiers(&weights, save != NULL);
    if (different)
        fail("%zu %s from the recorded bits%s", different, different == 1 ? "tier differs" : "tiers differ",
             load ? "; the weights may be damaged, or from another release's self-test" : "");
    if (load) {
        printf("The loaded weights have %zu bytes, %zu of them in appendices.\n", weights.bytes,
               weights.appendix_bytes);
        close_input(&file);
    } else if (weights.data) {
        memcpy(open_output(save, weights.bytes), weights.data, weights.bytes);
        commit_outputs();
        free(weights.data);
    }
    if (!has_sleef())
        puts("The functions sin, cos, log and pow are skipped: this build lacks SLEEF.");
    puts("Every tier gives the recorded bits.");
}

const subcommand selftest_command = {
    .name = "selftest",
    .operands = "",
    .summary = "Check that every tier of this device gives the same bits as all others",
    .options = options,
    .option_count = COUNT_OF(options),
    .notes = "Fixed commands run on each tier up to LANEWISE_ISA, and the hash of their outputs must be the\n"
             "recorded one. The exit status is 1 if it is not.\n",
    .run = run,
};
