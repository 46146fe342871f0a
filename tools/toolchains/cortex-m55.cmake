# cmake -S . -B build/firmware --toolchain tools/toolchains/cortex-m55.cmake
set(CMAKE_SYSTEM_PROCESSOR cortex-m55)
include(${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake)
