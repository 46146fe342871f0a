/* Conversion, arithmetic, pools, activations, softmax, reductions and dynamic quantization. */
#include "call.h"

#include <float.h>
#include <string.h>

/* An output with the input's sizes. */
static output same_sizes(call *self, const lw_tensor *input, object like, object out, object dtype,
                         uint32_t usual, object quant) {
    output result = read_output(self, out, dtype, like, usual, input->logical.rank, input->logical.sizes);
    apply_quant(self, "output", &result.tensor, quant);
    return result;
}

/* For an output of the input's sizes, where neither `dtype` nor `out` gives it. */
static uint32_t requantized_dtype(call *self, const lw_tensor *input, real_range reals, object quant) {
    lw_tensor quantized = *input;
    apply_quant(self, "output", &quantized, quant);
    const uint32_t dtype = failed() ? input->dtype : dtype_for_reals(&quantized, reals, input->dtype);
    if (dtype == LW_ABSENT)
        refuse(PyExc_ValueError, "dtype " DTYPE_IS_MISSING);
    return dtype;
}

static bool is_quantized_byte(const lw_tensor *tensor) {
    return !failed() && tensor->quant.scheme != LW_QUANT_NONE && lw_dtype_bytes(tensor->dtype) == 1;
}

static uint32_t converted_dtype(call *self, const lw_tensor *input, object output_quant, bool quantizes) {
    if (output_quant == Py_None)
        return input->quant.scheme == LW_QUANT_NONE ? input->dtype : LW_FP32;
    if (!quantizes)
        return is_quantized_byte(input) ? requantized_dtype(self, input, reals_of(input), output_quant)
                                        : input->dtype;
    lw_tensor quantized = *input;
    apply_quant(self, "output", &quantized, output_quant);
    return failed() ? LW_UINT8 : dtype_by_zero_points(&quantized, LW_UINT8);
}

