/* The parts of ONNX Runtime's C API that the provider uses, as tables. That API only grows at its ends, so
 * these hold for every later release. api.h makes declarations of them, and
 * tests/tools/onnxruntime/check_api.c compares them with ONNX Runtime's own headers. */
#ifndef LANEWISE_ONNXRUNTIME_API_TABLES_H
#define LANEWISE_ONNXRUNTIME_API_TABLES_H

/* The oldest version of the API that has all of this. */
enum { EP_API_VERSION = 24 };

/* Structures of functions that the provider calls. A row is the slot, the result, the name and the
 * parameters. */
#define EP_OrtApi(X)                                                                                         \
    X(0, OrtStatus *, CreateStatus, OrtErrorCode, const char *)                                              \
    X(2, const char *, GetErrorMessage, const OrtStatus *)                                                   \
    X(3, OrtStatus *, CreateEnv, OrtLoggingLevel, const char *, OrtEnv **)                                   \
    X(8, OrtStatus *, CreateSessionFromArray, const OrtEnv *, const void *, size_t,                          \
      const OrtSessionOptions *, OrtSession **)                                                              \
    X(9, OrtStatus *, Run, OrtSession *, const OrtRunOptions *, const char *const *,                         \
      const OrtValue *const *, size_t, const char *const *, size_t, OrtValue **)                             \
    X(10, OrtStatus *, CreateSessionOptions, OrtSessionOptions **)                                           \
    X(12, OrtStatus *, CloneSessionOptions, const OrtSessionOptions *, OrtSessionOptions **)                 \
    X(24, OrtStatus *, SetIntraOpNumThreads, OrtSessionOptions *, int)                                       \
    X(39, OrtStatus *, CreateRunOptions, OrtRunOptions **)                                                   \
    X(46, OrtStatus *, RunOptionsSetTerminate, OrtRunOptions *)                                              \
    X(47, OrtStatus *, RunOptionsUnsetTerminate, OrtRunOptions *)                                            \
    X(49, OrtStatus *, CreateTensorWithDataAsOrtValue, const OrtMemoryInfo *, void *, size_t,                \
      const int64_t *, size_t, ONNXTensorElementDataType, OrtValue **)                                       \
    X(51, OrtStatus *, GetTensorMutableData, OrtValue *, void **)                                            \
    X(55, OrtStatus *, CastTypeInfoToTensorInfo, const OrtTypeInfo *, const OrtTensorTypeAndShapeInfo **)    \
    X(56, OrtStatus *, GetOnnxTypeFromTypeInfo, const OrtTypeInfo *, ONNXType *)                             \
    X(60, OrtStatus *, GetTensorElementType, const OrtTensorTypeAndShapeInfo *, ONNXTensorElementDataType *) \
    X(61, OrtStatus *, GetDimensionsCount, const OrtTensorTypeAndShapeInfo *, size_t *)                      \
    X(62, OrtStatus *, GetDimensions, const OrtTensorTypeAndShapeInfo *, int64_t *, size_t)                  \
    X(69, OrtStatus *, CreateCpuMemoryInfo, OrtAllocatorType, OrtMemType, OrtMemoryInfo **)                  \
    X(75, OrtStatus *, AllocatorAlloc, OrtAllocator *, size_t, void **)                                      \
    X(90, OrtStatus *, KernelContext_GetInput, const OrtKernelContext *, size_t, const OrtValue **)          \
    X(91, OrtStatus *, KernelContext_GetOutput, OrtKernelContext *, size_t, const int64_t *, size_t,         \
      OrtValue **)                                                                                           \
    X(92, void, ReleaseEnv, OrtEnv *)                                                                        \
    X(93, void, ReleaseStatus, OrtStatus *)                                                                  \
    X(94, void, ReleaseMemoryInfo, OrtMemoryInfo *)                                                          \
    X(95, void, ReleaseSession, OrtSession *)                                                                \
    X(96, void, ReleaseValue, OrtValue *)                                                                    \
    X(97, void, ReleaseRunOptions, OrtRunOptions *)                                                          \
    X(100, void, ReleaseSessionOptions, OrtSessionOptions *)                                                 \
    X(130, OrtStatus *, AddSessionConfigEntry, OrtSessionOptions *, const char *, const char *)              \
    X(132, void, ReleaseAllocator, OrtAllocator *)                                                           \
    X(150, OrtStatus *, AddInitializer, OrtSessionOptions *, const char *, const OrtValue *)                 \
    X(210, OrtStatus *, AddExternalInitializers, OrtSessionOptions *, const char *const *,                   \
      const OrtValue *const *, size_t)                                                                       \
    X(233, OrtStatus *, KernelInfo_GetOutputName, const OrtKernelInfo *, size_t, char *, size_t *)           \
    X(237, OrtStatus *, HasSessionConfigEntry, const OrtSessionOptions *, const char *, int *)               \
    X(238, OrtStatus *, GetSessionConfigEntry, const OrtSessionOptions *, const char *, char *, size_t *)    \
    X(246, OrtStatus *, KernelContext_GetLogger, const OrtKernelContext *, const OrtLogger **)               \
    X(247, OrtStatus *, Logger_LogMessage, const OrtLogger *, OrtLoggingLevel, const char *, const char *,   \
      int, const char *)                                                                                     \
    X(248, OrtStatus *, Logger_GetLoggingSeverityLevel, const OrtLogger *, OrtLoggingLevel *)                \
    X(253, OrtStatus *, KernelContext_GetAllocator, const OrtKernelContext *, const OrtMemoryInfo *,         \
      OrtAllocator **)                                                                                       \
    X(272, OrtStatus *, ReadOpAttr, const OrtOpAttr *, OrtOpAttrType, void *, size_t, size_t *)              \
    X(274, OrtStatus *, KernelContext_ParallelFor, const OrtKernelContext *, void (*)(void *, size_t),       \
      size_t, size_t, void *)                                                                                \
    X(289, OrtStatus *, GetValueInfoName, const OrtValueInfo *, const char **)                               \
    X(290, OrtStatus *, GetValueInfoTypeInfo, const OrtValueInfo *, const OrtTypeInfo **)                    \
    X(307, OrtHardwareDeviceType, HardwareDevice_Type, const OrtHardwareDevice *)                            \
    X(317, const OrtEpApi *, GetEpApi, void)                                                                 \
    X(318, OrtStatus *, GetTensorSizeInBytes, const OrtValue *, size_t *)                                    \
    X(326, OrtStatus *, ValueInfo_GetInitializerValue, const OrtValueInfo *, const OrtValue **)              \
    X(327, OrtStatus *, ValueInfo_GetExternalInitializerInfo, const OrtValueInfo *,                          \
      OrtExternalInitializerInfo **)                                                                         \
    X(331, OrtStatus *, ValueInfo_IsConstantInitializer, const OrtValueInfo *, bool *)                       \
    X(334, OrtStatus *, Graph_GetModelPath, const OrtGraph *, const char **)                                 \
    X(340, OrtStatus *, Graph_GetNumOutputs, const OrtGraph *, size_t *)                                     \
    X(341, OrtStatus *, Graph_GetOutputs, const OrtGraph *, const OrtValueInfo **, size_t)                   \
    X(344, OrtStatus *, Graph_GetNumNodes, const OrtGraph *, size_t *)                                       \
    X(345, OrtStatus *, Graph_GetNodes, const OrtGraph *, const OrtNode **, size_t)                          \
    X(346, OrtStatus *, Graph_GetParentNode, const OrtGraph *, const OrtNode **)                             \
    X(349, OrtStatus *, Node_GetName, const OrtNode *, const char **)                                        \
    X(350, OrtStatus *, Node_GetOperatorType, const OrtNode *, const char **)                                \
    X(351, OrtStatus *, Node_GetDomain, const OrtNode *, const char **)                                      \
    X(352, OrtStatus *, Node_GetSinceVersion, const OrtNode *, int *)                                        \
    X(353, OrtStatus *, Node_GetNumInputs, const OrtNode *, size_t *)                                        \
    X(354, OrtStatus *, Node_GetInputs, const OrtNode *, const OrtValueInfo **, size_t)                      \
    X(355, OrtStatus *, Node_GetNumOutputs, const OrtNode *, size_t *)                                       \
    X(356, OrtStatus *, Node_GetOutputs, const OrtNode *, const OrtValueInfo **, size_t)                     \
    X(357, OrtStatus *, Node_GetNumImplicitInputs, const OrtNode *, size_t *)                                \
    X(358, OrtStatus *, Node_GetImplicitInputs, const OrtNode *, const OrtValueInfo **, size_t)              \
    X(359, OrtStatus *, Node_GetNumAttributes, const OrtNode *, size_t *)                                    \
    X(360, OrtStatus *, Node_GetAttributes, const OrtNode *, const OrtOpAttr **, size_t)                     \
    X(361, OrtStatus *, Node_GetAttributeByName, const OrtNode *, const char *, const OrtOpAttr **)          \
    X(362, OrtStatus *, OpAttr_GetTensorAttributeAsOrtValue, const OrtOpAttr *, OrtValue **)                 \
    X(363, OrtStatus *, OpAttr_GetType, const OrtOpAttr *, OrtOpAttrType *)                                  \
    X(364, OrtStatus *, OpAttr_GetName, const OrtOpAttr *, const char **)                                    \
    X(368, OrtStatus *, Node_GetEpName, const OrtNode *, const char **)                                      \
    X(369, void, ReleaseExternalInitializerInfo, OrtExternalInitializerInfo *)                               \
    X(378, OrtStatus *, GetTensorData, const OrtValue *, const void **)                                      \
    X(390, bool, TensorTypeAndShape_HasShape, const OrtTensorTypeAndShapeInfo *)                             \
    X(414, OrtStatus *, GetTensorElementTypeAndShapeDataReference, const OrtValue *,                         \
      ONNXTensorElementDataType *, const int64_t **, size_t *)

