# It takes minutes, so only `cmake --build build --target exhaustive` builds and runs it.
add_executable(check_exhaustively EXCLUDE_FROM_ALL main.c)
target_link_libraries(check_exhaustively PRIVATE test_support)
add_custom_target(exhaustive COMMAND check_exhaustively USES_TERMINAL)
