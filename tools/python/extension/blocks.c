/* Block-quantized weights: packing them, products with them, and the lookup of their rows. */
#include "call.h"

#include <string.h>

typedef struct table {
    lw_tensor tensor;
    uint32_t format, block_length;
    int64_t n, k;
} table;

/* The parts are (data, format, block_length, N, K, bytes of a row), from a BlockWeights. */
static table read_table(call *self, object parts) {
    object data, format, block_length, n, k, row_bytes;
    table made = {0};
    if (failed() ||
        !PyArg_UnpackTuple(parts, "BlockWeights", 6, 6, &data, &format, &block_length, &n, &k, &row_bytes))
        return made;
    made.format = (uint32_t)read_integer("format", format, 0, UINT32_MAX);
    made.block_length = (uint32_t)read_integer("block_length", block_length, 0, UINT32_MAX);
    made.n = read_integer("N", n, 0, INT64_MAX);
    made.k = read_integer("K", k, 0, INT64_MAX);
    made.tensor = lw_matrix(LW_UINT8, NULL, made.n, read_integer("a row's size", row_bytes, 0, INT64_MAX));
    read_packed(self, data, &made.tensor);
    return made;
}

FUNCTION(pack_blocks, data, scales, zero_points, format, block_length, k) {
    const lw_tensor weights = read_array(self, "data", given->data);
    const lw_tensor input = lw_matrix(LW_FP32, NULL, 1, read_integer("k", given->k, 0, INT64_MAX));
    const lw_tensor result = lw_matrix(LW_FP32, NULL, 1, weights.logical.sizes[0]);
    const uint32_t format = (uint32_t)read_integer("format", given->format, 0, UINT32_MAX);
    lw_block_gemm_command command = lw_make_block_gemm(format, &input, &weights, NULL, &result);
    command.scales = read_optional_array(self, "scales", given->scales);
    command.zero_points = read_optional_array(self, "zero_points", given->zero_points);
    command.block_length = (uint32_t)read_integer("block_length", given->block_length, 0, UINT32_MAX);
    return pack_command(self, &command, sizeof command);
}

FUNCTION(linear, input, weights, bias, clamp, residual, activation, dtype, out) {
    const lw_tensor input = read_array(self, "input", given->input);
    const table weights = read_table(self, given->weights);
    const uint32_t rank = input.logical.rank;
    /* The library knows K only to a whole block. */
    if (rank == 0 || input.logical.sizes[rank - 1] != weights.k)
        return refuse(package.Error, "input has shape %R, but its last size must be the weights' K, %lld",
                      new_shape(self, rank, input.logical.sizes), (long long)weights.k);
    int64_t sizes[LW_MAX_RANK];
    memcpy(sizes, input.logical.sizes, sizeof sizes);
    sizes[rank - 1] = weights.n;
    const output result = read_output(self, given->out, given->dtype, given->input, LW_FP32, rank, sizes);
    lw_block_gemm_command command =
        lw_make_block_gemm(weights.format, &input, &weights.tensor, NULL, &result.tensor);
    command.bias = read_optional_array(self, "bias", given->bias);
    command.residual = read_optional_array(self, "residual", given->residual);
    command.block_length = weights.block_length;
    const lw_requant_params params = read_requant(self, LW_REQUANT_FLOAT, given->clamp);
    command.activation = params.activation;
    command.min = params.min;
    command.max = params.max;
    command.function = given->activation == Py_None ? 0 : read_function("activation", given->activation);
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(embedding, indices, weights, out) {
    const lw_tensor indices = read_array(self, "indices", given->indices);
    const table weights = read_table(self, given->weights);
    const uint32_t rank = indices.logical.rank;
    if (rank == LW_MAX_RANK)
        return refuse(package.Error, "indices has rank %d, but the limit is %d", LW_MAX_RANK,
                      LW_MAX_RANK - 1);
    int64_t sizes[LW_MAX_RANK];
    memcpy(sizes, indices.logical.sizes, sizeof sizes);
    sizes[rank] = weights.k;
    const output result = read_output(self, given->out, Py_None, given->indices, LW_FP32, rank + 1, sizes);
    const lw_strided_view *found = &result.tensor.logical;
    if (found->rank == rank + 1 && found->sizes[rank] != weights.k)
        return refuse(package.Error, "out has shape %R, but its last size must be the weights' K, %lld",
                      new_shape(self, found->rank, found->sizes), (long long)weights.k);
    lw_block_lookup_command command =
        lw_make_block_lookup(weights.format, &indices, &weights.tensor, &result.tensor);
    command.block_length = weights.block_length;
    execute(&command, sizeof command);
    return result.array;
}
