"""From what the user typed to the path of a GGUF file.

The hub's client and the converter are imported only where they are needed: each takes longer to load than a local
model takes to resolve.
"""

import os
import re
import sys
from pathlib import Path

from .cache import converted_path, write_once
from .choice import Checkpoint, Chooser, Gguf, choose, choose_projector, gguf_parts
from .errors import ModelError, UnavailableError

DEFAULT_MODELS = (
    "Qwen/Qwen2.5-0.5B-Instruct-GGUF",
    "HuggingFaceTB/SmolLM2-360M-Instruct-GGUF",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)

_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+(?<!\.gguf)", re.ASCII)


def resolve(model: str | None = None) -> Path:
    """Makes `model` (or the default) local and returns its GGUF's absolute path. Raises ModelError or OSError."""
    return _default() if model is None else _resolve(model, choose)


def resolve_projector(projector: str) -> Path:
    """The same, for a vision model's projector."""
    return _resolve(projector, choose_projector)


def _resolve(model: str, pick: Chooser) -> Path:
    if not model:
        raise ModelError("the model's name is empty.")
    if os.path.isfile(model):
        return _checked(Path(model))

    source, _, wanted = model.rpartition(":") if ":" in model and not os.path.isdir(model) else (model, "", "")
    if os.path.isdir(source):
        return _from_folder(Path(source).resolve(), wanted or None, pick)
    if os.path.isfile(source):
        raise ModelError(f"{source} is a file, so it has one type. Leave out ':{wanted}'.")
    if not _REPOSITORY.fullmatch(source):
        raise ModelError(f"{source} is not a file, a folder or a Hugging Face name (owner/repo).")
    return _already_downloaded(source, wanted or None, pick) or _download(source, wanted or None, pick)


def _default() -> Path:
    for repository in DEFAULT_MODELS:
        if path := _already_downloaded(repository, None, choose):
            return path
    for repository in DEFAULT_MODELS:
        try:
            return _download(repository, None, choose)
        except UnavailableError as error:
            print(f"Skipping a default model: {error}", file=sys.stderr)
    raise ModelError("none of the default models can be downloaded. Name another model, or a GGUF file.")


def _from_folder(folder: Path, wanted: str | None, pick: Chooser) -> Path:
    files = [path for pattern in ("*", "*/*.gguf") for path in folder.glob(pattern) if path.is_file()]
    sizes = {str(path.relative_to(folder)): path.stat().st_size for path in files}
    return _as_gguf(folder, pick(str(folder), sizes, wanted), folder.name)


def _already_downloaded(repository: str, wanted: str | None, pick: Chooser) -> Path | None:
    from . import hub

    found = hub.find_cached(repository, wanted, pick)
    return _as_gguf(*found, repository) if found else None


def _download(repository: str, wanted: str | None, pick: Chooser) -> Path:
    from . import hub

    choice = pick(repository, hub.list_files(repository), wanted)
    if isinstance(choice, Checkpoint):
        from .convert import check_convertible

        # A refusal should come before gigabytes of weights do.
        check_convertible(hub.download(repository, choice.metadata, quiet=True))
    print(f"Downloading {repository}", file=sys.stderr)
    return _as_gguf(hub.download(repository, choice.files), choice, repository)


def _as_gguf(folder: Path, choice: Gguf | Checkpoint, source: str) -> Path:
    if isinstance(choice, Gguf):
        return _checked(folder / choice.files[0])
    name = source.rpartition("/")[2]

    def write(destination: Path) -> None:
        from .convert import convert

        convert(folder, choice, name, destination)

    path = converted_path([folder / file for file in choice.files], f"{name}-{choice.weight_type}.gguf")
    write_once(path, write)
    return path


def _checked(path: Path) -> Path:
    # The file's own link stays unresolved: in the hub's cache it leads to a blob with no name and no sibling parts.
    parts = [path.parent.resolve() / name for name in gguf_parts(path.name)]
    for part in parts:
        if not part.is_file():
            raise ModelError(f"{part}, a part of a split GGUF, is missing.")
        with part.open("rb") as file:
            if file.read(4) != b"GGUF":
                hint = " To convert a checkpoint, name its folder." if part.suffix == ".safetensors" else ""
                raise ModelError(f"{part} is not a GGUF file.{hint}")
    return parts[0]
