# The stage `onnxruntime` brings ONNX Runtime's headers, and builds this.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ONNXRUNTIME_INCLUDE_DIR)
  add_executable(check_onnxruntime_api EXCLUDE_FROM_ALL check_api.c)
  target_include_directories(check_onnxruntime_api PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(check_onnxruntime_api SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
endif()
