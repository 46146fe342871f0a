cmake_minimum_required(VERSION 3.18)

file(STRINGS abi/include/lanewise/base.h version_lines REGEX "define LW_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)
project(lanewise VERSION ${version} LANGUAGES C DESCRIPTION "SIMD kernels with the same bits on every CPU")

include(GNUInstallDirs)
include(FeatureSummary)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(LANEWISE_TOOLS "Build the lanewise command" ${top_level})
option(LANEWISE_TESTS "Build the tests, if Criterion is found" ${top_level})
option(LANEWISE_BENCH "Build the benchmarks, if Google Benchmark is found" ${top_level})
option(LANEWISE_WERROR "Treat warnings as errors" OFF)

if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# The kernels unroll what they need; -O3 only makes the library larger.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off $<$<BOOL:${LANEWISE_WERROR}>:-Werror>)

set(public_headers ${PROJECT_SOURCE_DIR}/abi/include)

# Everything that the library's own sources are compiled with. Tests of internals link it too.
add_library(lanewise_internal INTERFACE)
target_include_directories(lanewise_internal INTERFACE ${PROJECT_SOURCE_DIR} ${public_headers})

# Compiles sources into both libraries.
function(lanewise_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE lanewise_internal)
  target_compile_options(${name} PRIVATE -fno-math-errno -fno-strict-aliasing -ffunction-sections -fdata-sections)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_sources(lanewise PRIVATE $<TARGET_OBJECTS:${name}>)
  target_sources(lanewise_static PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_library(lanewise SHARED)
add_library(lanewise_static STATIC)
add_library(lanewise::lanewise ALIAS lanewise)
set_target_properties(lanewise PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(lanewise_static PROPERTIES OUTPUT_NAME lanewise)
foreach(library lanewise lanewise_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${public_headers}>)
endforeach()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS abi/*.c dispatch/*.c)
lanewise_add_objects(lanewise_core ${core_sources})
add_subdirectory(kernels)

install(TARGETS lanewise lanewise_static)
install(DIRECTORY ${public_headers}/lanewise TYPE INCLUDE PATTERN pthreadpool.h EXCLUDE)

# The ready parallel-for is a header alone, so the libraries never link pthreadpool.
find_path(PTHREADPOOL_INCLUDE_DIR pthreadpool.h)
find_library(PTHREADPOOL_LIBRARY pthreadpool)
set(with_pthreadpool FALSE)
if(PTHREADPOOL_INCLUDE_DIR AND PTHREADPOOL_LIBRARY)
  set(with_pthreadpool TRUE)
  add_library(lanewise_pthreadpool INTERFACE)
  add_library(lanewise::pthreadpool ALIAS lanewise_pthreadpool)
  target_include_directories(lanewise_pthreadpool SYSTEM INTERFACE ${PTHREADPOOL_INCLUDE_DIR})
  target_link_libraries(lanewise_pthreadpool INTERFACE ${PTHREADPOOL_LIBRARY})
  install(FILES ${public_headers}/lanewise/pthreadpool.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lanewise)
endif()
add_feature_info("ready parallel-for" with_pthreadpool "needs pthreadpool (libpthreadpool-dev)")

if(LANEWISE_TOOLS)
  add_subdirectory(tools)
endif()
if(LANEWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LANEWISE_BENCH)
  add_subdirectory(bench)
endif()

if(top_level)
  feature_summary(WHAT ENABLED_FEATURES DESCRIPTION "Built:")
  feature_summary(WHAT DISABLED_FEATURES DESCRIPTION "Left out:" QUIET_ON_EMPTY)
endif()
