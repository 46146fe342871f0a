/* A group of nodes that ONNX Runtime has handed over: made once, then run by any number of threads at a time.
 */
#ifndef LANEWISE_ONNXRUNTIME_GROUP_H
#define LANEWISE_ONNXRUNTIME_GROUP_H

#include "step.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum ep_way {
    EP_BY_COMMAND, /* If the library refuses the values that a run brings, the general path takes over. */
    EP_BY_LOOP,
    EP_BY_GENERAL_PATH,
    EP_NOT_AT_ALL /* There is nothing to write or to copy, or the step runs fused with a later one. */
} ep_way;

/* What one step does at given shapes. */
typedef struct ep_turn {
    ep_way way;
    int layer;     /* The step that runs fused with this one, or NONE. */
    int time;      /* The step at which it runs: a later one, if it is such a layer. */
    int64_t start; /* Of a concatenation's part. */
} ep_turn;

/* A value that lies in the arena. */
typedef struct ep_place {
    int value;
    uint64_t offset;
} ep_place;

/* All that follows from the inputs' shapes. Runs share it, and do not change it. */
typedef struct ep_plan {
    atomic_int users;
    uint64_t arena_bytes, room_bytes, scratch_bytes;
    ep_shape *shapes;   /* For each value. */
    ep_layout *layouts; /* The same. */
    ep_turn *turns;     /* For each step. */
    ep_place *places;
    size_t place_count;
} ep_plan;

enum { EP_KEPT_PLANS = 8, EP_ALIGNMENT = 64 };

typedef struct ep_group {
    OrtNodeComputeInfo compute; /* First, so that ONNX Runtime's pointer is the group's. */
    const ep_session *session;
    ep_graph graph;
    ep_steps steps;
    bool in_floats;     /* Its ends may be float tensors that start with their 8-bit values. See singles.c. */
    OrtSession *nested; /* It runs the group's one node, and there are no steps. */
    int *inputs, *outputs; /* Values, in the order of ONNX Runtime's node. They are one array. */
    size_t input_count, output_count;
    void **constants; /* For each value, the data that runs read, or NULL. */
    void *packed;     /* The first of the groups that were packed together owns the weights of all. */

    pthread_mutex_t lock; /* For the rest. */
    bool has_run;
    void *packed_late; /* Weights that were withheld until the first run. */
    ep_plan *plans[EP_KEPT_PLANS];
    unsigned next_plan;
} ep_group;

OrtStatus *ep_compile(const OrtGraph *graph, const OrtNode *node, const ep_session *session,
                      ep_group **result);
OrtStatus *ep_rewrite(ep_group *group);

/* A group of one pattern's nodes, whose ends are those of the node at index `head`. */
OrtStatus *ep_compile_pattern(const OrtNode *const *nodes, size_t count, int head, const ep_session *session,
                              ep_group **result);
void ep_free_group(ep_group *group);

/* Packs into one new block. Without a frame these are the constant weights of groups that ONNX Runtime keeps
 * for as long as each other. With one, they are the withheld weights of one group. */
OrtStatus *ep_pack_weights(ep_group *const *groups, size_t count, const ep_frame *frame, void **block);

/* A plan with one user, or NULL. Give it the inputs' shapes, and complete it. */
ep_plan *ep_new_plan(const ep_group *group);
OrtStatus *ep_complete_plan(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                            ep_plan *plan);
void ep_release_plan(ep_plan *plan);

/* Sets the plan's layouts, and cancels the turns that they make needless. */
OrtStatus *ep_find_aliases(const ep_group *group, const ep_frame *frame, ep_plan *plan);

/* The command of a step that runs by one. */
void ep_describe_turn(const ep_group *group, const ep_plan *plan, const ep_frame *frame, int step,
                      ep_command *command);

/* The node that a message about that command should name. */
const char *ep_name_of_turn(const ep_group *group, const ep_plan *plan, int step);

/* Whether a value lies in the arena, rather than with ONNX Runtime or among the constants. */
bool ep_is_internal(const ep_group *group, int value);

OrtStatus *ep_run(ep_group *group, OrtKernelContext *kernel);

#endif
