"""The other agents that an agent knows, by name."""

import logging
import threading
from functools import partial

from baton import Agent, Error, Transfer, _core, errors
from baton.nixl._config import HOW_TO_OPEN
from baton.nixl._errors import nixlError, nixlInvalidParamError, nixlNotFoundError, translate, translating
from baton.nixl._metadata import Metadata, Window

_log = logging.getLogger(__name__)


def as_text(name: str | bytes) -> str:
    """NIXL gives an agent's name as bytes in one place, and takes it back as bytes or text everywhere."""
    return name.decode(errors="replace") if isinstance(name, bytes) else name


class Remote:
    """One run of another agent. Region ids mean nothing across a restart, so that makes a new Remote."""

    def __init__(self, agent: Agent, metadata: Metadata) -> None:
        self.name = metadata.name
        self.instance = metadata.instance
        self.removed = False
        self._loopback_only = metadata.loopback_only
        self._windows: dict[tuple[int, int], Window] = {}
        self.learn(metadata)
        self.peer = agent.connect(metadata.engine)

    def learn(self, metadata: Metadata) -> None:
        windows = {window[:2]: window for window in metadata.windows}
        if metadata.partial:
            windows = self._windows | windows
        self.map = _core.AddressMap(list(windows.values()))
        self._windows = windows

    def explain(self, error: Error) -> nixlError:
        if self.removed:
            return nixlNotFoundError(f"agent {self.name!r} was removed or has restarted; prepare its lists again")
        if self._loopback_only and isinstance(error, errors.Unavailable | errors.TimedOut | errors.Denied):
            advice = f". Agent {self.name!r} listens on loopback only: if it is on another host, there {HOW_TO_OPEN}"
            return translate(error, advice)
        return translate(error)

    def close(self) -> None:
        self.removed = True
        self.peer.close()


def _warn_if_unreachable(remote: Remote, connecting: Transfer) -> None:
    try:
        connecting.poll()
    except errors.Cancelled:
        pass
    except Error as error:
        _log.warning("cannot reach agent %r: %s", remote.name, remote.explain(error))


class Remotes:
    """Any thread."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._lock = threading.Lock()
        self._by_name: dict[str, Remote] = {}

    def add(self, data: bytes) -> str:
        metadata = Metadata.decode(data)
        if metadata.name == self._agent.name:
            raise nixlInvalidParamError(f"this metadata is that of an agent with this one's name, {metadata.name!r}")
        with self._lock, translating:
            known = self._by_name.get(metadata.name)
            if known and known.instance == metadata.instance:
                known.learn(metadata)
                return metadata.name
            remote = self._by_name[metadata.name] = Remote(self._agent, metadata)
            # Nothing else would tell a caller that only sends notifications.
            remote.peer.flush().add_done_callback(partial(_warn_if_unreachable, remote))
        if known:
            known.close()
        return metadata.name

    def find(self, name: str | bytes) -> Remote | None:
        return self._by_name.get(as_text(name))

    def get(self, name: str | bytes) -> Remote:
        remote = self.find(name)
        if remote is None:
            raise nixlNotFoundError(f"agent {as_text(name)!r} is not known; give its metadata to add_remote_agent")
        return remote

    def remove(self, name: str | bytes) -> None:
        with self._lock:
            remote = self.get(name)
            del self._by_name[remote.name]
        remote.close()
