/* firmware_models PROGRAM...: runs each on the host and on the firmware, and fails unless the outputs are
 * equal. Prints a line for each: the file, its multiply-accumulates, the instructions with scalar and with
 * the core's kernels, the bytes of arena, scratch and stack, and the instructions that open and prepare it.
 */
#include "tests/support/random.h"
#include "tests/tools/firmware/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 4 /* The first on scalar kernels. */, ARENA_BYTES = 512 << 10 };

static lw_error error;

static void require(bool condition, const char *path, const char *complaint) {
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", path, complaint);
    exit(1);
}

static int64_t elements(const lw_tensor *tensor) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->logical.rank; axis++)
        count *= tensor->logical.sizes[axis];
    return count;
}

/* Taps in the padding count, as they do in published figures. */
static int64_t multiplies(const lw_program *program) {
    int64_t total = 0;
    lw_command_info info;
    for (uint32_t i = 0; lw_program_command(program, i, &info, NULL) == LW_OK; i++) {
        lw_gemm_command layer = {0};
        memcpy(&layer, info.block, info.block_bytes < sizeof layer ? info.block_bytes : sizeof layer);
        const lw_strided_view *output = &layer.output.logical;
        if (layer.header.op_type == LW_OP_GEMM || layer.header.op_type == LW_OP_CONV)
            total += elements(&layer.output) * elements(&layer.weights) / output->sizes[output->rank - 1];
    }
    return total;
}

static uint8_t *storage_of(const lw_program *program, uint32_t kind, uint32_t *bytes, const char *path) {
    lw_tensor_info info;
    require(lw_program_tensor(program, lw_nth_tensor(program, kind, 0), &info, &error) == LW_OK, path,
            error.message);
    *bytes = (uint32_t)info.tensor.storage.nbytes;
    return (uint8_t *)(uintptr_t)info.tensor.storage.addr; // NOLINT(performance-no-int-to-ptr)
}

/* A random walk, since white noise saturates a classifier and would hide errors. */
static void fill_input(uint8_t *input, uint32_t bytes, uint64_t seed) {
    rng random = {seed};
    int64_t level = 0;
    for (uint32_t i = 0; i < bytes; i++) {
        level += rng_between(&random, -16, 16) - level / 32;
        input[i] = (uint8_t)level;
    }
}

static void check_model(device *board, const char *path) {
    static _Alignas(64) uint8_t arena[ARENA_BYTES];
    firmware_run run = {{window_address(0), 0},
                        {window_address(1), 0},
                        {window_address(2), 0},
                        {window_address(3), ARENA_BYTES}};
    uint8_t *file = device_memory(board, run.program.address);
    FILE *stream = fopen(path, "rb");
    require(stream, path, "cannot be opened");
    run.program.bytes = (uint32_t)fread(file, 1, WINDOW_BYTES, stream);
    fclose(stream);
    lw_program program;
    require(lw_open_program(&program, file, run.program.bytes, &error) == LW_OK &&
                lw_attach_memory(&program, 0, arena, sizeof arena, &error) == LW_OK,
            path, error.message);
    uint8_t *input = storage_of(&program, LW_TENSOR_INPUT, &run.inputs.bytes, path);
    const uint8_t *output = storage_of(&program, LW_TENSOR_OUTPUT, &run.outputs.bytes, path);

    lw_reply replies[RUNS];
    for (unsigned i = 0; i < RUNS; i++) {
        require(lw_attach_memory(&program, 0, arena, sizeof arena, &error) == LW_OK, path, error.message);
        fill_input(input, run.inputs.bytes, i ? i : 1);
        memcpy(device_memory(board, run.inputs.address), input, run.inputs.bytes);
        memset(device_memory(board, run.outputs.address), 0x3d, run.outputs.bytes);
        require(lw_run_program(NULL, &program, &error) == LW_OK, path, error.message);
        replies[i] =
            device_call_with(board, &(firmware_settings){.scalar = i == 0}, REQUEST_RUN, &run, sizeof run);
        require(replies[i].status == LW_OK, path, replies[i].error.message);
        require(memcmp(device_memory(board, run.outputs.address), output, run.outputs.bytes) == 0, path,
                "the firmware's output differs from the host's");
        /* An output of two bytes could be right by luck. */
        require(memcmp(device_memory(board, run.dump.address), arena, replies[i].values[VALUE_ARENA_BYTES]) ==
                    0,
                path, "what the layers left in the arena differs from the host's");
    }
    const uint64_t *values = replies[1].values;
    const lw_reply opened = device_call(board, REQUEST_OPEN, &run, sizeof run);
    require(opened.status == LW_OK, path, opened.error.message);
    printf("%s %lld %llu %llu %u %u %u %llu\n", basename(path), (long long)multiplies(&program),
           (unsigned long long)instructions_of(&replies[0]), (unsigned long long)instructions_of(&replies[1]),
           (unsigned)values[VALUE_ARENA_BYTES], (unsigned)values[VALUE_SCRATCH_BYTES],
           (unsigned)values[VALUE_STACK_BYTES], (unsigned long long)instructions_of(&opened));
}

int main(int count, char **arguments) {
    device board;
    const char *problem = device_start(&board);
    require(!problem, "firmware", problem);
    for (int i = 1; i < count; i++)
        check_model(&board, arguments[i]);
    device_stop(&board);
    return 0;
}
