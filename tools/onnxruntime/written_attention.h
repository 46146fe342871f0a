/* Attention that is written out in plain operators. Its ranks are often unknown until a run, so its nodes
 * keep their own steps, and a shortcut stands for them at the shapes that one command takes. */
#ifndef LANEWISE_ONNXRUNTIME_WRITTEN_ATTENTION_H
#define LANEWISE_ONNXRUNTIME_WRITTEN_ATTENTION_H

#include "heads.h"

enum { EP_MOST_SCALES = 4, EP_MOST_STAGES = 16 };

/* The shortcut's entries, after EP_QUERY, EP_KEY and EP_VALUE. The masks are those of ep_masks. */
enum {
    EP_MASK_BEFORE = EP_VALUE + 1,
    EP_MASK_CONDITION,
    EP_MASK_AFTER,
    EP_FIRST_SCALE,
    EP_ATTENDED = EP_FIRST_SCALE + EP_MOST_SCALES
};

/* Of the values that it names, only the shapes are used. */
typedef struct ep_written_attention {
    int stages[EP_MOST_STAGES], stage_count; /* From the first product's result to the second's input. */
    int meets[EP_FIRST_SCALE];               /* For each entry, the result of the node that reads it. */
    int softmax;                             /* Its result. */
    int64_t softmax_axis;
    int attended;        /* The second product's result, or what a Reshape makes of that. */
    ep_list permutation; /* From there to the shortcut's result. It may be empty. */

    /* If the entries of the keys and values are [batch, key heads, 1, keys, size]: what they become once the
     * third axis is repeated, and once it has joined the second. Otherwise NONE, and the keys are transposed.
     */
    int repeated[2], joined[2];

    bool divides[EP_MOST_SCALES];
    bool hides_if, guarded;
    float fill;
} ep_written_attention;

extern const ep_step_type ep_written_attention_type;

#endif
