/* Block-quantized weights: ONNX Runtime's two operators for them, and DequantizeLinear by blocks before a
 * MatMul or a Gather. */
#include "block_steps.h"
#include "float_steps.h"

#include <stdlib.h>

enum { UNIT = 16, LARGEST = 1 << 30 };

static int64_t divide_up(int64_t number, int64_t divisor) {
    return (number + divisor - 1) / divisor;
}

/* MatMulNBits' accuracy_level names the least precise type that the input may be rounded to: 4 is int8, 3 and
 * 2 are floats of 16 bits, and anything else is FP32. */
static int terms_for(int64_t accuracy_level) {
    return accuracy_level == 4 ? 1 : accuracy_level == 3 || accuracy_level == 2 ? 2 : 3;
}

static bool has_sizes(const ep_block_form *form) {
    return form->n > 0 && form->n <= LARGEST && form->k > 0 && form->k <= LARGEST && form->block > 0 &&
           form->block <= LARGEST && form->block % UNIT == 0 &&
           (form->bits == 2 || form->bits == 4 || form->bits == 8);
}

static bool is_constant(const ep_match *match, int value, uint32_t dtype, int64_t count) {
    return ep_constant(match->graph, value) && ep_value_of(match, value)->dtype == dtype &&
           ep_element_count(&ep_value_of(match, value)->shape) == count;
}

/* MatMulNBits' layout, with so many weights from one row to the next. */
static bool read_bytes(const ep_match *match, const ep_source *source, int64_t row, ep_block_form *form) {
    const int64_t blocks = divide_up(form->k, form->block), per_byte = 8 / form->bits;
    form->zero = 1U << (form->bits - 1);
    form->values = (ep_pitch){row, 1};
    form->scales = (ep_pitch){blocks, 1};
    form->float_zeros =
        source->zero_point != NONE && ep_value_of(match, source->zero_point)->dtype == LW_FP32;
    form->zeros = (ep_pitch){form->float_zeros ? blocks : divide_up(blocks, per_byte) * per_byte, 1};
    return is_constant(match, source->value, LW_UINT8, form->n * row / per_byte) &&
           is_constant(match, source->scale, LW_FP32, form->n * blocks) &&
           (source->zero_point == NONE || is_constant(match, source->zero_point, LW_FP32, form->n * blocks) ||
            is_constant(match, source->zero_point, LW_UINT8, form->n * form->zeros.row / per_byte));
}

static bool has_shape(const ep_match *match, int value, const ep_shape *shape) {
    const ep_shape *found = &ep_value_of(match, value)->shape;
    return ep_constant(match->graph, value) &&
           (ep_same_shape(found, shape) || (ep_element_count(found) == 1 && ep_element_count(shape) == 1));
}

/* A matrix of ONNX's own integer types, whose weights run along `k_axis`. Those of 4 bits may also have a
 * scale for each row, or one for all. */
static bool read_matrix(const ep_match *match, const ep_source *source, int k_axis, ep_block_form *form) {
    const ep_value *values = ep_value_of(match, source->value), *scales = ep_value_of(match, source->scale);
    const ep_value *zeros = source->zero_point == NONE ? values : ep_value_of(match, source->zero_point);
    if (values->shape.rank != 2 || !(values->nibbles || (source->block && ep_is_8_bit(values->dtype))) ||
        zeros->dtype != values->dtype || zeros->nibbles != values->nibbles || scales->dtype != LW_FP32)
        return false;
    const int axis = ep_resolve_axis(source->axis, 2);
    const bool is_single = !source->block && ep_element_count(&scales->shape) == 1;
    *form = (ep_block_form){.n = values->shape.sizes[!k_axis],
                            .k = values->shape.sizes[k_axis],
                            .block = source->block ? source->block : 4 * UNIT,
                            .bits = values->nibbles ? 4 : 8};
    if (!has_sizes(form) || (!is_single && axis != (source->block ? k_axis : !k_axis)))
        return false;
    const int64_t blocks = divide_up(form->k, form->block);
    ep_shape wanted = {1, {is_single ? 1 : form->n}};
    form->sign = form->zero =
        values->nibbles == EP_SIGNED_NIBBLES || values->dtype == LW_INT8 ? 1U << (form->bits - 1) : 0;
    form->values = k_axis ? (ep_pitch){form->k, 1} : (ep_pitch){1, form->n};
    form->scales = (ep_pitch){!is_single, 0};
    if (source->block) {
        wanted = values->shape;
        wanted.sizes[k_axis] = blocks;
        form->scales = k_axis ? (ep_pitch){blocks, 1} : (ep_pitch){1, form->n};
    }
    form->zeros = form->scales;
    return ep_constant(match->graph, source->value) && has_shape(match, source->scale, &wanted) &&
           (source->zero_point == NONE || has_shape(match, source->zero_point, &wanted));
}

