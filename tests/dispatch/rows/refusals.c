/* Good commands, spoiled one thing at a time. A refusal leaves all memory as it was. */
#include "tests/dispatch/rows/trial.h"
#include "tests/support/spoiled.h"

#include <math.h>

static any_command c;
static lw_context context;
static struct {
    uint8_t a[512], b[512], output[512];
    float scales[4];
    int32_t zero_points[4];
} data;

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
    REFUSED("binary: function is 12, but this build has 0 to 11", command->function = 12);
    REFUSED("reserved is not zero", command->reserved = 1);
    REFUSED("header.num_inputs is 1, but must be 2", command->header.num_inputs = 1);
    REFUSED("params.requant is 2, but must be 0 (float) or 1", command->params.requant = 2);
    REFUSED("params.activation is 2", command->params.activation = 2);
    REFUSED("params.min is 3 and max is 2", command->params = (lw_requant_params){0, 1, 3, 2});
    REFUSED("params.max is 2.5, but must be whole", command->params = (lw_requant_params){0, 1, 0, 2.5F});
    REFUSED("b.dtype is fp16, but must be int8, uint8, int16 or int32",
            command->b = lw_matrix(LW_FP16, data.b, 4, 6));
    REFUSED("b.dtype is int32, which only a product takes", command->b = lw_matrix(LW_INT32, data.b, 4, 6));
    REFUSED("params.requant is 0 (float), which only", command->b = lw_matrix(LW_INT16, data.b, 4, 6));
    REFUSED("params.requant is 0 (float), which only", command->function = LW_BINARY_SUBTRACT);
    REFUSED("output.dtype is uint8, but for this function on fp32",
            command->a = lw_matrix(LW_FP32, data.a, 4, 6));
    REFUSED("a comparison gives uint8", command->function = LW_BINARY_LESS, command->output.dtype = LW_INT8);
    REFUSED("but must have those of b, 2 and 0", command->function = LW_BINARY_MAXIMUM,
            lw_set_scale(&command->b, 2, 0), lw_set_scale(&command->output, 1, 0));
    REFUSED("which gives the multiplier 1e10, past 2^30", command->function = LW_BINARY_PRELU,
            command->params.requant = 1, lw_set_scale(&command->a, 1e10F, 0));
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
    REFUSED("input.dtype is uint16", command->input.dtype = LW_UINT16, command->input.storage.nbytes++);
    REFUSED("an average of int16 needs 1", command->function = LW_POOL_AVERAGE,
            command->input.dtype = LW_INT16, command->input.storage.nbytes++);
    CHECKED(LW_UNSUPPORTED, "past the limit of 65535", command->function = command->params.requant = 1,
            command->input = lw_strided(LW_INT16, data.a, 3, (int64_t[]){1, 65536, 1}, (int64_t[]){0, 0, 0}),
            command->output = lw_dense(LW_INT16, data.output, 3, (int64_t[]){1, 1, 1}));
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
    REFUSED("activation: function is 19", command->function = 19);
    REFUSED("exponent is 0, but must be finite and not 0", command->function = LW_FUNCTION_POW);
    REFUSED("exponent is inf", command->function = LW_FUNCTION_POW, c.power.exponent = INFINITY);
    REFUSED("exponent is 2, but must be 0 with any function but pow", c.power.exponent = 2);
    REFUSED("reserved is not zero", c.power.reserved = 1);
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

static void reset_int16_sigmoid(void) {
    lw_tensor input = lw_vector(LW_INT16, data.a, 9), output = lw_vector(LW_INT16, data.output, 9);
    lw_set_scale(&output, 0x1p-15F, 0);
    c.activation = lw_make_activation(LW_FUNCTION_SIGMOID, &input, NULL, &output);
}

Test(refusals, functions_of_int16) {
    lw_activation_command *command = &c.activation;
    reset = reset_int16_sigmoid;
    REFUSED("function is 3, but on int16 must be", command->function = LW_FUNCTION_SILU);
    REFUSED("output.dtype is int8, but must be that of input",
            command->output = lw_vector(LW_INT8, data.output, 9));
    REFUSED("input.quant has scale 3 and zero point 0", lw_set_scale(&command->input, 3, 0));
    REFUSED("input.quant has scale 1 and zero point 5", lw_set_scale(&command->input, 1, 5));
    REFUSED("for int16 must have 1/32768 and 0", command->output.quant.scale = 0x1p-14F);
}

