"""Collocation detection in a sample, and phrase matching in any text."""

from collections.abc import Iterable, Iterator
from math import log

import numpy as np

from sematopic.preprocessing.negation import format_negator_key, is_negator_key
from sematopic.preprocessing.token_table import TokenTable, get_min_text_count
from sematopic.schema.documents import find_sorted_indices
from sematopic.schema.preprocessing import Phrase
from sematopic.utils.array_types import BoolArray, IntArray

_SEGMENT_SIZE = 1000  # tokens; each segment of a long text counts as one document
_MIN_NPMI = 0.4
# A phrase takes occurrences from its words, so it must account for this share of its rarest word's.
_MIN_SHARE_OF_RAREST = {2: 0.4, 3: 0.3}
_MIN_STANDALONE_SHARE = 0.25
_MIN_QUALIFIED_COUNT = 3  # documents
_MIN_QUALIFIED_SHARE = 0.1  # of the occurrences of the negated word or the number
_MIN_DETERMINER_SHARE = 0.5  # "no parking" has the same subject as "parking", so it needs more evidence
_NEVER_NEGATED = frozenset({"longer", "matter", "doubt", "idea", "wait", "mention", "avail"})  # idioms
_CODE_PREFIXES = frozenset({"error", "code", "http", "status", "fault", "fehler", "erreur", "errore", "erro"})
# Stop words that can start or end a compound: "back pain", "al qaeda", "decision making", "top up".
_PREFIX_STOP_WORDS = frozenset({"al", "back", "bottom", "first", "front", "full", "part", "side", "third"})
_SUFFIX_STOP_WORDS = frozenset({"making", "up"})


def find_phrases(table: TokenTable, is_english: bool, required_rows: BoolArray | None = None) -> list[Phrase]:
    """Return the collocations of two or three words.

    With `required_rows`, an (n_rows,) mask, return only those that contain one of these rows.
    """
    key_ids, keys = table.encoded_keys
    key_names, key_counts = list(key_ids), np.bincount(keys)
    is_term = table.is_term[table.ids]
    can_start, can_end = (mask[table.ids] for mask in _find_boundary_rows(table, is_english))
    min_count = max(5, round(len(table.offsets) ** 0.5 / 10))
    available = key_counts[keys] >= min_count
    phrases = []
    for size in (3, 2):
        starts = np.flatnonzero((can_start & available)[: 1 - size] & (can_end & available)[size - 1 :])
        windows = starts[:, None] + np.arange(size)
        eligible = is_term[windows].any(axis=1)
        eligible &= (can_start & is_term & available)[windows[:, 1:-1]].all(axis=1)
        if required_rows is not None:
            eligible &= required_rows[table.ids[windows]].any(axis=1)
        for positions in find_repeated_ngrams(table, starts[eligible], size, min_count):
            ngram = keys[positions[0] : positions[0] + size]
            # An n-gram that nearly always adjoins another term is a fragment, such as "large language".
            standalone_share = min(np.mean(~is_term[positions - 1]), np.mean(~is_term[positions + size]))
            if standalone_share >= _MIN_STANDALONE_SHARE and _is_collocation(
                key_counts[ngram].tolist(), len(positions), len(keys)
            ):
                phrases.append(tuple(key_names[key] for key in ngram))
                available[positions[:, None] + np.arange(size)] = False
    return phrases


def find_qualified_terms(table: TokenTable, is_english: bool, compounds: Iterable[Phrase]) -> list[Phrase]:
    """Return frequent negations such as "not working", and numeric codes such as "error 404".

    A word that starts one of the `compounds` is not negated, because that would split the compound.
    """
    key_ids, keys = table.encoded_keys
    key_names, key_counts = list(key_ids), np.bincount(keys)
    compound_starts = {phrase[0] for phrase in compounds}
    is_negator = np.array([is_negator_key(key) for key in table.keys])
    is_negatable = table.is_term & np.array([key not in compound_starts for key in table.keys])
    is_negatable &= ~np.array([form in _NEVER_NEGATED or _is_adverb(form) for form in table.forms])
    is_number = np.array([form.isdigit() and 3 <= len(form) <= 10 for form in table.forms])
    min_count = max(_MIN_QUALIFIED_COUNT, round(len(table.offsets) ** 0.5 / 10))
    phrases: list[Phrase] = []
    for is_first, is_second in ((is_negator, is_negatable), (table.match_forms(_CODE_PREFIXES), is_number)):
        starts = np.flatnonzero(is_first[table.ids[:-1]])
        for positions in find_repeated_ngrams(table, starts[is_second[table.ids[starts + 1]]], 2, min_count):
            first, second = keys[positions[0] : positions[0] + 2].tolist()
            is_determiner = is_english and key_names[first] == format_negator_key("no")
            min_share = _MIN_DETERMINER_SHARE if is_determiner else _MIN_QUALIFIED_SHARE
            if len(positions) >= min_share * key_counts[second]:
                phrases.append((key_names[first], key_names[second]))
    return phrases


