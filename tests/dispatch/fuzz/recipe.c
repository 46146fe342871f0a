/* A recipe for each operation. */
#include "tests/dispatch/fuzz/recipe.h"

#define START(made, member, op_type, inputs)                                                                 \
    ((made)->header = (lw_header){LW_ABI_VERSION, (uint16_t)(op_type), 0, (inputs), 1, {0}},                 \
     (made)->bytes = sizeof(made)->member, &(made)->member)

static uint32_t take_byte_dtype(recipe *made) {
    return take_below(made->input, 2) ? LW_UINT8 : LW_INT8;
}

static uint32_t take_float_dtype(recipe *made) {
    return (uint32_t)TAKE_ONE(made->input, LW_FP32, LW_FP16, LW_BF16, LW_FP64);
}

static uint32_t take_dtype(recipe *made) {
    return (uint32_t)TAKE_ONE(made->input, LW_INT8, LW_FP32, LW_UINT8, 1, 2, 3, 4, 5, 6, 7, 8, 9, LW_FP64,
                              LW_INT64);
}

static void quantize_anyhow(recipe *made, lw_tensor *tensor) {
    const uint32_t dtype = tensor->dtype, rank = tensor->logical.rank;
    const uint32_t scheme = (uint32_t)TAKE_ONE(made->input, 1, 0, 2, LW_QUANT_PER_ROW);
    if (!is_float_dtype(dtype))
        quantize(made, tensor, scheme,
                 scheme == LW_QUANT_PER_AXIS && rank ? take_below(made->input, rank) : 0);
}

static void quantize_whole(recipe *made, lw_tensor *tensor) {
    if (lw_dtype_bytes(tensor->dtype) == 1 || tensor->dtype == LW_INT16)
        quantize(made, tensor, LW_QUANT_PER_TENSOR, 0);
}

static lw_requant_params take_requant(recipe *made, uint32_t modes) {
    const uint32_t requant = take_below(made->input, modes), clamps = take_rarely(made->input, 3);
    const float least = (float)take_below(made->input, 256) - 130;
    return clamps ? (lw_requant_params){requant, 1, least, least + 140}
                  : (lw_requant_params){.requant = requant};
}

static void make_convert(recipe *made) {
    const int64_t op_type =
        take_rarely(made->input, 4) ? TAKE_ONE(made->input, 1, 2, 3, 4, 5, 8) : LW_OP_CONVERT;
    lw_convert_command *command = START(made, convert, op_type, 1);
    const uint32_t dtype = take_dtype(made);
    add_input(made, &command->input, dtype, take_shape(made, 0));
    add_output_like(made, &command->output, take_rarely(made->input, 3) ? dtype : take_dtype(made),
                    &command->input);
    quantize_anyhow(made, &command->input);
    quantize_anyhow(made, &command->output);
    command->round_mode = (uint32_t)TAKE_ONE(made->input, 0, 0, 0, 1, 1, 2, 3, 4, LW_ROUND_HALF_AWAY);
}

static void make_list(recipe *made) {
    const uint32_t count = take_below(made->input, 4);
    lw_detessdequant_command *command = START(made, list, LW_OP_DETESSDEQUANT, count);
    command->header.num_outputs = command->inputs.count = command->outputs.count = count;
    for (uint32_t i = 0; i < count; i++) {
        add_input(made, &command->inputs.tensors[i], take_byte_dtype(made), take_shape(made, 0));
        quantize_anyhow(made, &command->inputs.tensors[i]);
        add_output_like(made, &command->outputs.tensors[i], take_float_dtype(made),
                        &command->inputs.tensors[i]);
    }
}

