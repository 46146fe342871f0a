/* Lowers the commands whose arithmetic is a stage of kernels/integers.h. */
#include "dispatch/routines/operand.h"
#include "dispatch/rows/elementwise.h"

#include <lanewise/describe.h>

enum { OUTPUT, A, B };

static lw_integer_axis axis_of(const lw_loops *loops, unsigned loop) {
    const int32_t *strides = loops->strides[loop];
    return (lw_integer_axis){loops->sizes[loop], strides[A], strides[B], strides[OUTPUT]};
}

/* The innermost loop becomes the columns if it is dense, or repeats an input. Returns the loops that it took.
 */
static unsigned take_columns(lw_integer_args *args, const lw_loops *loops, const lw_plain *const *tensors,
                             unsigned count) {
    bool suits = true;
    for (unsigned i = 0; i < count; i++)
        suits = suits && (loops->strides[0][i] == (int32_t)tensors[i]->element_bytes ||
                          (count > B && i && !loops->strides[0][i]));
    args->at.output = tensors[OUTPUT]->data;
    args->at.input = tensors[A]->data;
    args->at.second = count > B ? tensors[B]->data : NULL;
    args->columns = suits ? axis_of(loops, 0)
                          : (lw_integer_axis){1, (int32_t)tensors[A]->element_bytes, 0,
                                              (int32_t)tensors[OUTPUT]->element_bytes};
    return suits;
}

static bool take_loops(lw_integer_args *args, const lw_plain *const *tensors, unsigned count) {
    lw_loops loops;
    lw_merge_loops(&loops, tensors, count, LW_ROUTINE_RANK);
    const unsigned taken = take_columns(args, &loops, tensors, count);
    args->rows = axis_of(&loops, taken);
    args->planes = axis_of(&loops, taken + 1);
    return loops.count <= taken + 2;
}

/* The library's own stage for tensors at these offsets. With no `params`, that of an activation. Not inlined,
 * since views take much stack. */
static __attribute__((noinline)) bool take_stage(lw_lowering *lowering, const size_t offsets[3],
                                                 uint32_t function, const lw_requant_params *params) {
    static const lw_call call = {.tiers = LW_FEATURES(SCALAR)};
    lw_view views[3];
    lw_elementwise made;
    for (unsigned i = OUTPUT; i <= (params ? B : A); i++)
        if (lw_view_open(&views[i], lowering->command + offsets[i], "", i ? LW_VIEW_INPUT : LW_VIEW_OUTPUT,
                         &call.report) != LW_OK)
            return false;
    const lw_status status = params ? lw_prepare_arithmetic(&call, function, views, params, &made)
                                    : lw_prepare_int16_function(&call, function, views, &made);
    if (status != LW_OK || !made.integers || made.stage.kind == LW_INTEGER_FLOAT_QUOTIENT)
        return false;
    lowering->args.integer.stage = made.stage;
    lowering->args.integer.stage.ratio = 0;
    return true;
}

static bool halves(const int32_t multiplier[2]) {
    return multiplier[0] == 1 << 30 && multiplier[1] == 0;
}

/* Sums, differences and products of int16 as models have them get routines of their own. */
static bool take_usual_int16(lw_lowering *lowering) {
    const lw_integer_args old = lowering->args.integer;
    const lw_integer_stage *stage = &old.stage;
    const bool adds = stage->kind != LW_INTEGER_PRODUCT, swaps = adds && !halves(stage->multipliers[0]);
    const int32_t *other = stage->multipliers[!swaps], *last = stage->multipliers[2];
    if (!lw_has_tier(lowering->tiers, LW_TIER_DSP) ||
        (adds && stage->kind != LW_INTEGER_SUM && stage->kind != LW_INTEGER_DIFFERENCE) ||
        old.columns.a_stride != 2 || old.columns.b_stride != 2 || old.columns.output_stride != 2 ||
        old.planes.count > 1 || stage->in[0].zero_point || stage->in[1].zero_point || !last[0] ||
        last[1] >= 0 || (adds && !other[0]))
        return false;
    /* As on int8, a multiplier of 1/2 for b becomes 1/4 of twice as much. */
    const int32_t doubles = other[1] == 0, sign = stage->kind == LW_INTEGER_DIFFERENCE ? -1 : 1;
    lowering->args.binary = (lw_binary_args){.at = {swaps ? old.at.second : old.at.input, old.at.output,
                                                    swaps ? old.at.input : old.at.second, NULL, NULL},
                                             .rows = old.rows.count,
                                             .columns = old.columns.count,
                                             .output_stride = old.rows.output_stride,
                                             .a.stride = swaps ? old.rows.b_stride : old.rows.a_stride,
                                             .b.stride = swaps ? old.rows.a_stride : old.rows.b_stride,
                                             .b_shift = stage->headroom + doubles,
                                             .b_multiplier = other[0],
                                             .b_exponent = other[1] - doubles,
                                             .a_sign = swaps ? sign : 1,
                                             .b_sign = swaps ? 1 : sign,
                                             .multiplier = last[0],
                                             .exponent = last[1],
                                             .zero_point = stage->out.zero_point,
                                             .low = stage->bounds.low,
                                             .high = stage->bounds.high};
    lw_choose_routine(lowering, adds ? LW_ROUTINE_WIDE_ADD : LW_ROUTINE_WIDE_MULTIPLY, LW_TIER_HELIUM);
    return true;
}

