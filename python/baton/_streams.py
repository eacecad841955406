"""The streams and events of PyTorch and CuPy, as CUDA's handles. Neither library is imported here."""

import sys
from collections.abc import Callable
from typing import Any

from baton._core import After

type Handle = tuple[After, int]

DEFAULT_STREAM: Handle = (After.default_stream, 0)
_NOTHING: Handle = (After.nothing, 0)


def current_stream_of(memory: Any) -> Callable[[], int] | None:
    """For a CUDA tensor, a way to ask its library which stream the calling thread is using on its device."""
    if (torch := sys.modules.get("torch")) and isinstance(memory, torch.Tensor) and memory.is_cuda:
        device = memory.device
        return lambda: torch.cuda.current_stream(device).cuda_stream
    if (cupy := sys.modules.get("cupy")) and isinstance(memory, cupy.ndarray):
        number = memory.device.id
        return lambda: cupy.cuda.get_current_stream(number).ptr
    return None


def handle_of(after: Any) -> Handle:
    if isinstance(after, str) and after == "nothing":
        return _NOTHING
    if hasattr(after, "__cuda_stream__"):
        return After.stream, after.__cuda_stream__()[1]
    if hasattr(after, "cuda_stream"):
        return After.stream, after.cuda_stream
    if hasattr(after, "cuda_event"):
        # PyTorch makes an event only when it is first recorded.
        return (After.event, after.cuda_event) if after.cuda_event else _NOTHING
    if type(after).__module__.startswith("cupy.cuda.stream"):
        return After.stream if hasattr(after, "wait_event") else After.event, after.ptr
    raise TypeError(f'after is a CUDA stream or event, or "nothing"; not a {type(after).__name__}')
