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

# A wheel holds no links, so the library's one file has its soname. An RPATH outranks LD_LIBRARY_PATH.
set_target_properties(lanewise PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
foreach(target lanewise lanewise_python lanewise_cli lanewise_tvm lanewise_onnxruntime)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
    set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
    install(TARGETS ${target} RUNTIME DESTINATION lanewise COMPONENT python
                              LIBRARY DESTINATION lanewise COMPONENT python NAMELINK_SKIP)
  endif()
endforeach()
install(FILES _lanewise_command.py DESTINATION . COMPONENT python)
