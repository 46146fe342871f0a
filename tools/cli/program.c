/* Loading and describing programs. */
#include "program.h"
#include "inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool is_program(const input_file *file) {
    return file->bytes >= 4 && memcmp(file->data, LW_PROGRAM_MAGIC, 4) == 0;
}

lw_program open_program(const input_file *file) {
    if (file->bytes >= 8 && memcmp(file->data + 4, "TFL3", 4) == 0)
        fail("%s is a TFLite model; python -m lanewise.tflite turns it into a program", file->path);
    lw_program program;
    check(lw_open_program(&program, file->data, file->bytes, &last_error), file->path);
    return program;
}

lw_tensor_info tensor_of(const lw_program *program, uint32_t index) {
    lw_tensor_info info;
    check(lw_program_tensor(program, index, &info, &last_error), NULL);
    return info;
}

#ifdef _WIN32
#include <malloc.h>
#define aligned_alloc(alignment, bytes) _aligned_malloc(bytes, alignment)
#define aligned_free _aligned_free
#else
#define aligned_free free
#endif

static lw_memory_info memory_of(const lw_program *program, uint32_t index) {
    lw_memory_info info;
    check(lw_program_memory(program, index, &info, &last_error), NULL);
    return info;
}

static lw_info needs_of(const lw_program *program, const char *path) {
    lw_info info;
    check(lw_query_program(NULL, program, &info, &last_error), path);
    return info;
}

lw_info load_program(lw_program *program, const char *path) {
    enum { CACHE_LINE = 64 };
    for (uint32_t i = 0; i < program->memory_count; i++) {
        const lw_memory_info wanted = memory_of(program, i);
        const size_t alignment = wanted.alignment > CACHE_LINE ? wanted.alignment : CACHE_LINE;
        const size_t bytes = ((size_t)wanted.bytes / alignment + 1) * alignment;
        void *memory = wanted.bytes < SIZE_MAX - alignment ? aligned_alloc(alignment, bytes) : NULL;
        if (!memory)
            fail("%s: there is no memory for the %llu bytes of '%s'", path, (unsigned long long)wanted.bytes,
                 wanted.name);
        check(lw_attach_memory(program, i, memory, (size_t)wanted.bytes, &last_error), path);
    }
    return needs_of(program, path);
}

void unload_program(const lw_program *program) {
    for (uint32_t i = 0; i < program->memory_count; i++)
        aligned_free(program->regions[1 + i].local);
}

const char **output_names(const lw_program *program) {
    const char **outputs = (const char **)allocate((uint64_t)program->command_count * sizeof *outputs);
    for (uint32_t i = 0; i < program->tensor_count; i++) {
        const lw_tensor_info info = tensor_of(program, i);
        if (info.producer != LW_NO_INDEX && info.output_index == 0)
            outputs[info.producer] = info.name;
    }
    return outputs;
}

void print_commands(const lw_program *program, const double *seconds) {
    const char **outputs = output_names(program);
    lw_context context = LW_CONTEXT_INIT;
    context.regions = program->regions;
    context.region_count = 1 + program->memory_count;
    for (uint32_t i = 0; i < program->command_count; i++) {
        lw_command_info command;
        lw_info info;
        check(lw_program_command(program, i, &command, &last_error), NULL);
        check(lw_query(&context, command.block, command.block_bytes, &info, &last_error), NULL);
        char line[128];
        printf("  %4u  ", (unsigned)i);
        if (seconds)
            printf("%10.2f us  ", seconds[i] * 1e6);
        snprintf(line, sizeof line, "%-10.32s %-28s ", command.operation, info.kernel);
        print_text(line);
        print_text(outputs[i] ? outputs[i] : "");
        putchar('\n');
    }
    free((void *)outputs);
}

static void print_relative(const lw_program *program, const char *relation, uint32_t index) {
    if (index == LW_NO_INDEX)
        return;
    printf(", %s ", relation);
    print_text(tensor_of(program, index).name);
}

static void print_tensor(const lw_program *program, uint32_t index) {
    static const char *const kinds[] = {"scratch", "input", "output", "constant", "persistent"};
    const lw_tensor_info info = tensor_of(program, index);
    printf("  %-12s", kinds[info.kind]);
    print_text(info.name);
    fputs(*info.label ? "  # " : "", stdout);
    print_text(info.label);
    printf("\n%14s%s", "", tensor_text(&info.tensor));
    if (info.tensor.storage.addr) {
        printf(", %s %llu of ", info.flags & LW_TENSOR_FIXED_OFFSET ? "fixed at" : "at",
               (unsigned long long)info.offset);
        print_text(info.memory == LW_NO_INDEX ? "the file" : memory_of(program, info.memory).name);
    } else {
        fputs(", not stored", stdout);
    }
    print_relative(program, "alias of", info.alias_of);
    print_relative(program, "packed from", info.packed_from);
    putchar('\n');
}

void inspect_program(const input_file *file) {
    lw_program program = open_program(file);
    uint64_t hash;
    check(lw_hash_program(&program, &hash, &last_error), file->path);
    print_text(file->path);
    printf(": program, format %u, %llu bytes, structural hash %016llx\n", (unsigned)program.version,
           (unsigned long long)program.regions[0].bytes, (unsigned long long)hash);
    for (uint32_t i = 0; i < program.memory_count; i++) {
        const lw_memory_info memory = memory_of(&program, i);
        /* A query follows no address, so it needs the memory's size but not the memory. */
        program.regions[1 + i].bytes = memory.bytes;
        fputs("  memory      ", stdout);
        print_text(memory.name);
        printf(": %llu bytes, aligned to %u\n", (unsigned long long)memory.bytes, (unsigned)memory.alignment);
    }
    for (uint32_t i = 0; i < program.symbol_count; i++) {
        lw_symbol symbol;
        check(lw_program_symbol(&program, i, &symbol, &last_error), file->path);
        fputs("  symbol      ", stdout);
        print_text(symbol.name);
        printf(" = %lld\n", (long long)symbol.value);
    }
    const lw_info needs = needs_of(&program, file->path);
    printf("  kernels     %llu bytes of scratch on this CPU, without a budget\n",
           (unsigned long long)needs.scratch_bytes);
    print_firmware_needs(&program);
    putchar('\n');
    for (uint32_t i = 0; i < program.tensor_count; i++)
        print_tensor(&program, i);
    putchar('\n');
    print_commands(&program, NULL);
}
