from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileOpener

import sematopic
from sematopic.errors import UnavailableError
from sematopic.workspace.cache import cache_keys
from sematopic.workspace.cache.artifact_store import ArtifactStore, CacheMissError


@pytest.fixture
def store(tmp_path):
    store = ArtifactStore(str(tmp_path))
    store.put("records/numbers", np.arange(1000))
    return store


def fail_reads(monkeypatch, failure_count):
    remaining_failures, read = iter(range(failure_count)), LocalFileOpener.read

    def read_with_timeout(self, *arguments):
        if next(remaining_failures, None) is not None:
            raise TimeoutError("The read timed out.")
        return read(self, *arguments)

    monkeypatch.setattr(LocalFileOpener, "read", read_with_timeout)


def test_one_read_timeout_is_retried(store, monkeypatch):
    fail_reads(monkeypatch, 1)

    assert store.get("records/numbers", np.ndarray).tolist() == list(range(1000))


def test_repeated_read_timeouts_raise_and_keep_the_record(store, monkeypatch):
    fail_reads(monkeypatch, 3)

    with pytest.raises(UnavailableError, match="TimeoutError"):
        store.get("records/numbers", np.ndarray)

    assert store.get("records/numbers", np.ndarray).sum() == 499_500


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:4000], lambda data: data[:4000] + b"xx" + data[4002:]]
)
def test_corrupted_record_is_a_cache_miss_and_is_deleted(store, tmp_path, corrupt):
    path = tmp_path / "records" / "numbers"
    path.write_bytes(corrupt(path.read_bytes()))

    with pytest.raises(CacheMissError):
        store.get("records/numbers", np.ndarray)

    assert store.list_names("records") == []


def test_failed_write_keeps_the_previous_record_and_no_temporary_file(store):
    with pytest.raises(TypeError):
        store.put("records/numbers", object())

    assert store.list_names("records") == ["records/numbers"]
    assert len(store.get("records/numbers", np.ndarray)) == 1000


def test_code_digest_refuses_an_unknown_package():
    with pytest.raises(ValueError, match="no source files"):
        cache_keys.compute_code_digest("embeddings", ())


def test_libraries_in_the_code_digest_are_locked():
    lock = (Path(__file__).parents[2] / "requirements.lock").read_text()

    assert set(cache_keys.METHOD_LIBRARIES) <= {line.partition("==")[0] for line in lock.splitlines()}


def test_packages_excluded_from_the_code_digest_exist():
    root = Path(sematopic.__file__).parent

    # In a checkout, flows/ and tasks/ are at the repository's root.
    assert all((root / name).is_dir() for name in cache_keys.NON_METHOD_PACKAGES - {"flows", "tasks"})
