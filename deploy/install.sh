#!/bin/bash
# install.sh cpu|cuda PREFIX: builds Baton into a new conda environment, and leaves there only what it needs to run.
# The Dockerfile runs it at the repository's root.
set -euo pipefail

kind=$1
prefix=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for_development='ccache|gtest|scikit-build-core|auditwheel|patchelf|ruff|mypy|clang-tools|clang-format'
for_development+='|pytest|openai|prometheus_client|selenium|pyyaml|etcd|mesa-lavapipe'
for_building=(gxx binutils cmake ninja pkg-config libboost-devel cli11 clang-22 cuda-cudart-dev)

# A build sees no driver, so the solver is told which CUDA to expect.
if [ "$kind" = cuda ]; then export CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9}; fi
# Boost's libraries are named, so that they stay when its headers go.
sed -E -e "/- ($for_development)([=<> ]|$)/d" -e "/llama.cpp=/s/cpu/$kind/" -e '/libboost-devel/{p;s/-devel//}' \
    environment.yml > "$work/environment.yml"
micromamba create --yes --prefix "$prefix" --file "$work/environment.yml"

PATH=$prefix/bin:$PATH
cmake -S . -B "$work/build" -G Ninja -DCMAKE_CXX_COMPILER="$prefix/bin/g++" -DPython_EXECUTABLE="$prefix/bin/python" \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib
cmake --build "$work/build" --parallel "$(nproc)" --target baton baton_python
for component in program python; do cmake --install "$work/build" --component $component --strip; done

"$prefix/bin/python" -m pip uninstall --yes nanobind
micromamba remove --yes --prefix "$prefix" "${for_building[@]}"
