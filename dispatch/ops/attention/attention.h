/* The plan of an ATTENTION command, and the parts of its driver.
 *
 * The unit of work is a block of rows, each one query of one head, that share a key head. Three steps take a
 * unit to its outputs: its scores, their weights, and the weighted sums of the values. */
#ifndef LW_DISPATCH_OPS_ATTENTION_ATTENTION_H
#define LW_DISPATCH_OPS_ATTENTION_ATTENTION_H

#include "dispatch/call/call.h"
#include "kernels/attention.h"
#include "kernels/float_layer.h"

/* The tensors, in the command's order. */
enum {
    LW_QUERY,
    LW_KEY,
    LW_VALUE,
    LW_MASK,
    LW_PAST_LENGTHS,
    LW_KEY_LENGTHS,
    LW_ATTENDED,
    LW_KEY_CACHE,
    LW_VALUE_CACHE,
    LW_ATTENTION_TENSORS
};

/* Strips of keys or values that a task has copied, and keeps for its next unit. Each has a slot of its own
 * while there are enough, and the rest take turns in the last slot. */
typedef struct lw_strip_store {
    size_t slots; /* 0: the tensor is read where it lies. */
    size_t slot_bytes, stride;
    size_t strips, tags; /* Offsets in a task's scratch. */
} lw_strip_store;

/* What a slot holds. Key heads count from 1 through the whole batch, so that zeros mean nothing. */
typedef struct lw_strip_tag {
    int64_t head, number;
} lw_strip_tag;

/* With this many, it matters little that units do not go round evenly. */
enum { LW_UNITS_PER_TASK = 4 };

typedef struct lw_attention_plan {
    lw_view views[LW_ATTENTION_TENSORS];
    struct {
        float scale;
        uint32_t causal, window, past_length;
    } params;
    bool cached;
    int64_t batch, key_heads, group, queries;
    int64_t mask_positions; /* LW_ANY_SIZE without a mask, or if one element of it serves all keys. */
    bool mask_varies;       /* From head to head, or from query to query. */
    int64_t positions;      /* The caches' capacity, or without them the keys. */

    const lw_attention_kernel *kernel;
    const lw_float_layer_kernel *gemm;
    lw_tiers tiers;
    size_t size, value_size;
    size_t unit_queries, unit_heads; /* A unit's rows are ordered by head, then by query. */
    int64_t query_blocks, head_blocks, units;
    size_t width;        /* A strip of keys is [size][width], and one of values at most [depth][width]. */
    size_t depth;        /* Both are powers of two. */
    size_t score_stride; /* Floats. */

    /* The most tasks, and the most units that several of them share, when units do not go round evenly. */
    size_t tasks, shared_units;

    /* Scratch is the tasks' parts, and then a part for each task and each shared unit: normalizers, and from
     * `scores` on the scores. */
    size_t task_bytes, unit_bytes, scratch_bytes, scores;
    size_t rows, sums, mask_row, narrow; /* Offsets in a task's part. */
    lw_strip_store key_store, value_store;

    /* Once bound. */
    uint8_t *scratch;
    int64_t mean_length; /* Of the batch entries' keys. */
} lw_attention_plan;

/* Where the keys are read, or with LW_VALUE the values. */
static inline const lw_view *lw_attended_view(const lw_attention_plan *plan, unsigned which) {
    return &plan->views[plan->cached ? which - LW_KEY + LW_KEY_CACHE : which];
}

/* Completes a plan whose fields up to `positions` are set. */
lw_status lw_plan_attention(const lw_call *call, lw_attention_plan *plan);

/* Runs a plan whose views and scratch are bound. */
void lw_run_attention(const lw_call *call, const lw_attention_plan *plan);

/* Part of one head's matrix. A view of lower rank lacks the first axes, and its sizes of 1 broadcast. */
typedef struct lw_slab {
    const lw_view *view;
    int64_t origin[4];
    size_t rows, columns;
} lw_slab;

/* Whether the view is strided, with no gaps along its last axis; and whether it is FP32 too. */
bool lw_has_contiguous_rows(const lw_view *view);
bool lw_has_float_rows(const lw_view *view);

/* The slab in its view, which is strided. */
lw_float_rows lw_slab_in_place(const lw_slab *slab);

/* Copies a slab to floats, in rows `stride` bytes apart, or `transposed` in columns. `narrow` is scratch for
 * as many elements of 2 bytes. */
void lw_read_slab(lw_tiers tiers, const lw_slab *slab, uint8_t *floats, ptrdiff_t stride, bool transposed,
                  uint8_t *narrow);

/* The slab as floats: in place if it can be, and otherwise copied to `buffer`. */
lw_float_rows lw_fetch_slab(lw_tiers tiers, const lw_slab *slab, uint8_t *buffer, uint8_t *narrow);

/* Rounds floats to the view's dtype, ties to even. */
void lw_write_slab(lw_tiers tiers, const lw_slab *slab, const lw_float_rows *floats);

/* Entry `batch` of a bound tensor of lengths, or `otherwise` if the tensor is absent. */
int64_t lw_read_length(lw_tiers tiers, const lw_view *lengths, int64_t batch, int64_t otherwise);

#endif
