/* Sharing a loop among threads, and the loops that go over blocks of rows: lookups and softmax. */
#include "loops.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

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
    (void)task;
    for (int64_t first = 0; (first = atomic_fetch_add(&self->next, self->share)) < self->items;)
        if (!self->run(self->job, first,
                       first + self->share < self->items ? first + self->share : self->items))
            self->failed = true;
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

enum { Y, A, B, VIEWS };

/* A part of the last two axes. */
typedef struct block {
    uint8_t *data[VIEWS];
    int64_t rows, columns, row_strides[VIEWS], steps[VIEWS];
} block;

typedef struct sweep {
    ep_view views[VIEWS];  /* Of one shape. */
    int64_t rows, columns; /* The most in a block. */
    void (*run)(const block *part, const void *detail);
    const void *detail;
} sweep;

static int64_t blocks_along(const sweep *self, int from_end) {
    const int64_t size = self->views->shape.sizes[self->views->shape.rank - from_end];
    return (size - 1) / (from_end == 1 ? self->columns : self->rows) + 1;
}

static bool run_blocks(const void *job, int64_t first, int64_t end) {
    const sweep *self = job;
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
        block part = {.rows = rows < self->rows ? rows : self->rows,
                      .columns = columns < self->columns ? columns : self->columns};
        for (int i = 0; i < VIEWS; i++) {
            part.data[i] = ep_address(&self->views[i], index, shape->rank);
            part.row_strides[i] = self->views[i].strides[last - 1];
            part.steps[i] = self->views[i].strides[last];
        }
        self->run(&part, self->detail);
    }
    return true;
}

/* Joins the axes that every view steps through evenly, apart from the last `kept`, and leaves two or more. */
static void join_axes(ep_view *views, int kept) {
    for (int i = views->shape.rank - 1 - kept; i > 0; i--) {
        bool even = true;
        for (int j = 0; j < VIEWS; j++)
            even &= views[j].strides[i - 1] == views[j].strides[i] * views->shape.sizes[i];
        for (ep_view *view = views; even && view < views + VIEWS; view++) {
            view->shape.sizes[i] *= view->shape.sizes[i - 1];
            ep_move_view_axis(view, i - 1, view->shape.rank - 1);
            view->shape.rank--;
        }
    }
    for (int j = 0; j < VIEWS; j++)
        while (views[j].shape.rank < 2)
            ep_insert_view_axis(&views[j], 0);
}

static OrtStatus *run_sweep(const lw_context *context, const sweep *self) {
    const ep_shape *shape = &self->views->shape;
    int64_t items = blocks_along(self, 1) * blocks_along(self, 2);
    for (int i = 0; i < shape->rank - 2; i++)
        items *= shape->sizes[i];
    return ep_share(context, ep_element_count(shape), items, run_blocks, self);
}

/* B's elements choose the rows of the table. */
static void look_up_pairs(const block *part, const void *table) {
    const block at = *part;
    for (int64_t row = 0; row < at.rows; row++) {
        const uint8_t *a = at.data[A] + row * at.row_strides[A], *b = at.data[B] + row * at.row_strides[B];
        uint8_t *y = at.data[Y] + row * at.row_strides[Y];
        for (int64_t i = 0; i < at.columns; i++)
            y[i * at.steps[Y]] =
                ((const uint8_t *)table)[b[i * at.steps[B]] * LW_TABLE_BYTES + a[i * at.steps[A]]];
    }
}

/* B's elements are the rows of the table. */
static void look_up_channels(const block *part, const void *unused) {
    enum { UNROLLED = 8 };
    const block at = *part;
    const bool dense = at.steps[Y] == 1 && at.steps[A] == 1 && at.steps[B] == LW_TABLE_BYTES;
    (void)unused;
    for (int64_t row = 0; row < at.rows; row++) {
        const uint8_t *a = at.data[A] + row * at.row_strides[A], *b = at.data[B] + row * at.row_strides[B];
        uint8_t *y = at.data[Y] + row * at.row_strides[Y];
        int64_t i = 0;
        for (; dense && i + UNROLLED <= at.columns; i += UNROLLED)
            for (int64_t j = i; j < i + UNROLLED; j++)
                y[j] = b[j * LW_TABLE_BYTES + a[j]];
        for (; i < at.columns; i++)
            y[i * at.steps[Y]] = b[i * at.steps[B] + a[i * at.steps[A]]];
    }
}

OrtStatus *ep_run_lookup(const ep_frame *frame, const lw_context *context, const ep_step *step) {
    /* The rows of the table that a block reads stay in the first-level cache. */
    enum { BLOCK_ELEMENTS = 8192, BLOCK_CHANNELS = 64 };
    const bool pairs = step->b.value != NONE;
    sweep self = {{ep_view_of(frame, step->y.value), ep_view_of(frame, step->a.value)},
                  .run = pairs ? look_up_pairs : look_up_channels,
                  .detail = step->table};
    ep_view *views = self.views;
    if (pairs) {
        views[B] = ep_view_of(frame, step->b.value);
    } else {
        const ep_shape rows = ep_place_rows(step, frame->shapes);
        views[B] = ep_dense_view(LW_UINT8, step->table, &rows);
        views[B].strides[0] = LW_TABLE_BYTES;
    }
    ep_broadcast_view(&views[A], &views[Y].shape, 0);
    ep_broadcast_view(&views[B], &views[Y].shape, 0);
    ep_sort_axes(views, VIEWS, (int[EP_MAX_RANK]){0});
    join_axes(views, 0);
    const int last = views->shape.rank - 1;
    const int64_t most = !pairs && views[B].strides[last] ? BLOCK_CHANNELS : BLOCK_ELEMENTS;
    self.columns = views->shape.sizes[last] < most ? views->shape.sizes[last] : most;
    self.rows = BLOCK_ELEMENTS / self.columns;
    return run_sweep(context, &self);
}