/* In blocks of a fixed size, which the compiler makes vectors of. */
static bool has_negative(const int8_t *values, size_t count) {
    enum { BLOCK = 256 };
    uint8_t bits = 0;
    for (; count >= BLOCK; count -= BLOCK, values += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            bits |= (uint8_t)values[i];
    for (size_t i = 0; i < count; i++)
        bits |= (uint8_t)values[i];
    return bits > INT8_MAX;
}

/* With zero point 0, uint8 is the right guess only if no value is negative. A conversion to int8 shows that,
 * and unless a value reaches 127 it gives the same bytes. The output is new and dense. */
static void quantize_without_sign(lw_convert_command *command) {
    const int8_t *values = first_element(&command->output);
    const size_t count = (size_t)command->output.storage.nbytes;
    command->output.dtype = LW_INT8;
    execute(command, sizeof *command);
    command->output.dtype = LW_UINT8;
    if (failed() || count == 0)
        return;
    if (has_negative(values, count))
        refuse(PyExc_ValueError, "dtype " DTYPE_IS_MISSING);
    else if (memchr(values, INT8_MAX, count))
        execute(command, sizeof *command);
}

/* With `from_reals`, integers in the input are real values and need no quantization. */
FUNCTION(convert, input, input_quant, output_quant, rounding, from_reals, dtype, out) {
    static const char *const names[] = {"even", "zero", "up", "down", "away"};
    static const uint32_t modes[] = {LW_ROUND_DEFAULT, LW_ROUND_TO_ZERO, LW_ROUND_TO_POS_INF,
                                     LW_ROUND_TO_NEG_INF, LW_ROUND_HALF_AWAY};
    const lw_tensor input = read_operand(self, "input", given->input, given->input_quant);
    const bool from_reals = read_flag(given->from_reals),
               infers = given->dtype == Py_None && given->out == Py_None;
    const bool quantizes = given->output_quant != Py_None && (from_reals || is_float(input.dtype));
    const uint32_t usual = infers ? converted_dtype(self, &input, given->output_quant, quantizes) : LW_ABSENT;
    const output result =
        same_sizes(self, &input, given->input, given->out, given->dtype, usual, given->output_quant);
    if (from_reals)
        need_quant("quant", &result.tensor);
    else
        refuse_missing_quant(missing_in_conversion(&input, &result.tensor));
    lw_convert_command command = lw_make_convert(&input, &result.tensor);
    command.round_mode = modes[read_choice("rounding", given->rounding, names, COUNT_OF(names))];
    if (infers && quantizes && !failed() && has_only_zero_point(&result.tensor, 0))
        quantize_without_sign(&command);
    else
        execute(&command, sizeof command);
    return result.array;
}

FUNCTION(binary, function, a, b, a_quant, b_quant, output_quant, fixed_point, clamp, dtype, out) {
    static const char *const names[] = {"add",     "multiply",           "subtract", "divide", "maximum",
                                        "minimum", "squared_difference", "prelu",    "equal",  "not_equal",
                                        "less",    "less_equal"};
    const lw_tensor a = read_operand(self, "a", given->a, given->a_quant);
    const lw_tensor b = read_operand(self, "b", given->b, given->b_quant);
    const uint32_t rank = a.logical.rank > b.logical.rank ? a.logical.rank : b.logical.rank;
    const uint32_t kind = read_choice("function", given->function, names, COUNT_OF(names));
    const bool compares = kind >= LW_BINARY_EQUAL;
    lw_binary_command command = lw_make_binary(kind, &a, &b, NULL);
    int64_t sizes[LW_MAX_RANK];
    command.output.logical.rank = rank;
    infer_sizes(&command, sizeof command, sizes);
    output result =
        read_output(self, given->out, given->dtype, given->a, compares ? LW_UINT8 : a.dtype, rank, sizes);
    apply_quant(self, "output", &result.tensor, given->output_quant);
    if (a.quant.scheme || b.quant.scheme || result.tensor.quant.scheme) {
        need_quant("a_quant", &a);
        need_quant("b_quant", &b);
        if (!compares)
            need_quant("output_quant", &result.tensor);
    }
    command.output = result.tensor;
    command.params = read_arithmetic(self, given->fixed_point, given->clamp);
    if (kind != LW_BINARY_DIVIDE &&
        (kind > LW_BINARY_MULTIPLY ||
         lw_dtype_bytes(a.dtype) * lw_dtype_bytes(b.dtype) * lw_dtype_bytes(result.tensor.dtype) > 1))
        command.params.requant = LW_REQUANT_DOUBLE_ROUND; /* The only arithmetic that these have. */
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(pool, kind, input, window, stride, dilation, padding, input_quant, output_quant, fixed_point, clamp,
         out) {
    static const char *const kinds[] = {
        [LW_POOL_MAX] = "max", [LW_POOL_AVERAGE] = "average", [LW_POOL_AVERAGE_PADDED] = "padded average"};
    const lw_tensor input = read_operand(self, "input", given->input, given->input_quant);
    const window moves =
        read_window(self, input.logical.rank, given->stride, given->dilation, given->padding);
    lw_pool_command command =
        lw_make_pool(read_choice("kind", given->kind, kinds, COUNT_OF(kinds)), &input, NULL);
    if (given->window != Py_None)
        read_per_axis(self, &moves, "window", given->window, 1, command.window);
    SET_WINDOW(command, moves)
    int64_t sizes[LW_MAX_RANK];
    command.output.logical.rank = input.logical.rank;
    infer_sizes(&command, sizeof command, sizes);
    const output result =
        read_output(self, given->out, Py_None, given->input, input.dtype, input.logical.rank, sizes);
    command.output = result.tensor;
    apply_quant(self, "output", &command.output, given->output_quant);
    refuse_missing_quant(missing_in_conversion(&input, &command.output));
    command.params = read_arithmetic(self, given->fixed_point, given->clamp);
    if (input.dtype == LW_INT16)
        command.params.requant = LW_REQUANT_DOUBLE_ROUND;
    execute(&command, sizeof command);
    return result.array;
}

uint32_t read_function(const char *name, object value) {
    static const char *const names[] = {"sigmoid", "tanh",      "silu",  "gelu", "hard_swish", "exp",
                                        "erf",     "gelu_tanh", "sin",   "cos",  "log",        "rsqrt",
                                        "sqrt",    "abs",       "floor", "ceil", "round"};
    const uint32_t kind = LW_FUNCTION_SIGMOID + read_choice(name, value, names, COUNT_OF(names));
    return kind + (kind >= LW_FUNCTION_POW); /* A power has a function of its own. */
}

/* A table is indexed by bytes, so on the other 8-bit dtype it gives other values. */
static void check_table_dtype(call *self, const lw_tensor *input, const lw_tensor *table, object array,
                              bool output_is_named) {
    if (!failed() && lw_dtype_bytes(input->dtype) == 1 && lw_dtype_bytes(table->dtype) == 1 &&
        input->dtype != table->dtype && (!output_is_named || quant_of_table(self, array)))
        refuse(PyExc_ValueError,
               "input is %s, but the table is %s: give activation_table that dtype, or for a table of your "
               "own give activate its dtype",
               lw_dtype_name(input->dtype), lw_dtype_name(table->dtype));
}

static double exp_of(double real) {
    float value = (float)real;
    const lw_tensor tensor = lw_vector(LW_FP32, &value, 1);
    const lw_activation_command command = lw_make_activation(LW_FUNCTION_EXP, &tensor, NULL, &tensor);
    execute(&command, sizeof command);
    return value;
}

/* Bounds on a function's values. Those that follow x for large x dip to -3/8 at the most. */
static real_range function_range(uint32_t kind, real_range input) {
    const bool dips = input.least < 0;
    switch (kind) {
    case LW_FUNCTION_SIGMOID:
        return (real_range){0, 1};
    case LW_FUNCTION_TANH:
    case LW_FUNCTION_ERF:
        return (real_range){dips ? -1 : 0, 1};
    case LW_FUNCTION_SIN:
    case LW_FUNCTION_COS:
        return (real_range){-1, 1};
    case LW_FUNCTION_EXP:
        return (real_range){0, exp_of(input.most)};
    case LW_FUNCTION_LOG:
        return (real_range){-FLT_MAX, input.most};
    case LW_FUNCTION_RSQRT:
    case LW_FUNCTION_SQRT:
    case LW_FUNCTION_ABS:
        return (real_range){0, FLT_MAX};
    case LW_FUNCTION_FLOOR:
    case LW_FUNCTION_CEIL:
    case LW_FUNCTION_ROUND:
        return (real_range){dips ? input.least - 1 : 0, input.most + 1};
    default:
        return (real_range){dips ? -0.375 : 0, input.most};
    }
}

FUNCTION(activate, input, function, input_quant, output_quant, dtype, out) {
    const lw_tensor input = read_operand(self, "input", given->input, given->input_quant);
    const bool named = is_a(given->function, &PyUnicode_Type);
    const uint32_t kind = named ? read_function("function", given->function) : LW_FUNCTION_TABLE;
    const lw_tensor table = named ? (lw_tensor){0} : read_array(self, "table", given->function);
    const bool infers = given->dtype == Py_None && given->out == Py_None;
    uint32_t usual = named ? input.dtype : table.dtype;
    if (named && infers && is_quantized_byte(&input) && given->output_quant != Py_None)
        usual = requantized_dtype(self, &input, function_range(kind, reals_of(&input)), given->output_quant);
    const output result =
        same_sizes(self, &input, given->input, given->out, given->dtype, usual, given->output_quant);
    if (named) {
        need_quant("input_quant", &input);
        need_quant("output_quant", &result.tensor);
    } else {
        check_table_dtype(self, &input, &table, given->function, !infers);
    }
    const lw_activation_command command = lw_make_activation(kind, &input, &table, &result.tensor);
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(activation_table, function, input_quant, output_quant, dtype) {
    const int64_t entries = LW_TABLE_BYTES;
    const uint32_t kind = read_function("function", given->function);
    output table = new_output(self, Py_None, read_dtype(self, "the table", given->dtype), 1, &entries);
    lw_tensor input = table.tensor;
    apply_quant(self, "input", &input, given->input_quant);
    apply_quant(self, "output", &table.tensor, given->output_quant);
    need_quant("input_quant", &input);
    need_quant("output_quant", &table.tensor);
    WITHOUT_GIL(lw_activation_table(kind, &input, &table.tensor, first_element(&table.tensor), &error))
    return table.array;
}

/* The one quantization that the output of a function of rows may have. */
static void set_row_quant(uint32_t kind, const lw_tensor *input, lw_tensor *result) {
    static const struct {
        float steps;
        int32_t zero_point;
    } of_uint8[] = {
        [LW_ROW_SOFTMAX] = {256, 0}, [LW_ROW_LOG_SOFTMAX] = {16, 255}, [LW_ROW_L2_NORMALIZE] = {128, 128}};
    if (result->dtype == LW_INT16 && input->dtype == LW_INT16)
        lw_set_scale(result, 1.0F / 32768, 0);
    else if (result->dtype == LW_INT16)
        lw_set_scale(result, 1.0F / 65536, INT16_MIN);
    else if (lw_dtype_bytes(result->dtype) == 1)
        lw_set_scale(result, 1 / of_uint8[kind].steps,
                     of_uint8[kind].zero_point + (result->dtype == LW_INT8 ? INT8_MIN : 0));
}

FUNCTION(softmax, function, input, axis, beta, input_quant, dtype, out) {
    static const char *const names[] = {"softmax", "log_softmax", "l2_normalize"};
    const uint32_t kind = read_choice("function", given->function, names, COUNT_OF(names));
    const lw_tensor input = read_operand(self, "input", given->input, given->input_quant);
    output result = same_sizes(self, &input, given->input, given->out, given->dtype, input.dtype, Py_None);
    set_row_quant(kind, &input, &result.tensor);
    need_quant("input_quant", &input);
    lw_row_command command = lw_make_row_function(kind, &input, &result.tensor);
    command.softmax.axis_from_last =
        input.logical.rank - 1 - read_axis("axis", given->axis, input.logical.rank);
    command.softmax.beta = (float)read_real("beta", given->beta);
    if (command.softmax.beta == 0) /* The library would take it for the default. */
        refuse(PyExc_ValueError, "beta is %R, but must be positive", given->beta);
    execute(&command, sizeof command);
    return result.array;
}

/* Bit i is axis i. None stands for all. */
static uint32_t read_axes(call *self, object value, uint32_t rank) {
    const Py_ssize_t count = length_of(value);
    if (count < 0)
        return value == Py_None ? (1U << rank) - 1 : 1U << read_axis("axis", value, rank);
    uint32_t axes = 0;
    for (Py_ssize_t i = 0; i < count && !failed(); i++)
        axes |= 1U << read_axis("axis", item_of(self, value, i), rank);
    return axes;
}

FUNCTION(reduce, function, input, axis, keepdims, input_quant, output_quant, dtype, out) {
    static const char *const names[] = {"sum", "mean", "max", "min", "argmax", "argmin"};
    const uint32_t kind = read_choice("function", given->function, names, COUNT_OF(names));
    const lw_tensor input = read_operand(self, "input", given->input, given->input_quant);
    lw_reduce_command command =
        lw_make_reduce(kind, &input, read_axes(self, given->axis, input.logical.rank), NULL);
    const uint32_t rank =
        input.logical.rank - (read_flag(given->keepdims) ? 0 : (uint32_t)__builtin_popcount(command.axes));
    if (failed())
        return NULL;
    int64_t sizes[LW_MAX_RANK];
    command.output.logical.rank = rank;
    infer_sizes(&command, sizeof command, sizes);
    const bool sums_plainly = kind == LW_REDUCE_SUM && lacks_quant(&input);
    const uint32_t usual = kind >= LW_REDUCE_ARG_MAX || sums_plainly ? LW_INT32 : input.dtype;
    const output result = read_output(self, given->out, given->dtype, given->input, usual, rank, sizes);
    command.output = result.tensor;
    apply_quant(self, "output", &command.output, given->output_quant);
    if (kind <= LW_REDUCE_MEAN)
        refuse_missing_quant(missing_in_conversion(&input, &command.output));
    execute(&command, sizeof command);
    return result.array;
}

/* Gives the array, and the scale and zero point as the parts of a Quant. */
FUNCTION(dynamic_quantize, input, per_row, symmetric, dtype, out) {
    const lw_tensor input = read_array(self, "input", given->input);
    const bool symmetric = read_flag(given->symmetric);
    const output result = same_sizes(self, &input, given->input, given->out, given->dtype,
                                     symmetric ? LW_INT8 : LW_UINT8, Py_None);
    if (symmetric && !failed() && result.tensor.dtype != LW_INT8)
        return refuse(PyExc_TypeError, "the output has dtype %s, but a symmetric one must be int8",
                      lw_dtype_name(result.tensor.dtype));
    lw_dynamic_quantize_command command = lw_make_dynamic_quantize(&input, &result.tensor);
    if (read_flag(given->per_row) && input.logical.rank > 1) {
        const uint32_t rank = input.logical.rank - 1;
        const output scales = new_output(self, Py_None, LW_FP32, rank, input.logical.sizes);
        const output zero_points = symmetric ? (output){.array = Py_None}
                                             : new_output(self, Py_None, LW_INT32, rank, input.logical.sizes);
        lw_set_row_scales(&command.output, first_element(&scales.tensor), first_element(&zero_points.tensor));
        execute(&command, sizeof command);
        return failed() ? NULL
                        : hold(self, Py_BuildValue("OOO", result.array, scales.array, zero_points.array));
    }
    float scale = 1;
    int32_t zero_point = 0;
    lw_set_dynamic_scale(&command.output, &scale, symmetric ? NULL : &zero_point);
    execute(&command, sizeof command);
    return failed() ? NULL : hold(self, Py_BuildValue("Odi", result.array, (double)scale, (int)zero_point));
}
