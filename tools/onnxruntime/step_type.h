/* A type of step is a table of functions, which one file defines beside the matcher that adds such steps. */
#ifndef LANEWISE_ONNXRUNTIME_STEP_TYPE_H
#define LANEWISE_ONNXRUNTIME_STEP_TYPE_H

#include "view.h"

#include <string.h>

typedef struct ep_step_type {
    /* Sets the shapes of the results, temporaries among them. `shapes` is tensors->shapes. A step whose
     * results are all empty is then skipped. */
    OrtStatus *(*infer)(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes);

    /* Optional. Gives the command, or fails if there is none for these shapes. It is prepared once, or for
     * shapes that may not come again, described in the run. */
    bool (*describe)(const ep_tensors *tensors, const ep_step *step, ep_command *command);

    /* Optional. Runs the step if it has no command, or if the library refuses that. The tensors now have
     * data. The call's context has the session's threads, and scratch for prepared commands alone. */
    OrtStatus *(*run)(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call);

    bool always_runs; /* `run` is called even if there is a command, and may pass it to ep_run_prepared. */

    /* Makes the step a shortcut, which has no `infer`: other steps make its one result too. At shapes for
     * which this holds, it runs, and the steps that only led to that result do not. Otherwise it is skipped,
     * and so it is if an earlier shortcut has the same result. */
    bool (*applies)(const ep_tensors *tensors, const ep_step *step);

    bool
        folds; /* On integers, `run` may be called while the group is bound, with the call's context alone. */

    /* The command follows from the step's `function`, its `axis`, so many bytes of its detail and its values
     * alone, and reads no constant while it is prepared. Steps that agree in those may share one. */
    bool has_twins;
    size_t detail_bytes;

    const char *runs_on; /* Optional. What the log says of a step without a prepared command. */
} ep_step_type;

static inline bool ep_is_shortcut(const ep_step *step) {
    return step->type && step->type->applies;
}

/* Of Shape and Size, which read no element of their input. */
enum { EP_SHAPE, EP_SIZE };
extern const ep_step_type ep_shape_reader;

/* The block is that of any operation. */
#define EP_SET_COMMAND(command, given)                                                                       \
    do {                                                                                                     \
        _Static_assert(sizeof(given) <= sizeof(command)->block, "ep_command is too small");                  \
        memcpy(&(command)->block, &(given), (command)->bytes = sizeof(given));                               \
    } while (0)

/* These take an entry of the step's values. */

static inline bool ep_has_entry(const ep_step *step, int entry) {
    return step->values.at[entry] != NONE;
}

static inline const ep_shape *ep_shape_at(const ep_tensors *tensors, const ep_step *step, int entry) {
    return &tensors->shapes[step->values.at[entry]];
}

static inline uint32_t ep_dtype_at(const ep_tensors *tensors, const ep_step *step, int entry) {
    return tensors->graph->values[step->values.at[entry]].dtype;
}

/* In a run: the first element, or NULL for NONE. */
static inline void *ep_data_at(const ep_tensors *tensors, const ep_step *step, int entry) {
    return ep_has_entry(step, entry) ? tensors->data[step->values.at[entry]] : NULL;
}

/* The descriptor, both while a command is described and in a run. It is absent for NONE. Of more axes than a
 * descriptor has, the first ones become one. */
lw_tensor ep_tensor_at(const ep_tensors *tensors, const ep_step *step, int entry);

/* The same in another shape of as many elements. It fails if the strides do not allow that, which those of a
 * dense value always do, or if the shape has too many axes. */
bool ep_reshaped_at(const ep_tensors *tensors, const ep_step *step, int entry, const ep_shape *shape,
                    lw_tensor *tensor);

/* Runs the step's own command, if call->prepared is not NULL. */
OrtStatus *ep_run_prepared(const ep_step *step, const lw_instruction_call *call);

/* Runs any command now, on the session's threads. The library allocates the scratch that it needs. */
OrtStatus *ep_execute(const ep_step *step, const lw_instruction_call *call, const void *block, size_t bytes);

/* In a run: an input of the mask `loose`, with its true shape. */
ep_view ep_loose_view(const ep_step *step, const lw_instruction_call *call, int entry);

/* In a run: gives a result of that mask its shape and its memory, which is NULL if nothing reads it. Inputs
 * that the caller has bound to that memory are moved away, so take their addresses afterwards. Only the loose
 * input at `partner` stays, if it has the same address and size, and no other reader. */
OrtStatus *ep_make_result(const ep_step *step, const lw_instruction_call *call, int entry, int partner,
                          const ep_shape *shape, void **data);

/* An `infer` for a step whose results all have the shape of its first input. */
OrtStatus *ep_infer_like_input(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes);

/* Broadcasts all but the last `kept` axes, which it leaves unset. `y` is neither input. */
OrtStatus *ep_broadcast(const ep_step *step, const ep_shape *a, const ep_shape *b, int kept, ep_shape *y);

#endif
