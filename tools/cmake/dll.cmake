# The DLL exports what the headers declare, by a list. With dllexport, the static library, which is made of the
# same objects, would export it from every program that links it.
file(GLOB headers ${public_headers}/lanewise/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(exports EXPORTS)
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nLW_API [^;(]*\\(" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*(lw_[a-z0-9_]+)\\($" "\\1")
  list(APPEND exports ${declarations})
endforeach()
list(JOIN exports "\n" exports)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/lanewise.def CONTENT "${exports}\n")
target_sources(lanewise PRIVATE ${PROJECT_BINARY_DIR}/lanewise.def)
