/* DLPack. Its structs are restated here, so that the library builds without its header. */
#include <lanewise/describe.h>
#include <lanewise/interop.h>

#include "abi/tensor/descriptor.h"

typedef struct dl_plain {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_plain;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    dl_plain tensor;
} dl_versioned;

enum { DL_CPU = 1, DL_CUDA_HOST = 3, DL_ROCM_HOST = 11, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4 };
enum { DL_READ_ONLY = 1 };

static const struct {
    uint8_t dtype, code;
} codes[] = {
    {LW_INT8, DL_INT},   {LW_INT16, DL_INT},   {LW_INT32, DL_INT},   {LW_INT64, DL_INT},
    {LW_UINT8, DL_UINT}, {LW_UINT16, DL_UINT}, {LW_UINT32, DL_UINT}, {LW_BF16, DL_BFLOAT},
    {LW_FP16, DL_FLOAT}, {LW_FP32, DL_FLOAT},  {LW_FP64, DL_FLOAT},
};

enum { CODE_COUNT = sizeof codes / sizeof *codes };

static lw_status find_dtype(const dl_plain *given, uint32_t *dtype, const lw_report *report) {
    static const char kinds[][8] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    if (given->lanes != 1)
        return LW_CANNOT(report, "dtype.lanes is %u, but only scalar elements are supported", given->lanes);
    for (unsigned i = 0; i < CODE_COUNT; i++) {
        *dtype = codes[i].dtype;
        if (codes[i].code == given->code && lw_dtype_bytes(*dtype) * 8 == given->bits)
            return LW_OK;
    }
    return LW_CANNOT(report, "dtype has code %u (%s) and %u bits, which is no dtype of Lanewise", given->code,
                     given->code < sizeof kinds / sizeof *kinds ? kinds[given->code] : "other", given->bits);
}

static lw_status import(const void *source, lw_tensor *tensor, const lw_report *report) {
    dl_plain given;
    memcpy(&given, source, sizeof given);
    const int device = given.device_type;
    if (device != DL_CPU && device != DL_CUDA_HOST && device != DL_ROCM_HOST && device != DL_CUDA_MANAGED)
        return LW_CANNOT(report, "device.device_type is %d, whose memory the CPU cannot address", device);
    uint32_t dtype;
    LW_TRY(find_dtype(&given, &dtype, report));
    if (given.ndim < 0 || given.ndim > LW_MAX_RANK)
        return LW_FAIL(report, given.ndim < 0 ? LW_INVALID : LW_UNSUPPORTED,
                       "ndim is %d, but must be from 0 to 8", (int)given.ndim);
    if (given.ndim && !given.shape)
        return LW_REFUSE(report, "shape is NULL, but ndim is %d", (int)given.ndim);
    if (given.byte_offset > UINTPTR_MAX - (uintptr_t)given.data)
        return LW_REFUSE(report, "byte_offset is %llu, which passes the end of the address space",
                         (unsigned long long)given.byte_offset);

    const uint32_t rank = (uint32_t)given.ndim;
    int64_t strides[LW_MAX_RANK];
    for (unsigned axis = 0; given.strides && axis < rank; axis++)
        strides[axis] = lw_stride_in_bytes(given.strides[axis], dtype);
    lw_tensor made = given.strides ? lw_strided(dtype, given.data, rank, given.shape, strides)
                                   : lw_dense(dtype, given.data, rank, given.shape);
    if (given.data)
        made.storage.addr += given.byte_offset;
    return lw_deliver(&made, "tensor", tensor, report);
}

lw_status lw_from_dlpack(const void *dl_tensor, lw_tensor *tensor, lw_error *error) {
    const lw_report report = {error, "from_dlpack"};
    LW_REQUIRE(dl_tensor, &report);
    return import(dl_tensor, tensor, &report);
}

lw_status lw_from_dlpack_versioned(const void *managed, int for_writing, lw_tensor *tensor, lw_error *error) {
    const lw_report report = {error, "from_dlpack"};
    LW_REQUIRE(managed, &report);
    dl_versioned given;
    memcpy(&given.major, managed, sizeof given.major); /* Another version may be shorter. */
    if (given.major != 1)
        return LW_CANNOT(&report, "version.major is %u, but this release knows only 1",
                         (unsigned)given.major);
    memcpy(&given, managed, sizeof given);
    if (for_writing && (given.flags & DL_READ_ONLY))
        return LW_REFUSE(&report, "flags marks the tensor read-only, but it is wanted for writing");
    return import(&given.tensor, tensor, &report);
}

static lw_status open_for_dlpack(lw_view *view, const lw_tensor *tensor, const lw_report *report) {
    LW_TRY(lw_open_for_export(view, tensor, "DLPack", report));
    if (view->kind == LW_TILED)
        return LW_CANNOT(report, "tensor.physical_kind is 1 (tiled), but DLPack has only strides");
    if (view->storage.addr_space != LW_SPACE_BUS)
        return LW_CANNOT(report, "tensor.storage.addr_space is 1 (physical), but DLPack needs a pointer");
    LW_TRY(lw_check_strides(view, LW_WHOLE_STRIDES, "DLPack", report));
    const lw_bus plain = {0};
    return view->storage.addr ? lw_view_bind_data(view, &plain, report) : LW_OK;
}

lw_status lw_to_dlpack(const lw_tensor *tensor, void *dl_tensor, int64_t *shape, int64_t *strides,
                       lw_error *error) {
    const lw_report report = {error, "to_dlpack"};
    lw_view view;
    LW_TRY(open_for_dlpack(&view, tensor, &report));
    LW_REQUIRE(dl_tensor, &report);
    LW_REQUIRE(shape, &report);
    LW_REQUIRE(strides, &report);
    /* The offset goes into the pointer, since some consumers ignore byte_offset. */
    dl_plain made = {view.data, DL_CPU, 0, (int32_t)view.rank, 0, 8 * view.type->bytes, 1, shape, strides, 0};
    for (unsigned i = 0; i < CODE_COUNT; i++)
        if (codes[i].dtype == view.dtype)
            made.code = codes[i].code;
    memcpy(shape, view.sizes, view.rank * sizeof *shape);
    lw_plain_strides(&view, view.type->bytes, strides);
    memcpy(dl_tensor, &made, sizeof made);
    return LW_OK;
}
