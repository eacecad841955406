import functools

import pytest

from support.servers import Launcher
from support.tiny_models import write_tiny_model


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the path of a tiny model with the given options."""

    @functools.cache
    def model(**options):
        return write_tiny_model(tmp_path_factory.mktemp("model") / "tiny.gguf", **options)

    return model


@pytest.fixture
def launch(tmp_path, monkeypatch):
    # Whatever cards the machine has, workers run on the processor.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "no-driver.json"))
    with Launcher(tmp_path) as launcher:
        yield launcher
