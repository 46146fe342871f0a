lanewise_add_criterion_test(limits allocation.c enormous.c far.c programs.c samples.c work.c)
target_link_options(test_limits PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)

# For the limits stage.
add_executable(whole_tensors EXCLUDE_FROM_ALL whole.c samples.c)
target_link_libraries(whole_tensors PRIVATE test_support)
add_library(scarce MODULE EXCLUDE_FROM_ALL scarce.c)
target_compile_definitions(scarce PRIVATE _GNU_SOURCE)
