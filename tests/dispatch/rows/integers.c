/* BINARY, ACTIVATION and SOFTMAX beyond 8-bit sums and products, against docs/reference/integers.md. The
 * functions that TFLite defines by a long recipe are held to the scalar tier here, and to the real function
 * within a bound; the tests of imported models hold the scalar tier to TFLite Micro. */
#include "kernels/integers.h"
#include "tests/dispatch/rows/trial.h"
#include "tests/support/tiers.h"

#include <math.h>

static double wrapped(double value) {
    return (int32_t)(uint32_t)(int64_t)value;
}

static double of_quantized(const trial *drawn, double a, double b) {
    const operand *t = drawn->tensors;
    const uint32_t function = drawn->command.binary.function;
    const double sa = scale_of(&t[0]), sb = scale_of(&t[1]), sy = scale_of(&t[2]), twice = 2 * fmax(sa, sb);
    const double x = wrapped(a - t[0].zero_points[0]), y = b - t[1].zero_points[0],
                 zero = t[2].zero_points[0];
    const bool wide = t[0].dtype == LW_INT16 || t[1].dtype == LW_INT16;
    if (function == LW_BINARY_MAXIMUM || function == LW_BINARY_MINIMUM)
        return function == LW_BINARY_MAXIMUM ? fmax(a, b) : fmin(a, b);
    if (function == LW_BINARY_PRELU && x >= 0)
        return zero + rescaled(x, sa / sy);
    if (function == LW_BINARY_PRELU || function == LW_BINARY_MULTIPLY)
        return zero + rescaled(wrapped(x * y), sa * sb / sy);
    const bool squares = function == LW_BINARY_SQUARED_DIFFERENCE;
    const int headroom = squares ? (wide ? 0 : 7) : wide ? 15 : 20;
    const double first = rescaled(ldexp(x, headroom), sa / twice),
                 second = rescaled(ldexp(y, headroom), sb / twice);
    if (squares)
        return zero + rescaled(wrapped((first - second) * (first - second)),
                               twice * twice / ldexp(sy, 2 * headroom));
    return zero +
           rescaled(function == LW_BINARY_ADD ? first + second : first - second, twice / ldexp(sy, headroom));
}

/* Whole tensors, or many pixels and a value for each channel, or any broadcast. */
static void draw_shapes(rng *random, operand *t, const uint32_t dtypes[3]) {
    int64_t sizes[2][LW_MAX_RANK] = {{rng_between(random, 30, 200), rng_between(random, 1, 70)}};
    const bool by_channel = rng_chance(random, 15), broadcasts = rng_chance(random, 40),
               first = rng_chance(random, 50);
    const uint32_t rank = by_channel ? 2 : draw_sizes(random, 0, sizes[0]);
    for (uint32_t axis = 0; axis < rank; axis++)
        sizes[1][axis] = (by_channel ? axis == 0 : broadcasts && rng_chance(random, 50)) ? 1 : sizes[0][axis];
    for (unsigned i = 0; i < 3; i++)
        t[i] = dtypes[i] == LW_FP32 ? draw_floats(random, rank, sizes[i == first])
                                    : draw_integers(random, dtypes[i], rank, sizes[i == first]);
}

static void draw_quantized(trial *drawn, rng *random) {
    const uint32_t function = (uint32_t)RNG_PICK(random, 0, 0, 1, 1, 2, 2, 4, 5, 6, 7, 7);
    const bool multiplies = function == LW_BINARY_MULTIPLY, extreme = function == 4 || function == 5;
    const uint32_t usual = function <= LW_BINARY_MULTIPLY
                               ? LW_INT16
                               : (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8, LW_INT16, LW_INT16);
    uint32_t dtypes[3] = {usual, usual, usual};
    if (!extreme && rng_chance(random, 30))
        dtypes[rng_between(random, 0, 2)] =
            (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8, multiplies ? LW_INT32 : LW_INT16);
    operand *t = drawn->tensors;
    draw_shapes(random, t, dtypes);
    for (unsigned i = 0; extreme && i < 2; i++)
        quantize_like(&t[i], &t[2]);
    lw_binary_command *command = &drawn->command.binary;
    *command = lw_make_binary(function, NULL, NULL, NULL);
    command->params = draw_params(random, &t[2]);
    command->params.requant = LW_REQUANT_DOUBLE_ROUND;
    for (size_t i = 0, count = operand_count(&t[2]); i < count; i++)
        set_clamped(&t[2], i,
                    of_quantized(drawn, (double)operand_get(&t[0], broadcast_index(&t[0], &t[2], i)),
                                 (double)operand_get(&t[1], broadcast_index(&t[1], &t[2], i))),
                    &command->params);
}

