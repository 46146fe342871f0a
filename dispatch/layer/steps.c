/* Picks a layer's driver, and then answers the query, packs the weights or runs. */
#include "abi/base/checked.h"
#include "dispatch/convert/box.h"
#include "dispatch/layer/drivers/clipped.h"
#include "dispatch/layer/fusion.h"

typedef struct choice {
    union {
        lw_layer_plan plan;
        lw_matmul_plan matmul;
        lw_small_depthwise_plan small_depthwise;
        lw_depthwise_plan depthwise;
        lw_window_plan window;
        lw_winograd_plan winograd;
    };
    size_t scratch_bytes;
} choice;

void lw_measure_layer(lw_layer *layer) {
    const lw_operand *output = &layer->output;
    layer->group_channels = layer->weights.view.sizes[layer->weights.channel_axis];
    layer->group_columns = layer->groups == 1 ? layer->n : layer->n / layer->groups;
    layer->batches = 1;
    for (unsigned i = 0; i < output->batch_rank; i++)
        layer->batches = lw_product(layer->batches, output->view.sizes[output->batch_axis + i]);
    layer->rows = layer->batches;
    layer->k = layer->group_channels;
    layer->tap_bytes = layer->group_channels * (int64_t)lw_input_bytes(layer);
    layer->pointwise = true;
    for (unsigned i = 0; i < 3; i++) {
        const lw_axis *axis = &layer->axis[i];
        layer->rows = lw_product(layer->rows, axis->out);
        layer->k = lw_product(layer->k, lw_is_transposed(layer) ? 1 : axis->kernel);
        layer->pointwise &= axis->kernel == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
    }
    lw_classify_operand(&layer->input);
    if (layer->weights.view.kind == LW_STRIDED)
        lw_classify_operand(&layer->weights);
    lw_classify_operand(&layer->output);
}

static bool plan_driver(const lw_layer *layer, choice *chosen) {
    if (lw_is_transposed(layer))
        return lw_plan_transposed(layer, &chosen->matmul);
    if (LW_SMALL)
        return lw_plan_small_depthwise(layer, &chosen->small_depthwise) ||
               lw_plan_small_matmul(layer, &chosen->matmul);
    return lw_plan_window(layer, &chosen->window) || lw_plan_depthwise(layer, &chosen->depthwise) ||
           lw_plan_winograd(layer, &chosen->winograd) || lw_plan_matmul(layer, &chosen->matmul);
}

static lw_status choose(const lw_layer *layer, choice *chosen) {
    const lw_call *call = layer->call;
    const bool fits = plan_driver(layer, chosen);
    chosen->scratch_bytes = chosen->plan.tasks * chosen->plan.task_bytes + (LW_SMALL ? LW_PARKED_BYTES : 0);
    if (layer->output.view.elements == 0) {
        chosen->scratch_bytes = 0;
        return LW_OK;
    }
    if (!fits && call->purpose != LW_TO_PACK)
        return LW_FAIL(&call->report, LW_NO_MEMORY,
                       "context.scratch_budget is %zu, but with K = %lld the smallest blocks take %zu bytes",
                       call->context.scratch_budget, (long long)layer->k,
                       lw_scratch_needed(chosen->scratch_bytes));
    const size_t clipped = LW_HAS_CLIPPED ? lw_clipped_scratch(&chosen->plan) : 0;
    if (clipped > chosen->scratch_bytes)
        chosen->scratch_bytes = clipped;
    return LW_OK;
}

static uint32_t implicit_copies(const lw_layer_plan *plan) {
    const lw_layer *layer = plan->layer;
    uint32_t flags = 0;
    if (layer->weights.view.elements && layer->weights.view.kind != LW_OPAQUE && !plan->in_place)
        flags |= LW_INFO_WEIGHTS_PLAIN;
    if (layer->packed && !lw_is_packed_as(layer, &plan->format))
        flags |= LW_INFO_WEIGHTS_STALE;
    if (layer->input.view.elements && layer->output.view.elements && !layer->input.direct)
        flags |= LW_INFO_INPUT_CONVERTED;
    if (layer->output.view.elements && !layer->output.direct)
        flags |= LW_INFO_OUTPUT_CONVERTED;
    if (layer->fused && layer->output.view.elements && !layer->fused->residual.direct)
        flags |= LW_INFO_RESIDUAL_CONVERTED;
    return flags;
}

lw_status lw_apply_policy(const lw_layer *layer, uint32_t flags, const lw_view *residual,
                          size_t residual_offset) {
    const lw_call *call = layer->call;
    const char *const layout = "its channels do not lie side by side in a strided layout";
    const struct {
        const lw_view *view;
        size_t offset;
        const char *reason;
    } copies[] = {
        {&layer->weights.view, offsetof(lw_gemm_command, weights), "it is not packed"},
        {&layer->weights.view, offsetof(lw_gemm_command, weights), "it was packed for another kernel"},
        {&layer->input.view, offsetof(lw_gemm_command, input), layout},
        {&layer->output.view, sizeof(lw_header) + call->header.num_inputs * sizeof(lw_tensor), layout},
        {residual, residual_offset, layout},
    };
    for (size_t i = 0; i < LW_COUNT_OF(copies); i++) {
        const lw_view *view = copies[i].view;
        if (!view || !(flags >> i & 1))
            continue;
        if (call->context.policy == LW_POLICY_STRICT)
            return LW_FAIL(&call->report, LW_UNSUPPORTED,
                           "%s would be copied, since %s, but context.policy is strict", view->name,
                           copies[i].reason);
        lw_tensor descriptor;
        lw_read_params(call, copies[i].offset, &descriptor, sizeof descriptor);
        const lw_trace_entry entry = {call->report.subject,
                                      view->name,
                                      copies[i].reason,
                                      &descriptor,
                                      (uint64_t)view->elements * view->type->bytes,
                                      LW_STEP_PACK};
        call->context.trace(call->context.trace_user, &entry);
    }
    return LW_OK;
}

