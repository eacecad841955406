find_package(CLI11 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(baton ${sources})
set_target_properties(baton PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(baton PRIVATE CLI11_COMPILE)
# CLI11's templates are slow to optimise. Not -O0: the linker keeps these files' copies of shared inline functions.
target_compile_options(baton PRIVATE -O1)
target_link_libraries(baton PRIVATE CLI11::CLI11 yaml-cpp::yaml-cpp baton_worker baton_router baton_model baton_measure_transfer baton_measure_accuracy)
install(TARGETS baton COMPONENT program)

# For doctor, which asks ggml for its devices.
target_link_libraries(baton PRIVATE llama)
