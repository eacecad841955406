"""Reads the files of a safetensors checkpoint."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from .errors import ModelError, UnsupportedError

type Json = dict[str, Any]

_STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def read_json(path: Path, *, optional: bool = False) -> Json:
    if not path.exists():
        if optional:
            return {}
        raise UnsupportedError(f"no {path.name}")
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise ModelError(f"{path} does not hold a JSON object.")
    return value


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str

    def read(self) -> NDArray[np.float32]:
        values = np.fromfile(self.path, _STORAGE[self.dtype], math.prod(self.shape), offset=self.offset)
        if self.dtype == "BF16":  # The upper half of a float32.
            values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(self.shape)


def index_tensors(paths: Iterable[Path]) -> dict[str, StoredTensor]:
    """Finds every tensor without reading any."""
    tensors: dict[str, StoredTensor] = {}
    for path in paths:
        # The library checks the header against the file, but cannot hand bfloat16 to numpy: hence the offsets.
        try:
            safe_open(path, "numpy")
        except SafetensorError as error:
            raise ModelError(f"{path} is damaged: {error}") from error
        with path.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            start = file.tell()
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] not in _STORAGE:
                raise UnsupportedError(f"{entry['dtype']} weights ({name})")
            if name in tensors:
                raise ModelError(f"{name} is in both {tensors[name].path} and {path}.")
            tensors[name] = StoredTensor(path, start + entry["data_offsets"][0], tuple(entry["shape"]), entry["dtype"])
    return tensors
