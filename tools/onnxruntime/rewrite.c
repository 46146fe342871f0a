/* What is done to a group's steps before any shape is known: chains of tables become one, and each value gets
 * its order in memory. */
#include "elementwise.h"
#include "float_steps.h"
#include "fusions.h"
#include "general.h"

#include <stdlib.h>

typedef struct facts {
    int root;    /* The value that this one is a function of, element by element; or itself. */
    int writer;  /* 1 + the step that makes it, or 0. */
    int readers; /* As an input of a step. */
    int twin;    /* 1 + the value that holds it channels-last inside the group, or 0. */
    bool needed; /* It must be stored, whatever becomes of the tables. */
    bool pinned; /* It keeps ONNX's order, as weights and parameters must. */
    bool wants_channels_last;
} facts;

static bool is_number(const ep_graph *graph, int value) {
    return graph->values[value].constant && ep_element_count(&graph->values[value].shape) == 1;
}

/* The one value that the step's result is a function of, or NONE. `roots` has those of its inputs. */
static int common_root(const ep_graph *graph, const ep_step *step, const int roots[2]) {
    if (step->kind == EP_TABLE)
        return roots[0];
    if (step->kind != EP_BINARY || !ep_has_one_fixed_pair(&step->a) || !ep_has_one_fixed_pair(&step->b) ||
        !ep_has_one_fixed_pair(&step->y))
        return NONE;
    return is_number(graph, step->a.value)                           ? roots[1]
           : is_number(graph, step->b.value) || roots[0] == roots[1] ? roots[0]
                                                                     : NONE;
}

static void find_needed(const ep_group *group, facts *all) {
    for (const ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        const int roots[] = {step->a.value == NONE ? NONE : all[step->a.value].root,
                             step->b.value == NONE ? NONE : all[step->b.value].root};
        const int root = common_root(&group->graph, step, roots);
        const ep_values values = ep_list_values(step);
        if (root != NONE)
            all[step->y.value].root = root;
        for (int i = 0; root == NONE && i < values.first_result; i++)
            if (values.at[i] != NONE)
                all[values.at[i]].needed = true;
    }
}

/* The table that makes the value, if a later one can take its place. */
static const ep_step *table_behind(const ep_group *group, const facts *all, int value) {
    if (value == NONE || all[value].needed || !all[value].writer)
        return NULL;
    const ep_step *step = &group->steps.at[all[value].writer - 1];
    return step->kind == EP_TABLE ? step : NULL;
}

static void fold_step(ep_group *group, const facts *all, ep_step *step) {
    ep_graph *graph = &group->graph;
    const int inputs[] = {step->a.value, step->b.value};
    const ep_step *before[] = {table_behind(group, all, inputs[0]), table_behind(group, all, inputs[1])};
    const int roots[] = {before[0] ? before[0]->a.value : inputs[0],
                         before[1] ? before[1]->a.value : inputs[1]};
    const int root = common_root(graph, step, roots);
    if (root == NONE || (step->kind == EP_TABLE && !before[0]))
        return;
    uint8_t *tables = ep_allocate(graph, 2, LW_TABLE_BYTES);
    for (int lone = 0; tables && lone < 2; lone++) {
        uint8_t bytes[2][LW_TABLE_BYTES], *table = tables + (ptrdiff_t)lone * LW_TABLE_BYTES;
        for (int i = 0; i < 2 && inputs[i] != NONE; i++) {
            const ep_value *input = &graph->values[inputs[i]];
            const bool repeats = is_number(graph, inputs[i]);
            const int rank = repeats ? input->shape.rank : before[i] ? before[i]->least_rank : 0;
            step->least_rank = rank > step->least_rank ? rank : step->least_rank;
            for (int j = 0; j < LW_TABLE_BYTES; j++)
                bytes[i][j] = repeats     ? *(const uint8_t *)input->data
                              : before[i] ? ep_table(before[i], lone)[j]
                                          : (uint8_t)j;
        }
        if (step->kind == EP_BINARY)
            ep_combine_bytes(graph, step, lone || is_number(graph, inputs[0]), bytes[0], bytes[1], table);
        for (int j = 0; step->kind == EP_TABLE && j < LW_TABLE_BYTES; j++)
            table[j] = ep_table(step, lone)[bytes[0][j]];
    }
    step->kind = EP_TABLE;
    step->a = ep_bytes(root);
    step->b = ep_bytes(NONE);
    step->y = ep_bytes(step->y.value);
    step->table = tables;
    step->rows = 2;
}

