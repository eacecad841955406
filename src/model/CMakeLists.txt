find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json)

baton_layer(model PUBLIC baton_generation Boost::json PRIVATE llama spdlog::spdlog ${XXHASH_LIBRARY} ${PCRE2_LIBRARY})
# A CUDA build of llama.cpp needs the system's driver library, which conda's linker does not look for.
target_link_options(baton_model INTERFACE LINKER:--allow-shlib-undefined)

# Its loops run over the whole vocabulary for each token, and need these to be vectorised.
set_source_files_properties(draw.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

# These scripts are compiled in as strings, so they are always the ones that this program was written for.
foreach(name IN ITEMS sandbox chat_template grammars)
  set(script ${PROJECT_SOURCE_DIR}/python/baton/${name}.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} script_text)
  file(CONFIGURE OUTPUT ${name}_script.inc CONTENT "R\"python(@script_text@)python\"\n" @ONLY)
endforeach()
target_include_directories(baton_model PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Images.
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(PNG_LIBRARY png REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
target_link_libraries(baton_model PRIVATE
  llama_mtmd ${TURBOJPEG_LIBRARY} ${EXIF_LIBRARY} ${PNG_LIBRARY} ${WEBP_LIBRARY})
