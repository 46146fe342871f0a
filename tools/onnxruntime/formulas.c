#include "formulas.h"

#include "match.h"

#include <math.h>
#include <string.h>

/* A formula names its dtypes by these. Integers wrap, so their arithmetic is unsigned. */
typedef float f32;
typedef int64_t i64;
typedef int32_t i32;
typedef int8_t i8;
typedef uint8_t u8, flag;
enum {
    DTYPE_f32 = LW_FP32,
    DTYPE_i64 = LW_INT64,
    DTYPE_i32 = LW_INT32,
    DTYPE_i8 = LW_INT8,
    DTYPE_u8 = LW_UINT8,
    DTYPE_flag = EP_BOOL
};

/* The operator, its inputs, the defaults of alpha and beta, and its result. The order of the steps is ONNX
 * Runtime's. A batch normalization has one channel's parameters in all elements. */
#define ON_FLOATS(X)                                                                                         \
    X(Add, 2, 0, 0, x + y)                                                                                   \
    X(Sub, 2, 0, 0, x - y)                                                                                   \
    X(Mul, 2, 0, 0, (x * y))                                                                                 \
    X(Div, 2, 0, 0, x / y)                                                                                   \
    X(PRelu, 2, 0, 0, x > 0 ? x : x * y)                                                                     \
    X(Neg, 1, 0, 0, -x)                                                                                      \
    X(Abs, 1, 0, 0, fabsf(x))                                                                                \
    X(Relu, 1, 0, 0, x < 0 ? 0 : x)                                                                          \
    X(Clip, 1, 0, 0, limit(x, alpha, beta))                                                                  \
    X(LeakyRelu, 1, 0.01F, 0, x < 0 ? x * alpha : x)                                                         \
    X(HardSigmoid, 1, 0.2F, 0.5F, limit((alpha * x) + beta, 0, 1))                                           \
    X(HardSwish, 1, 1.0F / 6, 0.5F, (x * limit((alpha * x) + beta, 0, 1)))                                   \
    X(Max, 2, 0, 0, x > y || isnan(x) ? x : y)                                                               \
    X(Min, 2, 0, 0, x < y || isnan(x) ? x : y)                                                               \
    X(Square, 1, 0, 0, (x * x))                                                                              \
    X(Cube, 1, 0, 0, (x * x * x))                                                                            \
    X(Sqrt, 1, 0, 0, sqrtf(x))                                                                               \
    X(Reciprocal, 1, 0, 0, 1 / x)                                                                            \
    X(BatchNormalization, 5, 1e-5F, 0, normalize(x, y, in, alpha))

/* The operator, its inputs, their type, the result's type, and the result. */
#define COMPARISONS(X, type)                                                                                 \
    X(Equal, 2, type, flag, x == y)                                                                          \
    X(Less, 2, type, flag, x < y)                                                                            \
    X(LessOrEqual, 2, type, flag, x <= y)

#define ON_INTEGERS(X, type)                                                                                 \
    X(Add, 2, type, type, (uint64_t)x + (uint64_t)y)                                                         \
    X(Sub, 2, type, type, (uint64_t)x - (uint64_t)y)                                                         \
    X(Mul, 2, type, type, ((uint64_t)x * (uint64_t)y))                                                       \
    X(Neg, 1, type, type, -(uint64_t)x)                                                                      \
    X(Abs, 1, type, type, x < 0 ? -(uint64_t)x : (uint64_t)x)                                                \
    X(Max, 2, type, type, x > y ? x : y)                                                                     \
    X(Min, 2, type, type, x < y ? x : y)                                                                     \
    COMPARISONS(X, type)

#define CASTS_OF_INTEGERS(X, type)                                                                           \
    X(Cast, 1, type, f32, x) X(Cast, 1, type, i64, x) X(Cast, 1, type, i32, x) X(Cast, 1, type, flag, x != 0)

/* A float that the integer cannot hold gives its minimum, as on x86. */
#define ON_OTHERS(X)                                                                                         \
    ON_INTEGERS(X, i64)                                                                                      \
    ON_INTEGERS(X, i32)                                                                                      \
    COMPARISONS(X, f32)                                                                                      \
    X(IsNaN, 1, f32, flag, isnan(x) != 0)                                                                    \
    X(Equal, 2, flag, flag, !x == !y)                                                                        \
    X(Not, 1, flag, flag, !x)                                                                                \
    X(And, 2, flag, flag, (x != 0) & (y != 0))                                                               \
    X(Or, 2, flag, flag, (x | y) != 0)                                                                       \
    X(Xor, 2, flag, flag, !x != !y)                                                                          \
    CASTS_OF_INTEGERS(X, i64)                                                                                \
    CASTS_OF_INTEGERS(X, i32)                                                                                \
    CASTS_OF_INTEGERS(X, flag)                                                                               \
    X(Cast, 1, u8, f32, x)                                                                                   \
    X(Cast, 1, i8, f32, x)                                                                                   \
    X(Cast, 1, f32, flag, x != 0)                                                                            \
    X(Cast, 1, f32, i32, fabsf(x) < 0x1p31F ? x : -0x1p31F)                                                  \
    X(Cast, 1, f32, i64, fabsf(x) < 0x1p63F ? x : -0x1p63F)

