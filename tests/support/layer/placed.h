/* A layer as a command in guarded memory. */
#ifndef LW_TESTS_PLACED_H
#define LW_TESTS_PLACED_H

#include "tests/support/layer/layer.h"
#include "tests/support/site.h"

typedef struct placed_layer {
    site memory;
    lw_conv_command command; /* A GEMM is the start of it. */
    size_t command_bytes;
    placed_output output;
} placed_layer;

typedef struct layer_placing {
    bool any_layout; /* Each operand may be strided, padded, tiled or tagged in another order, not just dense.
                      */
    bool in_regions;
} layer_placing;

/* Says in `notes` which layouts the seed gave. */
void layer_place(const layer *model, layer_placing placing, uint64_t seed, placed_layer *placed, line *notes);
void placed_free(placed_layer *placed);

/* A command of that shape with dense tensors, no addresses, and an int32 output. */
lw_conv_command bare_command(const layer_shape *shape, uint32_t input, uint32_t weights);

/* Lists the placement's regions in the context, if it uses any. */
void placed_enter(const placed_layer *placed, lw_context *context);

/* Packs the weights of a block into exactly packed_bytes, read-only, and points `weights` at them. Gives
 * those bytes, or NULL and the error. */
const uint8_t *placed_pack(placed_layer *placed, lw_context context, const void *block, size_t block_bytes,
                           lw_tensor *weights, lw_error *error);

/* Runs a block in exactly the scratch that it asks for. Gives NULL, or what went wrong in a static buffer. */
const char *placed_run(placed_layer *placed, lw_context context, const void *block, size_t block_bytes);

#endif
