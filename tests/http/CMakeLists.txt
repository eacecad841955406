add_library(http_test_support STATIC support/loop.cpp support/raw_client.cpp)
target_include_directories(http_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(http_test_support PUBLIC baton_http)
target_compile_options(http_test_support PRIVATE -O0)

baton_test(http http_test_support)
