"""Baton's transfer engine: moves bytes between the memory of processes, on one host or several."""

import importlib

TYPE_CHECKING = False  # Type checkers read this as true, and importing `typing` takes longer than all the rest.

if TYPE_CHECKING:
    from baton import errors as errors
    from baton._core import BlockTable as BlockTable
    from baton._core import SpanList as SpanList
    from baton.agent import Agent as Agent
    from baton.agent import Capabilities as Capabilities
    from baton.agent import Notification as Notification
    from baton.agent import TransportStatus as TransportStatus
    from baton.agent import capabilities_of as capabilities_of
    from baton.agent import probe_transports as probe_transports
    from baton.errors import Error as Error
    from baton.peer import Peer as Peer
    from baton.region import Access as Access
    from baton.region import Exposure as Exposure
    from baton.region import Region as Region
    from baton.region import RegionInfo as RegionInfo
    from baton.spans import BlockRun as BlockRun
    from baton.spans import Span as Span
    from baton.transfer import Telemetry as Telemetry
    from baton.transfer import Transfer as Transfer
else:
    # The engine is loaded on first use, so the packages under this one that do not need it do not pay for it.
    _HOMES = {
        "_core": ("BlockTable", "SpanList"),
        "agent": ("Agent", "Capabilities", "Notification", "TransportStatus", "capabilities_of", "probe_transports"),
        "errors": ("Error",),
        "peer": ("Peer",),
        "region": ("Access", "Exposure", "Region", "RegionInfo"),
        "spans": ("BlockRun", "Span"),
        "transfer": ("Telemetry", "Transfer"),
    }
    __all__ = ["errors", *(name for names in _HOMES.values() for name in names)]

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'baton' has no attribute {name!r}")
        for home, names in _HOMES.items():
            module = importlib.import_module(f"baton.{home}")
            globals().update({each: getattr(module, each) for each in names})
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
