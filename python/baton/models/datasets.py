"""Data sets from the hub, for `baton eval`: its Parquet files become JSON lines."""

import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import pyarrow
import pyarrow.parquet

from . import hub
from .cache import converted_path, write_once
from .errors import ModelError


def resolve_dataset(repository: str, splits: Sequence[str]) -> Path:
    """Returns a folder with NAME.jsonl for each SUBSET/NAME in `splits`. Raises ModelError or OSError."""
    snapshot = hub.download_dataset(repository, [_pattern(split) for split in splits])
    shards = {split: sorted(snapshot.glob(_pattern(split))) for split in splits}
    folder = converted_path((shard for files in shards.values() for shard in files), "data")
    for split, files in shards.items():
        if not files:
            raise ModelError(f"{repository} has no {_pattern(split)}.")
        write_once(folder / f"{PurePosixPath(split).name}.jsonl", functools.partial(_write_lines, files))
    return folder


def _pattern(split: str) -> str:
    return f"{split}-*.parquet"


def _write_lines(shards: Iterable[Path], destination: Path) -> None:
    with destination.open("w") as lines:
        for shard in shards:
            try:
                for batch in pyarrow.parquet.ParquetFile(shard).iter_batches():
                    lines.writelines(json.dumps(row, default=str) + "\n" for row in batch.to_pylist())
            except pyarrow.ArrowException as error:
                raise ModelError(f"cannot read {shard}: {error}") from error
