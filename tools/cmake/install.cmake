# Installs the libraries and headers, with files for find_package and pkg-config. Those hold only relative
# paths, so the installed tree may be moved.
include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/packaging)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lanewise)

install(TARGETS ${libraries} EXPORT lanewise-targets
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        RUNTIME COMPONENT runtime
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${public_headers}/lanewise TYPE INCLUDE COMPONENT development)

configure_file(${CMAKE_CURRENT_LIST_DIR}/lanewise-config.cmake.in ${generated}/lanewise-config.cmake @ONLY)
write_basic_package_version_file(${generated}/lanewise-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT lanewise-targets NAMESPACE lanewise:: DESTINATION ${cmake_folder} COMPONENT development)
install(FILES ${generated}/lanewise-config.cmake ${generated}/lanewise-config-version.cmake
        DESTINATION ${cmake_folder} COMPONENT development)

file(RELATIVE_PATH libraries_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries "")
if(with_sleef)
  set(private_libraries -lsleef)
endif()
configure_file(${CMAKE_CURRENT_LIST_DIR}/lanewise.pc.in ${generated}/lanewise.pc @ONLY)
install(FILES ${generated}/lanewise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
