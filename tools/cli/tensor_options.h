/* The options that describe one side of a conversion: --NAME for the output, --from-NAME for the input. */
#ifndef LW_CLI_TENSOR_OPTIONS_H
#define LW_CLI_TENSOR_OPTIONS_H

#include "io/npy.h"

typedef struct side {
    const arguments *given;
    bool from;
    float *scales; /* Made by set_quantization, and freed by the caller. */
    int32_t *zero_points;
} side;

static inline setting side_option(const side *which, const char *name) {
    return get_twin(which->given, name, which->from);
}

/* Doubles hold every scale and zero point exactly. */
typedef struct numbers {
    double *values;
    uint64_t count;
} numbers;

/* quant_options.c. Numbers are a list with commas or a .npy file, and the caller frees them. */
numbers parse_numbers(const setting *given);
void set_quantization(side *which, lw_tensor *tensor);

/* layout_options.c. Gives a dense tensor the side's layout, with address 0. Where `order` is not NULL, axis i
 * of the result is axis order[i] of the tensor. */
lw_tensor lay_out_side(const side *which, const lw_tensor *tensor, const uint32_t *order);

/* Sets `order`, and gives true, if a layout is SiMa's and the tags are not in its order. */
bool needs_channels_last(const arguments *given, const lw_tensor *tensor, uint32_t *order);

/* If the layout only orders the axes, gives true and lists them, outermost first. */
bool stored_order(const side *which, const lw_tensor *tensor, uint32_t *order);

/* The array that holds a dense tensor once it is in the side's layout and takes `bytes`. */
npy_shape stored_shape(const side *which, const lw_tensor *tensor, uint64_t bytes);

/* pieces.c. Converts piece by piece, and shows the progress. The output's padding is already zero. */
void convert_in_pieces(const lw_tensor *input, const lw_tensor *output, uint32_t round_mode);

#endif
