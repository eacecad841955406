"""NIXL's agent, on Baton's engine."""

import logging
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from baton import Agent, Error, errors
from baton.nixl._backends import PLUGINS
from baton.nixl._backends import nixl_backend_handle as nixl_backend_handle
from baton.nixl._config import DEFAULT_COMM_PORT as DEFAULT_COMM_PORT
from baton.nixl._config import nixl_agent_config as nixl_agent_config
from baton.nixl._config import nixl_thread_sync_t as nixl_thread_sync_t
from baton.nixl._descriptors import DescriptorList, deserialize, memory_table, nixlRegDList, nixlXferDList
from baton.nixl._directory import Directory
from baton.nixl._errors import nixlInvalidParamError, nixlNotSupportedError, translating
from baton.nixl._handles import IS_READ, nixlXferTelemetry, require_pairs
from baton.nixl._handles import nixl_prepped_dlist_handle as nixl_prepped_dlist_handle
from baton.nixl._handles import nixl_xfer_handle as nixl_xfer_handle
from baton.nixl._remotes import as_text

_log = logging.getLogger(__name__)

_LOCAL_SIDE = ("", "NIXL_INIT_AGENT")
_FULL_QUEUE_SECONDS = 5.0

type Indices = Sequence[int] | npt.NDArray[np.integer[Any]]
type Notifications = dict[str, list[bytes]]


def _list_or_none[L: DescriptorList](kind: type[L], descs: object, mem_type: str | None) -> L | None:
    try:
        return kind.of(descs, mem_type)
    except nixlInvalidParamError as error:
        _log.error("%s", error)
        return None


