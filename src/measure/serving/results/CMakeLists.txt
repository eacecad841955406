baton_layer(measure_results PUBLIC baton_measure_workload PRIVATE Boost::json)
# Nothing here runs while requests are timed, and optimising it would triple its build time.
target_compile_options(baton_measure_results PRIVATE -O0)
