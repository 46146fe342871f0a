#include "dispatch/program/builder/signatures.h"

#include "abi/base/checked.h"
#include "abi/commands/spatial.h"
#include "kernels/common.h"

#include <lanewise/layers.h>
#include <lanewise/preproc.h>

static void copy_sizes(const lw_view *input, const lw_view *output, int64_t *sizes) {
    if (input->dtype != LW_ABSENT && input->rank == output->rank)
        memcpy(sizes, input->sizes, output->rank * sizeof *sizes);
}

static void like_input(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes) {
    (void)block;
    copy_sizes(&views[0], output, sizes);
}

static void like_partner(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes) {
    (void)block, (void)views;
    copy_sizes(output - LW_MAX_LIST, output, sizes);
}

static void broadcast(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes) {
    (void)block;
    for (uint32_t back = 1; back <= output->rank; back++) {
        int64_t *size = &sizes[output->rank - back];
        *size = 1;
        for (const lw_view *input = views; input < views + 2; input++)
            if (back <= input->rank && input->sizes[input->rank - back] != 1)
                *size = input->sizes[input->rank - back];
    }
}

static void product(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes) {
    like_input(block, views, output, sizes);
    if (output->rank && views[1].rank)
        sizes[output->rank - 1] = views[1].sizes[views[1].rank - 1];
}

/* A view's axes as first, spatial..., channel, if it has as many as the output. */
static bool order_like(const lw_view *view, const lw_view *output, uint8_t *order) {
    const lw_report silent = {0};
    return view->rank == output->rank && view->rank >= 3 && view->rank <= 2 + LW_MAX_SPATIAL &&
           lw_order_axes(view, order, &silent) == LW_OK;
}

/* Conv and pool commands both have these four arrays in a row. */
typedef struct steps {
    uint32_t stride[LW_MAX_SPATIAL], dilation[LW_MAX_SPATIAL];
    uint32_t pad_before[LW_MAX_SPATIAL], pad_after[LW_MAX_SPATIAL];
} steps;

static lw_window_rule rule_of(const void *block, size_t steps_offset, unsigned entry, int64_t in,
                              int64_t kernel) {
    const steps *given = (const steps *)((const uint8_t *)block + steps_offset);
    return (lw_window_rule){in,
                            lw_max(kernel, 1),
                            lw_max(given->stride[entry], 1),
                            lw_max(given->dilation[entry], 1),
                            given->pad_before[entry],
                            given->pad_after[entry]};
}

static void convolved(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes) {
    uint8_t in[LW_MAX_RANK], weights[LW_MAX_RANK], out[LW_MAX_RANK];
    if (!order_like(&views[0], output, in) || !order_like(&views[1], output, weights) ||
        !order_like(output, output, out))
        return;
    sizes[out[0]] = views[0].sizes[in[0]];
    sizes[out[output->rank - 1]] = views[1].sizes[weights[0]];
    for (unsigned i = 1; i + 1 < output->rank; i++) {
        const lw_window_rule rule = rule_of(block, offsetof(lw_conv_command, stride), i - 1,
                                            views[0].sizes[in[i]], views[1].sizes[weights[i]]);
        const lw_transposed_conv_command *command = block;
        const bool transposed = ((const lw_header *)block)->op_type == LW_OP_TRANSPOSED_CONV;
        sizes[out[i]] = lw_max(transposed ? lw_transposed_size(&rule, command->output_padding[i - 1])
                                          : lw_output_size(&rule),
                               0);
    }
}

static void pooled(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes) {
    const uint32_t *window = ((const lw_pool_command *)block)->window;
    uint8_t in[LW_MAX_RANK], out[LW_MAX_RANK];
    if (!order_like(&views[0], output, in) || !order_like(output, output, out))
        return;
    for (unsigned i = 0; i < output->rank; i++) {
        int64_t size = views[0].sizes[in[i]];
        if (i > 0 && i + 1 < output->rank) {
            const lw_window_rule rule = rule_of(block, offsetof(lw_pool_command, stride), i - 1, size,
                                                window[i - 1] ? window[i - 1] : size);
            size = lw_max(lw_output_size(&rule), 0);
        }
        sizes[out[i]] = size;
    }
}

size_t lw_padding_end(uint16_t op_type) {
    return op_type == LW_OP_CONV   ? offsetof(lw_conv_command, stride) + sizeof(steps)
           : op_type == LW_OP_POOL ? offsetof(lw_pool_command, stride) + sizeof(steps)
                                   : 0;
}

void lw_pad_same(void *block) {
    const lw_conv_command *conv = block;
    const lw_pool_command *pool = block;
    const uint16_t op_type = ((const lw_header *)block)->op_type;
    const bool is_pool = op_type == LW_OP_POOL;
    const unsigned options = LW_VIEW_MAY_BE_PACKED | LW_VIEW_ANY_STORAGE | LW_VIEW_IGNORE_QUANT;
    const lw_report silent = {0};
    lw_view input, weights;
    uint8_t in[LW_MAX_RANK], taps[LW_MAX_RANK];
    if (lw_view_open(&input, is_pool ? &pool->input : &conv->input, "", options, &silent) != LW_OK ||
        !order_like(&input, &input, in))
        return;
    if (!is_pool && (lw_view_open(&weights, &conv->weights, "", options, &silent) != LW_OK ||
                     !order_like(&weights, &input, taps)))
        return;
    steps *given = (steps *)((uint8_t *)block + lw_padding_end(op_type)) - 1;
    for (unsigned i = 0; i + 2 < input.rank; i++) {
        const int64_t size = input.sizes[in[i + 1]], stride = lw_max(given->stride[i], 1);
        const int64_t kernel = !is_pool          ? weights.sizes[taps[i + 1]]
                               : pool->window[i] ? pool->window[i]
                                                 : size;
        const int64_t reach = lw_product(lw_max(kernel - 1, 0), lw_max(given->dilation[i], 1));
        const int64_t total = lw_max(reach - (size + stride - 1) % stride, 0);
        given->pad_before[i] = (uint32_t)lw_min(total / 2, UINT32_MAX);
        given->pad_after[i] = (uint32_t)lw_min(total - total / 2, UINT32_MAX);
    }
}