static void make_preproc(recipe *made) {
    source *input = made->input;
    lw_preproc_command *command = START(made, preproc, LW_OP_PREPROC, 1);
    const uint32_t color = command->color_in = take_below(input, 6);
    const int64_t frames = take_rarely(input, 4) ? take_size(made) : 1;
    const int64_t height = take_size(made) & INT32_MAX, width = take_size(made) & INT32_MAX;
    const bool stacked = color >= LW_COLOR_NV12 && take_below(input, 2);
    add_input(
        made, &command->input, LW_UINT8,
        (shape){4, {frames, height * (stacked ? 3 : 1), width << stacked, color <= LW_COLOR_BGR ? 3 : 1}});
    for (uint32_t plane = 0; !stacked && LW_COLOR_NV12 + plane <= color; plane++)
        add_input(made, &command->chroma[plane], LW_UINT8,
                  (shape){4, {frames, (height + 1) / 2, (width + 1) / 2, color == LW_COLOR_NV12 ? 2 : 1}});
    command->color_out = take_below(input, 4);
    shape form = {4, {frames, take_size(made), 0, command->color_out == LW_COLOR_GRAY8 ? 1 : 3}};
    form.sizes[2] = take_size(made);
    add_output(made, &command->output, take_dtype(made), form);
    quantize_anyhow(made, &command->output);
    int32_t *const geometry[] = {&command->crop_x,      &command->crop_y,       &command->crop_width,
                                 &command->crop_height, &command->resize_width, &command->resize_height};
    for (size_t i = 0; i < LENGTH(geometry); i++)
        *geometry[i] = take_rarely(input, 4) ? (int32_t)take_parameter(made, i < 4 ? 8 : 200) : 0;
    command->interpolation = take_below(input, 3);
    command->fit = take_below(input, 3);
    command->yuv_matrix = take_below(input, 3);
    command->yuv_gray = take_below(input, 2);
    command->yuv_range = take_below(input, 2);
    command->normalize_scale[0] = take_scale(made);
    command->normalize_bias[1] = -take_scale(made);
    take_bytes(input, command->fill, 2);
}

/* Chooses the four parameters of a window, which lie three entries apart, and gives the output's size. */
static int64_t take_window(recipe *made, uint32_t *parameters, int64_t size, int64_t taps,
                           const uint32_t *extra) {
    for (size_t i = 0; i < 4; i++)
        parameters[3 * i] = take_parameter(made, i < 2 ? 3 : 4);
    const uint64_t stride = parameters[0] + !parameters[0], padding = (uint64_t)parameters[6] + parameters[9];
    const uint64_t reach = (parameters[3] + !parameters[3]) * ((uint64_t)taps - 1) + 1;
    if (extra)
        return (int64_t)(((uint64_t)size - 1) * stride + reach - padding + *extra);
    return (int64_t)(((uint64_t)size + padding - reach + stride) / stride);
}

static void make_pool(recipe *made) {
    lw_pool_command *command = START(made, pool, LW_OP_POOL, 1);
    shape in = {(uint32_t)TAKE_ONE(made->input, 4, 4, 3, 5), {take_parameter(made, 2) + 1U}};
    in.sizes[in.rank - 1] = take_size(made);
    shape out = in;
    const bool global = take_rarely(made->input, 4);
    uint32_t windows[4 * LW_MAX_SPATIAL] = {0};
    for (uint32_t i = 0; i + 2 < in.rank; i++) {
        const int64_t size = in.sizes[1 + i] = take_size(made);
        const uint32_t taps = command->window[i] = global ? 0 : take_parameter(made, 5);
        out.sizes[1 + i] = global ? 1 : take_window(made, windows + i, size, taps ? taps : size, NULL);
    }
    memcpy((uint8_t *)command + offsetof(lw_pool_command, stride), windows, sizeof windows);
    add_input(made, &command->input, take_rarely(made->input, 3) ? LW_INT16 : take_byte_dtype(made), in);
    add_output(made, &command->output, command->input.dtype, out);
    quantize_whole(made, &command->input);
    command->output.quant = command->input.quant;
    command->output.flags = command->input.flags;
    if (take_rarely(made->input, 3))
        quantize_whole(made, &command->output);
    command->function = take_below(made->input, 3);
    command->params = take_requant(made, 2);
}

/* Mostly `usual`, unless that is 0. */
static uint32_t take_operand_dtype(recipe *made, uint32_t usual) {
    return usual && !take_rarely(made->input, 8) ? usual : take_byte_dtype(made);
}

