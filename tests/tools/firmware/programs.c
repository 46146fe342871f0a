/* firmware_programs PROGRAM...: runs each on the host, and command by command on the firmware, and fails
 * unless the arenas stay equal. The firmware's lies in shared memory, so it may be large, and keeps state. */
#include "tests/support/random.h"
#include "tests/tools/firmware/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS = 5, ENOUGH_WORK = 1 << 20 };

static const char *path;
static lw_error error;

static void require(bool condition, const char *complaint) {
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", path, complaint);
    exit(1);
}

static void fill_inputs(const lw_program *program, rng *random) {
    lw_tensor_info info;
    for (uint32_t n = 0;
         lw_program_tensor(program, lw_nth_tensor(program, LW_TENSOR_INPUT, n), &info, NULL) == LW_OK; n++) {
        const size_t start = (size_t)info.tensor.storage.storage_offset_bytes,
                     end = (size_t)info.tensor.storage.nbytes;
        uint8_t *storage = (uint8_t *)program->regions[1].local + info.offset;
        if (end)
            rng_fill(random, storage + start, end - start);
        for (size_t i = start; info.tensor.dtype == LW_FP32 && i < end; i += 4)
            memcpy(storage + i, &(float){(float)rng_between(random, -999, 999) / 200}, 4);
    }
}

static void run_commands(device *board, const lw_program *program, const firmware_settings *settings) {
    lw_command_info command;
    for (uint32_t i = 0; lw_program_command(program, i, &command, NULL) == LW_OK; i++) {
        const lw_reply reply =
            device_call_with(board, settings, LW_REQUEST_COMMAND, command.block, command.block_bytes);
        require(reply.status == LW_OK, reply.error.message);
    }
}

static void check_program(device *board) {
    uint8_t *arena = aligned_alloc(64, WINDOW_BYTES);
    require(arena, "has no memory for its arena");
    static firmware_settings settings = {.alias_count = 2};
    uint8_t *file = device_memory(board, window_address(0)),
            *shared = device_memory(board, window_address(1));
    FILE *stream = fopen(path, "rb");
    require(stream, "cannot be opened");
    const size_t bytes = fread(file, 1, WINDOW_BYTES, stream);
    fclose(stream);
    lw_program program;
    lw_info info;
    require(lw_open_program(&program, file, bytes, &error) == LW_OK &&
                lw_attach_memory(&program, 0, arena, WINDOW_BYTES, &error) == LW_OK &&
                lw_query_program(NULL, &program, &info, &error) == LW_OK,
            error.message);
    for (uint32_t i = 0; i < 2; i++)
        settings.aliases[i] = (firmware_alias){program.regions[i].address,
                                               {window_address(i), (uint32_t)program.regions[i].bytes}};
    const size_t used = (size_t)program.regions[1].bytes;
    rng random = {1};
    for (uint64_t run = 0; run < MOST_RUNS && run * info.work < ENOUGH_WORK; run++) {
        fill_inputs(&program, &random);
        memcpy(shared, arena, used); /* All but the inputs is there already. */
        require(lw_run_program(NULL, &program, &error) == LW_OK, error.message);
        run_commands(board, &program, &settings);
        require(memcmp(shared, arena, used) == 0, "the firmware's arena differs from the host's");
    }
    free(arena);
}

int main(int count, char **arguments) {
    device board;
    const char *problem = device_start(&board);
    path = "firmware";
    require(!problem, problem);
    for (int i = 1; i < count; i++) {
        path = arguments[i];
        check_program(&board);
    }
    device_stop(&board);
    printf("%d programs equal to the host's\n", count - 1);
    return 0;
}
