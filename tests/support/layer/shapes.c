/* Random shapes. Each number is drawn in a statement of its own, so that a seed gives the same shape whatever
 * order a compiler evaluates arguments in. */
#include "tests/support/layer/layer.h"

/* Small sizes, and those around a multiple of a vector or a tile, more often than others. */
static int64_t size_up_to(int64_t most, rng *random) {
    const int64_t any = rng_between(random, 1, most), small = rng_between(random, 1, 8);
    const int64_t unit = RNG_PICK(random, 4, 8, 16, 32, 64);
    const int64_t edge = (any + unit - 1) / unit * unit + RNG_PICK(random, -1, 0, 0, 1);
    const int64_t size = RNG_PICK(random, any, any, any, small, edge, edge);
    return size < most ? size : most;
}

static layer_shape gemm_up_to(int64_t m, int64_t n, int64_t k, rng *random) {
    m = size_up_to(m, random);
    n = size_up_to(n, random);
    return gemm_shape(m, n, size_up_to(k, random));
}

/* Draws until the work is within a limit, which keeps the reference quick. */
static layer_shape at_most(int64_t multiplies, shape_source *source, rng *random) {
    for (;;) {
        const layer_shape shape = source(random);
        if (shape_multiplies(&shape) <= multiplies)
            return shape;
    }
}

layer_shape small_gemm(rng *random) {
    return gemm_up_to(40, 130, 130, random);
}

layer_shape few_rows_gemm(rng *random) {
    if (rng_chance(random, 20)) { /* The last layer of a detector. */
        const int64_t n = rng_between(random, 1, 5);
        return gemm_shape(1, n, rng_between(random, 250, 3000));
    }
    if (rng_chance(random, 5)) { /* One row, and weights that are streamed. */
        const int64_t n = rng_between(random, 130, 600);
        return gemm_shape(1, n, rng_between(random, 700, 1600));
    }
    return gemm_up_to(RNG_PICK(random, 1, 2, 4, 8), 300, 600, random);
}

layer_shape batched_gemm(rng *random) {
    layer_shape shape = gemm_up_to(20, 50, 50, random);
    const int64_t rows = shape.batch[0];
    shape.batch_rank = (uint32_t)RNG_PICK(random, 2, 2, 2, 3, 3, 4, 7);
    for (uint32_t i = 0; i + 1 < shape.batch_rank; i++)
        shape.batch[i] = rng_between(random, 1, shape.batch_rank > 3 ? 2 : 4);
    shape.batch[shape.batch_rank - 1] = rows;
    shape.batched_weights = rng_chance(random, 65);
    return shape;
}

static layer_shape any_large_gemm(rng *random) {
    int64_t sizes[3];
    const int64_t longest = rng_between(random, 0, 2);
    for (int i = 0; i < 3; i++)
        sizes[i] =
            i == longest ? rng_between(random, 1000, 5000) : size_up_to(RNG_PICK(random, 40, 600), random);
    return sizes[0] * sizes[1] > 300000 ? gemm_shape(sizes[0], 33, sizes[2])
                                        : gemm_shape(sizes[0], sizes[1], sizes[2]);
}

/* One size is in the thousands, or all three are in the hundreds. */
layer_shape large_gemm(rng *random) {
    if (rng_chance(random, 88))
        return at_most(60000000, any_large_gemm, random);
    const int64_t m = rng_between(random, 150, 400), n = rng_between(random, 150, 500);
    return gemm_shape(m, n, rng_between(random, 300, 1300));
}

/* Up to the largest K whose sums fit int32 with any zero points. */
layer_shape deep_gemm(rng *random) {
    layer_shape shape = gemm_up_to(14, 40, 1, random);
    shape.inputs = rng_chance(random, 40) ? 33025 : rng_between(random, 8000, 33025);
    return shape;
}

/* Past that, around the places where the library slices K. */
static int64_t sliced_k(rng *random) {
    const int64_t any = rng_between(random, 33026, 200000);
    return RNG_PICK(random, 33026, 65536, 65537, 131072, 131075, any, any);
}