static inline float limit(float x, float least, float most) {
    const float raised = least > x ? least : x;
    return most < raised ? most : raised;
}

static inline float normalize(float x, float gain, const void *const *in, float epsilon) {
    const float shift = *(const float *)in[2], mean = *(const float *)in[3], variance = *(const float *)in[4];
    const float scale = 1 / sqrtf(variance + epsilon) * gain;
    return x * scale + (shift - mean * scale);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types. */
#define FUNCTION(op, from, to)                                                                               \
    static bool apply_##op##_##from##_##to(const void *const *in, float alpha, float beta,                   \
                                           void *restrict out, int count)

#define LOOP(op, inputs, from, to, result)                                                                   \
    FUNCTION(op, from, to) {                                                                                 \
        const from *first = in[0], *second = in[(inputs) > 1];                                               \
        for (int i = 0; i < count; i++) {                                                                    \
            const from x = first[i], y = second[i];                                                          \
            (void)y, (void)alpha, (void)beta;                                                                \
            ((to *)out)[i] = (to)(result);                                                                   \
        }                                                                                                    \
        return true;                                                                                         \
    }
#define FLOAT_LOOP(op, inputs, alpha, beta, result) EP_WIDEST LOOP(op, inputs, f32, f32, result)
#define OTHER_LOOP(op, inputs, from, to, result) EP_WIDE LOOP(op, inputs, from, to, result)
ON_FLOATS(FLOAT_LOOP)
ON_OTHERS(OTHER_LOOP)

#define WHERE(type)                                                                                          \
    EP_WIDE FUNCTION(Where, type, type) {                                                                    \
        const flag *condition = in[0];                                                                       \
        const type *first = in[1], *second = in[2];                                                          \
        for (int i = 0; i < count; i++) {                                                                    \
            const type x = first[i], y = second[i];                                                          \
            (void)alpha, (void)beta;                                                                         \
            ((type *)out)[i] = condition[i] ? x : y;                                                         \
        }                                                                                                    \
        return true;                                                                                         \
    }
WHERE(f32)
WHERE(i32)
WHERE(i64)

/* The quotient of the minimum and -1 wraps. */
#define DIVISION(op, type, result)                                                                           \
    FUNCTION(op, type, type) {                                                                               \
        for (int i = 0; i < count; i++) {                                                                    \
            const type x = ((const type *)in[0])[i], y = ((const type *)in[1])[i];                           \
            if (y == 0)                                                                                      \
                return false;                                                                                \
            const type quotient = y == -1 ? (type)(-(uint64_t)x) : x / y, rest = y == -1 ? 0 : x % y;        \
            (void)alpha, (void)beta, (void)quotient, (void)rest;                                             \
            ((type *)out)[i] = (result);                                                                     \
        }                                                                                                    \
        return true;                                                                                         \
    }
#define DIVISIONS(X, type)                                                                                   \
    X(Div, type, quotient) X(Mod, type, rest && (rest < 0) != (y < 0) ? rest + y : rest)
DIVISIONS(DIVISION, i32)
DIVISIONS(DIVISION, i64)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool call_library(uint32_t function, float exponent, const float *in, float *out, int count) {
    const lw_tensor x = lw_vector(LW_FP32, in, count), y = lw_vector(LW_FP32, out, count);
    const lw_power_command command = {lw_make_activation(function, &x, NULL, &y), .exponent = exponent};
    return lw_execute(NULL, &command, sizeof command, NULL) == LW_OK;
}

#define LIBRARY_FUNCTIONS(X)                                                                                 \
    X(Sigmoid, LW_FUNCTION_SIGMOID)                                                                          \
    X(Tanh, LW_FUNCTION_TANH)                                                                                \
    X(Gelu, LW_FUNCTION_GELU) X(Erf, LW_FUNCTION_ERF) X(Exp, LW_FUNCTION_EXP) X(Log, LW_FUNCTION_LOG)

#define LIBRARY_CALL(op, function)                                                                           \
    FUNCTION(op, f32, f32) {                                                                                 \
        (void)alpha, (void)beta;                                                                             \
        return call_library(function, 0, in[0], out, count);                                                 \
    }
LIBRARY_FUNCTIONS(LIBRARY_CALL)

