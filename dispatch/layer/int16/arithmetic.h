/* The arithmetic of int16 inputs, which stores its outputs itself. */
#ifndef LW_DISPATCH_LAYER_INT16_ARITHMETIC_H
#define LW_DISPATCH_LAYER_INT16_ARITHMETIC_H

#include "dispatch/layer/floats/arithmetic.h"

lw_arithmetic lw_int16_arithmetic(const lw_layer *layer);

/* How it wants int8 weights packed. */
lw_panel_format lw_int16_panel_format(const lw_layer *layer);

/* An entry of a bound INT32 or INT64 bias. */
int64_t lw_integer_bias(const lw_layer *layer, size_t column);

#endif
