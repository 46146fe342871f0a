/* The table of the kinds of layer. A layer's dtypes pick its row, whose steps it then takes. */
#include "dispatch/layer/steps.h"

#include "dispatch/layer/floats/layer.h"
#include "dispatch/layer/int16/layer.h"

typedef struct layer_kind {
    lw_status (*plan)(lw_layer *layer, size_t fusion_offset);
    lw_status (*pack)(lw_layer *layer, size_t fusion_offset);
    /* Gives the kernel's name, and the bytes that `pack` writes. */
    const char *(*describe)(const lw_layer *layer, int64_t *packed_bytes);
    lw_status (*keep)(const lw_call *call, void *plan, uint8_t *memory); /* May be NULL. */
    lw_status (*bind)(lw_call *call, void *plan);
    void (*run)(const lw_call *call, void *plan);
} layer_kind;

static const layer_kind int8 = {lw_plan_int8_layer, lw_pack_int8_layer, lw_describe_int8_layer,
                                lw_keep_int8_layer, lw_bind_int8_layer, lw_run_int8_layer};
static const layer_kind int16 = {lw_plan_int16_layer, lw_pack_int16_layer, lw_describe_int16_layer,
                                 lw_keep_int16_layer, lw_bind_int16_layer, lw_run_float_layer};
static const layer_kind floats = {lw_plan_float_layer, lw_pack_float_layer, lw_describe_float_layer, NULL,
                                  lw_bind_float_layer, lw_run_float_layer};

/* The compiler resolves the rows, so firmware links only the kinds and the steps that it has. */
#define STEP(layer, step)                                                                                    \
    (lw_is_float_layer(layer) ? floats.step : lw_is_int16_layer(layer) ? int16.step : int8.step)

lw_status lw_plan_layer(lw_layer *layer, size_t fusion_offset) {
    return STEP(layer, plan)(layer, fusion_offset);
}

lw_status lw_pack_layer(lw_layer *layer, size_t fusion_offset) {
    return STEP(layer, pack)(layer, fusion_offset);
}

void lw_describe_layer(const lw_call *call, void *plan, lw_info *info) {
    (void)call;
    int64_t packed_bytes;
    lw_format(info->kernel, sizeof info->kernel, "%s", STEP(plan, describe)(plan, &packed_bytes));
    info->packed_bytes = (uint64_t)packed_bytes;
}

lw_status lw_keep_layer(const lw_call *call, void *plan, uint8_t *memory) {
    return STEP(plan, keep) ? STEP(plan, keep)(call, plan, memory) : LW_OK;
}

lw_status lw_bind_layer(lw_call *call, void *plan) {
    return STEP(plan, bind)(call, plan);
}

void lw_run_layer(const lw_call *call, void *plan) {
    STEP(plan, run)(call, plan);
}