Test(refusals, activation_table) {
    const lw_tensor good = {.dtype = LW_INT8}, wide = {.dtype = LW_INT16};
    lw_error error;
    EXPECT_FAILURE(lw_activation_table(1, NULL, &good, data.a, &error), error, LW_INVALID, "input is NULL");
    EXPECT_FAILURE(lw_activation_table(1, &good, &good, NULL, &error), error, LW_INVALID, "table is NULL");
    EXPECT_FAILURE(lw_activation_table(0, &good, &good, data.a, &error), error, LW_INVALID, "function is 0");
    EXPECT_FAILURE(lw_activation_table(12, &good, &good, data.a, &error), error, LW_INVALID,
                   "function is 12");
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
    REFUSED("function is 3", c.row.function = 3);
    REFUSED("reserved is 1", c.row.reserved = 1);
    REFUSED("for uint8 must have 1/16 and 255", c.row.function = LW_ROW_LOG_SOFTMAX);
    REFUSED("only a softmax has one", c.row.function = LW_ROW_L2_NORMALIZE, command->beta = 2);
    REFUSED("for int16 must have 1/65536 and -32768",
            command->output = lw_matrix(LW_INT16, data.output, 4, 6));
    REFUSED("input.dtype is fp32", c.row.function = LW_ROW_LOG_SOFTMAX,
            command->input = lw_matrix(LW_FP32, data.a, 4, 6));
}

static void reset_reduce(void) {
    const lw_tensor input = bytes_at(data.a), output = lw_vector(LW_UINT8, data.output, 6);
    c.reduce = lw_make_reduce(LW_REDUCE_MEAN, &input, 1, &output);
}

