#include "dispatch/convert/pair.h"

#include "abi/tensor/overlap.h"
#include "dispatch/convert/retile.h"

/* From this many bytes read and written, the output would leave the caches before anyone could use it. */
enum { STREAM_BYTES = 24 << 20 };

enum { FLOAT = 1, QUANTIZED = 2, UNQUANTIZED = 4, TILED = 8 };

/* What each operation demands of its input and its output. */
static const uint8_t demands[][2] = {
    [LW_OP_TESS] = {0, TILED},
    [LW_OP_DETESS] = {TILED, 0},
    [LW_OP_QUANTIZE] = {FLOAT, QUANTIZED},
    [LW_OP_DEQUANTIZE] = {QUANTIZED, FLOAT},
    [LW_OP_QUANTTESS] = {FLOAT, QUANTIZED | TILED},
    [LW_OP_DETESSDEQUANT] = {QUANTIZED, FLOAT},
    [LW_OP_CAST] = {UNQUANTIZED, UNQUANTIZED},
};

static lw_status check_demands(const lw_view *view, unsigned demanded, const lw_report *report) {
    if ((demanded & FLOAT) && !view->type->is_float)
        return LW_REFUSE(report, "%s.dtype is %s, but must be a float type", view->name, view->type->name);
    if ((demanded & QUANTIZED) && view->quant.scheme == LW_QUANT_NONE)
        return LW_REFUSE(report, "%s.quant.scheme is 0 (none), but the tensor must be quantized", view->name);
    if ((demanded & UNQUANTIZED) && view->quant.scheme != LW_QUANT_NONE)
        return LW_REFUSE(report, "%s.quant.scheme is %u, but the tensor must not be quantized", view->name,
                         (unsigned)view->quant.scheme);
    if ((demanded & TILED) && view->kind != LW_TILED)
        return LW_REFUSE(report, "%s.physical_kind is 0 (strided), but must be 1 (tiled)", view->name);
    return LW_OK;
}

lw_status lw_check_conversion_kind(const lw_call *call, const lw_view *input, const lw_view *output) {
    const unsigned op_type = call->header.op_type;
    if (op_type >= LW_COUNT_OF(demands))
        return LW_OK;
    LW_TRY(check_demands(input, demands[op_type][0], &call->report));
    return check_demands(output, demands[op_type][1], &call->report);
}

static lw_status check_round_mode(const lw_view *output, uint32_t mode, const char *field,
                                  const lw_report *report) {
    if (mode > LW_ROUND_TO_NEG_INF && mode != LW_ROUND_HALF_AWAY)
        return LW_REFUSE(report, "%s is %u, but must be from 0 to 4, or 128 (half away)", field,
                         (unsigned)mode);
    if (mode > LW_ROUND_TO_EVEN && output->type->is_float)
        return LW_REFUSE(report,
                         "%s is %u, but %s is %s, and floats round only to even (0, 2) or to zero (1)", field,
                         (unsigned)mode, output->name, output->type->name);
    return LW_OK;
}

lw_status lw_check_pair(const lw_call *call, const lw_view *input, const lw_view *output, uint32_t round_mode,
                        const char *round_field) {
    const lw_report *report = &call->report;
    if (input->rank != output->rank)
        return LW_REFUSE(report, "%s.rank is %u, but %s has rank %u", output->name, (unsigned)output->rank,
                         input->name, (unsigned)input->rank);
    for (unsigned axis = 0; axis < input->rank; axis++) {
        const unsigned tag = output->tags[axis], wanted = input->tags[axis];
        if (input->sizes[axis] != output->sizes[axis])
            return LW_REFUSE(report, "%s.sizes[%u] is %lld, but that of %s is %lld", output->name, axis,
                             (long long)output->sizes[axis], input->name, (long long)input->sizes[axis]);
        if (tag && wanted && tag != wanted)
            return LW_REFUSE(report,
                             "%s.axis_semantics[%u] is %c, but that of %s is %c: list the axes in one order, "
                             "and let the strides transpose",
                             output->name, axis, LW_TAG_LETTERS[tag], input->name, LW_TAG_LETTERS[wanted]);
    }
    return check_round_mode(output, round_mode, round_field, report);
}

lw_status lw_bind_pair(const lw_call *call, lw_view *input, lw_view *output) {
    LW_TRY(lw_bind_tensor(call, input, NULL));
    LW_TRY(lw_bind_tensor(call, output, NULL));
    LW_TRY(lw_check_apart(output, input, true, &call->report));
    return output->quant.count ? lw_check_apart(output, output, false, &call->report) : LW_OK;
}

