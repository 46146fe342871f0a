/* Faster ways to run a layer, which need an appendix in its packed weights. `direct` is the plan that runs it
 * without one. A shortcut is taken only if its tier is the best allowed: a higher one is faster without. */
#ifndef LW_DISPATCH_LAYER_SHORTCUTS_H
#define LW_DISPATCH_LAYER_SHORTCUTS_H

#include "dispatch/layer/engines.h"

typedef union lw_shortcut_plan {
    lw_layer_plan common;
    lw_matmul_plan matmul;
    lw_winograd_plan winograd;
} lw_shortcut_plan;

typedef struct lw_shortcut {
    /* The most scratch that it could take for this layer, whatever the weights hold; 0 if it does not apply.
     */
    size_t (*scratch)(const lw_layer_plan *direct);
    /* Fails unless the weights have an appendix that makes this layer faster. */
    bool (*plan)(const lw_layer_plan *direct, lw_shortcut_plan *plan);
    /* The size of the appendix that suits the layer's shapes, with its header; 0 for none. */
    int64_t (*appendix_bytes)(const lw_layer_plan *direct);
    /* Writes that many bytes, after the panels. Weights that it cannot serve get unused space. */
    void (*write)(const lw_layer_plan *direct, const lw_packed_layout *layout, uint8_t *packed);
} lw_shortcut;

extern const lw_shortcut lw_winograd_shortcut, lw_clipped_shortcut;

/* The same over all shortcuts. Weights get the appendix of the first that wants one. */
size_t lw_shortcut_scratch(const lw_layer_plan *direct);
bool lw_plan_shortcut(const lw_layer_plan *direct, lw_shortcut_plan *plan);
const lw_shortcut *lw_shortcut_to_pack(const lw_layer_plan *direct); /* May be NULL. */

#endif
