/* REDUCE: sums, means, extremes and their indices, over any axes. */
#include "abi/base/checked.h"
#include "abi/tensor/checks.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/folding.h"

enum { OUT, IN };
enum { ITEMS_PER_TASK = 4, CHANNEL_GROUP = 64 };

typedef struct kept_axis {
    int64_t size;
    ptrdiff_t strides[2];
} kept_axis;

typedef struct reduce {
    lw_view views[2];
    struct {
        uint32_t function, axes;
    } given;
    int64_t terms; /* Of each output. */
    lw_folding folding;
    lw_fold fold;
    kept_axis
        kept[LW_MAX_RANK + 1]; /* The fold's channels, its pixels, and then the others, innermost first. */
    unsigned kept_count;
    int64_t take[2]; /* An item's channels and pixels. */
    size_t tasks, items;
} reduce;

static bool is_reduced(const reduce *job, unsigned axis) {
    return job->given.axes >> axis & 1;
}

static lw_status check_sizes(reduce *job, const lw_report *report) {
    const lw_view *input = &job->views[IN], *output = &job->views[OUT];
    if (job->given.axes >> input->rank)
        return LW_REFUSE(report, "axes is 0x%x, but input has rank %u", (unsigned)job->given.axes,
                         (unsigned)input->rank);
    unsigned fewer = 0;
    for (unsigned axis = 0; axis < input->rank; axis++)
        fewer += !is_reduced(job, axis);
    if (output->rank != input->rank && output->rank != fewer)
        return LW_REFUSE(report, "output.rank is %u, but must be %u, or %u without the reduced axes",
                         (unsigned)output->rank, (unsigned)input->rank, fewer);
    job->terms = 1;
    for (unsigned axis = 0, own = 0; axis < input->rank; axis++) {
        const int64_t size = input->sizes[axis], wanted = is_reduced(job, axis) ? 1 : size;
        if (is_reduced(job, axis) && size == 0)
            return LW_REFUSE(report, "input.sizes[%u] is 0, which leaves nothing to reduce", axis);
        if (is_reduced(job, axis))
            job->terms = lw_product(job->terms, size);
        if (is_reduced(job, axis) && output->rank == fewer)
            continue;
        if (output->sizes[own] != wanted)
            return LW_REFUSE(report, "output.sizes[%u] is %lld, but must be %lld", own,
                             (long long)output->sizes[own], (long long)wanted);
        own++;
    }
    LW_TRY(lw_check_strided(output, report));
    return lw_check_strided(input, report);
}

static lw_status check_terms(const reduce *job, int64_t most, const lw_report *report) {
    if (job->terms <= most)
        return LW_OK;
    return LW_FAIL(report, LW_UNSUPPORTED,
                   "input.sizes give %lld terms for each output, past the limit of %lld",
                   (long long)job->terms, (long long)most);
}

static lw_status take_rescaling(reduce *job, const lw_report *report) {
    const lw_view *input = &job->views[IN], *output = &job->views[OUT];
    lw_integer_stage *finish = &job->folding.finish;
    int32_t *multiplier = finish->multipliers[2];
    if (input->dtype == LW_INT32)
        return LW_REFUSE(report, "input.dtype is int32, but for a sum must be int8, uint8, int16 or fp32");
    LW_TRY(lw_check_integer_tensor(output, report));
    if (!lw_format_is_known(input) || !lw_format_is_known(output))
        return LW_OK;
    const int64_t zero = lw_view_zero_point(input, 0);
    LW_TRY(check_terms(job,
                       lw_min((1LL << 31) / lw_max(zero - input->type->min, 1),
                              INT32_MAX / lw_max(input->type->max - zero, 1)),
                       report));
    finish->kind = LW_INTEGER_RESCALE;
    finish->in[0].zero_point = (int32_t)(uint32_t)(zero * job->terms);
    finish->out = lw_integer_format_of(output);
    LW_TRY(lw_take_multiplier(lw_scale_of(input) / lw_scale_of(output), input, output, multiplier, report));
    if (job->given.function == LW_REDUCE_MEAN)
        lw_divide_multiplier(multiplier, (int32_t)job->terms);
    return LW_OK;
}

static lw_status take_formats(const lw_call *call, reduce *job) {
    const lw_report *report = &call->report;
    const lw_view *input = &job->views[IN], *output = &job->views[OUT];
    const uint32_t function = job->given.function;
    job->folding = lw_folding_for(call->tiers, output);
    if (input->dtype != LW_FP32)
        LW_TRY(lw_check_integer_tensor(input, report));
    if (function >= LW_REDUCE_ARG_MAX) {
        if (output->dtype != LW_INT32 || output->quant.scheme)
            return LW_REFUSE(report, "output.dtype is %s, but indices are int32, with no quantization",
                             output->type->name);
        return LW_OK;
    }
    if (input->dtype != LW_FP32 && function <= LW_REDUCE_MEAN)
        return take_rescaling(job, report);
    if (function == LW_REDUCE_MEAN)
        job->folding.divisor = (float)(int32_t)job->terms;
    LW_TRY(lw_check_per_tensor(output, report));
    return lw_check_same_format(input, output, report);
}

/* Both kinds of axes keep their order, so taps are numbered in row-major order. Neighbours merge if they can.
 */