static void make_binary(recipe *made) {
    lw_binary_command *command = START(made, binary, LW_OP_BINARY, 2);
    const bool swapped = take_below(made->input, 2);
    lw_tensor *whole = swapped ? &command->b : &command->a, *other = swapped ? &command->a : &command->b;
    const shape form = take_shape(made, 0);
    shape part = {form.rank - (form.rank && take_rarely(made->input, 4)), {0}};
    for (uint32_t axis = 0; axis < part.rank; axis++)
        part.sizes[axis] = take_rarely(made->input, 4) ? 1 : form.sizes[axis + form.rank - part.rank];
    const uint32_t usual = (uint32_t)TAKE_ONE(made->input, 0, 0, LW_INT16, LW_INT16, LW_INT32, LW_FP32);
    command->function = take_below(made->input, take_below(made->input, 2) ? 2 : LW_BINARY_LESS_OR_EQUAL + 1);
    const bool compares = command->function >= LW_BINARY_EQUAL;
    add_input(made, whole, take_operand_dtype(made, usual), form);
    add_input(made, other, take_operand_dtype(made, usual), part);
    add_output_like(made, &command->output, compares ? LW_UINT8 : take_operand_dtype(made, usual), whole);
    for (size_t i = 0; i < made->tensor_count - compares; i++)
        if (usual != LW_INT32 || command->function == LW_BINARY_MULTIPLY)
            quantize_whole(made, made->tensors[i]);
    command->params = take_requant(made, 2);
}

static void add_floats_or_bytes(recipe *made, lw_tensor *input, lw_tensor *output, bool floats) {
    add_input(made, input, floats ? LW_FP32 : take_byte_dtype(made), take_shape(made, 0));
    add_output_like(made, output, floats ? LW_FP32 : take_byte_dtype(made), input);
    quantize_whole(made, input);
    quantize_whole(made, output);
}

static void make_activation(recipe *made) {
    lw_activation_command *command = START(made, activation, LW_OP_ACTIVATION, 2);
    command->function = take_below(made->input, LW_FUNCTION_ROUND + 1);
    if (command->function == LW_FUNCTION_POW) {
        made->bytes = sizeof made->power;
        made->power.exponent = take_scale(made);
    }
    add_floats_or_bytes(made, &command->input, &command->output,
                        command->function && take_below(made->input, 2));
    if (command->function == LW_FUNCTION_TABLE)
        add_input(made, &command->table, command->output.dtype, (shape){1, {LW_TABLE_BYTES}});
}

static void make_softmax(recipe *made) {
    lw_softmax_command *command = START(made, softmax, LW_OP_SOFTMAX, 1);
    add_floats_or_bytes(made, &command->input, &command->output, take_below(made->input, 2));
    command->output.flags = 0;
    if (command->output.dtype != LW_FP32)
        lw_set_scale(&command->output, 1.0F / 256, command->output.dtype == LW_INT8 ? -128 : 0);
    command->axis_from_last = take_below(made->input, 3);
    command->beta = take_below(made->input, 2) ? take_scale(made) : 0;
}

/* The functions whose output has one right quantization. */
static void make_fixed_function(recipe *made) {
    static const struct {
        uint32_t function, from, to;
        float scale;
        int32_t zero_point;
    } kinds[] = {{LW_ROW_SOFTMAX, LW_INT16, LW_INT16, 0x1p-15F, 0},
                 {LW_ROW_SOFTMAX, LW_UINT8, LW_INT16, 0x1p-16F, INT16_MIN},
                 {LW_ROW_LOG_SOFTMAX, LW_INT8, LW_INT8, 0x1p-4F, INT8_MAX},
                 {LW_ROW_L2_NORMALIZE, LW_INT8, LW_UINT8, 0x1p-7F, 128}};
    const size_t kind = take_below(made->input, LENGTH(kinds));
    lw_tensor *input = &made->softmax.input, *output = &made->softmax.output;
    if (kind == 0 && take_below(made->input, 2)) {
        START(made, activation, LW_OP_ACTIVATION, 2);
        made->activation.function = (uint32_t)TAKE_ONE(made->input, 1, 2, LW_FUNCTION_RSQRT);
        output = &made->activation.output;
    } else {
        made->row = lw_make_row_function(kinds[kind].function, NULL, NULL);
        made->bytes = sizeof made->row;
        made->softmax.axis_from_last = take_below(made->input, 2);
    }
    add_input(made, input, kinds[kind].from, take_shape(made, 1));
    add_output_like(made, output, kinds[kind].to, input);
    lw_set_scale(input, take_scale(made), 0);
    lw_set_scale(output, kinds[kind].scale, kinds[kind].zero_point);
}

