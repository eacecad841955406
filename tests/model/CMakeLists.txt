find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(llama CONFIG REQUIRED)

set(generator ${PROJECT_SOURCE_DIR}/tests/support/tiny_models.py)
set(tiny_model ${CMAKE_CURRENT_BINARY_DIR}/tiny.gguf)
add_custom_command(OUTPUT ${tiny_model} COMMAND Python::Interpreter ${generator} ${tiny_model} DEPENDS ${generator})

add_library(model_test_support STATIC support/metadata.cpp ${tiny_model})
target_include_directories(model_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(model_test_support PUBLIC
  BATON_TINY_MODEL="${tiny_model}" BATON_TEST_PYTHON="${Python_EXECUTABLE}")
target_link_libraries(model_test_support PUBLIC baton_model llama)

baton_test(model model_test_support)
