/* Transposed convolution, as ordinary ones.
 *
 * Along an axis, the outputs that lie one stride apart are reached by the same few taps. They form an
 * ordinary convolution with stride 1, a phase, so no multiply is spent on the zeros of an upsampled input.
 * The weights are one matrix for each tap. A phase pads each tap's channels to a multiple of `k_group`. */
#ifndef LW_DISPATCH_LAYER_PHASES_H
#define LW_DISPATCH_LAYER_PHASES_H

#include "dispatch/layer/im2col.h"
#include "dispatch/layer/weights.h"

/* A layer with the most rows and the most taps of any phase, so that one plan serves them all. */
void lw_largest_phase(const lw_layer *whole, size_t k_group, lw_layer *layer);

/* Makes `layer` the phase with this index. Returns false if the index is past the last. */
bool lw_take_phase(const lw_layer *whole, size_t k_group, int64_t index, lw_layer *layer, lw_phase *phase);

/* The matrix of the whole layer for one of a phase's taps. */
size_t lw_phase_matrix(const lw_phase *phase, int64_t tap);

/* lw_make_panels for a phase of a transposed convolution. */
void lw_join_taps(const lw_phase *phase, const lw_panel_format *format, size_t first_column, size_t columns,
                  uint8_t *panels, uint8_t *sums);

/* Where an area of a phase lies in the whole output. */
lw_area lw_spread_area(const lw_phase *phase, lw_area area);

#endif
