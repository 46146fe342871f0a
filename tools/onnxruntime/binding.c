/* What is done once for each set of input shapes: the other shapes by ONNX's rules, and the translation of
 * the steps into a schedule. The library then fuses and prepares the commands, and plans the memory. */
#include "group.h"

#include <stdlib.h>

ep_binding *ep_new_binding(const ep_group *group) {
    const size_t values = (size_t)group->graph.value_count, steps = (size_t)group->steps.count;
    ep_binding *binding =
        calloc(1, sizeof *binding +
                      values * (sizeof(ep_shape) + sizeof(ep_layout) + sizeof(ep_list) + sizeof(void *)) +
                      steps * sizeof(ep_bound_step));
    if (!binding)
        return NULL;
    atomic_init(&binding->users, 1);
    binding->shapes = (ep_shape *)(binding + 1);
    binding->layouts = (ep_layout *)(binding->shapes + values);
    binding->contents = (ep_list *)(binding->layouts + values);
    binding->steps = (ep_bound_step *)(binding->contents + values);
    binding->known = (void **)(binding->steps + steps);
    return binding;
}

void ep_release_binding(ep_binding *binding) {
    if (!binding || atomic_fetch_sub(&binding->users, 1) > 1)
        return;
    lw_free_schedule(binding->schedule);
    ep_free_pool(binding->pool);
    free(binding);
}

/* What a binding with shortcuts knows of a value. */
typedef struct demand {
    bool is_read, has_shortcut;
} demand;

