/* GATHER: copies the parts of a tensor that some indices name. It needs no scratch. */
#include "abi/base/checked.h"
#include "abi/tensor/checks.h"
#include "abi/tensor/overlap.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/ops.h"

#include <lanewise/moves.h>

enum { INPUT, INDICES, OUTPUT, TENSORS };
enum { ITEM_BYTES = 16384, BYTES_PER_NS = 4 };

typedef struct params {
    uint32_t axis, batch_axes, coordinates, reserved;
} params;

/* Loops over the output's axes, which move through all three tensors. */
typedef struct loops {
    uint32_t rank;
    int64_t sizes[LW_MAX_RANK], strides[LW_MAX_RANK][TENSORS];
} loops;

typedef struct gather {
    lw_view views[TENSORS];
    loops walk;
    uint32_t axis, depth; /* The input's axes that a point indexes. */
    int64_t coordinate_stride;
    int64_t run_bytes, runs, runs_per_item; /* The innermost axes are one run, where they are dense. */
} gather;

static lw_status check_params(const gather *job, const params *given, const lw_report *report) {
    const lw_view *input = &job->views[INPUT], *indices = &job->views[INDICES], *output = &job->views[OUTPUT];
    if (given->reserved)
        return LW_REFUSE(report, "reserved is not zero");
    LW_TRY(lw_check_dtype(indices, LW_INT32, LW_INT64, report));
    LW_TRY(lw_check_same_dtype(output, input, report));
    if ((uint64_t)given->axis + job->depth > input->rank)
        return LW_REFUSE(report, "axis is %u and coordinates %u, but input has rank %u",
                         (unsigned)given->axis, (unsigned)given->coordinates, (unsigned)input->rank);
    if (given->coordinates && (!indices->rank || indices->sizes[indices->rank - 1] != given->coordinates))
        return LW_REFUSE(report, "indices must end with an axis of size %u, as coordinates says",
                         (unsigned)given->coordinates);
    const uint32_t index_axes = indices->rank - (given->coordinates != 0);
    if (given->batch_axes > given->axis || given->batch_axes > index_axes)
        return LW_REFUSE(report, "batch_axes is %u, but axis is %u and indices has rank %u",
                         (unsigned)given->batch_axes, (unsigned)given->axis, (unsigned)indices->rank);
    return lw_check_rank(output, input->rank - job->depth + index_axes - given->batch_axes, report);
}

/* An axis of the output runs along one of another tensor. */
static lw_status follow(gather *job, unsigned axis, unsigned tensor, unsigned its_axis,
                        const lw_report *report) {
    const lw_view *view = &job->views[tensor];
    if (job->walk.sizes[axis] != view->sizes[its_axis])
        return LW_REFUSE(report, "output.sizes[%u] is %lld, but %s.sizes[%u] is %lld", axis,
                         (long long)job->walk.sizes[axis], view->name, its_axis,
                         (long long)view->sizes[its_axis]);
    job->walk.strides[axis][tensor] = view->strides[its_axis];
    return LW_OK;
}

static lw_status plan_walk(gather *job, const params *given, const lw_report *report) {
    const lw_view *output = &job->views[OUTPUT];
    const uint32_t picks = output->rank + job->depth - job->views[INPUT].rank, inner = given->axis + picks;
    loops *walk = &job->walk;
    *walk = (loops){.rank = output->rank};
    for (unsigned axis = 0; axis < output->rank; axis++) {
        walk->sizes[axis] = output->sizes[axis];
        walk->strides[axis][OUTPUT] = output->strides[axis];
        if (axis < given->batch_axes)
            LW_TRY(follow(job, axis, INDICES, axis, report));
        if (axis < given->axis || axis >= inner)
            LW_TRY(follow(job, axis, INPUT, axis < inner ? axis : axis - picks + job->depth, report));
        else
            LW_TRY(follow(job, axis, INDICES, axis - given->axis + given->batch_axes, report));
    }
    job->run_bytes = output->type->bytes;
    for (; walk->rank > inner && output->elements; job->run_bytes *= walk->sizes[--walk->rank]) {
        const int64_t *strides = walk->strides[walk->rank - 1];
        if (walk->sizes[walk->rank - 1] != 1 &&
            (strides[INPUT] != job->run_bytes || strides[OUTPUT] != job->run_bytes))
            break;
    }
    job->runs = output->elements * output->type->bytes / job->run_bytes;
    job->runs_per_item = lw_ceil_div(ITEM_BYTES, job->run_bytes);
    return LW_OK;
}

