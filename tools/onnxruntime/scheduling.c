/* The translation of bound steps into a schedule. The library then fuses and prepares the commands, and plans
 * the memory. The schedule's buffers are those of ep_group.buffers, and last one that all steps share for
 * their pairs. */
#include "group.h"

#include <stdlib.h>

bool ep_find_command(const ep_tensors *tensors, const ep_step *step, int64_t start, ep_command *command) {
    if (step->type)
        return step->type->describe && step->type->describe(tensors, step, command);
    if (step->kind >= EP_LOOKUP || !ep_fits_command(tensors, step))
        return false;
    ep_describe(tensors, step, start, command);
    return true;
}

static uint32_t pairs_buffer(const ep_group *group) {
    return (uint32_t)(group->input_count + group->output_count) + (uint32_t)group->graph.value_count;
}

/* Preparing a command for one run takes longer than executing it. Those that may be fused are the exception.
 */
static bool is_better_deferred(const ep_step *step, bool has_pairs) {
    if (step->type)
        return !step->type->always_runs;
    return has_pairs ||
           !((ep_is_layer(step) && step->y.quantized) || step->kind == EP_BINARY || step->kind == EP_TABLE);
}

static lw_status add_step(const ep_group *group, ep_binding *binding, int index, lw_error *error) {
    const ep_step *step = &group->steps.at[index];
    ep_bound_step *bound = &binding->steps[index];
    const ep_tensors tensors = ep_tensors_of(group, binding, NULL);
    const ep_step_type *type = step->type;
    const ep_values *values = &step->values;
    const bool has_pairs = !type && ep_pairs_offset(&tensors, step, NULL) > 0;
    bound->is_deferred = binding->is_passing && is_better_deferred(step, has_pairs);
    binding->has_commands |= !bound->is_deferred;
    bool is_command = !bound->is_deferred;
    uint32_t buffers[EP_MOST_VALUES + 1];
    for (int i = 0; i < values->count; i++) {
        buffers[i] =
            values->at[i] == NONE || (step->loose >> i & 1 && group->graph.values[values->at[i]].is_loose)
                ? LW_NO_INDEX
                : group->buffers[binding->layouts[values->at[i]].base];
        is_command &=
            buffers[i] == LW_NO_INDEX || binding->buffer_bytes[buffers[i]] < LW_BUFFER(1) - LW_BUFFER(0);
    }
    buffers[values->count] =
        has_pairs || (bound->is_deferred && !type && !ep_is_copy(step)) ? pairs_buffer(group) : LW_NO_INDEX;
    /* A dynamic quantization writes its pair too, which comes before its result. */
    const int first_written = values->first_result - (step->kind == EP_DYNAMIC_QUANTIZE ? 2 : 0);
    ep_command command;
    is_command = is_command && ep_find_command(&tensors, step, bound->start, &command);
    const lw_instruction instruction = {
        .command = is_command ? &command.block : NULL,
        .command_bytes = is_command ? command.bytes : 0,
        .function = type && !type->run && is_command ? NULL : ep_run_step,
        .buffers = buffers,
        .buffer_count = (uint32_t)values->count + 1,
        .flags = has_pairs || (type && type->always_runs) ? 0 : LW_INSTRUCTION_FALLBACK,
        .written = UINT64_MAX << first_written};
    return lw_add_instruction(binding->schedule, &instruction, error);
}

static uint64_t bytes_of(const ep_group *group, const ep_binding *binding, int value) {
    return (uint64_t)ep_element_count(&binding->shapes[value]) *
           ep_dtype_bytes(group->graph.values[value].dtype);
}

static uint64_t pairs_bytes(const ep_group *group, const ep_binding *binding) {
    const ep_tensors tensors = ep_tensors_of(group, binding, NULL);
    uint64_t most = 0;
    for (const ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        const uint64_t bytes =
            step->type || step->kind == EP_MOVE ? 0 : ep_pairs_offset(&tensors, step, NULL);
        most = bytes > most ? bytes : most;
    }
    return most;
}

/* Whether the schedule that the binding has from other shapes serves for these too. */
static bool still_suits(const ep_group *group, const ep_binding *binding) {
    if (!binding->schedule || binding->has_commands)
        return false;
    int count = 0;
    for (int i = 0; i < group->steps.count; i++) {
        if (binding->steps[i].is_skipped)
            continue;
        if (count == binding->order_count || binding->order[count] != i)
            return false;
        count++;
    }
    if (count != binding->order_count)
        return false;
    for (const int *value = group->variables; value < group->variables + group->variable_count; value++) {
        const uint32_t buffer = group->buffers[*value];
        if (binding->bases[*value] != binding->layouts[*value].base)
            return false;
        if (binding->bases[*value] != *value || buffer == LW_NO_INDEX)
            continue;
        /* An empty input may have no address, which only an empty buffer may lack. */
        const uint64_t bytes = bytes_of(group, binding, *value);
        if (bytes > binding->buffer_bytes[buffer] || (!bytes && binding->buffer_bytes[buffer]))
            return false;
    }
    return pairs_bytes(group, binding) <= binding->buffer_bytes[pairs_buffer(group)];
}

/* With an eighth to spare, a schedule without commands lasts for a while as the shapes grow. */
static void size_buffers(const ep_group *group, ep_binding *binding) {
    for (const int *value = group->variables; value < group->variables + group->variable_count; value++) {
        const uint64_t bytes = bytes_of(group, binding, *value);
        binding->bases[*value] = binding->layouts[*value].base;
        if (group->buffers[*value] != LW_NO_INDEX)
            binding->buffer_bytes[group->buffers[*value]] = bytes + (binding->is_passing ? bytes / 8 : 0);
    }
    binding->buffer_bytes[pairs_buffer(group)] = pairs_bytes(group, binding);
}

OrtStatus *ep_schedule_steps(const ep_group *group, const lw_context *context, ep_binding *binding) {
    if (still_suits(group, binding))
        return NULL;
    size_buffers(group, binding);
    lw_free_schedule(binding->schedule);
    binding->schedule = lw_new_schedule(binding->buffer_bytes, pairs_buffer(group) + 1,
                                        (uint32_t)(group->input_count + group->output_count));
    binding->has_commands = false;
    binding->order_count = 0;
    lw_schedule_info info = {0};
    lw_error error;
    lw_status status = lw_watch_schedule(binding->schedule, ep_check_terminate, &error);
    for (int i = 0; i < group->steps.count && status == LW_OK; i++) {
        if (binding->steps[i].is_skipped)
            continue;
        binding->order[binding->order_count++] = i;
        status = add_step(group, binding, i, &error);
    }
    if (status == LW_OK)
        status = lw_finish_schedule(context, binding->schedule, &error);
    if (status == LW_OK)
        status = lw_query_schedule(binding->schedule, &info, &error);
    binding->scratch_bytes = info.scratch_bytes;
    return status == LW_OK ? NULL : ep_fail(ORT_EP_FAIL, "%s", error.message);
}
