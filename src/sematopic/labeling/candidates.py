"""Candidate labels for a group: its terms, and the phrases around them that several documents share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sematopic.labeling.word_statistics import (
    COPULAS,
    DETERMINERS,
    LIGHT_VERBS,
    NEGATIONS,
    POSSESSIVES,
    PREPOSITIONS,
    UNSPACED_SCRIPT,
    WordStatistics,
    split_words,
)

MAX_LABEL_WORDS = 5
_MAX_CONTENT_WORDS = 3
_ANCHOR_TERM_COUNT = 12
_MIN_SUPPORT = 0.85  # the grammaticality of a phrase that very few documents have
_LIGHT_VERB_FACTOR = 0.4
_UNRANKED_WORD_FACTOR = 0.85  # for each content word that is not among the group's terms
# Labels are sent to remote trackers, so a phrase must occur in several documents: 3, or 2 in a small group.
_MIN_DOCUMENT_COUNT, _SMALL_GROUP_SIZE = 3, 25
_INNER_WORDS = DETERMINERS | PREPOSITIONS | COPULAS | NEGATIONS | {"and"}
_IGNORED_IN_KEY = DETERMINERS | COPULAS

type _Occurrence = tuple[int, int, int]  # example index, start and end of the token span


@dataclass(frozen=True)
class Candidate:
    """A phrase that could label a group."""

    text: str
    lemmas: frozenset[str]  # of its content words
    relevance: float  # the sum of its words' weights by term rank
    coverage: float  # the share of the group's examples that contain its rarest word
    grammaticality: float  # from 0 to 1; high for a complete phrase
    is_noun_phrase: bool
    name_share: float = 0.0  # the share of its words that are proper names or codes
    term_rank: int | None = None  # if it is one of the group's ranked terms


def extract_candidates(
    terms: Sequence[str], examples: Sequence[str], statistics: WordStatistics
) -> list[Candidate]:
    """Return the candidates of one group, given its ranked `terms` and a random sample of its texts."""
    documents = [statistics.words[text] for text in examples]
    get_lemma = statistics.get_lemma
    term_words = [[word.lower() for word in split_words(term)] for term in terms]
    weights: dict[str, float] = {}
    for rank, words in enumerate(term_words):
        content = [word for word in words if statistics.is_content(word)]
        for word in content:
            weights.setdefault(get_lemma(word), 1 / (1 + rank / 4) / len(content) ** 0.5)
    anchors = {
        get_lemma(word) for words in term_words[:_ANCHOR_TERM_COUNT] for word in words
    } & weights.keys()

    document_frequency: Counter[str] = Counter()
    occurrences: defaultdict[tuple[str, ...], list[_Occurrence]] = defaultdict(list)
    for example_index, words in enumerate(documents):
        lemmas = list(map(get_lemma, words))
        document_frequency.update(set(lemmas))
        for start, end in _find_spans(words, lemmas, anchors, statistics):
            key = tuple(lemmas[index] for index in range(start, end) if words[index] not in _IGNORED_IN_KEY)
            occurrences[key].append((example_index, start, end))

    def create_candidate(words: list[str], completeness: float, is_clause: bool, text: str = "") -> Candidate:
        lemmas = frozenset(
            get_lemma(word) for word in words if statistics.is_content(word) or word in NEGATIONS
        )
        noun_score = min(1.0, 2 * statistics.estimate_noun_probability(words[-1]))
        if not LIGHT_VERBS.isdisjoint(map(get_lemma, (words[0], words[-1]))):
            completeness *= _LIGHT_VERB_FACTOR
        completeness *= _UNRANKED_WORD_FACTOR ** len(lemmas - weights.keys() - NEGATIONS)
        return Candidate(
            text or " ".join(map(statistics.get_spelling, words)),
            lemmas,
            sum(weights.get(lemma, 0.0) for lemma in lemmas),
            min((document_frequency[lemma] for lemma in lemmas), default=0) / max(len(documents), 1),
            completeness * max(noun_score, 0.9 * is_clause),
            noun_score * completeness > 0.6
            and not is_clause
            and (len(words) == 1 or not statistics.is_verb(words[0])),
            sum(map(statistics.is_name, words)) / len(words),
        )

    candidates = []
    for rank, (term, words) in enumerate(zip(terms, term_words, strict=True)):
        if UNSPACED_SCRIPT.search(term):
            candidates.append(replace(create_candidate(words, 1.0, False, term), term_rank=rank))
        elif 0 < len(words) <= MAX_LABEL_WORDS:
            spans = occurrences.get(tuple(map(get_lemma, words)), [])
            words = [statistics.get_plural(words[0])] if len(words) == 1 else words
            is_verbatim = " ".join(words) == term or len(words) == 1
            completeness = _estimate_completeness(spans, documents, statistics) if len(words) > 1 else 1.0
            is_clause = len(words) > 1 and words[0] in NEGATIONS
            candidate = create_candidate(words, completeness, is_clause, "" if is_verbatim else term)
            candidates.append(replace(candidate, term_rank=rank))
    for key, spans in occurrences.items():
        document_count = len({example_index for example_index, _, _ in spans}) if len(spans) > 1 else 0
        if document_count >= _MIN_DOCUMENT_COUNT - (len(documents) < _SMALL_GROUP_SIZE):
            words, is_clause = _choose_wording(spans, documents)
            if len(words) <= MAX_LABEL_WORDS:
                # Few occurrences are weak evidence that the words form a phrase.
                support = min(1.0, _MIN_SUPPORT + 2 * document_count / len(documents))
                completeness = support * _estimate_completeness(spans, documents, statistics)
                is_unspaced = any(map(UNSPACED_SCRIPT.search, key))
                candidates.append(
                    create_candidate(words, completeness, is_clause, "".join(words) * is_unspaced)
                )
    candidates += _concatenate_unspaced_terms(candidates[:_ANCHOR_TERM_COUNT], examples)
    return list({candidate.text.lower(): candidate for candidate in candidates}.values())


def _find_spans(
    words: list[str], lemmas: list[str], anchors: set[str], statistics: WordStatistics
) -> Iterator[tuple[int, int]]:
    """Yield the spans of two or more words that contain an anchor and have content words at both ends."""
    is_content = statistics.is_content
    anchor_indices = [index for index, lemma in enumerate(lemmas) if lemma in anchors]
    for start in sorted({index - offset for index in anchor_indices for offset in range(MAX_LABEL_WORDS)}):
        if start < 1 or not is_content(words[start]) or UNSPACED_SCRIPT.match(words[start]):
            continue
        has_anchor, content_count = lemmas[start] in anchors, 1
        for index in range(start + 1, min(start + MAX_LABEL_WORDS + 1, len(words) - 1)):
            word, previous = words[index], words[index - 1]
            if is_content(word):
                has_anchor, content_count = has_anchor or lemmas[index] in anchors, content_count + 1
                if content_count > _MAX_CONTENT_WORDS:
                    break
                if has_anchor:
                    yield start, index + 1
            elif not statistics.is_english:
                if len(word) > 3 or not word.isalpha() or index - start > 2:
                    break
            elif word not in _INNER_WORDS or (
                word in DETERMINERS and previous not in PREPOSITIONS and not statistics.is_verb(previous)
            ):
                break


def _estimate_completeness(
    spans: list[_Occurrence], documents: list[list[str]], statistics: WordStatistics
) -> float:
    """Return a low value for a fragment that is nearly always continued, such as "large language"."""
    completeness = 1.0
    for neighbors in (
        [documents[example_index][end] for example_index, _, end in spans],
        [documents[example_index][start - 1] for example_index, start, _ in spans],
    ):
        content_counts = Counter(filter(statistics.is_content, neighbors))
        continued_share = max(content_counts.values(), default=0) / (len(spans) + 1)
        completeness *= min(1.0, 1.5 - 1.3 * continued_share)
    return completeness


def _choose_wording(spans: list[_Occurrence], documents: list[list[str]]) -> tuple[list[str], bool]:
    """Return the most frequent wording of a phrase in heading style, and whether it is a clause.

    "activate my card" becomes "activate card", and "payment was declined" becomes "payment declined".
    """
    variant_counts: Counter[tuple[str, ...]] = Counter()
    clause_count = 0
    for example_index, start, end in spans:
        words = documents[example_index][start:end]
        is_negated = not NEGATIONS.isdisjoint(words)
        clause_count += is_negated or not COPULAS.isdisjoint(words)
        # An infinitive keeps its verb: "needs to be canceled".
        drops_copula = "to" not in words and (is_negated or words[-1].endswith(("ed", "ing", "en")))
        omitted = POSSESSIVES | {"this", "the"} | (COPULAS if drops_copula else set())
        variant_counts[tuple(word for word in words if word not in omitted)] += 1
    return list(variant_counts.most_common(1)[0][0]), clause_count > 0.3 * len(spans)


def _concatenate_unspaced_terms(terms: list[Candidate], examples: Sequence[str]) -> list[Candidate]:
    """Return the pairs of Chinese or Japanese terms that several documents write as one compound."""
    unspaced = [term for term in terms if UNSPACED_SCRIPT.search(term.text)]
    joined = "\n".join(examples) if unspaced else ""
    return [
        Candidate(
            text,
            first.lemmas | second.lemmas,
            first.relevance + second.relevance,
            count / len(examples),
            1.0,
            True,
        )
        for first in unspaced
        for second in unspaced
        if first is not second and (text := first.text + second.text) in joined
        if (count := sum(text in example for example in examples)) >= _MIN_DOCUMENT_COUNT
    ]
