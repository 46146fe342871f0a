/* MultiHeadAttention, QAttention and the two operators named Attention. Each appends its keys and values to
 * all of a past, and has masks that ep_attend takes. */
#include "float_steps.h"
#include "heads.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    BIAS = EP_FIRST_OWN_INPUT, /* Of the three projections, one after another. */
    PADDING,                   /* The mask of ONNX Runtime's own operators, in int32. */
    MASK,                      /* Floats or booleans, which broadcast to the scores. */
    OUTPUT,
    PRESENT_KEY,
    PRESENT_VALUE,
    BIASED, /* The projections with their bias. */
};

typedef struct attributes {
    ep_projection form;
    float scale, fill;
    bool causal, stacked;
    bool is_standard; /* ONNX's operator, not one of ONNX Runtime's. */
} attributes;

static int64_t width_of(const ep_heads *heads) {
    return heads->sizes[EP_HEAD] * heads->sizes[EP_ELEMENT];
}

static bool has_caches(const ep_step *step) {
    return ep_has_entry(step, EP_PAST_KEY) || ep_has_entry(step, PRESENT_KEY) ||
           ep_has_entry(step, PRESENT_VALUE);
}

static OrtStatus *infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const attributes *given = step->detail;
    ep_heads projections[3];
    EP_TRY(ep_find_projections(tensors, step, &given->form, projections));
    const int64_t *query = projections[EP_QUERY].sizes, size = projections[EP_VALUE].sizes[EP_ELEMENT];
    const int *values = step->values.at;
    shapes[values[OUTPUT]] = shapes[values[EP_QUERY]].rank == 3
                                 ? (ep_shape){3, {query[EP_BATCH], query[EP_TOKEN], query[EP_HEAD] * size}}
                                 : (ep_shape){4, {query[EP_BATCH], query[EP_HEAD], query[EP_TOKEN], size}};
    if (given->stacked && has_caches(step) && size != query[EP_ELEMENT])
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: a past or present needs keys and values of one head size",
                       step->name);
    int64_t width = 0, count = 0;
    for (int i = EP_QUERY; i <= EP_VALUE && ep_has_entry(step, BIAS); i++) {
        width += width_of(&projections[i]);
        count += ep_element_count(ep_shape_at(tensors, step, i));
    }
    shapes[values[BIASED]] = (ep_shape){1, {count}};
    if (ep_has_entry(step, BIAS) && ep_element_count(ep_shape_at(tensors, step, BIAS)) != width)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the bias must have %lld elements", step->name,
                       (long long)width);
    if (step->loose)
        return NULL;
    ep_caches caches = {.stacked = given->stacked};
    int64_t past = 0;
    EP_TRY(ep_measure_past(tensors, step, NULL, projections, &caches, &past));
    ep_infer_presents(step, &caches, projections, past + projections[EP_KEY].sizes[EP_TOKEN], shapes);
    return NULL;
}

typedef struct running {
    const ep_tensors *tensors;
    const ep_step *step;
    const lw_instruction_call *call;
    ep_heads projections[3];
    ep_caches caches;
    int64_t scores[EP_HEAD_AXES];
    uint8_t *visible; /* A mask that was made from bounds. */
} running;

/* Keys and values with four axes come from an earlier run, which has added their bias. */
static void add_bias(running *self) {
    const float *bias = ep_data_at(self->tensors, self->step, BIAS);
    float *sums = ep_data_at(self->tensors, self->step, BIASED);
    for (int i = EP_QUERY; bias && sums && i <= EP_VALUE; bias += width_of(&self->projections[i++])) {
        ep_heads *projection = &self->projections[i];
        const ep_shape *shape = ep_shape_at(self->tensors, self->step, i);
        if (shape->rank != 3 || ep_element_count(shape) == 0)
            continue;
        const ep_heads biased = ep_heads_by_token(sums, projection);
        const int64_t width = shape->sizes[2], rows[] = {shape->sizes[0], 1, shape->sizes[1]};
        int64_t index[EP_ELEMENT] = {0};
        do {
            const float *row = (const float *)ep_heads_row(projection, index);
            for (int64_t column = 0; column < width; column++)
                *sums++ = row[column] + bias[column];
        } while (ep_next_index(index, rows, EP_ELEMENT));
        *projection = biased;
    }
}

/* Each batch entry's end, and then maybe each one's start. A longer form holds offsets that are of no use. */
static OrtStatus *read_bounds(running *self, const int32_t *bounds, int64_t count, ep_heads *condition) {
    const int64_t batch = self->scores[EP_BATCH], keys = self->scores[EP_ELEMENT];
    if (count != batch && count != 2 * batch && count != 3 * batch + 2)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the mask has %lld bounds, but the batch has %lld entries",
                       self->step->name, (long long)count, (long long)batch);
    self->visible = calloc((size_t)batch + 1, (size_t)keys + 1);
    if (!self->visible)
        return ep_no_memory();
    for (int64_t i = 0; i < batch; i++)
        for (int64_t key = 0; key < keys; key++)
            self->visible[i * keys + key] =
                key < bounds[i] && (count != 2 * batch || key >= bounds[batch + i]);
    *condition = ep_dense_heads(EP_BOOL, self->visible, (const int64_t[]){batch, 1, 1, keys});
    return NULL;
}

