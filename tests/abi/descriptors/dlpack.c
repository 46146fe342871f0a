/* Against DLPack's own header. */
#include "tests/abi/descriptors/common.h"

#include <dlpack/dlpack.h>

Test(dlpack, every_dtype_both_ways) {
    static const struct {
        uint32_t ours;
        uint8_t code, bits;
    } types[] = {{LW_INT8, kDLInt, 8},     {LW_INT16, kDLInt, 16},   {LW_INT32, kDLInt, 32},
                 {LW_INT64, kDLInt, 64},   {LW_UINT8, kDLUInt, 8},   {LW_UINT16, kDLUInt, 16},
                 {LW_UINT32, kDLUInt, 32}, {LW_BF16, kDLBfloat, 16}, {LW_FP16, kDLFloat, 16},
                 {LW_FP32, kDLFloat, 32},  {LW_FP64, kDLFloat, 64}};
    char data[64] = {0};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        DLManagedTensor given = {
            .dl_tensor = {
                data, {kDLCPU, 0}, 3, {types[i].code, types[i].bits, 1}, (int64_t[]){2, 1, 3}, NULL, 5}};
        OK(lw_from_dlpack(&given, &out, &error));
        CHECK(out.dtype == types[i].ours && out.storage.nbytes == 6U * types[i].bits / 8);
        DLTensor back;
        int64_t shape[3], strides[3];
        OK(lw_to_dlpack(&out, &back, shape, strides, &error));
        CHECK((char *)back.data + back.byte_offset == data + 5 && back.device.device_type == kDLCPU &&
              back.ndim == 3);
        CHECK(back.dtype.code == types[i].code && back.dtype.bits == types[i].bits && back.dtype.lanes == 1);
        CHECK(memcmp(back.shape, SIZES(2, 1, 3), 24) == 0 && memcmp(back.strides, SIZES(3, 3, 1), 24) == 0);
    }
}

Test(dlpack, strides_count_elements) {
    int16_t data[] = {0, 1, 2, 3, 4, 5}, found[6];
    const DLTensor given = {data, {kDLCPU, 0}, 2, {kDLInt, 16, 1}, (int64_t[]){3, 2}, (int64_t[]){-1, 3}, 4};
    OK(lw_from_dlpack(&given, &out, &error));
    const lw_tensor dense = lw_matrix(LW_INT16, found, 3, 2);
    convert(&out, &dense);
    CHECK(memcmp(found, (int16_t[]){2, 5, 1, 4, 0, 3}, sizeof found) == 0);
}

/* The header may be older than this struct. tests/tools/python/test_dlpack.py has it from numpy. */
Test(dlpack, the_versioned_form) {
    float data[3] = {0};
    struct {
        uint32_t major, minor;
        void *manager, *deleter;
        uint64_t flags;
        DLTensor tensor;
    } given = {1, 9, .flags = 1,
               .tensor = {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){3}, NULL, 0}};
    OK(lw_from_dlpack_versioned(&given, 0, &out, &error));
    CHECK(prints_as(&out, "fp32[3] dense, 12 bytes") && out.storage.addr == (uintptr_t)data);
    REFUSED(lw_from_dlpack_versioned(&given, 1, &out, &error), LW_INVALID, "read-only");
    given.flags = 2;
    OK(lw_from_dlpack_versioned(&given, 1, &out, &error));
    given.tensor.byte_offset = UINT64_MAX;
    REFUSED(lw_from_dlpack_versioned(&given, 0, &out, &error), LW_INVALID,
            "passes the end of the address space");
    given.major = 2;
    REFUSED(lw_from_dlpack_versioned(&given, 0, &out, &error), LW_UNSUPPORTED, "version.major is 2");
}

Test(dlpack, refusals) {
    const DLTensor good = {NULL, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){3}, NULL, 0};
    DLTensor bad = good;
    bad.device.device_type = kDLCUDA;
    REFUSED(lw_from_dlpack(&bad, &out, &error), LW_UNSUPPORTED, "device_type is 2");
    bad = good, bad.dtype.code = kDLComplex;
    REFUSED(lw_from_dlpack(&bad, &out, &error), LW_UNSUPPORTED, "complex");
    bad = good, bad.dtype.lanes = 4;
    REFUSED(lw_from_dlpack(&bad, &out, &error), LW_UNSUPPORTED, "lanes is 4");
    bad = good, bad.ndim = 9;
    REFUSED(lw_from_dlpack(&bad, &out, &error), LW_UNSUPPORTED, "ndim is 9");
    bad = good, bad.shape = NULL;
    REFUSED(lw_from_dlpack(&bad, &out, &error), LW_INVALID, "shape is NULL");
    bad = good, bad.strides = (int64_t[]){INT64_MIN};
    REFUSED(lw_from_dlpack(&bad, &out, &error), LW_INVALID, "2^48");

    int64_t shape[4], strides[4];
    lw_tensor tensor = laid_out(DENSE(LW_INT8, NULL, 1, 2, 3, 5), "NC4HW4", NULL);
    REFUSED(lw_to_dlpack(&tensor, &out, shape, strides, &error), LW_UNSUPPORTED, "tiled");
    tensor = lw_strided(LW_INT16, NULL, 1, SIZES(3), SIZES(3));
    REFUSED(lw_to_dlpack(&tensor, &out, shape, strides, &error), LW_UNSUPPORTED, "whole elements");
    tensor.storage.addr_space = LW_SPACE_PHYS;
    REFUSED(lw_to_dlpack(&tensor, &out, shape, strides, &error), LW_UNSUPPORTED, "physical");
    lw_set_scale(&tensor, 1, 0);
    REFUSED(lw_to_dlpack(&tensor, &out, shape, strides, &error), LW_UNSUPPORTED, "no quantization");
}
