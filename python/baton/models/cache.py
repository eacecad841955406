"""Where converted models are kept."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

# Raise this when the converter's output changes, so that earlier conversions are made again.
_CONVERTER_VERSION = 1


def converted_path(sources: Iterable[Path], file_name: str) -> Path:
    """The place for a conversion of these files. It changes when any of them does."""
    stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
    key = hashlib.sha256(ascii((_CONVERTER_VERSION, stamps)).encode()).hexdigest()[:16]
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache_home.absolute() / "baton" / "models" / key / file_name


def write_once(path: Path, write: Callable[[Path], None]) -> None:
    """Has `write` make the file unless it exists. Of several processes one writes, and none sees half a file."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another process that is writing {path.name}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if path.exists():
            return
        # One fixed name, so that what a killed process left is overwritten.
        partial = path.with_suffix(".partial")
        try:
            write(partial)
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        except OSError as error:
            raise OSError(f"cannot write {path}: {error}") from error
        finally:
            partial.unlink(missing_ok=True)
