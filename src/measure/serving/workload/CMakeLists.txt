baton_layer(measure_workload PUBLIC baton_base PRIVATE Boost::json)
