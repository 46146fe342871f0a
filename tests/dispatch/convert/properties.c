/* Seeded random commands on every tier, against the reference. */
#include "tests/dispatch/convert/trial.h"
#include "tests/support/expect.h"

#include <string.h>

static uint32_t random_scheme(rng *random) {
    return (uint32_t)RNG_PICK(random, LW_QUANT_NONE, LW_QUANT_PER_TENSOR, LW_QUANT_PER_TENSOR,
                              LW_QUANT_PER_AXIS, LW_QUANT_PER_AXIS, LW_QUANT_PER_ROW);
}

static lw_convert_command dense_command(trial *run, const lw_tensor *input, uint32_t dtype, bool quantize) {
    const lw_tensor output = lw_dense(dtype, NULL, input->logical.rank, input->logical.sizes);
    lw_convert_command command = lw_make_convert(input, &output);
    command.round_mode = random_round_mode(&run->random, dtype);
    command.saturate_mode = rng_chance(&run->random, 50);
    if (quantize) {
        randomize_quantization(run, &command.input, random_scheme(&run->random));
        randomize_quantization(run, &command.output, random_scheme(&run->random));
    }
    return command;
}

static void check_random_command(uint64_t seed, int64_t elements, bool same_type) {
    trial run = start_trial(seed);
    const lw_tensor input = random_shape(&run.random, random_dtype(&run.random), elements);
    lw_convert_command command =
        dense_command(&run, &input, same_type ? input.dtype : random_dtype(&run.random), !same_type);
    randomize_layout(&run.random, &command.input, true);
    randomize_layout(&run.random, &command.output, false);
    check_command(&run, &command, false);
}

Test(properties, any_layout_to_any_other) {
    FOR_EACH_SEED (seed, 2500)
        check_random_command(seed, seed % 8 ? 3000 : 60000, true);
}

Test(properties, any_layout_type_and_quantization) {
    FOR_EACH_SEED (seed, 2500)
        check_random_command(seed, seed % 16 ? 1500 : 40000, false);
}

Test(properties, large_enough_for_threads) {
    FOR_EACH_SEED (seed, 24)
        check_random_command(seed, 500000, seed % 2);
}

Test(properties, every_pair_of_types_at_every_length) {
    static const uint32_t dtypes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, LW_FP64, LW_INT64};
    enum { COUNT = sizeof dtypes / sizeof *dtypes, PAIRS = COUNT * COUNT, LENGTHS = 67 };
    FOR_EACH_SEED (seed, (uint64_t)PAIRS * LENGTHS) {
        trial run = start_trial(seed);
        const lw_tensor input = lw_vector(dtypes[seed % COUNT], NULL, (int64_t)(seed / PAIRS % LENGTHS) + 1);
        lw_convert_command command =
            dense_command(&run, &input, dtypes[seed / COUNT % COUNT], rng_chance(&run.random, 50));
        check_command(&run, &command, false);
    }
}

Test(properties, in_place) {
    FOR_EACH_SEED (seed, 600) {
        trial run = start_trial(seed);
        const lw_tensor input =
            random_shape(&run.random, random_dtype(&run.random), seed % 32 ? 1500 : 200000);
        uint32_t dtype;
        do
            dtype = random_dtype(&run.random);
        while (lw_dtype_bytes(dtype) != lw_dtype_bytes(input.dtype));
        lw_convert_command command = dense_command(&run, &input, dtype, true);
        randomize_layout(&run.random, &command.input, false);
        command.output.physical_kind = command.input.physical_kind;
        command.output.logical = command.input.logical;
        command.output.physical = command.input.physical;
        check_command(&run, &command, true);
    }
}

/* NCHW, NHWC, channel blocks outside or inside the pixels, and accelerator tiles; all of logical NHWC. */
static void set_image_layout(rng *random, lw_tensor *tensor) {
    const int64_t kind = rng_between(random, 0, 6), block = RNG_PICK(random, 4, 8, 16);
    if (kind < 4) {
        set_axis_order(tensor, kind % 2 ? (size_t[]){0, 3, 1, 2} : (size_t[]){0, 1, 2, 3});
        return;
    }
    lw_tiled_view *tiled = set_tiled(tensor);
    tiled->tile_sizes[0] = 1;
    if (kind == 4) {
        tiled->flags = LW_FULL_TILES;
        tiled->tile_sizes[3] = block;
    } else if (kind == 5) {
        tiled->inner_block[3] = (uint8_t)block;
    } else {
        tiled->flags = LW_BYTE_PLANES;
        tiled->tile_align_bytes = 16;
        tiled->tile_sizes[1] = tiled->tile_sizes[2] = block;
        tiled->tile_sizes[3] = RNG_PICK(random, 0, 16, 32);
    }
}

