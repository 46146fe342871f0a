# The static library gives only the public headers, and the program then runs wherever it is installed.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(lanewise_cli ${cli_sources} defaults/defaults.c output/$<IF:$<BOOL:${WIN32}>,windows,output>.c)
if(WIN32)
  enable_language(RC)
  target_sources(lanewise_cli PRIVATE cli/utf8.rc)
endif()
target_link_libraries(lanewise_cli PRIVATE lanewise_static)
file(GLOB export_sources cli/export/*.c) # The exporter shares the library's lowering.
set_property(SOURCE ${export_sources} PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR})
target_compile_definitions(lanewise_cli PRIVATE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
set_target_properties(lanewise_cli PROPERTIES OUTPUT_NAME lanewise
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS lanewise_cli)

find_package(PNG 1.6.32 QUIET)
find_package(JPEG QUIET)
add_feature_info("PNG files in lanewise preprocess" PNG_FOUND "need libpng (libpng-dev)")
add_feature_info("JPEG files in lanewise preprocess" JPEG_FOUND "need libjpeg (libjpeg-dev)")
foreach(format PNG JPEG)
  if(${format}_FOUND)
    target_link_libraries(lanewise_cli PRIVATE ${format}::${format})
    target_compile_definitions(lanewise_cli PRIVATE LW_WITH_${format})
  endif()
endforeach()

# The host's side of tools/measure-firmware.sh.
add_executable(firmware_reference EXCLUDE_FROM_ALL firmware/measure/reference.c)
target_link_libraries(firmware_reference PRIVATE lanewise_static)
set_target_properties(firmware_reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
