# The extension lies beside the library, both in a build folder and in the wheel. It needs no header of
# Python's, and one build serves CPython 3.10 and later.
find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(lanewise_python MODULE ${sources} ../defaults/defaults.c)
target_link_libraries(lanewise_python PRIVATE lanewise Threads::Threads)
target_compile_definitions(lanewise_python PRIVATE _XOPEN_SOURCE=700)
target_compile_options(lanewise_python PRIVATE -fno-strict-aliasing)
set_target_properties(lanewise_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NOT SKBUILD)
  return()
endif()
if(NOT SKBUILD_SABI_COMPONENT)
  message(FATAL_ERROR "The Python package needs the stable ABI: CPython 3.10 or later, built with the GIL")
endif()

set(files "\"$<TARGET_SONAME_FILE:lanewise>\"")
foreach(target lanewise_python lanewise_cli lanewise_tvm lanewise_onnxruntime)
  if(TARGET ${target})
    string(APPEND files " \"$<TARGET_FILE:${target}>\"")
  endif()
endforeach()
if(TARGET lanewise_highway)
  string(APPEND files " --headers \"${HIGHWAY_INCLUDE_DIR}/hwy/highway.h\"")
endif()
install(CODE "execute_process(COMMAND \"${Python_EXECUTABLE}\" \"${CMAKE_CURRENT_SOURCE_DIR}/bundle.py\"
                              \"\${CMAKE_INSTALL_PREFIX}/lanewise\" ${files} COMMAND_ERROR_IS_FATAL ANY)"
        COMPONENT python)
install(FILES _lanewise_command.py DESTINATION . COMPONENT python)
