/* A group of nodes that ONNX Runtime has handed over: made once, then run by any number of threads at a time.
 */
#ifndef LANEWISE_ONNXRUNTIME_GROUP_H
#define LANEWISE_ONNXRUNTIME_GROUP_H

#include "step_type.h"

#include <pthread.h>
#include <stdatomic.h>

/* What the shapes decide about one step. */
typedef struct ep_bound_step {
    bool is_skipped;  /* It has nothing to write, or its result is in place without a copy. */
    bool is_deferred; /* It has no prepared command, and each run describes one. */
    int64_t start;    /* Of a concatenation's part. */
} ep_bound_step;

/* A group at one set of input shapes. Runs share one that is kept, and do not change it. */
typedef struct ep_binding {
    atomic_int users;
    bool is_passing;                       /* It serves one run, and is then used again for other shapes. */
    ep_shape *shapes;                      /* For each value. */
    ep_layout *layouts;                    /* The same. */
    ep_list *contents;                     /* The same. */
    void **known;                          /* The same. See ep_tensors. */
    struct ep_pool *pool, *constants_pool; /* Hold those two, where the group does not. */
    ep_bound_step *steps;
    struct ep_twins *twins; /* Of a passing one. */

    /* The caller's buffers are the inputs, then the outputs. */
    lw_schedule *schedule;
    uint64_t scratch_bytes;
    int *order, order_count; /* The step of each instruction. */
    /* What the schedule was made for. Without commands, it suits any shapes that agree with these. */
    bool has_commands;
    uint64_t *buffer_bytes;
    int *bases; /* For each value. */
} ep_binding;

enum { EP_KEPT_BINDINGS = 8, EP_ALIGNMENT = 64 };

typedef struct ep_group {
    OrtNodeComputeInfo compute; /* First, so that ONNX Runtime's pointer is the group's. */
    const ep_session *session;
    ep_graph graph;
    ep_steps steps;
    bool in_floats;     /* Its ends may be float tensors that start with their 8-bit values. See singles.c. */
    OrtSession *nested; /* It runs the group's one node, and there are no steps. */
    int *inputs, *outputs; /* Values, in the order of ONNX Runtime's node. They are one array. */
    size_t input_count, output_count;
    uint32_t
        *buffers; /* For each value, the schedule's buffer that holds it, or LW_NO_INDEX for a constant. */
    int *variables, variable_count; /* The values that steps touch or runs bring, apart from constants. */
    void **constants;               /* For each value, the data that runs read, or NULL. */
    void *packed; /* The first of the groups that were packed together owns the weights of all. */

    pthread_mutex_t lock; /* For the rest. */
    bool has_run;
    void *packed_late;                                /* Weights that were withheld until the first run. */
    ep_binding *bindings[EP_KEPT_BINDINGS], *passing; /* The last is NULL while a run has it. */
    /* Hashes of the inputs' shapes: of those bindings, and of the latest ones that were not kept. */
    uint64_t keys[EP_KEPT_BINDINGS], passed_keys[EP_KEPT_BINDINGS];
    unsigned next_binding, next_passed;
} ep_group;

OrtStatus *ep_compile(const OrtGraph *graph, const OrtNode *node, const ep_session *session,
                      ep_group **result);
OrtStatus *ep_rewrite(ep_group *group);

/* A group of one pattern's nodes, whose ends are those of the node at index `head`. */
OrtStatus *ep_compile_pattern(const OrtNode *const *nodes, size_t count, int head, const ep_session *session,
                              ep_group **result);
void ep_free_group(ep_group *group);

/* Packs into one new block. Without `tensors` these are the constant weights of groups that ONNX Runtime
 * keeps for as long as each other. With them, they are the withheld weights of one group. */
OrtStatus *ep_pack_weights(ep_group *const *groups, size_t count, const ep_tensors *tensors, void **block);

/* A binding with one user. Give it the inputs' shapes, and complete it. Clearing lets it take others. */
OrtStatus *ep_new_binding(const ep_group *group, ep_binding **result);
void ep_clear_binding(const ep_group *group, ep_binding *binding);
/* The logger is NULL unless it takes lines. */
OrtStatus *ep_complete_binding(const ep_group *group, const lw_context *context, const OrtLogger *logger,
                               ep_binding *binding);

OrtStatus *ep_know_constants(const ep_group *group, ep_binding *binding);

/* Gives the binding a copy of an input that decides a shape. */
OrtStatus *ep_know_input(const ep_group *group, ep_binding *binding, int value, const void *data);

/* Sets every shape but the inputs', and works out the values that decide them. */
OrtStatus *ep_infer_shapes(const ep_group *group, const lw_context *context, ep_binding *binding);
void ep_free_pool(struct ep_pool *pool);

static inline ep_tensors ep_tensors_of(const ep_group *group, const ep_binding *binding, void *const *data) {
    return (ep_tensors){&group->graph,     binding->shapes, data, binding->layouts,
                        binding->contents, binding->known,  NULL};
}

void ep_release_binding(ep_binding *binding);

/* Gives the binding a schedule for its shapes and layouts. */
OrtStatus *ep_schedule_steps(const ep_group *group, const lw_context *context, ep_binding *binding);

/* The step's command, unless it has none at these shapes. */
bool ep_find_command(const ep_tensors *tensors, const ep_step *step, int64_t start, ep_command *command);

/* Sets the binding's layouts, and skips the steps that they make needless. */
OrtStatus *ep_find_aliases(const ep_group *group, const ep_tensors *tensors, ep_binding *binding);

/* The function of every instruction: it runs a step that is more than a command, or whose command is refused.
 */
lw_status ep_run_step(const lw_instruction_call *call);

/* Its work, once the tensors have data. */
OrtStatus *ep_perform(const ep_tensors *tensors, const ep_step *step, const ep_bound_step *bound,
                      struct ep_twins *twins, const lw_instruction_call *call);

/* The watcher of every schedule. */
lw_status ep_check_terminate(const lw_instruction_call *call);

/* Forgets the commands that deferred steps share. It allocates `*twins` if that is NULL, and may fail. */
bool ep_clear_twins(struct ep_twins **twins);

/* Returns whether it has run a deferred step, on a command that like steps share. */
bool ep_run_as_twin(struct ep_twins *twins, const ep_tensors *tensors, const ep_step *step,
                    const lw_context *context);

/* Whether a value lies in the arena, rather than with ONNX Runtime or among the constants. */
bool ep_is_internal(const ep_group *group, int value);

OrtStatus *ep_run(ep_group *group, OrtKernelContext *kernel);

#endif
