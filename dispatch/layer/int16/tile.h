/* Some rows times some columns of a layer with an int16 input, whose sums fit the work space. */
#ifndef LW_DISPATCH_LAYER_INT16_TILE_H
#define LW_DISPATCH_LAYER_INT16_TILE_H

#include "dispatch/layer/floats/arithmetic.h"
#include "kernels/int16_layer.h"

enum { LW_INT16_TILE_COLUMNS = LW_FIRMWARE ? 32 : 256 }; /* At most. */

/* How a layer is multiplied, which follows from its descriptors. */
typedef struct lw_int16_method {
    const lw_int16_layer_kernel *kernel;
    lw_panel_format format;
    bool depthwise;
    bool packed, in_place; /* With neither, each stretch of weights is copied to a buffer. */
    ptrdiff_t k_stride;    /* Of weights that are read in place. */
} lw_int16_method;

/* Of a whole layer, not of a phase. */
lw_int16_method lw_choose_int16_method(const lw_layer *layer);

typedef struct lw_int16_tile {
    const lw_product_job *job;
    const lw_layer *whole; /* The job's layer, unless that is a phase of this one. */
    lw_int16_method method;
    size_t row, rows;       /* Within the job's. */
    size_t column, columns; /* Within the layer's. */
    size_t row_step;        /* Of all sums. */
    uint8_t *buffer;
} lw_int16_tile;

/* The buffer that so many columns need. */
size_t lw_int16_buffer_bytes(const lw_layer *layer, size_t columns);

/* Sums in int32, from a row of small values on. Gives up, and returns false, if they might not fit. */
bool lw_sum_narrow(const lw_int16_tile *tile, const int32_t *start, int32_t *sums);

/* Adds to sums in int64. `partial` has room for as many int32. */
void lw_sum_wide(const lw_int16_tile *tile, int64_t *sums, int32_t *partial);

#endif
