"""CUDA tensors. The driver is the simulated one, except in the bundle from `make gpu-check`."""

import importlib.util
import os
from pathlib import Path

import pytest

from support.cuda import with_simulated_cuda

ON_A_GPU = "BATON_GPU_CHECK" in os.environ


@pytest.fixture
def play(python):
    def run(library, scene, **settings):
        if library != "driver" and not (ON_A_GPU and importlib.util.find_spec(library)):
            pytest.skip(f"it needs {library} and a GPU")
        environment = os.environ if ON_A_GPU else with_simulated_cuda()
        python(Path(__file__).with_name("device_scenes.py"), library, scene, env=environment | settings)

    return run


@pytest.mark.parametrize("library", ["driver", "torch", "cupy"])
@pytest.mark.parametrize(
    "scene", ["tensors_move_by_the_path_that_their_exposure_allows", "nixl_moves_vram", "misuse_is_refused"]
)
def test_tensors(play, library, scene):
    play(library, scene)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_writes_wait_for_streams_and_events(play, library):
    play(library, "writes_wait_for_streams_and_events")


def test_a_graph_is_captured_beside_a_transfer(play):
    play("torch", "a_graph_is_captured_beside_a_transfer")


def test_expandable_segments_are_bounced(play):
    play("torch", "expandable_segments_are_bounced", PYTORCH_ALLOC_CONF="expandable_segments:True")
