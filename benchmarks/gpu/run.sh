#!/usr/bin/env bash
# Runs the transfer engine's suite on device memory, and then the benchmarks. Name parts to run only those.
# It needs an NVIDIA driver. It uses compute-sanitizer, and Python 3.12 with pytest and PyTorch, where they are installed.
set -uo pipefail
cd "$(dirname "$0")"
export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PYTHONPATH=$PWD/python${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
mkdir -p logs

# in_shards NAME FILTER [WRAPPER...]: most of a test's time goes on opening the device, so several run at once.
in_shards() {
    local name=$1 filter=$2 shards=$((($(nproc) + 1) / 2)) failed=0 running=()
    shift 2
    rm -f "logs/$name".*
    for ((shard = 0; shard < shards; shard++)); do
        GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard \
            timeout 200 "$@" bin/transfer_test --gtest_filter="$filter" > "logs/$name.$shard" 2>&1 &
        running+=($!)
    done
    for shard in "${!running[@]}"; do
        wait "${running[shard]}" || { failed=1; grep -v -e ' OK ]' -e ' RUN ' -e '^\[-' -e '^$' "logs/$name.$shard" | tail -n 25; }
    done
    local passed
    passed=$(cat "logs/$name".* | grep -c ' OK ]')
    echo "$passed tests passed; skipped: $(cat "logs/$name".* | grep -c 'SKIPPED.* ms)'). See $PWD/logs."
    grep -h -A1 ': Skipped' "logs/$name".* | grep -v -e ': Skipped' -e '^--' | sort -u
    ((failed == 0 && passed > 0))
}

has_torch() { python3 -c 'import sys, torch; sys.exit(sys.version_info[:2] != (3, 12))' 2> /dev/null; }

suite() { in_shards suite '*cuda*:Fuzz.Batches*'; }

sanitizer() {
    command -v compute-sanitizer > /dev/null || { echo "Not run: no compute-sanitizer."; return; }
    # The driver refuses some calls on purpose, such as mapping a process's own memory. A shard may have no test.
    local checker=(compute-sanitizer --target-processes=all --error-exitcode=1 --report-api-errors=no
        --require-cuda-init=no)
    # The checker's own heap grows with each launch, and it hangs on a stream that is held and across PID namespaces.
    local unfit='*StayFlat*:*StartsAfterTheCallersWork*:*PidNamespace*'
    in_shards memcheck "*cuda*:Fuzz.Batches*-$unfit" "${checker[@]}" &&
        in_shards racecheck '*TablesOfAnyShape*cuda_ipc:*OddSizes*cuda_ipc' "${checker[@]}" --tool=racecheck
}

python() {
    has_torch || { echo "Not run: no Python 3.12 with PyTorch."; return; }
    BATON_GPU_CHECK=1 python3 -m pytest -o pythonpath=tests --rootdir=. -q -p no:cacheprovider tests/python
}

benchmark() { bin/device_copies; }

python_benchmark() {
    has_torch || { echo "Not run: no Python 3.12 with PyTorch."; return; }
    python3 from_python.py
}

(($#)) || set -- suite sanitizer python benchmark python_benchmark
status=0
for part; do
    printf '\n## %s, at %d s\n\n' "$part" $SECONDS
    "$part" || { echo "FAILED: $part"; status=1; }
done
exit $status
