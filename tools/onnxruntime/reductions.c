/* Sums, means and extremes along axes. The terms of a result are numbered in row-major order. Term i goes to
 * partial result i mod 16, and the halves of those are folded, as in the library's norms. The library's
 * REDUCE keeps TFLite's order instead, which is one long chain. */
#include "loops.h"
#include "match.h"

#include <math.h>
#include <stdlib.h>

enum { INPUT, RESULT };

typedef struct reduction {
    bool keeps_axes, is_idle_without_axes;
} reduction;

/* Gives a bit for each axis that is reduced. It fails if the list names one that is not there. */
static bool find_axes(const ep_tensors *tensors, const ep_step *step, uint64_t *marks) {
    const ep_list axes = ep_list_of(tensors, step, 0);
    const bool valid = ep_mark_axes(axes, ep_shape_at(tensors, step, INPUT)->rank, marks);
    if (!axes.count && !((const reduction *)step->detail)->is_idle_without_axes)
        *marks = UINT64_MAX;
    return valid;
}

static OrtStatus *infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_shape *x = ep_shape_at(tensors, step, INPUT);
    ep_shape *y = &shapes[step->values.at[RESULT]];
    uint64_t marks = 0;
    if (!find_axes(tensors, step, &marks))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: its axes do not suit an input of %d axes", step->name,
                       x->rank);
    y->rank = 0;
    for (int i = 0; i < x->rank; i++)
        if (!(marks >> i & 1) || ((const reduction *)step->detail)->keeps_axes)
            y->sizes[y->rank++] = marks >> i & 1 ? 1 : x->sizes[i];
    return NULL;
}

enum { PARTIALS = 16, COLUMNS = 64 };

/* The input is [outer, terms, inner], and the result [outer, inner]. Both are dense. */
typedef struct job {
    const void *x;
    void *y;
    int64_t outer, terms, inner;
    uint32_t function, dtype;
} job;

/* An extreme of any NaN is a NaN. */
EP_INLINE float combine(uint32_t function, float total, float term) {
    if (function == LW_REDUCE_SUM)
        return total + term;
    const float better = (function == LW_REDUCE_MAX ? term > total : term < total) ? term : total;
    return isnan(term) ? term : better;
}

/* Gives `width` neighbouring results. With a width and a stride of 1, the partial results are one vector. */
/* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): the first loop sets all that the others read. */
EP_INLINE void fold(uint32_t function, const float *x, int64_t terms, int64_t stride, int64_t width,
                    float *y) {
    float partial[PARTIALS * COLUMNS];
    for (int64_t i = 0; i < PARTIALS * width; i++)
        partial[i] = function == LW_REDUCE_SUM ? 0 : function == LW_REDUCE_MAX ? -INFINITY : INFINITY;
    int64_t first = 0;
    for (; width == 1 && first + PARTIALS <= terms; first += PARTIALS)
#pragma GCC unroll 1
        for (int64_t i = 0; i < PARTIALS; i++)
            partial[i] = combine(function, partial[i], x[(first + i) * stride]);
    for (int64_t i = first; i < terms; i++)
        for (int64_t j = 0, at = i % PARTIALS * width; j < width; j++)
            partial[at + j] = combine(function, partial[at + j], x[i * stride + j]);
    for (int64_t half = PARTIALS / 2 * width; half >= width; half /= 2)
        for (int64_t i = 0; i < half; i++)
            partial[i] = combine(function, partial[i], partial[half + i]);
    memcpy(y, partial, (size_t)width * sizeof *y);
}
/* NOLINTEND(clang-analyzer-core.CallAndMessage) */

EP_INLINE void fold_floats(uint32_t function, const job *self, int64_t from, int64_t to, int64_t width) {
    const float *x = (const float *)self->x + from;
    if (self->inner == 1)
        fold(function, x, self->terms, 1, 1, (float *)self->y + to);
    else
        fold(function, x, self->terms, self->inner, width, (float *)self->y + to);
}

static void fold_integers(const job *self, int64_t from, int64_t to) {
    const int64_t most = self->dtype == LW_INT64 ? INT64_MAX : INT32_MAX;
    int64_t total = self->function == LW_REDUCE_MAX ? -most - 1 : self->function == LW_REDUCE_MIN ? most : 0;
    for (int64_t i = 0; i < self->terms; i++) {
        const int64_t term = ep_index_at(self->dtype, self->x, from + i * self->inner);
        if (self->function == LW_REDUCE_SUM)
            total = (int64_t)((uint64_t)total + (uint64_t)term);
        else if ((term > total) == (self->function == LW_REDUCE_MAX))
            total = term;
    }
    if (self->dtype == LW_INT64)
        ((int64_t *)self->y)[to] = total;
    else
        ((int32_t *)self->y)[to] = (int32_t)total;
}

