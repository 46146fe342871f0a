#include "dispatch/layer/int8/layer.h"

#include "abi/tensor/overlap.h"
#include "dispatch/call/scratch.h"

/* A plan may have been copied since the last step, so its pointers into itself are set anew. */
static lw_byte_layer *link(const lw_call *call, void *plan) {
    lw_byte_layer *job = plan;
    job->layer.call = call;
    job->driver.common.layer = &job->layer;
    if (LW_HAS_FUSION && job->layer.fused)
        job->layer.fused = &job->fusion;
    return job;
}

static lw_status find_fusion(const lw_call *call, size_t offset, bool *found) {
    *found = false;
    return offset && call->command_bytes > offset ? lw_find_fusion(call, offset, found) : LW_OK;
}

lw_status lw_plan_int8_layer(lw_layer *layer, size_t fusion_offset) {
    const lw_call *call = layer->call;
    lw_needs *needs = call->needs;
    lw_byte_layer *job = (lw_byte_layer *)layer;
    const lw_layer_plan *plan = &job->driver.common;
    bool is_fused;
    LW_TRY(find_fusion(call, fusion_offset, &is_fused));
    if (LW_HAS_FUSION && is_fused)
        LW_TRY(lw_plan_fusion(layer, fusion_offset, &job->fusion));
    LW_TRY(lw_open_integer_weights(layer));
    LW_TRY(lw_check_layer_limits(layer, lw_layer_work(layer)));
    const bool fits = lw_choose_driver(layer, &job->driver);
    needs->plan_bytes = is_fused ? sizeof *job : offsetof(lw_byte_layer, fusion);
    if (layer->output.view.elements) {
        needs->moves_plan = LW_FIRMWARE && !is_fused;
        LW_TRY(lw_note_scratch(layer, fits,
                               plan->tasks * plan->task_bytes + (LW_FIRMWARE ? LW_MOVED_PLAN_BYTES : 0)));
    }
    const size_t kept = !LW_FIRMWARE && plan->driver->keep ? lw_kept_columns_bytes(layer, &plan->format) : 0;
    if (kept)
        needs->kept_bytes = kept + plan->job_bytes;
    return lw_note_copies(layer, lw_weights_flags(layer, &plan->format, plan->in_place),
                          LW_HAS_FUSION && is_fused ? &job->fusion.residual : NULL);
}

const char *lw_describe_int8_layer(const lw_layer *layer, int64_t *packed_bytes) {
    const lw_layer_plan *plan = &((const lw_byte_layer *)layer)->driver.common;
    *packed_bytes = lw_packed_size(plan);
    return plan->name;
}

/* Packing reads only the weights. A plan names their format even if it does not fit the scratch budget. */
lw_status lw_pack_int8_layer(lw_layer *layer, size_t fusion_offset) {
    lw_driver_plan *driver = &((lw_byte_layer *)layer)->driver;
    bool is_fused;
    LW_TRY(find_fusion(layer->call, fusion_offset, &is_fused));
    LW_TRY(lw_open_integer_weights(layer));
    if (!layer->packed)
        LW_TRY(lw_bind_data(layer->call, &layer->weights.view));
    LW_TRY(lw_check_layer_limits(layer, lw_packing_work(layer)));
    lw_choose_driver(layer, driver);
    return lw_pack_panels(&driver->common);
}

/* Binds a view's data without writing to the view. Returns NULL if its address is refused. */
static uint8_t *find_data(const lw_call *call, const lw_view *view, lw_byte_range *span) {
    uint8_t *start;
    if (lw_translate(&call->bus, view->storage.addr, view->storage.nbytes, false, view->name, "", &start,
                     &(lw_report){0}) != LW_OK)
        return NULL;
    start += view->storage.storage_offset_bytes;
    *span =
        (lw_byte_range){(uintptr_t)start + (uintptr_t)view->low, (uintptr_t)start + (uintptr_t)view->high};
    return start;
}

static bool call_once(const lw_call *call, const void *plan) {
    const lw_byte_layer *job = plan;
    const lw_layer *layer = &job->layer;
    const lw_view *const constants[] = {&layer->weights.view, &layer->bias, &layer->multipliers};
    uint8_t *scratch = call->context.scratch;
    const size_t scratch_bytes = lw_scratch_needed(call->needs->scratch_bytes);
    if (call->bus.region_count || !scratch || call->context.scratch_bytes < scratch_bytes)
        return false;
    lw_byte_range read, written, taken = {(uintptr_t)scratch, (uintptr_t)scratch + scratch_bytes};
    const uint8_t *input = find_data(call, &layer->input.view, &read);
    uint8_t *output = find_data(call, &layer->output.view, &written);
    if (!input || !output || lw_spans_meet(read, written) || lw_spans_meet(read, taken) ||
        lw_spans_meet(written, taken))
        return false;
    for (size_t i = 0; i < LW_COUNT_OF(constants); i++)
        if (!lw_is_clear_of(constants[i], written) || !lw_is_clear_of(constants[i], taken))
            return false;
    job->driver.common.driver->call_once(call, layer, &job->driver.common, input, output,
                                         scratch + (-taken.start & (LW_SCRATCH_ALIGN - 1)));
    return true;
}

lw_status lw_keep_int8_layer(const lw_call *call, void *plan, uint8_t *memory) {
    lw_byte_layer *job = plan;
    lw_layer *layer = &job->layer;
    LW_TRY(lw_keep_layer_data(layer));
    if (!LW_FIRMWARE && memory && layer->is_settled && lw_is_packed_as(layer, &job->driver.common.format))
        layer->kept_columns = job->driver.common.driver->keep(&job->driver.common, memory);
    if (!LW_FIRMWARE && job->driver.common.driver->call_once && !layer->output.view.padded)
        call->needs->run_in_place = call_once;
    return LW_OK;
}

lw_status lw_bind_int8_layer(lw_call *call, void *plan) {
    lw_byte_layer *job = link(call, plan);
    lw_layer *layer = &job->layer;
    lw_post_ops *fusion = LW_HAS_FUSION && layer->fused ? &job->fusion : NULL;
    const lw_view *const views[] = {&layer->input.view,
                                    &layer->weights.view,
                                    &layer->bias,
                                    &layer->multipliers,
                                    &layer->output.view,
                                    fusion ? &fusion->residual.view : NULL,
                                    fusion ? &fusion->table : NULL};
    LW_TRY(lw_bind_layer_data(layer));
    if (fusion)
        LW_TRY(lw_bind_fusion(layer, fusion));
    if (layer->output.view.elements == 0)
        return LW_OK;
    LW_TRY(lw_take_scratch(call, views, LW_COUNT_OF(views) - (fusion ? 0 : 2)));
    if (call->context.policy == LW_POLICY_SILENT)
        return LW_OK;
    return lw_apply_policy(layer, call->needs->flags, views[5], fusion ? fusion->offset : 0);
}

void lw_run_int8_layer(const lw_call *call, void *plan) {
    lw_byte_layer *job = link(call, plan);
    const lw_view *output = &job->layer.output.view;
    if (output->elements == 0)
        return;
    if (output->padded)
        lw_zero_padding(output);
    job->driver.common.scratch = call->scratch;
    job->driver.common.driver->run(&job->driver.common);
}
