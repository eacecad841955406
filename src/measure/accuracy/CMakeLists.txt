find_package(Boost 1.86 CONFIG REQUIRED COMPONENTS json)

baton_layer(measure_accuracy PUBLIC baton_measure_serving PRIVATE Boost::json)
# It spends its time waiting for servers, and Boost.Math is slow to optimise.
target_compile_options(baton_measure_accuracy PRIVATE -O1)
# Each task's file has the same private names.
set_target_properties(baton_measure_accuracy PROPERTIES UNITY_BUILD OFF)
