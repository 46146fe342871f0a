/* GroupQueryAttention: a ROTARY and an ATTENTION command. Its lengths and its caches belong to a run, so one
 * binding serves for every token. */
#include "heads.h"
#include "match.h"

#include <math.h>

enum {
    LENGTHS = EP_FIRST_OWN_INPUT, /* Each is one less than a batch entry's keys, the new ones included. */
    TOTAL,                        /* The greatest of those counts. */
    COS,
    SIN,
    POSITIONS,
    BIAS,
    OUTPUT,
    PRESENT_KEY,
    PRESENT_VALUE,
    TURNED,  /* The queries and keys after rotary embedding. */
    NUMBERS, /* Each batch entry's past, then its keys, and then the position of each token. */
};

typedef struct attributes {
    ep_projection form;
    float scale;
    uint32_t window, pairing;
} attributes;

/* The presents hold all that the pasts do, and at least the total. */
static OrtStatus *find_capacity(const ep_step *step, int64_t total, int64_t room, int64_t tokens,
                                int64_t *capacity) {
    *capacity = total > room ? total : room;
    if (total < 0 || total - tokens > room || *capacity < tokens)
        return ep_fail(ORT_INVALID_ARGUMENT,
                       "%s: total_sequence_length is %lld, but the past has %lld positions and the key %lld",
                       step->name, (long long)total, (long long)room, (long long)tokens);
    return NULL;
}

static OrtStatus *infer(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const attributes *given = step->detail;
    ep_heads projections[3];
    EP_TRY(ep_find_projections(tensors, step, &given->form, projections));
    const int64_t *query = projections[EP_QUERY].sizes, batch = query[EP_BATCH], tokens = query[EP_TOKEN];
    for (int i = EP_QUERY; i <= EP_VALUE && ep_has_entry(step, i); i++)
        if (ep_shape_at(tensors, step, i)->rank != 3 || projections[i].sizes[EP_TOKEN] != tokens ||
            projections[i].sizes[EP_ELEMENT] != query[EP_ELEMENT])
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: query, key and value must have three axes, one sequence and one head size",
                           step->name);
    if (ep_element_count(ep_shape_at(tensors, step, LENGTHS)) < batch ||
        ep_element_count(ep_shape_at(tensors, step, TOTAL)) != 1)
        return ep_fail(ORT_INVALID_ARGUMENT,
                       "%s: seqlens_k must have an element for each of %lld batch entries, and "
                       "total_sequence_length just one",
                       step->name, (long long)batch);
    const int *values = step->values.at;
    const int64_t turned = ep_has_entry(step, COS) ? given->form.heads + given->form.key_heads : 0;
    shapes[values[OUTPUT]] = (ep_shape){3, {batch, tokens, query[EP_HEAD] * query[EP_ELEMENT]}};
    shapes[values[TURNED]] = (ep_shape){4, {batch, tokens, turned, query[EP_ELEMENT]}};
    shapes[values[NUMBERS]] = (ep_shape){2, {batch, 2 + tokens}};
    if (step->loose)
        return NULL;
    ep_caches caches = {0};
    int64_t room = 0, capacity = 0;
    EP_TRY(ep_measure_past(tensors, step, NULL, projections, &caches, &room));
    EP_TRY(find_capacity(step, *tensors->contents[values[TOTAL]].at, room, tokens, &capacity));
    ep_infer_presents(step, &caches, projections, capacity, shapes);
    return NULL;
}

typedef struct running {
    const ep_tensors *tensors;
    const ep_step *step;
    const lw_instruction_call *call;
    ep_heads projections[3];
    ep_caches caches;
    int64_t batch, tokens;
    bool is_first; /* A first prompt has no past, and its lengths only mark padding. */
    int64_t *pasts, *lengths, *positions;
} running;

static OrtStatus *read_lengths(const running *self, int64_t room, int64_t capacity) {
    const int32_t *given = ep_data_at(self->tensors, self->step, LENGTHS);
    for (int64_t i = 0; i < self->batch; i++) {
        const int64_t length = (int64_t)given[i] + 1, past = self->is_first ? 0 : length - self->tokens;
        if (length < 0 || length > capacity || past < 0 || past > room)
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: seqlens_k[%lld] is %d, but the past has %lld positions, the key %lld and the "
                           "present %lld",
                           self->step->name, (long long)i, given[i], (long long)room, (long long)self->tokens,
                           (long long)capacity);
        self->pasts[i] = past;
        self->lengths[i] = length < past + self->tokens ? length : past + self->tokens;
    }
    return NULL;
}

