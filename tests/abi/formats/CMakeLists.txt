add_library(test_samples STATIC sample.c)
target_link_libraries(test_samples PUBLIC test_support)
target_compile_definitions(test_samples PRIVATE SAMPLES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

lanewise_add_criterion_test(formats stored.c hooks.c)
target_link_libraries(test_formats PRIVATE test_samples)
set_target_properties(test_formats PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(record_samples EXCLUDE_FROM_ALL record.c ${PROJECT_SOURCE_DIR}/tools/output/output.c)
target_link_libraries(record_samples PRIVATE test_samples)
