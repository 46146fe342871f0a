/* Finds MatMul, scales, masks, Softmax and MatMul in a row, with any Reshape nodes between them. */
#include "float_steps.h"
#include "written_attention.h"

typedef struct search {
    ep_match *match;
    ep_graph *graph;
    ep_written_attention chain;
    int inputs[EP_ATTENDED];
    int scales;
    bool in_arithmetic; /* The last stage comes from an elementwise node. */
} search;

/* A node of a quantized pattern has no floats between it and its neighbours. */
static ep_node *if_free(ep_node *node) {
    return node && node->unit == NONE ? node : NULL;
}

static bool is(const ep_node *node, const char *op) {
    return node && strcmp(node->op, op) == 0;
}

static ep_node *maker(const search *self, int value, const char *op) {
    return if_free(ep_producer(self->graph, value, op));
}

/* The one node that reads the value's elements, or NULL. Shape nodes close by may read it too. */
static ep_node *sole_reader(const search *self, int value) {
    enum { FURTHEST = 256 };
    const ep_value *read = &self->graph->values[value];
    ep_node *const nodes = self->graph->nodes, *found = NULL;
    if (read->reader == NONE || read->is_output)
        return NULL;
    if (read->readers == 1)
        return if_free(&nodes[read->reader]);
    int count = 0;
    for (int i = read->reader; i > read->producer && read->reader - read->producer <= FURTHEST; i--)
        for (int j = 0; j < nodes[i].input_count; j++)
            if (nodes[i].inputs[j] == value && !is(&nodes[i], "Shape")) {
                found = &nodes[i];
                count++;
            }
    return count == 1 ? if_free(found) : NULL;
}

static ep_node *reader(const search *self, int value, const char *op) {
    ep_node *node = sole_reader(self, value);
    return is(node, op) ? node : NULL;
}

static const float *number(const search *self, int value) {
    const float *data = ep_constant(self->graph, value);
    return data && ep_element_count(&self->graph->values[value].shape) == 1 ? data : NULL;
}

static int last_stage(const search *self) {
    return self->chain.stages[self->chain.stage_count - 1];
}

static bool add_stage(search *self, const ep_node *node) {
    if (self->chain.stage_count == EP_MOST_STAGES)
        return false;
    self->chain.stages[self->chain.stage_count++] = ep_output(node, 0);
    self->in_arithmetic = false;
    return true;
}

/* Elementwise nodes in a row become one step, so only the last one's result has a shape. */
static bool add_arithmetic(search *self, const ep_node *node) {
    for (int i = EP_MASK_BEFORE; self->in_arithmetic && i <= EP_MASK_AFTER; i++)
        if (self->chain.meets[i] == last_stage(self))
            self->chain.meets[i] = ep_output(node, 0);
    self->chain.stage_count -= self->in_arithmetic;
    self->in_arithmetic = add_stage(self, node);
    return self->in_arithmetic;
}

static bool add_scale(search *self, int value, bool divides) {
    if (self->scales == EP_MOST_SCALES)
        return false;
    self->chain.divides[self->scales] = divides;
    self->inputs[EP_FIRST_SCALE + self->scales++] = value;
    return true;
}

static bool has_mask_from(const search *self, int entry) {
    while (entry <= EP_MASK_AFTER && self->inputs[entry] == NONE)
        entry++;
    return entry <= EP_MASK_AFTER;
}

static bool add_mask(search *self, int entry, int value, const ep_node *node) {
    if (has_mask_from(self, entry))
        return false;
    self->inputs[entry] = value;
    self->chain.meets[entry] = ep_output(node, 0);
    return true;
}

/* A Where is as good as an addition only if its number would absorb any score. */
static bool add_choice(search *self, const ep_node *node) {
    self->chain.hides_if = ep_input(node, 2) == last_stage(self);
    const float *fill = number(self, ep_input(node, self->chain.hides_if ? 1 : 2));
    self->chain.fill = fill ? *fill : 0;
    return self->chain.fill <= EP_HIDING_MASK && add_mask(self, EP_MASK_CONDITION, ep_input(node, 0), node);
}

/* Goes past one node between the first product and the softmax. */
static bool follow_scores(search *self) {
    const int scores = last_stage(self);
    const bool is_masked = has_mask_from(self, EP_MASK_BEFORE);
    const ep_node *node = sole_reader(self, scores);
    if (is(node, "Reshape"))
        return add_stage(self, node);
    if (is(node, "Where"))
        return add_choice(self, node) && add_arithmetic(self, node);
    if (is(node, "Div"))
        return !is_masked && ep_input(node, 0) == scores && add_scale(self, ep_input(node, 1), true) &&
               add_arithmetic(self, node);
    if (is(node, "Mul"))
        return !is_masked && add_scale(self, ep_other_input(node, scores), false) &&
               add_arithmetic(self, node);
    return is(node, "Add") &&
           add_mask(self, is_masked ? EP_MASK_AFTER : EP_MASK_BEFORE, ep_other_input(node, scores), node) &&
           add_arithmetic(self, node);
}

/* Where(IsNaN(weights), 0, weights), as PyTorch writes it for rows that are wholly masked. */
static void follow_guard(search *self) {
    const int weights = last_stage(self);
    const ep_value *value = &self->graph->values[weights];
    if (value->readers != 2 || value->is_output)
        return;
    const ep_node *choice = maker(self, ep_output(&self->graph->nodes[value->reader], 0), "Where");
    const ep_node *test = choice ? maker(self, ep_input(choice, 0), "IsNaN") : NULL;
    const float *zero = test ? number(self, ep_input(choice, 1)) : NULL;
    self->chain.guarded = zero && *zero == 0 && ep_input(test, 0) == weights &&
                          ep_input(choice, 2) == weights && add_stage(self, choice);
}