bool lw_lower_arithmetic(lw_lowering *lowering) {
    static const size_t offsets[] = {offsetof(lw_binary_command, output), offsetof(lw_binary_command, a),
                                     offsetof(lw_binary_command, b)};
    struct {
        lw_requant_params params;
        uint32_t function;
    } given;
    lw_integer_args *args = &lowering->args.integer;
    lw_plain tensors[3];
    memset(&lowering->args, 0, sizeof lowering->args);
    for (unsigned i = OUTPUT; i <= B; i++)
        if (!lw_open_plain(lowering, offsets[i], i ? 0 : LW_PLAIN_OUTPUT, &tensors[i]))
            return false;
    if (!lw_read_rest(lowering, offsetof(lw_binary_command, params), &given, sizeof given) ||
        !take_stage(lowering, offsets, given.function, &given.params) ||
        !take_loops(args, (const lw_plain *[]){&tensors[OUTPUT], &tensors[A], &tensors[B]}, 3))
        return false;
    const lw_integer_kind kind = args->stage.kind;
    const bool rescales = (kind == LW_INTEGER_PRODUCT || kind == LW_INTEGER_PRELU) &&
                          args->columns.a_stride && !args->columns.b_stride;
    if (!take_usual_int16(lowering))
        lw_choose_routine(lowering,
                          rescales                    ? LW_ROUTINE_RESCALE
                          : kind <= LW_INTEGER_LESSER ? LW_ROUTINE_COMBINE
                                                      : LW_ROUTINE_INTEGERS,
                          LW_TIER_HELIUM);
    return true;
}

bool lw_lower_function(lw_lowering *lowering) {
    static const size_t offsets[3] = {offsetof(lw_activation_command, output),
                                      offsetof(lw_activation_command, input)};
    uint32_t function;
    lw_plain input, output;
    memset(&lowering->args, 0, sizeof lowering->args);
    if (!lw_read_rest(lowering, offsetof(lw_activation_command, function), &function, sizeof function) ||
        !lw_open_plain(lowering, offsets[A], 0, &input) || input.dtype != LW_INT16 ||
        !lw_open_plain(lowering, offsets[OUTPUT], LW_PLAIN_OUTPUT, &output) ||
        !take_stage(lowering, offsets, function, NULL))
        return false;
    lw_choose_routine(lowering, function == LW_FUNCTION_RSQRT ? LW_ROUTINE_INTEGERS : LW_ROUTINE_SIGMOID,
                      LW_TIER_HELIUM);
    return take_loops(&lowering->args.integer, (const lw_plain *[]){&output, &input}, 2);
}

/* Gives the output the input's axes, with a size of 1 for those that are reduced, and `folded` only those. */
static void split_axes(uint32_t axes, lw_plain *output, lw_plain *folded) {
    const lw_plain stored = *output;
    const bool keeps_rank = output->rank == folded->rank;
    axes <<= LW_ROUTINE_RANK - folded->rank;
    for (unsigned axis = LW_ROUTINE_RANK, own = LW_ROUTINE_RANK; axis--;) {
        const bool is_reduced = axes >> axis & 1;
        own -= !is_reduced || keeps_rank;
        output->sizes[axis] = is_reduced ? 1 : folded->sizes[axis];
        output->strides[axis] = is_reduced ? 0 : stored.strides[own];
        folded->sizes[axis] = is_reduced ? folded->sizes[axis] : 1;
    }
}

bool lw_lower_reduce(lw_lowering *lowering) {
    struct {
        uint32_t function, axes;
    } given;
    lw_integer_args *args = &lowering->args.integer;
    lw_integer_stage *stage = &args->stage;
    lw_plain input, output;
    if (!lw_read_rest(lowering, offsetof(lw_reduce_command, function), &given, sizeof given) ||
        given.function > LW_REDUCE_MIN ||
        !lw_open_plain(lowering, offsetof(lw_reduce_command, input), 0, &input) ||
        !lw_is_signed_narrow(&input) ||
        !lw_open_plain(lowering, offsetof(lw_reduce_command, output), LW_PLAIN_OUTPUT, &output))
        return false;
    const lw_plain *const tensors[] = {&output, &input};
    lw_plain folded = input;
    lw_loops kept, terms;
    split_axes(given.axes, &output, &folded);
    lw_merge_loops(&kept, tensors, 2, LW_ROUTINE_RANK);
    lw_merge_loops(&terms, (const lw_plain *[]){&folded}, 1, LW_ROUTINE_RANK);
    const unsigned taken = take_columns(args, &kept, tensors, 2);
    const lw_dtype_facts *type = lw_find_dtype(output.dtype);
    args->planes = axis_of(&kept, taken);
    args->rows = (lw_integer_axis){.count = terms.sizes[0], .a_stride = terms.strides[0][0]};
    *stage =
        (lw_integer_stage){.kind = given.function == LW_REDUCE_MAX ? LW_INTEGER_GREATER : LW_INTEGER_LESSER,
                           .in = {{input.dtype, 0}},
                           .out = {output.dtype, 0},
                           .bounds = {(int32_t)type->min, (int32_t)type->max}};
    if (given.function <= LW_REDUCE_MEAN) {
        stage->kind = LW_INTEGER_RESCALE;
        stage->in[0].zero_point = (int32_t)((uint32_t)input.zero_point * (uint32_t)args->rows.count);
        stage->out.zero_point = output.zero_point;
        if (lw_multiplier((double)input.scale / output.scale, stage->multipliers[2], NULL) != LW_OK)
            return false;
    }
    if (given.function == LW_REDUCE_MEAN)
        lw_divide_multiplier(stage->multipliers[2], args->rows.count);
    lw_choose_routine(lowering, LW_ROUTINE_REDUCE, LW_TIER_HELIUM);
    return terms.count <= 1 && kept.count <= taken + 1;
}
