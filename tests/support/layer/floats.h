/* Layers of floats, and what they must give. */
#ifndef LW_TESTS_LAYER_FLOATS_H
#define LW_TESTS_LAYER_FLOATS_H

#include "tests/support/layer/layer.h"

/* For FP32, BF16 and FP16 values that are not NaN. Setting rounds to even. */
float float_at(const operand *tensor, size_t index);
void set_float(operand *tensor, size_t index, float value);

uint32_t random_float_dtype(rng *random);

/* Values of both signs, with full fractions and magnitudes far enough apart that order matters in a sum. */
void fill_floats(operand *tensor, rng *random);

/* The results before they are narrowed, which the caller frees. */
float *reference_floats(const layer *model);

/* Narrows results into the output, and frees them. */
void take_floats(layer *model, float *results);

/* Random dtypes, values, bias and clamp. The output is left as zeros. */
layer random_float_layer(const layer_shape *shape, rng *random);

#endif