/* Returns the second product. */
static ep_node *follow_chain(search *self) {
    const ep_node *node = NULL;
    while (!(node = reader(self, last_stage(self), "Softmax")))
        if (!follow_scores(self))
            return NULL;
    self->chain.softmax = ep_output(node, 0);
    /* ONNX Runtime fills in the default, which depends on the opset. */
    self->chain.softmax_axis = ep_int(node, "axis", INT64_MAX);
    if (!add_stage(self, node))
        return NULL;
    follow_guard(self);
    while ((node = reader(self, last_stage(self), "Reshape")))
        if (!add_stage(self, node))
            return NULL;
    ep_node *product = reader(self, last_stage(self), "MatMul");
    return product && ep_input(product, 0) == last_stage(self) ? product : NULL;
}

/* PyTorch takes the root of a scale that it has computed from a shape. */
static bool is_likely_scale(const search *self, int value) {
    return ep_element_count(&self->graph->values[value].shape) == 1 ||
           ep_producer(self->graph, value, "Sqrt");
}

/* Moves an input of the first product back past its scale. */
static void take_scale(search *self, int entry) {
    const ep_node *division = maker(self, self->inputs[entry], "Div");
    const ep_node *node = division ? division : maker(self, self->inputs[entry], "Mul");
    for (int i = 1; node && i >= (division != NULL); i--)
        if (is_likely_scale(self, ep_input(node, i)) &&
            add_scale(self, ep_input(node, i), division != NULL)) {
            self->inputs[entry] = ep_input(node, 1 - i);
            return;
        }
}

static ep_list permutation_of(const search *self, const ep_node *transposition) {
    ep_list order = {0};
    return transposition && ep_ints(self->graph, transposition, "perm", 0, &order) ? order : (ep_list){0};
}

/* Moves the keys and values back past the nodes that repeat them for each head of a group. */
static bool take_repetitions(search *self) {
    static const int64_t last_two[] = {0, 1, 3, 2};
    const ep_node *transposition = maker(self, self->inputs[EP_KEY], "Transpose");
    const ep_list order = permutation_of(self, transposition);
    if (order.count != EP_HEAD_AXES || memcmp(order.at, last_two, sizeof last_two) != 0)
        return false;
    self->inputs[EP_KEY] = ep_input(transposition, 0);
    for (int i = 0; i < 2; i++) {
        const ep_node *joining = maker(self, self->inputs[EP_KEY + i], "Reshape");
        const int repeated = joining ? ep_input(joining, 0) : NONE;
        const ep_node *expansion = maker(self, repeated, "Expand");
        const ep_node *repeating = expansion ? expansion : maker(self, repeated, "Tile");
        if (!repeating)
            return false;
        self->chain.joined[i] = self->inputs[EP_KEY + i];
        self->chain.repeated[i] = repeated;
        self->inputs[EP_KEY + i] = ep_input(repeating, 0);
    }
    return true;
}

/* Its values count as read once more, so that no pattern takes them in between its nodes. */
static void add_shortcut(const search *self, const ep_node *last) {
    ep_step *step = ep_add_typed_step(self->match, &ep_written_attention_type, self->inputs, EP_ATTENDED,
                                      EP_VALUES(ep_output(last, 0)));
    step->unit = (int)(last - self->graph->nodes);
    step->detail = ep_copy(self->graph, &self->chain, sizeof self->chain);
    step->any_strides = UINT32_MAX;
    for (int i = 0; i < step->values.count; i++)
        if (ep_has_entry(step, i)) {
            ep_constant(self->graph, step->values.at[i]); /* Finds those that are withheld. */
            self->graph->values[step->values.at[i]].readers++;
        }
}

static void add_shortcuts(const search *self, const ep_node *last) {
    search grouped = *self;
    if (take_repetitions(&grouped))
        add_shortcut(&grouped, last);
    add_shortcut(self, last);
}

/* The command can write straight to a transposition that keeps each head's elements together. */
static bool add_transposing_shortcuts(search self, int value) {
    const ep_node *transposition = reader(&self, value, "Transpose");
    const ep_list order = self.chain.permutation = permutation_of(&self, transposition);
    if (!order.count || order.at[order.count - 1] != order.count - 1)
        return false;
    self.chain.attended = value;
    add_shortcuts(&self, transposition);
    return true;
}

void ep_add_attention_shortcuts(ep_match *match, const ep_node *first) {
    search self = {match, match->graph, .chain.repeated = {NONE, NONE}};
    for (int i = 0; i < EP_ATTENDED; i++)
        self.inputs[i] = i <= EP_KEY ? ep_input(first, i) : NONE;
    const int scores = self.chain.meets[EP_QUERY] = self.chain.meets[EP_KEY] = ep_output(first, 0);
    if (!maker(&self, scores, "MatMul") || ep_value_of(match, scores)->dtype != LW_FP32 ||
        ep_value_of(match, self.inputs[EP_KEY])->constant || !add_stage(&self, first))
        return;
    ep_node *product = follow_chain(&self);
    if (!product)
        return;
    self.inputs[EP_VALUE] = ep_input(product, 1);
    self.chain.meets[EP_VALUE] = ep_output(product, 0);
    take_scale(&self, EP_QUERY);
    take_scale(&self, EP_KEY);
    match->node = &self.graph->nodes[self.graph->values[self.chain.softmax].producer];
    self.chain.attended = ep_output(product, 0);
    const ep_node *reshaping = reader(&self, self.chain.attended, "Reshape");
    if (reshaping)
        add_transposing_shortcuts(self, ep_output(reshaping, 0));
    if (!add_transposing_shortcuts(self, self.chain.attended))
        add_shortcuts(&self, product);
}
