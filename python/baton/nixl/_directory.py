"""The calls of `nixl_agent` by which agents get to know each other."""

import os
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress

from baton import Agent, Error, errors
from baton.nixl._backends import Backends
from baton.nixl._config import DEFAULT_COMM_PORT, HOW_TO_OPEN, is_loopback, nixl_agent_config
from baton.nixl._descriptors import nixlRegDList, nixlXferDList
from baton.nixl._errors import nixlBackendError, nixlNotAllowedError, nixlNotFoundError, nixlRemoteDisconnectError
from baton.nixl._exchange import Listener, Verb, ask
from baton.nixl._memory import Memory
from baton.nixl._metadata import Metadata
from baton.nixl._remotes import Remote, Remotes, as_text

STARTING_SECONDS = 1.0


class Directory(Backends):
    def __init__(self, agent: Agent, config: nixl_agent_config) -> None:
        super().__init__(config.backends)
        self.name = agent.name
        self._agent = agent
        self._memory = Memory(agent, config.exposure)
        self._remotes = Remotes(agent)
        self._itself: Remote | None = None
        self._instance = os.urandom(16)
        self._loopback_only = is_loopback(config.host)
        self._starting_until = time.monotonic() + STARTING_SECONDS
        self.listen_port: int | None = None
        if config.enable_listen_thread:
            self._listen(config.host, config.listen_port)

    def _listen(self, host: str, port: int) -> None:
        alive = weakref.ref(self)

        def answer(verb: Verb, body: bytes) -> bytes:
            if (directory := alive()) is None:
                raise nixlNotFoundError("this agent has ended")
            return directory._answer(verb, body)

        listener = Listener(host, port, answer)
        self.listen_port = listener.port
        weakref.finalize(self, listener.close)

    def _answer(self, verb: Verb, body: bytes) -> bytes:
        match verb:
            case Verb.FETCH if as_text(body) == self.name:
                # A peer that was started at the same moment would otherwise get metadata with no memory in it.
                self._memory.ever_registered.wait(self._starting_until - time.monotonic())
                return self.get_agent_metadata()
            case Verb.FETCH:
                raise nixlNotFoundError(f"the agent here is {self.name!r}")
            case Verb.LOAD:
                self._remotes.add(body)
            case Verb.FORGET:
                with suppress(nixlNotFoundError):
                    self._remotes.remove(body)
            case _:
                raise nixlBackendError(f"{verb.name} is not a request")
        return b""

    def _metadata(self, descs: nixlRegDList | None) -> Metadata:
        windows = self._memory.windows(descs)
        partial = descs is not None
        return Metadata(self.name, self._instance, self._loopback_only, partial, self._agent.metadata(), windows)

    def _remote(self, name: str | bytes) -> Remote:
        if as_text(name) != self.name:
            return self._remotes.get(name)
        self._itself = self._itself or Remote(self._agent, self._metadata(None))
        self._itself.map = self._memory.map
        return self._itself

    def get_agent_metadata(self) -> bytes:
        """It holds the key to all of this agent's registered memory: keep it secret."""
        return self._metadata(None).encode()

    def get_partial_agent_metadata(
        self, descs: nixlRegDList, inc_conn_info: bool = False, backends: Sequence[str] = ()
    ) -> bytes:
        """Lists only `descs`, but holds the same key as the whole."""
        self._require(backends)
        return self._metadata(descs).encode()

    def add_remote_agent(self, metadata: bytes) -> bytes:
        """Starts connecting, and returns the agent's name: as bytes, as NIXL does."""
        return self._remotes.add(metadata).encode()

    def remove_remote_agent(self, agent: str | bytes) -> None:
        self._remotes.remove(agent)

    def make_connection(self, remote_agent: str | bytes, backends: Sequence[str] = ()) -> None:
        """Waits until the agent has been reached."""
        self._require(backends)
        remote = self._remote(remote_agent)
        try:
            remote.peer.flush().wait()
        except Error as error:
            raise remote.explain(error) from error

    def check_remote_metadata(self, agent: str | bytes, descs: nixlXferDList | None = None) -> bool:
        """Whether the agent is known, and with it all the memory in `descs`."""
        remote = self._remotes.find(agent)
        if remote is not None and descs is not None:
            try:
                remote.map.spans(descs.memory_table())
            except errors.NotFound:
                return False
        return remote is not None

    def _send(self, metadata: bytes, host: str, port: int) -> None:
        try:
            elsewhere = self._loopback_only and host != "" and not is_loopback(host)
        except OSError as error:
            raise nixlRemoteDisconnectError(f"cannot resolve {host!r}: {error}") from error
        if elsewhere:
            raise nixlNotAllowedError(f"this agent listens on loopback only; to be reached from {host}, {HOW_TO_OPEN}")
        ask(host, port, Verb.LOAD, metadata)

    def send_local_metadata(self, ip_addr: str = "", port: int = DEFAULT_COMM_PORT) -> None:
        self._send(self.get_agent_metadata(), ip_addr, port)

    def send_partial_agent_metadata(
        self,
        descs: nixlRegDList,
        inc_conn_info: bool = False,
        backends: Sequence[str] = (),
        ip_addr: str = "",
        port: int = DEFAULT_COMM_PORT,
        label: str = "",
    ) -> None:
        self._send(self.get_partial_agent_metadata(descs, inc_conn_info, backends), ip_addr, port)

    def fetch_remote_metadata(
        self, remote_agent: str | bytes, ip_addr: str = "", port: int = DEFAULT_COMM_PORT, label: str = ""
    ) -> None:
        self._remotes.add(ask(ip_addr, port, Verb.FETCH, as_text(remote_agent).encode()))

    def invalidate_local_metadata(self, ip_addr: str = "", port: int = DEFAULT_COMM_PORT) -> None:
        """Asks a peer to forget this agent. A peer that has gone has forgotten already."""
        with suppress(nixlRemoteDisconnectError):
            ask(ip_addr, port, Verb.FORGET, self.name.encode())