def find_repeated_ngrams(
    table: TokenTable, starts: IntArray, size: int, min_count: int
) -> Iterator[IntArray]:
    """Group `starts` by their n-gram of `size` keys; yield the groups found in >= `min_count` documents."""
    key_ids, keys = table.encoded_keys
    codes = np.zeros(len(starts), np.uint64)
    for step in range(size):
        codes = codes * np.uint64(len(key_ids) | 1) + keys[starts + step].astype(np.uint64)
    order = np.argsort(codes, kind="stable")
    codes, starts = codes[order], starts[order]
    boundaries = np.flatnonzero(np.diff(codes, prepend=~codes[:1], append=~codes[-1:]))
    for group in np.flatnonzero(np.diff(boundaries) >= min_count):
        positions = starts[boundaries[group] : boundaries[group + 1]]
        text_starts = table.offsets[table.get_text_indices(positions)]
        segment_starts = positions - (positions - text_starts) % _SEGMENT_SIZE
        segment_count, text_count = (np.count_nonzero(np.diff(s)) + 1 for s in (segment_starts, text_starts))
        if segment_count >= min_count and text_count >= get_min_text_count(len(table.offsets) - 1):
            yield positions


def match_phrases(table: TokenTable, phrases: Iterable[Phrase]) -> tuple[IntArray, IntArray]:
    """Return the starts and the sizes of the leftmost-longest, non-overlapping matches of `phrases`."""
    key_ids, keys = table.encoded_keys
    # A trie with root 0. The edge from a node by a key has the code node * len(key_ids) + key id.
    children: dict[int, int] = {}
    final_nodes = []
    for phrase in phrases:
        if all(key in key_ids for key in phrase):
            node = 0
            for key in phrase:
                node = children.setdefault(node * len(key_ids) + key_ids[key], len(children) + 1)
            final_nodes.append(node)
    edges = np.array(sorted(children), np.int64)
    targets = np.array([children[edge] for edge in edges.tolist()], np.int64)
    is_final, is_first_key = np.zeros(len(edges) + 1, bool), np.zeros(len(key_ids), bool)
    is_final[final_nodes], is_first_key[edges[edges < len(key_ids)]] = True, True
    ends_text = np.zeros(len(keys), bool)
    ends_text[table.offsets[1:] - 1] = True

    sizes, size = np.zeros(len(keys), np.int32), 0
    starts = np.flatnonzero(is_first_key[keys])
    nodes = np.zeros(len(starts), np.int64)
    while len(starts):
        edge_indices = find_sorted_indices(nodes * len(key_ids) + keys[starts + size], edges)
        starts, nodes = starts[edge_indices >= 0], targets[edge_indices[edge_indices >= 0]]
        size += 1
        sizes[starts[is_final[nodes]]] = size
        continues = ~ends_text[starts + size - 1]
        starts, nodes = starts[continues], nodes[continues]

    starts, kept_starts, end = np.flatnonzero(sizes), [], 0
    for start, size in zip(starts.tolist(), sizes[starts].tolist(), strict=True):
        if start >= end:
            kept_starts.append(start)
            end = start + size
    return np.array(kept_starts, np.int64), sizes[kept_starts]


def _is_adverb(form: str) -> bool:
    return form.endswith("ly") and not form.endswith(("ply", "friendly"))


def _is_collocation(word_counts: list[int], ngram_count: int, token_count: int) -> bool:
    """Test the n-gram's share of its rarest word, and NPMI = ln(p(ab) / (p(a) p(b))) / -ln p(ab).

    a and b are its two most frequent words, which give the lowest score.
    """
    if ngram_count < _MIN_SHARE_OF_RAREST[len(word_counts)] * min(word_counts):
        return False
    p_a, p_b, p_ab = (count / token_count for count in (*sorted(word_counts)[-2:], ngram_count))
    return log(p_ab / (p_a * p_b)) / -log(p_ab) >= _MIN_NPMI


def _find_boundary_rows(table: TokenTable, is_english: bool) -> tuple[BoolArray, BoolArray]:
    """Return (n_rows,) masks of the words that can start a compound, and of those that can end one."""
    if not is_english:
        return table.is_term, table.is_term
    # A compound is a noun phrase, which excludes "results suggest", "widely adopted" and "highly effective".
    is_adverb, is_plural, is_past = (
        np.array(
            [
                word.endswith(suffix) and word.islower() and (suffix == "ly" or word != key)
                for word, key in zip(table.surface_forms, table.keys, strict=True)
            ]
        )
        for suffix in ("ly", "s", "ed")
    )
    can_start = table.is_term & ~is_adverb & ~is_plural | table.match_forms(_PREFIX_STOP_WORDS)
    can_end = table.is_term & ~is_adverb & ~is_past | table.match_forms(_SUFFIX_STOP_WORDS)
    return can_start, can_end
