"""The bag-of-words representation of documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sematopic.schema.cluster_model import InferenceParameters
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel
from sematopic.utils.ragged import select_segments

# Two groups of documents with this term similarity are treated as one subject.
DUPLICATE_TERM_SIMILARITY = 0.85
_GROUP_SAMPLE_SIZE = 40
_DEFAULT_PARAMETERS = InferenceParameters()


@dataclass(frozen=True, eq=False)
class DocumentTermMatrix:
    """A (n_documents, term_count) CSR matrix of term weights.

    Unlike `scipy.sparse.csr_array` it is a serializable record, and its dtypes are fixed, so that each
    numba kernel compiles once.
    """

    indptr: IntArray  # int64
    indices: IntArray  # int32
    data: FloatArray  # float32
    term_count: int

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @classmethod
    def from_matrix(cls, matrix: Any) -> DocumentTermMatrix:
        """Convert a dense or sparse matrix."""
        csr = sparse.csr_array(matrix)
        arrays = csr.indptr.astype(np.int64), csr.indices.astype(np.int32), csr.data.astype(np.float32)
        return cls(*arrays, csr.shape[1])

    @property
    def matrix(self) -> Any:
        """The same data as a `scipy.sparse.csr_array`."""
        return sparse.csr_array((self.data, self.indices, self.indptr), shape=(len(self), self.term_count))

    def select_rows(self, rows: IntArray) -> DocumentTermMatrix:
        return DocumentTermMatrix.from_matrix(self.matrix[rows])

    def select_columns(self, columns: IntArray) -> DocumentTermMatrix:
        mapping = np.full(self.term_count, -1)
        mapping[columns] = np.arange(len(columns))
        return self.remap_columns(mapping, len(columns))

    def remap_columns(self, mapping: IntArray, term_count: int) -> DocumentTermMatrix:
        """Move column i to `mapping[i]` in a matrix of `term_count` columns, or drop it if that is -1."""
        indices = mapping.astype(np.int32)[self.indices]
        return replace(self, indices=indices, term_count=term_count)._filter_entries(indices >= 0)

    def clear_rows(self, mask: BoolArray) -> DocumentTermMatrix:
        """Remove the entries of the rows in `mask`, keeping the shape."""
        return self._filter_entries(~mask[self._compute_entry_rows()])

    def sum_rows(self) -> FloatArray:
        """Return the (n_documents,) total weight of each document."""
        return _sum_by_index(self._compute_entry_rows(), self.data, len(self))

    def sum_columns(self) -> FloatArray:
        """Return the (term_count,) total weight of each term."""
        return _sum_by_index(self.indices, self.data, self.term_count)

    def sum_by_label(self, labels: IntArray, label_count: int | None = None) -> FloatArray:
        """Return the (n_labels, term_count) sums of the rows with each label."""
        label_count = label_count or int(labels.max()) + 1
        cells = labels[self._compute_entry_rows()] * self.term_count + self.indices
        sums = _sum_by_index(cells, self.data, label_count * self.term_count)
        return sums.reshape(label_count, self.term_count)

    def count_document_frequency(self) -> IntArray:
        """Return the (term_count,) number of documents that contain each term."""
        return np.bincount(self.indices, minlength=self.term_count)

    def count_group_frequencies(self, labels: IntArray, label_count: int) -> IntArray:
        """Return the (label_count, term_count) document frequencies within each label, ignoring label -1."""
        cells = (labels[self._compute_entry_rows()] + 1) * self.term_count + self.indices
        frequencies = np.bincount(cells, minlength=(label_count + 1) * self.term_count)
        return frequencies.reshape(label_count + 1, self.term_count)[1:]

    def compute_group_similarity(self, labels: IntArray, idf: FloatArray) -> FloatArray:
        """Return the (n_labels, n_labels) term similarity of the groups, with 0 on the diagonal.

        It is the larger of two cosines: of IDF-weighted totals, which is high for groups with the same top
        terms, and of the square roots of totals, which is high for groups with the same vocabulary.
        """
        # The second cosine uses a fixed-size sample: it approaches 1 for any large groups of one domain.
        totals, sample_totals = _sum_groups(self.indptr, self.indices, self.data, labels, self.term_count)
        similarity = np.maximum(
            _compute_column_cosines(totals * idf[:, None]), _compute_column_cosines(np.sqrt(sample_totals))
        )
        return np.asarray(similarity * (1 - np.eye(len(similarity))))

    def compute_idf(self) -> FloatArray:
        """Return the (term_count,) inverse document frequencies, log((n + 1) / df) + 0.1."""
        return np.log((len(self) + 1) / np.maximum(self.count_document_frequency(), 1)) + 0.1

    def _filter_entries(self, mask: BoolArray) -> DocumentTermMatrix:
        indptr = np.concatenate([[0], np.cumsum(mask)])[self.indptr]
        return DocumentTermMatrix(indptr, self.indices[mask], self.data[mask], self.term_count)

    def _compute_entry_rows(self) -> IntArray:
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))


def _sum_by_index(indices: IntArray, values: FloatArray, size: int) -> FloatArray:
    return np.asarray(np.bincount(indices, values, size), np.float64)


@compile_kernel
def _sum_groups(
    indptr: IntArray, indices: IntArray, data: FloatArray, labels: IntArray, term_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the (term_count, n_labels) sums of all rows of each label, and of its first 40 rows."""
    sizes = np.zeros(labels.max() + 1, np.int64)
    totals, sample_totals = np.zeros((term_count, sizes.size)), np.zeros((term_count, sizes.size))
    for row in range(labels.size):
        label = labels[row]
        sizes[label] += 1
        for entry in range(indptr[row], indptr[row + 1]):
            totals[indices[entry], label] += data[entry]
            if sizes[label] <= _GROUP_SAMPLE_SIZE:
                sample_totals[indices[entry], label] += data[entry]
    return totals, sample_totals


