# It needs nothing of TVM's to build: the runtime that loads it provides the one function that it calls.
add_library(lanewise_tvm MODULE arguments.c module.c ../defaults/defaults.c)
target_link_libraries(lanewise_tvm PRIVATE lanewise)
set_target_properties(lanewise_tvm PROPERTIES C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(LANEWISE_INSTALL)
  install(TARGETS lanewise_tvm LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