static void skip_bypassed_steps(const ep_group *group, demand *all, ep_binding *binding) {
    for (int i = group->steps.count - 1; i >= 0; i--) {
        const ep_step *step = &group->steps.at[i];
        const ep_values values = ep_list_values(step);
        bool is_needed = step->kind == EP_DYNAMIC_QUANTIZE;
        for (const int *value = values.at + values.first_result; value < values.at + values.count; value++)
            is_needed |= *value != NONE && (all[*value].is_read || group->graph.values[*value].is_output) &&
                         all[*value].has_shortcut == ep_is_shortcut(step);
        binding->steps[i].is_skipped |= !is_needed;
        for (int j = 0; !binding->steps[i].is_skipped && j < values.first_result; j++)
            if (values.at[j] != NONE)
                all[values.at[j]].is_read = true;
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

/* The schedule's buffers are those of ep_group.buffers, and last one that all steps share for their pairs. */
typedef struct translation {
    const ep_group *group;
    const ep_binding *binding;
    ep_tensors tensors;
    uint64_t *buffer_bytes;
    uint32_t pairs_buffer;
} translation;

static void size_buffers(const translation *self) {
    const ep_group *group = self->group;
    for (int i = 0; i < group->graph.value_count; i++)
        if (group->buffers[i] != LW_NO_INDEX)
            self->buffer_bytes[group->buffers[i]] = (uint64_t)ep_element_count(&self->tensors.shapes[i]) *
                                                    ep_dtype_bytes(group->graph.values[i].dtype);
    for (int i = 0; i < group->steps.count; i++) {
        const uint64_t bytes = ep_pairs_offset(&self->tensors, &group->steps.at[i], NULL);
        if (bytes > self->buffer_bytes[self->pairs_buffer])
            self->buffer_bytes[self->pairs_buffer] = bytes;
    }
}

static lw_status add_step(const translation *self, int index, lw_error *error) {
    const ep_step *step = &self->group->steps.at[index];
    const ep_bound_step *bound = &self->binding->steps[index];
    if (bound->is_skipped)
        return lw_add_instruction(self->binding->schedule, &(lw_instruction){0}, error);
    const ep_step_type *type = step->type;
    const bool has_pairs = ep_pairs_offset(&self->tensors, step, NULL) > 0;
    const ep_values values = ep_list_values(step);
    bool is_command =
        type ? type->describe != NULL : step->kind < EP_LOOKUP && ep_fits_command(&self->tensors, step);
    uint32_t buffers[EP_MOST_VALUES + 1];
    for (int i = 0; i < values.count; i++) {
        buffers[i] = values.at[i] == NONE || self->group->graph.values[values.at[i]].is_loose
                         ? LW_NO_INDEX
                         : self->group->buffers[self->tensors.layouts[values.at[i]].base];
        is_command &=
            buffers[i] == LW_NO_INDEX || self->buffer_bytes[buffers[i]] < LW_BUFFER(1) - LW_BUFFER(0);
    }
    buffers[values.count] = has_pairs ? self->pairs_buffer : LW_NO_INDEX;
    /* A dynamic quantization writes its pair too, which comes before its result. */
    const int first_written = values.first_result - (step->kind == EP_DYNAMIC_QUANTIZE ? 2 : 0);
    ep_command command;
    if (is_command && type)
        is_command = type->describe(&self->tensors, step, &command);
    else if (is_command)
        ep_describe(&self->tensors, step, bound->start, &command);
    const lw_instruction instruction = {
        .command = is_command ? &command.block : NULL,
        .command_bytes = is_command ? command.bytes : 0,
        .function = type && !type->run && is_command ? NULL : ep_run_step,
        .buffers = buffers,
        .buffer_count = (uint32_t)values.count + 1,
        .flags = has_pairs || (type && type->always_runs) ? 0 : LW_INSTRUCTION_FALLBACK,
        .written = UINT64_MAX << first_written};
    return lw_add_instruction(self->binding->schedule, &instruction, error);
}

static lw_instruction_info instruction_at(const ep_binding *binding, uint32_t index) {
    lw_instruction_info info = {0};
    lw_query_instruction(binding->schedule, index, &info, NULL);
    return info;
}

static void log_step(const ep_group *group, const ep_binding *binding, const OrtLogger *logger,
                     uint32_t index) {
    const ep_step *steps = group->steps.at;
    const lw_instruction_info info = instruction_at(binding, index);
    if (binding->steps[index].is_skipped || info.fused_into != LW_NO_INDEX)
        return;
    if (!*info.command.kernel) {
        const ep_step_type *type = steps[index].type;
        ep_log(logger, "%s runs on %s", steps[index].name,
               type && type->runs_on           ? type->runs_on
               : steps[index].kind < EP_LOOKUP ? "the general path"
                                               : "a loop of the provider");
        return;
    }
    /* A fused command is a layer, and then an addition, a table or both. */
    const char *names[] = {steps[index].name, "", ""};
    for (uint32_t earlier = info.fused_with; earlier != LW_NO_INDEX;) {
        names[2] = names[1];
        names[1] = names[0];
        names[0] = steps[earlier].name;
        earlier = instruction_at(binding, earlier).fused_with;
    }
    const uint32_t converted =
        LW_INFO_INPUT_CONVERTED | LW_INFO_OUTPUT_CONVERTED | LW_INFO_RESIDUAL_CONVERTED;
    ep_log(logger, "%s%s%s%s%s runs on %s%s", names[0], *names[1] ? " with " : "", names[1],
           *names[2] ? " and " : "", names[2], info.command.kernel,
           info.command.flags & converted ? ", with a change of layout" : "");
}

static OrtStatus *make_schedule(const ep_group *group, const lw_context *context, const ep_tensors *tensors,
                                ep_binding *binding) {
    const uint32_t ends = (uint32_t)(group->input_count + group->output_count),
                   count = ends + (uint32_t)group->graph.value_count + 1;
    const translation self = {group, binding, *tensors, calloc(count, sizeof(uint64_t)), count - 1};
    if (!self.buffer_bytes)
        return ep_no_memory();
    size_buffers(&self);
    binding->schedule = lw_new_schedule(self.buffer_bytes, count, ends);
    lw_error error;
    lw_status status = LW_OK;
    for (int i = 0; i < group->steps.count && status == LW_OK; i++)
        status = add_step(&self, i, &error);
    free(self.buffer_bytes);
    if (status == LW_OK)
        status = lw_finish_schedule(context, binding->schedule, &error);
    return status == LW_OK ? NULL : ep_fail(ORT_EP_FAIL, "%s", error.message);
}

OrtStatus *ep_complete_binding(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                               ep_binding *binding) {
    const ep_tensors tensors = ep_tensors_of(group, binding, NULL);
    lw_schedule_info info = {0};
    EP_TRY(ep_infer_shapes(group, context, binding));
    EP_TRY(take_shortcuts(group, &tensors, binding));
    EP_TRY(ep_find_aliases(group, &tensors, binding));
    EP_TRY(make_schedule(group, context, &tensors, binding));
    lw_query_schedule(binding->schedule, &info, NULL);
    binding->scratch_bytes = info.scratch_bytes;
    if (!ep_is_logging(logger))
        return NULL;
    for (uint32_t i = 0; i < info.instruction_count; i++)
        log_step(group, binding, logger, i);
    ep_log(logger, "the arena has %llu bytes, and the scratch %llu for %u threads",
           (unsigned long long)info.arena_bytes, (unsigned long long)(info.scratch_bytes - info.arena_bytes),
           context->threads);
    return NULL;
}
