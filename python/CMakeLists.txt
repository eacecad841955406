find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# A version given here would match only one major version, and conda-forge's 2 does as well as PyPI's 3.
find_package(nanobind CONFIG REQUIRED)
if(nanobind_VERSION VERSION_LESS 2.12)
  message(FATAL_ERROR "Baton needs nanobind 2.12 or later, and ${nanobind_DIR} has ${nanobind_VERSION}.")
endif()

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
# A wheel uses the stable ABI, so one serves every Python from 3.12 on.
nanobind_add_module(baton_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(baton_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(baton_python PRIVATE baton_transfer)
get_directory_property(nanobind_library BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM nanobind_library baton_python)
target_compile_options(${nanobind_library} PRIVATE -Wno-shadow)

# With this build folder on PYTHONPATH, the package works without being installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/baton)
set_target_properties(baton_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/baton baton/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/baton/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

set(BATON_PYTHON_INSTALL_DIR ${Python_SITEARCH} CACHE PATH "The folder that the Python package is installed in")
install(TARGETS baton_python DESTINATION ${BATON_PYTHON_INSTALL_DIR}/baton COMPONENT python)
install(DIRECTORY baton DESTINATION ${BATON_PYTHON_INSTALL_DIR} COMPONENT python PATTERN __pycache__ EXCLUDE)
