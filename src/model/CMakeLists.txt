find_package(llama CONFIG REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json)

baton_layer(model PUBLIC baton_generation Boost::json PRIVATE llama spdlog::spdlog ${XXHASH_LIBRARY})

# The renderer's script is compiled in as a string, so it is always the one that this program was written for.
set(script ${PROJECT_SOURCE_DIR}/python/baton/chat_template.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(READ ${script} script_text)
file(CONFIGURE OUTPUT chat_template_script.inc CONTENT "R\"python(@script_text@)python\"\n" @ONLY)
target_include_directories(baton_model PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
