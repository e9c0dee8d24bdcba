"""Model files from a directory, from the Hugging Face cache, or else from the Hub."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sematopic.errors import UnavailableError
from sematopic.utils.atomic_write import compute_checksum
from sematopic.utils.progress import DisabledProgressBar

# Configuration, sentence-transformers' numbered modules and the tokenizer. Code is never downloaded.
_CONFIG_PATTERNS = (
    "config*.json",
    "modules.json",
    "sentence_*config.json",
    "[0-9]_*/*.json",
    "[0-9]_*/*model.*",
)
_TOKENIZER_PATTERNS = ("tokenizer*", "*_tokens*.json", "vocab.*", "merges.txt", "*piece*.model", "spm.model")
_GENERATION_PATTERNS = ("chat_template.*", "generation_config.json")
_WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")


@dataclass(frozen=True)
class ModelFiles:
    """The location of one revision of a model."""

    name: str
    revision: str  # the Hub's commit, or a checksum of the directory
    directory: Path

    def read_json(self, name: str) -> Any:
        """Return the content of one of the model's JSON files, or an empty dict if it does not exist."""
        path = self.directory / name
        with self.translate_load_errors():
            return json.loads(path.read_bytes()) if path.exists() else {}

    @contextmanager
    def translate_load_errors(self) -> Iterator[None]:
        """Raise any failure as `UnavailableError`. The libraries that read models share no error class."""
        try:
            yield
        except UnavailableError:
            raise
        except Exception as error:
            raise UnavailableError(
                f"The model {self.name} cannot be loaded ({_summarize_error(error)}). If its files in "
                f"{self.directory} are damaged, download them again; otherwise name another model."
            ) from error


def fetch_model(name: str, revision: str | None = None, *, is_encoder: bool = False) -> ModelFiles:
    """Locate a model by Hub name or directory. The network is used only if the cache has no complete copy.

    With `is_encoder`, the copy must include the optional files that set the window and the pooling.
    """
    directory = Path(name).expanduser()
    if directory.is_dir():
        return _describe_directory(directory.resolve(), revision)
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    repositories = [name] if "/" in name else [name, f"sentence-transformers/{name}"]
    problem, hint = "it has no weights", ""
    for offline in (True, False):
        for repository in repositories:
            try:
                snapshot = _download_snapshot(repository, revision, offline)
            except GatedRepoError:
                raise UnavailableError(
                    f"The model {repository} is gated. Accept its terms on its Hugging Face page, then set "
                    "the environment variable HF_TOKEN to an access token of that account."
                ) from None
            except Exception as error:  # from the disk, the HTTP client or the validation of the name
                if not offline:
                    problem = _summarize_error(error)
                if isinstance(error, RepositoryNotFoundError) or "401" in problem or "403" in problem:
                    hint = " A private or gated model needs an access token in HF_TOKEN."
                continue
            if snapshot:
                files = ModelFiles(repository, snapshot.name, snapshot)
                if not is_encoder or _has_encoder_config(files):
                    return files
                problem = f"the copy in {snapshot} may lack modules.json or sentence_bert_config.json"
    raise UnavailableError(
        f"The model {name} has no complete copy on this machine and cannot be downloaded ({problem}). Check "
        "the name and the connection, or run `sematopic download` on a machine with a network and copy its "
        f"Hugging Face cache here, or name a directory that contains the model.{hint}"
    )


def _download_snapshot(repository: str, revision: str | None, offline: bool) -> Path | None:
    """Return the snapshot directory, or None if the repository has no weights in a known format."""
    from huggingface_hub import snapshot_download

    patterns = [*_CONFIG_PATTERNS, *_TOKENIZER_PATTERNS, *_GENERATION_PATTERNS]
    for weights in _WEIGHT_PATTERNS:
        directory = Path(
            snapshot_download(
                repository,
                revision=revision,
                local_files_only=offline,
                allow_patterns=[*patterns, weights, f"{weights}.index.json"],
                ignore_patterns=["onnx/*", "openvino/*"],
                tqdm_class=DisabledProgressBar,
            )
        )
        if any(directory.glob(weights)) or any(directory.glob(f"0_*/{weights}")):
            return directory
    return None


def _has_encoder_config(files: ModelFiles) -> bool:
    """Return whether a cached snapshot is known to have every file that sets its window and pooling.

    A snapshot that another program downloaded file by file can lack them, and still loads.
    """
    from huggingface_hub import get_cached_repo_tree, try_to_load_from_cache
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        get_cached_repo_tree(files.name, revision=files.revision)
    except CachedRepoTreeNotFoundError:
        required = ["modules.json", "tokenizer_config.json"]
        for module in files.read_json("modules.json"):
            if module["type"].endswith("Transformer"):
                required.append(Path(module["path"], "sentence_bert_config.json").as_posix())
            elif module["type"].endswith(("Pooling", "Dense")):
                required.append(f"{module['path']}/config.json")
        # The cache also records files that the repository is known not to have.
        return all(try_to_load_from_cache(files.name, name, revision=files.revision) for name in required)
    return True  # `snapshot_download` has checked the snapshot against this listing


def _describe_directory(directory: Path, revision: str | None) -> ModelFiles:
    patterns = (*_CONFIG_PATTERNS, *_TOKENIZER_PATTERNS, *_WEIGHT_PATTERNS)
    checksum = hashlib.sha256()
    for path in sorted({path for pattern in patterns for path in directory.glob(pattern)}):
        if path.is_file():
            checksum.update(compute_checksum(path).encode())
    if revision not in (None, checksum.hexdigest()):
        raise UnavailableError(
            f"The model in {directory} has changed since these topics were fitted with it. "
            "Restore the earlier files, or refit with fresh=True (--fresh)."
        )
    return ModelFiles(str(directory), checksum.hexdigest(), directory)


def _summarize_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200].rstrip(". ")