static lw_status apply_policy(const lw_layer *layer, uint32_t flags) {
    const lw_fused_steps *fused = LW_HAS_FUSION ? layer->fused : NULL;
    return lw_apply_policy(layer, flags, fused ? &fused->residual.view : NULL, fused ? fused->offset : 0);
}

static lw_status answer(const lw_layer *layer, const choice *chosen) {
    lw_info *info = layer->call->info;
    lw_matmul_plan clipped;
    const bool fast = LW_HAS_CLIPPED && lw_plan_clipped(&chosen->plan, &clipped);
    info->flags = implicit_copies(&chosen->plan);
    /* A strict engine still has to ask how big its packed weights will be. */
    if (layer->call->context.policy == LW_POLICY_STRICT)
        LW_TRY(apply_policy(layer, info->flags & ~(uint32_t)(LW_INFO_WEIGHTS_PLAIN | LW_INFO_WEIGHTS_STALE)));
    info->scratch_bytes = lw_scratch_needed(chosen->scratch_bytes);
    info->packed_bytes = (uint64_t)lw_packed_size(&chosen->plan);
    lw_format(info->kernel, sizeof info->kernel, "%s", fast ? clipped.common.name : chosen->plan.name);
    return LW_OK;
}

static __attribute__((noinline)) bool run_clipped(const lw_layer_plan *direct) {
    lw_matmul_plan plan;
    if (!lw_plan_clipped(direct, &plan))
        return false;
    plan.common.scratch = direct->scratch;
    plan.common.run(&plan.common);
    return true;
}

static void run_plan(const void *argument) {
    const lw_layer_plan *plan = argument;
    if (plan->layer->output.view.padded)
        lw_zero_padding(&plan->layer->output.view);
    if (!LW_HAS_CLIPPED || !run_clipped(plan))
        plan->run(plan);
}

/* A layer takes over half of firmware's stack, so it moves to scratch before its driver starts. */
static void park(const choice *chosen) {
    struct {
        lw_layer layer;
        union {
            lw_layer_plan common;
            lw_matmul_plan matmul;
            lw_small_depthwise_plan depthwise;
        } plan;
    } *parked = (void *)(chosen->plan.scratch + chosen->plan.task_bytes);
    _Static_assert(sizeof *parked <= LW_PARKED_BYTES, "the plans leave this much room");
    parked->layer = *chosen->plan.layer;
    memcpy(&parked->plan, chosen, sizeof parked->plan);
    parked->plan.common.layer = &parked->layer;
    parked->layer.call->resume = run_plan;
    parked->layer.call->parked = &parked->plan;
}

static lw_status execute(const lw_layer *layer, choice *chosen) {
    const lw_context *context = &layer->call->context;
    const lw_view *const views[] = {&layer->input.view,
                                    &layer->weights.view,
                                    &layer->bias,
                                    &layer->multipliers,
                                    &layer->output.view,
                                    layer->fused ? &layer->fused->residual.view : NULL,
                                    layer->fused ? &layer->fused->table : NULL};
    if (layer->output.view.elements == 0)
        return LW_OK;
    uint8_t *scratch;
    LW_TRY(lw_take_scratch(layer->call, chosen->scratch_bytes, views,
                           LW_COUNT_OF(views) - (layer->fused ? 0 : 2), &scratch));
    if (context->policy == LW_POLICY_STRICT || (context->policy == LW_POLICY_TRACED && context->trace))
        LW_TRY(apply_policy(layer, implicit_copies(&chosen->plan)));
    chosen->plan.scratch = scratch;
    if (LW_SMALL && !layer->fused)
        park(chosen);
    else
        run_plan(&chosen->plan);
    return LW_OK;
}

/* Apart, so that the plan takes no stack during the checks. */
static __attribute__((noinline)) lw_status plan_and_finish(const lw_layer *layer) {
    choice chosen;
    LW_TRY(choose(layer, &chosen));
    if (layer->call->purpose == LW_TO_EXECUTE)
        return execute(layer, &chosen);
    return layer->call->purpose == LW_TO_QUERY ? answer(layer, &chosen) : lw_pack_layer(&chosen.plan);
}

lw_status lw_run_layer(lw_layer *layer) {
    lw_measure_layer(layer);
    LW_TRY(lw_check_layer_columns(layer));
    LW_TRY(lw_open_layer_weights(layer));
    LW_TRY(lw_check_layer_data(layer));
    return plan_and_finish(layer);
}
