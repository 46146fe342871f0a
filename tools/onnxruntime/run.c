/* One run of a group. All that it writes is its own: a table of addresses, and memory from the session's
 * allocator. */
#include "general.h"
#include "group.h"
#include "loops.h"
#include "nested.h"

#include <stdlib.h>
#include <string.h>

/* The scale that DYNAMIC_QUANTIZE gives in place of an infinite one. */
#define CAPPED_SCALE 0x1p122F

/* An input of the group. */
typedef struct feed {
    const int64_t *sizes;
    size_t rank, bytes;
    void *copy; /* Of an input that an output would overwrite. */
} feed;

typedef struct run {
    ep_group *group;
    OrtKernelContext *kernel;
    lw_context context;
    ep_plan *plan;
    feed *feeds;
    void **data; /* For each value. */
} run;

/* Tasks go to the session's own pool, so its options bound the threads. */
static void parallel_for(void *kernel, lw_task_fn task, void *argument, size_t count) {
    if (ep_succeeds(ort->KernelContext_ParallelFor(kernel, task, count, 0, argument)))
        return;
    /* Tasks claim their work, so one that runs again finds none. */
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

/* Where one initializer is withheld, the group's constants are among its inputs too, and are not read there.
 */
static bool is_fed(const ep_group *group, size_t input) {
    return !group->graph.values[group->inputs[input]].constant;
}

static OrtStatus *read_input(const run *self, size_t index) {
    const int value = self->group->inputs[index];
    feed *input = &self->feeds[index];
    const OrtValue *tensor = NULL;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    const void *data = NULL;
    EP_TRY(ort->KernelContext_GetInput(self->kernel, index, &tensor));
    EP_TRY(ort->GetTensorElementTypeAndShapeDataReference(tensor, &type, &input->sizes, &input->rank));
    EP_TRY(ort->GetTensorSizeInBytes(tensor, &input->bytes));
    EP_TRY(ort->GetTensorData(tensor, &data));
    if (type != ep_onnx_type(self->group->graph.values[value].dtype) &&
        !(self->group->in_floats && type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT))
        return ep_fail(ORT_INVALID_ARGUMENT, "an input has ONNX's type %d, which the model does not declare",
                       (int)type);
    if (self->group->graph.values[value].is_sizes) {
        input->sizes = data;
        input->rank = input->bytes / sizeof(int64_t);
    }
    if (input->rank > EP_MAX_RANK)
        return ep_fail(ORT_INVALID_ARGUMENT, "an input has %zu axes, but at most %d are supported",
                       input->rank, EP_MAX_RANK);
    self->data[value] = (void *)data;
    return NULL;
}

static bool suits(const run *self, const ep_plan *plan) {
    for (size_t i = 0; plan && i < self->group->input_count; i++) {
        const ep_shape *shape = &plan->shapes[self->group->inputs[i]];
        const feed *input = &self->feeds[i];
        if (is_fed(self->group, i) &&
            ((size_t)shape->rank != input->rank ||
             (input->rank && memcmp(shape->sizes, input->sizes, input->rank * sizeof(int64_t)) != 0)))
            return false;
    }
    return plan != NULL;
}

static void recall_plan(run *self) {
    ep_group *group = self->group;
    pthread_mutex_lock(&group->lock);
    for (int i = 0; i < EP_KEPT_PLANS && !self->plan; i++)
        if (suits(self, group->plans[i])) {
            self->plan = group->plans[i];
            atomic_fetch_add(&self->plan->users, 1);
        }
    pthread_mutex_unlock(&group->lock);
}

/* It takes the place of the oldest. */
static void keep_plan(ep_group *group, ep_plan *plan) {
    atomic_fetch_add(&plan->users, 1);
    pthread_mutex_lock(&group->lock);
    ep_plan **kept = &group->plans[group->next_plan++ % EP_KEPT_PLANS];
    ep_release_plan(*kept);
    *kept = plan;
    pthread_mutex_unlock(&group->lock);
}

/* Every run that makes a plan passes here first, so none sees the steps change. */
static OrtStatus *pack_withheld_weights(const run *self) {
    ep_group *group = self->group;
    const ep_frame frame = {&group->graph, self->plan->shapes, self->data, NULL, NULL};
    pthread_mutex_lock(&group->lock);
    OrtStatus *status = group->has_run ? NULL : ep_pack_weights(&group, 1, &frame, &group->packed_late);
    group->has_run = true;
    pthread_mutex_unlock(&group->lock);
    return status;
}

static OrtStatus *make_plan(run *self) {
    ep_group *group = self->group;
    const OrtLogger *logger = NULL;
    self->plan = ep_new_plan(group);
    if (!self->plan)
        return ep_no_memory();
    for (size_t i = 0; i < group->input_count; i++) {
        ep_shape *shape = &self->plan->shapes[group->inputs[i]];
        for (shape->rank = 0; (size_t)shape->rank < self->feeds[i].rank; shape->rank++)
            shape->sizes[shape->rank] = self->feeds[i].sizes[shape->rank];
    }
    EP_TRY(pack_withheld_weights(self));
    EP_TRY(ort->KernelContext_GetLogger(self->kernel, &logger));
    EP_TRY(ep_complete_plan(group, &self->context, logger, self->plan));
    keep_plan(group, self->plan);
    return NULL;
}

/* A caller may bind one buffer as an input and an output. */
static OrtStatus *save_inputs_from(const run *self, uintptr_t output, size_t bytes) {
    for (size_t i = 0; bytes && i < self->group->input_count; i++) {
        feed *input = &self->feeds[i];
        void **data = &self->data[self->group->inputs[i]];
        if (!input->bytes || (uintptr_t)*data >= output + bytes || output >= (uintptr_t)*data + input->bytes)
            continue;
        input->copy = malloc(input->bytes);
        if (!input->copy)
            return ep_no_memory();
        *data = memcpy(input->copy, *data, input->bytes);
    }
    return NULL;
}

static OrtStatus *prepare(run *self) {
    const ep_group *group = self->group;
    memcpy((void *)self->data, (void *)group->constants, (size_t)group->graph.value_count * sizeof(void *));
    for (size_t i = 0; i < group->input_count; i++)
        if (is_fed(group, i))
            EP_TRY(read_input(self, i));
    recall_plan(self);
    if (!self->plan)
        EP_TRY(make_plan(self));
    for (size_t i = 0; i < group->output_count; i++) {
        const int value = group->outputs[i];
        const ep_shape *shape = &self->plan->shapes[value];
        OrtValue *tensor = NULL;
        size_t bytes = 0;
        EP_TRY(ort->KernelContext_GetOutput(self->kernel, i, shape->sizes, (size_t)shape->rank, &tensor));
        EP_TRY(ort->GetTensorMutableData(tensor, &self->data[value]));
        EP_TRY(ort->GetTensorSizeInBytes(tensor, &bytes));
        EP_TRY(save_inputs_from(self, (uintptr_t)self->data[value], bytes));
    }
    return NULL;
}

static OrtStatus *take_turn(const run *self, const ep_frame *frame, int index) {
    const ep_step *step = &self->group->steps.at[index];
    const ep_turn *turn = &self->plan->turns[index];
    if (turn->way == EP_BY_LOOP)
        return (step->kind == EP_LOOKUP    ? ep_run_lookup
                : step->kind == EP_FLOATS  ? ep_run_floats
                : step->kind == EP_SOFTMAX ? ep_run_softmax
                                           : ep_run_resample)(frame, &self->context, step);
    if (turn->way == EP_BY_COMMAND && !ep_is_lopsided_sum(frame, step)) {
        ep_command command;
        lw_error error;
        ep_describe_turn(self->group, self->plan, frame, index, &command);
        const lw_status status = lw_execute(&self->context, &command.block, command.bytes, &error);
        if (status != LW_OK && turn->layer != NONE)
            return ep_fail(ORT_EP_FAIL, "%s: %s", ep_name_of_turn(self->group, self->plan, index),
                           error.message);
        if (status == LW_OK && step->kind != EP_DYNAMIC_QUANTIZE)
            return NULL;
        if (status == LW_OK && command.pairs[0].scale != CAPPED_SCALE) {
            *(float *)self->data[step->y.scale_value] = command.pairs[0].scale;
            *(uint8_t *)self->data[step->y.zero_point_value] = (uint8_t)command.pairs[0].zero_point;
            return NULL;
        }
    }
    return turn->way == EP_NOT_AT_ALL ? NULL : ep_run_general(frame, &self->context, step, turn->start);
}

static OrtStatus *execute(run *self, uint8_t *memory) {
    const ep_plan *plan = self->plan;
    uint8_t *room = memory + -(uintptr_t)memory % EP_ALIGNMENT, *arena = room + plan->room_bytes;
    const ep_frame frame = {&self->group->graph, plan->shapes, self->data, room, plan->layouts};
    self->context.scratch = arena + plan->arena_bytes;
    self->context.scratch_bytes = (size_t)plan->scratch_bytes;
    for (size_t i = 0; i < plan->place_count; i++)
        self->data[plan->places[i].value] = arena + plan->places[i].offset;
    for (int i = 0; i < self->group->graph.value_count; i++)
        if (plan->layouts[i].base != i)
            self->data[i] = (uint8_t *)self->data[plan->layouts[i].base] + plan->layouts[i].offset;
    for (int i = 0; i < self->group->steps.count; i++)
        EP_TRY(take_turn(self, &frame, i));
    return NULL;
}

static OrtStatus *execute_in_memory(run *self) {
    const ep_plan *plan = self->plan;
    const uint64_t bytes = plan->room_bytes + plan->arena_bytes + plan->scratch_bytes + EP_ALIGNMENT;
    OrtAllocator *allocator = NULL;
    void *memory = NULL;
    if (bytes != (size_t)bytes)
        return ep_no_memory();
    EP_TRY(ort->KernelContext_GetAllocator(self->kernel, self->group->session->memory, &allocator));
    OrtStatus *status = ort->AllocatorAlloc(allocator, (size_t)bytes, &memory);
    if (!status)
        status = memory ? execute(self, memory) : ep_no_memory();
    if (memory)
        allocator->Free(allocator, memory);
    ort->ReleaseAllocator(allocator);
    return status;
}

OrtStatus *ep_run(ep_group *group, OrtKernelContext *kernel) {
    if (group->nested)
        return ep_run_nested(&group->graph, group->nested, group->inputs, group->input_count,
                             group->output_count, kernel);
    run self = {group, kernel, .context = LW_CONTEXT_INIT};
    self.context.parallel_for = parallel_for;
    self.context.parallel_user = kernel;
    self.context.threads = group->session->threads;
    self.feeds =
        calloc(1, group->input_count * sizeof(feed) + (size_t)group->graph.value_count * sizeof(void *));
    if (!self.feeds)
        return ep_no_memory();
    self.data = (void **)(self.feeds + group->input_count);
    OrtStatus *status = prepare(&self);
    if (!status)
        status = execute_in_memory(&self);
    for (size_t i = 0; i < group->input_count; i++)
        free(self.feeds[i].copy);
    ep_release_plan(self.plan);
    free(self.feeds);
    return status;
}
