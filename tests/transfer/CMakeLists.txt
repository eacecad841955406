# Unlike the test bodies, the support code is optimised: it fills and compares many megabytes.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(transfer_test_support STATIC ${support})
target_include_directories(transfer_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(transfer_test_support PUBLIC baton_transfer GTest::gtest)
target_include_directories(transfer_test_support SYSTEM PRIVATE ${BATON_CUDA_INCLUDE_DIR})

# Whatever runs with its folder in LD_LIBRARY_PATH finds two devices.
file(GLOB simulated CONFIGURE_DEPENDS simulated_cuda/*.cpp)
add_library(simulated_cuda SHARED ${simulated})
target_include_directories(simulated_cuda PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(simulated_cuda SYSTEM PRIVATE ${BATON_CUDA_INCLUDE_DIR})
set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated_cuda)

# CI and the sanitizers' builds compile each target as one file, which these two were not written for.
set_target_properties(transfer_test_support simulated_cuda PROPERTIES UNITY_BUILD OFF)

add_executable(transfer_puppet puppet/main.cpp)
target_link_libraries(transfer_puppet PRIVATE transfer_test_support)
target_compile_options(transfer_puppet PRIVATE -O0)

baton_test(transfer transfer_test_support)
add_dependencies(transfer_test transfer_puppet simulated_cuda)
set_tests_properties(transfer PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/simulated_cuda
  FAIL_REGULAR_EXPRESSION "NVIDIA driver")

# A process can load only one of the two. The sanitizers' builds and cross builds have no copy of either that suits them.
# UCX takes 0.4 s to hook a process's memory calls, and the suite starts hundreds of processes.
if(NOT BATON_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  foreach(library ucx nixl)
    add_test(NAME transfer_${library} COMMAND transfer_test --gtest_filter=*/${library})
    set_tests_properties(transfer_${library} PROPERTIES TIMEOUT 600 FAIL_REGULAR_EXPRESSION " 0 tests"
      ENVIRONMENT "BATON_TEST_LIBRARY=${library};UCX_MEM_EVENTS=n"
      ENVIRONMENT_MODIFICATION "UCX_NET_DEVICES=unset:;UCX_TLS=unset:")
  endforeach()
endif()

add_executable(read_blocks ${PROJECT_SOURCE_DIR}/examples/read_blocks.cpp)
target_link_libraries(read_blocks PRIVATE baton::transfer)
add_test(NAME read_blocks COMMAND read_blocks)
set_tests_properties(read_blocks PROPERTIES PASS_REGULAR_EXPRESSION "block 42 holds x\ndecode: request 1")
