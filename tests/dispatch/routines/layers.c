#include "tests/dispatch/routines/cases.h"

enum { CASES = 250 };

static int64_t random_gap(rng *random) {
    return RNG_PICK(random, 0, 0, 0, 1, 5);
}

/* Sums of int16 are 256 times as large, and so are the outputs. */
static void widen_layer(rng *random, lw_gemm_command *layer, int64_t columns) {
    const bool has_large = rng_chance(random, 25);
    layer->requant = (uint32_t)RNG_PICK(random, LW_REQUANT_DOUBLE_ROUND, LW_REQUANT_SINGLE_ROUND);
    layer->min *= 200, layer->max *= 200;
    if (layer->input.dtype != LW_INT16)
        return;
    if (layer->bias.dtype && rng_chance(random, 70)) {
        layer->bias = random_tensor(random, LW_INT64, 0, SIZES(columns));
        for (int64_t *bias = bytes_of(&layer->bias), n = 0; n < columns; n++)
            bias[n] >>= has_large ? RNG_PICK(random, 18, 31, 32, 44) : 44;
    }
    int32_t *pair = bytes_of(&layer->multipliers);
    for (int64_t n = 0; has_large && n < layer->multipliers.logical.sizes[0]; n++)
        pair[2 * n + 1] = rng_chance(random, 30) ? pair[2 * n + 1] : (int32_t)RNG_PICK(random, -18, -31);
}

/* Small inputs and multipliers that are powers of two make ties common. */
static void finish_layer(rng *random, lw_gemm_command *layer, int64_t columns, int64_t k) {
    const int64_t rows = rng_chance(random, 70) ? columns : 1;
    const bool is_small = rng_chance(random, 30), raises = rng_chance(random, 10);
    const lw_requant_params params = random_params(random);
    layer->multipliers = random_tensor(random, LW_INT32, 0, SIZES(rows, 2));
    for (int32_t *pair = bytes_of(&layer->multipliers), n = 0; n < rows; n++, pair += 2) {
        pair[0] = (int32_t)RNG_PICK(random, 1 << 30, INT32_MAX, rng_between(random, 1 << 30, INT32_MAX));
        pair[1] =
            (int32_t)(is_small ? rng_between(random, -3, -1) : rng_between(random, -10, -7) - k / 64 % 3);
        if (rng_chance(random, raises ? 50 : 0))
            pair[0] >>= (int)rng_between(random, 0, 9), pair[1] = (int32_t)RNG_PICK(random, -1, 0, 1, 3, 30);
        else if (rng_chance(random, 4))
            pair[0] *= rng_chance(random, 50), pair[1] = pair[0] ? -31 : 0;
    }
    if (rng_chance(random, 80)) {
        layer->bias = random_tensor(random, LW_INT32, 0, SIZES(columns));
        for (int32_t *bias = bytes_of(&layer->bias), n = 0; n < columns; n++)
            bias[n] >>= rng_chance(random, 5) ? 1 : is_small ? 26 : 18;
    }
    if (is_small) {
        int8_t *input = bytes_of(&layer->input), *weights = bytes_of(&layer->weights);
        layer->input.quant.zero_point >>= 5;
        for (uint64_t i = 0; i < layer->input.storage.nbytes; i++)
            input[i] >>= 5;
        for (uint64_t i = 0; i < layer->weights.storage.nbytes; i++)
            weights[i] >>= 6;
    }
    layer->requant = params.requant, layer->activation = params.activation;
    layer->min = params.min, layer->max = params.max;
    if (layer->output.dtype == LW_INT16)
        widen_layer(random, layer, columns);
}

/* Moves the last axis to the front, with its stride. */
static void rotate_axes(lw_tensor *tensor) {
    const lw_strided_view old = tensor->logical;
    for (uint32_t axis = 0; axis < old.rank; axis++) {
        tensor->logical.sizes[(axis + 1) % old.rank] = old.sizes[axis];
        tensor->logical.strides_bytes[(axis + 1) % old.rank] = old.strides_bytes[axis];
    }
}

static unsigned try_dense(uint64_t seed, int64_t most_rows, uint32_t from, uint32_t to) {
    rng random = {seed};
    const int64_t m = rng_between(&random, 1, most_rows),
                  n = rng_between(&random, 1, RNG_PICK(&random, 14, 14, to == LW_INT16 ? 80 : 14)),
                  k = rng_between(&random, 1,
                                  RNG_PICK(&random, 9, 40, from == LW_INT16 && n < 14 ? 600 : 150));
    const lw_tensor input = random_activations(&random, from, random_gap(&random), SIZES(m, k));
    const lw_tensor output = random_activations(&random, to, random_gap(&random), SIZES(m, n));
    const bool as_tflite = rng_chance(&random, 85);
    lw_tensor weights = random_tensor(&random, LW_INT8, 0, SIZES(as_tflite ? n : k, as_tflite ? k : n));
    if (as_tflite)
        rotate_axes(&weights);
    lw_gemm_command gemm = lw_make_gemm(&input, &weights, NULL, &output);
    finish_layer(&random, &gemm, n, k);
    return 1U << lower_and_compare(&gemm, sizeof gemm, &output, seed);
}

