"""Topic coherence from an inverted index of sliding windows.

The windows that contain a term form a few runs of consecutive window numbers. The joint count of two terms
is the overlap of their runs, so scoring a topic needs no pass over the corpus.
"""

from dataclasses import dataclass

import numpy as np

from sematopic.schema.preprocessing import Tokens
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel
from sematopic.utils.ragged import count_values

TOP_TERMS = 10
NPMI_WINDOW = 10
_EPSILON = 1e-12
_CACHE_SIZE = 1 << 15
_WORD_BITS = 32  # windows per entry of a bitset; half of an int64, so that no mask has a sign bit


@dataclass(frozen=True, eq=False)
class WindowIndex:
    """For each term, the runs of sliding windows that contain it."""

    window_count: int
    offsets: IntArray  # (n_terms + 1,) into runs
    runs: IntArray  # (n_runs, 2) half-open intervals of window numbers

    @classmethod
    def from_tokens(cls, tokens: Tokens, window_size: int, term_mask: BoolArray) -> WindowIndex:
        """Index the terms in `term_mask`. A document without terms has no window."""
        frequencies = count_values(tokens.ids, len(term_mask)) * term_mask
        capacity_offsets = np.concatenate([[0], np.cumsum(frequencies)]).astype(np.int64)
        return cls(*_index_windows(tokens.ids, tokens.offsets, window_size, term_mask, capacity_offsets))


