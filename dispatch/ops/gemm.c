/* GEMM: checks the shapes, and states them as a layer. */
#include "abi/tensor/checks.h"
#include "dispatch/layer/area.h"
#include "dispatch/layer/steps.h"
#include "dispatch/ops/ops.h"

static lw_status check_ranks(const lw_layer *layer, const lw_report *report) {
    const unsigned rank = layer->input.view.rank, weights = layer->weights.view.rank;
    if (rank < 2)
        return LW_REFUSE(report, "input.rank is %u, but [..., M, K] needs at least 2", rank);
    if (weights != 2 && weights != rank)
        return LW_REFUSE(report, "weights.rank is %u, but must be 2 or the input's rank, %u", weights, rank);
    return lw_check_same_rank(&layer->output.view, &layer->input.view, report);
}

static lw_status check_sizes(const lw_layer *layer, const lw_report *report) {
    const lw_view *input = &layer->input.view, *weights = &layer->weights.view, *output = &layer->output.view;
    const unsigned last = input->rank - 1;
    LW_TRY(lw_check_size(weights, weights->rank - 2, input->sizes[last], "the input's K", report));
    for (unsigned axis = 0; axis + 1 < last; axis++) {
        if (weights->rank > 2)
            LW_TRY(lw_check_size(weights, axis, input->sizes[axis], "the input's batch size", report));
        LW_TRY(lw_check_size(output, axis, input->sizes[axis], "the input's batch size", report));
    }
    LW_TRY(lw_check_size(output, last - 1, input->sizes[last - 1], "the input's M", report));
    return lw_check_size(output, last, weights->sizes[weights->rank - 1], "the weights' N", report);
}

static lw_status state_layer(const lw_call *call, lw_layer *layer) {
    const lw_view *input = &layer->input.view;
    LW_TRY(lw_open_layer(layer, call));
    LW_TRY(check_ranks(layer, &call->report));
    LW_TRY(check_sizes(layer, &call->report));
    const unsigned m_axis = input->rank - 2;
    if (input->quant.scheme == LW_QUANT_PER_AXIS && input->quant.axis != m_axis)
        return LW_REFUSE(&call->report,
                         "input.quant.quant_axis is %u, but only the rows, axis %u, may differ",
                         (unsigned)input->quant.axis, m_axis);
    lw_name_row_axes(&layer->input);
    lw_name_row_axes(&layer->output);
    /* The weights are [..., K, N]: where rows have their M, these have the channels. */
    lw_name_row_axes(&layer->weights);
    layer->weights.channel_axis = layer->weights.spatial_axis[LW_X];
    layer->weights.spatial_axis[LW_X] = LW_NO_AXIS;
    layer->axis[LW_X].in = layer->axis[LW_X].out = input->sizes[m_axis];
    layer->groups = 1;
    layer->n = layer->output.view.sizes[m_axis + 1];
    return LW_OK;
}

static lw_status plan(const lw_call *call, void *layer) {
    LW_TRY(state_layer(call, layer));
    return lw_plan_layer(layer, sizeof(lw_gemm_command));
}

static lw_status pack(const lw_call *call, void *layer) {
    LW_TRY(state_layer(call, layer));
    return lw_pack_layer(layer, sizeof(lw_gemm_command));
}

const lw_op lw_op_gemm = LW_LAYER_OP(plan, pack, sizeof(lw_gemm_command));
