find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json)
find_package(prometheus-cpp CONFIG REQUIRED)

baton_layer(monitoring PUBLIC baton_cluster PRIVATE Boost::json prometheus-cpp::core)

# The live page is compiled in, as a list of names and contents.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(page_file IN LISTS page_files)
  cmake_path(GET page_file FILENAME name)
  file(READ ${page_file} text)
  string(APPEND page "{\"${name}\", R\"page(${text})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@page@" @ONLY)
target_include_directories(baton_monitoring PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