static OrtStatus *refuse_mask(const running *self, const char *name) {
    const int64_t *sizes = self->scores;
    return ep_fail(ORT_INVALID_ARGUMENT,
                   "%s: the %s does not suit scores of the shape [%lld, %lld, %lld, %lld]", self->step->name,
                   name, (long long)sizes[0], (long long)sizes[1], (long long)sizes[2], (long long)sizes[3]);
}

/* Bounds, [batch, keys] or [batch, queries, keys]. One column stands for no mask. */
static OrtStatus *read_padding(running *self, ep_heads *condition) {
    ep_view view = ep_loose_view(self->step, self->call, PADDING);
    const int rank = view.shape.rank;
    if (rank == 1)
        return read_bounds(self, (const int32_t *)view.data, view.shape.sizes[0], condition);
    if (rank == 2 && view.shape.sizes[1] == 1)
        return NULL;
    if (rank != 2 && rank != 3)
        return refuse_mask(self, "padding mask");
    while (view.shape.rank < EP_HEAD_AXES)
        ep_insert_view_axis(&view, 1);
    *condition = ep_as_heads(&view);
    return ep_heads_broadcast(condition, self->scores) ? NULL : refuse_mask(self, "padding mask");
}

static OrtStatus *read_masks(running *self, ep_masks *masks) {
    const attributes *given = self->step->detail;
    /* ONNX Runtime hides no key from a lone query. Its own operators hide none from the last of several. */
    *masks = (ep_masks){.fill = given->fill,
                        .causal = given->causal && self->scores[EP_TOKEN] > 1,
                        .last_sees_all = !given->is_standard};
    if (ep_has_entry(self->step, PADDING))
        EP_TRY(read_padding(self, &masks->condition));
    if (!ep_has_entry(self->step, MASK))
        return NULL;
    const ep_view view = ep_loose_view(self->step, self->call, MASK);
    ep_heads *mask = view.dtype == EP_BOOL ? &masks->condition
                     : given->is_standard  ? &masks->before
                                           : &masks->after;
    *mask = ep_as_heads(&view);
    if (view.shape.rank > EP_HEAD_AXES || mask->sizes[EP_ELEMENT] != self->scores[EP_ELEMENT] ||
        !ep_heads_broadcast(mask, self->scores))
        return refuse_mask(self, given->is_standard ? "mask" : "attention bias");
    return NULL;
}

static OrtStatus *run_with_caches(running *self) {
    const ep_tensors *tensors = self->tensors;
    const ep_step *step = self->step;
    const attributes *given = step->detail;
    ep_heads *projections = self->projections;
    int64_t past = 0;
    EP_TRY(ep_find_projections(tensors, step, &given->form, projections));
    EP_TRY(ep_measure_past(tensors, step, self->call, projections, &self->caches, &past));
    if (past > UINT32_MAX)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the past has more than 2^32 positions", step->name);
    const int64_t added = projections[EP_KEY].sizes[EP_TOKEN];
    memcpy(self->scores, projections[EP_QUERY].sizes, sizeof self->scores);
    self->scores[EP_ELEMENT] = past + added;
    if (has_caches(step)) {
        EP_TRY(ep_open_caches(step, self->call, projections, past + added, &self->caches));
        EP_TRY(ep_find_projections(tensors, step, &given->form, projections));
        ep_carry_past(self->call->context, &self->caches, NULL, added);
    }
    ep_masks masks;
    EP_TRY(read_masks(self, &masks));
    add_bias(self);
    const ep_view view = ep_view_of(tensors, step->values.at[OUTPUT]);
    ep_heads output;
    ep_split_heads(&view, self->scores[EP_HEAD], &output);
    lw_attention_command command = ep_make_attention(projections, &output);
    command.scale = given->scale;
    command.past_length = (uint32_t)past;
    if (has_caches(step)) {
        command.key_cache = ep_heads_tensor(&self->caches.present[0]);
        command.value_cache = ep_heads_tensor(&self->caches.present[1]);
    }
    return ep_attend(step, self->call, &command, &masks, &output, past + added);
}

static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const attributes *given = step->detail;
    running self = {tensors, step, call, .caches.stacked = given->stacked};
    OrtStatus *status = run_with_caches(&self);
    ep_close_caches(&self.caches);
    free(self.visible);
    return status;
}

static const ep_step_type type = {infer, .run = run, .runs_on = "the attention command"};