static void make_reduce(recipe *made) {
    lw_reduce_command *command = START(made, reduce, LW_OP_REDUCE, 1);
    const shape form = take_shape(made, 0);
    const bool keeps = take_below(made->input, 2);
    const uint32_t dtype = (uint32_t)TAKE_ONE(made->input, LW_INT8, LW_UINT8, LW_INT16, LW_INT32, LW_FP32);
    shape rest = {0};
    command->function = take_below(made->input, LW_REDUCE_ARG_MIN + 1);
    command->axes = take_below(made->input, 1U << form.rank);
    for (uint32_t axis = 0; axis < form.rank; axis++)
        if (keeps || !(command->axes >> axis & 1))
            rest.sizes[rest.rank++] = command->axes >> axis & 1 ? 1 : form.sizes[axis];
    add_input(made, &command->input, dtype, form);
    add_output(made, &command->output, command->function >= LW_REDUCE_ARG_MAX ? LW_INT32 : dtype, rest);
    quantize_whole(made, &command->input);
    if (command->function <= LW_REDUCE_MEAN)
        quantize_whole(made, &command->output);
}

static void make_dynamic_quantize(recipe *made) {
    lw_dynamic_quantize_command *command = START(made, dynamic, LW_OP_DYNAMIC_QUANTIZE, 1);
    add_input(made, &command->input, LW_FP32, take_shape(made, 0));
    add_output_like(made, &command->output, take_byte_dtype(made), &command->input);
    quantize(made, &command->output, take_below(made->input, 2) ? LW_QUANT_PER_ROW : LW_QUANT_PER_TENSOR, 1);
}

static void add_multipliers(recipe *made, lw_tensor *multipliers, int64_t columns) {
    const bool per_column = take_below(made->input, 2), plain = made->plain;
    made->plain |= take_below(made->input, 4) != 3;
    add_input(made, multipliers, LW_INT32, (shape){2, {per_column ? columns : 1, 2}});
    made->plain = plain;
    const lw_region *region = &made->regions[made->region_count - 1];
    const int32_t exponent = (int32_t)take_below(made->input, 62) - 31;
    int32_t *words = region->local;
    for (size_t i = 0; i < region->bytes / 4; i++)
        words[i] = i % 2 ? exponent : multipliers->logical.strides_bytes[1] == 4 ? words[i] & INT32_MAX : 0;
}

static void add_fusion(recipe *made, lw_fusion *fusion, const shape *form) {
    const lw_tensor *output = &made->gemm.output;
    const uint32_t steps = 1 + take_below(made->input, 3);
    made->bytes += sizeof *fusion;
    if (steps & 1) {
        add_input(made, &fusion->residual, take_byte_dtype(made), *form);
        if (take_rarely(made->input, 4))
            fusion->residual = *output;
        quantize_whole(made, &fusion->residual);
        fusion->sum_params = take_requant(made, 2);
        fusion->residual_first = take_below(made->input, 2);
        fusion->sum_scale = take_below(made->input, 2) ? take_scale(made) : 0;
    }
    if (steps & 2)
        add_input(made, &fusion->table, output->dtype, (shape){1, {LW_TABLE_BYTES}});
    fusion->result_scale = take_below(made->input, 2) ? take_scale(made) : 0;
}