layer_shape sliced_gemm(rng *random) {
    layer_shape shape = rng_chance(random, 25) ? gemm_up_to(40, 3, 1, random) : gemm_up_to(14, 20, 1, random);
    shape.inputs = sliced_k(random);
    return shape;
}

static window usual_window(int64_t size, int64_t kernel, int64_t stride, rng *random) {
    window axis = {size, kernel, stride, 1, kernel / 2, kernel / 2};
    if (rng_chance(random, 30)) {
        axis.before = rng_between(random, 0, kernel / 2);
        axis.after = rng_between(random, 0, kernel / 2);
    }
    if (window_outputs(&axis) == 0)
        axis.after = kernel - size - axis.before;
    return axis;
}

/* Any stride, dilation and padding, also padding so wide that whole windows lie in it. */
static window wild_window(int64_t most, rng *random) {
    window axis;
    axis.size = rng_between(random, 1, most);
    axis.kernel = RNG_PICK(random, 1, 1, 2, 2, 3, 3, 3, 4, 5, 7);
    axis.stride = RNG_PICK(random, 1, 1, 1, 1, 2, 2, 3, 5);
    axis.dilation = RNG_PICK(random, 1, 1, 1, 1, 2, 2, 3, 6, 12, 1000);
    const int64_t reach = axis.dilation * (axis.kernel - 1);
    axis.before = rng_chance(random, 30) ? reach / 2 : rng_between(random, 0, reach + 2);
    const int64_t needed = reach + 1 - axis.size - axis.before;
    axis.after = (needed > 0 ? needed : 0) + RNG_PICK(random, 0, 0, 1, 2, 3, 7);
    if (rng_chance(random, 2)) { /* Far apart, and mostly in the padding. */
        axis.stride = RNG_PICK(random, 100000, INT32_MAX, UINT32_MAX);
        axis.after = axis.stride;
    }
    return axis;
}

static layer_shape conv_of(int64_t groups, int64_t inputs, int64_t outputs, rng *random) {
    const int64_t batch = RNG_PICK(random, 1, 1, 1, 2, 3);
    return (layer_shape){
        .batch_rank = 1, .batch = {batch}, .groups = groups, .inputs = inputs, .outputs = outputs};
}

static layer_shape conv_up_to(int64_t inputs, int64_t outputs, rng *random) {
    inputs = size_up_to(inputs, random);
    return conv_of(1, inputs, size_up_to(outputs, random), random);
}

static layer_shape with_image(layer_shape shape, int64_t least, int64_t most, int64_t kernel, int64_t stride,
                              rng *random) {
    shape.spatial_rank = 2;
    for (int i = 0; i < 2; i++)
        shape.axes[i] = usual_window(rng_between(random, least, most), kernel, stride, random);
    return shape;
}

static layer_shape with_wild_windows(layer_shape shape, rng *random) {
    static const int64_t most[] = {0, 70, 14, 5};
    shape.spatial_rank = (uint32_t)RNG_PICK(random, 1, 2, 2, 2, 3);
    for (uint32_t i = 0; i < shape.spatial_rank; i++)
        shape.axes[i] = wild_window(most[shape.spatial_rank], random);
    return shape;
}

/* Mostly the square kernels and strides of real networks. */
static layer_shape with_any_windows(layer_shape shape, int64_t most, rng *random) {
    if (rng_chance(random, 35))
        return with_wild_windows(shape, random);
    const int64_t kernel = RNG_PICK(random, 1, 3, 3, 3, 3, 5, 7);
    shape = with_image(shape, 1, most, kernel, RNG_PICK(random, 1, 1, 2), random);
    const int64_t dilation = RNG_PICK(random, 1, 1, 1, 1, 1, 1, 2, 4);
    for (window *axis = shape.axes; dilation > 1 && axis < shape.axes + 2; axis++) {
        axis->dilation = dilation;
        axis->before = axis->after = kernel / 2 * dilation;
    }
    return shape;
}

