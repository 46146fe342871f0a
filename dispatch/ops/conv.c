/* CONV and its transpose: checks the shapes, and states them as a layer. */
#include "abi/base/checked.h"
#include "abi/commands/spatial.h"
#include "abi/tensor/checks.h"
#include "dispatch/layer/steps.h"
#include "dispatch/ops/ops.h"

#include <lanewise/layers.h>

typedef struct geometry {
    uint32_t groups;
    uint32_t stride[3], dilation[3], pad_before[3], pad_after[3];
    uint32_t reserved;
    uint32_t output_padding[3], last_reserved; /* Only if transposed. */
} geometry;

static lw_status name_axes(lw_operand *operand, const lw_view *input, bool is_weights,
                           const lw_report *report) {
    const unsigned rank = input->rank;
    LW_TRY(lw_check_same_rank(&operand->view, input, report));
    uint8_t order[LW_MAX_RANK];
    LW_TRY(lw_order_axes(&operand->view, order, report));
    operand->batch_axis = operand->column_axis = order[0];
    operand->batch_rank = !is_weights;
    operand->channel_axis = order[rank - 1];
    operand->spatial_axis[LW_Z] = rank > 4 ? order[1] : LW_NO_AXIS;
    operand->spatial_axis[LW_Y] = rank > 3 ? order[rank - 3] : LW_NO_AXIS;
    operand->spatial_axis[LW_X] = order[rank - 2];
    return LW_OK;
}

static lw_status check_channels(lw_layer *layer, const lw_report *report) {
    const lw_operand *input = &layer->input, *weights = &layer->weights, *output = &layer->output;
    const long long channels = input->view.sizes[input->channel_axis], groups = layer->groups;
    const long long batch = input->view.sizes[input->batch_axis];
    const long long n = weights->view.sizes[weights->column_axis];
    if (groups > 1 && (channels % groups || n % groups))
        return LW_REFUSE(report,
                         "groups is %lld, but must divide the input's %lld channels and the weights' %lld "
                         "output channels",
                         groups, channels, n);
    if (lw_product(weights->view.sizes[weights->channel_axis], groups) != channels)
        return LW_REFUSE(report, "weights.sizes[%u] is %lld, but the input has %lld channels in %lld group%s",
                         weights->channel_axis, (long long)weights->view.sizes[weights->channel_axis],
                         channels, groups, groups == 1 ? "" : "s");
    LW_TRY(lw_check_size(&output->view, output->batch_axis, batch, "the input's batch size", report));
    if (output->view.sizes[output->channel_axis] != n)
        return LW_REFUSE(report, "output.sizes[%u] is %lld, but the weights have %lld output channels",
                         output->channel_axis, (long long)output->view.sizes[output->channel_axis], n);
    layer->n = n;
    return LW_OK;
}

static lw_status check_transposed_size(const lw_window_rule *rule, uint32_t output_padding, unsigned axis,
                                       int64_t size, const lw_report *report) {
    const int64_t wanted = lw_transposed_size(rule, output_padding);
    if (size == wanted)
        return LW_OK;
    return LW_REFUSE(
        report,
        "output.sizes[%u] is %lld, but an input of %lld with stride %lld, kernel %lld, dilation %lld, "
        "padding %u and %u, and output_padding %u gives %lld",
        axis, (long long)size, (long long)rule->in, (long long)rule->stride, (long long)rule->kernel,
        (long long)rule->dilation, (unsigned)rule->pad_before, (unsigned)rule->pad_after,
        (unsigned)output_padding, (long long)wanted);
}

/* `entry` is the axis's place in the command's arrays. */
static lw_status take_axis(lw_layer *layer, unsigned which, const geometry *given, unsigned entry,
                           const lw_report *report) {
    const unsigned kernel_axis = layer->weights.spatial_axis[which],
                   out_axis = layer->output.spatial_axis[which];
    lw_axis *axis = &layer->axis[which];
    *axis = (lw_axis){.in = layer->input.view.sizes[layer->input.spatial_axis[which]],
                      .out = layer->output.view.sizes[out_axis],
                      .kernel = layer->weights.view.sizes[kernel_axis],
                      .stride = lw_max(given->stride[entry], 1),
                      .dilation = lw_max(given->dilation[entry], 1),
                      .pad = given->pad_before[entry]};
    if (axis->kernel < 1)
        return LW_REFUSE(report, "weights.sizes[%u] is 0, but a kernel size is at least 1", kernel_axis);
    const lw_window_rule rule = {axis->in,
                                 axis->kernel,
                                 axis->stride,
                                 axis->dilation,
                                 given->pad_before[entry],
                                 given->pad_after[entry]};
    if (lw_is_transposed(layer))
        return check_transposed_size(&rule, given->output_padding[entry], out_axis, axis->out, report);
    return lw_check_output_size(&rule, out_axis, axis->out, report);
}

static lw_status state_layer(const lw_call *call, lw_layer *layer) {
    const lw_report *report = &call->report;
    geometry given;
    LW_TRY(lw_open_layer(layer, call));
    layer->transposed = call->header.op_type == LW_OP_TRANSPOSED_CONV;
    lw_read_params(call, offsetof(lw_conv_command, groups), &given, sizeof given);
    const unsigned rank = layer->input.view.rank;
    if (given.reserved || (layer->transposed && given.last_reserved))
        return LW_REFUSE(report, "reserved is not zero");
    if (rank < 3 || rank > 5)
        return LW_REFUSE(report, "input.rank is %u, but [batch, spatial..., C] has 3 to 5 axes", rank);
    if (layer->per_row)
        return LW_REFUSE(report, "input.quant.scheme is %u, but the input must be quantized per tensor",
                         (unsigned)layer->input.view.quant.scheme);
    LW_TRY(name_axes(&layer->input, &layer->input.view, false, report));
    LW_TRY(name_axes(&layer->weights, &layer->input.view, true, report));
    LW_TRY(name_axes(&layer->output, &layer->input.view, false, report));
    layer->groups = lw_max(given.groups, 1);
    LW_TRY(check_channels(layer, report));
    for (unsigned entry = 0; entry + 2 < rank; entry++)
        LW_TRY(take_axis(layer, entry + 5 - rank, &given, entry, report));
    return LW_OK;
}

static size_t fusion_offset(const lw_layer *layer) {
    return layer->transposed ? 0 : sizeof(lw_conv_command);
}

static lw_status plan(const lw_call *call, void *layer) {
    LW_TRY(state_layer(call, layer));
    return lw_plan_layer(layer, fusion_offset(layer));
}

static lw_status pack(const lw_call *call, void *layer) {
    LW_TRY(state_layer(call, layer));
    return lw_pack_layer(layer, fusion_offset(layer));
}

const lw_op lw_op_conv = LW_LAYER_OP(plan, pack, sizeof(lw_conv_command));
const lw_op lw_op_transposed_conv = LW_LAYER_OP(plan, pack, UINT16_MAX);
