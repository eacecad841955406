"""What an agent owns. Nothing here points back at the public objects, so dropping those closes the agent at once."""

from collections.abc import Callable
from contextlib import suppress

from baton import _core
from baton._waiting import Callbacks, LoopWatches
from baton.errors import Error


class Holdings:
    """Any thread. Each change is one operation on a dict or set, so a finaliser may call it at any moment."""

    def __init__(self, core: _core.Agent) -> None:
        self.core = core
        self.regions: dict[int, _core.Region] = {}
        self.read_only: set[int] = set()
        self.current_streams: dict[int, Callable[[], int]] = {}  # By region, for tensors of a known library.
        self.peers: dict[object, _core.Peer] = {}
        self.unflushed: set[object] = set()  # The keys of peers that may still have messages or puts queued.
        self.callbacks = Callbacks(core)
        self.watches = LoopWatches(core)

    def keep_region(self, region: _core.Region) -> _core.Region:
        if region.read_only:
            self.read_only.add(region.id)
        self.regions[region.id] = region
        return region

    def drop_region(self, region_id: int) -> None:
        # A second thread that closes it must not return before the first has finished.
        if self.core.usable and (region := self.regions.get(region_id)):
            region.deregister()
        self.regions.pop(region_id, None)
        self.read_only.discard(region_id)
        self.current_streams.pop(region_id, None)

    def keep_peer(self, peer: _core.Peer) -> object:
        key = object()
        self.peers[key] = peer
        return key

    def drop_peer(self, key: object, linger: float) -> None:
        self._flush([key], linger)
        self.peers.pop(key, None)
        self.unflushed.discard(key)

    def close(self, linger: float) -> None:
        if not self.core.usable:
            return
        try:
            self._flush(list(self.peers), linger)
        finally:
            self.core.shutdown()
            self.peers.clear()
            for region_id in list(self.regions):
                self.drop_region(region_id)
        self.callbacks.finish()

    def _flush(self, keys: list[object], linger: float) -> None:
        if not self.core.usable:
            return
        flushes = [peer.flush(linger) for key in keys if key in self.unflushed and (peer := self.peers.get(key))]
        for flush in flushes:
            with suppress(Error):
                flush.wait_for(linger)
