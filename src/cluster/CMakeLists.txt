find_package(spdlog CONFIG REQUIRED)
find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json)

baton_layer(cluster PUBLIC baton_http baton_scheduling spdlog::spdlog PRIVATE Boost::json)