bool ep_finish_attention(ep_match *match, ep_step *step, uint32_t masks) {
    const int *inputs = step->values.at, first = step->values.first_result;
    bool is_read = false;
    for (int i = first + 1; i <= first + 2; i++)
        is_read |= ep_has_entry(step, i) && ep_value_of(match, inputs[i])->readers;
    step->dense_rows = 1 << EP_QUERY | 1 << EP_KEY | 1 << EP_VALUE;
    step->loose = is_read ? 0 : masks | 1U << EP_PAST_KEY | 1U << EP_PAST_VALUE | 3U << (first + 1);
    for (int i = EP_QUERY; i <= EP_PAST_VALUE; i++)
        if (inputs[i] != NONE && ep_value_of(match, inputs[i])->dtype != LW_FP32)
            return false;
    return step->detail && inputs[EP_QUERY] != NONE && (inputs[EP_KEY] == NONE) == (inputs[EP_VALUE] == NONE);
}

/* Takes the node's further outputs as presents, and needs the attributes that the operators do not share. */
static bool add_step(ep_match *match, attributes given, const int inputs[OUTPUT]) {
    const ep_node *node = match->node;
    given.scale = ep_float(node, "scale", 0);
    if (!given.is_standard) {
        given.form.heads = given.form.key_heads = ep_int(node, "num_heads", 0);
        given.fill = ep_float(node, "mask_filter_value", -10000);
        given.causal = ep_int(node, "unidirectional", 0) == 1;
    }
    if (!isfinite(given.scale) || ep_output(node, 3) != NONE ||
        !(given.is_standard || ep_are_head_counts(&given.form)) ||
        !(given.stacked ||
          (inputs[EP_KEY] != NONE && (inputs[EP_PAST_KEY] == NONE) == (inputs[EP_PAST_VALUE] == NONE))))
        return false;
    ep_step *step =
        ep_add_typed_step(match, &type, inputs, OUTPUT,
                          EP_VALUES(ep_output(node, 0), ep_output(node, 1), ep_output(node, 2),
                                    ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE})));
    step->detail = ep_copy(match->graph, &given, sizeof given);
    return ep_finish_attention(match, step, 1 << PADDING | 1 << MASK);
}

bool ep_match_multi_head_attention(ep_match *match) {
    const ep_node *node = match->node;
    const int inputs[] = {ep_input(node, 0), ep_input(node, 1), ep_input(node, 2), ep_input(node, 6),
                          ep_input(node, 7), ep_input(node, 3), ep_input(node, 4), ep_input(node, 5)};
    /* The last two are for beam search in a shared buffer. */
    return ep_input(node, 8) == NONE && ep_input(node, 9) == NONE && add_step(match, (attributes){0}, inputs);
}

static bool match_standard(ep_match *match) {
    const ep_node *node = match->node;
    const int mask = ep_input(node, 3);
    const int inputs[] = {ep_input(node, 0),
                          ep_input(node, 1),
                          ep_input(node, 2),
                          ep_input(node, 4),
                          ep_input(node, 5),
                          NONE,
                          NONE,
                          mask};
    const attributes given = {{ep_int(node, "q_num_heads", 0), .key_heads = ep_int(node, "kv_num_heads", 0)},
                              .fill = -FLT_MAX,
                              .causal = ep_int(node, "is_causal", 0) == 1,
                              .is_standard = true};
    const uint32_t dtype = mask == NONE ? LW_FP32 : ep_value_of(match, mask)->dtype;
    const int64_t precision = ep_int(node, "softmax_precision", 0);
    return (dtype == LW_FP32 || dtype == EP_BOOL) && ep_float(node, "softcap", 0) == 0 &&
           ep_float(node, "scale", 1) > 0 && ep_input(node, 6) == NONE &&
           (precision == 0 || precision == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) &&
           add_step(match, given, inputs);
}

/* The step after the product of an operator that has weights. */
static bool add_packed_step(ep_match *match, int padding, int past, int bias) {
    attributes given = {.stacked = true};
    const int inputs[] = {match->y.value, NONE, NONE, past, NONE, NONE, padding, bias};
    return ep_ints(match->graph, match->node, "qkv_hidden_sizes", 1, &given.form.widths) &&
           (given.form.widths.count == 0 || given.form.widths.count == 3) &&
           (past == NONE || !ep_int(match->node, "past_present_share_buffer", 0)) &&
           add_step(match, given, inputs);
}

bool ep_match_attention(ep_match *match) {
    const ep_node *node = match->node;
    if (!ep_has(node, "num_heads"))
        return match_standard(match);
    const int input = ep_input(node, 0), weights = ep_input(node, 1), bias = ep_input(node, 2);
    if (weights == NONE || !ep_are_fp32(match, EP_VALUES(input, weights, bias)) ||
        ep_int(node, "do_rotary", 0))
        return false;
    match->y.value = ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE});
    ep_add_float_product(match, input, weights, bias, match->y.value);
    return add_packed_step(match, ep_input(node, 3), ep_input(node, 4), ep_input(node, 5));
}

bool ep_match_quantized_attention(ep_match *match) {
    const ep_node *node = match->node;
    match->a.zero_point = ep_input(node, 6);
    match->b.zero_point = ep_input(node, 7);
    if (ep_value_of(match, match->y.value)->dtype != LW_FP32)
        return false;
    match->y.value = ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE});
    return ep_match_matmul(match) && add_packed_step(match, ep_input(node, 5), ep_input(node, 8), NONE);
}
