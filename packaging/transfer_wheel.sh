#!/usr/bin/env bash
# transfer_wheel.sh FOLDER: builds a wheel of the transfer library alone, which carries its own C++ library and OpenSSL.
# It runs in the environment of environment.yml, whose compiler targets glibc 2.34.
set -euo pipefail
destination=$(realpath -m "$1")
cd "$(dirname "$0")/.."

rm -f build/wheel/*.whl
# libgcc stays shared: Python ends daemon threads by unwinding them with the system's copy. Its
# arithmetic, which libstdc++ calls and older systems lack, comes from the archive.
CXX=g++ CMAKE_CXX_COMPILER_LAUNCHER=ccache python -m pip wheel . --quiet --no-deps --no-build-isolation \
    --wheel-dir build/wheel -C build-dir=build/wheel -C cmake.define.BATON_SERVING=OFF \
    -C cmake.define.CMAKE_MODULE_LINKER_FLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL" \
    -C cmake.define.CMAKE_CXX_STANDARD_LIBRARIES="-l:libstdc++.a -lgcc"
auditwheel repair --wheel-dir "$destination" build/wheel/*.whl
