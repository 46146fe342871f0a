#include <lanewise/lanewise.h>

#include "abi/checked.h"
#include "abi/report.h"

#include <string.h>

enum { NO_SUCH_TAG = 255 };

static uint32_t clipped_rank(uint32_t rank) {
    return rank < LW_MAX_RANK ? rank : LW_MAX_RANK;
}

lw_tensor lw_strided(uint32_t dtype, const void *data, uint32_t rank, const int64_t *sizes,
                     const int64_t *strides_bytes) {
    lw_tensor tensor;
    memset(&tensor, 0, sizeof tensor);
    tensor.dtype = dtype;
    tensor.logical.rank = rank;
    int64_t below = 0, bytes = (int64_t)lw_dtype_bytes(dtype);
    int empty = 0;
    for (uint32_t axis = 0; axis < clipped_rank(rank); axis++) {
        const int64_t size = sizes ? sizes[axis] : -1,
                      stride = strides_bytes ? strides_bytes[axis] : INT64_MAX;
        const int64_t reach = size > 1 ? lw_product(lw_magnitude(stride), size - 1) : 0;
        tensor.logical.sizes[axis] = size;
        tensor.logical.strides_bytes[axis] = stride;
        empty |= size <= 0;
        below = lw_sum(below, stride < 0 ? reach : 0);
        bytes = lw_sum(bytes, reach);
    }
    if (empty)
        below = bytes = 0;
    tensor.storage.addr = data ? (uintptr_t)data - (uint64_t)below : 0;
    tensor.storage.nbytes = (uint64_t)bytes;
    tensor.storage.storage_offset_bytes = below;
    return tensor;
}

lw_tensor lw_dense(uint32_t dtype, const void *data, uint32_t rank, const int64_t *sizes) {
    int64_t strides[LW_MAX_RANK] = {0}, stride = (int64_t)lw_dtype_bytes(dtype);
    for (uint32_t axis = clipped_rank(rank); sizes && axis-- > 0;) {
        strides[axis] = stride;
        stride = lw_product(stride, lw_max(sizes[axis], 1));
    }
    return lw_strided(dtype, data, rank, sizes, strides);
}

lw_tensor lw_vector(uint32_t dtype, const void *data, int64_t size) {
    return lw_dense(dtype, data, 1, &size);
}

lw_tensor lw_matrix(uint32_t dtype, const void *data, int64_t rows, int64_t columns) {
    const int64_t sizes[] = {rows, columns};
    return lw_dense(dtype, data, 2, sizes);
}

static uint8_t tag_of(char letter) {
    static const char letters[] = "?NCDHW";
    for (unsigned tag = 0; letters[tag]; tag++)
        if (letters[tag] == letter)
            return (uint8_t)tag;
    return NO_SUCH_TAG;
}

void lw_set_axes(lw_tensor *tensor, const char *letters) {
    const uint32_t rank = clipped_rank(tensor->logical.rank);
    letters = letters ? letters : "";
    for (uint32_t axis = 0; axis < rank; axis++)
        tensor->logical.axis_semantics[axis] = *letters ? tag_of(*letters++) : NO_SUCH_TAG;
    if (*letters && rank)
        tensor->logical.axis_semantics[rank - 1] = NO_SUCH_TAG;
}

void lw_set_scale(lw_tensor *tensor, float scale, int32_t zero_point) {
    tensor->quant = (lw_quant){.scheme = LW_QUANT_PER_TENSOR, .scale = scale, .zero_point = zero_point};
}

static lw_quant quant_arrays(uint32_t scheme, int64_t count, const float *scales,
                             const int32_t *zero_points) {
    return (lw_quant){.scheme = scheme,
                      .scale_addr = (uintptr_t)scales,
                      .zero_point_addr = (uintptr_t)zero_points,
                      .param_count = (uint32_t)lw_min(count, UINT32_MAX)};
}

void lw_set_axis_scales(lw_tensor *tensor, uint32_t axis, const float *scales, const int32_t *zero_points) {
    const int64_t count = axis < clipped_rank(tensor->logical.rank) ? tensor->logical.sizes[axis] : 0;
    tensor->quant = quant_arrays(LW_QUANT_PER_AXIS, count, scales, zero_points);
    tensor->quant.quant_axis = axis;
}

void lw_set_row_scales(lw_tensor *tensor, const float *scales, const int32_t *zero_points) {
    int64_t rows = 1;
    for (uint32_t axis = 0; axis + 1 < clipped_rank(tensor->logical.rank); axis++)
        rows = lw_product(rows, lw_max(tensor->logical.sizes[axis], 0));
    tensor->quant = quant_arrays(LW_QUANT_PER_ROW, rows, scales, zero_points);
}

