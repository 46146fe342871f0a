/* Helpers that fill descriptors. */
#include <lanewise/describe.h>

#include "abi/base/checked.h"
#include "abi/tensor/view.h"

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
    static const char letters[] = LW_TAG_LETTERS;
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
