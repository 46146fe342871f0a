include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  find_package(benchmark QUIET)
endif()
set(possible FALSE)
if(benchmark_FOUND AND TARGET lanewise::pthreadpool)
  set(possible TRUE)
endif()
add_feature_info(benchmarks possible "need a C++ compiler, Google Benchmark and pthreadpool")
if(NOT possible)
  return()
endif()

# A shared library, so that the Python program that brings the peers can run the same harness.
# Suites register themselves: a new one is a new file here.
file(GLOB sources CONFIGURE_DEPENDS *.c harness/*.c harness/*.cc transformers/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(lanewise_bench SHARED ${sources} ../tools/output/output.c ../tools/cli/io/csv.c ../tools/cli/io/input.c)
target_include_directories(lanewise_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(lanewise_bench PRIVATE _GNU_SOURCE BENCH_SHAPES="${CMAKE_CURRENT_SOURCE_DIR}/shapes"
                                                  BENCH_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
target_compile_features(lanewise_bench PRIVATE cxx_std_17)
target_link_libraries(lanewise_bench PUBLIC lanewise PRIVATE lanewise::pthreadpool benchmark::benchmark m)

add_executable(lanewise-bench harness/main.c)
target_link_libraries(lanewise-bench PRIVATE lanewise_bench)

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  add_library(lanewise_ceiling MODULE ceiling/ceiling.c)
  target_compile_definitions(lanewise_ceiling PRIVATE _GNU_SOURCE)
endif()

add_executable(lanewise-growth growth/main.c)
target_compile_definitions(lanewise-growth PRIVATE _GNU_SOURCE BENCH_SHAPES="${CMAKE_CURRENT_SOURCE_DIR}/shapes")
target_link_libraries(lanewise-growth PRIVATE lanewise_bench m)
