/* The part of TVM-FFI's C ABI, version 0.1, that the module uses. It is restated so that the module builds
 * without TVM. The runtime that loads the module provides the function. */
#ifndef LANEWISE_TVM_FFI_H
#define LANEWISE_TVM_FFI_H

#include <stddef.h>
#include <stdint.h>

/* TVMFFITypeIndex */
enum {
    FFI_NONE = 0,
    FFI_INT = 1,
    FFI_FLOAT = 3,
    FFI_DLTENSOR_POINTER = 7,
    FFI_SHAPE = 69,
    FFI_TENSOR = 70,
    FFI_ARRAY = 71
};

/* TVMFFIAny */
typedef struct ffi_any {
    int32_t type;
    uint32_t padding;
    union {
        int64_t integer;
        double real;
        const void *pointer;
    };
} ffi_any;

/* An object's contents follow its TVMFFIObject header: a DLTensor, or one of these cells. */
enum { FFI_HEADER_BYTES = 24 };

typedef struct ffi_span { /* TVMFFIShapeCell */
    const void *data;
    size_t count;
} ffi_span;

typedef struct ffi_sequence { /* How TVMFFISeqCell starts. */
    const ffi_any *items;
    int64_t count;
} ffi_sequence;

void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *message);

#endif