Test(routines, multiply_a_few_rows) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES)
        kinds |= try_dense(seed, 2, LW_INT8, LW_INT8);
    EXPECT_ONLY(kinds, KIND(DENSE));
}

Test(routines, multiply_many_rows) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES)
        kinds |= try_dense(seed, 14, LW_INT8, LW_INT8);
    EXPECT_ONLY(kinds, KIND(DENSE));
}

Test(routines, multiply_to_int16) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES)
        kinds |= try_dense(seed, 9, seed % 4 ? LW_INT16 : LW_INT8, LW_INT16);
    EXPECT_ONLY(kinds, KIND(WIDE_DENSE));
}

Test(routines, multiply_int16_past_the_limits_of_int32) {
    for (uint64_t seed = 0; seed < 8; seed++) {
        rng random = {seed};
        const int64_t k = seed & 1 ? 513 : 1100;
        const lw_tensor input = random_activations(&random, LW_INT16, 0, SIZES(3, k));
        const lw_tensor output = random_activations(&random, LW_INT16, 0, SIZES(3, 5));
        lw_tensor weights = random_tensor(&random, LW_INT8, 0, SIZES(5, k));
        for (int16_t *values = bytes_of(&input), i = 0; i < 2 * k; i++)
            values[i] = i < k ? INT16_MIN : INT16_MAX;
        memset(bytes_of(&weights), 128, (size_t)k);
        rotate_axes(&weights);
        const int32_t pair[2] = {1234567891, -17};
        lw_gemm_command gemm = lw_make_gemm(&input, &weights, NULL, &output);
        gemm.multipliers = lw_matrix(LW_INT32, pair, 1, 2);
        gemm.requant = seed & 2 ? LW_REQUANT_DOUBLE_ROUND : LW_REQUANT_SINGLE_ROUND;
        cr_expect(lower_and_compare(&gemm, sizeof gemm, &output, seed) == LW_ROUTINE_WIDE_DENSE);
    }
}

typedef struct windows {
    uint32_t rank;
    int64_t in[4], kernel[4], out[4];
    uint32_t stride[3], dilation[3], pad_before[3], pad_after[3];
} windows;

/* Every window meets the image. The channels are left to the caller. */
static windows random_windows(rng *random, int64_t longest) {
    windows made = {.rank = rng_chance(random, 85) ? 4 : 3};
    made.in[0] = made.out[0] = RNG_PICK(random, 1, 1, 1, 2);
    for (uint32_t axis = 1, entry = 0; axis + 1 < made.rank; axis++, entry++) {
        const int64_t in =
            RNG_PICK(random, 1, rng_between(random, 2, 5), rng_between(random, 4, longest + 5));
        const int64_t dilation = in > 1 ? RNG_PICK(random, 1, 1, 1, 1, 2) : 1,
                      stride = RNG_PICK(random, 1, 1, 2, 3);
        const int64_t kernel = RNG_PICK(random, 1, 3, rng_between(random, 1, longest)),
                      reach = (kernel - 1) * dilation;
        const int64_t before = rng_between(random, 0, reach), lacking = reach + 1 - in - before;
        const int64_t after = rng_between(random, lacking > 0 ? lacking : 0, reach);
        made.in[axis] = in, made.kernel[axis] = kernel;
        made.out[axis] = (in + before + after - reach - 1) / stride + 1;
        made.stride[entry] = (uint32_t)stride, made.dilation[entry] = (uint32_t)dilation;
        made.pad_before[entry] = (uint32_t)before, made.pad_after[entry] = (uint32_t)after;
    }
    return made;
}

/* The windows of a convolution whose transpose has a tap for every output. */
static windows random_spread(rng *random) {
    windows made = {.rank = rng_chance(random, 85) ? 4 : 3};
    made.in[0] = made.out[0] = RNG_PICK(random, 1, 1, 2);
    for (uint32_t axis = 1, entry = 0; axis + 1 < made.rank; axis++, entry++) {
        const int64_t stride = rng_between(random, 1, 3), kernel = rng_between(random, stride, 5);
        const int64_t in = rng_between(random, 1, 6), before = rng_between(random, 0, kernel - 1),
                      after = rng_between(random, 0, kernel - 1 - before);
        made.in[axis] = in, made.kernel[axis] = kernel;
        made.out[axis] = (in - 1) * stride + kernel - before - after;
        made.stride[entry] = (uint32_t)stride;
        made.pad_before[entry] = (uint32_t)before, made.pad_after[entry] = (uint32_t)after;
    }
    return made;
}

