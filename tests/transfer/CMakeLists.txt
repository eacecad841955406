# Unlike the test bodies, the support code is optimised: it fills and compares many megabytes.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(transfer_test_support STATIC ${support})
target_include_directories(transfer_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(transfer_test_support PUBLIC baton_transfer GTest::gtest)

add_executable(transfer_puppet puppet/main.cpp)
target_link_libraries(transfer_puppet PRIVATE transfer_test_support)
target_compile_options(transfer_puppet PRIVATE -O0)
target_compile_definitions(transfer_test_support PRIVATE PUPPET_PROGRAM="$<TARGET_FILE:transfer_puppet>")

baton_test(transfer transfer_test_support)
add_dependencies(transfer_test transfer_puppet)

add_executable(read_blocks ${PROJECT_SOURCE_DIR}/examples/read_blocks.cpp)
target_link_libraries(read_blocks PRIVATE baton::transfer)
add_test(NAME read_blocks COMMAND read_blocks)
set_tests_properties(read_blocks PROPERTIES PASS_REGULAR_EXPRESSION "block 42 holds x\ndecode: request 1")
