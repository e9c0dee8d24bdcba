"""Ranking of a group's candidate labels, by how well their embeddings separate its documents from others."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from sematopic.labeling.candidates import MAX_LABEL_WORDS, Candidate
from sematopic.labeling.groups import Level
from sematopic.labeling.word_statistics import PREPOSITIONS, UNSPACED_SCRIPT
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import compute_cosines, quantize_vectors

CONJUNCTIONS = {
    **{"en": " and ", "de": " und ", "fr": " et ", "es": " y ", "it": " e ", "pt": " e ", "nl": " en "},
    **{"sv": " och ", "da": " og ", "no": " og ", "fi": " ja ", "pl": " i ", "cs": " a ", "tr": " ve "},
    **{"ru": " и ", "uk": " та ", "el": " και ", "id": " dan ", "hi": " और ", "zh": "、", "ja": "と"},
}
_JOINED_CANDIDATE_COUNT = 5
# A one-word label with a lower coverage names a part of its group. A more general noun replaces it if that
# has this share of its fit. Fit and coverage add to the generality with this weight.
_MAX_PART_COVERAGE, _MIN_GENERAL_FIT_SHARE, _GENERAL_EVIDENCE_WEIGHT = 0.3, 0.35, 0.09
# Weights of the score's parts, relative to the embedding score, which is 1 for a group's best candidate.
_GRAMMAR_WEIGHT = 0.6
_COVERAGE_WEIGHT = 0.12
_SUFFICIENT_COVERAGE = 0.35
_RELEVANCE_WEIGHT = 0.16
_INSTANCE_PENALTY = 0.2
_LENGTH_PENALTY = 0.025
_MARGIN_WEIGHTS = 1.2, 0.8  # for a negative and a positive margin
_NAME_PENALTY = 0.35
_MIN_JOINED_COVERAGE = 0.4
_JOIN_PENALTY = 0.08
_SMALL_GROUP_JOIN_PENALTY = 1.5


def compute_lexical_score(candidate: Candidate) -> float:
    """Return a score that needs no encoder. It preselects the candidates that are embedded."""
    word_count = max(len(candidate.lemmas), 1) if not UNSPACED_SCRIPT.search(candidate.text) else 2
    support = 0.3 + candidate.coverage**0.5
    return float(candidate.relevance / word_count**0.4 * candidate.grammaticality * support)


def rank_candidates(
    candidates: list[Candidate],
    level: Level,
    index: int,
    embeddings: Mapping[str, IntArray],
    language: str,
) -> list[Candidate]:
    """Return the candidates of group `index`, and joined pairs of the best, in descending order of score.

    `embeddings` holds the quantized embedding of each candidate's text, and is empty without an encoder.
    """
    if not candidates:
        return []
    has_embeddings = bool(embeddings) and len(level.groups[index].embeddings) > 0
    if has_embeddings:
        vectors = np.stack([embeddings[candidate.text] for candidate in candidates])
        fits = _compute_separation(vectors, level, index)
    else:
        fits = np.array([compute_lexical_score(candidate) for candidate in candidates])
    scale = max(float(fits.max()), 0.25)
    adjustments = np.array([_compute_adjustment(candidate) for candidate in candidates])
    scores = fits / scale + adjustments
    if has_embeddings:
        scores[_find_general_noun(candidates, vectors, fits, int(scores.argmax()))] = scores.max() + 1e-6

    nouns = [int(rank) for rank in np.argsort(-scores, kind="stable") if candidates[rank].is_noun_phrase]
    # Each half of a joined label must be nearly as widespread as the most widespread of the best.
    min_coverage = _MIN_JOINED_COVERAGE * max(
        candidates[rank].coverage for rank in np.argsort(-scores)[:_JOINED_CANDIDATE_COUNT]
    )
    nouns = [rank for rank in nouns if candidates[rank].coverage >= max(min_coverage, 0.1)]
    pairs = [
        (first, second)
        for first, second in combinations(nouns[:_JOINED_CANDIDATE_COUNT], 2)
        if _can_join(candidates[first], candidates[second])
    ]
    if pairs:
        first, second = np.array(pairs).T
        if has_embeddings:
            pair_fits = _compute_separation(
                quantize_vectors(vectors[first] + 1.0 * vectors[second]), level, index
            )
            # The mean of two vectors is closer to a centroid than the embedding of the joined phrase is.
            pair_fits = (2 * pair_fits + np.maximum(fits[first], fits[second])) / 3
        else:
            pair_fits = 0.65 * (fits[first] + fits[second])
        pair_scores = pair_fits / scale + (adjustments[first] + adjustments[second]) / 2 - _JOIN_PENALTY
        # In a small group, a second word fits by chance.
        pair_scores -= _SMALL_GROUP_JOIN_PENALTY / max(len(level.groups[index].examples), 1)
        scores = np.append(scores, pair_scores)
        candidates = candidates + [_join_candidates(candidates[a], candidates[b], language) for a, b in pairs]
    return [candidates[rank] for rank in np.argsort(-scores, kind="stable")]


def _compute_separation(vectors: IntArray, level: Level, index: int) -> FloatArray:
    """Return each vector's similarity to the group's documents, plus its margin over other groups.

    Subtracting the standard deviation penalizes a phrase that fits only some of the documents.
    """
    similarities = compute_cosines(vectors, level.groups[index].embeddings).astype(np.float64)
    separation = similarities.mean(axis=1) - 0.5 * similarities.std(axis=1)
    if len(level.groups) > 1:
        to_centroids = compute_cosines(vectors, level.centroids)
        margin = to_centroids[:, index] - np.delete(to_centroids, index, axis=1).max(axis=1)
        # A phrase that is closer to another group misleads; a wider positive margin adds little.
        separation += np.where(margin < 0, *_MARGIN_WEIGHTS) * margin
    return np.asarray(separation)


def _find_general_noun(candidates: list[Candidate], vectors: IntArray, fits: FloatArray, best: int) -> int:
    """Return the index of the noun that should replace the candidate `best`, or `best` itself.

    The name of a broad subject is close to all of its other terms, as "baseball" is to "pitcher", "bat" and
    "league", although a more specific word is closer to its documents.
    """
    words = [index for index, own in enumerate(candidates) if len(own.text.split()) == 1]
    if best not in words or len(words) < 3 or candidates[best].coverage >= _MAX_PART_COVERAGE:
        return best
    generality = (compute_cosines(vectors[words], vectors[words]).sum(axis=1) - 1) / (len(words) - 1)
    scores = {
        index: value + _GENERAL_EVIDENCE_WEIGHT * (fits[index] + candidates[index].coverage)
        for index, value in zip(words, generality, strict=True)
        if index == best
        or (candidates[index].is_noun_phrase and fits[index] >= _MIN_GENERAL_FIT_SHARE * fits[best] > 0)
    }
    return max(scores, key=scores.__getitem__)


def _compute_adjustment(candidate: Candidate) -> float:
    """Return the part of the score that prefers short, complete phrases that most documents support."""
    words = candidate.text.split()
    # A final complement that few documents have names an instance: "flight from Dallas".
    has_complement = len(words) > 2 and words[-2] in PREPOSITIONS
    return float(
        _GRAMMAR_WEIGHT * (candidate.grammaticality - 1)
        + _COVERAGE_WEIGHT * np.log(min(candidate.coverage, _SUFFICIENT_COVERAGE) + 0.02)
        + _RELEVANCE_WEIGHT * min(candidate.relevance, 1.6)
        - _LENGTH_PENALTY * abs(len(words) - 2)
        - _NAME_PENALTY * candidate.name_share * max(0.0, 1 - 2 * candidate.coverage)
        - _INSTANCE_PENALTY * has_complement * max(0.0, 1 - 1.5 * candidate.coverage)
    )


def _can_join(first: Candidate, second: Candidate) -> bool:
    words = f"{first.text} {second.text}".lower().split()
    stems = [{lemma[:5] for lemma in candidate.lemmas} for candidate in (first, second)]
    acronyms = {"".join(word[0] for word in candidate.text.lower().split()) for candidate in (first, second)}
    repeats_itself = stems[0] & stems[1] or (len(words) > 2 and acronyms & (first.lemmas | second.lemmas))
    return len(words) < MAX_LABEL_WORDS and "and" not in words and not repeats_itself


def _join_candidates(first: Candidate, second: Candidate, language: str) -> Candidate:
    text = first.text + CONJUNCTIONS.get(language, " & ") + second.text
    return Candidate(text, first.lemmas | second.lemmas, first.relevance + second.relevance, 0.0, 1.0, False)