/* A picture may be resized to anything, so only the number of pictures follows. */
static void same_batch(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes) {
    (void)block;
    uint8_t in[LW_MAX_RANK], out[LW_MAX_RANK];
    if (output->rank == 4 && order_like(&views[0], output, in) && order_like(output, output, out))
        sizes[out[0]] = views[0].sizes[in[0]];
}

/* A tensor, or an array of them. A list's length is the header's count. A field without a role is the end. */
typedef struct lw_field {
    const char *role;
    uint16_t offset;
    uint8_t count;
    bool is_output;
} lw_field;

#define IN(op, field) {#field, offsetof(lw_##op##_command, field), 1, false}
#define OUT(op) {"output", offsetof(lw_##op##_command, output), 1, true}
#define LIST(field, is_output)                                                                               \
    {#field, offsetof(lw_detessdequant_command, field) + offsetof(lw_tensor_list, tensors), LW_MAX_LIST,     \
     is_output}
#define ROW(op_type, name, op, infer, ...)                                                                   \
    {                                                                                                        \
        op_type, name, sizeof(lw_##op##_command), infer, (const lw_field[]) {                                \
            __VA_ARGS__, {0}                                                                                 \
        }                                                                                                    \
    }
#define UNARY(op_type, name, op, infer) ROW(op_type, name, op, infer, IN(op, input), OUT(op))
#define FUSED(op, field) {#field, offsetof(lw_fused_##op##_command, fusion.field), 1, false}
#define LAYER(op) IN(op, input), IN(op, weights), IN(op, bias), IN(op, multipliers), OUT(op)

static const lw_signature signatures[] = {
    ROW(LW_OP_GEMM, "gemm", fused_gemm, product, LAYER(gemm), FUSED(gemm, residual), FUSED(gemm, table)),
    ROW(LW_OP_CONV, "conv", fused_conv, convolved, LAYER(conv), FUSED(conv, residual), FUSED(conv, table)),
    ROW(LW_OP_TRANSPOSED_CONV, "transposed_conv", transposed_conv, convolved, LAYER(conv)),
    ROW(LW_OP_BINARY, "binary", binary, broadcast, IN(binary, a), IN(binary, b), OUT(binary)),
    UNARY(LW_OP_POOL, "pool", pool, pooled),
    ROW(LW_OP_ACTIVATION, "activation", activation, like_input, IN(activation, input), IN(activation, table),
        OUT(activation)),
    UNARY(LW_OP_SOFTMAX, "softmax", softmax, like_input),
    UNARY(LW_OP_DYNAMIC_QUANTIZE, "dynamic_quantize", dynamic_quantize, like_input),
    UNARY(LW_OP_CONVERT, "convert", convert, like_input),
    UNARY(LW_OP_QUANTIZE, "quantize", convert, like_input),
    UNARY(LW_OP_DEQUANTIZE, "dequantize", convert, like_input),
    UNARY(LW_OP_CAST, "cast", convert, like_input),
    UNARY(LW_OP_TESS, "tess", convert, like_input),
    UNARY(LW_OP_DETESS, "detess", convert, like_input),
    UNARY(LW_OP_QUANTTESS, "quanttess", convert, like_input),
    ROW(LW_OP_DETESSDEQUANT, "detessdequant", detessdequant, like_partner, LIST(inputs, false),
        LIST(outputs, true)),
    ROW(LW_OP_PREPROC, "preproc", preproc, same_batch, IN(preproc, input), OUT(preproc),
        {"chroma", offsetof(lw_preproc_command, chroma), 2, false}),
};

const lw_signature *lw_find_signature(uint16_t op_type) {
    for (size_t i = 0; i < LW_COUNT_OF(signatures); i++)
        if (signatures[i].op_type == op_type)
            return &signatures[i];
    return NULL;
}

uint32_t lw_list_slots(const lw_signature *signature, const lw_header *header, lw_slot slots[LW_MAX_SLOTS]) {
    lw_slot *slot = slots;
    for (const lw_field *field = signature->fields; field->role; field++) {
        const uint32_t listed = field->is_output ? header->num_outputs : header->num_inputs;
        for (unsigned i = 0; i < field->count; i++, slot++) {
            slot->offset = field->offset + i * (uint32_t)sizeof(lw_tensor);
            slot->is_output = field->is_output;
            slot->is_idle = field->count == LW_MAX_LIST && i >= listed;
            lw_format(slot->role, sizeof slot->role, field->count > 1 ? "%s[%u]" : "%s", field->role, i);
        }
    }
    return (uint32_t)(slot - slots);
}