/* Of a first prompt's position_ids, only the very first counts. */
static OrtStatus *read_positions(const running *self) {
    const int64_t *given = NULL;
    int64_t width = 0;
    if (ep_has_entry(self->step, POSITIONS)) {
        const ep_view view = ep_loose_view(self->step, self->call, POSITIONS);
        if (view.shape.rank != 2 || view.shape.sizes[0] != self->batch || view.shape.sizes[1] < self->tokens)
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: position_ids must have the shape [%lld, %lld]",
                           self->step->name, (long long)self->batch, (long long)self->tokens);
        given = (const int64_t *)view.data;
        width = view.shape.sizes[1];
    }
    for (int64_t i = 0, *next = self->positions; i < self->batch; i++)
        for (int64_t token = 0; token < self->tokens; token++)
            *next++ = !given           ? self->pasts[i] + token
                      : self->is_first ? (int64_t)((uint64_t)*given + (uint64_t)token)
                                       : given[i * width + token];
    return NULL;
}

/* In a packed input, the key heads follow the query heads, and one command turns them all. */
static OrtStatus *turn(running *self) {
    const ep_step *step = self->step;
    const attributes *given = step->detail;
    const bool is_packed = !ep_has_entry(step, EP_KEY);
    ep_heads both = self->projections[EP_QUERY];
    both.sizes[EP_HEAD] += given->form.key_heads;
    const ep_heads turned = ep_heads_by_token(ep_data_at(self->tensors, step, TURNED), &both);
    const ep_heads parts[] = {ep_slice_heads(&turned, EP_HEAD, 0, given->form.heads),
                              ep_slice_heads(&turned, EP_HEAD, given->form.heads, given->form.key_heads)};
    const lw_tensor cos = ep_tensor_at(self->tensors, step, COS),
                    sin = ep_tensor_at(self->tensors, step, SIN);
    EP_TRY(read_positions(self));
    for (int i = EP_QUERY; i <= (is_packed ? EP_QUERY : EP_KEY); i++) {
        const lw_tensor input = ep_heads_tensor(is_packed ? &both : &self->projections[i]);
        const lw_tensor output = ep_heads_tensor(is_packed ? &turned : &parts[i]);
        lw_rotary_command command = lw_make_rotary(given->pairing, &input, &cos, &sin, &output);
        command.positions = lw_matrix(LW_INT64, self->positions, self->batch, self->tokens);
        EP_TRY(ep_execute(step, self->call, &command, sizeof command));
    }
    memcpy(self->projections, parts, sizeof parts);
    return NULL;
}

static OrtStatus *attend(const running *self, int64_t total) {
    const ep_step *step = self->step;
    const attributes *given = step->detail;
    const ep_heads output =
        ep_heads_by_token(ep_data_at(self->tensors, step, OUTPUT), &self->projections[EP_QUERY]);
    lw_attention_command command = ep_make_attention(self->projections, &output);
    command.key_cache = ep_heads_tensor(&self->caches.present[0]);
    command.value_cache = ep_heads_tensor(&self->caches.present[1]);
    command.past_lengths = lw_vector(LW_INT64, self->pasts, self->batch);
    if (self->is_first)
        command.key_lengths = lw_vector(LW_INT64, self->lengths, self->batch);
    command.scale = given->scale;
    command.causal = 1;
    command.window = given->window;
    if (ep_has_entry(step, BIAS)) {
        const ep_view view = ep_loose_view(step, self->call, BIAS);
        const ep_heads bias = ep_as_heads(&view);
        if (view.shape.rank != EP_HEAD_AXES || bias.sizes[EP_TOKEN] < self->tokens ||
            bias.sizes[EP_ELEMENT] != total)
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: attention_bias must have four axes, and end in [%lld, %lld]", step->name,
                           (long long)self->tokens, (long long)total);
        const ep_heads rows = ep_slice_heads(&bias, EP_TOKEN, 0, self->tokens);
        command.mask = ep_heads_tensor(&rows);
    }
    return ep_execute(step, self->call, &command, sizeof command);
}

