# cmake -S . -B build/firmware --toolchain tools/toolchains/cortex-m33.cmake
set(CMAKE_SYSTEM_PROCESSOR cortex-m33)
include(${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake)
