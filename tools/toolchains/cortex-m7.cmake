# cmake -S . -B build/firmware --toolchain tools/toolchains/cortex-m7.cmake
set(CMAKE_SYSTEM_PROCESSOR cortex-m7)
include(${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake)
