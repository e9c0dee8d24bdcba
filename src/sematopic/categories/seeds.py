"""The documents that support a seed, and those that are eligible to join it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sematopic.categories.diffusion import NEIGHBOR_COUNT, NeighborGraph
from sematopic.embedding.encoder import embed_texts
from sematopic.preprocessing.evaluative_words import (
    find_polarities,
    get_label_polarity,
    strip_evaluative_words,
)
from sematopic.preprocessing.lemmatization import lemmatize_word
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.vectors import compute_cosines, quantize_vectors

_MAX_KEYWORD_WORDS = 3  # A longer item is an example document.
_NEAREST_ANCHOR_COUNT = 5
_ANCHOR_TEMPERATURE = 0.05
# A contrast is a cosine rescaled so that the corpus's baseline is 0 and an identical text is 1.
_MIN_ANCHOR_CONTRAST = 0.42
_MIN_MATCH_CONTRAST = 0.1
_MIN_RELATIVE_CONTRAST = 0.55
_MIN_RECEPTIVE_COUNT = 4.3
_MIN_CERTAIN_COUNT = 3
_MIN_MATCH_SHARE = 0.15
_MAX_OPPOSITE_SHARE = 0.25
_MIN_EXAMPLE_RELEVANCE, _MIN_EXAMPLE_CLOSENESS = 0.45, 0.6
_MIN_SYNONYM_CONTRAST = 0.55


@dataclass(frozen=True, eq=False)
class SeedEvidence:
    """The matches of one seed in the sample. The first three arrays have shape (n_samples,)."""

    anchor_weights: FloatArray  # Each item of the seed spreads a weight of 1, or 0 if the corpus lacks it.
    is_eligible: BoolArray
    is_certain: BoolArray  # Keyword matches, and the members of a subject too small to spread.
    cosines: FloatArray  # (n_items, n_samples)
    is_example: BoolArray  # (n_items,)
    keywords: list[list[str]]  # The words of each item that is no example.


def find_seed_evidence(
    items: Sequence[str],
    texts: Sequence[str],
    graph: NeighborGraph,
    encoder: EncoderSpec,
    stop_words: Collection[str],
) -> SeedEvidence:
    """Match the keywords and example documents in `items` against the sample's `texts` and `graph`."""
    cosines = compute_cosines(quantize_vectors(embed_texts(encoder, items)), graph.embeddings)
    contrasts = _compute_contrasts(cosines)
    is_example = np.array(
        [len(item.split()) > _MAX_KEYWORD_WORDS or len(item.encode()) > 40 for item in items]
    )
    anchor_weights, is_eligible = np.zeros(len(texts)), np.zeros(len(texts), bool)

    # A document of the corpus is among the k nearest neighbours of about k other documents.
    # An example of a missing subject is among those of almost none. Much shorter texts are not comparable.
    min_length = np.median([len(text) for text in texts]) / 3
    is_comparable = is_example & np.array([len(item) >= min_length for item in items])
    is_receptive = _find_receptive_documents(
        cosines[is_comparable], graph.neighbor_cosines, NEIGHBOR_COUNT - 1
    )
    example_count, is_certain = int(is_comparable.sum()), np.zeros(len(texts), bool)
    is_missing = is_receptive.sum() < example_count * min(example_count, _MIN_RECEPTIVE_COUNT)
    if is_missing:
        is_certain = _find_receptive_documents(cosines[is_comparable], graph.neighbor_cosines, 2).any(axis=0)
        is_certain &= is_certain.sum() >= _MIN_CERTAIN_COUNT

    keywords = []
    for index in np.flatnonzero(~(is_comparable & is_missing)).tolist():
        item, contrast, item_is_example = items[index], contrasts[index], is_example[index]
        words = [word for word in item.lower().split() if word not in stop_words] or item.lower().split()
        matches = np.zeros(len(texts), bool) if item_is_example else _match_words(words, texts)
        if matches.any():
            # A passing mention in a document on another subject is no anchor.
            matches &= contrast >= max(
                _MIN_MATCH_CONTRAST, _MIN_RELATIVE_CONTRAST * np.quantile(contrast[matches], 0.9)
            )
        is_certain |= matches
        weights = matches.astype(np.float64)
        neutral_words = strip_evaluative_words(" ".join(words)).split()
        if not item_is_example and len(neutral_words) < len(words):
            # Embeddings barely separate "rude staff" from "friendly staff", so the text must have the word.
            is_eligible |= _match_words([word for word in words if word not in neutral_words], texts)
        else:
            if not matches.any():
                nearest = np.argsort(-contrast, kind="stable")[:_NEAREST_ANCHOR_COUNT]
                nearest = nearest[contrast[nearest] >= _MIN_ANCHOR_CONTRAST]
                weights[nearest] = np.exp((contrast[nearest] - contrast.max()) / _ANCHOR_TEMPERATURE)
            if weights.any():
                is_eligible |= item_is_example or contrast >= _MIN_RELATIVE_CONTRAST * np.median(
                    contrast[weights > 0]
                )
        anchor_weights += weights / max(weights.sum(), 1e-12)
        if not item_is_example:
            keywords.append(words)
    return SeedEvidence(anchor_weights, is_eligible, is_certain, cosines, is_example, keywords)


