/* Block-quantized weights in every format. */
#include "trial.h"

enum { COLUMNS = 19, INDICES = 3 };

typedef struct block_case {
    uint32_t format, length, bytes;
    uint32_t halves_at, halves;   /* Where a GGUF block has its FP16 numbers, and how many. */
    uint32_t scales, zero_points; /* Their dtypes. */
} block_case;

static const block_case cases[] = {
    {LW_BLOCKS_Q4_0, 32, 18, 0, 1, 0, 0},
    {LW_BLOCKS_Q4_1, 32, 20, 0, 2, 0, 0},
    {LW_BLOCKS_Q5_0, 32, 22, 0, 1, 0, 0},
    {LW_BLOCKS_Q5_1, 32, 24, 0, 2, 0, 0},
    {LW_BLOCKS_Q8_0, 32, 34, 0, 1, 0, 0},
    {LW_BLOCKS_IQ4_NL, 32, 18, 0, 1, 0, 0},
    {LW_BLOCKS_Q4_K, 256, 144, 0, 2, 0, 0},
    {LW_BLOCKS_Q5_K, 256, 176, 0, 2, 0, 0},
    {LW_BLOCKS_Q6_K, 256, 210, 208, 1, 0, 0},
    {LW_BLOCKS_NBITS2, 64, 16, 0, 0, LW_FP32, LW_UINT8},
    {LW_BLOCKS_NBITS4, 16, 8, 0, 0, LW_FP16, LW_FP16},
    {LW_BLOCKS_NBITS4, 128, 64, 0, 0, LW_FP32, LW_ABSENT},
    {LW_BLOCKS_NBITS8, 32, 32, 0, 0, LW_FP32, LW_UINT8},
};

/* Makes a random FP16 number finite and small, by its high byte. */
static void tame_half(uint8_t *half) {
    half[1] = (half[1] & 0x8f) | 0x10;
}

static lw_tensor draw_floats(trial *now, uint32_t dtype, int64_t rows, int64_t columns) {
    const lw_tensor tensor = DRAW_TENSOR(now, dtype, rows, columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        if (dtype == LW_FP16)
            tame_half((uint8_t *)data_of(&tensor) + 2 * i);
        else
            ((float *)data_of(&tensor))[i] = draw_scale(now, -9);
    }
    return tensor;
}

static lw_block_gemm_command draw_weights(trial *now, const block_case *kind, int64_t blocks) {
    const lw_tensor weights = DRAW_TENSOR(now, LW_UINT8, COLUMNS, blocks * kind->bytes);
    for (int64_t block = 0; block < COLUMNS * blocks; block++)
        for (size_t i = 0; i < kind->halves; i++)
            tame_half((uint8_t *)data_of(&weights) + block * kind->bytes + kind->halves_at + 2 * i);
    lw_block_gemm_command command = lw_make_block_gemm(kind->format, NULL, &weights, NULL, NULL);
    command.block_length = kind->length;
    if (kind->scales)
        command.scales = draw_floats(now, kind->scales, COLUMNS, blocks);
    if (kind->zero_points == LW_UINT8)
        command.zero_points =
            DRAW_TENSOR(now, LW_UINT8, COLUMNS, (blocks * kind->bytes + kind->length - 1) / kind->length);
    else if (kind->zero_points)
        command.zero_points = draw_floats(now, kind->zero_points, COLUMNS, blocks);
    return command;
}

static void multiply(trial *now, lw_block_gemm_command *command, int64_t rows, int64_t k, uint32_t dtype) {
    command->input = DRAW_EIGHTHS(now, rows, k);
    command->output = DRAW_TENSOR(now, dtype, rows, COLUMNS);
    run_and_hash(now, command, sizeof *command, &command->output);
}

static void look_up(trial *now, const lw_block_gemm_command *product, int64_t k) {
    const lw_tensor indices = lw_vector(LW_INT32, (int32_t[INDICES]){9, -1, 2}, INDICES);
    const lw_tensor rows = DRAW_TENSOR(now, LW_FP32, INDICES, k);
    lw_block_lookup_command command =
        lw_make_block_lookup(product->format, &indices, &product->weights, &rows);
    command.block_length = product->block_length;
    run_and_hash(now, &command, sizeof command, &rows);
}

/* Plain weights; then packed ones, with a few rows and with enough for the kernels' largest tiles. */
void test_blocks(trial *now) {
    for (const block_case *kind = cases; kind < cases + COUNT_OF(cases); kind++) {
        const int64_t blocks = kind->length < 128 ? 3 : 2, k = blocks * kind->length - (kind->scales ? 5 : 0);
        lw_block_gemm_command command = draw_weights(now, kind, blocks);
        multiply(now, &command, 1, k, LW_FP32);
        pack_weights(now, &command, sizeof command, &command.weights);
        look_up(now, &command, k);
        multiply(now, &command, 19, k, LW_FP32);
        command.bias = DRAW_EIGHTHS(now, COLUMNS);
        command.residual = draw_floats(now, LW_FP32, 3, COLUMNS);
        command.activation = LW_ACTIVATION_CLAMP;
        command.min = -3;
        command.max = 1000;
        command.function = LW_FUNCTION_SILU;
        multiply(now, &command, 3, k, LW_BF16);
    }
}
