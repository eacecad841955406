#!/usr/bin/env bash
# Cross-compiles the transfer library and the scheduler for aarch64, and runs their tests under qemu-user.
# `make test-aarch64` runs this. It needs GoogleTest's source, which Debian's and Ubuntu's package `googletest` has.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$PWD/build/aarch64
googletest=${GOOGLETEST_SOURCE:-/usr/src/googletest}
if [[ ! -f $googletest/CMakeLists.txt ]]; then
    echo "error: GoogleTest's source is not in $googletest; install googletest, or set GOOGLETEST_SOURCE" >&2
    exit 1
fi

create() { [[ -d $1/conda-meta ]] || "$CONDA" create --yes --quiet --override-channels -c conda-forge --prefix "$@"; }
create "$folder/tools" gxx_impl_linux-aarch64=16 sysroot_linux-aarch64=2.34 qemu-execve-aarch64
CONDA_SUBDIR=linux-aarch64 create "$folder/libraries" openssl=3 libstdcxx

cross=(-G Ninja --toolchain "$PWD/cmake/aarch64.cmake" --log-level=warning -DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
cmake "${cross[@]}" -S "$googletest" -B "$folder/googletest" --install-prefix "$folder/libraries" -Wno-dev
cmake --build "$folder/googletest" -j "$JOBS" --target install > /dev/null

cmake "${cross[@]}" -S . -B "$folder/baton" -DBATON_SERVING=OFF -DBATON_PYTHON=OFF -DBATON_TESTS=ON
cmake --build "$folder/baton" -j "$JOBS"
ctest --test-dir "$folder/baton" --output-on-failure -j "$JOBS"