static uint32_t dtype_for(uint64_t seed) {
    return seed % 3 ? LW_INT8 : LW_INT16;
}

/* With 0 groups it is a transposed convolution, of one. */
static unsigned try_conv(uint64_t seed, rng *random, int64_t groups, int64_t channels, int64_t columns) {
    const bool transposes = groups == 0;
    windows shape = transposes ? random_spread(random) : random_windows(random, 5);
    groups += transposes;
    const uint32_t rank = shape.rank;
    const int64_t n = groups * columns;
    shape.in[rank - 1] = groups * channels, shape.out[rank - 1] = n;
    shape.kernel[0] = n, shape.kernel[rank - 1] = channels;
    const lw_tensor input = random_activations(random, dtype_for(seed), random_gap(random), rank, shape.in);
    const lw_tensor output = random_activations(random, dtype_for(seed), random_gap(random), rank, shape.out);
    lw_tensor weights = random_tensor(random, LW_INT8, 0, rank, shape.kernel);
    const int64_t k = (int64_t)weights.storage.nbytes / n;
    for (uint32_t axis = 0; channels == 1 && axis < rank; axis++) /* As TFLite stores depthwise weights. */
        weights.logical.strides_bytes[axis] = axis ? n * weights.logical.strides_bytes[axis] : 1;
    lw_conv_command conv = lw_make_conv(&input, &weights, NULL, &output);
    lw_gemm_command shared;
    memcpy(&shared, &conv, sizeof shared);
    finish_layer(random, &shared, n, k);
    memcpy(&conv, &shared, sizeof shared);
    conv.groups = (uint32_t)groups;
    memcpy((uint8_t *)&conv + offsetof(lw_conv_command, stride),
           (uint8_t *)&shape + offsetof(windows, stride), 48);
    lw_transposed_conv_command transposed = {.conv = conv};
    transposed.conv.header = lw_make_transposed_conv(&input, &weights, NULL, &output).conv.header;
    return 1U << (transposes ? lower_and_compare(&transposed, sizeof transposed, &output, seed)
                             : lower_and_compare(&conv, sizeof conv, &output, seed));
}

Test(routines, convolve) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        const int64_t channels = RNG_PICK(&random, 1, 3, 4, 8, 19);
        kinds |= try_conv(seed, &random, 1, channels, rng_between(&random, 1, 13));
    }
    EXPECT_ONLY(kinds, KIND(DENSE) | KIND(CONV) | KIND(WIDE_DENSE) | KIND(WIDE_CONV));
}

Test(routines, convolve_transposed) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        const int64_t channels = RNG_PICK(&random, 1, 3, 8, 19);
        kinds |= try_conv(seed, &random, 0, channels, rng_between(&random, 1, 9));
    }
    EXPECT_ONLY(kinds, KIND(TRANSPOSED) | KIND(WIDE_TRANSPOSED));
}

Test(routines, convolve_groups) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        const int64_t groups = rng_between(&random, 2, 3), channels = RNG_PICK(&random, 1, 2, 5);
        kinds |= try_conv(seed, &random, groups, channels, rng_between(&random, 1, 6));
    }
    EXPECT_ONLY(kinds, KIND(CONV) | KIND(WIDE_CONV) | KIND(DEPTHWISE) | KIND(WIDE_DEPTHWISE));
}

Test(routines, convolve_depthwise) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        kinds |= try_conv(seed, &random, rng_between(&random, 4, RNG_PICK(&random, 27, 27, 27, 70)), 1, 1);
    }
    EXPECT_ONLY(kinds, KIND(DEPTHWISE) | KIND(CONV) | KIND(WIDE_DEPTHWISE));
    cr_expect(kinds & KIND(DEPTHWISE));
}

Test(routines, convolve_with_a_depth_multiplier) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES) {
        rng random = {seed};
        const int64_t groups = rng_between(&random, 2, 17);
        kinds |= try_conv(seed, &random, groups, 1, rng_between(&random, 2, 8));
    }
    EXPECT_ONLY(kinds, KIND(DEPTHWISE) | KIND(WIDE_DEPTHWISE));
}

