baton_test(worker baton_worker)
