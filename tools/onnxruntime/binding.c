/* What is done once for each set of input shapes: the other shapes, the steps that need not run, and a
 * schedule of the rest. */
#include "group.h"

#include <stdlib.h>

OrtStatus *ep_new_binding(const ep_group *group, ep_binding **result) {
    const size_t values = (size_t)group->graph.value_count, steps = (size_t)group->steps.count,
                 buffers = group->input_count + group->output_count + values + 1;
    ep_binding *binding = *result =
        calloc(1, sizeof *binding +
                      values * (sizeof(ep_shape) + sizeof(ep_layout) + sizeof(ep_list) + sizeof(void *) +
                                sizeof(int)) +
                      steps * (sizeof(ep_bound_step) + sizeof(int)) + buffers * sizeof(uint64_t));
    if (!binding)
        return ep_no_memory();
    atomic_init(&binding->users, 1);
    binding->shapes = (ep_shape *)(binding + 1);
    binding->layouts = (ep_layout *)(binding->shapes + values);
    binding->steps = (ep_bound_step *)(binding->layouts + values);
    binding->buffer_bytes = (uint64_t *)(binding->steps + steps);
    binding->contents = (ep_list *)(binding->buffer_bytes + buffers);
    binding->known = (void **)(binding->contents + values);
    binding->bases = (int *)(binding->known + values);
    binding->order = binding->bases + values;
    for (size_t i = 0; i < values; i++)
        binding->layouts[i].base = (int)i;
    return ep_know_constants(group, binding);
}

void ep_clear_binding(const ep_group *group, ep_binding *binding) {
    for (const int *value = group->variables; value < group->variables + group->variable_count; value++) {
        ep_layout *layout = &binding->layouts[*value];
        binding->shapes[*value].rank = 0;
        layout->base = *value;
        layout->strided = false;
        layout->offset = 0;
    }
    ep_free_pool(binding->pool);
    binding->pool = NULL;
}

void ep_release_binding(ep_binding *binding) {
    if (!binding || atomic_fetch_sub(&binding->users, 1) > 1)
        return;
    lw_free_schedule(binding->schedule);
    ep_free_pool(binding->pool);
    ep_free_pool(binding->constants_pool);
    free(binding->twins);
    free(binding);
}

/* What a binding with shortcuts knows of a value. */
typedef struct demand {
    bool is_read, has_shortcut;
} demand;

static void skip_bypassed_steps(const ep_group *group, demand *all, ep_binding *binding) {
    for (int i = group->steps.count - 1; i >= 0; i--) {
        const ep_step *step = &group->steps.at[i];
        const ep_values *values = &step->values;
        bool is_needed = step->kind == EP_DYNAMIC_QUANTIZE;
        for (const int *value = values->at + values->first_result; value < values->at + values->count;
             value++)
            is_needed |= *value != NONE && (all[*value].is_read || group->graph.values[*value].is_output) &&
                         all[*value].has_shortcut == ep_is_shortcut(step);
        binding->steps[i].is_skipped |= !is_needed;
        for (int j = 0; !binding->steps[i].is_skipped && j < values->first_result; j++)
            if (values->at[j] != NONE)
                all[values->at[j]].is_read = true;
    }
}

static OrtStatus *take_shortcuts(const ep_group *group, const ep_tensors *tensors, ep_binding *binding) {
    demand *all = NULL;
    for (int i = 0; i < group->steps.count; i++) {
        const ep_step *step = &group->steps.at[i];
        if (!ep_is_shortcut(step))
            continue;
        if (!all)
            all = calloc((size_t)group->graph.value_count, sizeof *all);
        if (!all)
            return ep_no_memory();
        demand *result = &all[step->values.at[step->values.first_result]];
        binding->steps[i].is_skipped = result->has_shortcut || !step->type->applies(tensors, step);
        result->has_shortcut |= !binding->steps[i].is_skipped;
    }
    if (all)
        skip_bypassed_steps(group, all, binding);
    free(all);
    return NULL;
}

static lw_instruction_info instruction_at(const ep_binding *binding, uint32_t index) {
    lw_instruction_info info = {0};
    lw_query_instruction(binding->schedule, index, &info, NULL);
    return info;
}

static void log_step(const ep_group *group, const ep_binding *binding, const OrtLogger *logger,
                     uint32_t index) {
    const ep_step *step = &group->steps.at[binding->order[index]];
    const lw_instruction_info info = instruction_at(binding, index);
    if (info.fused_into != LW_NO_INDEX)
        return;
    if (!*info.command.kernel) {
        const ep_step_type *type = step->type;
        ep_log(logger, "%s runs on %s", step->name,
               type && type->runs_on    ? type->runs_on
               : step->kind < EP_LOOKUP ? "the general path"
                                        : "a loop of the provider");
        return;
    }
    /* A fused command is a layer, and then an addition, a table or both. */
    const char *names[] = {step->name, "", ""};
    for (uint32_t earlier = info.fused_with; earlier != LW_NO_INDEX;) {
        names[2] = names[1];
        names[1] = names[0];
        names[0] = group->steps.at[binding->order[earlier]].name;
        earlier = instruction_at(binding, earlier).fused_with;
    }
    const uint32_t converted =
        LW_INFO_INPUT_CONVERTED | LW_INFO_OUTPUT_CONVERTED | LW_INFO_RESIDUAL_CONVERTED;
    ep_log(logger, "%s%s%s%s%s runs on %s%s", names[0], *names[1] ? " with " : "", names[1],
           *names[2] ? " and " : "", names[2], info.command.kernel,
           info.command.flags & converted ? ", with a change of layout" : "");
}

OrtStatus *ep_complete_binding(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                               ep_binding *binding) {
    const ep_tensors tensors = ep_tensors_of(group, binding, NULL);
    lw_schedule_info info = {0};
    if (binding->is_passing && !ep_clear_twins(&binding->twins))
        return ep_no_memory();
    EP_TRY(ep_infer_shapes(group, context, binding));
    EP_TRY(take_shortcuts(group, &tensors, binding));
    EP_TRY(ep_find_aliases(group, &tensors, binding));
    EP_TRY(ep_schedule_steps(group, context, binding));
    if (!logger)
        return NULL;
    lw_query_schedule(binding->schedule, &info, NULL);
    if (binding->is_passing)
        ep_log(logger, "these shapes may not come again, so their commands are planned as they run");
    for (uint32_t i = 0; !binding->is_passing && i < info.instruction_count; i++)
        log_step(group, binding, logger, i);
    ep_log(logger, "the arena has %llu bytes, and the scratch %llu for %u threads",
           (unsigned long long)info.arena_bytes, (unsigned long long)(info.scratch_bytes - info.arena_bytes),
           context->threads);
    return NULL;
}
