#include "dispatch/rows/sweep.h"

#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"

/* Staged blocks stay in the first-level cache, and have rows enough to transpose well. */
enum { STAGED_BYTES = 8192, STAGED_COLUMNS = 128, ITEMS_PER_TASK = 4, CACHE_LINE = 64 };

/* The view's own number for an axis of the output, or its rank if it lacks the axis or has size 1 there. */
static unsigned own_axis(const lw_sweep *sweep, unsigned which, unsigned axis) {
    const lw_view *view = &sweep->views[which];
    const unsigned own = axis + view->rank - sweep->views[0].rank;
    return own < view->rank && view->sizes[own] > 1 ? own : view->rank;
}

static lw_sweep_axis describe_axis(const lw_sweep *sweep, unsigned axis) {
    lw_sweep_axis made = {.size = axis < sweep->views[0].rank ? sweep->views[0].sizes[axis] : 1,
                          .axis = axis};
    for (unsigned i = 0; i < sweep->kind.view_count; i++) {
        const lw_view *view = &sweep->views[i];
        const unsigned own = own_axis(sweep, i, axis);
        if (own < view->rank && view->kind == LW_STRIDED)
            made.strides[i] = (ptrdiff_t)view->strides[own];
    }
    return made;
}

/* In the output's order in memory, unless rows are counted. */
static void list_axes(lw_sweep *sweep) {
    lw_sweep_axis *axes = sweep->axes;
    sweep->rank = 0;
    if (sweep->kind.whole_rows)
        axes[sweep->rank++] = describe_axis(sweep, sweep->kind.row_axis);
    for (unsigned axis = sweep->views[0].rank; axis-- > 0;) {
        if (sweep->views[0].sizes[axis] == 1 || (sweep->kind.whole_rows && axis == sweep->kind.row_axis))
            continue;
        const lw_sweep_axis made = describe_axis(sweep, axis);
        unsigned place = sweep->rank++;
        for (; !sweep->kind.whole_rows && place > 0 &&
               lw_magnitude(axes[place - 1].strides[0]) > lw_magnitude(made.strides[0]);
             place--)
            axes[place] = axes[place - 1];
        axes[place] = made;
    }
    if (sweep->rank == 0)
        axes[sweep->rank++] = describe_axis(sweep, LW_MAX_RANK);
}

static bool continues(const lw_sweep *sweep, const lw_sweep_axis *inner, const lw_sweep_axis *outer) {
    for (unsigned i = 0; i < sweep->kind.view_count; i++)
        if (outer->strides[i] != inner->strides[i] * inner->size)
            return false;
    return true;
}

static void merge_axes(lw_sweep *sweep) {
    unsigned kept = 0;
    for (unsigned next = 1; next < sweep->rank; next++) {
        if ((kept || !sweep->kind.whole_rows) && continues(sweep, &sweep->axes[kept], &sweep->axes[next]))
            sweep->axes[kept].size *= sweep->axes[next].size;
        else
            sweep->axes[++kept] = sweep->axes[next];
    }
    sweep->rank = kept + 1;
}

static bool choose_staged(lw_sweep *sweep) {
    bool any = false;
    for (unsigned i = 0; i < sweep->kind.view_count; i++) {
        const ptrdiff_t step = sweep->axes[0].strides[i];
        const bool contiguous = sweep->axes[0].size == 1 || step == sweep->views[i].type->bytes;
        sweep->staged[i] =
            sweep->views[i].kind != LW_STRIDED || !(contiguous || (step == 0 && sweep->kind.repeats));
        any |= sweep->staged[i];
    }
    return any;
}

/* Blocks of about this many elements. */
static void cut_blocks(lw_sweep *sweep, int64_t elements, bool any_staged) {
    const int64_t columns = sweep->axes[0].size, rows = sweep->axes[1].size;
    const int64_t widest = any_staged ? lw_min(elements, lw_max(elements / rows, STAGED_COLUMNS)) : elements;
    sweep->take[0] = sweep->kind.whole_rows ? columns : lw_min(columns, widest);
    sweep->take[1] = lw_max(1, lw_min(rows, elements / sweep->take[0]));
    sweep->task_bytes = sweep->kind.spare_bytes;
    for (unsigned i = 0; i < sweep->kind.view_count; i++)
        if (sweep->staged[i])
            sweep->staging[i] = lw_reserve(&sweep->task_bytes, (size_t)(sweep->take[0] * sweep->take[1]) *
                                                                   sweep->views[i].type->bytes);
}

static lw_status choose_blocks(const lw_call *call, lw_sweep *sweep, bool any_staged) {
    const int64_t total = sweep->views[0].elements;
    sweep->tasks = lw_task_count(call, lw_product(total, sweep->kind.picoseconds) >> 10);
    int64_t elements = total;
    if (sweep->tasks > 1)
        elements = lw_round_up(lw_ceil_div(total, (int64_t)sweep->tasks * ITEMS_PER_TASK), CACHE_LINE);
    if (any_staged)
        elements = lw_min(elements, STAGED_BYTES / sweep->views[1].type->bytes);
    if (any_staged && sweep->kind.whole_rows && sweep->axes[0].size > (int64_t)(SIZE_MAX / 16 / sweep->tasks))
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "input.sizes[%u] is %lld, too long a row to copy",
                       sweep->kind.row_axis, (long long)sweep->axes[0].size);
    for (;;) {
        cut_blocks(sweep, elements, any_staged);
        if (lw_within_budget(call, sweep->tasks, sweep->task_bytes))
            return LW_OK;
        if (elements > CACHE_LINE)
            elements /= 2;
        else if (sweep->tasks > 1)
            sweep->tasks--;
        else
            return lw_refuse_budget(call, sweep->task_bytes);
    }
}

