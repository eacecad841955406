baton_test(openai baton_openai http_test_support model_test_support)
# Its files have helpers of the same names.
set_target_properties(openai_test PROPERTIES UNITY_BUILD OFF)
