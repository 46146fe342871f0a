/* Cuts attention into units, and lays out its scratch. Only the shapes count, never the lengths. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/floats/epilogue.h"
#include "dispatch/ops/attention/attention.h"
#include "dispatch/rows/operands.h"

static const lw_attention_kernel *const kernels[] = {LW_ATTENTION_KERNELS(LW_ROW)};

enum {
    UNIT_ROWS = 48,        /* A multiple of every microkernel's rows. */
    STREAMED_DEPTH = 128,  /* Keys in one call of the microkernel, on values that are read in place, */
    KEPT_DEPTH = 256,      /* and on those that a task keeps. */
    STORE_BYTES = 2 << 20, /* The most that a task keeps of the keys, and of the values. */
    MOST_SCORES = 1 << 30, /* In a row, so that the sum of the weights fits. */
    MOST_SIZE = 1 << 16,   /* With this, a task's buffers fit 32 bits. */
};

/* What a budget can take away, in this order. */
typedef struct allowance {
    size_t store_bytes, rows, tasks, width;
} allowance;

/* With no strips, there is room for one all the same. Rows are an odd number of cache lines apart, so that
 * they fall into different sets. */
static void plan_store(lw_attention_plan *plan, lw_strip_store *store, size_t rows, size_t columns,
                       int64_t strips, size_t most_bytes) {
    store->stride = (lw_align(columns, LW_FLOAT_PANEL) | LW_FLOAT_PANEL) * sizeof(float);
    store->slot_bytes = rows * store->stride;
    store->slots = (size_t)lw_min(strips, lw_max(1, (int64_t)(most_bytes / store->slot_bytes)));
    store->strips = lw_reserve(&plan->task_bytes, (store->slots + !strips) * store->slot_bytes);
    store->tags = lw_reserve(&plan->task_bytes, store->slots * sizeof(lw_strip_tag));
}

static void cut_units(lw_attention_plan *plan, const allowance *allowed) {
    const int64_t rows = (int64_t)allowed->rows;
    plan->unit_queries = (size_t)lw_max(1, lw_min(plan->queries, rows));
    plan->unit_heads = (size_t)lw_max(1, lw_min(plan->group, rows / (int64_t)plan->unit_queries));
    plan->query_blocks = lw_ceil_div(plan->queries, (int64_t)plan->unit_queries);
    plan->head_blocks = lw_ceil_div(plan->group, (int64_t)plan->unit_heads);
    if (plan->head_blocks)
        plan->unit_heads = (size_t)lw_ceil_div(plan->group, plan->head_blocks);
    plan->units = lw_product(lw_product(plan->batch, plan->key_heads),
                             lw_product(plan->head_blocks, plan->query_blocks));
    plan->tasks = allowed->tasks;
    plan->shared_units = plan->units / LW_UNITS_PER_TASK < (int64_t)plan->tasks
                             ? (size_t)lw_min(plan->units, (int64_t)plan->tasks - 1)
                             : 0;
}

/* The most positions that a unit's scores cover. */
static int64_t span_of(const lw_attention_plan *plan) {
    const int64_t reach = (int64_t)plan->params.window * (plan->params.causal ? 1 : 2);
    return reach ? lw_min(plan->positions, reach + (int64_t)plan->unit_queries + LW_KEY_BLOCK)
                 : plan->positions;
}

/* That kernel comes back to each key several times, so the keys must not crowd into a few sets of the cache.
 */
static bool suits_score_kernel(const lw_view *keys) {
    return lw_has_contiguous_rows(keys) && keys->sizes[3] % LW_KEY_STEP == 0 &&
           (keys->strides[2] % 1024 || lw_magnitude(keys->strides[2]) <= keys->sizes[3] * keys->type->bytes);
}