Test(integers, arithmetic) {
    check_trials(draw_quantized, 400);
}

static double of_plain(uint32_t function, double a, double b, bool is_float) {
    const double difference = is_float ? (float)(a - b) : wrapped(a - b);
    const double product = is_float ? a * b : wrapped((double)(int32_t)(uint32_t)((int64_t)a * (int64_t)b));
    const double square =
        is_float ? difference * difference : (uint32_t)(int64_t)difference * (uint32_t)(int64_t)difference;
    const double results[] = {
        a + b,         product,
        difference,    b == 0 && !is_float ? fmax(fmin(a * 0x1p32, INT32_MAX), INT32_MIN) : a / b,
        a > b ? a : b, a < b ? a : b,
        square,        a >= 0 ? a : product,
        a == b,        a != b,
        a < b,         a <= b};
    return is_float ? (float)results[function] : wrapped(results[function]);
}

/* Doubles hold more than twice a float's bits, so rounding twice gives IEEE's result. */
static void draw_plain(trial *drawn, rng *random) {
    const uint32_t function = (uint32_t)rng_between(random, 0, LW_BINARY_LESS_OR_EQUAL);
    const uint32_t dtype = rng_chance(random, 70) ? LW_FP32 : LW_INT32;
    operand *t = drawn->tensors;
    draw_shapes(random, t, (uint32_t[]){dtype, dtype, function >= LW_BINARY_EQUAL ? LW_UINT8 : dtype});
    t[0].scheme = t[1].scheme = t[2].scheme = LW_QUANT_NONE;
    t[0].inverse = t[1].inverse = t[2].inverse = false;
    lw_binary_command *command = &drawn->command.binary;
    *command = lw_make_binary(function, NULL, NULL, NULL);
    if (function < LW_BINARY_EQUAL && rng_chance(random, 30))
        command->params = (lw_requant_params){0, LW_ACTIVATION_CLAMP, -1, 6};
    for (size_t i = 0, count = operand_count(&t[2]); i < count; i++) {
        const double value = of_plain(function, number_at(&t[0], broadcast_index(&t[0], &t[2], i)),
                                      number_at(&t[1], broadcast_index(&t[1], &t[2], i)), dtype == LW_FP32);
        if (t[2].dtype == LW_FP32)
            ((float *)t[2].values)[i] = (float)(!command->params.activation ? value
                                                : value < -1                ? -1
                                                : value > 6                 ? 6
                                                                            : value);
        else
            set_clamped(&t[2], i, value, &command->params);
    }
}

Test(integers, floats_and_plain_int32) {
    check_trials(draw_plain, 200);
}

static void set_quantization(operand *tensor, float scale, int32_t zero_point) {
    operand_quantize(tensor, LW_QUANT_PER_TENSOR, 0);
    tensor->inverse = false;
    tensor->scales[0] = scale;
    tensor->zero_points[0] = zero_point;
}

static double real_at(const operand *tensor, size_t index) {
    return (double)(operand_get(tensor, index) - tensor->zero_points[0]) * scale_of(tensor);
}

/* Whether the output is within `steps` of a real value, once that is saturated. */
static bool is_near(const operand *output, size_t index, double real, double steps) {
    const double stored = real / scale_of(output) + output->zero_points[0];
    const double bounded =
        fmin(fmax(stored, (double)dtype_least(output->dtype)), (double)dtype_most(output->dtype));
    return fabs(bounded - (double)operand_get(output, index)) <= steps;
}