#define EP_OrtEpApi(X)                                                                                       \
    X(0, OrtStatus *, CreateEpDevice, OrtEpFactory *, const OrtHardwareDevice *, const OrtKeyValuePairs *,   \
      const OrtKeyValuePairs *, OrtEpDevice **)                                                              \
    X(2, OrtStatus *, EpGraphSupportInfo_AddNodesToFuse, OrtEpGraphSupportInfo *, const OrtNode *const *,    \
      size_t, const OrtNodeFusionOptions *)                                                                  \
    X(3, OrtStatus *, EpGraphSupportInfo_AddSingleNode, OrtEpGraphSupportInfo *, const OrtNode *)            \
    X(18, OrtStatus *, CreateKernelRegistry, OrtKernelRegistry **)                                           \
    X(19, void, ReleaseKernelRegistry, OrtKernelRegistry *)                                                  \
    X(20, OrtStatus *, KernelRegistry_AddKernel, OrtKernelRegistry *, const OrtKernelDef *,                  \
      OrtStatus *(*)(void *, const OrtKernelInfo *, OrtKernelImpl **), void *)                               \
    X(21, OrtStatus *, CreateKernelDefBuilder, OrtKernelDefBuilder **)                                       \
    X(22, void, ReleaseKernelDefBuilder, OrtKernelDefBuilder *)                                              \
    X(23, OrtStatus *, KernelDefBuilder_SetOperatorType, OrtKernelDefBuilder *, const char *)                \
    X(24, OrtStatus *, KernelDefBuilder_SetDomain, OrtKernelDefBuilder *, const char *)                      \
    X(25, OrtStatus *, KernelDefBuilder_SetSinceVersion, OrtKernelDefBuilder *, int, int)                    \
    X(26, OrtStatus *, KernelDefBuilder_SetExecutionProvider, OrtKernelDefBuilder *, const char *)           \
    X(32, OrtStatus *, KernelDefBuilder_Build, OrtKernelDefBuilder *, OrtKernelDef **)                       \
    X(33, void, ReleaseKernelDef, OrtKernelDef *)

