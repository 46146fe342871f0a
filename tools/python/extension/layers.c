/* GEMM, convolution and transposed convolution: running them, and packing their weights. */
#include "call.h"

#include <string.h>

/* Every member starts as a GEMM block does, and the last two as a CONV block. */
typedef struct layer {
    union {
        lw_fused_gemm_command product;
        lw_fused_conv_command sliding;
        lw_transposed_conv_command spreading;
    } block;
    size_t bytes;
    lw_fusion *fusion;          /* Where one would follow, or NULL. */
    int64_t sizes[LW_MAX_RANK]; /* The output's. */
} layer;

static void start_gemm(layer *made, const lw_tensor *input, const lw_tensor *weights) {
    made->block.product.gemm = lw_make_gemm(input, weights, NULL, NULL);
    made->bytes = sizeof(lw_gemm_command);
    made->fusion = &made->block.product.fusion;
}

/* The geometry is (stride, dilation, padding, groups), with output_padding after them if it is transposed. */
static void start_conv(call *self, layer *made, const lw_tensor *input, const lw_tensor *weights,
                       object geometry) {
    object stride = NULL, dilation = NULL, padding = NULL, groups = NULL, extra = NULL;
    if (!failed())
        PyArg_UnpackTuple(geometry, "geometry", 4, 5, &stride, &dilation, &padding, &groups, &extra);
    const window moves = read_window(self, input->logical.rank, stride, dilation, padding);
    lw_conv_command *conv = &made->block.sliding.conv;
    if (extra) {
        made->block.spreading = lw_make_transposed_conv(input, weights, NULL, NULL);
        made->bytes = sizeof(lw_transposed_conv_command);
        made->fusion = NULL;
        read_per_axis(self, &moves, "output_padding", extra, 0, made->block.spreading.output_padding);
    } else {
        *conv = lw_make_conv(input, weights, NULL, NULL);
        made->bytes = sizeof(lw_conv_command);
        made->fusion = &made->block.sliding.fusion;
    }
    conv->groups = (uint32_t)read_integer("groups", groups, 1, UINT32_MAX);
    SET_WINDOW(*conv, moves)
}

/* Without a geometry it is a GEMM. Gives the fields that all layers share. */
static lw_gemm_command *start_layer(call *self, layer *made, const lw_tensor *input, const lw_tensor *weights,
                                    object geometry) {
    if (geometry == Py_None)
        start_gemm(made, input, weights);
    else
        start_conv(self, made, input, weights, geometry);
    made->block.product.gemm.output.logical.rank = input->logical.rank;
    infer_sizes(&made->block, made->bytes, made->sizes);
    return &made->block.product.gemm;
}

static void read_pair(call *self, const char *name, const lw_tensor *like, object quant, float *scale,
                      int32_t *zero_point) {
    lw_tensor tensor = *like;
    if (quant == Py_None)
        return;
    apply_quant(self, name, &tensor, quant);
    if (tensor.quant.scheme != LW_QUANT_PER_TENSOR || tensor.quant.scale == 0)
        refuse(PyExc_ValueError, "the quantization of %s must be one positive scale and one zero point",
               name);
    *scale = tensor.quant.scale;
    *zero_point = tensor.quant.zero_point;
}

/* With its zero point at the dtype's minimum, a tensor holds no negative value. */
static bool drops_negatives(const lw_tensor *result, const lw_fusion *fusion) {
    const int32_t zero_point = fusion->sum_scale == 0 ? result->quant.zero_point : fusion->sum_zero_point;
    return zero_point == (result->dtype == LW_INT8 ? INT8_MIN : 0);
}

/* The fields are in the order of the class Fusion. */
static void fuse(call *self, layer *made, const lw_tensor *result, object fields) {
    object residual, residual_quant, result_quant, sum_quant, clamp, fixed_point, residual_first, table,
        named;
    if (failed() || !made->fusion ||
        !PyArg_UnpackTuple(fields, "Fusion", 9, 9, &residual, &residual_quant, &result_quant, &sum_quant,
                           &clamp, &fixed_point, &residual_first, &table, &named))
        return;
    lw_fusion *fusion = memset(made->fusion, 0, sizeof *fusion);
    if (residual != Py_None)
        fusion->residual = read_operand(self, "residual", residual, residual_quant);
    fusion->table = read_optional_array(self, "table", table);
    fusion->function = named == Py_None ? 0 : read_function("function", named);
    object *before_table = residual == Py_None ? &result_quant : &sum_quant;
    if (table != Py_None && *before_table == Py_None)
        *before_table = quant_of_table(self, table);
    if (!*before_table) {
        refuse(PyExc_ValueError, "%s is missing: it is the quantization that the table takes as its input",
               residual == Py_None ? "result_quant" : "sum_quant");
        return;
    }
    read_pair(self, "the sum", result, sum_quant, &fusion->sum_scale, &fusion->sum_zero_point);
    if (residual != Py_None && !is_float(result->dtype)) {
        need_quant("residual_quant", &fusion->residual);
        if (result_quant == Py_None && drops_negatives(result, fusion) &&
            made->block.product.gemm.activation == LW_ACTIVATION_NONE)
            refuse(PyExc_ValueError, "result_quant is missing, and the sum's quantization would lose the "
                                     "layer's negative results before the residual is added");
    }
    read_pair(self, "the result", result, result_quant == Py_None ? sum_quant : result_quant,
              &fusion->result_scale, &fusion->result_zero_point);
    fusion->sum_params = read_arithmetic(self, fixed_point, clamp);
    fusion->residual_first = read_flag(residual_first);
    made->bytes += sizeof *fusion;
}

