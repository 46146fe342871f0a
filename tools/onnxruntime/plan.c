/* What is done once for each set of input shapes: the other shapes, each step's way, fusion and memory. */
#include "arena.h"
#include "group.h"

#include <stdlib.h>

ep_plan *ep_new_plan(const ep_group *group) {
    const size_t values = (size_t)group->graph.value_count, steps = (size_t)group->steps.count;
    ep_plan *plan =
        calloc(1, sizeof *plan + values * (sizeof(ep_shape) + sizeof(ep_layout) + sizeof(ep_place)) +
                      steps * sizeof(ep_turn));
    if (!plan)
        return NULL;
    atomic_init(&plan->users, 1);
    plan->shapes = (ep_shape *)(plan + 1);
    plan->layouts = (ep_layout *)(plan->shapes + values);
    plan->places = (ep_place *)(plan->layouts + values);
    plan->turns = (ep_turn *)(plan->places + values);
    return plan;
}

void ep_release_plan(ep_plan *plan) {
    if (plan && atomic_fetch_sub(&plan->users, 1) == 1)
        free(plan);
}

void ep_describe_turn(const ep_group *group, const ep_plan *plan, const ep_frame *frame, int step,
                      ep_command *command) {
    const ep_turn *turn = &plan->turns[step];
    const ep_step *steps = group->steps.at;
    ep_describe(frame, &steps[step], turn->layer == NONE ? NULL : &steps[turn->layer], turn->start, command);
}

const char *ep_name_of_turn(const ep_group *group, const ep_plan *plan, int step) {
    const int layer = plan->turns[step].layer;
    return group->steps.at[layer == NONE ? step : layer].name;
}

typedef struct usage {
    int writer;      /* The step whose result it is. */
    int readers;     /* How many operands it is. */
    int first, last; /* The times at which it is touched. */
    int buffer;      /* 1 + its index, or 0. */
} usage;

enum { RESULT = EP_STEP_VALUES - 1 };

/* The layer that makes this operand of an addition or table, if the two can run as one command. The general
 * path cannot stand in for such a command, so no value that a run brings may make the library refuse it. */
static int fusable_layer(const ep_group *group, const ep_plan *plan, const usage *uses, const ep_step *step,
                         const ep_operand *operand) {
    const ep_value *values = group->graph.values;
    const usage *use = &uses[operand->value];
    if (!ep_is_internal(group, operand->value) || use->readers != 1 || plan->layouts[operand->value].strided)
        return NONE;
    const ep_step *layer = &group->steps.at[use->writer];
    if ((layer->kind != EP_CONV && layer->kind != EP_GEMM) || plan->turns[use->writer].way != EP_BY_COMMAND ||
        !layer->a.fixed || !layer->b.fixed || !layer->y.fixed || !step->a.fixed || !step->y.fixed)
        return NONE;
    if (values[operand->value].dtype != values[step->y.value].dtype ||
        !ep_same_shape(&plan->shapes[operand->value], &plan->shapes[step->y.value]))
        return NONE;
    if (step->kind == EP_BINARY &&
        (layer->y.scale != operand->scale || layer->y.zero_point != operand->zero_point || !step->b.fixed ||
         !ep_same_shape(&plan->shapes[step->a.value], &plan->shapes[step->b.value])))
        return NONE;
    return use->writer;
}

typedef struct planner {
    const ep_group *group;
    const lw_context *context;
    ep_plan *plan;
    ep_frame frame;
    lw_info *infos; /* For each step that runs by a command. */
} planner;

static bool is_taken(const planner *self, int step) {
    ep_command command;
    ep_describe_turn(self->group, self->plan, &self->frame, step, &command);
    return lw_query(self->context, &command.block, command.bytes, &self->infos[step], NULL) == LW_OK;
}

/* A fused layer waits for its addition's turn, when the residual is there. */
static void fuse(const planner *self, const usage *uses) {
    const ep_group *group = self->group;
    ep_turn *turns = self->plan->turns;
    for (int i = 0; i < group->steps.count; i++) {
        const ep_step *step = &group->steps.at[i];
        const bool adds = step->kind == EP_BINARY && step->function == LW_BINARY_ADD;
        if (turns[i].way != EP_BY_COMMAND || (!adds && step->kind != EP_TABLE))
            continue;
        const int first = fusable_layer(group, self->plan, uses, step, &step->a);
        const int second = adds ? fusable_layer(group, self->plan, uses, step, &step->b) : NONE;
        const int layer = turns[i].layer = first > second ? first : second;
        if (layer != NONE && is_taken(self, i))
            turns[layer] = (ep_turn){EP_NOT_AT_ALL, NONE, .time = i};
        else
            turns[i].layer = NONE;
    }
}

