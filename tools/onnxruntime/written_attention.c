#include "written_attention.h"

#include <math.h>

enum { MOST_HEAD_SIZE = 1 << 16 };

static const ep_shape *shape_of(const ep_tensors *tensors, int value) {
    return &tensors->shapes[value];
}

/* Whether it is [batch, heads, queries, columns], where the first two may be one axis, or none. */
static bool has_sizes(const ep_shape *shape, const int64_t *sizes, int64_t columns) {
    const int rank = shape->rank;
    if (rank < 2 || rank > EP_HEAD_AXES || shape->sizes[rank - 2] != sizes[EP_TOKEN] ||
        shape->sizes[rank - 1] != columns)
        return false;
    if (rank == EP_HEAD_AXES)
        return shape->sizes[0] == sizes[EP_BATCH] && shape->sizes[1] == sizes[EP_HEAD];
    return (rank == 3 ? shape->sizes[0] : 1) == sizes[EP_BATCH] * sizes[EP_HEAD];
}

/* The scores' sizes are those of the stage with the most axes. */
static void size_scores(const ep_tensors *tensors, const ep_written_attention *chain, int64_t *sizes) {
    const ep_shape *widest = shape_of(tensors, chain->attended);
    const ep_shape *first = shape_of(tensors, chain->stages[0]);
    for (int i = 0; i < chain->stage_count; i++)
        if (shape_of(tensors, chain->stages[i])->rank >= widest->rank)
            widest = shape_of(tensors, chain->stages[i]);
    for (int i = 0; i < EP_HEAD_AXES; i++) {
        const ep_shape *shape = i < EP_TOKEN ? widest : first;
        const int axis = shape->rank - EP_HEAD_AXES + i;
        sizes[i] = axis < 0 ? 1 : shape->sizes[axis];
    }
}

static bool only_repeats(const ep_tensors *tensors, const ep_step *step, int which) {
    const ep_written_attention *chain = step->detail;
    const ep_shape *given = ep_shape_at(tensors, step, EP_KEY + which);
    const ep_shape *repeated = shape_of(tensors, chain->repeated[which]);
    if (given->rank != 5 || repeated->rank != 5 || given->sizes[2] != 1)
        return false;
    const int64_t *sizes = given->sizes, group = repeated->sizes[2];
    return sizes[1] == ep_shape_at(tensors, step, EP_KEY)->sizes[1] &&
           ep_same_shape(repeated, &(ep_shape){5, {sizes[0], sizes[1], group, sizes[3], sizes[4]}}) &&
           ep_same_shape(shape_of(tensors, chain->joined[which]),
                         &(ep_shape){4, {sizes[0], sizes[1] * group, sizes[3], sizes[4]}});
}

static bool applies(const ep_tensors *tensors, const ep_step *step) {
    const ep_written_attention *chain = step->detail;
    const ep_shape *product = shape_of(tensors, chain->meets[EP_VALUE]);
    const int rank = shape_of(tensors, chain->softmax)->rank;
    int64_t sizes[EP_HEAD_AXES];
    size_scores(tensors, chain, sizes);
    if (ep_element_count(shape_of(tensors, chain->stages[0])) == 0 ||
        ep_resolve_axis(chain->softmax_axis, rank) != rank - 1)
        return false;
    for (int i = 0; i < chain->stage_count; i++)
        if (!has_sizes(shape_of(tensors, chain->stages[i]), sizes, sizes[EP_ELEMENT]))
            return false;
    for (int i = EP_FIRST_SCALE; i < EP_ATTENDED; i++)
        if (ep_has_entry(step, i) && ep_element_count(ep_shape_at(tensors, step, i)) != 1)
            return false;
    for (int i = EP_QUERY; i <= EP_VALUE; i++) {
        const ep_shape *shape = ep_shape_at(tensors, step, i);
        if (shape->rank < 2 || ep_element_count(shape) == 0 ||
            (i != EP_KEY && shape->sizes[shape->rank - 1] > MOST_HEAD_SIZE))
            return false;
    }
    const int64_t size = product->rank ? product->sizes[product->rank - 1] : 0;
    return has_sizes(product, sizes, size) && has_sizes(shape_of(tensors, chain->attended), sizes, size) &&
           (chain->repeated[0] == NONE || (only_repeats(tensors, step, 0) && only_repeats(tensors, step, 1)));
}