FUNCTION(layer, input, weights, bias, quants, multipliers, single_round, clamp, dtype, out, fusion,
         geometry) {
    object input_quant, weights_quant, output_quant;
    if (!PyArg_UnpackTuple(given->quants, "quants", 3, 3, &input_quant, &weights_quant, &output_quant))
        return NULL;
    const lw_tensor input = read_operand(self, "input", given->input, input_quant);
    const lw_tensor weights = read_weights(self, given->weights, weights_quant);
    layer made;
    lw_gemm_command *command = start_layer(self, &made, &input, &weights, given->geometry);
    command->bias = read_optional_array(self, "bias", given->bias);
    command->multipliers = read_optional_array(self, "multipliers", given->multipliers);
    const uint32_t requant = read_flag(given->single_round) ? LW_REQUANT_SINGLE_ROUND
                             : command->multipliers.dtype   ? LW_REQUANT_DOUBLE_ROUND
                                                            : LW_REQUANT_FLOAT;
    const lw_requant_params params = read_requant(self, requant, given->clamp);
    command->requant = params.requant;
    command->activation = params.activation;
    command->min = params.min;
    command->max = params.max;

    const uint32_t usual = is_float(input.dtype) || output_quant != Py_None || given->fusion != Py_None
                               ? input.dtype
                           : command->bias.dtype == LW_FP32 ? LW_FP32
                                                            : LW_INT32;
    const output result =
        read_output(self, given->out, given->dtype, given->input, usual, input.logical.rank, made.sizes);
    command->output = result.tensor;
    apply_quant(self, "output", &command->output, output_quant);
    if (!failed())
        refuse_missing_quant(
            missing_in_layer(&input, &weights, &command->output, given->multipliers != Py_None));
    if (given->fusion != Py_None)
        fuse(self, &made, &command->output, given->fusion);
    execute(command, made.bytes);
    return result.array;
}

/* Quantizes floats by their range, and runs a layer on them: a GEMM with a range for each row, or a
 * convolution with one for all. The weights are packed int8, with a scale for each output channel. */
FUNCTION(dynamic_layer, input, weights, shape, scales, bias, out, geometry) {
    const bool is_gemm = given->geometry == Py_None;
    const lw_tensor input = read_array(self, "input", given->input);
    const lw_tensor scales = read_array(self, "scales", given->scales);
    const uint32_t rank = input.logical.rank;
    int64_t sizes[LW_MAX_RANK] = {0};
    lw_tensor weights = lw_dense(LW_INT8, NULL, read_shape(self, "shape", given->shape, 0, sizes), sizes);
    read_packed(self, given->weights, &weights);
    if (vector_length("scales", &scales, LW_FP32) != (size_t)sizes[is_gemm])
        refuse(PyExc_ValueError, "scales must have an entry for each of the %lld outputs",
               (long long)sizes[is_gemm]);
    lw_set_axis_scales(&weights, is_gemm, first_element(&scales), NULL);

    output bytes = new_output(self, Py_None, LW_UINT8, rank, input.logical.sizes);
    const uint32_t rows_rank = is_gemm && rank > 1 ? rank - 1 : 0;
    const output steps = new_output(self, Py_None, LW_FP32, rows_rank, input.logical.sizes);
    const output zeros = new_output(self, Py_None, LW_INT32, rows_rank, input.logical.sizes);
    (rows_rank ? lw_set_row_scales : lw_set_dynamic_scale)(&bytes.tensor, first_element(&steps.tensor),
                                                           first_element(&zeros.tensor));
    const lw_dynamic_quantize_command quantize = lw_make_dynamic_quantize(&input, &bytes.tensor);
    layer made;
    lw_gemm_command *command = start_layer(self, &made, &bytes.tensor, &weights, given->geometry);
    command->bias = read_optional_array(self, "bias", given->bias);
    const output result = read_output(self, given->out, Py_None, given->input, LW_FP32, rank, made.sizes);
    command->output = result.tensor;
    execute(&quantize, sizeof quantize);
    execute(command, made.bytes);
    return result.array;
}

FUNCTION(pack, weights, quant, input_shape, input_dtype, geometry) {
    int64_t sizes[LW_MAX_RANK] = {0};
    const uint32_t rank = read_shape(self, "input_shape", given->input_shape, 0, sizes);
    const lw_tensor weights = read_weights(self, given->weights, given->quant);
    const bool floats = is_float(weights.dtype);
    const bool shorts =
        given->input_dtype != Py_None && read_dtype(self, "input_dtype", given->input_dtype) == LW_INT16;
    const lw_tensor input = lw_dense(shorts ? LW_INT16 : floats ? LW_FP32 : LW_UINT8, NULL, rank, sizes);
    layer made;
    lw_gemm_command *command = start_layer(self, &made, &input, &weights, given->geometry);
    command->output = lw_dense(floats ? LW_FP32 : LW_INT32, NULL, rank, made.sizes);
    return pack_command(self, command, made.bytes);
}

object pack_command(call *self, const void *command, size_t command_bytes) {
    lw_info info = {0};
    WITHOUT_GIL(lw_query(&context, command, command_bytes, &info, &error))
    if (info.packed_bytes > SIZE_MAX / 2)
        return PyErr_NoMemory();
    object packed =
        failed() ? NULL : hold(self, PyBytes_FromStringAndSize(NULL, (Py_ssize_t)info.packed_bytes));
    size_t bytes;
    void *data = read_bytes(packed, &bytes);
    WITHOUT_GIL(lw_pack_weights(&context, command, command_bytes, data, bytes, &error))
    return packed;
}

FUNCTION(multiplier, real) {
    int32_t row[2];
    lw_error error;
    if (!check(lw_multiplier(read_real("a multiplier", given->real), row, &error), &error))
        return NULL;
    return hold(self, Py_BuildValue("ii", (int)row[0], (int)row[1]));
}
