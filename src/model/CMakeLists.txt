find_package(llama CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json)

baton_layer(model PUBLIC baton_generation Boost::json PRIVATE llama spdlog::spdlog)