static lw_status plan(const lw_call *call, void *memory) {
    static const char names[TENSORS][8] = {"input", "indices", "output"};
    gather *job = memory;
    for (unsigned i = 0; i < TENSORS; i++) {
        LW_TRY(lw_open_tensor(call, sizeof(lw_header) + i * sizeof(lw_tensor), names[i],
                              LW_VIEW_IGNORE_QUANT | (i == OUTPUT ? LW_VIEW_OUTPUT : 0), &job->views[i]));
        LW_TRY(lw_check_strided(&job->views[i], &call->report));
    }
    params given;
    lw_read_params(call, offsetof(lw_gather_command, axis), &given, sizeof given);
    const lw_view *indices = &job->views[INDICES];
    job->axis = given.axis;
    job->depth = given.coordinates ? given.coordinates : 1;
    LW_TRY(check_params(job, &given, &call->report));
    job->coordinate_stride = given.coordinates ? indices->strides[indices->rank - 1] : 0;
    LW_TRY(plan_walk(job, &given, &call->report));
    lw_name_kernel(call, "gather", LW_TIER_SCALAR);
    return lw_admit_work(call, lw_max(lw_work_of(&job->views[OUTPUT], job->depth), indices->elements));
}

static int64_t index_at(const lw_view *indices, int64_t offset) {
    int64_t index = lw_load_i32(indices->data + offset);
    if (indices->dtype == LW_INT64)
        memcpy(&index, indices->data + offset, sizeof index);
    return index;
}

static lw_status bind(lw_call *call, void *memory) {
    gather *job = memory;
    const lw_view *indices = &job->views[INDICES];
    for (unsigned i = 0; i < TENSORS; i++)
        LW_TRY(lw_bind_data(call, &job->views[i]));
    for (unsigned i = 0; i < OUTPUT; i++)
        LW_TRY(lw_check_apart(&job->views[OUTPUT], &job->views[i], false, &call->report));
    unsigned along = job->axis;
    for (int64_t place = 0; place < indices->elements; place++) {
        int64_t rest = place, offset = 0;
        for (unsigned axis = indices->rank; axis-- > 0;)
            offset += lw_take_digit(&rest, indices->sizes[axis]) * indices->strides[axis];
        const int64_t index = index_at(indices, offset), size = job->views[INPUT].sizes[along];
        if (index < -size || index >= size)
            return LW_REFUSE(&call->report,
                             "indices has %lld as its element %lld, but input.sizes[%u] is %lld",
                             (long long)index, (long long)place, along, (long long)size);
        along = along + 1 < job->axis + job->depth ? along + 1 : job->axis;
    }
    return LW_OK;
}

static void copy_run(const gather *job, const int64_t offsets[TENSORS]) {
    const lw_view *input = &job->views[INPUT];
    int64_t from = offsets[INPUT];
    for (unsigned i = 0; i < job->depth; i++) {
        const int64_t index = index_at(&job->views[INDICES], offsets[INDICES] + i * job->coordinate_stride);
        from += (index < 0 ? index + input->sizes[job->axis + i] : index) * input->strides[job->axis + i];
    }
    memcpy(job->views[OUTPUT].data + offsets[OUTPUT], input->data + from, (size_t)job->run_bytes);
}

static void advance(const loops *walk, unsigned axis, int64_t steps, int64_t offsets[TENSORS]) {
    for (unsigned i = 0; i < TENSORS; i++)
        offsets[i] += steps * walk->strides[axis][i];
}

static void run_item(const void *argument, size_t task, size_t item) {
    (void)task;
    const gather *job = argument;
    const loops *walk = &job->walk;
    int64_t first = (int64_t)item * job->runs_per_item, position[LW_MAX_RANK], offsets[TENSORS] = {0};
    const int64_t count = lw_min(job->runs_per_item, job->runs - first);
    for (unsigned axis = walk->rank; axis-- > 0;)
        advance(walk, axis, position[axis] = lw_take_digit(&first, walk->sizes[axis]), offsets);
    for (int64_t done = 0; done < count; done++) {
        copy_run(job, offsets);
        for (unsigned axis = walk->rank; axis-- > 0;) {
            const bool wraps = ++position[axis] == walk->sizes[axis];
            advance(walk, axis, wraps ? 1 - position[axis] : 1, offsets);
            if (!wraps)
                break;
            position[axis] = 0;
        }
    }
}

static void run(const lw_call *call, void *memory) {
    const gather *job = memory;
    if (job->runs == 0)
        return;
    lw_zero_padding(&job->views[OUTPUT]);
    lw_run_items(call, lw_task_count(call, job->runs * (job->run_bytes / BYTES_PER_NS + 1)),
                 (size_t)lw_ceil_div(job->runs, job->runs_per_item), run_item, job);
}

const lw_op lw_op_gather = {.plan_bytes = sizeof(gather), .plan = plan, .bind = bind, .run = run};