#define EP_OrtApiBase(X)                                                                                     \
    X(0, const OrtApi *, GetApi, uint32_t)                                                                   \
    X(1, const char *, GetVersionString, void)

#define EP_OrtAllocator(X) X(2, void, Free, OrtAllocator *, void *)

#define EP_CALLED(X) X(OrtApi) X(OrtEpApi) X(OrtApiBase) X(OrtAllocator)

/* Structures that the provider fills in. Each has its version, then functions in slots 1 to the last. */
#define EP_OrtEp(X, UNUSED)                                                                                  \
    X(1, const char *, GetName, const OrtEp *)                                                               \
    X(2, OrtStatus *, GetCapability, OrtEp *, const OrtGraph *, OrtEpGraphSupportInfo *)                     \
    X(3, OrtStatus *, Compile, OrtEp *, const OrtGraph **, const OrtNode **, size_t, OrtNodeComputeInfo **,  \
      OrtNode **)                                                                                            \
    X(4, void, ReleaseNodeComputeInfos, OrtEp *, OrtNodeComputeInfo **, size_t)                              \
    UNUSED(5, 7)                                                                                             \
    X(8, OrtStatus *, OnRunStart, OrtEp *, const OrtRunOptions *)                                            \
    X(9, OrtStatus *, OnRunEnd, OrtEp *, const OrtRunOptions *, bool)                                        \
    UNUSED(10, 12)                                                                                           \
    X(13, OrtStatus *, GetKernelRegistry, OrtEp *, const OrtKernelRegistry **)                               \
    UNUSED(14, 14)

