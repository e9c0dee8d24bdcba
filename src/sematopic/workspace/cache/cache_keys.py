"""The inputs of a cache key besides a stage's arguments: source code, library versions and model versions."""

from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import sematopic
from sematopic.config.labels import LabelSettings
from sematopic.config.model import Settings
from sematopic.config.text import TextSettings
from sematopic.persistence.serialization import compute_digest
from sematopic.workspace.files import get_checksum

ENCODING_LIBRARIES = (
    *("onnx", "onnxruntime", "sentence-transformers"),
    *("tokenizers", "torch", "transformers"),
)
_TEXT_LIBRARIES = ("icu4py", "py3langid", "regex", "rjieba", "selectolax", "simplemma", "spacy")
_NUMERIC_LIBRARIES = ("gensim", "hdbscan", "numba", "numpy", "scikit-learn", "scipy", "umap-learn")
METHOD_LIBRARIES = (*ENCODING_LIBRARIES, *_TEXT_LIBRARIES, *_NUMERIC_LIBRARIES)
# No stage of a fit runs code from these packages, so a change in them invalidates no cached result.
NON_METHOD_PACKAGES = frozenset(
    {"cli", "flows", "integrations", "operations", "pipeline", "report", "tasks", "workspace"}
)


def get_library_versions(libraries: tuple[str, ...]) -> dict[str, str]:
    """Return the version of each distribution in `libraries` that is installed."""
    versions = {}
    for library in libraries:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


@cache
def compute_code_digest(package: str, libraries: tuple[str, ...]) -> str:
    """Return a digest of the source of `sematopic.<package>` and of the versions of `libraries`.

    An empty `package` stands for all packages but `NON_METHOD_PACKAGES`.
    """
    root = Path(sematopic.__file__).parent
    paths = [path.relative_to(root) for path in sorted((root / package).rglob("*.py"))]
    if not paths:
        raise ValueError(f"The package sematopic.{package} has no source files in {root}.")
    checksums = [get_checksum(root / path) for path in paths if path.parts[0] not in NON_METHOD_PACKAGES]
    return compute_digest([checksums, get_library_versions(libraries)])


def get_model_versions(argument: object) -> list[object]:
    """Return the versions of the models that a settings `argument` names. An `EncoderSpec` holds its own."""
    match argument:
        case Settings():
            return get_model_versions(argument.text) + get_model_versions(argument.labels)
        case TextSettings(entities=str(name)) | LabelSettings(model=str(name), endpoint=None):
            return [_get_model_version(name)]
    return []


def _get_model_version(name: str) -> object:
    directory = Path(name.removeprefix("spacy:"))
    if directory.is_dir():
        paths = sorted(directory.rglob("*"))
        return [(path.name, path.stat().st_mtime_ns) for path in paths if path.is_file()]
    if name.startswith("spacy:"):
        return get_library_versions((directory.name,))
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # The stage that loads the model reports an invalid name.
        if isinstance(config_path := try_to_load_from_cache(name, "config.json"), str):
            return Path(config_path).parent.name
    return None