void lw_set_dynamic_scale(lw_tensor *tensor, const float *scale, const int32_t *zero_point) {
    tensor->quant = quant_arrays(LW_QUANT_PER_TENSOR, 1, scale, zero_point);
}

void lw_set_packed(lw_tensor *weights, const void *packed, size_t packed_bytes) {
    weights->physical_kind = LW_OPAQUE;
    weights->storage = (lw_storage){.addr = (uintptr_t)packed, .nbytes = packed_bytes};
    memset(&weights->physical, 0, sizeof weights->physical);
}

static lw_header header_for(uint16_t op_type, uint32_t inputs) {
    return (lw_header){
        .abi_version = LW_ABI_VERSION, .op_type = op_type, .num_inputs = inputs, .num_outputs = 1};
}

static void place(lw_tensor *field, const lw_tensor *tensor) {
    if (tensor)
        *field = *tensor;
}

lw_convert_command lw_make_convert(const lw_tensor *input, const lw_tensor *output) {
    lw_convert_command command = {.header = header_for(LW_OP_CONVERT, 1)};
    place(&command.input, input);
    place(&command.output, output);
    return command;
}

lw_gemm_command lw_make_gemm(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *bias,
                             const lw_tensor *output) {
    lw_gemm_command command = {.header = header_for(LW_OP_GEMM, 4)};
    place(&command.input, input);
    place(&command.weights, weights);
    place(&command.bias, bias);
    place(&command.output, output);
    return command;
}

lw_conv_command lw_make_conv(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *bias,
                             const lw_tensor *output) {
    const lw_gemm_command shared = lw_make_gemm(input, weights, bias, output);
    lw_conv_command command = {.groups = 0};
    memcpy(&command, &shared, sizeof shared);
    command.header.op_type = LW_OP_CONV;
    return command;
}

lw_binary_command lw_make_binary(uint32_t function, const lw_tensor *a, const lw_tensor *b,
                                 const lw_tensor *output) {
    lw_binary_command command = {.header = header_for(LW_OP_BINARY, 2), .function = function};
    place(&command.a, a);
    place(&command.b, b);
    place(&command.output, output);
    return command;
}

lw_pool_command lw_make_pool(uint32_t function, const lw_tensor *input, const lw_tensor *output) {
    lw_pool_command command = {.header = header_for(LW_OP_POOL, 1), .function = function};
    place(&command.input, input);
    place(&command.output, output);
    return command;
}

lw_activation_command lw_make_activation(uint32_t function, const lw_tensor *input, const lw_tensor *table,
                                         const lw_tensor *output) {
    lw_activation_command command = {.header = header_for(LW_OP_ACTIVATION, 2), .function = function};
    place(&command.input, input);
    place(&command.table, table);
    place(&command.output, output);
    return command;
}

lw_softmax_command lw_make_softmax(const lw_tensor *input, const lw_tensor *output) {
    lw_softmax_command command = {.header = header_for(LW_OP_SOFTMAX, 1)};
    place(&command.input, input);
    place(&command.output, output);
    return command;
}

lw_dynamic_quantize_command lw_make_dynamic_quantize(const lw_tensor *input, const lw_tensor *output) {
    lw_dynamic_quantize_command command = {.header = header_for(LW_OP_DYNAMIC_QUANTIZE, 1)};
    place(&command.input, input);
    place(&command.output, output);
    return command;
}

lw_transposed_conv_command lw_make_transposed_conv(const lw_tensor *input, const lw_tensor *weights,
                                                   const lw_tensor *bias, const lw_tensor *output) {
    lw_transposed_conv_command command = {.conv = lw_make_conv(input, weights, bias, output)};
    command.conv.header.op_type = LW_OP_TRANSPOSED_CONV;
    return command;
}

lw_status lw_multiplier(double real, int32_t row[2], lw_error *error) {
    const lw_report report = {error, "multiplier"};
    if (!row)
        return LW_REFUSE(&report, "row is NULL");
    if (!(real >= 0))
        return LW_REFUSE(&report, "real is %g, but must be 0 or more", real);
    /* real = g * 2^exponent, with g = significand / 2^53. Integers keep the rounding mode out of it. */
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    const uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1022;
    uint64_t multiplier = (significand + (1U << 21)) >> 22;
    if (multiplier >> 31) {
        multiplier /= 2;
        exponent++;
    }
    if (exponent > 30)
        return LW_REFUSE(&report, "real is %g, but must be below 2^30", real);
    row[0] = exponent < -31 ? 0 : (int32_t)multiplier;
    row[1] = exponent < -31 ? 0 : exponent;
    return LW_OK;
}
