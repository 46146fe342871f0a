/* An output may share no byte with itself or with anything that the command reads. */
#include "tests/abi/commands/sample.h"
#include "tests/support/random.h"

#define RESET reset_fixed_point

static void move_output(const void *start, int64_t row_stride, int64_t column_stride) {
    const lw_quant quant = s.command.output.quant;
    s.command.output =
        lw_strided(LW_UINT8, start, 2, (const int64_t[]){2, 4}, (const int64_t[]){row_stride, column_stride});
    s.command.output.quant = quant;
}

Test(overlap, the_axes_of_an_output_must_nest) {
    REFUSED("output.strides_bytes[0] is 0, so elements overlap", move_output(s.data.output, 0, 1));
    REFUSED("output.strides_bytes[0] is 3, so elements overlap", move_output(s.data.output, 3, 1));
    REFUSED("axes must nest", move_output(s.data.output + 20, -2, 2));
    REFUSED("axes must nest", set_plain_output(LW_INT16), s.command.output.logical.strides_bytes[1] = 1);
    ACCEPTED(move_output(s.data.output + 20, -1, 2));
}

Test(overlap, with_each_operand) {
    const uint8_t *before_weights = s.data.input + sizeof s.data.input - 8;
    REFUSED_ON_EXECUTION("gemm: output.storage overlaps input", move_output(s.data.input + 5, 4, 1));
    REFUSED_ON_EXECUTION("output.storage overlaps weights", move_output(before_weights + 1, 4, 1));
    REFUSED_ON_EXECUTION("output.storage overlaps bias", move_output(s.data.bias, 4, 1));
    REFUSED_ON_EXECUTION("output.storage overlaps multipliers", move_output(s.data.multipliers[3], 4, 1));
    REFUSED_ON_EXECUTION("zero points at weights.quant.zero_point_addr",
                         move_output(s.data.zero_points, 4, 1));
    REFUSED_ON_EXECUTION("scales at weights.quant.scale_addr", reset_gemm(),
                         move_output(s.data.scales, 4, 1));
    ACCEPTED(move_output(s.data.input + 6, 4, 1));
    ACCEPTED(move_output(before_weights, 4, 1));
}

Test(overlap, of_a_tiled_output) {
    lw_tensor *output = &s.command.output;
    REFUSED_ON_EXECUTION("output.storage overlaps input", move_output(s.data.input + 5, 4, 1),
                         output->physical_kind = LW_TILED, output->physical.tiled.rank = 2);
    ACCEPTED(move_output(s.data.input + 6, 4, 1), output->physical_kind = LW_TILED,
             output->physical.tiled.rank = 2);
}

Test(overlap, channel_slices_of_one_buffer) {
    lw_tensor *input = &s.command.input;
    ACCEPTED(input->logical.strides_bytes[0] = 7, input->storage.nbytes = 14,
             move_output(s.data.input + 3, 7, 1));
    REFUSED_ON_EXECUTION("overlaps input", input->logical.strides_bytes[0] = 7, input->storage.nbytes = 14,
                         move_output(s.data.input + 4, 7, 1));
}

enum { ARENA = 512 };

static lw_tensor random_matrix(uint8_t *arena, const int64_t *sizes, const int64_t *strides, uint8_t mark,
                               uint8_t *marks, rng *random) {
    const int64_t start = ARENA / 2 + rng_between(random, -12, 12);
    const uint32_t dtype = (uint32_t)RNG_PICK(random, LW_UINT8, LW_UINT16);
    for (int64_t i = 0; i < sizes[0] * sizes[1]; i++)
        for (int64_t byte = 0; byte < (int64_t)lw_dtype_bytes(dtype); byte++)
            marks[start + i / sizes[1] * strides[0] + i % sizes[1] * strides[1] + byte] |= mark;
    return lw_strided(dtype, arena + start, 2, sizes, strides);
}

static void nested_strides(const int64_t *sizes, int64_t *strides, rng *random) {
    const int64_t inner = rng_between(random, 0, 1);
    strides[inner] = rng_between(random, 2, 6);
    strides[1 - inner] = strides[inner] * sizes[inner] + rng_between(random, 0, 9);
    for (int axis = 0; axis < 2; axis++)
        strides[axis] *= RNG_PICK(random, 1, 1, -1);
}

/* Against marking every byte. Disjoint tensors with unequal strides may go either way. */
Test(overlap, random_pairs_in_one_buffer) {
    FOR_EACH_SEED (seed, 20000) {
        rng random = {seed};
        uint8_t arena[ARENA] = {0}, marks[ARENA] = {0};
        int64_t sizes[2], strides[2][2];
        for (int axis = 0; axis < 2; axis++)
            sizes[axis] = rng_between(&random, 2, 4);
        nested_strides(sizes, strides[0], &random);
        nested_strides(sizes, strides[1], &random);
        const bool alike = rng_chance(&random, 50) || memcmp(strides[0], strides[1], sizeof strides[0]) == 0;
        const lw_tensor input = random_matrix(arena, sizes, strides[0], 1, marks, &random);
        const lw_tensor output = random_matrix(arena, sizes, strides[!alike], 2, marks, &random);
        const bool in_place =
            alike && input.storage.addr == output.storage.addr && input.dtype == output.dtype;
        const bool clash = memchr(marks, 3, sizeof marks) && !in_place;
        const lw_convert_command command = lw_make_convert(&input, &output);
        const lw_status status = lw_execute(NULL, &command, sizeof command, NULL);
        if (clash ? status != LW_INVALID : alike && status != LW_OK)
            cr_assert_fail("LANEWISE_TEST_SEED=%llu: status %d", (unsigned long long)seed, status);
    }
}
