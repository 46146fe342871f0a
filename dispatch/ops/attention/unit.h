/* One unit of attention as a task sees it, and its three steps. */
#ifndef LW_DISPATCH_OPS_ATTENTION_UNIT_H
#define LW_DISPATCH_OPS_ATTENTION_UNIT_H

#include "abi/base/checked.h"
#include "dispatch/ops/attention/attention.h"

enum { FLOAT = sizeof(float) };

typedef struct span {
    int64_t from, to;
} span;

typedef struct unit {
    const lw_attention_plan *plan;
    uint8_t *own; /* The task's scratch. */
    int64_t batch, key_head, head, query;
    size_t heads, queries, rows;
    int64_t position; /* Of its first query. */
    int64_t length;   /* The keys of its batch entry. */
    span keys;        /* The positions that its scores cover. */
    float *normalizers, *scores;
} unit;

static inline span keys_seen(const unit *u, size_t query) {
    const int64_t position = u->position + (int64_t)query, window = u->plan->params.window;
    const int64_t end = u->plan->params.causal ? position + 1 : window ? position + window : u->length;
    const int64_t to = lw_min(end, u->length);
    return (span){window ? lw_min(to, lw_max(0, position - window + 1)) : 0, to};
}

static inline float *score_at(const unit *u, size_t row, int64_t position) {
    return u->scores + row * u->plan->score_stride + (size_t)(position - u->keys.from);
}

/* Each step may be taken in parts. */
void lw_score_keys(const unit *u, span keys);
void lw_weigh_rows(const unit *u, size_t from_row, size_t to_row);
void lw_sum_values(const unit *u, size_t from_row, size_t to_row, span columns);

/* Makes a job's weights the keys, transposed, or the values: from one element to at most the end of the strip
 * that holds it, and at most `most` columns. Also chooses what the job prefetches. */
void lw_fetch_strip(const unit *u, unsigned which, int64_t position, size_t column, size_t most,
                    lw_float_gemm_job *job);

#endif
