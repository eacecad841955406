find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json url)
find_package(CURL 7.87 REQUIRED)
find_package(spdlog CONFIG REQUIRED)

baton_layer(openai PUBLIC baton_generation baton_http baton_model PRIVATE Boost::json Boost::url CURL::libcurl spdlog::spdlog)
