# Somebody else's project, in C or in C++, which takes Lanewise in each of the ways that CMake has.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES ${LANGUAGE})

if(WAY STREQUAL package)
  find_package(lanewise 1.0 REQUIRED)
  find_package(lanewise REQUIRED) # As a second folder of a project would.
else()
  # Lanewise inherits these options, and must be built properly all the same.
  add_compile_options(-ffast-math -Werror -Wpadded $<$<CONFIG:Debug>:-DDEBUGGING>
                      -include ${PROJECT_SOURCE_DIR}/inherited.h)
  set(CMAKE_UNITY_BUILD ON)
  if(WAY STREQUAL git)
    include(FetchContent)
    FetchContent_Declare(lanewise GIT_REPOSITORY ${URL} GIT_TAG main)
    FetchContent_MakeAvailable(lanewise)
  else() # The folders that FetchContent filled, so that nothing is compiled twice.
    add_subdirectory(${PROJECT_BINARY_DIR}/_deps/lanewise-src _deps/lanewise-build)
  endif()
  set(CMAKE_UNITY_BUILD OFF)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
endif()

set_source_files_properties(main.c PROPERTIES LANGUAGE ${LANGUAGE})
foreach(library lanewise shared static pthreadpool)
  add_executable(with_${library} main.c)
  target_link_libraries(with_${library} PRIVATE lanewise::${library})
endforeach()
target_link_libraries(with_pthreadpool PRIVATE lanewise::lanewise)
target_compile_definitions(with_pthreadpool PRIVATE WITH_POOL)

# A plugin needs the static library to be position-independent.
add_library(plugin MODULE main.c)
target_link_libraries(plugin PRIVATE lanewise::static)
install(TARGETS plugin DESTINATION plugins)
