/* lanewise inspect. A new kind of file is a row in `kinds`. */
#include "inspect.h"
#include "io/npy.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct summary {
    double least, most, mean;
    uint64_t finite, nans, infinities;
} summary;

static void add_values(summary *found, const double *values, int64_t count) {
    double sum = 0; /* Scaled down by 2^16, so that it cannot overflow. */
    uint64_t finite = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = values[i];
        found->nans += isnan(value) != 0;
        found->infinities += isinf(value) != 0;
        if (!isfinite(value))
            continue;
        found->least = value < found->least ? value : found->least;
        found->most = value > found->most ? value : found->most;
        sum += value / 65536;
        finite++;
    }
    found->finite += finite;
    if (finite)
        found->mean =
            found->mean * (1 - (double)finite / (double)found->finite) + sum / (double)found->finite * 65536;
}

static void print_values(const npy_array *array, int64_t elements) {
    enum { BATCH = 4096 };
    static double values[BATCH];
    const size_t width = lw_dtype_bytes(array->shape.dtype);
    summary found = {.least = INFINITY, .most = -INFINITY};
    for (int64_t start = 0; start < elements; start += BATCH) {
        const int64_t count = elements - start < BATCH ? elements - start : BATCH;
        const lw_tensor stored = lw_vector(array->shape.dtype, array->data + (size_t)start * width, count);
        const lw_tensor wide = lw_vector(LW_FP64, values, count);
        if (elements > 1 << 24)
            show_progress("reading", (uint64_t)start, (uint64_t)elements);
        convert_tensor(NULL, &stored, &wide, LW_ROUND_DEFAULT);
        add_values(&found, values, count);
    }
    clear_progress();
    const int digits = is_float(array->shape.dtype) ? 7 : 16;
    if (found.finite)
        printf("  values:     from %.*g to %.*g, mean %.7g\n", digits, found.least, digits, found.most,
               found.mean);
    if (found.nans || found.infinities)
        printf("  not finite: %llu NaN, %llu infinite\n", (unsigned long long)found.nans,
               (unsigned long long)found.infinities);
}

static void inspect_npy(const input_file *file) {
    const npy_array array = read_npy(file);
    const lw_tensor tensor = npy_tensor(&array);
    const uint64_t elements = facts_of(&tensor).elements;
    print_text(file->path);
    printf(": numpy array, format %u.0, %s order, %s-endian\n", array.version,
           array.fortran_order ? "Fortran" : "C", array.big_endian ? "big" : "little");
    printf("  tensor:     %s\n  elements:   %llu\n", tensor_text(&tensor), (unsigned long long)elements);
    print_values(&array, (int64_t)elements);
}

static bool is_packed(const input_file *file) {
    return file->bytes >= 4 && memcmp(file->data, LW_PACKED_MAGIC, 4) == 0;
}

static void inspect_packed(const input_file *file) {
    lw_packed_info info;
    check(lw_query_packed(file->data, file->bytes, &info, &last_error), file->path);
    print_text(file->path);
    printf(": packed weights, format %u\n", (unsigned)info.version);
    printf("  weights:    %s, K = %u, N = %u, %u %s\n", lw_dtype_name(info.dtype), (unsigned)info.k,
           (unsigned)info.n, (unsigned)info.matrices, info.matrices == 1 ? "matrix" : "matrices");
    if (info.block_format)
        printf("  blocks:     format %u, %u values in each\n", (unsigned)info.block_format,
               (unsigned)info.block_length);
    else
        printf("  panels:     %u columns, K in groups of %u, %u-byte elements\n",
               (unsigned)info.panel_columns, (unsigned)info.k_group, (unsigned)info.element_bytes);
    printf("  bytes:      %llu, of which %llu are an appendix\n", (unsigned long long)info.bytes,
           (unsigned long long)info.appendix_bytes);
}

static const struct {
    bool (*matches)(const input_file *);
    void (*explain)(const input_file *);
} kinds[] = {
    {is_npy, inspect_npy},
    {is_packed, inspect_packed},
    {is_program, inspect_program},
    {is_command_block, inspect_command_block},
};

static void run(const arguments *given) {
    for (size_t i = 0; i < given->operand_count; i++) {
        const input_file file = open_input(given->operands[i]);
        size_t kind = 0;
        while (kind < COUNT_OF(kinds) && !kinds[kind].matches(&file))
            kind++;
        if (kind == COUNT_OF(kinds))
            fail("%s has %zu bytes and is no .npy file, command block, program or packed weights; if it is a "
                 "raw "
                 "tensor, "
                 "lanewise convert reads it with --shape and --from-dtype",
                 file.path, file.bytes);
        kinds[kind].explain(&file);
        close_input(&file);
    }
}

const subcommand inspect_command = {
    .name = "inspect",
    .operands = "FILE...",
    .summary = "Explain a .npy file, a command block, a program or packed weights",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .notes = "It stops with status 1 at a file that is damaged, or a command that would be refused.\n",
    .run = run,
};
