/* Steps that the library has no command for, and that are too common for the general path. */
#ifndef LANEWISE_ONNXRUNTIME_LOOPS_H
#define LANEWISE_ONNXRUNTIME_LOOPS_H

#include "view.h"

#include <stdatomic.h>

/* For a part of an EP_WIDE loop, or one that gains from constant arguments. */
#define EP_INLINE __attribute__((always_inline)) static inline

/* Does the items from `first` up to `end`. It fails if it is out of memory. */
typedef bool (*ep_items_fn)(const void *job, int64_t first, int64_t end);

/* Shares the items among as many threads as so many elements repay. */
OrtStatus *ep_share(const lw_context *context, int64_t elements, int64_t items, ep_items_fn run,
                    const void *job);

/* Puts the axes in the order in which the first view has them in memory, innermost last and those of size 1
 * first. `order` gets their old numbers. */
void ep_sort_axes(ep_view *views, int count, int *order);

enum { EP_Y, EP_A, EP_B, EP_VIEWS, EP_MOST_VIEWS = 12 };

/* A part of the last two axes. */
typedef struct ep_block {
    uint8_t *data[EP_MOST_VIEWS];
    int64_t rows, columns, row_strides[EP_MOST_VIEWS], steps[EP_MOST_VIEWS];
} ep_block;

typedef struct ep_sweep {
    ep_view views[EP_MOST_VIEWS]; /* Of one shape. */
    int count;
    int64_t rows, columns; /* The most in a block. */
    void (*run)(const ep_block *part, const void *detail);
    const void *detail;
} ep_sweep;

/* Joins the axes that every view steps through evenly, apart from the last `kept`, and leaves two or more. */
void ep_join_axes(ep_view *views, int count, int kept);

/* Gives the views the result's shape, and cuts it in the order of its memory into blocks of so many elements.
 */
void ep_cut_sweep(ep_sweep *sweep, int64_t elements);
OrtStatus *ep_run_sweep(const lw_context *context, const ep_sweep *self);

/* The step's result is not empty. */
OrtStatus *ep_run_lookup(const ep_tensors *tensors, const lw_context *context, const ep_step *step);
OrtStatus *ep_run_softmax(const ep_tensors *tensors, const lw_context *context, const ep_step *step);
OrtStatus *ep_run_resample(const ep_tensors *tensors, const lw_context *context, const ep_step *step);

/* Rounds to even and saturates, in a form that compilers vectorize. The result counts from the dtype's
 * minimum, as `zero` does. */
EP_INLINE uint8_t ep_round_to_byte(float steps, int32_t zero) {
    const float low = steps > -512 ? steps : -512, limited = low < 512 ? low : 512;
    const int16_t whole = (int16_t)((int32_t)(limited + 0x1.8p23F - 0x1.8p23F) + zero);
    const int16_t positive = (int16_t)(whole < 0 ? 0 : whole);
    return (uint8_t)(positive > UINT8_MAX ? UINT8_MAX : positive);
}

/* A byte ^ this counts from the dtype's minimum. */
static inline uint8_t ep_flip_of(uint32_t dtype) {
    return dtype == LW_INT8 ? 128 : 0;
}

#endif
