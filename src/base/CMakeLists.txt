find_package(Boost 1.83 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

baton_layer(base PUBLIC $<BUILD_INTERFACE:Boost::headers> OpenSSL::SSL Threads::Threads)
target_compile_definitions(baton_base PUBLIC $<BUILD_INTERFACE:BATON_VERSION="${PROJECT_VERSION}">)
target_link_libraries(baton_base PUBLIC ${CMAKE_DL_LIBS})
