/* What is done once for each set of input shapes: the other shapes, fusion, the arena and the scratch. */
#include "group.h"

#include <stdlib.h>

/* In percent of the planner's usual effort. It runs while a caller waits, and networks are easy problems. */
enum { PLANNER_EFFORT = 1 };

size_t ep_plan_bytes(const ep_group *group) {
    return sizeof(ep_plan) + (size_t)group->graph.value_count * sizeof(ep_slot) +
           (size_t)group->steps.count * sizeof(ep_turn);
}

ep_turn *ep_turns(const ep_group *group, ep_plan *plan) {
    return (ep_turn *)(plan->slots + group->graph.value_count);
}

void ep_describe_turn(const ep_group *group, ep_plan *plan, int step, ep_command *command) {
    const ep_turn *turn = &ep_turns(group, plan)[step];
    const ep_step *steps = group->steps.at;
    ep_describe(&group->graph, plan->slots, &steps[step], turn->layer == NONE ? NULL : &steps[turn->layer],
                turn->start, command);
}

const char *ep_name_of_turn(const ep_group *group, ep_plan *plan, int step) {
    const int layer = ep_turns(group, plan)[step].layer;
    return group->steps.at[layer == NONE ? step : layer].name;
}

typedef struct usage {
    int writer;      /* The step whose result it is. */
    int readers;     /* How many operands it is. */
    int first, last; /* The times at which it is touched. */
    int buffer;      /* 1 + its index, or 0. */
} usage;

enum { TOUCHED_VALUES = 10, RESULT = TOUCHED_VALUES - 1 };

/* Some are NONE. */
static void list_values(const ep_step *step, int values[TOUCHED_VALUES]) {
    const ep_operand *operands[] = {&step->a, &step->b, &step->y};
    int count = 0;
    values[count++] = step->bias;
    for (int i = 0; i < 3; i++) {
        values[count++] = operands[i]->scale_value;
        values[count++] = operands[i]->zero_point_value;
        values[count++] = operands[i]->value;
    }
}

/* The layer that makes this operand of an addition or table, if the two can run as one command. */
static int fusable_layer(const ep_group *group, const ep_plan *plan, const usage *uses, const ep_step *step,
                         const ep_operand *operand) {
    const ep_value *values = group->graph.values;
    const usage *use = &uses[operand->value];
    if (!ep_is_internal(group, operand->value) || use->readers != 1)
        return NONE;
    const ep_step *layer = &group->steps.at[use->writer];
    const bool same_pair = ep_has_fixed_pair(&layer->y) && ep_has_fixed_pair(operand) &&
                           layer->y.scale == operand->scale && layer->y.zero_point == operand->zero_point;
    if ((layer->kind != EP_CONV && layer->kind != EP_GEMM) || !same_pair || !ep_has_fixed_pair(&step->y) ||
        values[operand->value].dtype != values[step->y.value].dtype)
        return NONE;
    if (step->kind == EP_BINARY &&
        !ep_same_shape(&plan->slots[step->a.value].shape, &plan->slots[step->b.value].shape))
        return NONE;
    return use->writer;
}

/* A fused layer waits for its addition's turn, when the residual is there. */
static void fuse(const ep_group *group, ep_plan *plan, const usage *uses) {
    ep_turn *turns = ep_turns(group, plan);
    for (int i = 0; i < group->steps.count; i++) {
        const ep_step *step = &group->steps.at[i];
        const bool adds = step->kind == EP_BINARY && step->function == LW_BINARY_ADD;
        const int first =
            adds || step->kind == EP_TABLE ? fusable_layer(group, plan, uses, step, &step->a) : NONE;
        const int second = adds ? fusable_layer(group, plan, uses, step, &step->b) : NONE;
        turns[i].time = i;
        turns[i].layer = first > second ? first : second;
        if (turns[i].layer != NONE)
            turns[turns[i].layer].time = i;
    }
}

static void count_uses(const ep_group *group, usage *uses) {
    for (int i = 0; i < group->steps.count; i++) {
        int values[TOUCHED_VALUES];
        list_values(&group->steps.at[i], values);
        uses[values[RESULT]].writer = i;
        for (int j = 0; j < RESULT; j++)
            if (values[j] != NONE)
                uses[values[j]].readers++;
    }
}

/* Returns the number of buffers. The result of a fused layer needs none. */
static size_t find_lifetimes(const ep_group *group, const ep_turn *turns, usage *uses) {
    int count = 0;
    for (int i = 0; i < group->steps.count; i++) {
        int values[TOUCHED_VALUES];
        list_values(&group->steps.at[i], values);
        const int layer = turns[i].time != i ? i : turns[i].layer, time = turns[i].time;
        const int unstored = layer == NONE ? NONE : group->steps.at[layer].y.value;
        for (int j = 0; j < TOUCHED_VALUES; j++) {
            if (values[j] == NONE || values[j] == unstored || !ep_is_internal(group, values[j]))
                continue;
            usage *use = &uses[values[j]];
            if (!use->buffer) {
                use->buffer = ++count;
                use->first = time;
            }
            use->last = time > use->last ? time : use->last;
        }
    }
    return (size_t)count;
}

