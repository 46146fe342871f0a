/* A model's layers repeat. Where commands are planned as they run, steps that differ only in their addresses
 * share one prepared command. Layers cannot, since a plan holds the address of its packed weights. */
#include "group.h"

#include <stdlib.h>

enum { MOST_SHARED = 8, PREPARED_BYTES = 6 << 10 };

typedef struct ep_twins {
    int count;
    const ep_step *firsts[MOST_SHARED];
    uint64_t prepared[MOST_SHARED][PREPARED_BYTES / sizeof(uint64_t)];
} ep_twins;

bool ep_clear_twins(ep_twins **twins) {
    *twins = *twins ? *twins : malloc(sizeof **twins);
    if (*twins)
        (*twins)->count = 0;
    return *twins != NULL;
}

static bool lie_alike(const ep_tensors *tensors, int first, int second) {
    if (first == NONE || second == NONE)
        return first == second;
    const ep_value *values = tensors->graph->values;
    const ep_layout *a = &tensors->layouts[first], *b = &tensors->layouts[second];
    return values[first].dtype == values[second].dtype &&
           values[first].channels_last == values[second].channels_last &&
           ep_same_shape(&tensors->shapes[first], &tensors->shapes[second]) && a->strided == b->strided &&
           (!a->strided ||
            !memcmp(a->strides, b->strides, (size_t)tensors->shapes[first].rank * sizeof *a->strides));
}

static bool are_twins(const ep_tensors *tensors, const ep_step *a, const ep_step *b) {
    if (a->type != b->type || a->function != b->function || a->values.count != b->values.count ||
        (a->type && (a->axis != b->axis ||
                     (a->type->detail_bytes && memcmp(a->detail, b->detail, a->type->detail_bytes) != 0))))
        return false;
    for (int i = 0; i < a->values.count; i++)
        if (!lie_alike(tensors, a->values.at[i], b->values.at[i]))
            return false;
    return true;
}

static const void *find_prepared(ep_twins *twins, const ep_tensors *tensors, const ep_step *step,
                                 const lw_context *context) {
    for (int i = 0; i < twins->count; i++)
        if (are_twins(tensors, twins->firsts[i], step))
            return twins->prepared[i];
    ep_tensors by_entry = *tensors;
    ep_command command;
    by_entry.data = by_entry.known = NULL;
    if (twins->count == MOST_SHARED || !ep_find_command(&by_entry, step, 0, &command) ||
        lw_prepare(context, &command.block, command.bytes, twins->prepared[twins->count], PREPARED_BYTES,
                   NULL) != LW_OK)
        return NULL;
    twins->firsts[twins->count] = step;
    return twins->prepared[twins->count++];
}

bool ep_run_as_twin(ep_twins *twins, const ep_tensors *tensors, const ep_step *step,
                    const lw_context *context) {
    if (step->type ? !step->type->has_twins : step->kind != EP_DYNAMIC_QUANTIZE)
        return false;
    const void *prepared = find_prepared(twins, tensors, step, context);
    void *buffers[EP_MOST_VALUES + 1];
    for (int i = 0; i < step->values.count; i++)
        buffers[i] = ep_data_at(tensors, step, i);
    buffers[step->values.count] = tensors->pairs;
    lw_context own = *context;
    own.scratch = NULL;
    own.scratch_bytes = 0;
    return prepared &&
           lw_run_prepared(&own, prepared, buffers, (size_t)step->values.count + 1, NULL) == LW_OK;
}