static void list_axes(reduce *job) {
    const lw_view *input = &job->views[IN], *output = &job->views[OUT];
    lw_fold *fold = &job->fold;
    kept_axis *kept = job->kept;
    unsigned count = 1;
    kept[0] = (kept_axis){1, {output->type->bytes, input->type->bytes}};
    for (unsigned axis = input->rank, own = output->rank; axis-- > 0;) {
        own -= !is_reduced(job, axis) || output->rank == input->rank;
        const int64_t size = input->sizes[axis];
        const ptrdiff_t stride = (ptrdiff_t)input->strides[axis];
        kept_axis *inner = &kept[count - 1];
        if (size == 1)
            continue;
        if (!is_reduced(job, axis)) {
            if (inner->strides[IN] * inner->size == stride &&
                inner->strides[OUT] * inner->size == output->strides[own])
                inner->size *= size;
            else
                kept[count++] = (kept_axis){size, {(ptrdiff_t)output->strides[own], stride}};
        } else if (fold->rank &&
                   fold->strides[fold->rank - 1] * (int64_t)fold->taps[fold->rank - 1] == stride) {
            fold->taps[fold->rank - 1] *= (size_t)size;
        } else {
            fold->taps[fold->rank] = (size_t)size;
            fold->strides[fold->rank++] = stride;
        }
    }
    if (fold->rank == 0)
        fold->taps[fold->rank++] = 1;
    fold->lines = (size_t)job->terms / fold->taps[0];
    if (count == 1)
        kept[count++] = (kept_axis){.size = 1};
    job->kept_count = count;
}

static void cut_items(const lw_call *call, reduce *job) {
    const int64_t outputs = job->views[OUT].elements;
    job->tasks = lw_task_count(call, job->views[IN].elements / 16);
    const int64_t each =
        job->tasks > 1 ? lw_ceil_div(outputs, (int64_t)job->tasks * ITEMS_PER_TASK) : outputs;
    job->take[0] = lw_min(job->kept[0].size, lw_round_up(each, CHANNEL_GROUP));
    job->take[1] = lw_min(job->kept[1].size, lw_ceil_div(each, job->take[0]));
    job->items = 1;
    for (unsigned i = 0; i < job->kept_count; i++)
        job->items *= (size_t)lw_ceil_div(job->kept[i].size, i < 2 ? job->take[i] : 1);
}

static lw_status plan(const lw_call *call, void *memory) {
    static const char *const names[] = {"reduce_sum", "reduce_extreme", "reduce_index"};
    const lw_report *report = &call->report;
    reduce *job = memory;
    lw_view *output = &job->views[OUT], *input = &job->views[IN];
    lw_read_params(call, offsetof(lw_reduce_command, function), &job->given, sizeof job->given);
    const uint32_t function = job->given.function;
    if (function > LW_REDUCE_ARG_MIN)
        return LW_REFUSE(report, "function is %u, but must be from 0 to 5", (unsigned)function);
    LW_TRY(lw_open_tensor(call, LW_MEMBER(reduce, input), LW_VIEW_INPUT, input));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(reduce, output), LW_VIEW_OUTPUT, output));
    LW_TRY(check_sizes(job, report));
    LW_TRY(check_terms(job, INT32_MAX, report));
    LW_TRY(take_formats(call, job));
    LW_TRY(lw_admit_work(call, lw_work_of(output, job->terms)));
    job->fold = (lw_fold){.kind = (lw_fold_kind)(function / 2),
                          .least = function > LW_REDUCE_MEAN && function % 2,
                          .dtype = input->dtype};
    lw_name_kernel(call, names[job->fold.kind],
                   input->type->bytes > 2 ? LW_TIER_SCALAR : job->folding.kernel->tier);
    if (output->elements) {
        list_axes(job);
        cut_items(call, job);
    }
    return LW_OK;
}

static lw_status bind(lw_call *call, void *memory) {
    reduce *job = memory;
    LW_TRY(lw_bind_operands(call, job->views, 2, false));
    return lw_has_arrays(job->views, 2) ? take_formats(call, job) : LW_OK;
}

static void run_item(const void *memory, size_t task, size_t item) {
    const reduce *job = memory;
    lw_fold fold = job->fold;
    uint8_t *data[2] = {job->views[OUT].data, job->views[IN].data};
    int64_t rest = (int64_t)item;
    (void)task;
    for (unsigned i = 0; i < job->kept_count; i++) {
        const kept_axis *axis = &job->kept[i];
        const int64_t take = i < 2 ? job->take[i] : 1;
        const int64_t first =
            take == axis->size ? 0 : lw_take_digit(&rest, lw_ceil_div(axis->size, take)) * take;
        if (i < 2)
            *(i ? &fold.pixels : &fold.channels) = (size_t)lw_min(take, axis->size - first);
        for (unsigned side = OUT; side <= IN; side++)
            data[side] += (ptrdiff_t)first * axis->strides[side];
    }
    fold.in = data[IN];
    fold.pixel_step = job->kept[1].strides[IN];
    lw_run_folding(&job->folding, &fold, data[OUT], job->kept[1].strides[OUT]);
}

static void run(const lw_call *call, void *memory) {
    const reduce *job = memory;
    if (job->views[OUT].elements == 0)
        return;
    lw_run_items(call, job->tasks, job->items, run_item, job);
    lw_zero_padding(&job->views[OUT]);
}

const lw_op lw_op_reduce = {sizeof(reduce), plan, bind, .run = run};
