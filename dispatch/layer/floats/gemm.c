/* The arithmetic of float weights. K is cut into stretches, so that a strip of weights and the rows' share of
 * the stretch stay in cache. The sums pass through memory between stretches, which changes no bit. */
#include "abi/base/checked.h"
#include "dispatch/layer/floats/weights.h"
#include "dispatch/layer/phases.h"

enum {
    STRETCH = 256,
    FEW_ROWS = 6,
    ROW_MAJOR_STRETCH = 16,
    WORK_PER_K = LW_FLOAT_STRIP * (4 + 2) /* A strip as FP32, and before that in 16 bits. */
};

/* Copies a strip to `work`, in the weights' own dtype. */
static lw_float_panels copy_strip(const lw_layer *layer, const lw_weights_part *part, uint8_t *work) {
    const lw_view *view = &layer->weights.view;
    const size_t k_stride = (size_t)LW_FLOAT_PANEL * view->type->bytes;
    lw_weights_part panel = *part;
    for (size_t column = 0; column < part->columns; column += LW_FLOAT_PANEL) {
        panel.first_column = part->first_column + column;
        panel.columns = lw_min_size(LW_FLOAT_PANEL, part->columns - column);
        lw_copy_float_weights(layer, &panel, work + column * part->k * view->type->bytes, k_stride);
    }
    return (lw_float_panels){work, (ptrdiff_t)k_stride, (ptrdiff_t)(part->k * k_stride), part->columns,
                             view->dtype};
}

/* Copies panels to `work` as FP32. */
static lw_float_panels widen_strip(lw_tiers tiers, const lw_float_panels *from, size_t k, uint8_t *work) {
    const lw_float_panels to = {work, LW_FLOAT_PANEL * sizeof(float), (ptrdiff_t)(k * LW_FLOAT_PANEL * 4),
                                from->columns, LW_FP32};
    for (size_t column = 0; column < from->columns; column += LW_FLOAT_PANEL) {
        lw_rows rows = {from->data + (ptrdiff_t)(column / LW_FLOAT_PANEL) * from->panel_stride,
                        work + column * k * 4,
                        from->k_stride,
                        to.k_stride,
                        k,
                        lw_min_size(LW_FLOAT_PANEL, from->columns - column)};
        if (from->dtype != LW_FP32 && rows.count == LW_FLOAT_PANEL && 2 * from->k_stride == to.k_stride) {
            rows.count *= k;
            rows.rows = 1;
        }
        lw_cast_float_rows(tiers, from->dtype, LW_FP32, &rows);
    }
    return to;
}

/* Adds the products of one matrix, whose rows of inputs start at `input`, to the sums. */
static void multiply_matrix(const lw_layer *layer, const lw_product_job *job, int64_t matrix,
                            const uint8_t *input, bool accumulate) {
    const lw_tiers tiers = layer->call->tiers;
    const lw_float_layer_kernel *kernel = lw_find_layer_kernel(tiers);
    const size_t k = (size_t)layer->k, end = job->first_column + job->columns;
    const size_t stretch = job->work_bytes / WORK_PER_K;
    const bool few = job->rows->count <= FEW_ROWS;
    lw_float_gemm_job tiles = {
        .input_stride = job->rows->stride, .sums_stride = job->sums_stride, .rows = job->rows->count};
    lw_weights_part part = {.matrix = matrix};
    for (; part.first_k < k; part.first_k += stretch) {
        tiles.k = part.k = lw_min_size(stretch, k - part.first_k);
        tiles.input = input + 4 * part.first_k;
        tiles.accumulate = accumulate || part.first_k;
        for (part.first_column = job->first_column; part.first_column < end;
             part.first_column += tiles.weights.columns) {
            part.columns = lw_min_size(LW_FLOAT_STRIP, end - part.first_column);
            tiles.weights = lw_find_float_panels(layer, &part);
            const bool narrow = tiles.weights.dtype != LW_FP32, found = tiles.weights.columns;
            if (!found)
                tiles.weights =
                    copy_strip(layer, &part, job->work + (narrow ? stretch * LW_FLOAT_STRIP * 4 : 0));
            if (!few && (narrow || (found && !layer->packed)))
                tiles.weights = widen_strip(tiers, &tiles.weights, part.k, job->work);
            tiles.sums = job->sums + 4 * (part.first_column - job->first_column);
            kernel->multiply(&tiles);
        }
    }
}

static void multiply(const lw_arithmetic *self, const lw_product_job *job) {
    (void)self;
    const lw_layer *layer = job->layer;
    if (LW_HAS_TRANSPOSED_CONV && layer->phase) {
        for (int64_t tap = 0; tap * layer->group_channels < layer->k; tap++)
            multiply_matrix(layer->phase->whole, job, lw_phase_matrix(layer->phase, tap),
                            job->rows->data + 4 * tap * layer->group_channels, tap > 0);
    } else {
        multiply_matrix(layer, job, job->matrix, job->rows->data, false);
    }
}

lw_arithmetic lw_gemm_arithmetic(const lw_layer *layer) {
    const lw_float_layer_kernel *kernel = lw_find_layer_kernel(layer->call->tiers);
    return (lw_arithmetic){.name = kernel->gemm_name,
                           .tile_rows = LW_FLOAT_TILE_ROWS,
                           .tile_columns = LW_FLOAT_STRIP,
                           .macs_per_ns = kernel->macs_per_ns,
                           .fetch_rows = 4,
                           .most_rows = 192,
                           .block_bytes = 512 << 10,
                           .work_bytes = (size_t)lw_max(lw_min(layer->k, STRETCH), 1) * WORK_PER_K,
                           .least_work_bytes = WORK_PER_K,
                           .multiply = multiply};
}
