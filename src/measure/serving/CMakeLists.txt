find_package(Boost 1.86 CONFIG REQUIRED COMPONENTS json)

add_subdirectory(workload)
add_subdirectory(results)
add_subdirectory(load)