static void check_image(uint64_t seed, uint32_t from, uint32_t to, int64_t elements) {
    trial run = start_trial(seed);
    rng *random = &run.random;
    const int64_t channels =
        RNG_PICK(random, 2, 3, 3, 4, 64, rng_between(random, 1, 20), rng_between(random, 1, 200));
    const int64_t batch = rng_between(random, 1, 2), width = rng_between(random, 1, 70);
    const int64_t sizes[] = {batch, elements / (batch * width * channels) + 1, width, channels};
    const lw_tensor input = lw_dense(from, NULL, 4, sizes);
    lw_convert_command command = dense_command(&run, &input, to, from != to);
    set_image_layout(random, &command.input);
    set_image_layout(random, &command.output);
    check_command(&run, &command, false);
}

Test(properties, image_layouts) {
    FOR_EACH_SEED (seed, 900) {
        rng random = {~seed};
        const uint32_t from = random_dtype(&random), to = seed % 3 ? from : random_dtype(&random);
        check_image(seed, from, to, RNG_PICK(&random, 100, 2000, 20000));
    }
}

/* Tiles of which neither size divides the other, on two axes that others may precede and follow. */
static void check_retiling(uint64_t seed, uint32_t from, uint32_t to, int64_t elements) {
    trial run = start_trial(seed);
    rng *random = &run.random;
    const int64_t batch = rng_between(random, 1, 3), channels = RNG_PICK(random, 1, 1, 3, 8);
    const int64_t width = rng_between(random, 5, 300);
    const int64_t sizes[] = {batch, elements / (batch * width * channels) + 1, width, channels};
    const lw_tensor input = lw_dense(from, NULL, 4, sizes);
    lw_convert_command command = dense_command(&run, &input, to, false);
    for (lw_tensor *side = &command.input; side; side = side == &command.input ? &command.output : NULL) {
        if (from != to)
            randomize_quantization(&run, side, LW_QUANT_PER_TENSOR);
        lw_tiled_view *tiled = set_tiled(side);
        tiled->flags = rng_chance(random, 40) ? LW_FULL_TILES : 0;
        tiled->tile_align_bytes = (uint32_t)RNG_PICK(random, 0, 0, 64);
        tiled->tile_sizes[0] = rng_between(random, 1, 2);
        tiled->tile_sizes[1] = RNG_PICK(random, 2, 3, 20, 24, 32, 100);
        tiled->tile_sizes[2] = RNG_PICK(random, 7, 20, 24, 32, 100);
        if (rng_chance(random, 30))
            memcpy(tiled->tile_axis_order, (uint8_t[]){2, 0, 1, 3}, 4);
    }
    check_command(&run, &command, false);
}

Test(properties, tiles_that_do_not_nest) {
    FOR_EACH_SEED (seed, 400) {
        rng random = {~seed};
        const uint32_t from = random_dtype(&random), to = seed % 2 ? from : random_dtype(&random);
        check_retiling(seed, from, to, seed % 50 > 1 ? 10000 : 400000);
    }
}

/* Bytes with few channels, or few pixels, that are a slice of wider ones. */
Test(properties, thin_transposes) {
    FOR_EACH_SEED (seed, 600) {
        trial run = start_trial(seed);
        const int64_t sizes[] = {rng_between(&run.random, 2, 17), rng_between(&run.random, 2, 200)};
        const lw_tensor planes = lw_dense(LW_UINT8, NULL, 2, sizes);
        lw_convert_command command = dense_command(&run, &planes, LW_UINT8, false);
        int64_t *strides = (seed % 2 ? &command.input : &command.output)->logical.strides_bytes;
        strides[0] = 1;
        strides[1] = sizes[0] + RNG_PICK(&run.random, 0, 1, 13);
        check_command(&run, &command, false);
    }
}

/* 24 MiB read and written, which is where stores start to bypass the caches. */
Test(properties, beyond_the_caches) {
    FOR_EACH_SEED (seed, 8)
        check_image(seed, seed % 4 ? LW_INT64 : LW_INT32, LW_INT64, seed % 4 ? 1600000 : 2100000);
}

Test(properties, casts_beyond_the_caches) {
    FOR_EACH_SEED (seed, 6)
        check_image(seed, seed % 2 ? LW_FP64 : LW_INT32, seed % 2 ? LW_INT32 : LW_FP64, 2100000);
}

Test(properties, retiling_beyond_the_caches) {
    FOR_EACH_SEED (seed, 4)
        check_retiling(seed, LW_FP64, seed % 2 ? LW_FP64 : LW_FP32, 2100000);
}
