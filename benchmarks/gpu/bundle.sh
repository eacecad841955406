#!/usr/bin/env bash
# Packs the transfer engine's tests and GPU benchmarks, with the libraries that they need, as build/gpu-check.tar.gz.
set -euo pipefail
cd "$(dirname "$0")/../.."

bundle=build/gpu-check
rm -rf $bundle
mkdir -p $bundle/{bin,lib,python,tests/python,tests/support}
cp build/release/{tests/transfer/{transfer_test,transfer_puppet},benchmarks/gpu/device_copies} $bundle/bin
cp -rL build/release/python/baton $bundle/python
find $bundle -name __pycache__ -prune -exec rm -r {} +
cp tests/python/{conftest,device_scenes,test_devices}.py $bundle/tests/python
cp tests/support/{__init__,cuda}.py $bundle/tests/support
cp benchmarks/gpu/{from_python.py,run.sh} $bundle
ldd $bundle/bin/* $bundle/python/baton/*.so | awk '$3 ~ /\.conda\// { print $3 }' | sort -u | xargs cp -L -t $bundle/lib
strip --strip-unneeded $bundle/bin/* $bundle/lib/* $bundle/python/baton/*.so
tar -C build -czf $bundle.tar.gz gpu-check
echo "Copy $bundle.tar.gz ($(du -h $bundle.tar.gz | cut -f1)) to a machine with a GPU, unpack it, and run gpu-check/run.sh"