lw_status lw_plan_sweep(const lw_call *call, lw_sweep *sweep) {
    sweep->items = 0;
    LW_TRY(lw_admit_work(call, lw_work_of(&sweep->views[0], 1) + sweep->kind.other_work));
    if (sweep->views[0].elements == 0)
        return LW_OK;
    list_axes(sweep);
    const bool any_staged = choose_staged(sweep);
    if (!any_staged)
        merge_axes(sweep);
    if (sweep->rank == 1)
        sweep->axes[sweep->rank++] = (lw_sweep_axis){.size = 1, .axis = LW_MAX_RANK};
    LW_TRY(choose_blocks(call, sweep, any_staged));
    sweep->items = 1;
    for (unsigned i = 0; i < sweep->rank; i++)
        sweep->items *=
            (size_t)(i < 2 ? lw_ceil_div(sweep->axes[i].size, sweep->take[i]) : sweep->axes[i].size);
    call->needs->scratch_bytes = sweep->tasks * sweep->task_bytes;
    for (unsigned i = 0; i < sweep->kind.view_count; i++)
        if (sweep->staged[i])
            call->needs->flags |= i ? LW_INFO_INPUT_CONVERTED : LW_INFO_OUTPUT_CONVERTED;
    return LW_OK;
}

lw_status lw_take_sweep_scratch(lw_call *call, const lw_sweep *sweep) {
    const lw_view *const views[] = {&sweep->views[0], &sweep->views[1], &sweep->views[2]};
    return lw_take_scratch(call, views, sweep->kind.view_count);
}

lw_status lw_bind_sweep(lw_call *call, void *sweep) {
    lw_sweep *own = sweep;
    LW_TRY(lw_bind_operands(call, own->views, own->kind.view_count, true));
    return lw_take_sweep_scratch(call, own);
}

/* Where a block lies, on the sweep's axes. */
typedef struct place {
    int64_t origin[LW_MAX_RANK], extent[2];
} place;

/* Copies an input's block in, or the output's out. Never inlined: the box would take stack in every call. */
static __attribute__((noinline)) void copy_block(const lw_sweep *sweep, unsigned which, const place *at,
                                                 uint8_t *staging) {
    const lw_view *view = &sweep->views[which];
    lw_box box;
    lw_box_init(&box);
    for (unsigned i = 0; i < sweep->rank; i++) {
        const unsigned own = own_axis(sweep, which, sweep->axes[i].axis);
        if (own == view->rank)
            continue;
        box.origin[own] = at->origin[i];
        box.extent[own] = i < 2 ? at->extent[i] : 1;
        box.strides[own] = (i ? at->extent[0] : 1) * view->type->bytes;
    }
    if (which)
        lw_read_box(sweep->call->tiers, view, &box, staging);
    else
        lw_write_box(sweep->call->tiers, view, &box, staging);
}

static lw_source locate(const lw_sweep *sweep, unsigned which, const place *at, size_t task) {
    const lw_view *view = &sweep->views[which];
    if (sweep->staged[which]) {
        const bool one_row = own_axis(sweep, which, sweep->axes[1].axis) == view->rank;
        return (lw_source){sweep->call->scratch + task * sweep->task_bytes + sweep->staging[which],
                           one_row ? 0 : (ptrdiff_t)at->extent[0] * view->type->bytes,
                           own_axis(sweep, which, sweep->axes[0].axis) == view->rank};
    }
    ptrdiff_t offset = 0;
    for (unsigned i = 0; i < sweep->rank; i++)
        offset += (ptrdiff_t)at->origin[i] * sweep->axes[i].strides[which];
    return (lw_source){view->data + offset, sweep->axes[1].strides[which],
                       sweep->axes[0].strides[which] == 0};
}

static void run_item(const void *job, size_t task, size_t item) {
    const lw_sweep *sweep = job;
    place at = {0};
    int64_t rest = (int64_t)item;
    for (unsigned i = 0; i < 2; i++) {
        const int64_t size = sweep->axes[i].size, take = sweep->take[i];
        at.origin[i] = take == size ? 0 : lw_take_digit(&rest, lw_ceil_div(size, take)) * take;
        at.extent[i] = lw_min(take, size - at.origin[i]);
    }
    const lw_block_place told = {(size_t)(rest * sweep->axes[1].size + at.origin[1]),
                                 sweep->kind.spare_bytes ? sweep->call->scratch + task * sweep->task_bytes
                                                         : NULL};
    for (unsigned i = 2; i < sweep->rank; i++)
        at.origin[i] = lw_take_digit(&rest, sweep->axes[i].size);

    const lw_source out = locate(sweep, 0, &at, task);
    lw_block block = {.out = (uint8_t *)out.data,
                      .out_stride = out.stride,
                      .rows = (size_t)at.extent[1],
                      .columns = (size_t)at.extent[0]};
    for (unsigned i = 1; i < sweep->kind.view_count; i++) {
        block.in[i - 1] = locate(sweep, i, &at, task);
        if (sweep->staged[i])
            copy_block(sweep, i, &at, (uint8_t *)block.in[i - 1].data);
    }
    sweep->kind.run(&block, sweep, &told);
    if (sweep->staged[0] && !sweep->kind.reads_only)
        copy_block(sweep, 0, &at, block.out);
}

void lw_run_sweep(const lw_call *call, void *sweep) {
    lw_sweep *own = sweep;
    if (own->items == 0)
        return;
    own->call = call;
    lw_run_items(call, own->tasks, own->items, run_item, own);
    if (!own->kind.reads_only)
        lw_zero_padding(&own->views[0]);
}