static void count_uses(const ep_group *group, usage *uses) {
    for (int i = 0; i < group->steps.count; i++) {
        int values[EP_STEP_VALUES];
        ep_list_values(&group->steps.at[i], values);
        uses[values[RESULT]].writer = i;
        for (int j = 0; j < RESULT; j++)
            if (values[j] != NONE)
                uses[values[j]].readers++;
    }
}

/* Returns the number of buffers. The result of a fused layer needs none. */
static size_t find_lifetimes(const ep_group *group, const ep_plan *plan, usage *uses) {
    const ep_turn *turns = plan->turns;
    int count = 0;
    for (int i = 0; i < group->steps.count; i++) {
        int values[EP_STEP_VALUES];
        ep_list_values(&group->steps.at[i], values);
        const int layer = turns[i].time != i ? i : turns[i].layer, time = turns[i].time;
        const int unstored = layer == NONE ? NONE : group->steps.at[layer].y.value;
        for (int j = 0; j < EP_STEP_VALUES; j++) {
            if (values[j] == NONE || values[j] == unstored ||
                !ep_is_internal(group, plan->layouts[values[j]].base))
                continue;
            usage *use = &uses[plan->layouts[values[j]].base];
            if (!use->buffer) {
                use->buffer = ++count;
                use->first = time;
            }
            use->first = time < use->first ? time : use->first;
            use->last = time > use->last ? time : use->last;
        }
    }
    return (size_t)count;
}

/* A fused sum takes the place of a residual that nothing reads again, which keeps it in the cache. */
static void reuse_residuals(const ep_group *group, const ep_plan *plan, const usage *uses,
                            lw_buffer *buffers) {
    const ep_turn *turns = plan->turns;
    const ep_value *values = group->graph.values;
    for (int i = 0; i < group->steps.count; i++) {
        const ep_step *step = &group->steps.at[i];
        if (turns[i].layer == NONE || step->kind != EP_BINARY)
            continue;
        const ep_step *layer = &group->steps.at[turns[i].layer];
        const int sum = step->y.value,
                  residual = step->a.value == layer->y.value ? step->b.value : step->a.value;
        if (uses[sum].buffer && uses[residual].buffer && uses[residual].last == i &&
            residual != plan->layouts[layer->a.value].base && residual != layer->b.value &&
            values[sum].dtype == values[residual].dtype &&
            values[sum].channels_last == values[residual].channels_last)
            buffers[uses[sum].buffer - 1].alias_of = (uint32_t)uses[residual].buffer;
    }
}

static OrtStatus *place_values(const ep_group *group, ep_plan *plan, usage *uses, lw_buffer *buffers) {
    const size_t count = find_lifetimes(group, plan, uses);
    for (int i = 0; i < group->graph.value_count; i++) {
        if (!uses[i].buffer)
            continue;
        const int64_t elements = ep_element_count(&plan->shapes[i]);
        buffers[uses[i].buffer - 1] =
            (lw_buffer){.lower = uses[i].first,
                        .upper = uses[i].last + 1,
                        .size = (uint64_t)elements * lw_dtype_bytes(group->graph.values[i].dtype),
                        .alignment = EP_ALIGNMENT};
    }
    reuse_residuals(group, plan, uses, buffers);
    EP_TRY(ep_plan_arena(buffers, count, (size_t)group->steps.count, &plan->arena_bytes));
    for (int i = 0; i < group->graph.value_count; i++)
        if (uses[i].buffer)
            plan->places[plan->place_count++] = (ep_place){i, buffers[uses[i].buffer - 1].offset};
    return NULL;
}