static uint32_t take_layer_float(recipe *made) {
    return (uint32_t)TAKE_ONE(made->input, LW_FP32, LW_FP32, LW_BF16, LW_FP16);
}

static void add_float_layer(recipe *made, const shape forms[3], int64_t columns, lw_fusion *fusion) {
    lw_gemm_command *command = &made->gemm;
    add_input(made, &command->input, take_layer_float(made), forms[0]);
    add_input(made, &command->weights, take_layer_float(made), forms[1]);
    add_output(made, &command->output, take_layer_float(made), forms[2]);
    if (take_below(made->input, 2))
        add_input(made, &command->bias, take_layer_float(made), (shape){1, {columns}});
    const lw_requant_params params = take_requant(made, 1);
    memcpy((uint8_t *)command + offsetof(lw_gemm_command, requant), &params, sizeof params);
    if (!fusion || take_below(made->input, 2))
        return;
    made->bytes += sizeof *fusion;
    fusion->function = take_below(made->input, LW_FUNCTION_GELU_TANH + 2);
    if (take_rarely(made->input, 3))
        return;
    add_input(made, &fusion->residual, take_layer_float(made), forms[2]);
    if (take_rarely(made->input, 4))
        fusion->residual = command->output;
    fusion->sum_params = take_requant(made, 1);
}

/* Its zero points are nearly always 0, as they must be. */
static void add_int16_layer(recipe *made, const shape forms[3], int64_t columns) {
    lw_gemm_command *command = &made->gemm;
    add_input(made, &command->input, LW_INT16, forms[0]);
    add_input(made, &command->weights, take_rarely(made->input, 5) ? LW_INT16 : LW_INT8, forms[1]);
    add_output(made, &command->output, (uint32_t)TAKE_ONE(made->input, LW_INT16, LW_INT32, LW_INT8),
               forms[2]);
    if (take_rarely(made->input, 8))
        quantize_whole(made, &command->weights);
    quantize_whole(made, &command->output);
    if (take_below(made->input, 2))
        add_small_integers(made, &command->bias, (shape){1, {columns}});
    const lw_requant_params params = take_requant(made, command->output.quant.scheme ? 3 : 1);
    memcpy((uint8_t *)command + offsetof(lw_gemm_command, requant), &params, sizeof params);
    if (params.requant)
        add_multipliers(made, &command->multipliers, columns);
}

static void add_layer(recipe *made, const shape forms[3], uint32_t column_axis, lw_fusion *fusion) {
    source *input = made->input;
    lw_gemm_command *command = &made->gemm;
    const int64_t columns = forms[1].sizes[column_axis];
    if (take_rarely(input, 3)) {
        add_float_layer(made, forms, columns, fusion);
        return;
    }
    if (take_rarely(input, 5)) {
        add_int16_layer(made, forms, columns);
        return;
    }
    const uint32_t dtype =
        (uint32_t)TAKE_ONE(input, 1, 7, 1, 7, LW_INT16, LW_INT32, LW_FP32, LW_BF16, LW_FP16);
    const bool is_float = is_float_dtype(dtype), per_column = take_below(input, 2);
    add_input(made, &command->input, take_byte_dtype(made), forms[0]);
    add_input(made, &command->weights, take_byte_dtype(made), forms[1]);
    add_output(made, &command->output, dtype, forms[2]);
    const bool per_row = made->header.op_type == LW_OP_GEMM && take_rarely(input, 4);
    quantize(made, &command->input, per_row ? LW_QUANT_PER_ROW : LW_QUANT_PER_TENSOR, 0);
    quantize(made, &command->weights, 1U + per_column, per_column ? column_axis : 0);
    quantize_whole(made, &command->output);
    if (take_below(input, 2))
        add_input(made, &command->bias, is_float && take_below(input, 2) ? LW_FP32 : LW_INT32,
                  (shape){1, {columns}});
    const lw_requant_params params = take_requant(made, command->output.quant.scheme ? 3 : 1);
    memcpy((uint8_t *)command + offsetof(lw_gemm_command, requant), &params, sizeof params);
    if (params.requant)
        add_multipliers(made, &command->multipliers, columns);
    if (fusion && lw_dtype_bytes(dtype) == 1 && take_rarely(input, 3))
        add_fusion(made, fusion, &forms[2]);
}

