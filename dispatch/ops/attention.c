/* ATTENTION: the checks. Its driver is in the folder of the same name. */
#include "dispatch/ops/attention/attention.h"

#include "abi/base/checked.h"
#include "abi/tensor/overlap.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/operands.h"
#include "kernels/shared/fma.h"

#include <lanewise/attention.h>

#include <float.h>

static lw_status check_dtype(const lw_view *view, unsigned which, const lw_report *report) {
    const bool is_float = view->type->is_float && view->dtype != LW_FP64;
    const char *wanted = NULL;
    if (which == LW_PAST_LENGTHS || which == LW_KEY_LENGTHS)
        wanted = view->dtype == LW_INT32 || view->dtype == LW_INT64 ? NULL : "int32 or int64";
    else if (which == LW_MASK)
        wanted = is_float || view->type->bytes == 1 ? NULL : "fp32, fp16, bf16, int8 or uint8";
    else if (!is_float)
        wanted = "fp32, fp16 or bf16";
    if (wanted)
        return LW_REFUSE(report, "%s.dtype is %s, but must be %s", view->name, view->type->name, wanted);
    if (view->quant.scheme != LW_QUANT_NONE)
        return LW_REFUSE(report, "%s.quant.scheme is %u, but the tensor must not be quantized", view->name,
                         (unsigned)view->quant.scheme);
    return LW_OK;
}

static lw_status open_tensors(const lw_call *call, lw_view *views) {
    static const char names[][13] = {"query",       "key",    "value",     "mask",       "past_lengths",
                                     "key_lengths", "output", "key_cache", "value_cache"};
    for (unsigned which = 0; which < LW_ATTENTION_TENSORS; which++) {
        lw_view *view = &views[which];
        const unsigned options = (which >= LW_ATTENDED ? LW_VIEW_OUTPUT : LW_VIEW_INPUT) |
                                 (which > LW_VALUE && which != LW_ATTENDED ? LW_VIEW_OPTIONAL : 0);
        LW_TRY(
            lw_open_tensor(call, sizeof(lw_header) + which * sizeof(lw_tensor), names[which], options, view));
        if (view->dtype == LW_ABSENT)
            continue;
        LW_TRY(check_dtype(view, which, &call->report));
        const bool broadcasts = which >= LW_MASK && which < LW_ATTENDED;
        const unsigned rank = broadcasts && which != LW_MASK ? 1 : 4;
        if (broadcasts ? view->rank > rank : view->rank != rank)
            return LW_REFUSE(&call->report, "%s has rank %u, but must have %s%u", view->name,
                             (unsigned)view->rank, broadcasts ? "at most " : "", rank);
    }
    return LW_OK;
}

static lw_status refuse_size(const lw_view *view, unsigned axis, const char *wanted, const lw_view *other,
                             unsigned other_axis, const lw_report *report) {
    return LW_REFUSE(report, "%s.sizes[%u] is %lld, but must %s %s.sizes[%u], which is %lld", view->name,
                     axis, (long long)view->sizes[axis], wanted, other->name, other_axis,
                     (long long)other->sizes[other_axis]);
}

static lw_status check_sizes(const lw_view *views, const lw_report *report) {
    /* For each axis of a tensor, the tensor that sets its size. */
    static const uint8_t rules[][5] = {
        {LW_KEY, LW_QUERY, LW_KEY, LW_KEY, LW_QUERY},
        {LW_VALUE, LW_QUERY, LW_KEY, LW_KEY, LW_VALUE},
        {LW_ATTENDED, LW_QUERY, LW_QUERY, LW_QUERY, LW_VALUE},
        {LW_KEY_CACHE, LW_QUERY, LW_KEY, LW_KEY_CACHE, LW_KEY},
        {LW_VALUE_CACHE, LW_QUERY, LW_KEY, LW_KEY_CACHE, LW_VALUE},
    };
    const lw_view *query = &views[LW_QUERY], *key = &views[LW_KEY];
    const bool cached = views[LW_KEY_CACHE].dtype != LW_ABSENT;
    if (cached != (views[LW_VALUE_CACHE].dtype != LW_ABSENT))
        return LW_REFUSE(report, "%s is absent, but the other cache is given",
                         views[LW_KEY_CACHE + cached].name);
    for (size_t i = 0; i < LW_COUNT_OF(rules); i++) {
        const lw_view *view = &views[rules[i][0]];
        for (unsigned axis = 0; view->dtype && axis < 4; axis++)
            if (view->sizes[axis] != views[rules[i][axis + 1]].sizes[axis])
                return refuse_size(view, axis, "equal", &views[rules[i][axis + 1]], axis, report);
    }
    if (key->sizes[1] == 0 || query->sizes[1] % key->sizes[1])
        return refuse_size(key, 1, "divide", query, 1, report);
    if (cached && key->sizes[2] > views[LW_KEY_CACHE].sizes[2])
        return refuse_size(key, 2, "be at most", &views[LW_KEY_CACHE], 2, report);
    for (unsigned which = LW_MASK; which < LW_ATTENDED; which++) {
        const lw_view *view = &views[which];
        for (unsigned axis = 0; view->dtype && axis < view->rank; axis++) {
            const unsigned place = which == LW_MASK ? axis + 4 - view->rank : 0;
            const lw_view *other = place == 3 ? key : query;
            const unsigned other_axis = place == 3 ? 2 : place;
            if (view->sizes[axis] != 1 && view->sizes[axis] != other->sizes[other_axis] &&
                !(place == 3 && cached))
                return refuse_size(view, axis, "be 1 or equal", other, other_axis, report);
        }
    }
    return LW_OK;
}

