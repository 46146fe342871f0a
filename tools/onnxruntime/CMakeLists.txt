# The plugin execution provider. ONNX Runtime hands it a table of functions, which api.h declares.
find_package(Threads REQUIRED)
file(GLOB provider_sources CONFIGURE_DEPENDS *.c)
add_library(lanewise_onnxruntime MODULE ${provider_sources})
target_link_libraries(lanewise_onnxruntime PRIVATE lanewise Threads::Threads m)
target_compile_definitions(lanewise_onnxruntime PRIVATE _GNU_SOURCE)
# Their loops are left to the compiler to vectorize.
set_source_files_properties(block_steps.c float_images.c lookup.c match_tables.c resample.c softmax.c
                            PROPERTIES COMPILE_OPTIONS "-O3;-funroll-loops;-fno-trapping-math")
set_source_files_properties(attention.c elementwise.c formulas.c masks.c reductions.c
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math;-fno-math-errno")
# Shapes and descriptors are copied all the time, and GCC's `rep movs` takes longer to start than libc to finish.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  target_compile_options(lanewise_onnxruntime PRIVATE $<$<C_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)
endif()
set_target_properties(lanewise_onnxruntime PROPERTIES C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN
                                                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS lanewise_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