/* C's pow for an exponent that the library does not take: 0, an infinity or a NaN. */
static float odd_power(float x, float y) {
    if (y == 0 || x == 1 || (x == -1 && isinf(y)))
        return 1;
    return isnan(x) || isnan(y) ? NAN : (fabsf(x) > 1) == (y > 0) ? INFINITY : 0;
}

/* A command has one exponent, so each run of equal ones is a call. */
FUNCTION(Pow, f32, f32) {
    const float *x = in[0], *y = in[1];
    float *result = out;
    (void)alpha, (void)beta;
    for (int first = 0, end = 1; first < count; first = end++) {
        if (y[first] == 0 || y[first] == 2 || !isfinite(y[first])) {
            result[first] = y[first] == 2 ? x[first] * x[first] : odd_power(x[first], y[first]);
            continue;
        }
        while (end < count && y[end] == y[first])
            end++;
        if (!call_library(LW_FUNCTION_POW, y[first], x + first, result + first, end - first))
            return false;
    }
    return true;
}

FUNCTION(Elu, f32, f32) {
    const float *x = in[0];
    float *y = out;
    if (!apply_Exp_f32_f32(in, alpha, beta, y, count))
        return false;
    for (int i = 0; i < count; i++)
        y[i] = x[i] < 0 ? alpha * (y[i] - 1) : x[i];
    return true;
}

/* max(x, 0) + log(1 + e), with e = exp(-|x|). The factor e / ((1 + e) - 1) makes up for rounding the sum. */
FUNCTION(Softplus, f32, f32) {
    enum { PART = 512 };
    const float *x = in[0];
    float *y = out, e[PART] = {0};
    (void)alpha, (void)beta;
    for (; count > 0; count -= PART, x += PART, y += PART) {
        const int part = count < PART ? count : PART;
        for (int i = 0; i < part; i++)
            y[i] = -fabsf(x[i]);
        if (!call_library(LW_FUNCTION_EXP, 0, y, e, part))
            return false;
        for (int i = 0; i < part; i++)
            y[i] = 1 + e[i];
        if (!call_library(LW_FUNCTION_LOG, 0, y, y, part))
            return false;
        for (int i = 0; i < part; i++)
            y[i] = (x[i] > 0 ? x[i] : 0) + (1 + e[i] == 1 ? e[i] : y[i] * (e[i] / (1 + e[i] - 1)));
    }
    return true;
}

#define ROW(op, inputs, from, to, alpha, beta)                                                               \
    {#op, DTYPE_##from, DTYPE_##to, {apply_##op##_##from##_##to, inputs, alpha, beta}},
#define FLOAT_ROW(op, inputs, alpha, beta, result) ROW(op, inputs, f32, f32, alpha, beta)
#define OTHER_ROW(op, inputs, from, to, result) ROW(op, inputs, from, to, 0, 0)
#define DIVISION_ROW(op, type, result) ROW(op, 2, type, type, 0, 0)
#define LIBRARY_ROW(op, function) ROW(op, 1, f32, f32, 0, 0)

/* clang-format off */
static const struct {
    const char *op;
    uint32_t dtype, result;
    ep_formula_use use;
} formulas[] = {
    ON_FLOATS(FLOAT_ROW) ON_OTHERS(OTHER_ROW) LIBRARY_FUNCTIONS(LIBRARY_ROW)
    DIVISIONS(DIVISION_ROW, i32) DIVISIONS(DIVISION_ROW, i64)
    ROW(Where, 3, f32, f32, 0, 0) ROW(Where, 3, i32, i32, 0, 0) ROW(Where, 3, i64, i64, 0, 0)
    ROW(Pow, 2, f32, f32, 0, 0) ROW(Elu, 1, f32, f32, 1, 0) ROW(Softplus, 1, f32, f32, 0, 0)};
/* clang-format on */

bool ep_find_formula(const char *op, uint32_t dtype, uint32_t result, ep_formula_use *use) {
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
        if (formulas[i].dtype == dtype && formulas[i].result == result && strcmp(formulas[i].op, op) == 0) {
            *use = formulas[i].use;
            return true;
        }
    return false;
}

bool ep_read_formula(ep_graph *graph, const ep_node *node, const char *op, ep_formula_use *use) {
    if (!ep_find_formula(op, LW_FP32, LW_FP32, use) || node->output_count != 1 ||
        ep_text_is(node, "approximate", "tanh") || !ep_int(node, "spatial", 1))
        return false;
    use->alpha = ep_float(node, strcmp(op, "BatchNormalization") == 0 ? "epsilon" : "alpha", use->alpha);
    use->beta = ep_float(node, "beta", use->beta);
    if (strcmp(op, "Clip") == 0)
        return ep_read_bounds(graph, node, &use->alpha, &use->beta);
    return node->input_count == use->inputs || strcmp(op, node->op) != 0;
}