static lw_status check_past(const lw_attention_plan *plan, const char *name, int64_t past,
                            const lw_report *report) {
    const int64_t keys = plan->views[LW_KEY].sizes[2];
    if (past < 0 || past > LW_MAX_ELEMENTS)
        return LW_REFUSE(report, "%s is %lld, but must be from 0 to 2^48", name, (long long)past);
    if (plan->cached && past > plan->positions - keys)
        return LW_REFUSE(report, "%s is %lld, which leaves no room for %lld more keys in a key_cache of %lld",
                         name, (long long)past, (long long)keys, (long long)plan->positions);
    return LW_OK;
}

static lw_status plan_call(const lw_call *call, void *memory) {
    lw_attention_plan *plan = memory;
    const lw_report *report = &call->report;
    const lw_view *query = &plan->views[LW_QUERY], *mask = &plan->views[LW_MASK];
    LW_TRY(open_tensors(call, plan->views));
    LW_TRY(check_sizes(plan->views, report));
    lw_read_params(call, offsetof(lw_attention_command, scale), &plan->params, sizeof plan->params);
    if (!(__builtin_fabsf(plan->params.scale) <= FLT_MAX))
        return LW_REFUSE(report, "scale is %g, but must be finite", (double)plan->params.scale);
    if (plan->params.causal > 1)
        return LW_REFUSE(report, "causal is %u, but must be 0 or 1", (unsigned)plan->params.causal);
    if (plan->params.past_length && plan->views[LW_PAST_LENGTHS].dtype)
        return LW_REFUSE(report, "past_length is %u, but must be 0 beside past_lengths",
                         (unsigned)plan->params.past_length);

    plan->cached = plan->views[LW_KEY_CACHE].dtype != LW_ABSENT;
    plan->batch = query->sizes[0];
    plan->key_heads = plan->views[LW_KEY].sizes[1];
    plan->group = query->sizes[1] / plan->key_heads;
    plan->queries = query->sizes[2];
    plan->positions = lw_attended_view(plan, LW_KEY)->sizes[2];
    plan->mask_positions = LW_ANY_SIZE;
    plan->mask_varies = false;
    for (unsigned axis = 0; mask->dtype && axis < mask->rank; axis++) {
        const unsigned place = axis + 4 - mask->rank;
        if (mask->sizes[axis] != 1 && place == 3)
            plan->mask_positions = mask->sizes[axis];
        plan->mask_varies |= mask->sizes[axis] != 1 && (place == 1 || place == 2);
    }
    LW_TRY(check_past(plan, "past_length", plan->params.past_length, report));
    LW_TRY(lw_plan_attention(call, plan));
    if (plan->params.scale == 0)
        plan->params.scale = 1 / lw_sqrt((float)plan->size);
    call->needs->scratch_bytes = plan->scratch_bytes;
    for (unsigned which = LW_QUERY; which < LW_ATTENTION_TENSORS; which++)
        if (plan->views[which].elements && (which <= LW_MASK || which >= LW_ATTENDED) &&
            !lw_has_contiguous_rows(&plan->views[which]))
            call->needs->flags |= which <= LW_MASK ? LW_INFO_INPUT_CONVERTED : LW_INFO_OUTPUT_CONVERTED;
    lw_name_kernel(call, plan->key_store.slots ? "attention" : "attention_few_rows", plan->kernel->tier);
    return LW_OK;
}

/* Also adds the entry's keys to `total`. */
static lw_status check_lengths(const lw_attention_plan *plan, int64_t batch, int64_t *total,
                               const lw_report *report) {
    const int64_t past =
        lw_read_length(plan->tiers, &plan->views[LW_PAST_LENGTHS], batch, plan->params.past_length);
    LW_TRY(check_past(plan, "an element of past_lengths", past, report));
    const int64_t held = plan->views[LW_KEY].sizes[2] + (plan->cached ? past : 0);
    const int64_t length = lw_read_length(plan->tiers, &plan->views[LW_KEY_LENGTHS], batch, held);
    if (length < 0 || length > held)
        return LW_REFUSE(report,
                         "key_lengths is %lld for batch entry %lld, but must be from 0 to its %lld keys",
                         (long long)length, (long long)batch, (long long)held);
    if (plan->mask_positions != LW_ANY_SIZE && plan->mask_positions < length)
        return LW_REFUSE(report, "mask.sizes[%u] is %lld, but batch entry %lld has %lld keys",
                         (unsigned)plan->views[LW_MASK].rank - 1, (long long)plan->mask_positions,
                         (long long)batch, (long long)length);
    *total = lw_sum(*total, length);
    return LW_OK;
}

static lw_status bind(lw_call *call, void *memory) {
    lw_attention_plan *plan = memory;
    const lw_view *views[LW_ATTENTION_TENSORS];
    for (unsigned which = 0; which < LW_ATTENTION_TENSORS; which++) {
        views[which] = &plan->views[which];
        LW_TRY(lw_bind_tensor(call, &plan->views[which], NULL));
        for (unsigned other = 0; which >= LW_ATTENDED && views[which]->elements && other < which; other++)
            LW_TRY(lw_check_apart(views[which], views[other], false, &call->report));
    }
    /* With nothing to write, the work does not bound the batch. */
    const bool writes = plan->units || (plan->cached && plan->views[LW_KEY].elements);
    int64_t total = 0;
    for (int64_t batch = 0; writes && batch < plan->batch; batch++)
        LW_TRY(check_lengths(plan, batch, &total, &call->report));
    plan->mean_length = total / lw_max(plan->batch, 1);
    return lw_take_scratch(call, views, LW_ATTENTION_TENSORS);
}

static void run(const lw_call *call, void *memory) {
    lw_attention_plan *plan = memory;
    plan->scratch = call->scratch;
    lw_run_attention(call, plan);
}

const lw_op lw_op_attention = {sizeof(lw_attention_plan), plan_call, bind, .run = run};
