#include "tests/support/operand.h"

#include <stdlib.h>
#include <string.h>

void *zeroed(size_t count, size_t bytes) {
    void *memory = calloc(count + 1, bytes);
    if (!memory)
        abort();
    return memory;
}

static size_t product(const operand *tensor, uint32_t from, uint32_t to) {
    size_t count = 1;
    for (uint32_t axis = from; axis < to; axis++)
        count *= (size_t)tensor->sizes[axis];
    return count;
}

size_t operand_count(const operand *tensor) {
    return tensor->dtype ? product(tensor, 0, tensor->rank) : 0;
}

size_t operand_bytes(const operand *tensor) {
    return operand_count(tensor) * lw_dtype_bytes(tensor->dtype);
}

operand operand_make(uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    operand tensor = {.dtype = dtype, .rank = rank};
    memcpy(tensor.sizes, sizes, rank * sizeof *sizes);
    tensor.values = zeroed(operand_bytes(&tensor), 1);
    operand_quantize(&tensor, LW_QUANT_NONE, 0);
    return tensor;
}

void operand_free(operand *tensor) {
    free(tensor->values);
    free(tensor->scales);
    free(tensor->zero_points);
    *tensor = (operand){0};
}

void operand_quantize(operand *tensor, uint32_t scheme, uint32_t axis) {
    tensor->scheme = scheme;
    tensor->quant_axis = axis;
    tensor->param_count = scheme == LW_QUANT_PER_AXIS  ? (size_t)tensor->sizes[axis]
                          : scheme == LW_QUANT_PER_ROW ? product(tensor, 0, tensor->rank - 1)
                                                       : 1;
    free(tensor->scales);
    free(tensor->zero_points);
    tensor->scales = zeroed(tensor->param_count, sizeof(float));
    tensor->zero_points = zeroed(tensor->param_count, sizeof(int32_t));
    for (size_t i = 0; i <= tensor->param_count; i++)
        tensor->scales[i] = 1;
}

int64_t dtype_least(uint32_t dtype) {
    if (dtype == LW_INT64)
        return INT64_MIN;
    const bool is_signed = dtype == LW_INT8 || dtype == LW_INT16 || dtype == LW_INT32;
    return is_signed ? -((int64_t)1 << (8 * lw_dtype_bytes(dtype) - 1)) : 0;
}

int64_t dtype_most(uint32_t dtype) {
    return dtype == LW_INT64 ? INT64_MAX : dtype_least(dtype) + ((int64_t)1 << 8 * lw_dtype_bytes(dtype)) - 1;
}

int64_t operand_get(const operand *tensor, size_t index) {
    if (tensor->dtype == LW_UINT8 || tensor->dtype == LW_INT8)
        return tensor->dtype == LW_INT8 ? (int8_t)tensor->values[index] : tensor->values[index];
    const size_t bytes = lw_dtype_bytes(tensor->dtype);
    int64_t value = 0;
    memcpy(&value, tensor->values + index * bytes, bytes);
    return value > dtype_most(tensor->dtype) ? value + 2 * dtype_least(tensor->dtype) : value;
}

void operand_set(operand *tensor, size_t index, int64_t value) {
    const size_t bytes = lw_dtype_bytes(tensor->dtype);
    memcpy(tensor->values + index * bytes, &value, bytes);
}

void operand_fill(operand *tensor, int64_t value) {
    for (size_t i = 0, count = operand_count(tensor); i < count; i++)
        operand_set(tensor, i, value);
}

void operand_repeat(operand *tensor, uint32_t axis) {
    const size_t slice = product(tensor, axis + 1, tensor->rank) * lw_dtype_bytes(tensor->dtype);
    const size_t size = (size_t)tensor->sizes[axis];
    for (size_t i = 0, slices = product(tensor, 0, axis + 1); i < slices; i++)
        memmove(tensor->values + i * slice, tensor->values + i / size * size * slice, slice);
    tensor->repeated_axes |= 1U << axis;
}