static bool add_step(ep_match *match, const ep_step_type *type, const ep_blocks *blocks, int input,
                     const ep_source *source, int bias) {
    int results[] = {match->y.value, NONE, NONE};
    for (int i = 1; type == &ep_split_product_type && i < 3; i++)
        results[i] = ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE});
    ep_step *step = ep_add_typed_step(
        match, type, EP_VALUES(input, source->value, source->scale, source->zero_point, bias), results, 3);
    step->detail = ep_copy(match->graph, blocks, sizeof *blocks);
    step->function = 0;
    step->packs = true;
    step->unread = 1U << EP_BLOCKS_VALUES | 1U << EP_BLOCKS_SCALES | 1U << EP_BLOCKS_ZEROS;
    step->dense_rows = type == &ep_block_product_type ? 1U << EP_BLOCKS_INPUT | 1U << EP_BLOCKS_RESULT : 0;
    return step->detail && ep_packed_blocks_bytes(step) > 0;
}

static bool add_product(ep_match *match, const ep_blocks *blocks, const ep_source *source, int bias) {
    const int input = ep_input(match->node, 0);
    if (bias == NONE)
        bias = ep_take_bias(match, &match->y.value, blocks->form.n);
    return ep_are_fp32(match, EP_VALUES(input, bias)) &&
           add_step(match,
                    blocks->terms > 1 || blocks->order ? &ep_split_product_type : &ep_block_product_type,
                    blocks, input, source, bias);
}

static bool add_lookup(ep_match *match, const ep_blocks *blocks, const ep_source *source) {
    const int indices = ep_input(match->node, 1);
    const uint32_t dtype = indices == NONE ? LW_ABSENT : ep_value_of(match, indices)->dtype;
    return (dtype == LW_INT32 || dtype == LW_INT64) &&
           add_step(match, &ep_block_lookup_type, blocks, indices, source, NONE);
}

/* g_idx names each k's block. If it fills them as the usual order does, sorting by it restores that order. */
static bool read_order(const ep_match *match, int groups, ep_blocks *blocks) {
    const ep_block_form *form = &blocks->form;
    if (!is_constant(match, groups, LW_INT32, form->k))
        return false;
    const int32_t *block_of = ep_value_of(match, groups)->data;
    const int64_t count = divide_up(form->k, form->block);
    int32_t *order = ep_allocate(match->graph, (size_t)form->k, sizeof *order),
            *filled = ep_allocate_passing(match->graph, (size_t)count, sizeof *filled);
    for (int32_t k = 0; order && filled && k < form->k; k++) {
        const int32_t block = block_of[k];
        if (block < 0 || block >= count || filled[block] == form->block)
            return false;
        const int64_t place = block * form->block + filled[block]++;
        if (place >= form->k)
            return false;
        order[place] = k;
        blocks->order = place == k ? blocks->order : order;
    }
    return order && filled;
}

bool ep_match_nbits(ep_match *match) {
    const ep_node *node = match->node;
    const ep_source source = {ep_input(node, 1), ep_input(node, 2), .zero_point = ep_input(node, 3)};
    const int64_t bits = ep_int(node, "bits", 4);
    ep_blocks blocks = {{ep_int(node, "N", 0), ep_int(node, "K", 0), ep_int(node, "block_size", 0),
                         .bits = bits == (uint32_t)bits ? (uint32_t)bits : 0},
                        .terms = terms_for(ep_int(node, "accuracy_level", 0))};
    ep_block_form *form = &blocks.form;
    return has_sizes(form) &&
           read_bytes(match, &source, divide_up(form->k, form->block) * form->block, form) &&
           (ep_input(node, 4) == NONE || read_order(match, ep_input(node, 4), &blocks)) &&
           add_product(match, &blocks, &source, ep_input(node, 5));
}

/* ONNX Runtime only reads the rows that it needs, often from a mapped file. So a large table is packed by
 * default only if a product is likely to share it. */