#define EP_OrtEpFactory(X, UNUSED)                                                                           \
    X(1, const char *, GetName, const OrtEpFactory *)                                                        \
    X(2, const char *, GetVendor, const OrtEpFactory *)                                                      \
    X(3, OrtStatus *, GetSupportedDevices, OrtEpFactory *, const OrtHardwareDevice *const *, size_t,         \
      OrtEpDevice **, size_t, size_t *)                                                                      \
    X(4, OrtStatus *, CreateEp, OrtEpFactory *, const OrtHardwareDevice *const *,                            \
      const OrtKeyValuePairs *const *, size_t, const OrtSessionOptions *, const OrtLogger *, OrtEp **)       \
    X(5, void, ReleaseEp, OrtEpFactory *, OrtEp *)                                                           \
    X(6, uint32_t, GetVendorId, const OrtEpFactory *)                                                        \
    X(7, const char *, GetVersion, const OrtEpFactory *)                                                     \
    UNUSED(8, 10)                                                                                            \
    X(11, OrtStatus *, CreateDataTransfer, OrtEpFactory *, OrtDataTransferImpl **)                           \
    X(12, bool, IsStreamAware, const OrtEpFactory *)                                                         \
    UNUSED(13, 17)

#define EP_OrtNodeComputeInfo(X, UNUSED)                                                                     \
    X(1, OrtStatus *, CreateState, OrtNodeComputeInfo *, OrtNodeComputeContext *, void **)                   \
    X(2, OrtStatus *, Compute, OrtNodeComputeInfo *, void *, OrtKernelContext *)                             \
    X(3, void, ReleaseState, OrtNodeComputeInfo *, void *)

#define EP_FILLED(X) X(OrtEp) X(OrtEpFactory) X(OrtNodeComputeInfo)

