find_package(Python REQUIRED COMPONENTS Interpreter)

file(GLOB generator ${PROJECT_SOURCE_DIR}/tests/support/tiny_*.py)
set(tiny_model ${CMAKE_CURRENT_BINARY_DIR}/tiny.gguf)
add_custom_command(OUTPUT ${tiny_model} COMMAND Python::Interpreter -m support.tiny_models ${tiny_model}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests DEPENDS ${generator})

add_library(model_test_support STATIC support/metadata.cpp ${tiny_model})
target_include_directories(model_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(model_test_support PUBLIC
  BATON_TINY_MODEL="${tiny_model}" BATON_TEST_PYTHON="${Python_EXECUTABLE}")
target_link_libraries(model_test_support PUBLIC baton_model llama)

baton_test(model model_test_support)