/* Drops the tables that nothing reads any more, and counts the readers of the rest. */
static void drop_unread(ep_group *group, facts *all) {
    ep_steps *steps = &group->steps;
    ep_step *kept = steps->at + steps->count;
    for (int i = steps->count - 1; i >= 0; i--) {
        const ep_step *step = &steps->at[i];
        const int result = step->y.value;
        if (step->kind == EP_TABLE && !all[result].readers && !group->graph.values[result].is_output)
            continue;
        const ep_values values = ep_list_values(step);
        for (int j = 0; j < values.count; j++)
            if (values.at[j] != NONE) {
                all[values.at[j]].readers += j < values.first_result;
                all[values.at[j]].pinned |= step->type && !step->window.first_axis
                                                ? !(step->any_strides >> j & 1)
                                                : !ep_may_be_strided(step, j);
            }
        *--kept = *step;
    }
    steps->count -= (int)(kept - steps->at);
    steps->at = kept;
}

/* Whether the step is quickest with its result and inputs in one order. Declared shapes are only a hint. */
static bool keeps_order(const ep_graph *graph, const ep_step *step) {
    if (step->type)
        return step->type == &ep_elementwise || step->type == &ep_function_type ||
               step->type == &ep_gated_type;
    if (step->kind != EP_MOVE)
        return step->kind != EP_GEMM && !step->window.first_axis;
    const ep_shape *a = &graph->values[step->a.value].shape, *y = &graph->values[step->y.value].shape;
    if (step->function <= EP_UNFOLD_KEEPING)
        return a->rank > 2 && y->rank > 2 && a->sizes[1] == y->sizes[1];
    return step->function != EP_TRANSPOSE && step->function != EP_PICK;
}

/* The inputs and the result of such a step, and otherwise none. */
static ep_values ordered_values(const ep_graph *graph, const ep_step *step) {
    if (step->type == &ep_batch_norm_type)
        return (ep_values){2, 1, {step->values.at[0], step->values.at[step->values.first_result]}};
    if (!keeps_order(graph, step))
        return (ep_values){0};
    return step->type ? step->values : (ep_values){3, 2, {step->a.value, step->b.value, step->y.value}};
}

/* Floats at the group's edge are not copied, so all that is computed beside them keeps ONNX's order too. */
static void pin_floats(const ep_group *group, facts *all) {
    const int count = group->steps.count;
    for (int i = 0; i < 2 * count; i++) {
        const ep_step *step = &group->steps.at[i < count ? count - 1 - i : i - count];
        const ep_values ordered = ordered_values(&group->graph, step);
        const int *const values = ordered.at, *const end = values + ordered.count;
        bool pinned = false;
        for (const int *value = values; step->type && value < end; value++)
            pinned |= all[*value].pinned || group->graph.values[*value].is_input ||
                      group->graph.values[*value].is_output;
        for (const int *value = values; pinned && value < end; value++)
            all[*value].pinned = true;
    }
}

static void want(const ep_graph *graph, facts *all, int value) {
    if (value != NONE && !all[value].pinned &&
        (!graph->values[value].constant || graph->values[value].shape.rank > 2))
        all[value].wants_channels_last = true;
}

/* Channels go last around convolutions and pools, and stay so through whatever keeps the order. */
static void spread_wishes(const ep_group *group, facts *all) {
    const ep_graph *graph = &group->graph;
    const ep_step *steps = group->steps.at;
    for (const ep_step *step = steps; step < steps + group->steps.count; step++) {
        /* A global average reads planes as well as pixels. */
        const bool averages_planes =
            step->kind == EP_POOL && step->function != LW_POOL_MAX && !ep_entry(step->window.kernel, 0, 0);
        const ep_values values = step->window.first_axis == 2 ? ep_list_values(step) : (ep_values){0};
        for (int i = 0; i < values.count; i++)
            if (ep_may_be_strided(step, i) && (i >= values.first_result || !averages_planes))
                want(graph, all, values.at[i]);
    }
    for (const ep_step *step = steps; step < steps + group->steps.count; step++) {
        const ep_values values = ordered_values(graph, step);
        for (int i = 0; i < values.first_result; i++)
            if (values.at[i] != NONE && all[values.at[i]].wants_channels_last)
                want(graph, all, values.at[values.first_result]);
    }
    for (int i = group->steps.count - 1; i >= 0; i--) {
        const ep_values values = ordered_values(graph, &steps[i]);
        for (int j = 0; j < values.first_result && steps[i].kind != EP_MOVE; j++)
            if (all[values.at[values.first_result]].wants_channels_last)
                want(graph, all, values.at[j]);
    }
}

