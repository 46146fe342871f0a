file(GLOB sources CONFIGURE_DEPENDS *.c)
lanewise_add_criterion_test(programs ${sources})
target_compile_definitions(test_programs PRIVATE SAMPLE_FILE="${CMAKE_CURRENT_SOURCE_DIR}/format1.lwp")
