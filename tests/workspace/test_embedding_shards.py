import numpy as np
import pytest

from sematopic.errors import InputError
from sematopic.persistence.embedding_shards import (
    EmbeddingShard,
    link_reusable_shards,
    read_shards,
    write_shards,
)
from sematopic.persistence.model_store import load_result, save_result
from sematopic.persistence.serialization import compute_digest


def build_rows(numbers, offset=0):
    numbers = sorted(numbers)
    digests = np.array([b"%03d" % number for number in numbers], "S16")
    return EmbeddingShard(digests, np.array([[number, offset] for number in numbers], np.int8))


def save_revisions(root, corpora):
    """Return the shard names of each revision, after checking that it reads back."""
    shards, names = {}, []
    for number, rows in enumerate(corpora):
        directory = root / str(number)
        shards, is_linked = link_reusable_shards(rows, root / str(number - 1), shards, directory)
        shards |= write_shards(rows, np.flatnonzero(~is_linked), directory, compress=False)
        assert compute_digest(read_shards(directory, shards)) == compute_digest(rows)
        names.append(set(shards))
    return names


def test_a_shard_is_reused_until_one_of_its_rows_is_removed_or_changed(tmp_path):
    corpora = [
        build_rows([2, 4]),
        build_rows([1, 2, 3, 4]),
        build_rows([1, 2, 3]),
        build_rows([1, 2, 3], offset=1),
    ]

    first, grown, shrunk, changed = save_revisions(tmp_path, corpora)

    assert first < grown
    assert grown & shrunk == grown - first
    assert not shrunk & changed


def test_the_number_of_shards_is_bounded(tmp_path):
    names = save_revisions(tmp_path, [build_rows(range(count)) for count in range(1, 36)])

    assert max(map(len, names)) == 32


def test_dropping_the_oldest_documents_rewrites_one_shard(fitted, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("sematopic.persistence.embedding_shards.MAX_SHARD_SIZE", 40)
    updated = fitted.update(corpus.text[5:], ids=corpus.id[5:]).result_

    save_result(fitted.result_, tmp_path / "parent", shard_embeddings=True)
    save_result(updated, tmp_path / "child", shard_embeddings=True, parent_directory=tmp_path / "parent")

    assert sorted(path.stat().st_nlink for path in tmp_path.glob("child/embeddings-*")) == [1, 2, 2, 2, 2, 2]
    assert compute_digest(load_result(tmp_path / "child")) == compute_digest(updated)


def test_a_sharded_model_loads_unchanged_and_detects_damage(fitted, tmp_path):
    save_result(fitted.result_, tmp_path / "parent", shard_embeddings=True)
    save_result(
        fitted.result_, tmp_path / "child", shard_embeddings=True, parent_directory=tmp_path / "parent"
    )

    [shard_path] = tmp_path.glob("child/embeddings-*")
    assert shard_path.stat().st_nlink == 2
    assert compute_digest(load_result(tmp_path / "child")) == compute_digest(fitted.result_)
    shard_path.write_bytes(b"truncated")
    with pytest.raises(InputError, match="damaged"):
        load_result(tmp_path / "child")
    save_result(fitted.result_, tmp_path / "child")
    assert not shard_path.exists()