/* Structures with other fields than a version and functions. A row is the type and the name. */
#define EP_OrtKernelImpl(X)                                                                                  \
    X(uint32_t, ort_version_supported)                                                                       \
    X(uint32_t, flags)                                                                                       \
    X(__typeof__(OrtStatus * (*)(OrtKernelImpl *, OrtKernelContext *)), Compute)                             \
    X(__typeof__(void (*)(OrtKernelImpl *)), Release)                                                        \
    X(__typeof__(OrtStatus * (*)(OrtKernelImpl *, const OrtValue *, int, OrtAllocator *,                     \
                                 OrtSharedPrePackedWeightCache *, bool *)),                                  \
      PrePackWeight)                                                                                         \
    X(__typeof__(OrtStatus * (*)(OrtKernelImpl *, const void *const *, const size_t *, size_t, int)),        \
      SetSharedPrePackedWeight)

#define EP_OrtNodeFusionOptions(X) X(uint32_t, ort_version_supported) X(bool, drop_constant_initializers)

#define EP_RECORDS(X) X(OrtKernelImpl) X(OrtNodeFusionOptions)

/* clang-format off */
/* Enumerations, with the values that the provider names. */
#define EP_OrtErrorCode(X) \
    X(ORT_FAIL, 1) X(ORT_INVALID_ARGUMENT, 2) X(ORT_NOT_IMPLEMENTED, 9) X(ORT_EP_FAIL, 11)
#define EP_OrtLoggingLevel(X) X(ORT_LOGGING_LEVEL_INFO, 1) X(ORT_LOGGING_LEVEL_FATAL, 4)
#define EP_OrtAllocatorType(X) X(OrtArenaAllocator, 1)
#define EP_OrtMemType(X) X(OrtMemTypeDefault, 0)
#define EP_OrtHardwareDeviceType(X) X(OrtHardwareDeviceType_CPU, 0)
#define EP_ONNXType(X) X(ONNX_TYPE_UNKNOWN, 0) X(ONNX_TYPE_TENSOR, 1)

#define EP_OrtOpAttrType(X) \
    X(ORT_OP_ATTR_INT, 1) X(ORT_OP_ATTR_INTS, 2) X(ORT_OP_ATTR_FLOAT, 3) X(ORT_OP_ATTR_FLOATS, 4) \
    X(ORT_OP_ATTR_STRING, 5) X(ORT_OP_ATTR_STRINGS, 6)

#define EP_ONNXTensorElementDataType(X) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED, 0) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, 1) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, 2) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, 3) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, 6) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, 7) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, 10) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, 9) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, 16) \
    X(ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4, 21) X(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4, 22)

#define EP_ENUMERATIONS(X) \
    X(OrtErrorCode) X(OrtLoggingLevel) X(OrtAllocatorType) X(OrtMemType) X(OrtHardwareDeviceType) \
    X(ONNXType) X(OrtOpAttrType) X(ONNXTensorElementDataType)

/* Structures that are known only by pointer. */
#define EP_OPAQUE(X) \
    X(OrtDataTransferImpl) X(OrtEnv) X(OrtEpDevice) X(OrtEpGraphSupportInfo) X(OrtGraph) \
    X(OrtExternalInitializerInfo) X(OrtKernelDef) X(OrtKernelDefBuilder) X(OrtKernelInfo) \
    X(OrtKernelRegistry) X(OrtSharedPrePackedWeightCache) \
    X(OrtHardwareDevice) X(OrtKernelContext) X(OrtKeyValuePairs) X(OrtLogger) X(OrtMemoryInfo) X(OrtNode) \
    X(OrtNodeComputeContext) X(OrtOpAttr) X(OrtRunOptions) X(OrtSession) X(OrtSessionOptions) X(OrtStatus) \
    X(OrtTensorTypeAndShapeInfo) X(OrtTypeInfo) X(OrtValue) X(OrtValueInfo)
/* clang-format on */

#endif
