"""The types and constants that callers take from `nixl._bindings`."""

from baton.nixl._config import DEFAULT_COMM_PORT as DEFAULT_COMM_PORT
from baton.nixl._descriptors import nixl_mem_t as nixl_mem_t
from baton.nixl._descriptors import nixlRegDList as nixlRegDList
from baton.nixl._descriptors import nixlXferDList as nixlXferDList
from baton.nixl._errors import nixlBackendError as nixlBackendError
from baton.nixl._errors import nixlCancelledError as nixlCancelledError
from baton.nixl._errors import nixlInvalidParamError as nixlInvalidParamError
from baton.nixl._errors import nixlMismatchError as nixlMismatchError
from baton.nixl._errors import nixlNotAllowedError as nixlNotAllowedError
from baton.nixl._errors import nixlNoTelemetryError as nixlNoTelemetryError
from baton.nixl._errors import nixlNotFoundError as nixlNotFoundError
from baton.nixl._errors import nixlNotPostedError as nixlNotPostedError
from baton.nixl._errors import nixlNotSupportedError as nixlNotSupportedError
from baton.nixl._errors import nixlRemoteDisconnectError as nixlRemoteDisconnectError
from baton.nixl._errors import nixlRepostActiveError as nixlRepostActiveError
from baton.nixl._errors import nixlUnknownError as nixlUnknownError
from baton.nixl._handles import nixlXferTelemetry as nixlXferTelemetry

NIXL_INIT_AGENT = ""
DRAM_SEG, VRAM_SEG, BLK_SEG, OBJ_SEG, FILE_SEG = nixl_mem_t
