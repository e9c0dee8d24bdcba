"""Benchmark corpora with their embeddings, and operations that sample or enlarge them."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import create_temporary_path
from benchmarks.peers import ENCODER
from sematopic import SemaTopic
from sematopic.utils.array_types import FloatArray

_CHUNK_ROW_COUNT = 50_000


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents and, optionally, their row-aligned embeddings."""

    name: str
    table: pd.DataFrame  # the documents with text, indexed by line number in the source file
    vectors: FloatArray | None  # (n_documents, n_dimensions)

    def __len__(self) -> int:
        return len(self.table)

    def __str__(self) -> str:
        return f"{self.name}, {len(self):,} documents"

    @property
    def is_labelled(self) -> bool:
        """Whether every document has a `label`."""
        return "label" in self.table and bool(self.table["label"].notna().all())

    def select_rows(self, selector: Any) -> Corpus:
        """Return the rows that `selector`, a boolean mask or an array of positions, selects."""
        rows = np.arange(len(self))[np.asarray(selector)]
        return Corpus(self.name, self.table.iloc[rows], None if self.vectors is None else self.vectors[rows])

    def sample(self, size: int | None) -> Corpus:
        """Return at most `size` random rows in their original order; all rows if `size` is None."""
        return self.select_rows(np.sort(np.random.default_rng(0).permutation(len(self))[:size]))

    def drop_fraction(self, fraction: float, seed: int = 1) -> Corpus:
        """Drop each row with probability `fraction`. The draw depends only on its line number and `seed`."""
        line_numbers = self.table.index.to_numpy()
        draws = np.random.default_rng(seed).random(line_numbers.max() + 1)
        return self.select_rows(draws[line_numbers] >= fraction)

    def splice_documents(self, size: int) -> Corpus:
        """Return `size` synthetic documents, each made of the halves of two documents with the same label.

        Each vector is the mean of the two source vectors. The vectors are memory-mapped.
        """
        generator, labels = np.random.default_rng(size), self.table["label"].fillna("").to_numpy()
        head_rows = generator.integers(len(self), size=size)
        tail_rows = head_rows.copy()
        for label in pd.unique(labels):
            has_label = labels[head_rows] == label
            tail_rows[has_label] = generator.choice(np.flatnonzero(labels == label), has_label.sum())
        documents = [text.split(" ") for text in self.table["text"]]
        heads = [" ".join(words[: len(words) // 2]) for words in documents]
        tails = [" ".join(words[len(words) // 2 :]) for words in documents]
        # The index makes each text unique, so that deduplication skips none.
        texts = [
            f"{heads[head_row]} {tails[tail_row]} {index}"
            for index, (head_row, tail_row) in enumerate(zip(head_rows, tail_rows, strict=True))
        ]
        table = pd.DataFrame({"id": [f"spliced-{index}" for index in range(size)], "text": texts})
        if self.vectors is None:
            return Corpus(f"{self.name} spliced", table, None)
        shape = size, self.vectors.shape[1]
        vectors = np.lib.format.open_memmap(create_temporary_path(".npy"), "w+", np.float32, shape)
        for offset in range(0, size, _CHUNK_ROW_COUNT):
            chunk = slice(offset, offset + _CHUNK_ROW_COUNT)
            vectors[chunk] = (self.vectors[head_rows[chunk]] + self.vectors[tail_rows[chunk]]) / 2
        return Corpus(f"{self.name} spliced", table, vectors)

    def fit(self, settings: Mapping[str, Any]) -> SemaTopic:
        """Return a model fitted on this corpus with the dotted `settings`."""
        model = SemaTopic(settings=settings)
        return model.fit(self.table["text"], ids=self.table["id"], embeddings=self.vectors)

    def update(self, model: SemaTopic) -> SemaTopic:
        """Return the revision of `model` whose corpus is this one."""
        return model.update(self.table["text"], ids=self.table["id"], embeddings=self.vectors)

    def attach_vectors(self, model: SemaTopic) -> Corpus:
        """Return this corpus, with the embeddings of a `model` fitted on it if it has no vectors."""
        return self if self.vectors is not None else replace(self, vectors=model.embeddings_)

    @cached_property
    def file(self) -> Path:
        """A temporary JSON Lines file with the columns `id` and `text`."""
        path = create_temporary_path(".jsonl")
        self.table[["id", "text"]].to_json(path, orient="records", lines=True)
        return path

    @cached_property
    def vector_file(self) -> Path | None:
        """A temporary .npy file of `vectors`, or None without vectors."""
        if self.vectors is None:
            return None
        np.save(path := create_temporary_path(".npy"), self.vectors)
        return path


def read_corpora(options: Namespace) -> Iterator[Corpus]:
    """Yield each of `options.corpora` without its blank texts, sampled to `options.limit` rows."""
    vector_paths = options.embeddings or [None] * len(options.corpora)
    for path, vector_path in zip(options.corpora, vector_paths, strict=True):
        table = pd.read_json(path, lines=True, dtype=False, convert_dates=False)
        table = table.reindex(columns=["id", "text", "label", "date", "lang"])
        vectors = np.load(vector_path, mmap_mode="r") if vector_path else None
        if vectors is not None and len(vectors) != len(table):
            raise SystemExit(f"{path} has {len(table):,} rows, but {vector_path} has {len(vectors):,}.")
        corpus = Corpus(path.name.split(".")[0], table, vectors)
        yield corpus.select_rows(table["text"].fillna("").str.strip() != "").sample(options.limit)


def build_named_encoder_settings(options: Namespace) -> dict[str, Any]:
    """Return `options.settings` with an encoder, so that a model fitted on given vectors can embed."""
    return {"embedding.model": ENCODER, **options.settings}
