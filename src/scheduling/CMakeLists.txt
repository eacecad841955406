baton_layer(scheduling PUBLIC baton_generation)