/* A fused sum takes the place of a residual that nothing reads again, which keeps it in the cache. */
static void reuse_residuals(const ep_group *group, const ep_turn *turns, const usage *uses,
                            lw_buffer *buffers) {
    const ep_value *values = group->graph.values;
    for (int i = 0; i < group->steps.count; i++) {
        const ep_step *step = &group->steps.at[i];
        if (turns[i].layer == NONE || step->kind != EP_BINARY)
            continue;
        const ep_step *layer = &group->steps.at[turns[i].layer];
        const int sum = step->y.value,
                  residual = step->a.value == layer->y.value ? step->b.value : step->a.value;
        if (uses[sum].buffer && uses[residual].buffer && uses[residual].last == i &&
            residual != layer->a.value && residual != layer->b.value &&
            values[sum].dtype == values[residual].dtype &&
            values[sum].channels_last == values[residual].channels_last)
            buffers[uses[sum].buffer - 1].alias_of = (uint32_t)uses[residual].buffer;
    }
}

static OrtStatus *place_values(const ep_group *group, ep_plan *plan, usage *uses, lw_buffer *buffers) {
    const ep_turn *turns = ep_turns(group, plan);
    const size_t count = find_lifetimes(group, turns, uses);
    for (int i = 0; i < group->graph.value_count; i++) {
        if (!uses[i].buffer)
            continue;
        const int64_t elements = ep_element_count(&plan->slots[i].shape);
        if (elements < 0 || elements > INT64_MAX / 8)
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: the result is too large",
                           group->steps.at[uses[i].writer].name);
        buffers[uses[i].buffer - 1] =
            (lw_buffer){.lower = uses[i].first,
                        .upper = uses[i].last + 1,
                        .size = (uint64_t)elements * lw_dtype_bytes(group->graph.values[i].dtype),
                        .alignment = EP_ALIGNMENT};
    }
    reuse_residuals(group, turns, uses, buffers);
    lw_arena arena = {.effort = PLANNER_EFFORT};
    lw_error error;
    if (count && lw_plan_arenas(buffers, count, &arena, 1, &error) != LW_OK)
        return ep_fail(ORT_EP_FAIL, "%s", error.message);
    plan->arena_bytes = arena.bytes;
    for (int i = 0; i < group->graph.value_count; i++)
        plan->slots[i].offset = uses[i].buffer ? buffers[uses[i].buffer - 1].offset : 0;
    return NULL;
}

static OrtStatus *check_scalars(const ep_step *step, const ep_plan *plan) {
    const int scalars[] = {step->a.scale_value,      step->a.zero_point_value, step->b.scale_value,
                           step->b.zero_point_value, step->y.scale_value,      step->y.zero_point_value};
    for (size_t i = 0; i < sizeof scalars / sizeof *scalars; i++)
        if (scalars[i] != NONE && ep_element_count(&plan->slots[scalars[i]].shape) != 1)
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: a scale or zero point has not one element, as the model declares",
                           step->name);
    return NULL;
}

static OrtStatus *size_scratch(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                               ep_plan *plan) {
    for (int i = 0; i < group->steps.count; i++) {
        const ep_turn *turn = &ep_turns(group, plan)[i];
        if (turn->time != i)
            continue;
        ep_command command;
        lw_info info;
        lw_error error;
        ep_describe_turn(group, plan, i, &command);
        if (lw_query(context, &command.block, command.bytes, &info, &error) != LW_OK)
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: %s", ep_name_of_turn(group, plan, i), error.message);
        if (info.scratch_bytes > plan->scratch_bytes)
            plan->scratch_bytes = info.scratch_bytes;
        ep_log(logger, "%s%s%s runs on %s%s", ep_name_of_turn(group, plan, i),
               turn->layer == NONE ? "" : " with ", turn->layer == NONE ? "" : group->steps.at[i].name,
               info.kernel,
               info.flags & (LW_INFO_INPUT_CONVERTED | LW_INFO_OUTPUT_CONVERTED | LW_INFO_RESIDUAL_CONVERTED)
                   ? ", with a change of layout"
                   : "");
    }
    ep_log(logger, "the arena has %llu bytes, and the scratch %llu for %u threads",
           (unsigned long long)plan->arena_bytes, (unsigned long long)plan->scratch_bytes, context->threads);
    return NULL;
}

OrtStatus *ep_make_plan(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                        ep_plan *plan) {
    const size_t count = (size_t)group->graph.value_count;
    for (size_t i = 0; i < count; i++)
        if (group->graph.values[i].constant)
            plan->slots[i] =
                (ep_slot){group->graph.values[i].shape, .data = (void *)group->graph.values[i].data};
    for (int i = 0; i < group->steps.count; i++) {
        EP_TRY(check_scalars(&group->steps.at[i], plan));
        EP_TRY(ep_infer(&group->steps.at[i], plan->slots, &ep_turns(group, plan)[i].start));
    }
    usage *uses = calloc(count + 1, sizeof *uses);
    lw_buffer *buffers = calloc(count + 1, sizeof *buffers);
    OrtStatus *status = NULL;
    if (uses && buffers) {
        count_uses(group, uses);
        fuse(group, plan, uses);
        status = place_values(group, plan, uses, buffers);
    } else {
        status = ep_no_memory();
    }
    free(uses);
    free(buffers);
    return status ? status : size_scratch(group, context, logger, plan);
}
