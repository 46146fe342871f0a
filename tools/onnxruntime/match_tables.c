/* Float arithmetic, element by element, between DequantizeLinear nodes and one QuantizeLinear. With one 8-bit
 * input it has 256 possible results, and so is a table. With a second input, or with constants for each
 * channel, it is a table with a row for each of their values. */
#include "match.h"
#include "view.h"

#include <string.h>

enum { MOST_TERMS = 32, MOST_ROWS = 2048, ENTRIES = LW_TABLE_BYTES };

/* A table of two inputs has 64 KB, so a model gets only so many. */
enum { MOST_PAIR_TABLES = 32 };

/* The place of constants that run along axis 1, however many axes follow it. */
enum { ON_CHANNELS = -2 };

/* A float value of the pattern: a formula's result, a constant, or else a dequantized input. */
typedef struct term {
    int value, readers;
    ep_formula_use formula;
    int operands[EP_MOST_OPERANDS];
    int constant; /* Floats, or integers with the pairs of `source`. */
    ep_source source;
    int input; /* 0 or 1. */
} term;

typedef struct expression {
    ep_match *match;
    term terms[MOST_TERMS]; /* Each comes after its operands. */
    int count, visited;
    int inputs[2];
    int64_t rows;
    int trailing_axes; /* After the axis that constants run along: a count, ON_CHANNELS, or NONE. */
    int least_rank;
    bool normalizes;
} expression;

static int64_t count_of(const expression *self, int value) {
    return value == NONE ? 1 : ep_element_count(&ep_value_of(self->match, value)->shape);
}

/* Whether it is one number, or runs along the same axis as the other constants. */
static bool place_constant(expression *self, int value, bool on_channels) {
    const ep_shape *shape = &ep_value_of(self->match, value)->shape;
    const int64_t count = count_of(self, value);
    int trailing = on_channels ? ON_CHANNELS : NONE;
    for (int i = 0; !on_channels && i < shape->rank; i++)
        trailing = shape->sizes[i] == count ? shape->rank - 1 - i : trailing;
    if (count != 1) {
        if (count < 1 || count > MOST_ROWS || trailing == NONE ||
            (self->rows > 1 && (count != self->rows || trailing != self->trailing_axes)))
            return false;
        self->rows = count;
        self->trailing_axes = trailing;
    }
    if (!on_channels && shape->rank > self->least_rank)
        self->least_rank = shape->rank;
    return true;
}

static bool has_constant_pairs(const expression *self, const ep_source *source) {
    ep_graph *graph = self->match->graph;
    const uint32_t dtype = graph->values[source->value].dtype;
    const int64_t pairs = count_of(self, source->scale);
    return ep_constant(graph, source->value) && (ep_is_8_bit(dtype) || dtype == LW_INT32) && !source->block &&
           ep_constant(graph, source->scale) && graph->values[source->scale].dtype == LW_FP32 &&
           (pairs == 1 || pairs == count_of(self, source->value)) &&
           (source->zero_point == NONE ||
            (ep_constant(graph, source->zero_point) && count_of(self, source->zero_point) == pairs));
}

static bool read_dequantize(expression *self, const ep_node *node, bool on_channels, term *made) {
    ep_source *source = &made->source;
    ep_operand operand;
    source->value = ep_input(node, 0);
    if (source->value == NONE || !ep_read_pair(node, source))
        return false;
    if (has_constant_pairs(self, source) && place_constant(self, source->value, on_channels)) {
        made->constant = source->value;
        return true;
    }
    made->input = self->inputs[0] != NONE && self->inputs[0] != source->value;
    if (on_channels || (made->input && self->inputs[1] != NONE && self->inputs[1] != source->value))
        return false;
    self->inputs[made->input] = source->value;
    return ep_bind_fixed(self->match, source, &operand);
}

static int visit(expression *self, int value, bool on_channels);

/* NOLINTNEXTLINE(misc-no-recursion): at most MOST_TERMS deep. */
static bool read_formula(expression *self, const ep_node *node, term *made) {
    if (!ep_read_formula(self->match->graph, node, node->op, &made->formula))
        return false;
    const bool normalizes = strcmp(node->op, "BatchNormalization") == 0;
    self->normalizes |= normalizes;
    for (int i = 0; i < made->formula.inputs; i++) {
        made->operands[i] = visit(self, node->inputs[i], normalizes && i);
        if (made->operands[i] == NONE)
            return false;
    }
    return true;
}

/* The value's term, or NONE.
 * NOLINTNEXTLINE(misc-no-recursion): at most MOST_TERMS deep. */
