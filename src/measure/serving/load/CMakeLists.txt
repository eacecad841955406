baton_layer(measure_serving PUBLIC baton_measure_results baton_http PRIVATE Boost::json)
