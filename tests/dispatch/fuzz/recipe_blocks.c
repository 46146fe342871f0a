/* The recipe for a product with block-quantized weights, or for the lookup of their rows. */
#include "tests/dispatch/fuzz/recipe.h"

typedef struct block_format {
    uint32_t number, length,
        bytes; /* For MatMulNBits, the length is 0 and the bytes are those of 8 values. */
} block_format;

static const block_format formats[] = {
    {LW_BLOCKS_Q4_0, 32, 18},   {LW_BLOCKS_Q4_1, 32, 20},   {LW_BLOCKS_Q5_0, 32, 22},
    {LW_BLOCKS_Q5_1, 32, 24},   {LW_BLOCKS_Q8_0, 32, 34},   {LW_BLOCKS_IQ4_NL, 32, 18},
    {LW_BLOCKS_Q4_K, 256, 144}, {LW_BLOCKS_Q5_K, 256, 176}, {LW_BLOCKS_Q6_K, 256, 210},
    {LW_BLOCKS_NBITS2, 0, 2},   {LW_BLOCKS_NBITS4, 0, 4},   {LW_BLOCKS_NBITS8, 0, 8}};

/* Few layouts suit the weights, so they are mostly dense. */
static void add_mostly_dense(recipe *made, lw_tensor *tensor, uint32_t dtype, shape form) {
    const bool plain = made->plain;
    made->plain |= !take_rarely(made->input, 6);
    add_input(made, tensor, dtype, form);
    made->plain = plain;
}

/* Both commands have these tensors in the same places. Gives K. */
static int64_t add_table(recipe *made, const block_format *format, uint32_t length, int64_t n) {
    lw_block_gemm_command *command = &made->block_gemm;
    const uint64_t blocks = 1 + (uint64_t)take_parameter(made, 5);
    const uint64_t bytes = format->length ? format->bytes : length / 8 * format->bytes;
    add_mostly_dense(made, &command->weights, LW_UINT8, (shape){2, {n, (int64_t)(blocks * bytes)}});
    if (format->length)
        return (int64_t)(blocks * length);
    const uint32_t dtype = take_below(made->input, 2) ? LW_FP16 : LW_FP32;
    const uint32_t points = (uint32_t)TAKE_ONE(made->input, LW_ABSENT, LW_UINT8, dtype);
    add_mostly_dense(made, &command->scales, dtype, (shape){2, {n, (int64_t)blocks}});
    if (points)
        add_mostly_dense(
            made, &command->zero_points, points,
            (shape){2, {n, (int64_t)(points == dtype ? blocks : (blocks * format->bytes + 7) / 8)}});
    return (int64_t)(blocks * length - take_below(made->input, length));
}

static void add_product(recipe *made, int64_t n, int64_t k) {
    source *input = made->input;
    lw_block_gemm_command *command = &made->block_gemm;
    shape form = take_shape(made, 1);
    form.sizes[form.rank - 1] = k;
    add_input(made, &command->input, LW_FP32, form);
    form.sizes[form.rank - 1] = n;
    add_output(made, &command->output, (uint32_t)TAKE_ONE(input, LW_FP32, LW_FP32, LW_FP16, LW_BF16), form);
    if (take_below(input, 2))
        add_input(made, &command->bias, LW_FP32, (shape){1, {n}});
    if (take_rarely(input, 3))
        add_input(made, &command->residual, LW_FP32, form);
    else if (take_rarely(input, 4))
        command->residual = command->output;
    if (take_rarely(input, 3)) {
        command->activation = LW_ACTIVATION_CLAMP;
        command->min = -take_scale(made);
        command->max = take_scale(made);
    }
    command->function = take_rarely(input, 3) ? take_below(input, LW_FUNCTION_GELU_TANH + 1) : 0;
}

static void add_lookup(recipe *made, int64_t n, int64_t k) {
    lw_block_lookup_command *command = &made->block_lookup;
    shape form = take_shape(made, 0);
    form.rank -= form.rank == LW_MAX_RANK;
    add_mostly_dense(made, &command->indices, take_below(made->input, 2) ? LW_INT64 : LW_INT32, form);
    const lw_region *region = &made->regions[made->region_count - 1];
    const size_t width = lw_dtype_bytes(command->indices.dtype);
    for (uint8_t *at = region->local; n > 0 && at && at + width <= (uint8_t *)region->local + region->bytes;
         at += width) {
        const int64_t index = (*at - 128) % n;
        memcpy(at, &index, width);
    }
    form.sizes[form.rank++] = k;
    add_output(made, &command->output, LW_FP32, form);
}

void make_blocks(recipe *made) {
    const block_format *format = &formats[take_below(made->input, LENGTH(formats))];
    const uint32_t length = format->length ? format->length : 16U << take_below(made->input, 5);
    const bool looks_up = take_rarely(made->input, 4);
    if (looks_up) {
        made->block_lookup = lw_make_block_lookup(format->number, NULL, NULL, NULL);
        made->block_lookup.block_length = length;
    } else {
        made->block_gemm = lw_make_block_gemm(format->number, NULL, NULL, NULL, NULL);
        made->block_gemm.block_length = length;
    }
    made->bytes = looks_up ? sizeof made->block_lookup : sizeof made->block_gemm;
    const int64_t n = take_size(made), k = add_table(made, format, length, n);
    (looks_up ? add_lookup : add_product)(made, n, k);
}
