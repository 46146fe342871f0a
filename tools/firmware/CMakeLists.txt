# The reference firmware. It links no C library, only the compiler's own helpers.
add_executable(firmware board.c main.c startup.c string.c)
file(STRINGS boards.txt board REGEX "^${CMAKE_SYSTEM_PROCESSOR} ")
string(REGEX MATCH "(0x[^ ]+) (0x[^ ]+) (0x[^ ]+)" addresses "${board}")
set(addresses --defsym=flash_start=${CMAKE_MATCH_1},--defsym=ram_start=${CMAKE_MATCH_2},--defsym=shared_memory=${CMAKE_MATCH_3})
if(board MATCHES mps2)
  target_compile_definitions(firmware PRIVATE WINDOW_BYTES=0x80000U)
endif()
set(script ${CMAKE_CURRENT_SOURCE_DIR}/board.ld)
target_compile_options(firmware PRIVATE -ffreestanding -ffunction-sections -fdata-sections)
target_link_libraries(firmware PRIVATE lanewise_static gcc)
target_link_options(firmware PRIVATE -nostdlib -Wl,${addresses} -T${script} -Wl,--gc-sections)
set_target_properties(firmware PROPERTIES SUFFIX .elf LINK_DEPENDS ${script}
                                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Never run. Its size is the flash that lw_execute and lw_query take, with all that they call.
add_executable(footprint string.c)
target_compile_options(footprint PRIVATE -ffreestanding -ffunction-sections)
target_link_libraries(footprint PRIVATE lanewise_static gcc)
target_link_options(footprint PRIVATE -nostdlib -Wl,--gc-sections,--entry=lw_execute,--require-defined=lw_query)
set_target_properties(footprint PROPERTIES SUFFIX .elf RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
