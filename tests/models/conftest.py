import threading

import pytest
from mock_hub import MockHub


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Gives each test empty caches, and keeps it from the real hub unless it starts a mock."""
    for name in ("HF_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path / "cache" / "baton"


@pytest.fixture
def hub(monkeypatch):
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.delenv("HF_HUB_OFFLINE")
        yield server
        server.shutdown()