/* These change the order of what they read or write as quickly as a copy of its own would. */
static bool reorders_well(const ep_step *step) {
    return step->kind == EP_CONVERT || step->kind == EP_MOVE;
}

static int add_twin(ep_graph *graph, facts *all, int value) {
    const int twin = ep_add_value(graph, graph->values[value].dtype, graph->values[value].shape);
    graph->values[twin].channels_last = true;
    all[value].twin = twin + 1;
    return twin;
}

static ep_step copy_step(int from, int to) {
    return (ep_step){EP_MOVE,           "a change of layout", .a = ep_bytes(from), .b = ep_bytes(NONE),
                     .y = ep_bytes(to), .bias = NONE,         .function = EP_COPY};
}

/* The group's inputs, outputs and constants are in ONNX's order. Each one that is wanted in the other is
 * copied once. */
static void copy_at_edges(ep_group *group, facts *all) {
    ep_graph *graph = &group->graph;
    const ep_steps old = group->steps;
    ep_step *steps = ep_allocate(graph, 4 * (size_t)old.count, sizeof *steps);
    int count = 0;
    for (int i = 0; steps && i < old.count; i++) {
        ep_step step = old.at[i];
        int *const operands[] = {&step.a.value, &step.b.value, &step.y.value};
        for (int j = 0; j < 3; j++) {
            const int value = *operands[j];
            if (value == NONE || ep_is_internal(group, value) || !all[value].wants_channels_last ||
                !ep_is_8_bit(graph->values[value].dtype))
                continue;
            if (!all[value].twin && j < 2 && !reorders_well(&step))
                steps[count++] = copy_step(value, add_twin(graph, all, value));
            else if (!all[value].twin && j == 2 && (all[value].readers || !reorders_well(&step)))
                add_twin(graph, all, value);
            *operands[j] = all[value].twin ? all[value].twin - 1 : value;
        }
        /* One copy of an image is several times quicker than gathering each window from its planes. */
        const bool convolves = step.type == &ep_float_conv_type || step.type == &ep_row_conv_type;
        const int image = convolves ? step.values.at[EP_ENTRY_A] : NONE;
        if (convolves && !graph->values[image].channels_last) {
            if (!all[image].twin)
                steps[count++] = copy_step(image, add_twin(graph, all, image));
            step.values.at[EP_ENTRY_A] = all[image].twin - 1;
        }
        steps[count++] = step;
        /* Bytes are quicker to reorder than floats. */
        if (step.kind == EP_DYNAMIC_QUANTIZE && graph->values[step.y.value].channels_last &&
            !graph->values[step.a.value].channels_last) {
            const int plain =
                ep_add_value(graph, graph->values[step.y.value].dtype, (ep_shape){.rank = NONE});
            steps[count - 1].y.value = plain;
            steps[count++] = copy_step(plain, step.y.value);
        }
        const int result = old.at[i].y.value;
        if (step.y.value != result && (step.kind != EP_CONCAT || step.part + 1 == step.parts))
            steps[count++] = copy_step(step.y.value, result);
    }
    group->steps = (ep_steps){steps, count};
}

OrtStatus *ep_rewrite(ep_group *group) {
    ep_graph *graph = &group->graph;
    if (group->session->quantize_by_row)
        EP_TRY(ep_quantize_by_row(group));
    EP_TRY(ep_fuse_functions(group));
    facts *all = calloc((size_t)graph->value_count + 1, sizeof *all);
    if (!all)
        return ep_no_memory();
    for (int i = 0; i < graph->value_count; i++)
        all[i] = (facts){.root = i, .needed = graph->values[i].is_output};
    find_needed(group, all);
    for (int i = 0; i < group->steps.count && !graph->out_of_memory; i++) {
        fold_step(group, all, &group->steps.at[i]);
        if (group->steps.at[i].kind != EP_TYPED)
            all[group->steps.at[i].y.value].writer = i + 1;
    }
    drop_unread(group, all);
    pin_floats(group, all);
    spread_wishes(group, all);
    for (int i = 0; i < graph->value_count; i++)
        graph->values[i].channels_last = all[i].wants_channels_last && ep_is_internal(group, i);
    copy_at_edges(group, all);
    free(all);
    return graph->out_of_memory ? ep_no_memory() : NULL;
}
