/* The first part of binding: the shapes of all values, and the integers that follow from shapes. Those are
 * worked out by the steps that would otherwise run, and the binding keeps them. */
#include "general.h"
#include "group.h"

#include <stdlib.h>

typedef struct ep_pool {
    struct ep_pool *next;
    size_t used, room; /* In entries. */
    int64_t entries[];
} ep_pool;

void ep_free_pool(ep_pool *pool) {
    while (pool) {
        ep_pool *next = pool->next;
        free(pool);
        pool = next;
    }
}

/* Room for so many elements of any dtype, or NULL. */
static int64_t *take(ep_binding *binding, size_t count) {
    enum { USUAL_ROOM = 500 };
    if (!binding->pool || binding->pool->room - binding->pool->used < count) {
        const size_t room = count > USUAL_ROOM ? count : USUAL_ROOM;
        ep_pool *added = malloc(sizeof *added + room * sizeof *added->entries);
        if (!added)
            return NULL;
        *added = (ep_pool){binding->pool, 0, room};
        binding->pool = added;
    }
    binding->pool->used += count;
    return binding->pool->entries + binding->pool->used - count;
}

static OrtStatus *list_contents(const ep_group *group, ep_binding *binding, int value) {
    const ep_value *found = &group->graph.values[value];
    const int64_t count = ep_element_count(&binding->shapes[value]);
    if (!found->is_list)
        return NULL;
    if (count > INT32_MAX)
        return ep_fail(ORT_INVALID_ARGUMENT, "a list of sizes has %lld entries", (long long)count);
    int64_t *entries = found->dtype == LW_INT64 ? binding->known[value] : take(binding, (size_t)count);
    for (int64_t i = 0; entries && found->dtype != LW_INT64 && i < count; i++)
        entries[i] = ep_index_at(found->dtype, binding->known[value], i);
    binding->contents[value] = (ep_list){entries, (int)count};
    return entries ? NULL : ep_no_memory();
}

OrtStatus *ep_know_input(const ep_group *group, ep_binding *binding, int value, const void *data) {
    const size_t count = (size_t)ep_element_count(&binding->shapes[value]);
    binding->known[value] = take(binding, count);
    if (!binding->known[value])
        return ep_no_memory();
    if (count)
        memcpy(binding->known[value], data, count * ep_dtype_bytes(group->graph.values[value].dtype));
    return list_contents(group, binding, value);
}

static OrtStatus *infer_step(const ep_tensors *tensors, const ep_step *step, const ep_values *values,
                             ep_shape *shapes, ep_bound_step *bound) {
    EP_TRY(ep_infer(tensors, step, shapes, &bound->start));
    bound->is_skipped = step->kind != EP_DYNAMIC_QUANTIZE;
    for (int i = values->first_result; i < values->count; i++) {
        const int64_t count = values->at[i] == NONE ? 0 : ep_element_count(&shapes[values->at[i]]);
        if (count < 0 || (uint64_t)count > SIZE_MAX / 32)
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: the result is too large", step->name);
        bound->is_skipped &= count == 0;
    }
    if (step->kind == EP_CONCAT)
        bound->is_skipped = ep_element_count(&shapes[step->a.value]) == 0;
    return NULL;
}

/* Runs the steps that make a value, of which this is the last. Only an output is made again by each run. */
static OrtStatus *fold(const ep_group *group, const lw_context *context, ep_binding *binding, int last,
                       int result) {
    const ep_tensors tensors = ep_tensors_of(group, binding, binding->known);
    const ep_step *steps = group->steps.at;
    binding->known[result] = take(binding, (size_t)ep_element_count(&binding->shapes[result]));
    if (!binding->known[result])
        return ep_no_memory();
    for (int i = steps[last].kind == EP_CONCAT ? last - steps[last].part : last; i <= last; i++) {
        ep_bound_step *bound = &binding->steps[i];
        if (!bound->is_skipped)
            EP_TRY(steps[i].type
                       ? steps[i].type->run(&tensors, &steps[i], &(lw_instruction_call){.context = context})
                       : ep_run_general(&tensors, context, &steps[i], bound->start));
        bound->is_skipped |= !group->graph.values[result].is_output;
    }
    return list_contents(group, binding, result);
}

OrtStatus *ep_know_constants(const ep_group *group, ep_binding *binding) {
    for (int i = 0; i < group->graph.value_count; i++)
        if (group->graph.values[i].constant) {
            ep_copy_shape(&binding->shapes[i], &group->graph.values[i].shape);
            binding->known[i] = group->constants[i];
            EP_TRY(list_contents(group, binding, i));
        }
    binding->constants_pool = binding->pool;
    binding->pool = NULL;
    return NULL;
}

OrtStatus *ep_infer_shapes(const ep_group *group, const lw_context *context, ep_binding *binding) {
    const ep_tensors tensors = ep_tensors_of(group, binding, NULL);
    for (int i = 0; i < group->steps.count; i++) {
        const ep_step *step = &group->steps.at[i];
        const int result = step->values.at[step->values.first_result];
        if (ep_is_shortcut(step))
            continue;
        EP_TRY(infer_step(&tensors, step, &step->values, binding->shapes, &binding->steps[i]));
        if (result != NONE && group->graph.values[result].is_folded &&
            (step->kind != EP_CONCAT || step->part + 1 == step->parts))
            EP_TRY(fold(group, context, binding, i, result));
    }
    return NULL;
}