typedef struct softmax {
    float weights[LW_TABLE_BYTES]; /* The last is that of a row's greatest element. */
    float steps;                   /* Of the result, from 0 to 1. */
    int32_t zero;
    uint8_t in_flip, out_flip;
} softmax;

/* A row's weights are added in order, so several rows go side by side to hide the additions' latency. */
enum { SOFTMAX_ROWS = 16 };

static uint8_t share_of(const softmax *self, float weight, float sum) {
    return ep_round_to_byte(weight * self->steps / sum, self->zero) ^ self->out_flip;
}

static uint8_t greatest_of(const uint8_t *x, int64_t count, int64_t step, uint8_t flip) {
    uint8_t greatest = 0;
    for (int64_t i = 0; i < count; i++)
        greatest = (x[i * step] ^ flip) > greatest ? x[i * step] ^ flip : greatest;
    return greatest;
}

static void softmax_rows(const block *part, const void *detail) {
    const softmax *self = detail;
    const block at = *part;
    const uint8_t flip = self->in_flip, *x[SOFTMAX_ROWS];
    const float *weights[SOFTMAX_ROWS];
    float sums[SOFTMAX_ROWS] = {0};
    for (int64_t row = 0; row < at.rows; row++) {
        x[row] = at.data[A] + row * at.row_strides[A];
        weights[row] = self->weights + UINT8_MAX -
                       (at.steps[A] == 1 ? greatest_of(x[row], at.columns, 1, flip)
                                         : greatest_of(x[row], at.columns, at.steps[A], flip));
    }
    for (int64_t first = 0; first < at.rows; first += 4) {
        const int64_t last = at.rows - 1;
        const int64_t rows[4] = {first, first + 1 < last ? first + 1 : last,
                                 first + 2 < last ? first + 2 : last, first + 3 < last ? first + 3 : last};
        float four[4] = {0};
        for (int64_t i = 0; i < at.columns; i++)
            for (int j = 0; j < 4; j++)
                four[j] += weights[rows[j]][x[rows[j]][i * at.steps[A]] ^ flip];
        for (int j = 0; j < 4; j++)
            sums[rows[j]] = four[j];
    }
    for (int64_t row = 0; row < at.rows; row++) {
        /* A long row has only 256 different results, and a short one has its weights gathered. */
        const bool tabulates = at.columns > LW_TABLE_BYTES;
        const int64_t count = tabulates ? self->weights + LW_TABLE_BYTES - weights[row] : at.columns;
        const uint8_t *in = x[row];
        uint8_t results[LW_TABLE_BYTES], *y = at.data[Y] + row * at.row_strides[Y];
        float gathered[LW_TABLE_BYTES];
        for (int64_t i = 0; i < count; i++)
            gathered[i] = weights[row][tabulates ? i : in[i * at.steps[A]] ^ flip];
        for (int64_t i = 0; i < count; i++)
            results[i] = share_of(self, gathered[i], sums[row]);
        for (int64_t i = 0; i < at.columns; i++)
            y[i * at.steps[Y]] = results[tabulates ? in[i * at.steps[A]] ^ flip : i];
    }
}

/* The arithmetic is that of ONNX Runtime's QLinearSoftmax, which makes the weights as large as their sum
 * allows. Where its product with the result's steps would overflow, they are made smaller. */
OrtStatus *ep_run_softmax(const ep_frame *frame, const lw_context *context, const ep_step *step) {
    sweep self = {{ep_view_of(frame, step->y.value), ep_view_of(frame, step->a.value)},
                  .rows = SOFTMAX_ROWS,
                  .run = softmax_rows};
    ep_view *views = self.views;
    const int last = views->shape.rank - 1, axis = ep_resolve_axis(step->axis, last + 1);
    self.columns = views->shape.sizes[axis];
    softmax with = {.steps = fminf(floorf(1 / step->y.scale), FLT_MAX),
                    .zero = step->y.zero_point + ep_flip_of(views[Y].dtype),
                    .in_flip = ep_flip_of(views[A].dtype),
                    .out_flip = ep_flip_of(views[Y].dtype)};
    double top = fmax(0, log((double)(FLT_MAX / (float)self.columns)) - 5);
    top = exp(top) * with.steps < FLT_MAX ? top : 0;
    const double scale = step->a.scale, shift = top / scale;
    for (int i = 0; i < LW_TABLE_BYTES; i++)
        with.weights[i] = (float)exp((i - UINT8_MAX + shift) * scale);
    self.detail = &with;

    for (int i = Y; i <= A; i++) {
        ep_move_view_axis(&views[i], axis, last);
        views[i].shape.rank--;
    }
    ep_sort_axes(views, 2, (int[EP_MAX_RANK]){0});
    views[Y].shape.rank = views[A].shape.rank = last + 1;
    views[B] = views[A];
    join_axes(views, 1);
    return run_sweep(context, &self);
}
