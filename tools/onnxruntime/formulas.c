#include "formulas.h"

#include "match.h"

#include <math.h>
#include <string.h>

/* The operator, its float inputs, whether it is exact, the defaults of alpha and beta, and its result. The
 * order of the steps is ONNX Runtime's. Functions of libm work in double, so that their last bit does not
 * reach the float. A batch normalization has one channel's parameters in all elements. */
#define FORMULAS(X)                                                                                          \
    X(Add, 2, true, 0, 0, x + y)                                                                             \
    X(Sub, 2, true, 0, 0, x - y)                                                                             \
    X(Mul, 2, true, 0, 0, (x * y))                                                                           \
    X(Div, 2, true, 0, 0, x / y)                                                                             \
    X(PRelu, 2, true, 0, 0, x > 0 ? x : x * y)                                                               \
    X(Neg, 1, true, 0, 0, -x)                                                                                \
    X(Abs, 1, true, 0, 0, fabsf(x))                                                                          \
    X(Relu, 1, true, 0, 0, x < 0 ? 0 : x)                                                                    \
    X(Clip, 1, true, 0, 0, limit(x, alpha, beta))                                                            \
    X(LeakyRelu, 1, true, 0.01F, 0, x < 0 ? x * alpha : x)                                                   \
    X(HardSigmoid, 1, true, 0.2F, 0.5F, limit((alpha * x) + beta, 0, 1))                                     \
    X(HardSwish, 1, true, 1.0F / 6, 0.5F, (x * limit((alpha * x) + beta, 0, 1)))                             \
    X(Max, 2, false, 0, 0, x > y || isnan(x) ? x : y)                                                        \
    X(Min, 2, false, 0, 0, x < y || isnan(x) ? x : y)                                                        \
    X(Pow, 2, false, 0, 0, y == 2 ? x * x : (float)pow((double)x, (double)y))                                \
    X(Sqrt, 1, false, 0, 0, sqrtf(x))                                                                        \
    X(Reciprocal, 1, false, 0, 0, 1 / x)                                                                     \
    X(Elu, 1, false, 1, 0, x < 0 ? alpha * (float)expm1((double)x) : x)                                      \
    X(Erf, 1, false, 0, 0, (float)erf((double)x))                                                            \
    X(Exp, 1, false, 0, 0, (float)exp((double)x))                                                            \
    X(Log, 1, false, 0, 0, (float)log((double)x))                                                            \
    X(Softplus, 1, false, 0, 0, fmaxf(x, 0) + (float)log1p(exp(-fabs((double)x))))                           \
    X(BatchNormalization, 5, false, 1e-5F, 0, normalize(x, y, *in[2], *in[3], *in[4] + alpha))

#define LIBRARY_FUNCTIONS(X)                                                                                 \
    X(Sigmoid, LW_FUNCTION_SIGMOID) X(Tanh, LW_FUNCTION_TANH) X(Gelu, LW_FUNCTION_GELU)

static float limit(float x, float least, float most) {
    const float raised = least > x ? least : x;
    return most < raised ? most : raised;
}

static float normalize(float x, float gain, float shift, float mean, float variance) {
    const float scale = 1 / sqrtf(variance) * gain;
    return x * scale + (shift - mean * scale);
}

#define DEFINE(op, inputs, exact, default_alpha, default_beta, result)                                       \
    EP_WIDE static bool apply_##op(const float *const *in, float alpha, float beta, float *restrict out,     \
                                   int count) {                                                              \
        const float *first = in[0], *second = in[(inputs) > 1];                                              \
        for (int i = 0; i < count; i++) {                                                                    \
            const float x = first[i], y = second[i];                                                         \
            (void)y, (void)alpha, (void)beta;                                                                \
            out[i] = (result);                                                                               \
        }                                                                                                    \
        return true;                                                                                         \
    }
FORMULAS(DEFINE)

#define DEFINE_CALL(op, function)                                                                            \
    static bool apply_##op(const float *const *in, float alpha, float beta, float *out, int count) {         \
        const lw_tensor x = lw_vector(LW_FP32, in[0], count), y = lw_vector(LW_FP32, out, count);            \
        const lw_activation_command command = lw_make_activation(function, &x, NULL, &y);                    \
        (void)alpha, (void)beta;                                                                             \
        return lw_execute(NULL, &command, sizeof command, NULL) == LW_OK;                                    \
    }
LIBRARY_FUNCTIONS(DEFINE_CALL)

#define ROW(op, inputs, exact, alpha, beta, result) {#op, {apply_##op, inputs, exact, alpha, beta}},
#define CALL_ROW(op, function) ROW(op, 1, false, 0, 0, )
static const struct {
    const char *op;
    ep_formula_use use;
} formulas[] = {FORMULAS(ROW) LIBRARY_FUNCTIONS(CALL_ROW)};

bool ep_read_formula(ep_graph *graph, const ep_node *node, const char *op, ep_formula_use *use) {
    use->apply = NULL;
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
        if (strcmp(formulas[i].op, op) == 0)
            *use = formulas[i].use;
    if (!use->apply || node->output_count != 1 || ep_text_is(node, "approximate", "tanh") ||
        !ep_int(node, "spatial", 1))
        return false;
    use->alpha = ep_float(node, strcmp(op, "BatchNormalization") == 0 ? "epsilon" : "alpha", use->alpha);
    use->beta = ep_float(node, "beta", use->beta);
    if (strcmp(op, "Clip") == 0)
        return ep_read_bounds(graph, node, &use->alpha, &use->beta);
    return node->input_count == use->inputs || strcmp(op, node->op) != 0;
}
