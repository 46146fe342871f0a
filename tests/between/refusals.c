/* Good commands, spoiled one thing at a time. A refusal leaves all memory as it was. */
#include "tests/between/trial.h"

#include <math.h>

static any_command c;
static lw_context context;
static struct {
    uint8_t a[512], b[512], output[512];
    float scales[4];
    int32_t zero_points[4];
} data;

#define CHECKED(status, text, ...)                                                                           \
    do {                                                                                                     \
        start_over();                                                                                        \
        __VA_ARGS__;                                                                                         \
        EXPECT_REFUSED(&context, c, &data, sizeof data, status, text);                                       \
    } while (0)
#define REFUSED(...) CHECKED(LW_INVALID, __VA_ARGS__)

static void (*reset)(void);

static void start_over(void) {
    memset(&c, 0, sizeof c);
    context = (lw_context)LW_CONTEXT_INIT;
    reset();
    ASSERT_RUNS(&context, c);
    memset(&data.output, 0x5a, sizeof data.output);
}

static lw_tensor bytes_at(uint8_t *memory) {
    return lw_matrix(LW_UINT8, memory, 4, 6);
}

static lw_tensor transposed(uint8_t *memory) {
    return lw_strided(LW_UINT8, memory, 2, (int64_t[]){4, 6}, (int64_t[]){1, 4});
}

static void reset_binary(void) {
    const lw_tensor a = bytes_at(data.a), b = bytes_at(data.b), output = bytes_at(data.output);
    c.binary = lw_make_binary(LW_BINARY_ADD, &a, &b, &output);
}

Test(refusals, binary) {
    lw_binary_command *command = &c.binary;
    static const float ones[] = {1, 1, 1, 1};
    reset = reset_binary;
    REFUSED("binary: function is 2, but must be 0 (add) or 1 (multiply)", command->function = 2);
    REFUSED("reserved is not zero", command->reserved = 1);
    REFUSED("header.num_inputs is 1, but must be 2", command->header.num_inputs = 1);
    REFUSED("params.requant is 2, but must be 0 (float) or 1", command->params.requant = 2);
    REFUSED("params.activation is 2", command->params.activation = 2);
    REFUSED("params.min is 3 and max is 2", command->params = (lw_requant_params){0, 1, 3, 2});
    REFUSED("params.max is 2.5, but must be whole", command->params = (lw_requant_params){0, 1, 0, 2.5F});
    REFUSED("b.dtype is int16, but must be int8 or uint8", command->b = lw_matrix(LW_INT16, data.b, 4, 6));
    REFUSED("a.quant.scheme is 128", lw_set_row_scales(&command->a, ones, NULL));
    REFUSED("b.sizes[0] is 4, but must be 1 or output.sizes[1], 6",
            command->b = lw_vector(LW_UINT8, data.b, 4));
    REFUSED("a.rank is 2, but output has rank 1", command->output = lw_vector(LW_UINT8, data.output, 6));
    REFUSED("b.axis_semantics[0] is C, but that of output is N", lw_set_axes(&command->b, "CN"),
            lw_set_axes(&command->output, "NC"));
    REFUSED("output.storage overlaps b", command->b = bytes_at(data.output + 1));
    REFUSED("output.storage overlaps a", command->a = lw_vector(LW_UINT8, data.output, 6));
    REFUSED("output.quant.scale is 1e-35, too small", lw_set_scale(&command->output, 1e-35F, 0));
    REFUSED("too small beside", lw_set_scale(&command->output, 1e-20F, 0), command->params.requant = 1);
    REFUSED("context.scratch overlaps a", command->b = transposed(data.b), context.scratch = data.a,
            context.scratch_bytes = 512);
    CHECKED(LW_NO_MEMORY, "context.scratch_bytes is 8", command->b = transposed(data.b),
            context.scratch = data.scales, context.scratch_bytes = 8);
    CHECKED(LW_NO_MEMORY, "context.scratch_budget is 8, but these layouts need at least 127",
            command->b = transposed(data.b), context.scratch_budget = 8);
}

