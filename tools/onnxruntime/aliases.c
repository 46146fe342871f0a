/* Finds the steps that need no copy. A concatenation's part can be written straight to its place in the
 * result, and a move's result can be a view of its input. */
#include "group.h"
#include "view.h"

#include <stdlib.h>
#include <string.h>

typedef struct demands {
    bool dense;      /* It is read as weights or parameters. */
    bool contiguous; /* A step that reads it is slow unless its innermost axis is the usual one. */
    bool joined;     /* It lies in a tensor whose other parts may still be written. */
} demands;

static void list_demands(const ep_group *group, const ep_binding *binding, demands *all) {
    for (const ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        if (binding->steps[step - group->steps.at].is_skipped)
            continue;
        const bool takes_any = step->kind == EP_MOVE || step->kind == EP_CONVERT || step->kind == EP_CONCAT ||
                               step->kind == EP_SOFTMAX;
        const ep_values *values = &step->values;
        for (int i = 0; i < (step->type ? values->count : values->first_result); i++)
            if (values->at[i] != NONE) {
                all[values->at[i]].dense |= !ep_may_be_strided(step, i);
                all[values->at[i]].contiguous |= !takes_any && !(step->any_strides >> i & 1);
            }
    }
}

static int innermost_axis(const ep_view *view) {
    for (int i = 0; i < view->shape.rank; i++)
        if (view->shape.sizes[i] > 1 && view->strides[i] == (int64_t)ep_dtype_bytes(view->dtype))
            return i;
    return NONE;
}

/* Whether the view has gaps after runs of elements that would leave most of a vector empty. */
static bool has_short_runs(const ep_view *view) {
    enum { SHORTEST_RUN = 16 };
    const int64_t width = (int64_t)ep_dtype_bytes(view->dtype);
    int64_t run = 1;
    for (int i = 0; i < view->shape.rank * view->shape.rank; i++)
        if (view->strides[i % view->shape.rank] == run * width)
            run *= view->shape.sizes[i % view->shape.rank];
    return run < SHORTEST_RUN && run < ep_element_count(&view->shape);
}

static bool has_same_strides(const ep_view *view, const ep_view *own) {
    for (int i = 0; i < view->shape.rank; i++)
        if (view->shape.sizes[i] != 1 && view->strides[i] != own->strides[i])
            return false;
    return true;
}

/* Whether the view can stand for a value that would otherwise be laid out as `own`. */
static bool can_stand_for(const ep_view *view, const ep_view *own, demands wanted) {
    const int last = view->shape.rank - 1;
    if (view->shape.rank > LW_MAX_RANK || has_same_strides(view, own))
        return view->shape.rank <= LW_MAX_RANK;
    for (int i = 0; i <= last; i++)
        if (view->strides[i] < 0 || (view->strides[i] == 0 && view->shape.sizes[i] > 1 && wanted.contiguous))
            return false;
    return !wanted.dense &&
           (!wanted.contiguous || (innermost_axis(view) == innermost_axis(own) && !has_short_runs(view)));
}

static void lay_out(ep_binding *binding, int value, const ep_view *view, int within, int64_t offset) {
    const ep_layout outer = binding->layouts[within];
    ep_layout *layout = &binding->layouts[value];
    *layout = (ep_layout){outer.base, true, outer.offset + offset, {0}};
    memcpy(layout->strides, view->strides, (size_t)view->shape.rank * sizeof *view->strides);
}

static bool keeps_bytes(const ep_graph *graph, const ep_step *step) {
    if (step->kind == EP_MOVE)
        return step->function <= EP_COPY && graph->values[step->y.value].is_output &&
               (step->function == EP_COPY || !graph->values[step->a.value].channels_last);
    return step->kind == EP_CONCAT && ep_has_one_fixed_pair(&step->a) && ep_has_one_fixed_pair(&step->y) &&
           step->a.scale == step->y.scale && step->a.zero_point == step->y.zero_point &&
           graph->values[step->a.value].dtype == graph->values[step->y.value].dtype;
}

/* From the last step back, so that a result has its own place before its parts get theirs. */
static void join_parts(const ep_group *group, const ep_tensors *tensors, ep_binding *binding, demands *all) {
    for (int i = group->steps.count - 1; i >= 0; i--) {
        const ep_step *step = &group->steps.at[i];
        const int part = step->a.value;
        if (binding->steps[i].is_skipped || !keeps_bytes(&group->graph, step) ||
            !ep_is_internal(group, part) || all[part].joined)
            continue;
        ep_view own, place;
        ep_set_view(&own, tensors, part);
        ep_set_view(&place, tensors, step->y.value);
        const int axis = step->kind == EP_CONCAT ? ep_resolve_axis(step->axis, own.shape.rank) : NONE;
        if (step->kind == EP_CONCAT)
            ep_copy_shape(&place.shape, &own.shape);
        if ((step->kind == EP_MOVE && !ep_reshape_view(&place, &own.shape)) ||
            !can_stand_for(&place, &own, (demands){all[part].dense, .contiguous = true}))
            continue;
        lay_out(binding, part, &place, step->y.value,
                axis == NONE ? 0 : binding->steps[i].start * place.strides[axis]);
        all[part].joined = true;
        binding->steps[i].is_skipped = true;
    }
}

static void view_input(const ep_group *group, const ep_tensors *tensors, ep_binding *binding,
                       const demands *all, int index) {
    const ep_step *step = &group->steps.at[index];
    const int result = step->y.value;
    if (!ep_is_internal(group, result) || all[result].joined || all[step->a.value].joined)
        return;
    ep_view own, view;
    ep_set_view(&own, tensors, result);
    ep_set_view(&view, tensors, step->a.value);
    int64_t offset = 0;
    ep_shape shape;
    ep_select(tensors, step, &view, &offset, &shape);
    if (!ep_reshape_view(&view, &shape) || !can_stand_for(&view, &own, all[result]))
        return;
    lay_out(binding, result, &view, step->a.value, offset);
    binding->steps[index].is_skipped = true;
}

OrtStatus *ep_find_aliases(const ep_group *group, const ep_tensors *tensors, ep_binding *binding) {
    demands *all = calloc((size_t)group->graph.value_count + 1, sizeof *all);
    if (!all)
        return ep_no_memory();
    list_demands(group, binding, all);
    join_parts(group, tensors, binding, all);
    for (int i = 0; i < group->steps.count; i++)
        if (group->steps.at[i].kind == EP_MOVE && !binding->steps[i].is_skipped)
            view_input(group, tensors, binding, all, i);
    free(all);
    return NULL;
}
