/* Nodes that read shapes, or that choose or make elements by their indices. */
#include "loops.h"
#include "match.h"

static int result_of(const ep_step *step) {
    return step->values.at[step->values.first_result];
}

static ep_step *add_light_step(ep_match *match, const ep_step_type *type, const int *inputs, int count) {
    ep_step *step = ep_add_typed_step(match, type, inputs, count, EP_VALUES(match->y.value));
    step->is_light = true;
    return step;
}

/* Shape and Size. The step's `axis` and `part` are the first axis and the end, which may count from the end.
 */

static int clamp_axis(int64_t axis, int rank) {
    axis += axis < 0 ? rank : 0;
    return axis < 0 ? 0 : axis > rank ? rank : (int)axis;
}

static OrtStatus *infer_shape(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const int rank = ep_shape_at(tensors, step, 0)->rank,
              count = clamp_axis(step->part, rank) - clamp_axis(step->axis, rank);
    shapes[result_of(step)].rank = step->function == EP_SHAPE;
    shapes[result_of(step)].sizes[0] = count > 0 ? count : 0;
    return NULL;
}

static OrtStatus *run_shape(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const ep_shape *shape = ep_shape_at(tensors, step, 0);
    int64_t *sizes = ep_data_at(tensors, step, 1);
    (void)call;
    if (step->function == EP_SIZE)
        *sizes = ep_element_count(shape);
    else
        memcpy(sizes, shape->sizes + clamp_axis(step->axis, shape->rank),
               (size_t)ep_shape_at(tensors, step, 1)->sizes[0] * sizeof *sizes);
    return NULL;
}

const ep_step_type ep_shape_reader = {infer_shape, .run = run_shape, .folds = true};

static int read_bound(const ep_node *node, const char *name, int fallback) {
    const int64_t axis = ep_int(node, name, fallback);
    return axis < -EP_MAX_RANK ? -EP_MAX_RANK : axis > EP_MAX_RANK ? EP_MAX_RANK : (int)axis;
}

bool ep_match_shape(ep_match *match) {
    ep_step *step = add_light_step(match, &ep_shape_reader, EP_VALUES(match->a.value));
    step->axis = read_bound(match->node, "start", 0);
    step->part = read_bound(match->node, "end", EP_MAX_RANK);
    step->any_strides = 1;
    return ep_is_movable(match, match->a.value) && ep_need_contents(match, match->y.value);
}

/* Gather. */

enum { TABLE, INDICES, GATHERED };

static OrtStatus *infer_gather(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_shape *table = ep_shape_at(tensors, step, TABLE), *indices = ep_shape_at(tensors, step, INDICES);
    const int axis = ep_resolve_axis(step->axis, table->rank);
    ep_shape *y = &shapes[result_of(step)];
    if (axis == NONE || table->rank - 1 + indices->rank > EP_MAX_RANK)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: axis %d does not suit inputs of %d and %d axes", step->name,
                       step->axis, table->rank, indices->rank);
    y->rank = 0;
    for (int i = 0; i < table->rank; i++) {
        for (int j = 0; i == axis && j < indices->rank; j++)
            y->sizes[y->rank++] = indices->sizes[j];
        if (i != axis)
            y->sizes[y->rank++] = table->sizes[i];
    }
    return NULL;
}

OrtStatus *ep_refuse_index(const ep_step *step, int64_t index, int64_t size) {
    return ep_fail(ORT_INVALID_ARGUMENT, "%s: the index %lld is out of the bounds of an axis of size %lld",
                   step->name, (long long)index, (long long)size);
}

typedef struct gathering {
    const uint8_t *table;
    const void *indices;
    uint8_t *result;
    uint32_t index_dtype;
    int64_t size, count, row_bytes; /* Of the axis, of the indices, and of what one index chooses. */
} gathering;

static bool gather_rows(const void *job, int64_t first, int64_t end) {
    const gathering self = *(const gathering *)job;
    const uint8_t *table = self.table + first / self.count * self.size * self.row_bytes;
    for (int64_t item = first, place = first % self.count; item < end; item++) {
        const int64_t index = ep_index_at(self.index_dtype, self.indices, place);
        const uint8_t *row = table + (index < 0 ? index + self.size : index) * self.row_bytes;
        if (self.row_bytes == sizeof(float))
            memcpy(self.result + item * self.row_bytes, row, sizeof(float));
        else
            memcpy(self.result + item * self.row_bytes, row, (size_t)self.row_bytes);
        if (++place == self.count) {
            place = 0;
            table += self.size * self.row_bytes;
        }
    }
    return true;
}

