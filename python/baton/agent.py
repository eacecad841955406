"""One end of any number of transfers."""

import enum
import weakref
from collections.abc import Buffer, Sequence
from typing import Literal, NamedTuple

from baton import _core
from baton._closing import Closing
from baton._holdings import Holdings
from baton._streams import current_stream_of
from baton._waiting import in_slices
from baton.errors import InvalidArgument
from baton.peer import DEFAULT_LINGER, Peer
from baton.region import Access, Exposure, Region
from baton.spans import Tensor


class Notification(NamedTuple):
    peer: str
    message: bytes


class TransportStatus(NamedTuple):
    """Whether a transport works on this machine. `reason` says what it uses, or else why not and how to mend that."""

    name: str
    available: bool
    reason: str


class Capabilities(NamedTuple):
    """The promises that some transports cannot keep. All the others hold on every transport."""

    confidential: bool  # Nothing has to cross a network unencrypted.
    guarded: bool  # Only those who hold an agent's metadata reach its memory, and only what was registered for them.
    fences_puts: bool  # A fence stops every put, also those to a "put_short" region.


def capabilities_of(transport: str) -> Capabilities:
    """It loads nothing, and the transport need not work on this machine."""
    return Capabilities(*_core.capabilities_of(transport))


def probe_transports() -> list[TransportStatus]:
    return [TransportStatus(*status) for status in _core.probe_transports()]


def _choose[E: enum.Enum](choices: type[E], name: str) -> E:
    if name not in choices.__members__:
        raise InvalidArgument(f"{choices.__name__.lower()} is one of {', '.join(choices.__members__)}; not {name!r}")
    return choices[name]


class Agent(Closing):
    """Owns its regions and peers. Any thread; it does not survive fork().

    It is closed by `close`, when nothing refers to it or to anything that it made, or when the interpreter exits.
    """

    def __init__(
        self,
        name: str = "",
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        advertise: Sequence[str] = (),
        transports: Sequence[str] = (),
        encryption: Literal["between_hosts", "always", "never"] = "between_hosts",
    ) -> None:
        """
        name: how peers see this agent. Random if empty.
        host, port: where to listen for TCP; "0.0.0.0" or "::" for every interface, and 0 for any free port.
        advertise: what peers should dial, best first, each "host" or "host:port". If empty, where it listens.
        transports: those to use, by name. If empty, those in BATON_TRANSPORTS, or else all but ucx and nixl.
        """
        if not 0 <= port <= 65535:
            raise InvalidArgument(f"a port is between 0 and 65535, not {port}")
        self._core = _core.Agent(name, host, port, advertise, transports, _choose(_core.Encryption, encryption))
        self._holdings = Holdings(self._core)
        weakref.finalize(self, self._holdings.close, DEFAULT_LINGER)

    @property
    def name(self) -> str:
        return self._core.name

    def register_memory(
        self, memory: Buffer | Tensor, access: Access = "none", *, peer: str = "", exposure: Exposure = "region"
    ) -> Region:
        """Registers contiguous host or CUDA memory in place, and keeps it alive until the region is closed.

        `access` is what peers may do with it. If `peer` is given, only the holder of `metadata(peer)` reaches it.
        `exposure` says which peers on this host may map CUDA memory; "allocation" shows them all that is beside it.
        """
        core = self._core.register_memory(
            memory, _choose(_core.Access, access), peer, _choose(_core.Exposure, exposure)
        )
        if stream := current_stream_of(memory):
            self._holdings.current_streams[core.id] = stream
        return Region(self, self._holdings.keep_region(core), access)

    def register_device_address(
        self, address: int, size: int, access: Access = "none", *, peer: str = "", exposure: Exposure = "region"
    ) -> Region:
        """As `register_memory`, for CUDA memory that the caller keeps alive until the region is closed."""
        if not 0 <= address <= address + size < 1 << 64:
            raise InvalidArgument(f"{size} bytes at {address:#x} are no range of addresses")
        choices = _choose(_core.Access, access), peer, _choose(_core.Exposure, exposure)
        return Region(
            self, self._holdings.keep_region(self._core.register_device_address(address, size, *choices)), access
        )

    def allocate(self, size: int, access: Access = "none", *, peer: str = "") -> Region:
        """Allocates and registers zeroed memory, out of which peers on this host copy in one step instead of two."""
        if size < 0:
            raise InvalidArgument(f"cannot allocate {size} bytes")
        core = self._core.allocate(size, _choose(_core.Access, access), peer)
        return Region(self, self._holdings.keep_region(core), access)

    def metadata(self, peer: str = "") -> bytes:
        """What a peer needs to reach this agent. It holds a key, which is `peer`'s alone if given: keep it secret."""
        return self._core.metadata(peer)

    def connect(self, metadata: Buffer) -> Peer:
        """Starts connecting to the agent that made `metadata`. Raises only if that cannot be used at all."""
        return Peer(self, self._core.connect(metadata))

    def fence(self, peer: str) -> None:
        """On return, no write or queued put that `peer` has posted so far lands another byte or notifies."""
        self._core.fence(peer)

    def revoke(self, peer: str) -> None:
        """Disconnects `peer` and refuses it from now on. Only a new `metadata(peer)` lets it in again."""
        self._core.revoke(peer)

    def receive(self, timeout: float | None = None) -> list[Notification]:
        """Every message that has arrived, in order, after waiting up to `timeout` seconds for the first."""
        return [Notification(*each) for each in in_slices(self._core.receive, timeout)]

    async def receive_async(self) -> list[Notification]:
        """As `receive`, on an asyncio loop. Cancelling it loses no message."""
        with self._holdings.watches.on_running_loop() as watch:
            while not (arrived := self.receive(0)):
                await watch.signal()
        return arrived

    def progress(self) -> None:
        """Does a slice of the agent's work on this thread. Never required; a tight loop of it lowers latency."""
        self._core.progress()

    def close(self, linger: float = DEFAULT_LINGER) -> None:
        """Gives queued messages and puts up to `linger` seconds to arrive, then ends every transfer and wait."""
        self._holdings.close(linger)

    def __repr__(self) -> str:
        return f"<baton.Agent {self.name!r}>"
