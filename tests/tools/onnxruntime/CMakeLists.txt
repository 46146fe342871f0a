# The stages `onnxruntime` and `reproducible` bring ONNX Runtime's headers, and build these.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ONNXRUNTIME_INCLUDE_DIR)
  include_directories(SYSTEM ${ONNXRUNTIME_INCLUDE_DIR})
  add_executable(check_onnxruntime_api EXCLUDE_FROM_ALL check_api.c)
  target_include_directories(check_onnxruntime_api PRIVATE ${PROJECT_SOURCE_DIR})
  add_executable(run_model EXCLUDE_FROM_ALL run_model.c)
  target_link_libraries(run_model PRIVATE ${CMAKE_DL_LIBS})
endif()
