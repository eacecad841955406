# Finds llama.cpp, and gives the targets `llama` and `llama_mtmd`.

set(LLAMA_PREFIX "$ENV{LLAMA_PREFIX}" CACHE PATH "Where llama.cpp is installed. If empty, CMake looks in the usual places")
if(LLAMA_PREFIX)
  set(llama_ROOT ${LLAMA_PREFIX})
endif()

find_package(llama CONFIG QUIET)
if(NOT llama_FOUND)
  message(FATAL_ERROR "llama.cpp was not found. Use the environment in environment.yml, or set LLAMA_PREFIX to where it "
    "is installed. The transfer library needs none: build it with BATON_SERVING=OFF.")
endif()
cmake_path(IS_PREFIX LLAMA_PREFIX ${llama_DIR} NORMALIZE is_the_chosen_one)
if(LLAMA_PREFIX AND NOT is_the_chosen_one)
  message(FATAL_ERROR "LLAMA_PREFIX is ${LLAMA_PREFIX}, but the llama.cpp that CMake finds is ${llama_DIR}. "
    "Install yours with `cmake --install`, and give the same prefix here.")
endif()

# Its version counts the commits of the clone that it was built from, which is 1 in conda-forge's packages. So its age is
# told by the newest function that Baton calls.
set(newest_function llama_model_load_from_file_ptr)
file(STRINGS ${LLAMA_INCLUDE_DIR}/llama.h declaration REGEX ${newest_function})
if(NOT declaration)
  message(FATAL_ERROR "The llama.cpp in ${LLAMA_LIB_DIR} is too old: it has no ${newest_function}. "
    "Use build 8646 or later.")
endif()

# llama.cpp installs mtmd, which reads images, without a target.
find_library(mtmd_file mtmd PATHS ${LLAMA_LIB_DIR} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
if(NOT mtmd_file)
  message(FATAL_ERROR "The llama.cpp in ${LLAMA_LIB_DIR} has no libmtmd. Build it with LLAMA_BUILD_TOOLS=ON.")
endif()
add_library(llama_mtmd UNKNOWN IMPORTED)
set_target_properties(llama_mtmd PROPERTIES IMPORTED_LOCATION ${mtmd_file})
