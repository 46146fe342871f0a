/* The pasts and presents of an attention operator. The command itself stores the new keys and values. */
#include "heads.h"

#include <stdlib.h>

/* A copy of fewer bytes is not worth waking a thread for. */
enum { BYTES_PER_TASK = 64 << 10 };

static int tensor_count(const ep_caches *caches) {
    return caches->stacked ? 1 : 2;
}

static int present_entry(const ep_step *step, int which) {
    return step->values.first_result + 1 + which;
}

static ep_shape cache_shape(const ep_caches *caches, const ep_heads *added, int64_t positions) {
    ep_shape shape = {EP_HEAD_AXES,
                      {added->sizes[EP_BATCH], added->sizes[EP_HEAD], positions, added->sizes[EP_ELEMENT]}};
    if (caches->stacked)
        ep_insert_entry(shape.sizes, shape.rank++, 0, 2);
    return shape;
}

static void place(const ep_caches *caches, const ep_view *view, int which, ep_heads pair[2]) {
    pair[which] = ep_as_heads(view);
    if (!caches->stacked)
        return;
    pair[1] = pair[0];
    if (view->data)
        pair[1].data += view->strides[0];
}

OrtStatus *ep_measure_past(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call,
                           const ep_heads projections[3], ep_caches *caches, int64_t *positions) {
    *positions = 0;
    for (int i = 0; i < tensor_count(caches) && ep_has_entry(step, EP_PAST_KEY); i++) {
        const ep_view view = call ? ep_loose_view(step, call, EP_PAST_KEY + i)
                                  : ep_view_of(tensors, step->values.at[EP_PAST_KEY + i]);
        place(caches, &view, i, caches->past);
        *positions = caches->past[0].sizes[EP_TOKEN];
        const ep_shape wanted = cache_shape(caches, &projections[EP_KEY + i], *positions);
        if (!ep_same_shape(&view.shape, &wanted))
            return ep_fail(
                ORT_INVALID_ARGUMENT, "%s: the past %s must have the shape [%s%lld, %lld, %lld, %lld]",
                step->name, i ? "value" : "key", caches->stacked ? "2, " : "",
                (long long)projections[EP_KEY].sizes[EP_BATCH], (long long)projections[EP_KEY].sizes[EP_HEAD],
                (long long)*positions, (long long)projections[EP_KEY + i].sizes[EP_ELEMENT]);
    }
    return NULL;
}

void ep_infer_presents(const ep_step *step, const ep_caches *caches, const ep_heads projections[3],
                       int64_t capacity, ep_shape *shapes) {
    for (int i = 0; i < tensor_count(caches); i++)
        if (ep_has_entry(step, present_entry(step, i)))
            shapes[step->values.at[present_entry(step, i)]] =
                cache_shape(caches, &projections[EP_KEY + i], capacity);
}

OrtStatus *ep_open_caches(const ep_step *step, const lw_instruction_call *call, const ep_heads projections[3],
                          int64_t capacity, ep_caches *caches) {
    for (int i = 0; i < tensor_count(caches); i++) {
        const ep_shape shape = cache_shape(caches, &projections[EP_KEY + i], capacity);
        const int64_t count = ep_element_count(&shape);
        void *data = NULL;
        if (count < 0 || (uint64_t)count > SIZE_MAX / 32)
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: the present is too large", step->name);
        EP_TRY(ep_make_result(step, call, present_entry(step, i), EP_PAST_KEY + i, &shape, &data));
        if (!data && count)
            data = caches->spare[i] = malloc((size_t)count * sizeof(float));
        if (!data && count)
            return ep_no_memory();
        const ep_view view = ep_dense_view(LW_FP32, data, &shape);
        place(caches, &view, i, caches->present);
    }
    for (int i = 0; i < tensor_count(caches) && ep_has_entry(step, EP_PAST_KEY); i++) {
        const ep_view view = ep_loose_view(step, call, EP_PAST_KEY + i);
        place(caches, &view, i, caches->past);
    }
    return NULL;
}

typedef struct carrying {
    const ep_caches *caches;
    const int64_t *kept;
    int64_t added, tasks;
} carrying;

/* A task takes a run of the key heads, as it will in the command that follows. A head's keys and values count
 * as one item each. */
static void carry_heads(void *argument, size_t task) {
    const carrying *job = argument;
    const int64_t *sizes = job->caches->present[0].sizes, items = 2 * sizes[EP_BATCH] * sizes[EP_HEAD];
    for (int64_t i = items * (int64_t)task / job->tasks; i < items * ((int64_t)task + 1) / job->tasks; i++) {
        const ep_heads *past = &job->caches->past[i % 2], *present = &job->caches->present[i % 2];
        const int64_t index[] = {i / 2 / sizes[EP_HEAD], i / 2 % sizes[EP_HEAD], 0};
        const int64_t kept = job->kept ? job->kept[index[EP_BATCH]] : past->sizes[EP_TOKEN];
        const int64_t row = present->strides[EP_TOKEN], end = kept + job->added;
        if (present->data == past->data || !row)
            continue;
        uint8_t *head = ep_heads_row(present, index);
        if (kept)
            memcpy(head, ep_heads_row(past, index), (size_t)(kept * row));
        memset(head + end * row, 0, (size_t)((sizes[EP_TOKEN] - end) * row));
    }
}

void ep_carry_past(const lw_context *context, const ep_caches *caches, const int64_t *kept, int64_t added) {
    int64_t bytes = 0;
    for (const ep_heads *present = caches->present; present < caches->present + 2; present++)
        if (present->data != caches->past[present - caches->present].data)
            bytes += (present->sizes[EP_TOKEN] - added) * present->strides[EP_TOKEN] *
                     present->sizes[EP_HEAD] * present->sizes[EP_BATCH];
    carrying job = {caches, kept, added, bytes / BYTES_PER_TASK};
    job.tasks = job.tasks < 1 ? 1 : job.tasks < context->threads ? job.tasks : context->threads;
    if (job.tasks > 1)
        context->parallel_for(context->parallel_user, carry_heads, &job, (size_t)job.tasks);
    else if (bytes)
        carry_heads(&job, 0);
}

void ep_close_caches(const ep_caches *caches) {
    free(caches->spare[0]);
    free(caches->spare[1]);
}
