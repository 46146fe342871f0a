/* One run of a group. All that it writes is its own: a copy of the plan, and memory from the session's
 * allocator. */
#include "group.h"

#include <stdlib.h>
#include <string.h>

/* Tasks go to the session's own pool, so its options bound the threads. */
static void parallel_for(void *kernel, lw_task_fn task, void *argument, size_t count) {
    if (ep_succeeds(ort->KernelContext_ParallelFor(kernel, task, count, 0, argument)))
        return;
    /* Tasks claim their work, so one that runs again finds none. */
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

static OrtStatus *read_input(const OrtKernelContext *kernel, size_t index, ep_slot *slot) {
    const OrtValue *value = NULL;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    const int64_t *sizes = NULL;
    const void *data = NULL;
    size_t rank = 0;
    EP_TRY(ort->KernelContext_GetInput(kernel, index, &value));
    EP_TRY(ort->GetTensorElementTypeAndShapeDataReference(value, &type, &sizes, &rank));
    EP_TRY(ort->GetTensorData(value, &data));
    if (rank > LW_MAX_RANK)
        return ep_fail(ORT_INVALID_ARGUMENT, "an input has %zu axes, but at most %d are supported", rank,
                       LW_MAX_RANK);
    slot->data = (void *)data;
    slot->shape.rank = (int)rank;
    for (size_t i = 0; i < rank; i++)
        slot->shape.sizes[i] = sizes[i];
    return NULL;
}

static bool has_same_inputs(const ep_group *group, const ep_plan *a, const ep_plan *b) {
    for (size_t i = 0; i < group->input_count; i++)
        if (!ep_same_shape(&a->slots[group->inputs[i]].shape, &b->slots[group->inputs[i]].shape))
            return false;
    return true;
}

/* Completes a plan from a kept one. Its inputs keep their addresses. */
static bool recall_plan(ep_group *group, ep_plan *plan) {
    bool found = false;
    pthread_mutex_lock(&group->lock);
    for (int i = 0; i < EP_KEPT_PLANS && !found; i++)
        if (group->plans[i] && has_same_inputs(group, group->plans[i], plan)) {
            for (size_t j = 0; j < group->input_count; j++)
                group->plans[i]->slots[group->inputs[j]].data = plan->slots[group->inputs[j]].data;
            memcpy(plan, group->plans[i], ep_plan_bytes(group));
            found = true;
        }
    pthread_mutex_unlock(&group->lock);
    return found;
}

/* It takes the place of the oldest. Without memory it is only made again. */
static void keep_plan(ep_group *group, const ep_plan *plan) {
    pthread_mutex_lock(&group->lock);
    ep_plan **kept = &group->plans[group->next_plan++ % EP_KEPT_PLANS];
    if (!*kept)
        *kept = malloc(ep_plan_bytes(group));
    if (*kept)
        memcpy(*kept, plan, ep_plan_bytes(group));
    pthread_mutex_unlock(&group->lock);
}

static OrtStatus *prepare(ep_group *group, OrtKernelContext *kernel, const lw_context *context,
                          ep_plan *plan) {
    for (size_t i = 0; i < group->input_count; i++)
        EP_TRY(read_input(kernel, i, &plan->slots[group->inputs[i]]));
    if (!recall_plan(group, plan)) {
        const OrtLogger *logger = NULL;
        EP_TRY(ort->KernelContext_GetLogger(kernel, &logger));
        EP_TRY(ep_make_plan(group, context, logger, plan));
        keep_plan(group, plan);
    }
    for (size_t i = 0; i < group->output_count; i++) {
        ep_slot *slot = &plan->slots[group->outputs[i]];
        OrtValue *value = NULL;
        EP_TRY(ort->KernelContext_GetOutput(kernel, i, slot->shape.sizes, (size_t)slot->shape.rank, &value));
        EP_TRY(ort->GetTensorMutableData(value, &slot->data));
    }
    return NULL;
}

static OrtStatus *execute(const ep_group *group, lw_context *context, ep_plan *plan, uint8_t *memory) {
    memory += -(uintptr_t)memory % EP_ALIGNMENT;
    context->scratch = memory + plan->arena_bytes;
    context->scratch_bytes = (size_t)plan->scratch_bytes;
    for (int i = 0; i < group->graph.value_count; i++)
        if (ep_is_internal(group, i))
            plan->slots[i].data = memory + plan->slots[i].offset;
    for (int i = 0; i < group->steps.count; i++) {
        const ep_step *step = &group->steps.at[i];
        if (ep_turns(group, plan)[i].time != i)
            continue;
        ep_command command;
        lw_error error;
        ep_describe_turn(group, plan, i, &command);
        if (lw_execute(context, &command.block, command.bytes, &error) != LW_OK)
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: %s", ep_name_of_turn(group, plan, i), error.message);
        if (step->kind == EP_DYNAMIC_QUANTIZE) {
            *(float *)plan->slots[step->y.scale_value].data = command.pairs[0].scale;
            *(uint8_t *)plan->slots[step->y.zero_point_value].data = (uint8_t)command.pairs[0].zero_point;
        }
    }
    return NULL;
}

static OrtStatus *execute_in_memory(const ep_group *group, OrtKernelContext *kernel, lw_context *context,
                                    ep_plan *plan) {
    const uint64_t bytes = plan->arena_bytes + plan->scratch_bytes + EP_ALIGNMENT;
    OrtAllocator *allocator = NULL;
    void *memory = NULL;
    if (bytes != (size_t)bytes)
        return ep_no_memory();
    EP_TRY(ort->KernelContext_GetAllocator(kernel, group->memory, &allocator));
    OrtStatus *status = ort->AllocatorAlloc(allocator, (size_t)bytes, &memory);
    if (!status)
        status = memory ? execute(group, context, plan, memory) : ep_no_memory();
    if (memory)
        allocator->Free(allocator, memory);
    ort->ReleaseAllocator(allocator);
    return status;
}

OrtStatus *ep_run(ep_group *group, OrtKernelContext *kernel) {
    lw_context context = LW_CONTEXT_INIT;
    context.parallel_for = parallel_for;
    context.parallel_user = kernel;
    context.threads = group->threads;
    ep_plan *plan = calloc(1, ep_plan_bytes(group));
    if (!plan)
        return ep_no_memory();
    OrtStatus *status = prepare(group, kernel, &context, plan);
    if (!status)
        status = execute_in_memory(group, kernel, &context, plan);
    free(plan);
    return status;
}
