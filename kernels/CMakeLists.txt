include(CheckCCompilerFlag)

# Only a tier's own files get its flags, so one binary runs on every CPU of the architecture.
# Dispatch sees LW_WITH_<TIER> for each tier that is built.
function(lanewise_add_tier tier)
  set(flags ${ARGN})
  set(compiles TRUE)
  set(needs "any C11 compiler")
  if(flags)
    list(JOIN flags " " flag_text)
    check_c_compiler_flag("${flag_text}" LANEWISE_COMPILES_${tier})
    set(needs "a compiler that takes ${flag_text}")
    set(compiles ${LANEWISE_COMPILES_${tier}})
  endif()
  add_feature_info("tier ${tier}" compiles "needs ${needs}")
  file(GLOB sources CONFIGURE_DEPENDS ${tier}/*.c)
  if(compiles AND sources)
    lanewise_add_objects(lanewise_${tier} ${sources})
    target_compile_options(lanewise_${tier} PRIVATE ${flags} ${size_options})
    string(TOUPPER ${tier} upper)
    target_compile_definitions(lanewise_internal INTERFACE LW_WITH_${upper})
  endif()
endfunction()

lanewise_add_tier(scalar)
lanewise_compact_on_x86(scalar/float.c scalar/transformer.c)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(highway_flags -msse4.2 -DHWY_DISABLE_PCLMUL_AES)
  set(highway_needs "Highway 1.0.3 or later (libhwy-dev) and a C++ compiler")
  add_subdirectory(highway)
  set(avx2 -mavx2 -mfma -mf16c -mbmi2)
  if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    # There gcc aligns the stack to 16 bytes only, yet spills wider vectors with aligned moves.
    list(APPEND avx2 -Wa,-muse-unaligned-vector-move)
  endif()
  if(CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION MATCHES "^14\\.")
    # It forgets that a loop is to be unrolled when it splits the loop's last edge, and sums then stay in memory.
    list(APPEND avx2 -mllvm -enable-split-backedge-in-load-pre=false)
  endif()
  lanewise_add_tier(avx2 ${avx2})
  lanewise_add_tier(avxvnni ${avx2} -mavxvnni)
  lanewise_add_tier(avx512 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512vnni -mprfchw)
  file(GLOB measured avx*/depthwise*.c avx*/output.c avx*/winograd.c avx2/convert_narrow.c avx2/convert_widen.c avx2/float.c
                     avx2/float_layer.c avxvnni/gemm.c)
  lanewise_test_loops_once(${measured})
  option(LANEWISE_EMULATE_X86 "For tests: lower the avxvnni and avx512 tiers to AVX2" OFF)
  if(LANEWISE_EMULATE_X86)
    include(${PROJECT_SOURCE_DIR}/tests/support/emulation/x86.cmake)
  endif()
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  lanewise_add_tier(neon)
  # GCC's first scheduler loads all of a step's inputs at once, and spills sums to make room.
  set_source_files_properties(neon/float_layer.c sve/float_layer.c PROPERTIES COMPILE_OPTIONS
                              $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  lanewise_add_tier(dotprod -march=armv8.2-a+dotprod)
  lanewise_add_tier(i8mm -march=armv8.2-a+dotprod+i8mm+bf16)
  if(LANEWISE_COMPILES_i8mm AND NOT APPLE)
    # Without dotprod, which the A64FX lacks.
    lanewise_add_tier(sve -march=armv8.2-a+sve)
    set_source_files_properties(sve/gemm_i8mm.c PROPERTIES COMPILE_OPTIONS -march=armv8.2-a+sve+i8mm)
  endif()
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL riscv64)
  set(highway_flags -march=rv64gcv)
  set(highway_needs "Highway 1.4, clang 19 and the C++ headers")
  add_subdirectory(highway)
endif()

# These files are empty unless the compiler's macros say that the core has their tier, however the core is chosen.
if(LANEWISE_FREESTANDING)
  file(GLOB sources CONFIGURE_DEPENDS dsp/*.c helium/*.c)
  lanewise_add_objects(lanewise_cortex_m ${sources})
  # Helium's inline assembly needs nearly every register, which an unoptimised build does not leave free.
  target_compile_options(lanewise_cortex_m PRIVATE $<$<CONFIG:Debug>:-Og> -fomit-frame-pointer)
endif()
