baton_layer(router PUBLIC baton_cluster baton_openai)
