#include "fusions.h"
#include "block_steps.h"
#include "float_steps.h"

typedef struct use {
    ep_step *layer; /* It could apply a function to the value's elements, which nothing else has read. */
    int *result; /* Where the value is named by the step that makes it: that layer, or a reshape after it. */
    int readers; /* A shortcut that makes it counts as one, since the value must then stay. */
} use;

static bool takes_function(const ep_step *step) {
    return !step->function && (step->type == &ep_block_product_type || step->type == &ep_float_conv_type ||
                               step->type == &ep_float_product_type);
}

static ep_step *layer_behind(const ep_group *group, const use *all, int value) {
    return all[value].readers == 1 && ep_is_internal(group, value) ? all[value].layer : NULL;
}

/* Where a model's shapes are static, ONNX Runtime has put a Reshape after each product with a bias. */
OrtStatus *ep_fuse_functions(ep_group *group) {
    use *all = ep_allocate_passing(&group->graph, (size_t)group->graph.value_count, sizeof *all);
    ep_step *kept = group->steps.at, *const end = kept + group->steps.count;
    if (!all)
        return ep_no_memory();
    for (const ep_step *step = kept; step < end; step++) {
        const ep_values values = ep_list_values(step);
        for (int i = 0; i < (ep_is_shortcut(step) ? values.count : values.first_result); i++)
            if (values.at[i] != NONE)
                all[values.at[i]].readers++;
    }
    for (const ep_step *step = kept; step < end; step++) {
        ep_step *layer =
            step->type == &ep_function_type ? layer_behind(group, all, step->values.at[0]) : NULL;
        if (layer && step->function <= LW_FUNCTION_GELU_TANH) {
            layer->function = step->function;
            *all[step->values.at[0]].result = step->values.at[1];
            continue;
        }
        *kept = *step;
        const bool reshapes = kept->kind == EP_MOVE && kept->function <= EP_UNSQUEEZE;
        if (reshapes || takes_function(kept)) {
            int *result = reshapes ? &kept->y.value : &kept->values.at[kept->values.first_result];
            all[*result].layer = reshapes ? layer_behind(group, all, kept->a.value) : kept;
            all[*result].result = result;
        }
        kept++;
    }
    group->steps.count = (int)(kept - group->steps.at);
    return NULL;
}
