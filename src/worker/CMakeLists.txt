baton_layer(worker PUBLIC baton_cluster baton_monitoring baton_transfer PRIVATE baton_model baton_openai ${XXHASH_LIBRARY})
