baton_test(cluster baton_cluster)