static unsigned try_pool(uint64_t seed, uint32_t function) {
    rng random = {seed};
    const bool is_large = rng_chance(&random, 8);
    windows shape = random_windows(&random, is_large ? 24 : 4);
    shape.in[shape.rank - 1] = shape.out[shape.rank - 1] = rng_between(&random, 1, is_large ? 9 : 35);
    const lw_tensor input =
        random_activations(&random, dtype_for(seed), random_gap(&random), shape.rank, shape.in);
    lw_tensor output = random_tensor(&random, dtype_for(seed), random_gap(&random), shape.rank, shape.out);
    output.quant = input.quant;
    if (rng_chance(&random, 10))
        memset(bytes_of(&input), (int)RNG_PICK(&random, 127, 128), (size_t)input.storage.nbytes);
    lw_pool_command pool = lw_make_pool(function, &input, &output);
    pool.params = random_params(&random);
    for (uint32_t entry = 0; entry + 2 < shape.rank; entry++)
        pool.window[entry] = (uint32_t)shape.kernel[entry + 1];
    memcpy((uint8_t *)&pool + offsetof(lw_pool_command, stride),
           (uint8_t *)&shape + offsetof(windows, stride), 48);
    return 1U << lower_and_compare(&pool, sizeof pool, &output, seed);
}

Test(routines, take_the_greatest) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES / 2)
        kinds |= try_pool(seed, LW_POOL_MAX);
    EXPECT_ONLY(kinds, KIND(MAX_POOL) | KIND(WIDE_MAX_POOL));
}

Test(routines, average) {
    unsigned kinds = 0;
    FOR_EACH_SEED (seed, CASES / 2)
        kinds |= try_pool(seed, LW_POOL_AVERAGE);
    EXPECT_ONLY(kinds, KIND(AVERAGE_POOL) | KIND(WIDE_AVERAGE_POOL));
}

/* The sum of a window of 256 or 257 times -128 is at the edge of 16 bits. */
Test(routines, average_the_longest_windows) {
    for (int64_t taps = 255; taps <= 258; taps++) {
        rng random = {(uint64_t)taps};
        const lw_tensor input = random_tensor(&random, LW_INT8, 0, SIZES(1, taps, 9));
        const lw_tensor output = random_tensor(&random, LW_INT8, 0, SIZES(1, 1, 9));
        memset(bytes_of(&input), 128, (size_t)input.storage.nbytes);
        lw_pool_command pool = lw_make_pool(LW_POOL_AVERAGE, &input, &output);
        pool.params.requant = LW_REQUANT_DOUBLE_ROUND;
        cr_expect(lower_and_compare(&pool, sizeof pool, &output, 0) == LW_ROUTINE_AVERAGE_POOL);
    }
}

/* Helium divides by a reciprocal, which is furthest off for large sums just short of a tie. */
Test(routines, average_int16_near_ties) {
    for (int64_t taps = 125; taps <= 130; taps++) {
        rng random = {(uint64_t)taps};
        const lw_tensor input = random_tensor(&random, LW_INT16, 0, SIZES(1, taps, 8));
        const lw_tensor output = random_tensor(&random, LW_INT16, 0, SIZES(1, 1, 8));
        int16_t *values = bytes_of(&input);
        for (int64_t i = 0; i < 8 * taps; i++)
            values[i] = (int16_t)((i & 4 ? -1 : 1) * (32766 + (i / 8 < taps / 2 - 1 + i % 4)));
        lw_pool_command pool = lw_make_pool(LW_POOL_AVERAGE, &input, &output);
        pool.params.requant = LW_REQUANT_DOUBLE_ROUND;
        cr_expect(lower_and_compare(&pool, sizeof pool, &output, 0) == LW_ROUTINE_WIDE_AVERAGE_POOL);
    }
}

/* Routines would give other bytes for each of these. */
Test(routines, leave_other_layers_to_the_general_code) {
    for (uint64_t variant = 0; variant < 5; variant++) {
        rng random = {variant};
        const lw_tensor input =
            random_activations(&random, variant == 0 ? LW_UINT8 : LW_INT8, 0, SIZES(3, 20));
        const lw_tensor output = random_activations(&random, LW_INT8, 0, SIZES(3, 4));
        lw_tensor weights = random_tensor(&random, LW_INT8, 0, SIZES(20, 4));
        static const float scales[4] = {1, 1, 1, 1};
        static const int32_t zero_points[4] = {0, 0, 0, 3}, bias[4] = {0, INT32_MAX};
        if (variant == 1)
            lw_set_scale(&weights, 1, 3);
        if (variant == 2)
            lw_set_axis_scales(&weights, 1, scales, zero_points);
        lw_gemm_command gemm = lw_make_gemm(&input, &weights, NULL, &output);
        finish_layer(&random, &gemm, 4, 20);
        if (variant == 3)
            gemm.bias = lw_vector(LW_INT32, bias, 4);
        if (variant == 4)
            gemm.requant = LW_REQUANT_SINGLE_ROUND;
        cr_expect(lower_and_compare(&gemm, sizeof gemm, &output, variant) == NO_ROUTINE);
    }
}