class CoherenceScorer:
    """Scores arrays of term ids against a `WindowIndex`, and caches joint counts. Not thread-safe."""

    def __init__(self, windows: WindowIndex) -> None:
        self._windows = windows
        self._cache = np.full((_CACHE_SIZE, 2), -1, np.int64)
        self._bitset = np.zeros(windows.window_count // _WORD_BITS + 1, np.int64)

    def compute_pairwise_npmi(self, terms: IntArray) -> FloatArray:
        """Return (n_terms, n_terms) NPMI = log(p(a, b) / (p(a) p(b))) / -log p(a, b); -1 for absent terms."""
        windows = self._windows
        counts = _count_joint_windows(
            windows.offsets, windows.runs, terms.astype(np.int64), self._cache, self._bitset
        )
        return _compute_npmi(counts, windows.window_count)

    def compute_c_v(self, terms: IntArray) -> float:
        """Return the mean cosine of each top term's NPMI vector with their sum (Röder et al., 2015)."""
        vectors = self.compute_pairwise_npmi(terms[:TOP_TERMS])
        total = vectors.sum(axis=0)
        norms = np.sqrt((vectors**2).sum(axis=1) * (total**2).sum())
        return float(((vectors * total).sum(axis=1) / np.maximum(norms, _EPSILON)).mean())

    def compute_npmi(self, terms: IntArray) -> float:
        """Return the mean NPMI over pairs of top terms."""
        return _average_off_diagonal(self.compute_pairwise_npmi(terms[:TOP_TERMS]))

    def compute_semantic_cv(self, terms: IntArray, cosines: FloatArray) -> float:
        """Return the paper's Equation 1: the mean over pairs of top terms of NPMI times their `cosines`."""
        return _average_off_diagonal(self.compute_pairwise_npmi(terms[:TOP_TERMS]) * cosines)


def _average_off_diagonal(matrix: FloatArray) -> float:
    return float((matrix.sum() - matrix.trace()) / max(matrix.size - len(matrix), 1))


@compile_kernel
def _index_windows(
    ids: IntArray, offsets: IntArray, window_size: int, term_mask: BoolArray, capacity_offsets: IntArray
) -> tuple[int, IntArray, IntArray]:
    """Return the fields of `WindowIndex`. `capacity_offsets` bounds the number of runs of each term.

    As in gensim, a term leaves the window when any occurrence does, even if another is still inside.
    """
    runs, cursors = np.empty((capacity_offsets[-1], 2), np.int32), capacity_offsets[:-1].copy()
    in_window = np.zeros(term_mask.size, np.bool_)
    window = 0
    for document in range(offsets.size - 1):
        terms = ids[offsets[document] : offsets[document + 1]]
        for position in range(terms.size):
            if position >= window_size:
                window += 1
                leaving = terms[position - window_size]
                if in_window[leaving]:
                    in_window[leaving] = False
                    runs[cursors[leaving] - 1, 1] = window
            entering = terms[position]
            if term_mask[entering] and not in_window[entering]:
                in_window[entering] = True
                runs[cursors[entering], 0] = window
                cursors[entering] += 1
        window += terms.size > 0
        for term in terms[max(terms.size - window_size, 0) :]:
            if in_window[term]:
                in_window[term] = False
                runs[cursors[term] - 1, 1] = window
    run_offsets = np.zeros(term_mask.size + 1, np.int64)
    for term in range(term_mask.size):
        run_count = cursors[term] - capacity_offsets[term]
        run_offsets[term + 1] = run_offsets[term] + run_count
        for run in range(run_count):
            runs[run_offsets[term] + run, 0] = runs[capacity_offsets[term] + run, 0]
            runs[run_offsets[term] + run, 1] = runs[capacity_offsets[term] + run, 1]
    return window, run_offsets, runs[: run_offsets[-1]].copy()


@compile_kernel
def _count_joint_windows(
    offsets: IntArray, runs: IntArray, terms: IntArray, cache: IntArray, bitset: IntArray
) -> IntArray:
    """Return the (n_terms, n_terms) number of windows that contain both of each pair of `terms`.

    `cache` is a direct-mapped table of (pair, count). `bitset` is zero before and after the call. It holds
    the windows of the more frequent term of a pair, so that only the runs of the other are read.
    """
    counts = np.empty((terms.size, terms.size), np.int64)
    run_counts = offsets[terms + 1] - offsets[terms]
    for row, term in enumerate(terms):
        is_marked, own_runs = False, runs[offsets[term] : offsets[term + 1]]
        for column, other in enumerate(terms):
            if (run_counts[column], column) > (run_counts[row], row):
                continue
            first, second = min(term, other), max(term, other)
            slot = (first * 40503 + second * 2654435761 >> 4) % _CACHE_SIZE
            if cache[slot, 0] != first << 32 | second:
                if not is_marked:
                    _toggle_windows(bitset, own_runs)
                    is_marked = True
                cache[slot, 0] = first << 32 | second
                cache[slot, 1] = _count_marked_windows(bitset, runs[offsets[other] : offsets[other + 1]])
            counts[row, column] = counts[column, row] = cache[slot, 1]
        if is_marked:
            _toggle_windows(bitset, own_runs)
    return counts


@compile_kernel
def _toggle_windows(bitset: IntArray, runs: IntArray) -> None:
    """Invert the bits of the windows in the disjoint (n_runs, 2) `runs`."""
    for run in range(runs.shape[0]):
        start, end = runs[run, 0], runs[run, 1]
        for word in range(start // _WORD_BITS, (end - 1) // _WORD_BITS + 1):
            bitset[word] ^= _compute_word_mask(word, start, end)


@compile_kernel
def _count_marked_windows(bitset: IntArray, runs: IntArray) -> int:
    """Return the number of windows in the (n_runs, 2) `runs` whose bit is set."""
    count = 0
    for run in range(runs.shape[0]):
        start, end = runs[run, 0], runs[run, 1]
        for word in range(start // _WORD_BITS, (end - 1) // _WORD_BITS + 1):
            bits = bitset[word] & _compute_word_mask(word, start, end)
            while bits:  # LLVM compiles this loop to a population count.
                bits &= bits - 1
                count += 1
    return count


@compile_kernel
def _compute_word_mask(word: int, start: int, end: int) -> int:
    """Return the bits of entry `word` of a bitset that stand for the windows from `start` to before `end`."""
    first_window = word * _WORD_BITS
    return (1 << min(end - first_window, _WORD_BITS)) - (1 << max(start - first_window, 0))


@compile_kernel
def _compute_npmi(counts: IntArray, window_count: int) -> FloatArray:
    """Return the NPMI of each pair of terms from the result of `_count_joint_windows`."""
    size, joint = len(counts), counts / max(window_count, 1)
    scores = np.full((size, size), -1.0)
    for row in range(size):
        for column in range(size):
            independent, observed = joint[row, row] * joint[column, column], joint[row, column] + _EPSILON
            if independent > 0:
                scores[row, column] = np.log(observed / independent) / -np.log(observed)
    return scores