static int64_t strips_of(const job *self) {
    return (self->inner + COLUMNS - 1) / COLUMNS;
}

EP_WIDEST static bool fold_strips(const void *detail, int64_t first, int64_t end) {
    const job self = *(const job *)detail;
    int64_t row = first / strips_of(&self), column = first % strips_of(&self) * COLUMNS;
    for (int64_t item = first; item < end; item++) {
        const int64_t from = row * self.terms * self.inner + column, to = row * self.inner + column,
                      width = self.inner - column < COLUMNS ? self.inner - column : COLUMNS;
        if (self.dtype != LW_FP32)
            for (int64_t i = 0; i < width; i++)
                fold_integers(&self, from + i, to + i);
        else if (self.function == LW_REDUCE_MAX)
            fold_floats(LW_REDUCE_MAX, &self, from, to, width);
        else if (self.function == LW_REDUCE_MIN)
            fold_floats(LW_REDUCE_MIN, &self, from, to, width);
        else
            fold_floats(LW_REDUCE_SUM, &self, from, to, width);
        for (int64_t i = 0; self.function == LW_REDUCE_MEAN && self.terms && i < width; i++)
            ((float *)self.y)[to + i] /= (float)self.terms;
        column = column + width < self.inner ? column + width : 0;
        row += column == 0;
    }
    return true;
}

/* It fails if other axes lie between the reduced ones, and then counts all of those as outer ones. */
static bool measure(const ep_shape *shape, uint64_t marks, job *self) {
    bool are_neighbours = true;
    for (int i = 0; i < shape->rank; i++) {
        const int64_t size = shape->sizes[i];
        are_neighbours &= !(marks >> i & 1) || size == 1 || self->inner == 1;
        *(marks >> i & 1 ? &self->terms : self->terms == 1 ? &self->outer : &self->inner) *= size;
    }
    if (!are_neighbours) {
        self->outer *= self->inner;
        self->inner = 1;
    }
    return are_neighbours;
}

static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    ep_view from;
    uint64_t marks = 0;
    ep_set_view(&from, tensors, step->values.at[INPUT]);
    find_axes(tensors, step, &marks);
    const int64_t count = ep_element_count(&from.shape);
    job self = {from.data, ep_data_at(tensors, step, RESULT), 1, 1, 1, step->function, from.dtype};
    void *rows = NULL;
    if (count == 0) {
        self.outer = ep_element_count(ep_shape_at(tensors, step, RESULT));
        self.terms = 0;
        self.x = self.y; /* It is not read, but may not be NULL. */
    } else if (!measure(&from.shape, marks, &self)) {
        for (int i = 0, kept = 0; i < from.shape.rank; i++)
            if (!(marks >> i & 1))
                ep_move_view_axis(&from, i, kept++);
        self.x = rows = malloc((size_t)count * ep_dtype_bytes(from.dtype));
        if (!rows)
            return ep_no_memory();
        const ep_view to = ep_dense_view(from.dtype, rows, &from.shape);
        ep_copy_elements(call->context, &from, &to);
    }
    OrtStatus *status = ep_share(call->context, count, self.outer * strips_of(&self), fold_strips, &self);
    free(rows);
    return status;
}

bool ep_match_reduction(ep_match *match) {
    static const ep_step_type type = {infer, .run = run, .folds = true};
    const ep_node *node = match->node;
    const reduction detail = {ep_int(node, "keepdims", 1) != 0, ep_int(node, "noop_with_empty_axes", 0) != 0};
    const bool has_root = strcmp(node->op, "ReduceL2") == 0;
    const char *first = has_root || strcmp(node->op, "ReduceSumSquare") == 0 ? "Square"
                        : strcmp(node->op, "ReduceL1") == 0                  ? "Abs"
                                                                             : NULL;
    const uint32_t dtype = ep_value_of(match, match->y.value)->dtype;
    if (!ep_is_movable(match, match->a.value) ||
        (dtype != LW_FP32 && ((dtype != LW_INT64 && dtype != LW_INT32) || match->function == LW_REDUCE_MEAN)))
        return false;
    const int terms = first ? ep_add_bytes(match, match->y.value) : match->a.value,
              total = has_root ? ep_add_bytes(match, match->y.value) : match->y.value;
    if (first && !ep_add_formula(match, first, EP_VALUES(match->a.value), terms))
        return false;
    ep_step *step = ep_add_typed_step(match, &type, EP_VALUES(terms), EP_VALUES(total));
    step->detail = ep_copy(match->graph, &detail, sizeof detail);
    step->is_light = true;
    return step->detail && ep_read_list(match, step, 0, 1, "axes") &&
           (!has_root || ep_add_formula(match, "Sqrt", EP_VALUES(total), match->y.value));
}
