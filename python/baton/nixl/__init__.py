"""Baton's transfer engine behind NIXL's Python API, for host and CUDA memory."""

from baton.nixl._api import DEFAULT_COMM_PORT as DEFAULT_COMM_PORT
from baton.nixl._api import nixl_agent as nixl_agent
from baton.nixl._api import nixl_agent_config as nixl_agent_config
from baton.nixl._api import nixl_backend_handle as nixl_backend_handle
from baton.nixl._api import nixl_prepped_dlist_handle as nixl_prepped_dlist_handle
from baton.nixl._api import nixl_thread_sync_t as nixl_thread_sync_t
from baton.nixl._api import nixl_xfer_handle as nixl_xfer_handle
from baton.nixl._bindings import *  # noqa: F403
from baton.nixl._stand_in import stand_in as stand_in