static OrtStatus *run_with_caches(running *self) {
    const ep_tensors *tensors = self->tensors;
    const ep_step *step = self->step;
    const attributes *given = step->detail;
    const int64_t total = *(const int32_t *)ep_data_at(tensors, step, TOTAL);
    int64_t room = 0, capacity = 0;
    EP_TRY(ep_find_projections(tensors, step, &given->form, self->projections));
    self->batch = self->projections[EP_QUERY].sizes[EP_BATCH];
    self->tokens = self->projections[EP_QUERY].sizes[EP_TOKEN];
    self->is_first = total == self->tokens;
    self->pasts = ep_data_at(tensors, step, NUMBERS);
    self->lengths = self->pasts + self->batch;
    self->positions = self->lengths + self->batch;
    EP_TRY(ep_measure_past(tensors, step, self->call, self->projections, &self->caches, &room));
    EP_TRY(find_capacity(step, total, room, self->tokens, &capacity));
    EP_TRY(read_lengths(self, room, capacity));
    const void *const places[] = {ep_data_at(tensors, step, EP_QUERY), ep_data_at(tensors, step, EP_KEY),
                                  ep_data_at(tensors, step, EP_VALUE)};
    EP_TRY(ep_open_caches(step, self->call, self->projections, capacity, &self->caches));
    for (int i = EP_QUERY; i <= EP_VALUE; i++)
        if (ep_data_at(tensors, step, i) != places[i])
            EP_TRY(ep_find_projections(tensors, step, &given->form, self->projections));
    if (ep_has_entry(step, COS))
        EP_TRY(turn(self));
    ep_carry_past(self->call->context, &self->caches, self->pasts, self->tokens);
    return attend(self, total);
}

static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    running self = {.tensors = tensors, .step = step, .call = call};
    OrtStatus *status = run_with_caches(&self);
    ep_close_caches(&self.caches);
    return status;
}

static const ep_step_type type = {infer, .run = run, .runs_on = "the attention command"};

bool ep_match_group_query_attention(ep_match *match) {
    enum { HEAD_SINK = 11 };
    const ep_node *node = match->node;
    const bool turns = ep_int(node, "do_rotary", 0) == 1;
    const int64_t window = ep_int(node, "local_window_size", -1);
    const attributes given = {{ep_int(node, "num_heads", 0), .key_heads = ep_int(node, "kv_num_heads", 0)},
                              ep_float(node, "scale", 0),
                              window < 0 ? 0 : (uint32_t)window,
                              ep_int(node, "rotary_interleaved", 0) == 1};
    if (!ep_are_head_counts(&given.form) || !isfinite(given.scale) || window == 0 || window > INT32_MAX ||
        window < INT32_MIN || ep_float(node, "softcap", 0) > 0 || ep_int(node, "smooth_softmax", 0) == 1 ||
        ep_int(node, "qk_output", 0) || ep_input(node, HEAD_SINK) != NONE)
        return false;
    /* Later versions of the operator have more inputs and outputs. */
    for (int i = HEAD_SINK; i < node->input_count; i++)
        if (ep_input(node, i) != NONE)
            return false;
    int inputs[OUTPUT];
    for (int i = 0; i < OUTPUT; i++)
        inputs[i] = !turns && i >= COS && i <= POSITIONS ? NONE : ep_input(node, i);
    if (inputs[LENGTHS] == NONE || inputs[TOTAL] == NONE || ep_output(node, 3) != NONE ||
        (inputs[EP_PAST_KEY] == NONE) != (inputs[EP_PAST_VALUE] == NONE) ||
        (turns && (inputs[COS] == NONE || inputs[SIN] == NONE)))
        return false;
    ep_step *step =
        ep_add_typed_step(match, &type, inputs, OUTPUT,
                          EP_VALUES(match->y.value, ep_output(node, 1), ep_output(node, 2),
                                    ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE}),
                                    ep_add_value(match->graph, LW_INT64, (ep_shape){.rank = NONE})));
    step->detail = ep_copy(match->graph, &given, sizeof given);
    return ep_finish_attention(match, step, 1 << POSITIONS | 1 << BIAS) &&
           (step->loose || ep_need_contents(match, inputs[TOTAL]));
}
