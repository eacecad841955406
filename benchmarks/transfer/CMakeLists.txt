# The benchmark's own programs. run.py builds them.

add_library(benchmark_job STATIC native/job.cpp)
target_link_libraries(benchmark_job PUBLIC baton_measure_transfer PRIVATE Boost::json)

add_executable(raw_limits native/raw_limits.cpp)
target_link_libraries(raw_limits PRIVATE benchmark_job)

find_package(ucx CONFIG QUIET)
if(ucx_FOUND)
  add_executable(ucx_loops native/ucx_loops.cpp native/ucp_tests.cpp native/uct_tests.cpp)
  target_link_libraries(ucx_loops PRIVATE benchmark_job ucx::ucp ucx::uct ucx::ucs)
endif()
