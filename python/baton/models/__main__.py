"""`python -m baton.models [MODEL]`. Standard output is one line, the GGUF's path; all else goes to standard error."""

import argparse
import os
import signal
import sys
from pathlib import Path

from . import ModelError, resolve
from .resolver import resolve_projector


def _make_local(options: argparse.Namespace) -> Path:
    if options.splits:
        from .datasets import resolve_dataset

        return resolve_dataset(options.model or "", options.splits.split(","))
    return resolve_projector(options.model or "") if options.projector else resolve(options.model)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m baton.models", description="Make a model local and print the path of its GGUF file."
    )
    parser.add_argument(
        "model",
        nargs="?",
        metavar="MODEL",
        help="a GGUF file, FOLDER[:TYPE] or OWNER/REPO[:TYPE] (default: a small instruction-tuned model)",
    )
    parser.add_argument("--projector", action="store_true", help="take MODEL's vision projector instead")
    parser.add_argument("--splits", metavar="SUBSET/SPLIT,...", help="MODEL is a data set; print the folder of these")
    options = parser.parse_args()
    # Python's own handler would wait for the download threads. Dying at any point leaves both caches sound.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        path = os.fsencode(_make_local(options))
    except (ModelError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: downloading and converting needs {error.name}. Install baton-llm[models].")
    if b"\n" in path:
        sys.exit(f"error: the model's path {os.fsdecode(path)!r} holds a line break. Rename it.")
    sys.stdout.buffer.write(path + b"\n")


if __name__ == "__main__":
    main()
