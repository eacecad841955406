import pytest

from support import servers
from support.tiny_models import write_tiny_model


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PYTHONPATH", "BATON_PYTHON", "LD_LIBRARY_PATH", "LLAMA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts `baton serve` from the given program, on a tiny model."""
    with servers.Launcher(tmp_path) as launcher:

        def start(program, env=None):
            monkeypatch.setattr(servers, "PROGRAM", program)
            return launcher.serve(write_tiny_model(tmp_path / "tiny.gguf"), "--local-prefill=never", env=env)

        yield start