static void draw_quotient(trial *drawn, rng *random) {
    operand *t = drawn->tensors;
    draw_shapes(random, t, (uint32_t[]){LW_INT8, LW_INT8, (uint32_t)RNG_PICK(random, LW_INT8, LW_INT16)});
    set_quantization(&t[2], scale_of(&t[0]) / scale_of(&t[1]) * draw_magnitude(random, -10, -3), 3);
    drawn->command.binary = lw_make_binary(LW_BINARY_DIVIDE, NULL, NULL, NULL);
    const bool fixed = rng_chance(random, 50);
    drawn->command.binary.params.requant = fixed;
    expect_scalar_result(drawn);
    for (size_t i = 0, count = operand_count(&t[2]); i < count; i++) {
        const double a = real_at(&t[0], broadcast_index(&t[0], &t[2], i));
        const double real = a == 0 ? 0 : a / real_at(&t[1], broadcast_index(&t[1], &t[2], i));
        cr_assert((fixed && (fabs(real) < scale_of(&t[2]) || isinf(real))) || is_near(&t[2], i, real, 0.51),
                  "element %zu", i);
    }
}

Test(integers, quotients) {
    check_trials(draw_quotient, 40);
}

static void draw_function(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const uint32_t function = (uint32_t)RNG_PICK(random, 1, 1, 2, 2, LW_FUNCTION_RSQRT),
                   rank = draw_sizes(random, 0, sizes);
    const bool roots = function == LW_FUNCTION_RSQRT;
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[2];
    *input = draw_integers(random, LW_INT16, rank, sizes);
    *output = operand_make(LW_INT16, rank, sizes);
    set_quantization(input, draw_magnitude(random, -16, rng_chance(random, 20) ? 0 : -10), 0);
    set_quantization(output, roots ? 0x1p-12F / sqrtf(input->scales[0]) : 0x1p-15F, 0);
    drawn->command.activation = lw_make_activation(function, NULL, NULL, NULL);
    expect_scalar_result(drawn);
    for (size_t i = 0, count = operand_count(output); i < count; i++) {
        const double x = real_at(input, i);
        const double real = roots                          ? 1 / sqrt(fmax(x, 0))
                            : function == LW_FUNCTION_TANH ? tanh(x)
                                                           : 1 / (1 + exp(-x));
        cr_assert(is_near(output, i, real, 13), "function %u of %g", (unsigned)function, x);
    }
}

Test(integers, functions_of_int16) {
    check_trials(draw_function, 100);
}

static void draw_float_function(trial *drawn, rng *random) {
    static const float edges[] = {0,           0.5F,   1.5F,    2.5F, 0.49999997F, 0x1p23F - 0.5F,
                                  0x1p23F + 1, 1e-40F, INFINITY};
    int64_t sizes[LW_MAX_RANK];
    const uint32_t function = (uint32_t)rng_between(random, LW_FUNCTION_RSQRT, LW_FUNCTION_ROUND),
                   rank = draw_sizes(random, 0, sizes);
    drawn->tensors[0] = draw_floats(random, rank, sizes);
    drawn->tensors[2] = operand_make(LW_FP32, rank, sizes);
    drawn->command.activation = lw_make_activation(function, NULL, NULL, NULL);
    float *in = (float *)drawn->tensors[0].values, *out = (float *)drawn->tensors[2].values;
    for (size_t i = 0, count = operand_count(&drawn->tensors[0]); i < count; i++) {
        const float any = i % 3 ? in[i] : copysignf(edges[i / 3 % LW_COUNT_OF(edges)], in[i]);
        const float x = in[i] = function <= LW_FUNCTION_SQRT ? fabsf(any) : any, root = sqrtf(fabsf(x));
        out[i] = (const float[]){
            1 / root, root, fabsf(x), floorf(x), ceilf(x), rintf(x)}[function - LW_FUNCTION_RSQRT];
    }
}

Test(integers, exact_functions_of_floats) {
    check_trials(draw_float_function, 40);
}