def confirm_members(
    evidence: SeedEvidence, members: IntArray, texts: Sequence[str], graph: NeighborGraph
) -> IntArray:
    """Return the `members` that a seed grew to, or only its direct matches if the rest is another subject.

    A few weak matches spread to whatever subject surrounds them, so the result is tested against the seed.
    Keywords support the members if enough of them contain one, or if the median member could be an anchor.
    Examples do if the members' median contrast to them is a large enough share of that to their own centroid,
    and if their nearest documents are almost as close as those of the members.
    """
    if not len(members):
        return members
    contrasts, is_example = _compute_contrasts(evidence.cosines)[:, members], evidence.is_example
    is_literal, is_match = _match_keywords(evidence.keywords, [texts[index] for index in members])
    if evidence.keywords and (
        is_match.sum() >= max(_MIN_CERTAIN_COUNT, _MIN_MATCH_SHARE * len(members))
        or np.median(contrasts[~is_example].max(axis=0)) >= _MIN_ANCHOR_CONTRAST
    ):
        return members
    if is_example.any():
        centroid = quantize_vectors(graph.embeddings[members].sum(axis=0, keepdims=True).astype(np.float64))
        centroid_cosines = compute_cosines(centroid, graph.embeddings)
        cohesion = max(float(np.median(_compute_contrasts(centroid_cosines)[0, members])), 1e-6)
        relevance = np.median(contrasts[is_example].max(axis=0)) / cohesion
        # The nearest document is left out: it is a member itself, and may be a copy of an example.
        ranks, baseline = slice(1, _NEAREST_ANCHOR_COUNT + 1), np.quantile(centroid_cosines, 0.3)
        nearest = -np.sort(-evidence.cosines[is_example], axis=1)[:, ranks]
        closeness = np.median(nearest) - baseline
        member_closeness = np.median(graph.neighbor_cosines[members, ranks]) - baseline
        if relevance >= _MIN_EXAMPLE_RELEVANCE and closeness >= _MIN_EXAMPLE_CLOSENESS * member_closeness:
            return members
    is_certain = evidence.is_certain[members] & (is_literal | (not evidence.keywords))
    return members[is_certain | (contrasts.max(axis=0) >= _MIN_SYNONYM_CONTRAST)]


def exclude_opposite_judgements(
    name: str, items: Sequence[str], members: IntArray, texts: Sequence[str]
) -> IntArray:
    """Return `members` without praise if the seed criticises, and without criticism if it praises.

    Embeddings barely separate "rude" from "friendly". If many members have the opposite judgement, nearness
    says nothing, and only those that state the seed's own judgement remain.
    """
    polarity = get_label_polarity(name) or round(sum(map(get_label_polarity, items)) / max(len(items), 1))
    if not polarity or not len(members):
        return members
    polarities = [find_polarities(texts[index]) for index in members]
    is_opposite = np.array([found == {-polarity} for found in polarities])
    if is_opposite.mean() > _MAX_OPPOSITE_SHARE:
        return members[np.flatnonzero([polarity in found for found in polarities])]
    return np.asarray(members[~is_opposite])


def _match_keywords(keywords: Sequence[Sequence[str]], texts: Sequence[str]) -> tuple[BoolArray, BoolArray]:
    """Return which `texts` contain a keyword as it is written, and which in any inflection."""
    is_literal, is_match = np.zeros((2, len(texts)), bool)
    for words in keywords:
        literal = _match_words(words, texts, lemmatize=False)
        is_literal |= literal
        # "Park House" is no match of "parking" unless some text has that form of the word.
        is_match |= _match_words(words, texts) & literal.any()
    return is_literal, is_match


def _compute_contrasts(cosines: FloatArray) -> FloatArray:
    """Rescale each row of `cosines`, shape (n_items, n_samples), so that its 30th percentile is 0."""
    baselines = np.quantile(cosines, 0.3, axis=1, keepdims=True)
    return np.asarray((cosines - baselines) / np.maximum(1 - baselines, 1e-6))


def _find_receptive_documents(cosines: FloatArray, neighbor_cosines: FloatArray, rank: int) -> BoolArray:
    """Return which documents would have each example among their `rank` nearest neighbours.

    `cosines` and the result have shape (n_examples, n_samples).
    """
    return cosines >= neighbor_cosines[:, min(rank, neighbor_cosines.shape[1] - 1)]


def _match_words(words: Sequence[str], texts: Sequence[str], lemmatize: bool = True) -> BoolArray:
    """Return a mask of the texts that contain every word or its lemma, with or without a suffix."""
    indices = list(range(len(texts)))
    for word in words:
        forms = "|".join(
            map(
                re.escape, {word, lemmatize_word(word, "en") if lemmatize else word.removesuffix("s") or word}
            )
        )
        pattern = re.compile(
            rf"\b(?:{forms})(?:e?s|e?d|ing|ly|ness)?\b" if word.isascii() else forms, re.IGNORECASE
        )
        indices = [index for index in indices if pattern.search(texts[index])]
    matches = np.zeros(len(texts), bool)
    matches[indices] = True
    return matches