static layer_shape draw_any(rng *random) {
    return with_any_windows(conv_up_to(40, 70, random), 14, random);
}

static layer_shape draw_grouped(rng *random) {
    const int64_t groups = RNG_PICK(random, 2, 2, 3, 4, 5, 8, 9, 32);
    const int64_t inputs = RNG_PICK(random, 1, 2, 3, 4, 8, 12, 16, 24);
    const int64_t outputs = rng_chance(random, 40) ? inputs : RNG_PICK(random, 1, 2, 3, 4, 8, 12, 16, 24, 33);
    return with_any_windows(conv_of(groups, inputs, outputs, random), 12, random);
}

static layer_shape draw_depthwise(rng *random) {
    const int64_t channels = size_up_to(RNG_PICK(random, 70, 70, 300), random);
    const int64_t multiplier = RNG_PICK(random, 1, 1, 1, 1, 1, 1, 2, 3, 4, 8);
    const layer_shape shape = conv_of(channels, 1, multiplier, random);
    return with_any_windows(shape, RNG_PICK(random, 8, 20, 40), random);
}

/* Long windows and long images, as in speech models and in networks with large kernels. */
static layer_shape draw_long_window(rng *random) {
    const int64_t group = RNG_PICK(random, 1, 1, 1, 1, 4, 8, 16);
    layer_shape shape = conv_of(size_up_to(140 / group, random) + 1, group, group, random);
    shape.spatial_rank = (uint32_t)RNG_PICK(random, 1, 2, 2);
    const uint32_t longest = (uint32_t)rng_between(random, 0, shape.spatial_rank - 1);
    for (uint32_t i = 0; i < shape.spatial_rank; i++) {
        const int64_t size = rng_between(random, 1, i == longest ? 150 : 9);
        const int64_t kernel =
            i == longest ? RNG_PICK(random, 3, 3, 5, 9, 13, 31, 33) : RNG_PICK(random, 1, 3, 3, 5, 6);
        shape.axes[i] = usual_window(size, kernel, RNG_PICK(random, 1, 1, 2, 3), random);
    }
    return shape;
}

/* Depthwise with one output pixel, as in a streaming model. */
static layer_shape draw_one_window(rng *random) {
    layer_shape shape = conv_of(size_up_to(140, random) + 1, 1, 1, random);
    shape.batch[0] = 1;
    shape.spatial_rank = (uint32_t)RNG_PICK(random, 1, 2, 2);
    for (uint32_t i = 0; i < shape.spatial_rank; i++) {
        const int64_t size = rng_between(random, 1, i ? 2 : 24);
        shape.axes[i] = (window){size, size, 1, 1, 0, 0};
    }
    return shape;
}

/* Small images in a batch, with strides that pass the window: a block of rows spans lines and images. */
static layer_shape draw_sparse_window(rng *random) {
    layer_shape shape = conv_up_to(12, 20, random);
    shape.batch[0] = rng_between(random, 2, 5);
    shape.spatial_rank = 2;
    const int64_t height = rng_between(random, 4, 20), stride = rng_between(random, 2, 4);
    shape.axes[0] = usual_window(height, RNG_PICK(random, 1, 1, 2), stride, random);
    shape.axes[1] = usual_window(rng_between(random, 2, 12), RNG_PICK(random, 3, 5, 7), 1, random);
    return shape;
}

static layer_shape draw_first(rng *random) {
    return with_any_windows(conv_up_to(4, 70, random), 45, random);
}

static layer_shape draw_pointwise(rng *random) {
    const layer_shape shape = conv_up_to(150, 150, random);
    return with_image(shape, 1, 15, 1, RNG_PICK(random, 1, 1, 2), random);
}

