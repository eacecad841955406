import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Gives each test empty caches, and keeps it from the real hub unless it starts a mock."""
    for name in ("HF_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path / "cache" / "baton"