/* `first` and `step` give the row's elements. */
static void check_row(const trial *drawn, size_t first, size_t step, size_t count) {
    const operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    const uint32_t function = drawn->command.row.function;
    double greatest = -INFINITY, sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        greatest = fmax(greatest, real_at(input, first + i * step));
    for (size_t i = 0; i < count; i++) {
        sum += exp(real_at(input, first + i * step) - greatest);
        squares += pow(real_at(input, first + i * step), 2);
    }
    for (size_t i = 0; i < count; i++) {
        const double x = real_at(input, first + i * step), share = exp(x - greatest) / sum;
        const double real = function == LW_ROW_SOFTMAX       ? share
                            : function == LW_ROW_LOG_SOFTMAX ? log(share)
                            : x == 0                         ? 0
                                                             : x / sqrt(squares);
        /* On int16, each weight is at least exp(-10), and has 15 bits. */
        const double steps = input->dtype == LW_INT16 ? 8 + 2.5 * share * (double)count
                             : real < -15.4           ? 9
                                                      : 1;
        cr_assert(is_near(output, first + i * step, real, steps), "function %u, element %zu",
                  (unsigned)function, i);
    }
}

static void draw_row_function(trial *drawn, rng *random) {
    int64_t sizes[LW_MAX_RANK];
    const bool wide = rng_chance(random, 70);
    const uint32_t function = wide ? 0 : (uint32_t)rng_between(random, 0, 2),
                   rank = draw_sizes(random, 1, sizes);
    const uint32_t back = rng_chance(random, 75) ? 0 : (uint32_t)rng_between(random, 0, rank - 1);
    operand *input = &drawn->tensors[0], *output = &drawn->tensors[1];
    sizes[rank - 1 - back] = sizes[rank - 1 - back] > 4000 ? 4000 : sizes[rank - 1 - back];
    *input = wide ? draw_integers(random, LW_INT16, rank, sizes) : draw_bytes(random, rank, sizes);
    *output = operand_make(function ? (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8) : LW_INT16, rank, sizes);
    const int32_t least = (int32_t)dtype_least(output->dtype);
    set_quantization(output, wide ? 0x1p-15F : (const float[]){0x1p-16F, 0x1p-4F, 0x1p-7F}[function],
                     wide ? 0 : least + (const int32_t[]){0, 255, 128}[function]);
    drawn->command.row = lw_make_row_function(function, NULL, NULL);
    drawn->command.softmax.axis_from_last = back;
    expect_scalar_result(drawn);
    size_t step = 1;
    for (uint32_t axis = rank - back; axis < rank; axis++)
        step *= (size_t)sizes[axis];
    const size_t count = (size_t)sizes[rank - 1 - back];
    for (size_t row = 0; count && row < operand_count(input) / count && row < 50; row++)
        check_row(drawn, row / step * step * count + row % step, step, count);
}

Test(integers, functions_of_rows) {
    check_trials(draw_row_function, 120);
}

static double adjusted(float (*function)(float), float x, float step) {
    const float sample = roundf(function(x) * 32768), next = function(x + step) * 32768;
    const float middle = roundf((float)(next + sample) / 2), exact = roundf(function(x + step / 2) * 32768);
    return fminf(sample - roundf((middle - exact) / 2), 32767);
}

static float rounded_exp(float x) {
    return (float)exp((double)x);
}

static float reciprocal(float x) {
    return 1 / (1 + x);
}

Test(integers, tables_follow_their_formulas) {
    for (int i = 0; i < 512; i++) {
        cr_expect_eq(lw_exp_table[i], adjusted(rounded_exp, (float)(i - 512) * 10 / 512, 10.0F / 512), "%d",
                     i);
        cr_expect_eq(lw_reciprocal_table[i], adjusted(reciprocal, (float)i / 512, 1.0F / 512), "%d", i);
    }
    for (int i = 0; i < 255; i++) {
        double at[3];
        for (int half = 0; half < 3; half++)
            at[half] = 65536 / (1 + exp(-(i + half / 2.0) / 24));
        cr_expect_eq(lw_sigmoid_table[i], round(at[0] - ((at[0] + at[2]) / 2 - at[1]) / 2), "%d", i);
    }
}
