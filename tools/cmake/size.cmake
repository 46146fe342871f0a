# What keeps a release build of the shared library under 1 MiB.
include(CheckLinkerFlag)
include(CheckSymbolExists)

# Unwind tables would take 50 KB, and no exception may pass through the library. A profiler that wants callers
# needs another build type, such as RelWithDebInfo.
set(without_unwind_tables $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>)
target_compile_options(lanewise_core PRIVATE ${without_unwind_tables})

# Outside the kernels, only loops gain from alignment.
target_compile_options(lanewise_core PRIVATE
                       "$<$<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>:-falign-functions=1;-falign-jumps=1>")

# These sources run once for a model or a buffer, not for every call or element.
set(cold_sources ${core_sources})
list(FILTER cold_sources INCLUDE REGEX "/abi/(describe|interop|formats/program)/|/abi/formats/mailbox|/dispatch/program/(builder|arena|schedule)/")
list(FILTER cold_sources EXCLUDE REGEX "/(describe|dlpack|sparse|format|bytes|skyline|search|schedule/run)\\.c$")
# These run once for a block of work, which takes microseconds.
foreach(name layer/floats/depthwise layer/floats/epilogue preproc/check preproc/plan)
  list(APPEND cold_sources ${PROJECT_SOURCE_DIR}/dispatch/${name}.c)
endforeach()
if(NOT LANEWISE_COVERAGE)
  set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endif()

# For a tier's float kernels on x86, where they spend their time in calls that stand in for a fused multiply-add.
function(lanewise_compact_on_x86)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
  endif()
endfunction()

if(TARGET lanewise AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(lanewise PRIVATE LINKER:--gc-sections)
  # Packed relocations need glibc 2.36 at run time, which a wheel must not ask for.
  check_symbol_exists(DT_RELR elf.h LANEWISE_LIBC_HAS_RELR)
  check_symbol_exists(__GLIBC__ features.h LANEWISE_LIBC_IS_GLIBC)
  check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs LANEWISE_LINKER_HAS_RELR)
  if(LANEWISE_LIBC_HAS_RELR AND LANEWISE_LIBC_IS_GLIBC AND LANEWISE_LINKER_HAS_RELR AND NOT SKBUILD)
    target_link_options(lanewise PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endif()
