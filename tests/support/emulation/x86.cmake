# LANEWISE_EMULATE_X86: the avxvnni and avx512 sources run on any AVX2 machine. For tests only.
find_program(LANEWISE_CLANG clang-19 REQUIRED)
find_program(LANEWISE_LLC llc-19 REQUIRED)

set(stand_ins ${CMAKE_CURRENT_LIST_DIR}/integer.c ${CMAKE_CURRENT_LIST_DIR}/float.c)
lanewise_add_objects(lanewise_stand_ins ${stand_ins})
target_compile_options(lanewise_stand_ins PRIVATE -mavx512f -mavx512bw -mf16c)

foreach(target lanewise_avxvnni lanewise_avx512 lanewise_stand_ins)
  if(TARGET ${target})
    set_property(TARGET ${target} PROPERTY C_COMPILER_LAUNCHER
                 ${CMAKE_CURRENT_LIST_DIR}/lower.sh ${LANEWISE_CLANG} ${LANEWISE_LLC})
  endif()
endforeach()
target_compile_definitions(lanewise_internal INTERFACE LW_EMULATE_X86)
add_feature_info("x86 emulation" TRUE "avxvnni and avx512 are lowered to AVX2")
