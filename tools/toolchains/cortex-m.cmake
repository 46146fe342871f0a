# What the toolchain files of the Cortex-M cores share. They build the freestanding library and the reference
# firmware, and need arm-none-eabi-gcc and a <string.h>. With -DCMAKE_C_COMPILER=clang, GCC only links.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(LANEWISE_FREESTANDING ON CACHE BOOL "Build for firmware")

set(core_flags "-mcpu=${CMAKE_SYSTEM_PROCESSOR} -mthumb -mfloat-abi=hard")
set(CMAKE_C_FLAGS_INIT ${core_flags})
if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER arm-none-eabi-gcc)
elseif(CMAKE_C_COMPILER MATCHES clang)
  set(CMAKE_C_COMPILER_TARGET arm-none-eabi)
  # GCC's conventions: small enums, and memcpy in place of __aeabi_memcpy.
  string(APPEND CMAKE_C_FLAGS_INIT " -fshort-enums -meabi gnu --sysroot=/usr/lib/arm-none-eabi")
  set(CMAKE_C_LINK_EXECUTABLE
      "arm-none-eabi-gcc ${core_flags} -Wl,-z,noexecstack <LINK_FLAGS> <OBJECTS> -o <TARGET> <LINK_LIBRARIES>")
endif()

set(CMAKE_FIND_ROOT_PATH /usr/lib/arm-none-eabi)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
