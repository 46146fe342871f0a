# What keeps a release build of the shared library under 1 MiB.
include(CheckLinkerFlag)
include(CheckSymbolExists)

# Compiles sources for size. They call no function of the user's, so nothing unwinds through their frames.
function(lanewise_compile_for_size)
  if(NOT LANEWISE_COVERAGE AND NOT LANEWISE_FREESTANDING)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS
                 $<$<CONFIG:Release>:-Os> $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>)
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
