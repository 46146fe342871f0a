/* The routines that work along rows. */
#include "kernels/routines.h"
#include "kernels/shared/rounding.h"

static int32_t value_of(const int8_t *data, const lw_binary_input *input, ptrdiff_t row, ptrdiff_t column) {
    return ((uint8_t)data[row * input->stride + column * input->step] ^ input->flip) - input->zero;
}

static void combine(const lw_binary_args *args, bool adds) {
    for (ptrdiff_t row = 0; row < args->rows; row++) {
        for (ptrdiff_t column = 0; column < args->columns; column++) {
            const int32_t a = value_of(args->at.input, &args->a, row, column);
            const int32_t b = value_of(args->at.second, &args->b, row, column);
            const int32_t raw = adds
                                    ? args->a_sign * a * (1 << 19) +
                                          args->b_sign * lw_double_round(b * (1 << args->b_shift),
                                                                         args->b_multiplier, args->b_exponent)
                                    : a * b;
            const int64_t scaled = lw_double_round(raw, args->multiplier, args->exponent);
            args->at.output[row * args->output_stride + column] =
                (int8_t)lw_clamp(scaled + args->zero_point, args->low, args->high);
        }
    }
}

void lw_add_routine_scalar(const void *args, void *scratch) {
    (void)scratch;
    combine(args, true);
}

void lw_multiply_routine_scalar(const void *args, void *scratch) {
    (void)scratch;
    combine(args, false);
}

void lw_map_rows(const lw_integer_args *args, lw_map_row *map) {
    const lw_integer_axis *planes = &args->planes, *rows = &args->rows;
    for (ptrdiff_t plane = 0; plane < planes->count; plane++)
        for (ptrdiff_t row = 0; row < rows->count; row++)
            map(args, args->at.input + plane * planes->a_stride + row * rows->a_stride,
                args->at.second ? args->at.second + plane * planes->b_stride + row * rows->b_stride : NULL,
                args->at.output + plane * planes->output_stride + row * rows->output_stride);
}

static void map_by_kernel(const lw_integer_args *args, const int8_t *a, const int8_t *b, int8_t *output) {
    const lw_block block = {
        {{(const uint8_t *)a, 0, !args->columns.a_stride}, {(const uint8_t *)b, 0, !args->columns.b_stride}},
        (uint8_t *)output,
        .rows = 1,
        .columns = (size_t)args->columns.count};
    lw_integers_scalar.run(&block, &args->stage);
}

void lw_integers_routine_scalar(const void *args, void *scratch) {
    (void)scratch;
    lw_map_rows(args, map_by_kernel);
}

void lw_lookup_routine_scalar(const void *given, void *scratch) {
    const lw_map_args *args = given;
    const int8_t *table = args->at.second;
    (void)scratch;
    for (ptrdiff_t row = 0; row < args->rows; row++) {
        const uint8_t *input = (const uint8_t *)args->at.input + row * args->input_stride;
        int8_t *output = args->at.output + row * args->output_stride;
        ptrdiff_t left = args->columns - 1;
        do
            output[left] = table[input[left]];
        while (--left >= 0);
    }
}

/* Words from the end backwards. The last one starts the run, and may overlap the one before it. */
LW_INLINE void copy_run(int8_t *output, const int8_t *input, ptrdiff_t bytes) {
    if (bytes < 4) {
        do
            *output++ = *input++;
        while (--bytes);
        return;
    }
    bytes -= 4;
    do
        __builtin_memcpy(output + bytes, input + bytes, 4);
    while ((bytes -= 4) > 0);
    __builtin_memcpy(output, input, 4);
}

void lw_copy_routine_scalar(const void *given, void *scratch) {
    const lw_copy_args *args = given;
    const lw_copy_axis lines = args->lines;
    const ptrdiff_t bytes = args->bytes;
    (void)scratch;
    for (ptrdiff_t plane = 0; plane < args->planes.count; plane++) {
        const int8_t *input = args->at.input + plane * args->planes.input_stride;
        int8_t *output = args->at.output + plane * args->planes.output_stride;
        for (int32_t left = lines.count; copy_run(output, input, bytes), --left;) {
            input += lines.input_stride;
            output += lines.output_stride;
        }
    }
}

void lw_copy_blocks(const lw_copy_args *args, lw_routine *copy) {
    const lw_copy_axis *axes = args->blocks;
    lw_copy_args block = *args;
    for (ptrdiff_t i = 0; i < axes[2].count; i++) {
        for (ptrdiff_t j = 0; j < axes[1].count; j++) {
            for (ptrdiff_t k = 0; k < axes[0].count; k++) {
                block.at.input = args->at.input + i * axes[2].input_stride + j * axes[1].input_stride +
                                 k * axes[0].input_stride;
                block.at.output = args->at.output + i * axes[2].output_stride + j * axes[1].output_stride +
                                  k * axes[0].output_stride;
                copy(&block, NULL);
            }
        }
    }
}

void lw_copy_blocks_routine_scalar(const void *args, void *scratch) {
    (void)scratch;
    lw_copy_blocks(args, lw_copy_routine_scalar);
}
