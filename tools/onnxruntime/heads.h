/* What the steps of attention and rotary embedding share: tensors as those commands take them, the caches of
 * keys and values, and masks. */
#ifndef LANEWISE_ONNXRUNTIME_HEADS_H
#define LANEWISE_ONNXRUNTIME_HEADS_H

#include "step_type.h"

enum { EP_BATCH, EP_HEAD, EP_TOKEN, EP_ELEMENT, EP_HEAD_AXES };

/* [batch, heads, sequence, size], or for a mask [batch, heads, queries, keys]. All zeros is absent. */
typedef struct ep_heads {
    uint32_t dtype;
    uint8_t *data;
    int64_t sizes[EP_HEAD_AXES], strides[EP_HEAD_AXES];
} ep_heads;

ep_heads ep_dense_heads(uint32_t dtype, void *data, const int64_t sizes[EP_HEAD_AXES]);

/* Dense floats of the same sizes, which lie as [batch, sequence, heads, size]. */
ep_heads ep_heads_by_token(void *data, const ep_heads *like);

/* A view of at most four axes, which line up with the last. */
ep_heads ep_as_heads(const ep_view *view);

/* Four axes as they are, or [batch, sequence, heads × size]. It fails for any other shape. */
bool ep_split_heads(const ep_view *view, int64_t count, ep_heads *heads);

ep_heads ep_slice_heads(const ep_heads *whole, int axis, int64_t first, int64_t count);

/* Whether each size is 1 or the given one. */
bool ep_heads_broadcast(const ep_heads *heads, const int64_t sizes[EP_HEAD_AXES]);

/* The first element of a row. An axis of size 1 broadcasts. */
uint8_t *ep_heads_row(const ep_heads *heads, const int64_t index[EP_ELEMENT]);

static inline lw_tensor ep_heads_tensor(const ep_heads *heads) {
    return lw_strided(heads->dtype, heads->data, EP_HEAD_AXES, heads->sizes, heads->strides);
}

lw_attention_command ep_make_attention(const ep_heads projections[3], const ep_heads *output);

/* The first entries of an attention operator's step. Its results are its output and the two presents. */
enum { EP_QUERY, EP_KEY, EP_VALUE, EP_PAST_KEY, EP_PAST_VALUE, EP_FIRST_OWN_INPUT };

/* How an operator's inputs hold the heads. Without a key and a value, the query holds all three. */
typedef struct ep_projection {
    int64_t heads, key_heads; /* Either may be 0 if the inputs have four axes. */
    ep_list widths;           /* Of the three parts. If it is empty, all heads have one size. */
} ep_projection;

static inline bool ep_are_head_counts(const ep_projection *form) {
    return form->key_heads > 0 && form->heads >= form->key_heads && form->heads <= INT32_MAX;
}

/* The queries, keys and values, whose sizes it checks against each other. */
OrtStatus *ep_find_projections(const ep_tensors *tensors, const ep_step *step, const ep_projection *form,
                               ep_heads found[3]);

/* The keys and values from before a run, and the room for those and the new ones. */
typedef struct ep_caches {
    bool stacked; /* One tensor holds the keys and then the values. */
    ep_heads past[2], present[2];
    void *spare[2]; /* For a present that nothing reads. */
} ep_caches;

/* Checks the pasts against the new keys and values, and gives the positions that they have room for. Without
 * a call, it takes the shapes of the binding. */
OrtStatus *ep_measure_past(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call,
                           const ep_heads projections[3], ep_caches *caches, int64_t *positions);

/* Sets the presents' shapes, in a step for which they are not loose. */
void ep_infer_presents(const ep_step *step, const ep_caches *caches, const ep_heads projections[3],
                       int64_t capacity, ep_shape *shapes);

/* Makes the presents, which may move the step's inputs. Close the caches even if it fails. */
OrtStatus *ep_open_caches(const ep_step *step, const lw_instruction_call *call, const ep_heads projections[3],
                          int64_t capacity, ep_caches *caches);

/* Each batch entry keeps so many positions, or with NULL all, and has zeros after the `added` next ones. A
 * present that is its past's own memory is left as it is. */
void ep_carry_past(const lw_context *context, const ep_caches *caches, const int64_t *kept, int64_t added);
void ep_close_caches(const ep_caches *caches);

/* A mask at or below this absorbs any score. Its key has no weight unless all others have such a mask too. */
#define EP_HIDING_MASK (-1e30F)

/* What is done to the scores, in this order. Each tensor is optional, and broadcasts. */
typedef struct ep_masks {
    ep_heads before;    /* Floats to add. */
    ep_heads condition; /* Booleans, or int32 that are true if positive. */
    bool hides_if;      /* Where the condition is this, `fill` takes the place of all that was added. */
    float fill;
    bool causal;        /* Where a key comes after its query, -FLT_MAX does. */
    bool last_sees_all; /* But not for the last query. */
    ep_heads after;     /* Floats to add. */
    bool guarded;       /* A row whose scores are all -infinity gives zeros, and not NaNs. */
} ep_masks;

/* Completes a command that has no mask and no lengths, and runs it. `keys` counts those of its past too. */
OrtStatus *ep_attend(const ep_step *step, const lw_instruction_call *call, lw_attention_command *command,
                     const ep_masks *masks, const ep_heads *output, int64_t keys);

#endif