/* The bytes of scratch, or LW_TOO_BIG. */
static int64_t lay_out(lw_attention_plan *plan, const allowance *allowed) {
    cut_units(plan, allowed);
    const size_t rows = plan->unit_queries * plan->unit_heads;
    /* Room for the kernels to run over, and an odd number of cache lines, so that rows fall into different
     * sets. */
    const int64_t stride = lw_round_up(span_of(plan) + LW_KEY_BLOCK, LW_KEY_BLOCK) | LW_KEY_BLOCK;
    if (stride > lw_min(MOST_SCORES, (int64_t)(SIZE_MAX / 16 / rows)))
        return LW_TOO_BIG;
    plan->score_stride = (size_t)stride;
    plan->unit_bytes = 0;
    lw_reserve(&plan->unit_bytes, rows * sizeof(float));
    plan->scores = lw_reserve(&plan->unit_bytes, rows * plan->score_stride * sizeof(float));

    const bool reused = plan->query_blocks * plan->head_blocks > 1;
    const bool keys_in_place =
        rows <= plan->kernel->few_rows && suits_score_kernel(lw_attended_view(plan, LW_KEY));
    const bool values_in_place =
        !(reused && allowed->store_bytes) && lw_has_contiguous_rows(lw_attended_view(plan, LW_VALUE));
    const size_t width = plan->width = allowed->width, kept = reused ? allowed->store_bytes : 0;
    const size_t depth = plan->depth = values_in_place ? STREAMED_DEPTH : kept ? KEPT_DEPTH : width;
    const int64_t positions = lw_max(1, plan->positions),
                  across = lw_ceil_div((int64_t)plan->value_size, (int64_t)width);
    plan->task_bytes = 0;
    if (keys_in_place)
        plan_store(plan, &plan->key_store, LW_KEY_BLOCK, plan->size, 0, 0);
    else
        plan_store(plan, &plan->key_store, plan->size, width, lw_ceil_div(positions, (int64_t)width), kept);
    if (values_in_place)
        plan_store(plan, &plan->value_store, 1, 1, 0, 0);
    else
        plan_store(plan, &plan->value_store, (size_t)lw_min((int64_t)depth, positions),
                   lw_min_size(width, plan->value_size),
                   lw_product(lw_ceil_div(positions, (int64_t)depth), across), kept);

    const size_t widest = plan->size > plan->value_size ? plan->size : plan->value_size;
    const size_t row_bytes = rows * widest * sizeof(float);
    const size_t mask_bytes = plan->views[LW_MASK].dtype ? plan->score_stride * sizeof(float) : 0;
    plan->rows = lw_reserve(&plan->task_bytes, row_bytes);
    plan->sums = lw_reserve(&plan->task_bytes, row_bytes);
    plan->mask_row = lw_reserve(&plan->task_bytes, mask_bytes);
    const int64_t largest =
        lw_max(lw_max((int64_t)row_bytes, (int64_t)mask_bytes),
               lw_max((int64_t)plan->key_store.slot_bytes, (int64_t)plan->value_store.slot_bytes));
    plan->narrow = lw_reserve(&plan->task_bytes, (size_t)largest / 2);
    const int64_t tasks = (int64_t)plan->tasks;
    return lw_sum(lw_product(tasks, (int64_t)plan->task_bytes),
                  lw_product(tasks + (int64_t)plan->shared_units, (int64_t)plan->unit_bytes));
}

static bool reduce(allowance *allowed) {
    if (allowed->store_bytes)
        allowed->store_bytes = allowed->store_bytes > STORE_BYTES / 64 ? allowed->store_bytes / 4 : 0;
    else if (allowed->rows > 1)
        allowed->rows /= 2;
    else if (allowed->tasks > 1)
        allowed->tasks /= 2;
    else if (allowed->width > LW_KEY_BLOCK)
        allowed->width = LW_KEY_BLOCK;
    else
        return false;
    return true;
}

static int64_t work_of(const lw_attention_plan *plan) {
    const lw_view *output = &plan->views[LW_ATTENDED];
    const int64_t reach = plan->params.causal ? plan->params.window : 2 * (int64_t)plan->params.window - 1;
    const int64_t keys = plan->params.window ? lw_min(plan->positions, reach) : plan->positions;
    const int64_t rows = output->elements / (int64_t)plan->value_size;
    const int64_t products =
        lw_product(lw_product(rows, lw_max(keys, 1)), (int64_t)(plan->size + plan->value_size));
    const int64_t stored = plan->cached ? plan->views[LW_KEY].elements + plan->views[LW_VALUE].elements : 0;
    return lw_sum(lw_sum(products, stored), lw_work_of(output, 0));
}

lw_status lw_plan_attention(const lw_call *call, lw_attention_plan *plan) {
    for (unsigned which = LW_KEY; which <= LW_VALUE; which++) {
        const lw_view *view = &plan->views[which];
        if (view->sizes[3] < 1 || view->sizes[3] > MOST_SIZE)
            return LW_FAIL(&call->report, view->sizes[3] ? LW_UNSUPPORTED : LW_INVALID,
                           "%s.sizes[3] is %lld, but must be from 1 to 65536", view->name,
                           (long long)view->sizes[3]);
    }
    plan->size = (size_t)plan->views[LW_KEY].sizes[3];
    plan->value_size = (size_t)plan->views[LW_VALUE].sizes[3];
    const int64_t work = work_of(plan);
    LW_TRY(lw_admit_work(call, work));
    plan->tiers = call->tiers;
    LW_PICK(plan->kernel, kernels, call->tiers);
    plan->gemm = lw_find_layer_kernel(call->tiers);

    allowance allowed = {STORE_BYTES, UNIT_ROWS, lw_task_count(call, work / plan->gemm->macs_per_ns),
                         LW_FLOAT_STRIP};
    for (;;) {
        const int64_t bytes = lay_out(plan, &allowed);
        const bool addressable = bytes < LW_TOO_BIG && bytes < PTRDIFF_MAX;
        plan->scratch_bytes = (size_t)bytes;
        if (addressable && lw_within_budget(call, 1, plan->scratch_bytes))
            return LW_OK;
        if (reduce(&allowed))
            continue;
        if (addressable)
            return lw_refuse_budget(call, plan->scratch_bytes);
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "%s.sizes[2] is %lld, too long a row of scores",
                       lw_attended_view(plan, LW_KEY)->name, (long long)plan->positions);
    }
}
