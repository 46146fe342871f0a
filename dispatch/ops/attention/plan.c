/* Cuts attention into units, and lays out its scratch. Only the shapes count, never the lengths. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/ops/attention/attention.h"
#include "dispatch/rows/operands.h"

static const lw_attention_kernel *const kernels[] = {LW_ATTENTION_KERNELS(LW_ROW)};
static const lw_float_layer_kernel *const gemm_kernels[] = {LW_FLOAT_LAYER_KERNELS(LW_ROW)};

enum {
    UNIT_ROWS = 48,        /* A multiple of every microkernel's rows. */
    STORE_BYTES = 2 << 20, /* The most that a task keeps of the keys, and of the values. */
    UNITS_PER_TASK = 4,    /* From here on, it matters little that units do not divide evenly. */
    MOST_SIZE = 1 << 16,   /* With this, a task's buffers fit 32 bits. */
};

/* What a budget can take away, in this order. */
typedef struct allowance {
    size_t store_bytes, rows, tasks, side;
} allowance;

/* With no strips, there is room for one all the same. */
static void plan_store(lw_attention_plan *plan, lw_strip_store *store, size_t floats, int64_t strips,
                       size_t most_bytes) {
    store->slot_bytes = floats * sizeof(float);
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
    plan->units = lw_product(lw_product(plan->batch, plan->key_heads),
                             lw_product(plan->head_blocks, plan->query_blocks));
    plan->tasks = allowed->tasks;
    const int64_t tasks = (int64_t)plan->tasks;
    plan->in_steps = plan->units < UNITS_PER_TASK * tasks && plan->units % tasks;
}

/* The most positions that a unit's scores cover. */
static int64_t span_of(const lw_attention_plan *plan) {
    const int64_t reach = (int64_t)plan->params.window * (plan->params.causal ? 1 : 2);
    return reach ? lw_min(plan->positions, reach + (int64_t)plan->unit_queries + LW_KEY_BLOCK)
                 : plan->positions;
}

/* The bytes of scratch, or LW_TOO_BIG. */
static int64_t lay_out(lw_attention_plan *plan, const allowance *allowed) {
    cut_units(plan, allowed);
    const size_t rows = plan->unit_queries * plan->unit_heads;
    /* Room for the kernels to run over, and an odd number of cache lines, so that rows fall into different
     * sets. */
    const int64_t stride = lw_round_up(span_of(plan) + LW_KEY_BLOCK, LW_KEY_BLOCK) | LW_KEY_BLOCK;
    if (stride > (int64_t)(SIZE_MAX / 16 / rows))
        return LW_TOO_BIG;
    plan->score_stride = (size_t)stride;
    plan->unit_bytes = 0;
    lw_reserve(&plan->unit_bytes, rows * sizeof(float));
    plan->scores = lw_reserve(&plan->unit_bytes, rows * plan->score_stride * sizeof(float));

    const bool reused = plan->query_blocks * plan->head_blocks > 1;
    const bool keys_in_place = rows <= plan->kernel->few_rows && plan->size % LW_KEY_STEP == 0 &&
                               lw_has_contiguous_rows(lw_attended_view(plan, LW_KEY));
    const bool values_in_place =
        !(reused && allowed->store_bytes) && lw_has_contiguous_rows(lw_attended_view(plan, LW_VALUE));
    const size_t side = plan->side = allowed->side, kept = reused ? allowed->store_bytes : 0;
    const int64_t down = lw_max(1, lw_ceil_div(plan->positions, (int64_t)side));
    const int64_t across = lw_ceil_div((int64_t)plan->value_size, (int64_t)side);
    plan->task_bytes = 0;
    plan_store(plan, &plan->key_store, plan->size * (keys_in_place ? LW_KEY_BLOCK : side),
               keys_in_place ? 0 : down, kept);
    plan_store(plan, &plan->value_store,
               values_in_place ? 1 : side * lw_min_size(side, lw_align(plan->value_size, LW_FLOAT_PANEL)),
               values_in_place ? 0 : lw_product(down, across), kept);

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
                  lw_product(plan->in_steps ? plan->units : tasks, (int64_t)plan->unit_bytes));
}

static bool reduce(allowance *allowed) {
    if (allowed->store_bytes)
        allowed->store_bytes = allowed->store_bytes > STORE_BYTES / 64 ? allowed->store_bytes / 4 : 0;
    else if (allowed->rows > 1)
        allowed->rows /= 2;
    else if (allowed->tasks > 1)
        allowed->tasks /= 2;
    else if (allowed->side > LW_KEY_BLOCK)
        allowed->side = LW_KEY_BLOCK;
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
    LW_PICK(plan->gemm, gemm_kernels, call->tiers);

    allowance allowed = {STORE_BYTES, UNIT_ROWS, lw_task_count(call, work / 16), LW_FLOAT_STRIP};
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
