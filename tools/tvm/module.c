/* Conversion, GEMM and convolution as a TVM-FFI module. As TVM's own kernels do, each writes an output that
 * the caller has allocated. docs/reference/python.md gives the arguments. */
#include "arguments.h"

#include "../defaults/defaults.h"

static void execute(arguments *given, const void *command, size_t bytes) {
    lw_error error;
    if (are_good(given))
        check(given, lw_execute(NULL, command, bytes, &error), &error);
}

static void convert(arguments *given) {
    lw_convert_command command = lw_make_convert(NULL, NULL);
    command.input = take_tensor(given, "input", true);
    command.output = take_tensor(given, "output", true);
    take_quant(given, "input_quant", &command.input);
    take_quant(given, "output_quant", &command.output);
    refuse_missing_quant(given, missing_in_conversion(&command.input, &command.output));
    execute(given, &command, sizeof command);
}

typedef struct layer {
    lw_tensor input, weights, bias, output;
} layer;

static layer take_tensors(arguments *given) {
    layer taken;
    taken.input = take_tensor(given, "input", true);
    taken.weights = take_tensor(given, "weights", true);
    taken.bias = take_tensor(given, "bias", false);
    taken.output = take_tensor(given, "output", true);
    return taken;
}

/* Gives the clamp. */
static lw_requant_params take_arithmetic(arguments *given, layer *taken) {
    take_quant(given, "input_quant", &taken->input);
    take_quant(given, "weights_quant", &taken->weights);
    take_quant(given, "output_quant", &taken->output);
    if (!given->fault)
        refuse_missing_quant(given, missing_in_layer(&taken->input, &taken->weights, &taken->output, false));
    return take_clamp(given);
}

static void gemm(arguments *given) {
    layer taken = take_tensors(given);
    const lw_requant_params clamp = take_arithmetic(given, &taken);
    lw_gemm_command command = lw_make_gemm(&taken.input, &taken.weights, &taken.bias, &taken.output);
    command.activation = clamp.activation;
    command.min = clamp.min;
    command.max = clamp.max;
    execute(given, &command, sizeof command);
}

static void conv(arguments *given) {
    layer taken = take_tensors(given);
    const lw_requant_params clamp = take_arithmetic(given, &taken);
    lw_conv_command command = lw_make_conv(&taken.input, &taken.weights, &taken.bias, &taken.output);
    command.activation = clamp.activation;
    command.min = clamp.min;
    command.max = clamp.max;
    /* The library refuses any other rank. */
    const uint32_t rank = taken.input.logical.rank,
                   axes = rank > 2 && rank <= 2 + LW_MAX_SPATIAL ? rank - 2 : 1;
    take_integers(given, "stride", 1, axes, command.stride);
    take_integers(given, "dilation", 1, axes, command.dilation);
    take_integers(given, "pad_before", 0, axes, command.pad_before);
    take_integers(given, "pad_after", 0, axes, command.pad_after);
    take_integers(given, "groups", 1, 1, &command.groups);
    execute(given, &command, sizeof command);
}

/* TVM-FFI finds a function by this prefix. The result comes in as None, and stays so. */
#define EXPORT(name)                                                                                         \
    __attribute__((visibility("default"))) int __tvm_ffi_##name(void *self, const ffi_any *values,           \
                                                                int32_t count, ffi_any *result) {            \
        (void)self;                                                                                          \
        (void)result;                                                                                        \
        arguments given = {.function = #name, .next = values, .end = count ? values + count : values};       \
        name(&given);                                                                                        \
        return outcome(&given);                                                                              \
    }

EXPORT(convert)
EXPORT(gemm)
EXPORT(conv)