class nixl_agent(Directory):
    """Any thread. It ends when nothing refers to it, or when the interpreter exits."""

    def __init__(
        self, agent_name: str, nixl_conf: nixl_agent_config | None = None, instantiate_all: bool = False
    ) -> None:
        if not agent_name:
            raise ValueError("an agent needs a name")
        config = nixl_conf or nixl_agent_config(backends=PLUGINS if instantiate_all else ("UCX",))
        with translating:
            agent = Agent(agent_name, host=config.host)
        weakref.finalize(self, agent.close)
        super().__init__(agent, config)
        self._timeout = config.transfer_timeout
        self._notifs_lock = threading.Lock()
        self.notifs: Notifications = {}

    def allocate(self, size: int) -> npt.NDArray[np.uint8]:
        """Not in NIXL: zeroed bytes that peers on this host copy in one step instead of two. Register them as usual."""
        with translating:
            return self._memory.allocate(size)

    def get_reg_descs(self, descs: object, mem_type: str | None = None) -> nixlRegDList | None:
        """As in NIXL, it logs why `descs` cannot be used, and returns None."""
        return _list_or_none(nixlRegDList, descs, mem_type)

    def get_xfer_descs(self, descs: object, mem_type: str | None = None) -> nixlXferDList | None:
        return _list_or_none(nixlXferDList, descs, mem_type)

    def get_serialized_descs(self, descs: DescriptorList) -> bytes:
        return descs.serialize()

    def deserialize_descs(self, serialized_descs: bytes) -> nixlXferDList | nixlRegDList:
        return deserialize(serialized_descs)

    def register_memory(
        self, reg_list: object, mem_type: str | None = None, backends: Sequence[str] = ()
    ) -> nixlRegDList:
        """Lets every peer read and write the memory. What is named by address must stay valid until deregistered."""
        self._require(backends)
        descs = nixlRegDList.of(reg_list, mem_type)
        with translating:
            self._memory.register(descs)
        return descs

    def deregister_memory(self, dereg_list: nixlRegDList, backends: Sequence[str] = ()) -> None:
        self._require(backends)
        self._memory.deregister(dereg_list)

    def query_memory(self, reg_list: object, backend: str, mem_type: str | None = None) -> None:
        raise nixlNotSupportedError("query_memory is for NIXL's storage back ends, and Baton has none")

    def estimate_xfer_cost(self, req_handle: nixl_xfer_handle) -> None:
        raise nixlNotSupportedError("Baton makes no estimates; get_xfer_telemetry gives what a transfer took")

    def prep_xfer_dlist(
        self, agent_name: str | bytes, xfer_list: object, mem_type: str | None = None, backends: Sequence[str] = ()
    ) -> nixl_prepped_dlist_handle:
        """`agent_name` is "" or "NIXL_INIT_AGENT" for the local side of transfers."""
        self._require(backends)
        descriptors = memory_table(xfer_list, mem_type)
        remote = None if as_text(agent_name) in _LOCAL_SIDE else self._remote(agent_name)
        with translating:
            return nixl_prepped_dlist_handle((remote or self._memory).map, descriptors, remote)

    def make_prepped_xfer(
        self,
        operation: str,
        local_xfer_side: nixl_prepped_dlist_handle,
        local_indices: Indices,
        remote_xfer_side: nixl_prepped_dlist_handle,
        remote_indices: Indices,
        notif_msg: bytes | str = b"",
        backends: Sequence[str] = (),
        skip_desc_merge: bool = False,
    ) -> nixl_xfer_handle:
        is_read = IS_READ[operation]
        self._require(backends)
        if local_xfer_side.remote is not None or remote_xfer_side.remote is None:
            raise nixlInvalidParamError('the local side must be prepared for "", and the remote side for an agent')
        with translating:
            local, local_lengths = local_xfer_side.select(local_indices)
            remote, remote_lengths = remote_xfer_side.select(remote_indices)
        require_pairs(len(local_indices), len(remote_indices), local_lengths, remote_lengths)
        return nixl_xfer_handle(is_read, remote_xfer_side.remote, (local, remote), len(local_indices), notif_msg)

    def initialize_xfer(
        self,
        operation: str,
        local_descs: nixlXferDList,
        remote_descs: nixlXferDList,
        remote_agent: str | bytes,
        notif_msg: bytes | str = b"",
        backends: Sequence[str] = (),
    ) -> nixl_xfer_handle:
        is_read = IS_READ[operation]
        self._require(backends)
        remote = self._remote(remote_agent)
        here, there = memory_table(local_descs, None), memory_table(remote_descs, None)
        require_pairs(len(here), len(there), here[:, 1], there[:, 1])
        with translating:
            spans = self._memory.map.spans(here), remote.map.spans(there)
        return nixl_xfer_handle(is_read, remote, spans, len(here), notif_msg)

    def transfer(self, handle: nixl_xfer_handle, notif_msg: bytes | str = b"") -> str:
        """Posts the request and returns "PROC" at once. `notif_msg`, if given, replaces the request's."""
        handle.post(notif_msg, self._timeout)
        return "PROC"

    def check_xfer_state(self, handle: nixl_xfer_handle) -> str:
        """Returns "DONE" or "PROC". As in NIXL, a transfer that failed raises."""
        return "DONE" if handle.is_done() else "PROC"

    def get_xfer_telemetry(self, handle: nixl_xfer_handle) -> nixlXferTelemetry:
        return handle.telemetry()

    def release_xfer_handle(self, handle: nixl_xfer_handle) -> None:
        """Cancels the transfer if it is running. On return its local memory is never touched again."""
        handle.release()

    def release_dlist_handle(self, handle: nixl_prepped_dlist_handle) -> None:
        handle.release()

    def send_notif(self, remote_agent_name: str | bytes, notif_msg: bytes | str, backend: str | None = None) -> None:
        """NIXL's callers expect no back-pressure, so while the peer's queue is full this waits."""
        self._require([backend] if backend else ())
        remote = self._remote(remote_agent_name)
        try:
            while True:
                try:
                    return remote.peer.notify(notif_msg)
                except errors.WouldBlock:
                    remote.peer.flush(timeout=_FULL_QUEUE_SECONDS).wait()
        except Error as error:
            raise remote.explain(error) from error

    def _collect(self, into: Notifications, backends: Sequence[str]) -> Notifications:
        self._require(backends)
        with translating:
            for peer, message in self._agent.receive(0):
                into.setdefault(peer, []).append(message)
        return into

    def get_new_notifs(self, backends: Sequence[str] = ()) -> Notifications:
        return self._collect({}, backends)

    def update_notifs(self, backends: Sequence[str] = ()) -> Notifications:
        """Adds new notifications to `notifs`, and returns that."""
        with self._notifs_lock:
            return self._collect(self.notifs, backends)

    def check_remote_xfer_done(
        self,
        remote_agent_name: str | bytes,
        lookup_tag: bytes,
        backends: Sequence[str] = (),
        tag_is_prefix: bool = True,
    ) -> bool:
        """Takes out of `notifs` the first message from that agent that starts with the tag, or else contains it."""
        with self._notifs_lock:
            messages = self._collect(self.notifs, backends).get(as_text(remote_agent_name), [])
            for position, message in enumerate(messages):
                if message.startswith(lookup_tag) if tag_is_prefix else lookup_tag in message:
                    del messages[position]
                    return True
        return False
