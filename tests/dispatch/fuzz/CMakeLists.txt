# Each file in targets/ is a libFuzzer program, fuzz_<name>. Only the stages that give clang the flags for
# them build them.
set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL TRUE)

file(GLOB common CONFIGURE_DEPENDS *.c)
list(FILTER common EXCLUDE REGEX "/shell\\.c$")
add_library(fuzz_common STATIC ${common})
target_compile_definitions(fuzz_common PUBLIC _GNU_SOURCE)
target_link_libraries(fuzz_common PUBLIC lanewise_static lanewise_internal)

file(GLOB_RECURSE cli CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/cli/*.c)
list(FILTER cli INCLUDE REGEX "/(csv|fail|input|npy|options|plan|plan_svg|progress|tensors)\\.c$")
add_library(fuzz_shell OBJECT shell.c ${cli} ${PROJECT_SOURCE_DIR}/tools/output/output.c
                              ${PROJECT_SOURCE_DIR}/tools/defaults/defaults.c)
target_link_libraries(fuzz_shell PUBLIC fuzz_common)
target_link_options(fuzz_shell INTERFACE LINKER:--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=exit,--wrap=open_input)

add_custom_target(fuzzers)
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
foreach(file ${targets})
  get_filename_component(name ${file} NAME_WE)
  add_executable(fuzz_${name} ${file})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_common $<$<IN_LIST:${name},csv$<SEMICOLON>npy>:fuzz_shell>)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_sources(fuzz_onnx PRIVATE ${PROJECT_SOURCE_DIR}/tools/onnxruntime/model_file.c)
