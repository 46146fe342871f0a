# cmake -S . -B build/firmware --toolchain tools/toolchains/cortex-m4.cmake
set(CMAKE_SYSTEM_PROCESSOR cortex-m4)
include(${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake)
