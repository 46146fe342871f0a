# The host's side of the firmware tests, which the firmware stage runs.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR CMAKE_CROSSCOMPILING OR LANEWISE_PLAIN_TESTS)
  return()
endif()

add_library(test_device STATIC device.c mirror.c)
target_link_libraries(test_device PUBLIC test_support)
target_link_libraries(test_criterion INTERFACE test_device)
target_link_options(test_criterion INTERFACE -Wl,--wrap=lw_execute,--undefined=__wrap_lw_execute)

# These need QEMU and an image, so ctest does not list them.
add_executable(test_firmware serving.c)
target_link_libraries(test_firmware PRIVATE test_criterion)
foreach(name models programs)
  add_executable(firmware_${name} ${name}.c)
  target_link_libraries(firmware_${name} PRIVATE test_device)
endforeach()
