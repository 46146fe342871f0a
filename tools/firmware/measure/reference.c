/* reference PROGRAM: runs a program a few times on the host, and writes what the device needs to repeat that.
 * For each run come the inputs, each as its offset, its length and its bytes; a length of 0; and the whole
 * arena afterwards, since an output of a few bytes could be right by luck. */
#include <lanewise/lanewise.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 3, MOST_BYTES = 16 << 20 };

static _Alignas(4096) uint8_t file[MOST_BYTES], arena[MOST_BYTES];
static lw_error error;

static void require(int condition, const char *complaint) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", complaint);
    exit(1);
}

/* A random walk, since white noise saturates a classifier and would hide errors. */
static void fill(uint8_t *data, const lw_tensor *tensor) {
    static uint32_t state = 1;
    static int32_t level;
    const size_t width = lw_dtype_bytes(tensor->dtype);
    for (size_t at = 0; at + width <= tensor->storage.nbytes; at += width) {
        state = state * 1664525 + 1013904223;
        level += (int32_t)(state >> 19) - 4096 - level / 32;
        const float real = (float)level / 16384;
        const int64_t whole = width == 1 ? level / 256 : level;
        memcpy(data + at, tensor->dtype == LW_FP32 ? (const void *)&real : &whole, width);
    }
}

static void put(const void *data, size_t bytes) {
    require(fwrite(data, 1, bytes, stdout) == bytes, "cannot write the host's results");
}

int main(int count, char **arguments) {
    FILE *stream = count == 2 ? fopen(arguments[1], "rb") : NULL;
    require(stream != NULL, "cannot open the program");
    const size_t bytes = fread(file, 1, sizeof file, stream);
    fclose(stream);
    lw_program program;
    require(lw_open_program(&program, file, bytes, &error) == LW_OK &&
                lw_attach_memory(&program, 0, arena, sizeof arena, &error) == LW_OK,
            error.message);
    for (int run = 0; run < RUNS; run++) {
        lw_tensor_info input;
        for (uint32_t n = 0;
             lw_program_tensor(&program, lw_nth_tensor(&program, LW_TENSOR_INPUT, n), &input, NULL) == LW_OK;
             n++) {
            const uint32_t place[2] = {(uint32_t)input.offset, (uint32_t)input.tensor.storage.nbytes};
            fill(arena + input.offset, &input.tensor);
            put(place, place[1] ? sizeof place : 0);
            put(arena + input.offset, place[1]);
        }
        put((uint32_t[2]){0}, 8);
        require(lw_run_program(NULL, &program, &error) == LW_OK, error.message);
        put(arena, (size_t)program.regions[1].bytes);
    }
    require(fflush(stdout) == 0, "cannot write the host's results");
    return 0;
}
