# The static library gives only the public headers, and the program then runs wherever it is installed.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(lanewise_cli ${cli_sources})
target_link_libraries(lanewise_cli PRIVATE lanewise_static)
target_compile_definitions(lanewise_cli PRIVATE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
set_target_properties(lanewise_cli PROPERTIES OUTPUT_NAME lanewise
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS lanewise_cli)
