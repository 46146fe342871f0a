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
    #include "kernels/highway/vectors.h"
    int main() { return GetLane(dot_pairs(Zero(Words()), Zero(Words()))); }
  ]] LANEWISE_COMPILES_highway)
  set(built ${LANEWISE_COMPILES_highway})
endif()
add_feature_info("tier highway" built "needs ${highway_needs}")
if(NOT built)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
set_source_files_properties(${sources} PROPERTIES LANGUAGE C COMPILE_OPTIONS "${flags}")
lanewise_add_objects(lanewise_highway convert.c ${sources})
target_include_directories(lanewise_highway SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_compile_definitions(lanewise_internal INTERFACE LW_WITH_HIGHWAY)
