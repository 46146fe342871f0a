/* A user's program, valid as C and as C++. Its activation makes it link SLEEF, if the library has that. */
#include <lanewise/lanewise.h>
#include <stdio.h>
#ifdef WITH_POOL
#include <lanewise/pthreadpool.h>
#endif

#if !defined(__clang_analyzer__) &&                                                                          \
    (defined(__OPTIMIZE__) || defined(__STRICT_ANSI__) || defined(LW_WITH_SLEEF))
#error "Lanewise's own flags reach its user"
#endif

static int run(const lw_context *context) {
    uint8_t a[2] = {255, 255};
    int8_t w[2] = {127, 127};
    int32_t sum = 0;
    const lw_tensor input = lw_matrix(LW_UINT8, a, 1, 2), weights = lw_matrix(LW_INT8, w, 2, 1);
    const lw_tensor output = lw_matrix(LW_INT32, &sum, 1, 1);
    const lw_gemm_command gemm = lw_make_gemm(&input, &weights, NULL, &output);

    float value = 0;
    const lw_tensor values = lw_matrix(LW_FP32, &value, 1, 1);
    const lw_activation_command sigmoid = lw_make_activation(LW_FUNCTION_SIGMOID, &values, NULL, &values);

    lw_error error;
    if (lw_execute(context, &gemm, sizeof gemm, &error) != LW_OK ||
        lw_execute(context, &sigmoid, sizeof sigmoid, &error) != LW_OK) {
        puts(error.message);
        return 1;
    }
    printf("%d %g\n", sum, value);
    return 0;
}

int main(void) {
    lw_context context = LW_CONTEXT_INIT;
#ifdef WITH_POOL
    lw_use_pthreadpool(&context, pthreadpool_create(2));
#endif
    return run(&context);
}