static OrtStatus *run_gather(const ep_tensors *tensors, const ep_step *step,
                             const lw_instruction_call *call) {
    const ep_shape *table = ep_shape_at(tensors, step, TABLE);
    const int axis = ep_resolve_axis(step->axis, table->rank);
    const int64_t elements = ep_element_count(ep_shape_at(tensors, step, GATHERED));
    int64_t inner = 1;
    for (int i = axis + 1; i < table->rank; i++)
        inner *= table->sizes[i];
    const gathering job = {ep_data_at(tensors, step, TABLE),
                           tensors->data[step->values.at[INDICES]],
                           ep_data_at(tensors, step, GATHERED),
                           ep_dtype_at(tensors, step, INDICES),
                           table->sizes[axis],
                           ep_element_count(ep_shape_at(tensors, step, INDICES)),
                           inner * (int64_t)ep_dtype_bytes(ep_dtype_at(tensors, step, TABLE))};
    for (int64_t i = 0; i < job.count; i++) {
        const int64_t index = ep_index_at(job.index_dtype, job.indices, i);
        if (index < -job.size || index >= job.size)
            return ep_refuse_index(step, index, job.size);
    }
    return ep_share(call->context, elements, elements / inner, gather_rows, &job);
}

/* A group would have to copy a constant table, so a large one stays with ONNX Runtime. */
bool ep_match_gather(ep_match *match) {
    enum { LARGEST_TABLE_BYTES = 256 << 10 };
    static const ep_step_type type = {infer_gather, .run = run_gather, .folds = true};
    if (!ep_is_movable(match, match->a.value) || !ep_is_movable(match, match->b.value))
        return false;
    const ep_value *table = ep_value_of(match, match->a.value), *indices = ep_value_of(match, match->b.value);
    if ((indices->dtype != LW_INT32 && indices->dtype != LW_INT64) ||
        (match->choosing && table->constant &&
         ep_element_count(&table->shape) > LARGEST_TABLE_BYTES / (int64_t)ep_dtype_bytes(table->dtype)))
        return false;
    match->function = EP_PICK;
    if (indices->shape.rank == 0 && ep_constant(match->graph, match->b.value))
        return ep_match_move(match);
    return ep_read_axis(match, 0, add_light_step(match, &type, EP_VALUES(match->a.value, match->b.value)));
}

/* Range, of integers. */

static OrtStatus *infer_range(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    int64_t given[3];
    for (int i = 0; i < 3; i++) {
        const ep_list list = tensors->contents[step->values.at[i]];
        if (list.count != 1 || (i == 2 && !*list.at))
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: an input is not one number, or delta is 0", step->name);
        given[i] = *list.at;
    }
    const bool rises = given[2] > 0;
    const uint64_t span = (uint64_t)given[rises] - (uint64_t)given[!rises],
                   delta = rises ? (uint64_t)given[2] : -(uint64_t)given[2];
    shapes[result_of(step)].rank = 1;
    shapes[result_of(step)].sizes[0] = given[rises] > given[!rises] ? (int64_t)((span - 1) / delta + 1) : 0;
    return NULL;
}

static OrtStatus *run_range(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const uint64_t start = (uint64_t)*tensors->contents[step->values.at[0]].at,
                   delta = (uint64_t)*tensors->contents[step->values.at[2]].at;
    void *result = ep_data_at(tensors, step, 3);
    (void)call;
    for (int64_t i = 0; i < ep_shape_at(tensors, step, 3)->sizes[0]; i++)
        if (ep_dtype_at(tensors, step, 3) == LW_INT64)
            ((int64_t *)result)[i] = (int64_t)(start + (uint64_t)i * delta);
        else
            ((int32_t *)result)[i] = (int32_t)(start + (uint64_t)i * delta);
    return NULL;
}

bool ep_match_range(ep_match *match) {
    static const ep_step_type type = {infer_range, .run = run_range, .folds = true};
    for (int i = 0; i < 3; i++)
        if (!ep_need_contents(match, ep_input(match->node, i)))
            return false;
    return add_light_step(match, &type, match->node->inputs, 3) != NULL;
}

/* Trilu. The step's function is 1 for the upper triangle. */

static OrtStatus *infer_triangle(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    if (ep_shape_at(tensors, step, 0)->rank < 2 ||
        (ep_has_entry(step, 1) && ep_element_count(ep_shape_at(tensors, step, 1)) != 1))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has fewer than 2 axes, or k is not one number",
                       step->name);
    return ep_infer_like_input(tensors, step, shapes);
}

