/* A GEMM or convolution as values, apart from any layout, and what it must give. */
#ifndef LW_TESTS_LAYER_H
#define LW_TESTS_LAYER_H

#include "tests/support/operand.h"
#include "tests/support/random.h"

/* One spatial axis of a convolution. Here a stride or dilation is never 0. */
typedef struct window {
    int64_t size, kernel, stride, dilation, before, after;
} window;

typedef struct layer_shape {
    uint32_t spatial_rank; /* 0 for a GEMM. */
    window axes[LW_MAX_SPATIAL];
    uint32_t batch_rank; /* A convolution has 1; a GEMM's last one is M. */
    int64_t batch[LW_MAX_RANK - 1];
    bool batched_weights;
    int64_t groups, inputs, outputs; /* Channels in each group; K and N for a GEMM. */
} layer_shape;

/* The operands' axes are in the ABI's untagged order. The output holds the expected values. */
typedef struct layer {
    layer_shape shape;
    operand input, weights, bias, multipliers, output;
    uint32_t requant, activation;
    float min, max;
} layer;

layer_shape gemm_shape(int64_t m, int64_t n, int64_t k);
int64_t window_outputs(const window *axis);
int64_t shape_channels(const layer_shape *shape); /* N, over all groups. */
int64_t shape_taps(const layer_shape *shape);
int64_t shape_multiplies(const layer_shape *shape);

/* Each fills `sizes` and gives the rank. */
uint32_t shape_of_input(const layer_shape *shape, int64_t *sizes);
uint32_t shape_of_weights(const layer_shape *shape, int64_t *sizes);
uint32_t shape_of_output(const layer_shape *shape, int64_t *sizes);

/* All zeros, with no quantization, bias or clamp. */
layer layer_make(const layer_shape *shape, uint32_t input, uint32_t weights, uint32_t output);
void layer_free(layer *model);
void layer_quantize_weights_per_channel(layer *model);

/* Random dtypes, values, quantization and output stage, with the output that they give. */
layer layer_random(const layer_shape *shape, rng *random);

/* The same with an int16 input. */
layer random_int16_layer(const layer_shape *shape, rng *random);

/* The reference, in two steps: the sums before the bias, which the caller frees, and the output from them. */
int64_t *reference_sums(const layer *model);
void reference_output(layer *model, const int64_t *sums);

/* The row of the input under one tap of an output row's window, or -1 in the padding. */
int64_t row_under(const layer_shape *shape, int64_t output_row, int64_t tap);

/* The bits of the nearest number in a binary format, ties to even. */
int64_t float_bits(double value, int exponent_bits, int fraction_bits);

/* Kinds of shape, each of which the library may have a path of its own for. */
typedef layer_shape shape_source(rng *random);
shape_source small_gemm, batched_gemm, few_rows_gemm, large_gemm, deep_gemm;
shape_source any_conv, pointwise_conv, grouped_conv, depthwise_conv, first_conv, one_window_conv,
    long_window_conv, sparse_window_conv, winograd_conv, large_conv;
shape_source deep_conv, sliced_gemm, sliced_conv, empty_layer;

/* Appends one line's worth of description. */
typedef struct line {
    char text[1024];
    size_t length;
} line;
void line_add(line *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void layer_describe(const layer *model, line *out);

#endif
