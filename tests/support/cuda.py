"""The stand-in for NVIDIA's driver that tests/transfer builds."""

import os
from pathlib import Path

SIMULATED_CUDA = Path(__file__).parents[2] / "build/release/simulated_cuda"


def with_simulated_cuda():
    assert SIMULATED_CUDA.exists(), "run `make test`, which builds it"
    return os.environ | {"LD_LIBRARY_PATH": str(SIMULATED_CUDA)}
