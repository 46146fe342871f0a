#include "dispatch/layer/drivers/row_block.h"

#include "dispatch/layer/drivers/deep.h"

/* A kernel reads whole groups of k. After a row of a dense input comes the next, which meets weights of zero.
 */
static bool may_read_past_rows(const lw_layer *layer, const lw_row_block *rows, size_t k_group) {
    return !LW_FIRMWARE && layer->input.flat && layer->input.stride[LW_X] == layer->k &&
           layer->rows - rows->at.first - (int64_t)rows->at.count >= (int64_t)k_group;
}

static void load_row_quantization(const lw_matmul_plan *plan, const lw_row_block *rows) {
    const lw_layer *layer = plan->common.layer;
    const lw_view *input = &layer->input.view;
    int32_t *zeros = rows->row_sums + plan->block_rows;
    float *scales = (float *)(zeros + plan->block_rows);
    size_t index = (size_t)(rows->at.first % input->quant.count);
    for (size_t i = 0; i < rows->at.count; i++) {
        zeros[i] = lw_view_zero_point(input, index) + lw_input_shift(layer, plan->kernel->signed_input);
        scales[i] = lw_true_scale(input, lw_view_scale(input, index));
        index = index + 1 == input->quant.count ? 0 : index + 1;
    }
}

/* Leaves in `source` the flip that is still to be done. */
static void load_patch(const lw_matmul_plan *plan, const lw_row_block *rows, lw_byte_rows *source) {
    lw_patch *patch = rows->patch;
    lw_load_patch(patch, rows->at.first, rows->at.count, rows->at.section);
    if (source->flip && plan->kernel->rows_in_place && !plan->common.layer->has_weight_zeros) {
        plan->kernel->pack_rows(&(lw_byte_rows){patch->pixels, 0, 1, patch->bytes, source->flip},
                                patch->pixels, patch->bytes);
        source->flip = 0;
    }
}

void lw_load_rows(const lw_matmul_plan *plan, lw_row_block *rows, uint8_t *scratch) {
    const lw_layer *layer = plan->common.layer;
    const lw_gemm_kernel *kernel = plan->kernel;
    uint8_t *packed = scratch + plan->at.packed;
    lw_byte_rows source = {NULL, layer->input.stride[LW_X], rows->at.count, (size_t)layer->k,
                           lw_input_flip(layer, kernel->signed_input)};
    if (layer->pointwise)
        source.data = lw_rows_in_place(layer, &layer->input, rows->at.first, rows->at.count,
                                       (size_t)(rows->at.section * layer->group_channels));
    const bool gathers = !source.data, has_patch = !LW_FIRMWARE && rows->patch;
    if (layer->per_row)
        load_row_quantization(plan, rows);
    if (has_patch)
        load_patch(plan, rows, &source);
    if (has_patch && rows->in_patch) {
        rows->data = rows->patch->pixels;
        return;
    }
    const bool packs = !kernel->rows_in_place || source.flip ||
                       (!gathers && (source.k & (kernel->k_group - 1U)) &&
                        !may_read_past_rows(layer, rows, kernel->k_group));
    const size_t step = gathers && packs ? plan->gather_rows : rows->at.count;
    for (size_t done = 0; done < rows->at.count; done += step) {
        source.count = lw_min_size(step, rows->at.count - done);
        if (gathers) {
            uint8_t *gathered = packs ? scratch + plan->at.gathered : packed;
            if (has_patch)
                lw_gather_from_patch(rows->patch, done, source.count, gathered, plan->gather_stride);
            else
                lw_gather_rows(layer, rows->at.first + (int64_t)done, source.count, rows->at.section,
                               gathered, plan->gather_stride);
            source.data = gathered;
            source.stride = (ptrdiff_t)plan->gather_stride;
        }
        if (layer->has_weight_zeros)
            lw_sum_rows(layer, &source, kernel->signed_input, rows->row_sums + done);
        if (lw_packs_slices(plan))
            lw_pack_slices(plan, &source, done, packed);
        else if (packs)
            kernel->pack_rows(&source, packed + done * plan->packed_stride, plan->packed_stride);
    }
    rows->data = packs ? packed : source.data;
    rows->stride = packs ? (ptrdiff_t)plan->packed_stride : source.stride;
}
