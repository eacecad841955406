find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(baton ${sources})
set_target_properties(baton PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(baton PRIVATE CLI11_COMPILE)
# Parsing a command line needs no speed, and CLI11's templates are slow to optimise.
target_compile_options(baton PRIVATE -O0)
target_link_libraries(baton PRIVATE CLI11::CLI11 baton_transfer
  $<TARGET_NAME_IF_EXISTS:baton_measure_transfer> $<TARGET_NAME_IF_EXISTS:baton_measure_serving>)
install(TARGETS baton COMPONENT program)
