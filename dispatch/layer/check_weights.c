/* Counts the matrices of a layer's weights, and holds the header of packed ones against the layer. */
#include "abi/base/checked.h"
#include "dispatch/layer/layer.h"

enum { MOST_MATRICES = 1 << 30 };

static void count_matrices(lw_layer *layer) {
    const lw_operand *weights = &layer->weights;
    layer->matrices = 1;
    for (unsigned i = 0; i < 3 && lw_is_transposed(layer) && layer->k; i++)
        layer->matrices = lw_product(layer->matrices, layer->axis[i].kernel);
    for (unsigned axis = 0; axis < weights->batch_rank; axis++)
        if (!(layer->shared_axes >> axis & 1))
            layer->matrices = lw_product(layer->matrices, weights->view.sizes[axis]);
}

static lw_status check_packed_shape(const lw_layer *layer, const lw_report *report) {
    const lw_packed_header *header = &layer->stored.header;
    const lw_view *view = &layer->weights.view;
    if (lw_holds_blocks(header))
        return LW_REFUSE(report,
                         "weights.storage holds block-quantized weights, which only block_gemm multiplies");
    if (header->dtype != view->dtype)
        return LW_REFUSE(report, "weights.dtype is %s, but they were packed as %s", view->type->name,
                         lw_find_dtype(header->dtype)->name);
    if (header->k != layer->k || header->n != layer->n || header->matrices != layer->matrices)
        return LW_REFUSE(
            report,
            "weights.sizes give %lld matrices of K = %lld by N = %lld, but %u of %u by %u were packed",
            (long long)layer->matrices, (long long)layer->k, (long long)layer->n, (unsigned)header->matrices,
            (unsigned)header->k, (unsigned)header->n);
    return LW_OK;
}

lw_status lw_open_layer_weights(lw_layer *layer) {
    const lw_call *call = layer->call;
    lw_view *view = &layer->weights.view;
    layer->packed = NULL;
    layer->shared_axes = 0;
    for (unsigned axis = 0; axis < layer->weights.batch_rank; axis++)
        if (view->sizes[axis] == 1 ||
            (view->sizes[axis] &&
             (view->elements == 0 || (view->kind != LW_TILED && view->strides[axis] == 0))))
            layer->shared_axes |= (uint8_t)(1U << axis);
    count_matrices(layer);
    if (layer->matrices > MOST_MATRICES)
        return LW_FAIL(&call->report, LW_UNSUPPORTED,
                       "weights.sizes give %lld matrices, past the limit of 2^30",
                       (long long)layer->matrices);
    LW_TRY(lw_bind_if_packed(call, view));
    if (view->kind != LW_OPAQUE || !view->data)
        return LW_OK;

    LW_TRY(lw_open_packed(&layer->stored, view->data, (uint64_t)view->high, &call->report));
    view->high = (int64_t)layer->stored.header.bytes;
    layer->packed = view->data;
    layer->shared_axes = layer->stored.header.shared_axes;
    count_matrices(layer);
    return check_packed_shape(layer, &call->report);
}

lw_status lw_open_integer_weights(lw_layer *layer) {
    lw_measure_layer(layer);
    LW_TRY(lw_check_layer_columns(layer));
    return lw_open_layer_weights(layer);
}
