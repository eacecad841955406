find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json url)
find_package(spdlog CONFIG REQUIRED)

baton_layer(http PUBLIC baton_base PRIVATE Boost::json Boost::url spdlog::spdlog)