@compile_kernel
def _compute_column_cosines(profiles: FloatArray) -> FloatArray:
    """Return the cosines between the columns. Unlike BLAS, this loop has a fixed summation order."""
    count = profiles.shape[1]
    products = np.zeros((count, count))
    for profile in profiles:
        for first in range(count):
            for second in range(count if profile[first] else 0):
                products[first, second] += profile[first] * profile[second]
    cosines = np.empty_like(products)
    for first in range(count):
        for second in range(count):
            squared_norm = products[first, first] * products[second, second]
            cosines[first, second] = products[first, second] / np.sqrt(squared_norm + 1e-24)
    return cosines


def count_terms(
    tokens: Tokens, rows: IntArray, raw: bool, parameters: InferenceParameters = _DEFAULT_PARAMETERS
) -> DocumentTermMatrix:
    """Count the terms of the documents `rows`.

    Unless `raw`, a count becomes min(1 + log(count), `max_term_weight`), and a document is scaled down to
    a total of `max_document_weight`, so that no single document dominates a topic.
    """
    selected = select_tokens(tokens, rows)
    entries = np.ones(len(selected.ids), np.float32), selected.ids, selected.offsets
    matrix = sparse.csr_array(entries, shape=(len(rows), len(tokens.vocabulary)))
    matrix.sum_duplicates()
    if not raw:
        matrix.data = np.minimum(1 + np.log(matrix.data), parameters.max_term_weight)
        totals = np.maximum(DocumentTermMatrix.from_matrix(matrix).sum_rows(), parameters.max_document_weight)
        matrix.data = matrix.data * np.repeat(parameters.max_document_weight / totals, np.diff(matrix.indptr))
    return DocumentTermMatrix.from_matrix(matrix)


def select_tokens(tokens: Tokens, rows: IntArray) -> Tokens:
    """Return the tokens of the documents `rows`, with the same vocabulary."""
    return Tokens(tokens.vocabulary, *select_segments(tokens.ids, tokens.offsets, rows))


class Vocabulary:
    """A mapping from terms to their indices."""

    def __init__(self, terms: Sequence[str]) -> None:
        self._indices = {term: index for index, term in enumerate(terms)}

    def get_indices(self, terms: Sequence[str]) -> IntArray:
        """Return the index of each term, or -1 if it is unknown."""
        return np.array([self._indices.get(term, -1) for term in terms], np.int64)