/* A query cannot see parameters in memory, and takes them to differ unless they lie in one place. */
static bool same_quantization(const lw_view *input, const lw_view *output) {
    const lw_view_quant *a = &input->quant, *b = &output->quant;
    if (a->scheme != b->scheme || a->axis != b->axis || a->inverse != b->inverse)
        return false;
    if (a->count && b->count && a->scale_addr == b->scale_addr && a->zero_point_addr == b->zero_point_addr)
        return true;
    if ((a->count && !a->scales) || (b->count && !b->scales))
        return false;
    for (size_t i = 0; i == 0 || i < a->count; i++)
        if (lw_view_scale(input, i) != lw_view_scale(output, i) ||
            lw_view_zero_point(input, i) != lw_view_zero_point(output, i))
            return false;
    return true;
}

static lw_route choose_route(const lw_view *input, const lw_view *output, uint32_t round_mode) {
    if (input->dtype == output->dtype && same_quantization(input, output))
        return LW_ROUTE_BITS;
    const bool fits_float = input->type->bytes <= 2 || input->dtype == LW_FP32;
    if (fits_float || input->quant.scheme || output->quant.scheme)
        return LW_ROUTE_FLOAT;
    if (output->dtype == LW_FP32)
        return round_mode == LW_ROUND_TO_EVEN ? LW_ROUTE_FLOAT : LW_ROUTE_EXACT;
    /* An integer that float32 rounds is past 2^24, where these outputs saturate anyway. */
    const bool saturates = output->type->bytes <= 2 && output->dtype != LW_BF16;
    return saturates && !input->type->is_float ? LW_ROUTE_FLOAT : LW_ROUTE_EXACT;
}

static void start_conversion(const lw_call *call, const lw_view *input, const lw_view *output,
                             uint32_t round_mode, lw_conversion *conversion, lw_walk *walk) {
    round_mode = round_mode == LW_ROUND_DEFAULT ? LW_ROUND_TO_EVEN : round_mode;
    *conversion = (lw_conversion){
        .tiers = call->tiers,
        .route = choose_route(input, output, round_mode),
        .bytes = {input->type->bytes, output->type->bytes},
        .round_mode = (uint8_t)round_mode,
        .in_place = input->data && input->data == output->data,
        .view = {input, output},
        .source = input->data,
        .target = output->data,
    };
    conversion->stream = output->elements * (input->type->bytes + output->type->bytes) >= STREAM_BYTES &&
                         LW_HAS_CACHES && !conversion->in_place &&
                         lw_find_kernel(call->tiers, LW_SLOT_STREAM).run;
    lw_start_walk(walk, output->sizes, output->rank);
    walk->sides[LW_FROM] = lw_side_of(input);
    walk->sides[LW_TO] = lw_side_of(output);
    walk->with_params = conversion->route == LW_ROUTE_FLOAT && (input->quant.count | output->quant.count) > 1;
    if (output->padded && !conversion->in_place)
        walk->padded_axis = lw_find_padded_axis(input, output);
}

void lw_describe_pair(const lw_call *call, const lw_view *input, const lw_view *output, uint32_t round_mode,
                      lw_info *info) {
    lw_conversion conversion;
    lw_walk walk;
    lw_convert_stage stages[LW_MAX_STAGES];
    if (output->elements == 0) {
        lw_format(info->kernel, sizeof info->kernel, "convert_copy_%s",
                  lw_tier_name(lw_find_kernel(call->tiers, LW_SLOT_COPY).tier));
        return;
    }
    start_conversion(call, input, output, round_mode, &conversion, &walk);
    lw_name_conversion(&conversion, &walk, stages, info);
}

/* Not inlined: the stages must have left the stack when the padding is zeroed. */
static __attribute__((noinline)) void run_stages(const lw_call *call, const lw_conversion *conversion,
                                                 lw_walk *walk) {
    lw_convert_stage stages[LW_MAX_STAGES];
    lw_run_conversion(call, conversion, walk, stages);
}

void lw_convert_pair(const lw_call *call, const lw_view *input, const lw_view *output, uint32_t round_mode) {
    lw_conversion conversion;
    lw_walk walk;
    if (output->elements == 0)
        return;
    start_conversion(call, input, output, round_mode, &conversion, &walk);
    if (LW_HAS_CACHES && input->kind == LW_TILED && lw_retile(call, &conversion))
        walk.padded_axis = LW_NO_AXIS;
    else if (!conversion.in_place || conversion.route != LW_ROUTE_BITS)
        run_stages(call, &conversion, &walk);
    if (output->padded)
        lw_zero_other_padding(call->tiers, output, walk.padded_axis);
}
