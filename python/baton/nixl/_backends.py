"""The calls of `nixl_agent` that are about plugins and back ends."""

import logging
from collections.abc import Iterable, Mapping

from baton.nixl._errors import nixlInvalidParamError, nixlNotFoundError

_log = logging.getLogger(__name__)

# Two names for Baton's engine. The second is what NIXL's callers ask for by default.
PLUGINS = ("BATON", "UCX")

nixl_backend_handle = int


class Backends:
    def __init__(self, names: Iterable[str]) -> None:
        self.plugin_list = list(PLUGINS)
        self.backends: dict[str, nixl_backend_handle] = {}
        for name in names:
            if name in PLUGINS:
                self.create_backend(name)
            else:
                _log.warning("skipping the back end %r: Baton answers only to %s", name, " and ".join(PLUGINS))

    def create_backend(self, backend: str, initParams: Mapping[str, str] | None = None) -> None:
        """`initParams` tune UCX, and mean nothing to Baton."""
        if backend not in PLUGINS:
            raise nixlNotFoundError(f"there is no back end {backend!r}: Baton answers only to {' and '.join(PLUGINS)}")
        if backend in self.backends:
            raise nixlInvalidParamError(f"the back end {backend!r} was already created")
        self.backends[backend] = len(self.backends) + 1

    def get_plugin_list(self) -> list[str]:
        return self.plugin_list

    def get_plugin_mem_types(self, backend: str) -> list[str]:
        return ["DRAM_SEG", "VRAM_SEG"] if backend in PLUGINS else []

    def get_backend_mem_types(self, backend: str) -> list[str]:
        return ["DRAM_SEG", "VRAM_SEG"] if backend in self.backends else []

    def get_plugin_params(self, backend: str) -> dict[str, str]:
        return {}

    get_backend_params = get_plugin_params

    def query_xfer_backend(self, handle: object) -> str:
        return next(iter(self.backends), PLUGINS[0])

    def _require(self, backends: Iterable[str]) -> None:
        for backend in backends:
            if backend not in self.backends:
                raise nixlNotFoundError(
                    f"the back end {backend!r} was not created; this agent has {list(self.backends)}"
                )
