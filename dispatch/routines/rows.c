/* Lowers sums, differences and products of 8 bits, SOFTMAX, tables and CONVERT. */
#include "dispatch/routines/operand.h"
#include "dispatch/rows/elementwise.h"
#include "dispatch/rows/fuse.h"
#include "dispatch/rows/softmax.h"

enum { LAST = LW_ROUTINE_RANK - 1 };

/* From this many elements on, a table repays the work of making it. */
enum { TABLE_ELEMENTS = 64 };

enum { FILL_BYTES = 64 };

/* The weights of so many values of 8 bits sum to less than 2^31. */
enum { LONGEST_SOFTMAX = 4095 };

static bool open_bytes(const lw_lowering *lowering, size_t offset, unsigned options, lw_plain *tensor) {
    return lw_open_plain(lowering, offset, options, tensor) &&
           (tensor->dtype == LW_INT8 || tensor->dtype == LW_UINT8);
}

static lw_byte_format format_of(const lw_plain *tensor) {
    return (lw_byte_format){tensor->scale, tensor->zero_point, tensor->dtype == LW_INT8 ? 128 : 0};
}

static bool is_one_constant(const lw_plain *tensor) {
    int32_t strides = 0;
    for (unsigned axis = 0; axis < LW_ROUTINE_RANK; axis++)
        strides |= tensor->strides[axis];
    return tensor->is_constant && strides == 0;
}

/* Rows over the first `axes` axes, or if that is all of them, the longest that there are. */
static bool take_map(lw_lowering *lowering, const lw_plain *input, const lw_plain *output, unsigned axes) {
    lw_loops loops;
    lw_merge_loops(&loops, (const lw_plain *[]){output, input}, 2, axes);
    const bool whole = axes > LAST;
    const int32_t columns = whole ? loops.sizes[0] : output->sizes[LAST];
    lowering->args.map = (lw_map_args){.at = {.input = input->data, .output = output->data},
                                       .rows = loops.sizes[whole],
                                       .columns = columns,
                                       .input_stride = loops.strides[whole][1],
                                       .output_stride = loops.strides[whole][0],
                                       .input_flip = format_of(input).flip,
                                       .output_flip = format_of(output).flip};
    const bool is_dense =
        (whole ? loops.strides[0][0] : output->strides[LAST]) == (int32_t)output->element_bytes &&
        (whole ? loops.strides[0][1] : input->strides[LAST]) == (int32_t)input->element_bytes;
    return loops.count <= 1U + whole && (columns == 1 || is_dense);
}

static lw_binary_input describe_input(const lw_plain *tensor, const lw_loops *loops, unsigned which) {
    const int32_t flip = format_of(tensor).flip;
    return (lw_binary_input){loops->strides[1][which], loops->count ? loops->strides[0][which] : 1, flip,
                             tensor->zero_point + flip};
}

/* With one operand a constant, the result is a function of the other's byte. */
static bool tabulate(lw_lowering *lowering, const lw_plain *const tensors[3], unsigned variable) {
    lw_binary_args args = lowering->args.binary;
    if (!take_map(lowering, tensors[variable], tensors[0], LW_ROUTINE_RANK))
        return false;
    int8_t *table = lw_add_constants(lowering, LW_TABLE_BYTES);
    if (table) {
        for (unsigned i = 0; i < LW_TABLE_BYTES; i++)
            table[i] = (int8_t)i;
        *(variable == 1 ? &args.at.input : &args.at.second) = args.at.output = table;
        args.rows = 1;
        args.columns = LW_TABLE_BYTES;
        args.a.step = variable == 1;
        args.b.step = variable == 2;
        (lowering->kind == LW_ROUTINE_ADD ? lw_add_routine_scalar : lw_multiply_routine_scalar)(&args, NULL);
    }
    lowering->args.at.second = table;
    lowering->second_bytes = LW_TABLE_BYTES;
    lw_choose_routine(lowering, LW_ROUTINE_LOOKUP, LW_TIER_HELIUM);
    return true;
}