static bool is_worth_packing(const ep_match *match, const ep_block_form *form) {
    enum { SMALL_TABLE = 1 << 21 };
    const ep_graph *graph = match->graph;
    bool is_worth = !match->choosing || graph->reproducible || form->n * form->k <= SMALL_TABLE;
    for (const ep_node *node = graph->nodes; !is_worth && node < graph->nodes + graph->node_count; node++)
        is_worth = strcmp(node->op, "MatMulNBits") == 0 && ep_int(node, "N", 0) == form->n &&
                   ep_int(node, "K", 0) == form->k && ep_int(node, "bits", 4) == form->bits;
    return is_worth;
}

/* A tied table is a product's weights, reshaped to a matrix. Returns its shape. */
static ep_shape take_reshape(ep_match *match, int *table) {
    const ep_node *reshape = ep_take_inner(match, *table, "Reshape");
    if (!reshape)
        return ep_value_of(match, *table)->shape;
    *table = ep_input(reshape, 0);
    if (!is_constant(match, ep_input(reshape, 1), LW_INT64, 2))
        return (ep_shape){.rank = NONE};
    const int64_t *sizes = ep_value_of(match, ep_input(reshape, 1))->data,
                  count = ep_element_count(&ep_value_of(match, *table)->shape);
    return (ep_shape){2, {sizes[0], sizes[0] > 0 && sizes[1] == -1 ? count / sizes[0] : sizes[1]}};
}

bool ep_match_block_gather(ep_match *match) {
    const ep_node *node = match->node;
    ep_source source = {ep_input(node, 0), ep_input(node, 2), ep_input(node, 3),
                        ep_int(node, "quantize_axis", 1), .block = ep_int(node, "block_size", 128)};
    const int64_t bits = ep_int(node, "bits", 4);
    ep_blocks blocks = {0};
    ep_block_form *form = &blocks.form;
    if (source.value == NONE || source.scale == NONE || ep_resolve_axis(source.axis, 2) != 1 ||
        !source.block || ep_resolve_axis(ep_int(node, "gather_axis", 0), 2) != 0 || bits < 2 || bits > 8)
        return false;
    if (ep_value_of(match, source.value)->nibbles) {
        if (!read_matrix(match, &source, 1, form))
            return false;
    } else {
        const ep_shape shape = take_reshape(match, &source.value);
        if (shape.rank != 2 || shape.sizes[1] < 1 || shape.sizes[1] > LARGEST)
            return false;
        *form = (ep_block_form){shape.sizes[0], shape.sizes[1] * (8 / bits), source.block,
                                .bits = (uint32_t)bits};
        if (!has_sizes(form) || !read_bytes(match, &source, form->k, form))
            return false;
    }
    return is_worth_packing(match, form) && add_lookup(match, &blocks, &source);
}

static bool take_matrix(ep_match *match, int value, int k_axis, ep_source *source, ep_block_form *form) {
    source->value = value;
    return value != NONE && ep_take_dequantize(match, source) && read_matrix(match, source, k_axis, form);
}

/* ONNX Runtime would make a MatMulNBits of 4 bits by blocks, at this level. */
static int64_t fused_accuracy_level(const ep_graph *graph) {
    static const char key[] = "session.qdq_matmulnbits_accuracy_level";
    char text[32] = "4";
    size_t bytes = sizeof text;
    int given = 0;
    if (!ep_succeeds(ort->HasSessionConfigEntry(graph->options, key, &given)) ||
        (given && !ep_succeeds(ort->GetSessionConfigEntry(graph->options, key, text, &bytes))))
        return 0;
    return strtol(text, NULL, 10);
}

bool ep_match_dequantized_matmul(ep_match *match) {
    ep_source source;
    ep_blocks blocks = {0};
    if (!take_matrix(match, ep_input(match->node, 1), 0, &source, &blocks.form))
        return false;
    const bool would_be_fused = blocks.form.bits == 4 && source.block && !(source.block & (source.block - 1));
    blocks.terms = terms_for(would_be_fused ? fused_accuracy_level(match->graph) : 0);
    return add_product(match, &blocks, &source, NONE);
}

bool ep_match_dequantized_gather(ep_match *match) {
    ep_source source;
    ep_blocks blocks = {0};
    return ep_resolve_axis(ep_int(match->node, "axis", 0), 2) == 0 &&
           take_matrix(match, ep_input(match->node, 0), 1, &source, &blocks.form) &&
           add_lookup(match, &blocks, &source);
}
