# The C compiler's driver compiles the C++, so that the tier gets the same target and flags as the rest, and
# nothing that links Lanewise is handed to a C++ linker. Only Highway's headers are used.
include(CheckCSourceCompiles)
option(LANEWISE_HIGHWAY "Build the highway tier, if Highway and a C++ compiler are found" ON)
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h)

set(flags -xc++ -std=c++17 -fno-exceptions -fno-rtti -DHWY_COMPILE_ONLY_STATIC ${highway_flags})
unset(CMAKE_C_STANDARD)
set(built FALSE)
if(LANEWISE_HIGHWAY AND HIGHWAY_INCLUDE_DIR)
  if(NOT LANEWISE_COMPILES_highway)
    unset(LANEWISE_COMPILES_highway CACHE) # What was missing may have been installed since.
  endif()
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  list(JOIN flags " " CMAKE_REQUIRED_FLAGS)
  set(CMAKE_REQUIRED_INCLUDES ${PROJECT_SOURCE_DIR} ${HIGHWAY_INCLUDE_DIR})
  check_c_source_compiles([[
    #include <cstddef>
    #include <hwy/base.h>
    #include <hwy/detect_targets.h>
    static_assert(HWY_STATIC_TARGET != HWY_SCALAR && HWY_STATIC_TARGET != HWY_EMU128);
    #if __riscv
    static_assert(HWY_MAJOR * 100 + HWY_MINOR >= 104);
    #else
    #include "kernels/highway/vectors.h"
    auto squares(Vec<Words> pairs) { return dot_pairs(pairs, pairs); }
    #endif
  ]] LANEWISE_COMPILES_highway)
  set(built ${LANEWISE_COMPILES_highway})
endif()
add_feature_info("tier highway" built "needs ${highway_needs}")
if(NOT built)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
set_source_files_properties(${sources} PROPERTIES LANGUAGE C)
lanewise_compact_on_x86(attention.cc float.cc float_layer.cc transformer.cc)
lanewise_test_loops_once(convert_cast.cc depthwise.cc)
lanewise_add_objects(lanewise_highway_tables convert.c)
lanewise_add_objects(lanewise_highway ${sources})
target_compile_options(lanewise_highway PRIVATE ${flags} ${size_options})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL riscv64 AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  # Parsing Highway's RISC-V header takes ten times as long as compiling a kernel.
  list(TRANSFORM CMAKE_C_COMPILE_OPTIONS_CREATE_PCH REPLACE "^c-header$" "c++-header")
  target_precompile_headers(lanewise_highway PRIVATE vectors.h)
endif()
target_include_directories(lanewise_highway SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_compile_definitions(lanewise_internal INTERFACE LW_WITH_HIGHWAY)
