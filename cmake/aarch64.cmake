# Toolchain file for aarch64, with the tools that scripts/test_aarch64.sh installs.

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
set(tools ${root}/build/aarch64/tools)
set(libraries ${root}/build/aarch64/libraries)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER ${tools}/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${tools}/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_BUILD_RPATH ${libraries}/lib)

# With -execve, the processes that a test starts are emulated too.
set(qemu ${tools}/bin/qemu-execve-aarch64)
set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_COMMAND} -E env
  QEMU_LD_PREFIX=${tools}/aarch64-conda-linux-gnu/sysroot QEMU_EXECVE=${qemu} ${qemu})

# Boost, UCX and CUDA are needed only as headers, and those of .conda suit any processor. Its OpenSSL must not be used.
set(CMAKE_PREFIX_PATH ${libraries} ${root}/.conda)
include_directories(BEFORE SYSTEM ${libraries}/include)
