/* One run of a group. All that it writes is its own: a table of addresses, and memory from the session's
 * allocator. */
#include "float_mode.h"
#include "group.h"
#include "nested.h"
#include "terminate.h"

#include <stdlib.h>
#include <string.h>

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
    ep_terminate_flag *terminate;
    ep_binding *binding;
    uint64_t key; /* A hash of the inputs' shapes. */
    feed *feeds;
    void **data;        /* For each value: where it lies, from the first step that needs to know. */
    void **ends;        /* The same for the inputs, and then the outputs. */
    OrtStatus *failure; /* Of a step. */
} run;

/* Tasks go to the session's own pool, so its options bound the threads. */
static void parallel_for(void *kernel, lw_task_fn task, void *argument, size_t count) {
    if (ep_succeeds(ort->KernelContext_ParallelFor(kernel, task, count, 0, argument)))
        return;
    /* Some tasks may have run already. That does no harm: each claims its work, and a second call finds none.
     */
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

/* Where one initializer is withheld, the group's constants are among its inputs too, and are not read there.
 */
static bool is_fed(const ep_group *group, size_t input) {
    return !group->graph.values[group->inputs[input]].constant;
}

static OrtStatus *read_input(run *self, size_t index) {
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
    const ep_value *found = &self->group->graph.values[value];
    for (size_t i = 0; found->is_sizes && i < input->bytes; i++)
        self->key = self->key * 1000003 + ((const uint8_t *)data)[i];
    if (input->rank > EP_MAX_RANK)
        return ep_fail(ORT_INVALID_ARGUMENT, "an input has %zu axes, but at most %d are supported",
                       input->rank, EP_MAX_RANK);
    for (size_t i = 0; !found->is_loose && i < input->rank; i++)
        self->key = self->key * 1000003 + (uint64_t)input->sizes[i];
    self->ends[index] = self->data[value] = (void *)data;
    return NULL;
}

static bool suits(const run *self, const ep_binding *binding) {
    for (size_t i = 0; binding && i < self->group->input_count; i++) {
        const int value = self->group->inputs[i];
        const ep_shape *shape = &binding->shapes[value];
        const feed *input = &self->feeds[i];
        if (!is_fed(self->group, i) || self->group->graph.values[value].is_loose)
            continue;
        if ((size_t)shape->rank != input->rank ||
            (input->rank && memcmp(shape->sizes, input->sizes, input->rank * sizeof(int64_t)) != 0))
            return false;
        if (binding->known[value] && input->bytes &&
            memcmp(binding->known[value], self->data[value], input->bytes) != 0)
            return false;
    }
    return binding != NULL;
}

static void recall_binding(run *self) {
    ep_group *group = self->group;
    pthread_mutex_lock(&group->lock);
    for (int i = 0; i < EP_KEPT_BINDINGS && !self->binding; i++)
        if (group->keys[i] == self->key && suits(self, group->bindings[i])) {
            self->binding = group->bindings[i];
            atomic_fetch_add(&self->binding->users, 1);
        }
    pthread_mutex_unlock(&group->lock);
}

/* Once every place is taken, a binding is kept only if its shapes have come a second time. Shapes that never
 * come again, as when text is generated, then evict nothing. They all pass through one binding. */
static bool is_worth_keeping(run *self) {
    ep_group *group = self->group;
    pthread_mutex_lock(&group->lock);
    bool keeps = !group->bindings[group->next_binding % EP_KEPT_BINDINGS];
    for (int i = 0; i < EP_KEPT_BINDINGS; i++)
        keeps |= group->passed_keys[i] == self->key;
    if (!keeps) {
        group->passed_keys[group->next_passed++ % EP_KEPT_BINDINGS] = self->key;
        self->binding = group->passing;
        group->passing = NULL;
    }
    pthread_mutex_unlock(&group->lock);
    return keeps;
}

static void keep_binding(const run *self) {
    ep_group *group = self->group;
    pthread_mutex_lock(&group->lock);
    const unsigned place = group->next_binding++ % EP_KEPT_BINDINGS;
    atomic_fetch_add(&self->binding->users, 1);
    ep_release_binding(group->bindings[place]);
    group->bindings[place] = self->binding;
    group->keys[place] = self->key;
    pthread_mutex_unlock(&group->lock);
}

static void leave_binding(const run *self, bool has_failed) {
    ep_group *group = self->group;
    ep_binding *unused = self->binding;
    if (unused && unused->is_passing && !has_failed) {
        pthread_mutex_lock(&group->lock);
        unused = group->passing;
        group->passing = self->binding;
        pthread_mutex_unlock(&group->lock);
    }
    ep_release_binding(unused);
}

/* Every run that makes a binding passes here first, so none sees the steps change. */
static OrtStatus *pack_withheld_weights(const run *self) {
    ep_group *group = self->group;
    const ep_tensors tensors = {&group->graph, self->binding->shapes, .data = self->data};
    pthread_mutex_lock(&group->lock);
    OrtStatus *status = group->has_run ? NULL : ep_pack_weights(&group, 1, &tensors, &group->packed_late);
    group->has_run = true;
    pthread_mutex_unlock(&group->lock);
    return status;
}

static void read_shape(const feed *input, ep_shape *shape) {
    for (shape->rank = 0; (size_t)shape->rank < input->rank; shape->rank++)
        shape->sizes[shape->rank] = input->sizes[shape->rank];
}

static OrtStatus *make_binding(run *self) {
    ep_group *group = self->group;
    const OrtLogger *logger = NULL;
    EP_TRY(ort->KernelContext_GetLogger(self->kernel, &logger));
    logger = ep_is_logging(logger) ? logger : NULL;
    const bool keeps = is_worth_keeping(self);
    if (self->binding)
        ep_clear_binding(group, self->binding);
    else
        EP_TRY(ep_new_binding(group, &self->binding));
    self->binding->is_passing = !keeps;
    for (size_t i = 0; i < group->input_count; i++) {
        if (is_fed(group, i) && !group->graph.values[group->inputs[i]].is_loose)
            read_shape(&self->feeds[i], &self->binding->shapes[group->inputs[i]]);
        if (is_fed(group, i) && group->graph.values[group->inputs[i]].is_sizes)
            EP_TRY(ep_know_input(group, self->binding, group->inputs[i], self->data[group->inputs[i]]));
    }
    EP_TRY(pack_withheld_weights(self));
    EP_TRY(ep_complete_binding(group, &self->context, logger, self->binding));
    if (keeps)
        keep_binding(self);
    return NULL;
}

/* A caller may bind one buffer as an input and an output. The input is then copied, unless it is `kept`. */
static OrtStatus *get_output(const run *self, size_t index, const ep_shape *shape, int kept) {
    const ep_group *group = self->group;
    OrtValue *tensor = NULL;
    size_t bytes = 0;
    void **end = &self->ends[group->input_count + index];
    EP_TRY(ort->KernelContext_GetOutput(self->kernel, index, shape->sizes, (size_t)shape->rank, &tensor));
    EP_TRY(ort->GetTensorMutableData(tensor, end));
    EP_TRY(ort->GetTensorSizeInBytes(tensor, &bytes));
    self->data[group->outputs[index]] = *end;
    for (size_t i = 0; bytes && i < group->input_count; i++) {
        feed *input = &self->feeds[i];
        const uintptr_t start = (uintptr_t)self->ends[i], output = (uintptr_t)*end;
        if (!input->bytes || start >= output + bytes || output >= start + input->bytes ||
            (group->inputs[i] == kept && start == output && input->bytes == bytes))
            continue;
        input->copy = malloc(input->bytes);
        if (!input->copy)
            return ep_no_memory();
        self->ends[i] = self->data[group->inputs[i]] = memcpy(input->copy, self->ends[i], input->bytes);
    }
    return NULL;
}

static OrtStatus *find_ends(run *self) {
    const ep_group *group = self->group;
    for (size_t i = 0; i < group->input_count; i++)
        if (is_fed(group, i))
            EP_TRY(read_input(self, i));
    recall_binding(self);
    if (!self->binding)
        EP_TRY(make_binding(self));
    for (size_t i = 0; i < group->output_count; i++)
        if (!group->graph.values[group->outputs[i]].is_loose)
            EP_TRY(get_output(self, i, &self->binding->shapes[group->outputs[i]], NONE));
    return NULL;
}

/* Sets the addresses of a step's values. Those of loose ones are set already. */
static void place_values(const run *self, const ep_step *step, const lw_instruction_call *call) {
    const ep_group *group = self->group;
    const ep_values *values = &step->values;
    for (int i = 0; i < values->count; i++) {
        if (values->at[i] == NONE || (step->loose >> i & 1 && group->graph.values[values->at[i]].is_loose))
            continue;
        const ep_layout *layout = &self->binding->layouts[values->at[i]];
        const uint32_t buffer = group->buffers[layout->base];
        uint8_t *base = buffer < group->input_count ? self->ends[buffer]
                        : call->buffers[i]          ? call->buffers[i]
                                                    : self->binding->known[layout->base];
        self->data[values->at[i]] = base ? base + layout->offset : NULL;
    }
}

ep_view ep_loose_view(const ep_step *step, const lw_instruction_call *call, int entry) {
    const run *self = call->user;
    const int value = step->values.at[entry];
    const ep_value *found = &self->group->graph.values[value];
    ep_shape shape;
    if (found->is_loose)
        read_shape(&self->feeds[self->group->buffers[value]], &shape);
    return ep_dense_view(found->dtype, self->data[value],
                         found->is_loose ? &shape : &self->binding->shapes[value]);
}

OrtStatus *ep_make_result(const ep_step *step, const lw_instruction_call *call, int entry, int partner,
                          const ep_shape *shape, void **data) {
    const run *self = call->user;
    const ep_group *group = self->group;
    const ep_value *values = group->graph.values;
    const int value = step->values.at[entry], other = step->values.at[partner];
    if (value != NONE && values[value].is_loose && values[value].is_output) {
        const bool stays = other != NONE && values[other].is_loose && values[other].readers == 1;
        EP_TRY(get_output(self, group->buffers[value] - group->input_count, shape, stays ? other : NONE));
        place_values(self, step, call);
    }
    *data = value == NONE ? NULL : self->data[value];
    return NULL;
}

static const ep_step *step_at(const run *self, int instruction) {
    const int last = self->binding->order_count - 1;
    return &self->group->steps.at[self->binding->order[instruction < last ? instruction : last]];
}

/* A model's weights push all else out of the cache between runs. This fetches the next step's values, and the
 * step after it, while this one runs. */
static void prefetch_after(const run *self, int index) {
    enum { LINE = 64 };
    const ep_values *values = &step_at(self, index + 1)->values;
    const char *later = (const char *)step_at(self, index + 2);
    for (size_t i = 0; i < sizeof(ep_step); i += LINE)
        __builtin_prefetch(later + i, 0, 2);
    for (const int *value = values->at; value < values->at + values->count; value++)
        if (*value != NONE) {
            __builtin_prefetch(&self->group->graph.values[*value].dtype, 0, 2);
            __builtin_prefetch(&self->binding->shapes[*value], 0, 2);
            __builtin_prefetch(&self->binding->layouts[*value], 0, 2);
        }
}

static OrtStatus *run_step(const run *self, const lw_instruction_call *call) {
    const int index = self->binding->order[call->index];
    const ep_step *step = &self->group->steps.at[index];
    ep_tensors tensors = ep_tensors_of(self->group, self->binding, self->data);
    tensors.pairs = call->buffers[step->values.count];
    prefetch_after(self, (int)call->index);
    place_values(self, step, call);
    return ep_perform(&tensors, step, &self->binding->steps[index], self->binding->twins, call);
}

lw_status ep_run_step(const lw_instruction_call *call) {
    run *self = call->user;
    self->failure = run_step(self, call);
    return self->failure ? LW_INVALID : LW_OK;
}

/* The words are ONNX Runtime's own, which programs look for. */
lw_status ep_check_terminate(const lw_instruction_call *call) {
    run *self = call->user;
    if (!(self->terminate ? *self->terminate : ep_are_all_terminated(self->group->session->runs)))
        return LW_OK;
    self->failure = ep_fail(ORT_FAIL, "Exiting due to terminate flag being set to true.");
    return LW_INVALID;
}

static OrtStatus *run_schedule(run *self, void *scratch) {
    const ep_group *group = self->group;
    const size_t count = group->input_count + group->output_count;
    lw_error error;
    self->context.scratch = scratch;
    self->context.scratch_bytes = (size_t)self->binding->scratch_bytes;
    if (lw_run_schedule(&self->context, self->binding->schedule, self->ends, count, self, &error) == LW_OK)
        return NULL;
    return self->failure ? self->failure : ep_fail(ORT_EP_FAIL, "%s", error.message);
}

static OrtStatus *run_with_scratch(run *self) {
    const uint64_t bytes = self->binding->scratch_bytes;
    OrtAllocator *allocator = NULL;
    void *memory = NULL;
    if (bytes != (size_t)bytes)
        return ep_no_memory();
    EP_TRY(ort->KernelContext_GetAllocator(self->kernel, self->group->session->memory, &allocator));
    OrtStatus *status = ort->AllocatorAlloc(allocator, (size_t)bytes, &memory);
    if (!status)
        status = memory ? run_schedule(self, memory) : ep_no_memory();
    if (memory)
        allocator->Free(allocator, memory);
    ort->ReleaseAllocator(allocator);
    return status;
}

OrtStatus *ep_run(ep_group *group, OrtKernelContext *kernel) {
    if (group->nested)
        return ep_run_nested(&group->graph, group->nested, group->inputs, group->input_count,
                             group->output_count, kernel);
    run self = {group, kernel, .context = LW_CONTEXT_INIT,
                .terminate = ep_find_terminate(group->session->runs)};
    self.context.parallel_for = parallel_for;
    self.context.parallel_user = kernel;
    self.context.threads = group->session->threads;
    const size_t values = (size_t)group->graph.value_count, ends = group->input_count + group->output_count;
    self.feeds = calloc(1, group->input_count * sizeof(feed) + (values + ends) * sizeof(void *));
    if (!self.feeds)
        return ep_no_memory();
    self.data = (void **)(self.feeds + group->input_count);
    self.ends = self.data + values;
    ep_float_mode mode;
    ep_reset_float_mode(&mode);
    OrtStatus *status = find_ends(&self);
    if (!status)
        status = run_with_scratch(&self);
    ep_restore_float_mode(&mode);
    for (size_t i = 0; i < group->input_count; i++)
        free(self.feeds[i].copy);
    leave_binding(&self, status != NULL);
    free(self.feeds);
    return status;
}