static layer_shape draw_winograd(rng *random) {
    const int64_t inputs = 15 + size_up_to(245, random), outputs = 15 + size_up_to(245, random);
    layer_shape shape = conv_of(RNG_PICK(random, 1, 1, 1, 1, 1, 1, 1, 2), inputs, outputs, random);
    if (rng_chance(random, 50)) {
        shape.inputs = RNG_PICK(random, 16, 32, 64, 128, 256, 512);
        shape.outputs = RNG_PICK(random, 16, 32, 64, 128, 256);
    }
    return with_image(shape, 4, RNG_PICK(random, 9, 16, 40), 3, 1, random);
}

static layer_shape draw_large(rng *random) {
    layer_shape shape = conv_up_to(RNG_PICK(random, 4, 40, 600), 100, random);
    if (rng_chance(random, 30))
        shape = conv_of(size_up_to(1100, random), 1, 1, random);
    const int64_t kernel = RNG_PICK(random, 1, 3, 3, 5, 7),
                  widest = shape.groups * (shape.inputs + shape.outputs);
    shape = with_image(shape, 8, widest > 200 ? 20 : 60, kernel, RNG_PICK(random, 1, 2), random);
    if (widest <= 200 && rng_chance(random, 30)) { /* One row is larger than a cache block. */
        shape.axes[0] = usual_window(3, kernel, 1, random);
        shape.axes[1].size = rng_between(random, 500, 1500);
    }
    return shape;
}

/* So many channels that a sum scaled up by a transform would no longer fit int32. */
layer_shape deep_conv(rng *random) {
    const int64_t inputs = rng_chance(random, 30) ? 33025 / 9 : rng_between(random, 200, 33025 / 9);
    layer_shape shape = conv_of(1, inputs, RNG_PICK(random, 16, 24, 32), random);
    shape.batch[0] = 1;
    return with_image(shape, 4, 12, 3, 1, random);
}

/* Many channels, or a depthwise layer with a huge kernel. */
layer_shape sliced_conv(rng *random) {
    const int64_t kernel = RNG_PICK(random, 3, 3, 7, 260);
    const int64_t inputs = kernel == 260 ? 1 : sliced_k(random) / (kernel * kernel) + 1;
    layer_shape shape = conv_of(RNG_PICK(random, 1, 2), inputs, RNG_PICK(random, 1, 1, 3, 17), random);
    shape.batch[0] = 1;
    shape.spatial_rank = 2;
    shape.axes[0] = (window){kernel, kernel, 1, 1, rng_between(random, 0, 2), 0};
    shape.axes[1] = (window){kernel + 1, kernel, 1, 1, 0, rng_between(random, 0, 2)};
    return shape;
}

#define BOUNDED(name, draw, multiplies)                                                                      \
    layer_shape name(rng *random) {                                                                          \
        return at_most(multiplies, draw, random);                                                            \
    }

BOUNDED(any_conv, draw_any, 1500000)
BOUNDED(grouped_conv, draw_grouped, 1000000)
BOUNDED(depthwise_conv, draw_depthwise, 500000)
BOUNDED(one_window_conv, draw_one_window, 500000)
BOUNDED(long_window_conv, draw_long_window, 2000000)
BOUNDED(sparse_window_conv, draw_sparse_window, 500000)
BOUNDED(first_conv, draw_first, 1500000)
BOUNDED(pointwise_conv, draw_pointwise, 2000000)
BOUNDED(winograd_conv, draw_winograd, 60000000)
BOUNDED(large_conv, draw_large, 40000000)

/* No rows, no channels or no depth; or an empty image, whose outputs all lie in the padding. */
layer_shape empty_layer(rng *random) {
    static shape_source *const sources[] = {small_gemm, batched_gemm, any_conv, grouped_conv};
    layer_shape shape = sources[rng_between(random, 0, 3)](random);
    const int64_t choice = rng_between(random, 0, shape.spatial_rank ? 4 : 3);
    if (choice == 0) {
        shape.batch[rng_between(random, 0, shape.batch_rank - 1)] = 0;
    } else if (choice == 1) {
        shape.outputs = 0;
    } else if (choice < 4) {
        shape.inputs = 0;
    } else {
        shape.axes[0].before += shape.axes[0].size;
        shape.axes[0].size = 0;
    }
    return shape;
}
