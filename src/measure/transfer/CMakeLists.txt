find_package(Boost 1.83 CONFIG REQUIRED COMPONENTS json)
# HdrHistogram's own CMake package asks for zlib's development files, which its shared library does not need.
find_library(HDR_HISTOGRAM_LIBRARY hdr_histogram REQUIRED)
find_path(HDR_HISTOGRAM_INCLUDE_DIR hdr/hdr_histogram.h REQUIRED)

baton_layer(measure_transfer PUBLIC baton_transfer PRIVATE Boost::json ${HDR_HISTOGRAM_LIBRARY})
target_include_directories(baton_measure_transfer SYSTEM PRIVATE ${HDR_HISTOGRAM_INCLUDE_DIR})

add_subdirectory(${PROJECT_SOURCE_DIR}/benchmarks/transfer ${PROJECT_BINARY_DIR}/benchmarks/transfer EXCLUDE_FROM_ALL)