static OrtStatus *run_triangle(const ep_tensors *tensors, const ep_step *step,
                               const lw_instruction_call *call) {
    const ep_shape *shape = ep_shape_at(tensors, step, 0);
    const int64_t rows = shape->sizes[shape->rank - 2], columns = shape->sizes[shape->rank - 1],
                  count = ep_element_count(shape), *given = ep_data_at(tensors, step, 1);
    const int64_t k = !given ? 0 : *given < -rows ? -rows : *given > columns ? columns : *given;
    const size_t width = ep_dtype_bytes(ep_dtype_at(tensors, step, 0));
    uint8_t *result =
        memcpy(ep_data_at(tensors, step, 2), ep_data_at(tensors, step, 0), (size_t)count * width);
    (void)call;
    for (int64_t row = 0; row < count / columns; row++, result += (size_t)columns * width) {
        const int64_t wanted = row % rows + k + !step->function, edge = wanted < 0         ? 0
                                                                        : wanted > columns ? columns
                                                                                           : wanted;
        if (step->function)
            memset(result, 0, (size_t)edge * width);
        else
            memset(result + (size_t)edge * width, 0, (size_t)(columns - edge) * width);
    }
    return NULL;
}

bool ep_match_triangle(ep_match *match) {
    static const ep_step_type type = {infer_triangle, .run = run_triangle};
    add_light_step(match, &type, EP_VALUES(match->a.value, match->b.value))->function =
        ep_int(match->node, "upper", 1) != 0;
    return ep_is_movable(match, match->a.value) &&
           (match->b.value == NONE || ep_value_of(match, match->b.value)->dtype == LW_INT64);
}

/* Pad with a constant. A negative pad cuts the input. */

static bool find_pads(const ep_tensors *tensors, const ep_step *step, int axis, int64_t *before,
                      int64_t *after) {
    return ep_find_pads(ep_list_of(tensors, step, 0), ep_list_of(tensors, step, 1),
                        ep_shape_at(tensors, step, 0)->rank, axis, before, after);
}

static OrtStatus *infer_pad(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    ep_shape *y = &shapes[result_of(step)];
    ep_copy_shape(y, ep_shape_at(tensors, step, 0));
    bool suits = !ep_has_entry(step, 1) || ep_element_count(ep_shape_at(tensors, step, 1)) == 1;
    for (int i = 0; suits && i < y->rank; i++) {
        int64_t before = 0, after = 0;
        suits = find_pads(tensors, step, i, &before, &after) && before > INT64_MIN &&
                !__builtin_add_overflow(y->sizes[i], before, &y->sizes[i]) &&
                !__builtin_add_overflow(y->sizes[i], after, &y->sizes[i]) && y->sizes[i] >= 0;
    }
    return suits
               ? NULL
               : ep_fail(ORT_INVALID_ARGUMENT, "%s: the pads or the value do not suit the input", step->name);
}

static OrtStatus *run_pad(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    static const int64_t zero;
    ep_view from = ep_view_of(tensors, step->values.at[0]), to = ep_view_of(tensors, result_of(step));
    ep_view fill =
        ep_dense_view(to.dtype, ep_has_entry(step, 1) ? ep_data_at(tensors, step, 1) : &zero, &(ep_shape){0});
    ep_broadcast_view(&fill, &to.shape, 0);
    ep_copy_elements(call->context, &fill, &to);
    for (int i = 0; i < to.shape.rank; i++) {
        int64_t before = 0, after = 0;
        find_pads(tensors, step, i, &before, &after);
        const int64_t cut = before < 0 ? -before : 0, start = before + cut;
        const int64_t left = from.shape.sizes[i] - cut, room = to.shape.sizes[i] - start;
        if (left <= 0 || room <= 0)
            return NULL;
        from.shape.sizes[i] = to.shape.sizes[i] = left < room ? left : room;
        from.data += cut * from.strides[i];
        to.data += start * to.strides[i];
    }
    ep_copy_elements(call->context, &from, &to);
    return NULL;
}

bool ep_match_plain_pad(ep_match *match) {
    static const ep_step_type type = {infer_pad, .run = run_pad};
    const ep_node *node = match->node;
    ep_step *step = add_light_step(match, &type, EP_VALUES(match->a.value, ep_input(node, 2)));
    step->any_strides = 1U << 0 | 1U << 2;
    return ep_is_movable(match, match->a.value) && ep_float(node, "value", 0) == 0 &&
           (!ep_has(node, "mode") || ep_text_is(node, "mode", "constant")) &&
           ep_read_list(match, step, 0, 1, "pads") && ep_read_list(match, step, 1, 3, "axes");
}