static lw_tensor image(uint8_t *memory, int64_t side, int64_t channels) {
    lw_tensor made = lw_dense(LW_UINT8, memory, 4, (int64_t[]){1, side, side, channels});
    lw_set_scale(&made, 0.5F, 3);
    return made;
}

static void reset_pool(void) {
    const lw_tensor input = image(data.a, 4, 3), output = image(data.output, 1, 3);
    c.pool = lw_make_pool(LW_POOL_MAX, &input, &output);
}

Test(refusals, pool) {
    lw_pool_command *command = &c.pool;
    reset = reset_pool;
    REFUSED("pool: function is 3", command->function = 3);
    REFUSED("input.rank is 2, but [batch, spatial..., C] has 3 to 5", command->input = bytes_at(data.a));
    REFUSED("output.rank is 2, but the input's is 4", command->output = bytes_at(data.output));
    REFUSED("input.dtype is int16", command->input.dtype = LW_INT16, command->input.storage.nbytes++);
    REFUSED("output.sizes[3] is 2, but the input's number of channels is 3",
            command->output = image(data.output, 1, 2));
    REFUSED("output.sizes[2] is 1, but an input of 4 with padding 0 and 0, kernel 2, dilation 1 and stride 1 "
            "gives 3",
            command->window[1] = 2);
    REFUSED("output.sizes[1] is 1", command->window[0] = command->dilation[0] = UINT32_MAX);
    REFUSED("window[0] is 0, for the whole axis, but input.sizes[1] is 0",
            command->input = image(data.a, 0, 3));
    REFUSED("output.dtype is int8, but must be that of input, uint8", command->output.dtype = LW_INT8);
    REFUSED("has scale 0.25 and zero point 3, but must have those of input",
            command->output.quant.scale = 0.25F);
    REFUSED("zero point 4, but must have", command->function = command->params.requant = 1,
            command->output.quant.zero_point = 4);
    REFUSED("needs params.requant 0", command->function = LW_POOL_AVERAGE_PADDED,
            command->params.requant = 1);
    REFUSED("output.storage overlaps input", command->output = image(data.a, 1, 3));
    CHECKED(LW_UNSUPPORTED, "input.quant.scale is 1e30, but an average needs", command->function = 1,
            command->input.quant.scale = 1e30F);
    CHECKED(LW_UNSUPPORTED, "window has 16777216 positions, past the limit of 2^23",
            command->input =
                lw_strided(LW_UINT8, data.a, 4, (int64_t[]){1, 4096, 4096, 3}, (int64_t[]){0, 0, 0, 1}));
}

static void reset_activation(void) {
    const lw_tensor input = bytes_at(data.a), table = lw_vector(LW_UINT8, data.b, 256),
                    output = bytes_at(data.output);
    c.activation = lw_make_activation(LW_FUNCTION_TABLE, &input, &table, &output);
}

Test(refusals, activation) {
    lw_activation_command *command = &c.activation;
    reset = reset_activation;
    REFUSED("activation: function is 6", command->function = 6);
    REFUSED("reserved is not zero", command->reserved = 1);
    REFUSED("table.dtype is 0 (absent), but must be that of output, uint8", command->table.dtype = LW_ABSENT);
    REFUSED("table.dtype is int8", command->table.dtype = LW_INT8);
    REFUSED("table.sizes give 255 elements", command->table = lw_vector(LW_UINT8, data.b, 255));
    REFUSED("with function 1 the tensor must be absent", command->function = LW_FUNCTION_SIGMOID);
    REFUSED("both must be fp32, or 8-bit", command->input = lw_matrix(LW_FP32, data.a, 4, 6));
    REFUSED("with a table must be int8 or uint8",
            command->input = command->output = lw_matrix(LW_FP32, data.a, 4, 6));
    REFUSED("output.sizes[1] is 6, but that of input is 5",
            command->input = lw_matrix(LW_UINT8, data.a, 4, 5));
    REFUSED("output.storage overlaps table", command->output = bytes_at(data.b + 255));
    REFUSED("context.scratch overlaps table", command->input = transposed(data.a), context.scratch = data.b,
            context.scratch_bytes = 512);
}