static OrtStatus *begin_turn(const planner *self, int index) {
    const ep_step *step = &self->group->steps.at[index];
    ep_shape *shapes = self->plan->shapes;
    ep_turn *turn = &self->plan->turns[index];
    *turn = (ep_turn){EP_BY_COMMAND, NONE, .time = index};
    EP_TRY(ep_infer(step, shapes, &turn->start));
    const int64_t count = ep_element_count(&shapes[step->y.value]);
    if (count < 0 || (uint64_t)count > SIZE_MAX / 32)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the result is too large", step->name);
    if (step->kind == EP_CONCAT ? ep_element_count(&shapes[step->a.value]) == 0
                                : count == 0 && step->kind != EP_DYNAMIC_QUANTIZE)
        turn->way = EP_NOT_AT_ALL;
    else if (step->kind >= EP_LOOKUP)
        turn->way = EP_BY_LOOP;
    return NULL;
}

static void size_scratch(const planner *self, const OrtLogger *logger) {
    ep_plan *plan = self->plan;
    for (int i = 0; i < self->group->steps.count; i++) {
        const ep_step *step = &self->group->steps.at[i];
        const lw_info *info = &self->infos[i];
        ep_turn *turn = &plan->turns[i];
        if (turn->way == EP_BY_COMMAND && turn->layer == NONE && !is_taken(self, i))
            turn->way = EP_BY_GENERAL_PATH;
        if (turn->way == EP_BY_GENERAL_PATH)
            ep_log(logger, "%s runs on the general path", step->name);
        if (turn->way == EP_BY_LOOP)
            ep_log(logger, "%s runs on a loop of the provider", step->name);
        if (turn->way != EP_BY_COMMAND)
            continue;
        const uint64_t room =
            (ep_room_bytes(&self->frame, step) + EP_ALIGNMENT - 1) / EP_ALIGNMENT * EP_ALIGNMENT;
        plan->room_bytes = room > plan->room_bytes ? room : plan->room_bytes;
        plan->scratch_bytes =
            info->scratch_bytes > plan->scratch_bytes ? info->scratch_bytes : plan->scratch_bytes;
        ep_log(logger, "%s%s%s runs on %s%s", ep_name_of_turn(self->group, plan, i),
               turn->layer == NONE ? "" : " with ", turn->layer == NONE ? "" : step->name, info->kernel,
               info->flags & (LW_INFO_INPUT_CONVERTED | LW_INFO_OUTPUT_CONVERTED | LW_INFO_RESIDUAL_CONVERTED)
                   ? ", with a change of layout"
                   : "");
    }
}

static OrtStatus *fill_plan(const planner *self, const OrtLogger *logger, usage *uses, lw_buffer *buffers) {
    const ep_group *group = self->group;
    ep_plan *plan = self->plan;
    count_uses(group, uses);
    for (int i = 0; i < group->graph.value_count; i++)
        if (group->graph.values[i].constant)
            plan->shapes[i] = group->graph.values[i].shape;
    for (int i = 0; i < group->steps.count; i++)
        EP_TRY(begin_turn(self, i));
    EP_TRY(ep_find_aliases(group, &self->frame, plan));
    for (int i = 0; i < group->steps.count; i++)
        if (plan->turns[i].way == EP_BY_COMMAND && !ep_fits_command(&self->frame, &group->steps.at[i]))
            plan->turns[i].way = EP_BY_GENERAL_PATH;
    fuse(self, uses);
    size_scratch(self, logger);
    EP_TRY(place_values(group, plan, uses, buffers));
    ep_log(logger, "the arena has %llu bytes, and the scratch %llu for %u threads",
           (unsigned long long)plan->arena_bytes, (unsigned long long)plan->scratch_bytes,
           self->context->threads);
    return NULL;
}

OrtStatus *ep_complete_plan(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                            ep_plan *plan) {
    const size_t count = (size_t)group->graph.value_count;
    const planner self = {group,
                          context,
                          plan,
                          {&group->graph, plan->shapes, NULL, NULL, plan->layouts},
                          calloc((size_t)group->steps.count + 1, sizeof(lw_info))};
    usage *uses = calloc(count + 1, sizeof *uses);
    lw_buffer *buffers = calloc(count + 1, sizeof *buffers);
    OrtStatus *status =
        self.infos && uses && buffers ? fill_plan(&self, logger, uses, buffers) : ep_no_memory();
    free(self.infos);
    free(uses);
    free(buffers);
    return status;
}
