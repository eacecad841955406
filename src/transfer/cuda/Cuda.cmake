# Adds CUDA to baton_transfer if cuda.h and a compiler for the kernel are here. Nothing is linked: the driver is loaded
# at run time. clang comes first, since it needs no toolkit and its PTX suits every driver.

option(BATON_CUDA "Move CUDA memory, if cuda.h and clang or nvcc are found" ON)
set(toolkits ENV CUDA_HOME /usr/local/cuda)
find_path(BATON_CUDA_INCLUDE_DIR cuda.h PATHS ${toolkits}
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
find_program(BATON_KERNEL_COMPILER NAMES clang-22 clang nvcc PATHS ${toolkits} PATH_SUFFIXES bin)

file(GLOB cuda_sources ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
if(NOT (BATON_CUDA AND BATON_CUDA_INCLUDE_DIR AND BATON_KERNEL_COMPILER))
  if(BATON_TESTS)
    message(FATAL_ERROR "The tests need cuda.h and clang or nvcc, which environment.yml lists, but no GPU")
  endif()
  message(STATUS "Building without CUDA")
  set_source_files_properties(${cuda_sources} PROPERTIES HEADER_FILE_ONLY ON)
  return()
endif()

if(BATON_KERNEL_COMPILER MATCHES "nvcc$")
  set(kernel_flags -ptx -arch=compute_75)
else()
  set(kernel_flags -S -O3 --cuda-device-only --cuda-gpu-arch=sm_70 --cuda-feature=+ptx70 --cuda-path=/nonexistent
    -nocudainc -nocudalib)
endif()
set(ptx ${CMAKE_CURRENT_BINARY_DIR}/kernel.ptx)
add_custom_command(OUTPUT ${ptx}
  COMMAND ${BATON_KERNEL_COMPILER} ${kernel_flags} -std=c++17 -I${PROJECT_SOURCE_DIR}/src
    ${CMAKE_CURRENT_LIST_DIR}/kernel.cu -o ${ptx}
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernel.cu ${CMAKE_CURRENT_LIST_DIR}/job.hpp)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/card.cpp PROPERTIES
  OBJECT_DEPENDS ${ptx} COMPILE_DEFINITIONS BATON_KERNEL_PTX="${ptx}")
set_source_files_properties(device/no_cuda.cpp PROPERTIES HEADER_FILE_ONLY ON)
set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_OPTIONS "-isystem;${BATON_CUDA_INCLUDE_DIR}")