Test(refusals, reduce) {
    lw_reduce_command *command = &c.reduce;
    reset = reset_reduce;
    REFUSED("reduce: function is 6", command->function = 6);
    REFUSED("axes is 0x4, but input has rank 2", command->axes = 4);
    REFUSED("output.rank is 1, but must be 2, or 0 without", command->axes = 3);
    REFUSED("output.sizes[0] is 6, but must be 4", command->axes = 2);
    REFUSED("input.sizes[0] is 0, which leaves nothing", command->input = lw_matrix(LW_UINT8, data.a, 0, 6));
    REFUSED("indices are int32", command->function = LW_REDUCE_ARG_MIN);
    REFUSED("output.dtype is int8, but must be that of input", command->function = LW_REDUCE_MAX,
            command->output.dtype = LW_INT8);
    REFUSED("input.dtype is int32, but for a sum", command->input = lw_matrix(LW_INT32, data.a, 4, 6));
    REFUSED("output.dtype is uint8, but must be that of input, fp32",
            command->input = lw_matrix(LW_FP32, data.a, 4, 6));
    REFUSED("output.storage overlaps input", command->output = lw_vector(LW_UINT8, data.a, 6));
    CHECKED(LW_UNSUPPORTED, "65537 terms for each output, past the limit of 65536",
            command->input = lw_strided(LW_INT16, data.a, 2, (int64_t[]){65537, 6}, (int64_t[]){0, 2}));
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

static lw_tensor floats_at(uint8_t *memory) {
    return lw_matrix(LW_FP32, memory, 4, 6);
}

static void reset_norm(void) {
    const lw_tensor input = floats_at(data.a), gain = lw_vector(LW_FP32, data.b, 6),
                    output = floats_at(data.output);
    c.norm = lw_make_norm(LW_NORM_RMS, &input, &gain, 1, &output);
}

Test(refusals, norm) {
    lw_norm_command *command = &c.norm;
    reset = reset_norm;
    REFUSED("norm: kind is 2", command->kind = 2);
    REFUSED("epsilon is -1", command->epsilon = -1);
    REFUSED("epsilon is nan", command->epsilon = NAN);
    REFUSED("input.dtype is fp16, but must be fp32", command->input = lw_matrix(LW_FP16, data.a, 4, 6));
    REFUSED("input.rank is 0", command->input = lw_dense(LW_FP32, data.a, 0, NULL));
    REFUSED("residual.sizes[0] is 1, but that of input is 4",
            command->residual = lw_matrix(LW_FP32, data.b, 1, 6));
    REFUSED("beta.sizes give 5 elements on 1 axes, but must be [6]",
            command->beta = lw_vector(LW_FP32, data.b, 5));
    REFUSED("bias.sizes give 6 elements on 2 axes", command->bias = lw_matrix(LW_FP32, data.b, 1, 6));
    REFUSED("sum.rank is 1", command->sum = lw_vector(LW_FP32, data.output + 256, 24));
    REFUSED("output.storage overlaps sum", command->sum = command->output);
    REFUSED("output.storage overlaps gain", command->output = floats_at(data.b));
    REFUSED("sum.storage overlaps gain", command->sum = floats_at(data.b));
    REFUSED("sum.storage overlaps input", command->sum = floats_at(data.a + 4));
    const lw_tensor spaced = lw_strided(LW_FP32, data.b, 1, (int64_t[]){6}, (int64_t[]){16});
    REFUSED("context.scratch overlaps gain", command->gain = spaced, context.scratch = data.b,
            context.scratch_bytes = 256);
    CHECKED(LW_NO_MEMORY, "scratch_budget is 8", command->gain = spaced, context.scratch_budget = 8);
    CHECKED(LW_UNSUPPORTED, "the work is 48", command->sum = floats_at(data.output + 256),
            context.work_limit = 47);
}

static void reset_rotary(void) {
    const lw_tensor input = floats_at(data.a), table = lw_matrix(LW_FP32, data.b, 5, 3),
                    output = floats_at(data.output);
    memset(data.zero_points, 0, sizeof data.zero_points);
    c.rotary = lw_make_rotary(LW_ROTARY_HALVES, &input, &table, &table, &output);
}

Test(refusals, rotary) {
    lw_rotary_command *command = &c.rotary;
    static const int64_t far = INT64_MAX;
    int32_t *places = data.zero_points;
    const lw_tensor listed = lw_vector(LW_INT32, places, 4);
    reset = reset_rotary;
    REFUSED("rotary: pairing is 2", command->pairing = 2);
    REFUSED("input.rank is 1", command->input = lw_vector(LW_FP32, data.a, 6));
    REFUSED("cos.rank is 1", command->cos = lw_vector(LW_FP32, data.b, 3));
    REFUSED("cos.sizes[1] is 4, but must be from 1 to half", command->cos = lw_matrix(LW_FP32, data.b, 5, 4));
    REFUSED("cos.sizes[1] is 0", command->cos = lw_matrix(LW_FP32, data.b, 5, 0));
    REFUSED("sin.sizes[0] is 4, but that of cos is 5", command->sin = lw_matrix(LW_FP32, data.b, 4, 3));
    REFUSED("positions.dtype is fp32", command->positions = lw_vector(LW_FP32, places, 4));
    REFUSED("positions.rank is 3", command->positions = lw_dense(LW_INT32, places, 3, (int64_t[]){1, 1, 4}));
    REFUSED("positions.sizes[0] is 3, but input has a sequence of 4",
            command->positions = lw_vector(LW_INT32, places, 3));
    REFUSED("positions.sizes[0] is 2, but input has a batch of 1",
            command->positions = lw_matrix(LW_INT32, data.b, 2, 4));
    REFUSED("4 tokens from position 0, and offset is 2, but cos has 5 rows", command->offset = 2);
    REFUSED("from position 9223372036854775807", command->positions = lw_dense(LW_INT64, &far, 0, NULL));
    REFUSED("positions holds 5 for token 3", command->positions = listed, places[3] = 5);
    REFUSED("positions holds -1 for token 0", command->positions = listed, places[0] = -1);
    REFUSED("output.sizes[1] is 5", command->output = lw_matrix(LW_FP32, data.output, 4, 5));
    REFUSED("output.storage overlaps cos", command->output = floats_at(data.b));
    REFUSED("output.storage overlaps positions", command->positions = lw_vector(LW_INT32, data.output, 4));
}

static void reset_gated(void) {
    const lw_tensor gate = floats_at(data.a), up = floats_at(data.b), output = floats_at(data.output);
    c.gated = lw_make_gated(LW_FUNCTION_SILU, &gate, &up, &output);
}

Test(refusals, gated) {
    lw_gated_command *command = &c.gated;
    reset = reset_gated;
    REFUSED("gated: function is 0, but must be from 1 to 8", command->function = LW_FUNCTION_TABLE);
    REFUSED("function is 9", command->function = LW_FUNCTION_SIN);
    REFUSED("reserved is not zero", command->reserved = 1);
    REFUSED("up.dtype is uint8, but must be fp32", command->up = bytes_at(data.b));
    REFUSED("up.sizes[0] is 1, but that of gate is 4", command->up = lw_matrix(LW_FP32, data.b, 1, 6));
    REFUSED("output.rank is 1", command->output = lw_vector(LW_FP32, data.output, 24));
    REFUSED("output.storage overlaps up", command->output = floats_at(data.b + 4));
}