bool lw_lower_binary(lw_lowering *lowering) {
    struct {
        lw_requant_params params;
        uint32_t function;
    } given;
    lw_plain output, first, second;
    if (!lw_read_rest(lowering, offsetof(lw_binary_command, params), &given, sizeof given) ||
        given.params.requant != LW_REQUANT_DOUBLE_ROUND || given.function > LW_BINARY_SUBTRACT ||
        !open_bytes(lowering, offsetof(lw_binary_command, a), 0, &first) ||
        !open_bytes(lowering, offsetof(lw_binary_command, b), 0, &second) ||
        !open_bytes(lowering, offsetof(lw_binary_command, output), LW_PLAIN_OUTPUT, &output))
        return false;
    /* The input with the larger scale comes first, since a sum multiplies it by exactly 1/2. */
    const bool adds = given.function != LW_BINARY_MULTIPLY, swaps = second.scale > first.scale;
    const lw_plain *a = swaps ? &second : &first,
                   *b = swaps ? &first : &second, *const tensors[] = {&output, a, b};
    lw_binary_stage stage = {.kind = adds ? LW_ADD_FIXED : LW_MULTIPLY_FIXED,
                             .in = {format_of(a), format_of(b)},
                             .out = format_of(&output)};
    lw_loops loops;
    int32_t bounds[2];
    lw_merge_loops(&loops, tensors, 3, LW_ROUTINE_RANK);
    lw_find_bounds(&given.params, &output, bounds);
    if (!lw_find_binary_multipliers(&stage) || loops.count > 2 || (loops.count && loops.strides[0][0] != 1))
        return false;
    /* A multiplier of 1/2 for b becomes 1/4 of twice as much, which is as exact and has a negative exponent.
     */
    const bool doubles = stage.multipliers[1][1] == 0;
    const int32_t sign = given.function == LW_BINARY_SUBTRACT ? -1 : 1;
    lw_binary_args *args = &lowering->args.binary;
    *args = (lw_binary_args){.at = {.input = a->data, .output = output.data, .second = b->data},
                             .rows = loops.sizes[1],
                             .columns = loops.sizes[0],
                             .output_stride = loops.strides[1][0],
                             .a = describe_input(a, &loops, 1),
                             .b = describe_input(b, &loops, 2),
                             .b_shift = LW_ADD_HEADROOM + doubles,
                             .b_multiplier = stage.multipliers[1][0],
                             .b_exponent = stage.multipliers[1][1] - doubles,
                             .a_sign = swaps ? sign : 1,
                             .b_sign = swaps ? 1 : sign,
                             .multiplier = stage.multipliers[2][0],
                             .exponent = stage.multipliers[2][1],
                             .zero_point = output.zero_point,
                             .low = bounds[0],
                             .high = bounds[1]};
    const bool suits_vectors = a->dtype == LW_INT8 && b->dtype == LW_INT8 && output.dtype == LW_INT8 &&
                               args->a.step == 1 && args->b.step == 1 && args->exponent < 0 &&
                               (args->b_multiplier || !adds);
    lw_choose_routine(lowering, adds ? LW_ROUTINE_ADD : LW_ROUTINE_MULTIPLY,
                      suits_vectors ? LW_TIER_HELIUM : LW_TIER_SCALAR);
    for (unsigned i = 1; i < 3 && lowering->lasting && output.elements >= TABLE_ELEMENTS; i++)
        if (is_one_constant(tensors[i]))
            return tabulate(lowering, tensors, 3 - i);
    return suits_vectors || !LW_HAS_INTEGER_FUNCTIONS; /* Otherwise lw_lower_arithmetic does better. */
}

bool lw_lower_softmax(lw_lowering *lowering) {
    struct {
        uint32_t axis_from_last;
        float beta;
    } given;
    lw_plain input, output;
    lw_map_args *args = &lowering->args.map;
    if (!lw_read_rest(lowering, offsetof(lw_softmax_command, axis_from_last), &given, sizeof given) ||
        given.axis_from_last || !lw_open_plain(lowering, offsetof(lw_softmax_command, input), 0, &input) ||
        !lw_open_plain(lowering, offsetof(lw_softmax_command, output), LW_PLAIN_OUTPUT, &output) ||
        input.dtype == LW_FP32 || !take_map(lowering, &input, &output, LAST))
        return false;
    const float beta = given.beta == 0 ? 1 : given.beta;
    args->dtype = (int32_t)output.dtype;
    if (input.dtype == LW_INT16) {
        lw_scale_int16_softmax(args->multiplier, beta, input.scale);
        lw_choose_routine(lowering, LW_ROUTINE_WIDE_SOFTMAX, LW_TIER_HELIUM);
        return true;
    }
    /* The table of weights is worth making only for many runs. */
    if (!lowering->lasting || args->columns > LONGEST_SOFTMAX)
        return false;
    lw_softmax_stage stage = {0};
    lw_scale_softmax(&stage, beta, input.scale);
    args->radius = stage.radius < 255 ? stage.radius + 1 : 255;
    int32_t *weights = lw_add_constants(lowering, 4 * ((size_t)args->radius + 1));
    for (int32_t distance = 0; weights && distance <= args->radius; distance++)
        weights[distance] = lw_softmax_weight(&stage, distance);
    args->at.scales = weights;
    lw_choose_routine(lowering, LW_ROUTINE_SOFTMAX, LW_TIER_HELIUM);
    return true;
}

