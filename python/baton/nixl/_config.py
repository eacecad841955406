"""An agent's settings: NIXL's, and after them Baton's."""

import enum
import ipaddress
import os
import socket
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import cast

from baton import Exposure

DEFAULT_COMM_PORT = 8888
HOST_VARIABLE = "BATON_NIXL_HOST"
EXPOSURE_VARIABLE = "BATON_NIXL_EXPOSURE"
HOW_TO_OPEN = f"set {HOST_VARIABLE}, or nixl_agent_config(host=...), to that host's address or to 0.0.0.0"


class nixl_thread_sync_t(enum.Enum):
    NIXL_THREAD_SYNC_NONE = 0
    NIXL_THREAD_SYNC_STRICT = 1
    NIXL_THREAD_SYNC_RW = 2
    NIXL_THREAD_SYNC_DEFAULT = 0


@dataclass
class nixl_agent_config:
    """An agent is always safe from several threads, makes progress by itself and keeps telemetry.

    So `enable_prog_thread`, `capture_telemetry`, `num_threads` and `sync_mode` change nothing.
    """

    enable_prog_thread: bool = True
    enable_listen_thread: bool = False
    listen_port: int = DEFAULT_COMM_PORT
    capture_telemetry: bool = False
    num_threads: int = 0
    backends: Sequence[str] = ("UCX",)
    sync_mode: nixl_thread_sync_t | None = None
    _: KW_ONLY
    host: str = field(default_factory=lambda: os.environ.get(HOST_VARIABLE) or "127.0.0.1")
    transfer_timeout: float = 300.0
    exposure: Exposure = field(default_factory=lambda: cast(Exposure, os.environ.get(EXPOSURE_VARIABLE) or "region"))

    def __post_init__(self) -> None:
        if not isinstance(self.sync_mode, nixl_thread_sync_t | None):
            raise TypeError(f"sync_mode must be a nixl_thread_sync_t or None, not {self.sync_mode!r}")


def is_loopback(host: str) -> bool:
    return all(ipaddress.ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))
