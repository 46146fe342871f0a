# A plain main, since Criterion does not work under ThreadSanitizer.
add_executable(concurrency concurrency.c)
target_link_libraries(concurrency PRIVATE test_support)
add_test(NAME threads COMMAND concurrency)
add_dependencies(tests concurrency)