static int visit(expression *self, int value, bool on_channels) {
    ep_graph *graph = self->match->graph;
    if (value == NONE || graph->values[value].dtype != LW_FP32)
        return NONE;
    for (int i = 0; !on_channels && i < self->count; i++)
        if (self->terms[i].value == value && self->terms[i].constant == NONE) {
            self->terms[i].readers++;
            return i;
        }
    if (self->visited++ == MOST_TERMS)
        return NONE;
    term made = {value, 1, .constant = NONE, .source = {NONE, NONE, NONE, .axis = EP_IMPLIED_AXIS}};
    const int producer = graph->values[value].producer;
    if (producer == NONE) {
        made.constant = value;
        if (!ep_constant(graph, value) || !place_constant(self, value, on_channels))
            return NONE;
    } else if (!ep_take(self->match, &graph->nodes[producer]) ||
               !(ep_producer(graph, value, "DequantizeLinear")
                     ? read_dequantize(self, &graph->nodes[producer], on_channels, &made)
                     : !on_channels && read_formula(self, &graph->nodes[producer], &made))) {
        return NONE;
    }
    self->terms[self->count] = made;
    return self->count++;
}

/* A constant's entry for a row, or `fallback` if there is no such constant. */
static double entry_of(const expression *self, int value, int64_t row, double fallback) {
    if (value == NONE)
        return fallback;
    const ep_value *found = ep_value_of(self->match, value);
    return ep_load(found->dtype, (const uint8_t *)found->data +
                                     (count_of(self, value) > 1 ? row : 0) * ep_dtype_bytes(found->dtype));
}

static void fill_leaf(const expression *self, const term *leaf, int64_t row, float *out) {
    const float scale = (float)entry_of(self, leaf->source.scale, row, 1);
    const double zero = entry_of(self, leaf->source.zero_point, row, 0);
    const double constant = entry_of(self, leaf->constant, row, 0);
    const uint32_t dtype = leaf->constant == NONE ? ep_value_of(self->match, leaf->source.value)->dtype : 0;
    for (int i = 0; i < ENTRIES; i++) {
        const uint8_t byte = (uint8_t)(leaf->input ? row : i);
        out[i] = (float)((dtype ? ep_integer_at(dtype, &byte, 0) : constant) - zero) * scale;
    }
}

static bool fill_row(const expression *self, const ep_operand *result, int64_t row, uint8_t *entries) {
    float reals[MOST_TERMS][ENTRIES];
    for (int i = 0; i < self->count; i++) {
        const term *now = &self->terms[i];
        const void *in[EP_MOST_OPERANDS];
        for (int j = 0; j < EP_MOST_OPERANDS; j++)
            in[j] = reals[now->operands[j]];
        if (!now->formula.apply)
            fill_leaf(self, now, row, reals[i]);
        else if (!now->formula.apply(in, now->formula.alpha, now->formula.beta, reals[i], ENTRIES))
            return false;
    }
    return ep_convert_now(lw_vector(LW_FP32, reals[self->count - 1], ENTRIES),
                          ep_small_tensor(self->match->graph, result, entries, ENTRIES));
}

/* Whether no float of the pattern is wanted outside it. */
static bool is_closed(const expression *self) {
    for (const term *now = self->terms; now < self->terms + self->count; now++) {
        const ep_value *value = ep_value_of(self->match, now->value);
        if (value->producer != NONE && (value->is_output || value->readers != now->readers))
            return false;
    }
    return true;
}

static bool add_table(expression *self) {
    ep_match *match = self->match;
    const bool has_two = self->inputs[1] != NONE;
    ep_operand result;
    if (self->inputs[0] == NONE || !ep_bind_fixed(match, &match->y, &result) ||
        (self->normalizes && self->least_rank > 2) ||
        (has_two && (self->rows > 1 || match->pair_tables++ >= MOST_PAIR_TABLES)))
        return false;
    ep_step *step = ep_add_step(match, has_two || self->rows > 1 ? EP_LOOKUP : EP_TABLE);
    step->a = ep_bytes(self->inputs[0]);
    step->b = ep_bytes(self->inputs[1]);
    step->y = ep_bytes(result.value);
    step->least_rank = self->least_rank;
    step->rows = has_two ? ENTRIES : (int)self->rows;
    step->axis = self->trailing_axes == ON_CHANNELS ? 1 : -1 - self->trailing_axes;
    /* One row shows that the library has the functions. */
    const int rows = match->choosing ? 1 : step->rows;
    uint8_t *table = ep_allocate(match->graph, (size_t)rows, ENTRIES);
    step->table = table;
    for (int64_t row = 0; table && row < rows; row++)
        if (!fill_row(self, &result, row, table + row * ENTRIES))
            return false;
    return table != NULL;
}

bool ep_match_expression(ep_match *match) {
    expression self = {match, .inputs = {NONE, NONE}, .rows = 1, .trailing_axes = NONE};
    if (visit(&self, match->a.value, false) == NONE || !is_closed(&self))
        return false;
    match->node = &match->graph->nodes[ep_value_of(match, match->a.value)->producer]; /* Names the step. */
    return add_table(&self);
}

bool ep_match_activation(ep_match *match) {
    expression self = {match, .count = 2, .inputs = {match->a.value, NONE}, .rows = 1, .trailing_axes = NONE};
    ep_operand input;
    self.terms[0] = (term){.constant = NONE, .source = match->a};
    return ep_read_formula(match->graph, match->node, match->node->op + strlen("QLinear"),
                           &self.terms[1].formula) &&
           ep_bind_fixed(match, &match->a, &input) && add_table(&self);
}
