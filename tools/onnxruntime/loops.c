/* Sharing a loop among threads, and cutting tensors into blocks of rows. */
#include "loops.h"
#include "float_mode.h"

enum { ELEMENTS_PER_TASK = 1 << 14, SHARES_PER_TASK = 4 };

typedef struct sharing {
    ep_items_fn run;
    const void *job;
    int64_t items, share;
    _Atomic int64_t next;
    atomic_bool failed;
} sharing;

static void take_shares(void *argument, size_t task) {
    sharing *self = argument;
    ep_float_mode mode;
    ep_reset_float_mode(&mode);
    (void)task;
    for (int64_t first = 0; (first = atomic_fetch_add(&self->next, self->share)) < self->items;)
        if (!self->run(self->job, first,
                       first + self->share < self->items ? first + self->share : self->items))
            self->failed = true;
    ep_restore_float_mode(&mode);
}

OrtStatus *ep_share(const lw_context *context, int64_t elements, int64_t items, ep_items_fn run,
                    const void *job) {
    const int64_t repaid = elements / ELEMENTS_PER_TASK,
                  tasks = repaid < context->threads ? repaid : context->threads;
    sharing self = {run, job, items, tasks > 1 ? items / (tasks * SHARES_PER_TASK) + 1 : items, 0, false};
    if (tasks > 1)
        context->parallel_for(context->parallel_user, take_shares, &self, (size_t)tasks);
    else
        take_shares(&self, 0);
    return self.failed ? ep_no_memory() : NULL;
}

static int64_t sort_key(const ep_view *view, int axis) {
    return view->shape.sizes[axis] == 1 ? INT64_MAX : view->strides[axis];
}

void ep_sort_axes(ep_view *views, int count, int *order) {
    for (int i = 0; i < views->shape.rank; i++) {
        int place = i;
        for (; place && sort_key(views, place - 1) < sort_key(views, i); place--)
            order[place] = order[place - 1];
        order[place] = i;
        for (int j = 0; j < count; j++)
            ep_move_view_axis(&views[j], i, place);
    }
}

static int64_t blocks_along(const ep_sweep *self, int from_end) {
    const int64_t size = self->views->shape.sizes[self->views->shape.rank - from_end];
    return (size - 1) / (from_end == 1 ? self->columns : self->rows) + 1;
}

static bool run_blocks(const void *job, int64_t first, int64_t end) {
    const ep_sweep *self = job;
    const ep_shape *shape = &self->views->shape;
    const int last = shape->rank - 1;
    for (int64_t item = first; item < end; item++) {
        int64_t index[EP_MAX_RANK], rest = item;
        for (int i = last; i >= 0; i--) {
            const int64_t count = i < last - 1 ? shape->sizes[i] : blocks_along(self, last + 1 - i);
            index[i] = rest % count * (i == last ? self->columns : i == last - 1 ? self->rows : 1);
            rest /= count;
        }
        const int64_t rows = shape->sizes[last - 1] - index[last - 1],
                      columns = shape->sizes[last] - index[last];
        ep_block part;
        part.rows = rows < self->rows ? rows : self->rows;
        part.columns = columns < self->columns ? columns : self->columns;
        for (int i = 0; i < self->count; i++) {
            part.data[i] = ep_address(&self->views[i], index, shape->rank);
            part.row_strides[i] = self->views[i].strides[last - 1];
            part.steps[i] = self->views[i].strides[last];
        }
        self->run(&part, self->detail);
    }
    return true;
}

void ep_join_axes(ep_view *views, int count, int kept) {
    for (int i = views->shape.rank - 1 - kept; i > 0; i--) {
        bool even = true;
        for (int j = 0; j < count && views->shape.sizes[i - 1] != 1; j++)
            even &= views[j].strides[i - 1] == views[j].strides[i] * views->shape.sizes[i];
        for (ep_view *view = views; even && view < views + count; view++) {
            view->shape.sizes[i] *= view->shape.sizes[i - 1];
            ep_move_view_axis(view, i - 1, view->shape.rank - 1);
            view->shape.rank--;
        }
    }
    for (int j = 0; j < count; j++)
        while (views[j].shape.rank < 2)
            ep_insert_view_axis(&views[j], 0);
}

void ep_cut_sweep(ep_sweep *sweep, int64_t elements) {
    ep_view *views = sweep->views;
    int order[EP_MAX_RANK];
    for (int i = EP_A; i < sweep->count; i++)
        ep_broadcast_view(&views[i], &views[EP_Y].shape, 0);
    ep_sort_axes(views, sweep->count, order);
    ep_join_axes(views, sweep->count, 0);
    const int64_t columns = views->shape.sizes[views->shape.rank - 1];
    sweep->columns = columns < elements ? columns : elements;
    sweep->rows = elements / sweep->columns;
}

OrtStatus *ep_run_sweep(const lw_context *context, const ep_sweep *self) {
    const ep_shape *shape = &self->views->shape;
    int64_t items = blocks_along(self, 1) * blocks_along(self, 2);
    for (int i = 0; i < shape->rank - 2; i++)
        items *= shape->sizes[i];
    return ep_share(context, ep_element_count(shape), items, run_blocks, self);
}
