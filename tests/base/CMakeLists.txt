baton_test(base baton_base)