static void make_gemm(recipe *made) {
    (void)START(made, gemm, LW_OP_GEMM, 4);
    const shape in = take_shape(made, 2);
    shape forms[3] = {in, in, in};
    const uint32_t rank = forms[1].rank = take_rarely(made->input, 3) ? in.rank : 2;
    forms[1].sizes[rank - 2] = in.sizes[in.rank - 1];
    forms[1].sizes[rank - 1] = forms[2].sizes[in.rank - 1] = take_size(made);
    add_layer(made, forms, rank - 1, &made->fused_gemm.fusion);
}

/* Half are the 3 x 3 windows, dense or depthwise, that have drivers of their own. */
static void make_conv(recipe *made) {
    source *input = made->input;
    const bool transposed = take_rarely(input, 4), usual = take_below(input, 2),
               depthwise = take_rarely(input, 3);
    lw_conv_command *command = START(made, conv, transposed ? LW_OP_TRANSPOSED_CONV : LW_OP_CONV, 4);
    const uint32_t rank = usual ? 4 : 3 + take_below(input, 3);
    const uint64_t groups = command->groups =
        depthwise || take_rarely(input, 4) ? (uint32_t)take_size(made) : 1;
    shape forms[3] = {{rank, {take_parameter(made, 2) + 1U}}, {rank, {0}}};
    forms[2] = forms[0];
    forms[1].sizes[rank - 1] = depthwise ? 1 : take_size(made);
    forms[0].sizes[rank - 1] = (int64_t)(groups * (uint64_t)forms[1].sizes[rank - 1]);
    forms[1].sizes[0] = forms[2].sizes[rank - 1] =
        (int64_t)(groups * (uint64_t)(depthwise ? 1 : take_size(made)));
    uint32_t windows[4 * LW_MAX_SPATIAL] = {0};
    for (uint32_t i = 0; i + 2 < rank; i++) {
        uint32_t *extra = transposed ? &made->transposed.output_padding[i] : NULL;
        if (extra)
            *extra = take_parameter(made, 2);
        const int64_t size = forms[0].sizes[1 + i] = take_size(made);
        forms[1].sizes[1 + i] = usual ? 3 : 1 + (int64_t)take_parameter(made, 4);
        forms[2].sizes[1 + i] = take_window(made, windows + i, size, forms[1].sizes[1 + i], extra);
    }
    memcpy((uint8_t *)command + offsetof(lw_conv_command, stride), windows, sizeof windows);
    made->bytes = transposed ? sizeof made->transposed : made->bytes;
    add_layer(made, forms, 0, transposed ? NULL : &made->fused_conv.fusion);
}

static recipe *take_among(source *input, uint32_t count) {
    static void (*const makers[])(recipe *) = {
        make_gemm,           make_conv,       make_conv,    make_blocks,
        make_convert,        make_convert,    make_preproc, make_binary,
        make_pool,           make_activation, make_softmax, make_dynamic_quantize,
        make_list,           make_attention,  make_norm,    make_rotary,
        make_gated,          make_gather,     make_resize,  make_reduce,
        make_fixed_function, make_lstm,       make_svdf};
    recipe *made = fresh(sizeof *made, 0);
    made->input = input;
    made->wild = take_rarely(input, 4);
    made->plain = take_rarely(input, 3);
    makers[take_below(input, count ? count : LENGTH(makers))](made);
    return made;
}

recipe *take_recipe(source *input) {
    return take_among(input, 0);
}

recipe *take_layer_recipe(source *input) {
    return take_among(input, 4);
}

bool has_weights(const recipe *made) {
    const lw_operation *operation = lw_find_operation(made->header.op_type);
    uint32_t flags = 0;
    for (uint32_t i = 0; operation && i < operation->field_count; i++)
        flags |= operation->fields[i].flags;
    return flags & LW_FIELD_WEIGHTS;
}