Test(refusals, activation_table) {
    const lw_tensor good = {.dtype = LW_INT8}, wide = {.dtype = LW_INT16};
    lw_error error;
    EXPECT_FAILURE(lw_activation_table(1, NULL, &good, data.a, &error), error, LW_INVALID, "input is NULL");
    EXPECT_FAILURE(lw_activation_table(1, &good, &good, NULL, &error), error, LW_INVALID, "table is NULL");
    EXPECT_FAILURE(lw_activation_table(0, &good, &good, data.a, &error), error, LW_INVALID, "function is 0");
    EXPECT_FAILURE(lw_activation_table(6, &good, &good, data.a, &error), error, LW_INVALID, "function is 6");
    EXPECT_FAILURE(lw_activation_table(1, &good, &wide, data.a, &error), error, LW_INVALID,
                   "output.dtype must be");
}

static void reset_softmax(void) {
    lw_tensor input = bytes_at(data.a), output = bytes_at(data.output);
    lw_set_scale(&output, 1.0F / 256, 0);
    c.softmax = lw_make_softmax(&input, &output);
}

Test(refusals, softmax) {
    lw_softmax_command *command = &c.softmax;
    reset = reset_softmax;
    REFUSED("softmax: axis_from_last is 2, but input has rank 2", command->axis_from_last = 2);
    REFUSED("beta is -1, but must be finite and positive", command->beta = -1);
    REFUSED("beta is", command->beta = NAN);
    REFUSED("beta is", command->beta = INFINITY);
    REFUSED("for int8 must have 1/256 and -128", command->output.dtype = LW_INT8);
    REFUSED("output.quant has scale 0.5", command->output.quant.scale = 0.5F);
    REFUSED("output.storage overlaps input", command->input = transposed(data.output));
}

static void reset_dynamic_quantize(void) {
    lw_tensor input = lw_matrix(LW_FP32, data.a, 4, 6), output = bytes_at(data.output);
    lw_set_row_scales(&output, data.scales, data.zero_points);
    c.dynamic_quantize = lw_make_dynamic_quantize(&input, &output);
}

Test(refusals, dynamic_quantize) {
    lw_tensor *input = &c.dynamic_quantize.input, *output = &c.dynamic_quantize.output;
    const lw_region regions[] = {
        {(uintptr_t)data.a, 3 * sizeof data.a, data.a, 1, .reserved0 = 0},
        {(uintptr_t)data.scales, 2 * sizeof data.scales, data.scales, 0, .reserved0 = 0}};
    reset = reset_dynamic_quantize;
    REFUSED("dynamic_quantize: input.dtype is fp16, but must be fp32", input->dtype = LW_FP16);
    REFUSED("output.dtype is int16", *output = lw_matrix(LW_INT16, data.output, 4, 6));
    REFUSED("output.quant.scheme is 1 with param_count 0", lw_set_scale(output, 1, 0));
    REFUSED("output.quant.scheme is 2", lw_set_axis_scales(output, 0, data.scales, data.zero_points));
    REFUSED("output.flags has INVERSE_SCALE", output->flags = LW_INVERSE_SCALE);
    REFUSED("output.quant.scale_addr is 0", output->quant.scale_addr = 0);
    REFUSED("output.quant.zero_point_addr is 0", output->quant.zero_point_addr = 0);
    REFUSED("scale_addr overlaps output.quant.zero_point_addr", output->quant.scale_addr += 1);
    REFUSED("input overlaps the scales", output->quant.scale_addr = (uintptr_t)data.a + 95);
    REFUSED("output overlaps the zero points", output->quant.zero_point_addr = (uintptr_t)data.output);
    REFUSED("output.storage overlaps input", output->storage.addr = (uintptr_t)data.a);
    REFUSED("output.quant.scale_addr", context.regions = regions, context.region_count = 2);
}