/* In a node of three axes, the first holds both the batch and the heads. */
static ep_heads place(const ep_view *view, int rank, const int64_t *sizes) {
    ep_heads heads = ep_as_heads(view);
    if (rank == 3 && heads.sizes[EP_HEAD] > 1) {
        heads.sizes[EP_BATCH] = sizes[EP_BATCH];
        heads.sizes[EP_HEAD] = sizes[EP_HEAD];
        heads.strides[EP_BATCH] = sizes[EP_HEAD] * heads.strides[EP_HEAD];
    }
    return heads;
}

static ep_heads find_input(const ep_tensors *tensors, const ep_step *step, int entry, const int64_t *sizes) {
    const ep_written_attention *chain = step->detail;
    if (!ep_has_entry(step, entry))
        return (ep_heads){0};
    ep_view view = ep_view_of(tensors, step->values.at[entry]);
    if (chain->repeated[0] != NONE && (entry == EP_KEY || entry == EP_VALUE))
        ep_move_view_axis(&view, 2, 0);
    else if (entry == EP_KEY)
        ep_move_view_axis(&view, view.shape.rank - 1, view.shape.rank - 2);
    return place(&view, shape_of(tensors, chain->meets[entry])->rank, sizes);
}

static void repeat(ep_heads *heads, int axis, int64_t size) {
    if (heads->sizes[axis] == 1)
        heads->strides[axis] = 0;
    heads->sizes[axis] = size;
}

static ep_heads find_output(const ep_tensors *tensors, const ep_step *step, const int64_t *sizes) {
    const ep_written_attention *chain = step->detail;
    const ep_view result = ep_view_of(tensors, step->values.at[EP_ATTENDED]);
    ep_view product = result;
    for (int i = 0; i < chain->permutation.count; i++) {
        product.shape.sizes[chain->permutation.at[i]] = result.shape.sizes[i];
        product.strides[chain->permutation.at[i]] = result.strides[i];
    }
    return place(&product, product.shape.rank, sizes);
}

static float find_scale(const ep_tensors *tensors, const ep_step *step) {
    const ep_written_attention *chain = step->detail;
    double scale = 1;
    for (int i = 0; i < EP_MOST_SCALES && ep_has_entry(step, EP_FIRST_SCALE + i); i++) {
        const float given = *(const float *)ep_data_at(tensors, step, EP_FIRST_SCALE + i);
        scale = chain->divides[i] ? scale / given : scale * given;
    }
    return (float)scale;
}

static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const ep_written_attention *chain = step->detail;
    int64_t sizes[EP_HEAD_AXES];
    ep_heads inputs[EP_FIRST_SCALE];
    size_scores(tensors, chain, sizes);
    for (int i = 0; i < EP_FIRST_SCALE; i++)
        inputs[i] = find_input(tensors, step, i, sizes);
    const int64_t key_heads = inputs[EP_KEY + (inputs[EP_KEY].sizes[EP_HEAD] == 1)].sizes[EP_HEAD];
    for (int i = EP_QUERY; i <= EP_VALUE; i++) {
        repeat(&inputs[i], EP_BATCH, sizes[EP_BATCH]);
        repeat(&inputs[i], EP_HEAD, i == EP_QUERY ? sizes[EP_HEAD] : key_heads);
    }
    /* A command takes no scale of 0, and none that is not finite. Such a one stands in for every query. */
    float scale = find_scale(tensors, step);
    const bool is_usual = scale != 0 && isfinite(scale);
    if (!is_usual) {
        inputs[EP_QUERY].data = (uint8_t *)&scale;
        memset(inputs[EP_QUERY].strides, 0, sizeof inputs->strides);
    }
    const ep_heads output = find_output(tensors, step, sizes);
    const ep_masks masks = {
        inputs[EP_MASK_BEFORE],         inputs[EP_MASK_CONDITION], chain->hides_if, chain->fill,
        .after = inputs[EP_MASK_AFTER], .guarded = chain->guarded};
    lw_attention_command command = ep_make_attention(inputs, &output);
    command.scale = is_usual ? scale : 1;
    return ep_attend(step, call, &command, &masks, &output, sizes[EP_ELEMENT]);
}

const ep_step_type ep_written_attention_type = {
    .run = run, .applies = applies, .runs_on = "the attention command"};
