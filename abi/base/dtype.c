#include "abi/base/dtype.h"

#include <lanewise/describe.h>

const lw_dtype_facts *lw_find_dtype(uint32_t dtype) {
    static const lw_dtype_facts low[] = {
        [LW_INT8 - 1] = {INT8_MIN, INT8_MAX, "int8", 1, false},
        [LW_INT16 - 1] = {INT16_MIN, INT16_MAX, "int16", 2, false},
        [LW_INT32 - 1] = {INT32_MIN, INT32_MAX, "int32", 4, false},
        [LW_BF16 - 1] = {0, 0, "bf16", 2, true},
        [LW_FP16 - 1] = {0, 0, "fp16", 2, true},
        [LW_FP32 - 1] = {0, 0, "fp32", 4, true},
        [LW_UINT8 - 1] = {0, UINT8_MAX, "uint8", 1, false},
        [LW_UINT16 - 1] = {0, UINT16_MAX, "uint16", 2, false},
        [LW_UINT32 - 1] = {0, UINT32_MAX, "uint32", 4, false},
    };
    static const lw_dtype_facts fp64 = {0, 0, "fp64", 8, true};
    static const lw_dtype_facts int64 = {INT64_MIN, INT64_MAX, "int64", 8, false};
    if (dtype >= LW_INT8 && dtype <= LW_UINT32)
        return &low[dtype - 1];
    if (dtype == LW_FP64)
        return &fp64;
    return dtype == LW_INT64 ? &int64 : NULL;
}

size_t lw_dtype_bytes(uint32_t dtype) {
    const lw_dtype_facts *facts = lw_find_dtype(dtype);
    return facts ? facts->bytes : 0;
}

const char *lw_dtype_name(uint32_t dtype) {
    const lw_dtype_facts *facts = lw_find_dtype(dtype);
    return facts ? facts->name : NULL;
}

const char *lw_dtype_c_name(uint32_t dtype) {
    static const char names[][9] = {
        [LW_INT8] = "int8_t",   [LW_INT16] = "int16_t",   [LW_INT32] = "int32_t",
        [LW_BF16] = "uint16_t", [LW_FP16] = "uint16_t",   [LW_FP32] = "float",
        [LW_UINT8] = "uint8_t", [LW_UINT16] = "uint16_t", [LW_UINT32] = "uint32_t",
    };
    if (dtype == LW_FP64 || dtype == LW_INT64)
        return dtype == LW_FP64 ? "double" : "int64_t";
    return dtype >= LW_INT8 && dtype <= LW_UINT32 ? names[dtype] : NULL;
}
