# What keeps a release build of the shared library under 1 MiB.
include(CheckLinkerFlag)
include(CheckSymbolExists)

# Unwind tables would take 50 KB, and no exception may pass through the library. A profiler that wants callers
# needs another build type, such as RelWithDebInfo.
set(size_options $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>)
set(gcc_release $<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64") # Only loops gain from alignment.
  list(APPEND size_options $<${gcc_release}:-falign-functions=1> $<${gcc_release}:-falign-jumps=1>)
endif()
target_compile_options(lanewise_core PRIVATE ${size_options}
                       "$<${gcc_release}:-falign-functions=1;-falign-jumps=1;-falign-loops=1>")

# Outside the kernels, only the sources that make up the fixed cost of a layer's call gain from more inlining, or from
# second copies of a loop's test and of short blocks.
set(warm_sources ${core_sources})
foreach(hot base/dtype "tensor/(view|view_quant|address)" "commands/(clamp|spatial)" formats/packed dispatch/execute "call/(call|scratch)" cpu/cpu
            "ops/(gemm|conv)" "layer/(area|check|check_data|check_weights|channel_params|policy|steps|weights|int8/layer)"
            "drivers/(choose|clipped|matmul|matmul_plan|row_block|depthwise_sliding|depthwise_sliding_plan)")
  list(FILTER warm_sources EXCLUDE REGEX "/${hot}\\.c$")
endforeach()
set_property(SOURCE ${warm_sources} APPEND PROPERTY COMPILE_OPTIONS
             $<${gcc_release}:-fno-tree-ch> $<${gcc_release}:-fno-inline-functions>
             $<${gcc_release}:-freorder-blocks-algorithm=simple>)

# These sources run once for a model or a buffer, not for every call or element.
set(cold_sources ${core_sources})
list(FILTER cold_sources INCLUDE REGEX "/abi/(describe|interop|formats/program)/|/abi/(base/report|formats/mailbox|tensor/same_offsets)|/dispatch/(activation_table|program/prepared)|/dispatch/program/(builder|arena|schedule)/")
list(FILTER cold_sources EXCLUDE REGEX "/(describe|dlpack|sparse|format|bytes|skyline|search|schedule/run)\\.c$")
# These run once for a block of work, which takes microseconds.
foreach(name layer/floats/depthwise layer/floats/epilogue layer/int16/layer preproc/check preproc/plan
             rows/elementwise ops/gather ops/reduce ops/lstm ops/recurrent/tensors ops/attention ops/attention/plan
             ops/pool ops/preproc ops/detessdequant blocks/weights preproc/geometry layer/pack rows/pool_plan
             layer/floats/layer layer/floats/plan layer/drivers/winograd_plan)
  list(APPEND cold_sources ${PROJECT_SOURCE_DIR}/dispatch/${name}.c)
endforeach()
if(NOT LANEWISE_COVERAGE)
  set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endif()

# These copy descriptors for every call, or fill a job for every tile, and `rep movs` takes longer to start than libc to finish.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/abi/commands/commands.c ${PROJECT_SOURCE_DIR}/abi/describe/describe.c
               ${PROJECT_SOURCE_DIR}/dispatch/layer/drivers/depthwise.c
               APPEND PROPERTY COMPILE_OPTIONS $<${gcc_release}:-mstringop-strategy=libcall>)
endif()

# For kernels that were measured to be as fast with one copy of each loop's test. Others lose up to 40% by it.
function(lanewise_test_loops_once)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<${gcc_release}:-fno-tree-ch>)
  endif()
endfunction()

# For a tier's float kernels on x86, where they spend their time in calls that stand in for a fused multiply-add.
function(lanewise_compact_on_x86)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
  endif()
endfunction()

if(TARGET lanewise AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(lanewise PRIVATE LINKER:--gc-sections,-Bsymbolic-functions)
  # Packed relocations need glibc 2.36 at run time, which a wheel must not ask for.
  check_symbol_exists(DT_RELR elf.h LANEWISE_LIBC_HAS_RELR)
  check_symbol_exists(__GLIBC__ features.h LANEWISE_LIBC_IS_GLIBC)
  check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs LANEWISE_LINKER_HAS_RELR)
  if(LANEWISE_LIBC_HAS_RELR AND LANEWISE_LIBC_IS_GLIBC AND LANEWISE_LINKER_HAS_RELR AND NOT SKBUILD)
    target_link_options(lanewise PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endif()
