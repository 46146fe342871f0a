/* A group of nodes that ONNX Runtime has handed over: made once, then run by any number of threads at a time.
 */
#ifndef LANEWISE_ONNXRUNTIME_GROUP_H
#define LANEWISE_ONNXRUNTIME_GROUP_H

#include "step.h"

#include <pthread.h>

/* What one step does at given shapes. */
typedef struct ep_turn {
    int layer;     /* The step that runs fused with this one, or NONE. */
    int time;      /* The step at which it runs: a later one, if it is such a layer. */
    int64_t start; /* Of a concatenation's part. */
} ep_turn;

/* All that follows from the inputs' shapes. It is followed by a slot for each value and a turn for each step.
 */
typedef struct ep_plan {
    uint64_t arena_bytes, scratch_bytes;
    ep_slot slots[];
} ep_plan;

enum { EP_KEPT_PLANS = 8, EP_ALIGNMENT = 64 };

typedef struct ep_group {
    OrtNodeComputeInfo compute; /* First, so that ONNX Runtime's pointer is the group's. */
    ep_graph graph;
    ep_steps steps;
    int *inputs, *outputs; /* Values, in the order of ONNX Runtime's node. */
    size_t input_count, output_count;
    void *packed; /* The first of the groups that were packed together owns the weights of all. */
    uint32_t threads;
    const OrtMemoryInfo *memory;

    pthread_mutex_t lock; /* For the rest. */
    ep_plan *plans[EP_KEPT_PLANS];
    unsigned next_plan;
} ep_group;

OrtStatus *ep_compile(const OrtGraph *graph, const OrtNode *node, uint32_t threads,
                      const OrtMemoryInfo *memory, ep_group **result);
void ep_free_group(ep_group *group);

/* For one group or more, which ONNX Runtime then keeps for as long as each other. */
OrtStatus *ep_pack_weights(ep_group *const *groups, size_t count);

size_t ep_plan_bytes(const ep_group *group);
ep_turn *ep_turns(const ep_group *group, ep_plan *plan);

/* Completes a zeroed plan that has the inputs' shapes. */
OrtStatus *ep_make_plan(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                        ep_plan *plan);

/* The command of a step whose turn it is. */
void ep_describe_turn(const ep_group *group, ep_plan *plan, int step, ep_command *command);

/* The node that a message about that command should name. */
const char *ep_name_of_turn(const ep_group *group, ep_plan *plan, int step);

/* Whether a value lies in the arena, rather than with ONNX Runtime or among the constants. */
bool ep_is_internal(const ep_group *group, int value);

OrtStatus *ep_run(ep_group *group, OrtKernelContext *kernel);

#endif
