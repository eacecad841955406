find_package(Boost CONFIG REQUIRED COMPONENTS json)

baton_test(measure baton_measure_accuracy Boost::json)
