"""The Hugging Face hub, through its own client and in that client's cache."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from huggingface_hub import RepoFile, constants, errors, get_cached_repo_tree, list_repo_tree, snapshot_download
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]
from huggingface_hub.utils.tqdm import disable_progress_bars

from .choice import Checkpoint, Chooser, Gguf
from .errors import ModelError, UnavailableError


def find_cached(repository: str, wanted: str | None, choose: Chooser) -> tuple[Path, Gguf | Checkpoint] | None:
    """The model's folder and files if all of them are here. Never uses the network.

    The choice is made from the repository's remembered listing, so it does not depend on what else was downloaded.
    """
    try:
        choice = choose(repository, {file.path: file.size for file in get_cached_repo_tree(repository)}, wanted)
        folder = snapshot_download(repository, allow_patterns=_patterns(choice.files), local_files_only=True)
    except (errors.CachedRepoTreeNotFoundError, errors.LocalEntryNotFoundError, errors.HFValidationError, ModelError):
        return None
    return Path(folder), choice


def list_files(repository: str) -> dict[str, int]:
    """The size of each of the repository's files."""
    with _explained(repository):
        entries = list_repo_tree(repository, recursive=True)
        return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}


def download(repository: str, files: Iterable[str], *, quiet: bool = False) -> Path:
    """Returns the folder that holds the files."""
    with _explained(repository), disable_progress_bars() if quiet else nullcontext():
        return Path(snapshot_download(repository, allow_patterns=_patterns(files)))


def download_dataset(repository: str, patterns: list[str]) -> Path:
    """The same for a data set. Without the network, it gives what was downloaded before."""
    with _explained(repository):
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns=patterns))


def _patterns(files: Iterable[str]) -> list[str]:
    return [glob.escape(file) for file in files]


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise ModelError(f"{repository} is not a file, a folder or a valid Hugging Face name: {error}") from error
    except (httpx.HTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
        raise UnavailableError(f"cannot download {repository}: {_reason(error)}.") from error


def _reason(error: BaseException) -> str:
    match error:
        case errors.LocalEntryNotFoundError(__cause__=BaseException() as cause):
            return _reason(cause)
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set"
        case errors.GatedRepoError():
            return "it is gated; accept its terms on its page, then set HF_TOKEN"
        case errors.RepositoryNotFoundError():
            return "there is no such folder here and no such repository on the hub (for a private one, set HF_TOKEN)"
        case errors.HfHubHTTPError(response=response):
            return f"{constants.ENDPOINT} answered {response.status_code} {response.reason_phrase}"
        case _:
            return f"no proper answer from {constants.ENDPOINT} ({' '.join(str(error).split())})"