bool lw_lower_lookup(lw_lowering *lowering) {
    uint32_t function;
    lw_plain input, table, output;
    if (!lw_read_rest(lowering, offsetof(lw_activation_command, function), &function, sizeof function) ||
        function != LW_FUNCTION_TABLE ||
        !open_bytes(lowering, offsetof(lw_activation_command, input), 0, &input) ||
        !open_bytes(lowering, offsetof(lw_activation_command, table), 0, &table) ||
        !open_bytes(lowering, offsetof(lw_activation_command, output), LW_PLAIN_OUTPUT, &output) ||
        table.strides[LAST] != 1 || !take_map(lowering, &input, &output, LW_ROUTINE_RANK))
        return false;
    lowering->args.at.second = table.data;
    lw_choose_routine(lowering, LW_ROUTINE_LOOKUP, LW_TIER_HELIUM);
    return true;
}

/* Padding copies one value everywhere. A few copies of it in a row make the runs longer. */
static void repeat_value(lw_lowering *lowering, lw_loops *loops) {
    lw_copy_args *args = &lowering->args.copy;
    int32_t count = FILL_BYTES / args->bytes;
    while (loops->sizes[0] % count)
        count--;
    int8_t *run = lw_add_constants(lowering, (size_t)count * (size_t)args->bytes);
    for (int32_t i = 0; run && i < count * args->bytes; i++)
        run[i] = args->at.input[i % args->bytes];
    args->at.input = run;
    loops->sizes[0] /= count;
    loops->strides[0][0] = args->bytes *= count;
}

bool lw_lower_copy(lw_lowering *lowering) {
    uint32_t modes[2];
    lw_plain input, output;
    if (!lw_read_rest(lowering, offsetof(lw_convert_command, round_mode), modes, sizeof modes) ||
        !lw_open_plain(lowering, offsetof(lw_convert_command, input), LW_PLAIN_UNALIGNED, &input) ||
        !lw_open_plain(lowering, offsetof(lw_convert_command, output), LW_PLAIN_OUTPUT | LW_PLAIN_UNALIGNED,
                       &output) ||
        input.dtype != output.dtype || input.is_quantized != output.is_quantized ||
        input.scale != output.scale || input.zero_point != output.zero_point)
        return false;
    lw_loops loops;
    lw_merge_loops(&loops, (const lw_plain *[]){&output, &input}, 2, LW_ROUTINE_RANK);
    const int32_t bytes = (int32_t)input.element_bytes;
    lw_copy_args *args = &lowering->args.copy;
    lw_copy_axis *const axes[] = {&args->lines, &args->planes, &args->blocks[0], &args->blocks[1],
                                  &args->blocks[2]};
    *args = (lw_copy_args){.at = {.input = input.data, .output = output.data}, .bytes = bytes};
    if (loops.strides[0][0] == bytes && loops.strides[0][1] == bytes) {
        args->bytes *= loops.sizes[0];
        loops.sizes[0] = 1;
    } else if (loops.strides[0][0] == bytes && lowering->lasting && is_one_constant(&input)) {
        repeat_value(lowering, &loops);
    }
    unsigned used = 0;
    for (unsigned loop = 0; loop < LW_ROUTINE_RANK; loop++) {
        axes[loop]->count = 1;
        if (loops.sizes[loop] > 1)
            *axes[used++] = (lw_copy_axis){loops.sizes[loop], loops.strides[loop][1], loops.strides[loop][0]};
    }
    lw_choose_routine(lowering, used > 2 ? LW_ROUTINE_COPY_BLOCKS : LW_ROUTINE_COPY, LW_TIER_HELIUM);
    return true;
}

bool lw_lower_floats(lw_lowering *lowering) {
    uint32_t round_mode;
    lw_plain input, output;
    if (!lw_read_rest(lowering, offsetof(lw_convert_command, round_mode), &round_mode, sizeof round_mode) ||
        !lw_open_plain(lowering, offsetof(lw_convert_command, input), 0, &input) ||
        !lw_open_plain(lowering, offsetof(lw_convert_command, output), LW_PLAIN_OUTPUT, &output))
        return false;
    const bool quantizes = input.dtype == LW_FP32;
    const lw_plain *steps = quantizes ? &output : &input, *reals = quantizes ? &input : &output;
    if (reals->dtype != LW_FP32 || !steps->is_quantized ||
        !(lw_is_signed_narrow(steps) || steps->dtype == LW_UINT8) ||
        (round_mode && round_mode != LW_ROUND_TO_EVEN && round_mode != LW_ROUND_HALF_AWAY) ||
        !take_map(lowering, &input, &output, LW_ROUTINE_RANK))
        return false;
    lw_map_args *args = &lowering->args.map;
    args->dtype = (int32_t)steps->dtype;
    args->zero_point = steps->zero_point;
    args->scale_bits = lw_load_i32(&steps->scale);
    args->rounds_away = round_mode == LW_ROUND_HALF_AWAY;
    lw_choose_routine(lowering, quantizes ? LW_ROUTINE_QUANTIZE : LW_ROUTINE_DEQUANTIZE, LW_TIER_SCALAR);
    return true;
}
