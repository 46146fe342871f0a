#include "ort.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const OrtApi *ort;

enum { MESSAGE_BYTES = 1024 };

__attribute__((format(printf, 2, 0))) static void compose(char *message, const char *format,
                                                          va_list arguments) {
    const int start = snprintf(message, MESSAGE_BYTES, "Lanewise: ");
    (void)vsnprintf(message + start, (size_t)(MESSAGE_BYTES - start), format, arguments);
}

OrtStatus *ep_fail(OrtErrorCode code, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    compose(message, format, arguments);
    va_end(arguments);
    return ort->CreateStatus(code, message);
}

bool ep_is_logging(const OrtLogger *logger) {
    OrtLoggingLevel level = ORT_LOGGING_LEVEL_FATAL;
    return ep_succeeds(ort->Logger_GetLoggingSeverityLevel(logger, &level)) &&
           level <= ORT_LOGGING_LEVEL_INFO;
}

void ep_log(const OrtLogger *logger, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    compose(message, format, arguments);
    va_end(arguments);
    ep_succeeds(ort->Logger_LogMessage(logger, ORT_LOGGING_LEVEL_INFO, message, "lanewise", 0, "plan"));
}

OrtStatus *ep_no_memory(void) {
    return ep_fail(ORT_FAIL, "out of memory");
}

bool ep_succeeds(OrtStatus *status) {
    if (status)
        ort->ReleaseStatus(status);
    return !status;
}

bool ep_same_shape(const ep_shape *a, const ep_shape *b) {
    return a->rank == b->rank && memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes) == 0;
}

static const ONNXTensorElementDataType onnx_types[] = {
    [LW_FP32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,    [LW_FP16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
    [LW_BF16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, [LW_UINT8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
    [LW_INT8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,     [LW_INT32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
    [LW_INT64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,   [EP_BOOL] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL,
};

ONNXTensorElementDataType ep_onnx_type(uint32_t dtype) {
    return onnx_types[dtype];
}

static uint32_t dtype_of(ONNXTensorElementDataType type) {
    for (uint32_t dtype = 0; dtype < sizeof onnx_types / sizeof *onnx_types; dtype++)
        if (onnx_types[dtype] == type)
            return dtype;
    return LW_ABSENT;
}

OrtStatus *ep_read_type(const OrtTensorTypeAndShapeInfo *info, uint32_t *dtype, ep_shape *shape) {
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    size_t rank = 0;
    EP_TRY(ort->GetTensorElementType(info, &type));
    EP_TRY(ort->GetDimensionsCount(info, &rank));
    *dtype = rank <= EP_MAX_RANK ? dtype_of(type) : LW_ABSENT;
    *shape = (ep_shape){.rank = NONE};
    if (rank > EP_MAX_RANK || !ort->TensorTypeAndShape_HasShape(info))
        return NULL;
    shape->rank = (int)rank;
    return ort->GetDimensions(info, shape->sizes, rank);
}
