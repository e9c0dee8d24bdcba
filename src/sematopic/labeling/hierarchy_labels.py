"""A distinct label and a one-sentence description for every cluster, topic and subtopic."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from sematopic.config.labels import LabelSettings
from sematopic.embedding.encoder import embed_texts
from sematopic.labeling.candidates import Candidate, extract_candidates
from sematopic.labeling.groups import LEVELS, GroupKey, Level
from sematopic.labeling.scoring import CONJUNCTIONS, compute_lexical_score, rank_candidates
from sematopic.labeling.word_statistics import DETERMINERS, WordStatistics, split_words
from sematopic.preprocessing.evaluative_words import GENERAL_LABEL, get_label_polarity, is_general_feedback
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.utils.vectors import quantize_vectors

_EMBEDDED_CANDIDATE_COUNTS = {"cluster": 26, "topic": 26, "subtopic": 16}
_EMBEDDED_TERM_RANKS = range(8)
_DESCRIPTION_ITEM_COUNT = 4
_MIN_JUDGEMENT_COVERAGE = {1: 0.5, -1: 0.25}  # for praise and for complaint
_IGNORED_IN_COMPARISON = DETERMINERS | {"&", *(word.strip() for word in CONJUNCTIONS.values())}


@dataclass(frozen=True, eq=False)
class LabelContext:
    """The inputs of labelling other than the groups."""

    language: str
    stop_words: tuple[str, ...]
    reserved_labels: tuple[str, ...]  # Users' names, and the labels of topics that ended.
    encoder: EncoderSpec | None
    allows_judgements: bool = True  # False if praise and complaint are counted within one topic.


@dataclass(frozen=True, eq=False)
class HierarchyLabels:
    """Labels and descriptions by level, then by index."""

    labels: dict[str, tuple[str, ...]]
    descriptions: dict[str, tuple[str, ...]]
    messages: tuple[str, ...]


def label_hierarchy(
    levels: dict[str, Level], context: LabelContext, settings: LabelSettings
) -> HierarchyLabels:
    """Label the groups that have no label yet. A group with one child shares that child's label."""
    children = _find_children(levels)
    aliases = _find_aliases(levels, children)
    unaliased = [
        (name, index)
        for name in LEVELS
        for index in range(len(levels[name].groups))
        if (name, index) not in aliases
    ]
    ranked = _rank_all_candidates(
        levels, [key for key in unaliased if not levels[key[0]].groups[key[1]].description], context
    )

    labels = {key: label for key in unaliased if (label := levels[key[0]].groups[key[1]].label)}
    proposals: dict[GroupKey, str] = {}
    messages: tuple[str, ...] = ()
    if settings.model:
        from sematopic.labeling.llm import propose_labels

        defaults = {key: labels.get(key) or next(_list_choices(ranked[key], ())) for key in unaliased}
        proposals, messages = propose_labels(
            levels, defaults, [key for key in unaliased if key not in labels], settings
        )

    # Topics choose first, because they are shown most; within a level, existing labels and large groups do.
    priority = {"topic": 0, "cluster": 1, "subtopic": 2}
    unaliased.sort(key=lambda key: (priority[key[0]], key not in labels, -levels[key[0]].groups[key[1]].size))
    owners: dict[frozenset[str], GroupKey | None] = dict.fromkeys(
        map(normalize_label, context.reserved_labels)
    )
    for key in unaliased:
        group = levels[key[0]].groups[key[1]]
        is_general = not context.allows_judgements and is_general_feedback(group.terms)
        preferred = labels.get(key) or proposals.get(key) or (GENERAL_LABEL if is_general else None)
        choices = _list_choices(ranked.get(key, []), group.terms, preferred)
        # A subtopic may repeat its own topic's label, once. An existing label may equal a reserved one.
        allowed_owners = [("topic", group.parent)] * (key[0] == "subtopic") + [None] * (key in labels) + [key]
        labels[key] = next(
            choice for choice in choices if owners.get(normalize_label(choice), key) in allowed_owners
        )
        owners[normalize_label(labels[key])] = key

    def describe_group(key: GroupKey) -> str:
        group = levels[key[0]].groups[key[1]]
        if key[0] == "cluster":
            largest = sorted(children[key], key=lambda child: -levels["topic"].groups[child[1]].size)
            return _describe_children([labels[child] for child in largest])
        return group.description or _describe_phrases(ranked[key], group.terms)

    resolved = {
        name: [aliases.get((name, index), (name, index)) for index in range(len(levels[name].groups))]
        for name in LEVELS
    }
    return HierarchyLabels(
        {name: tuple(labels[key] for key in keys) for name, keys in resolved.items()},
        {name: tuple(map(describe_group, keys)) for name, keys in resolved.items()},
        messages,
    )


def normalize_label(label: str) -> frozenset[str]:
    """Return the words of a label without order, case, plural endings, determiners and conjunctions."""
    return frozenset(
        word.removesuffix("s") for word in {*split_words(label.casefold())} - _IGNORED_IN_COMPARISON
    )


def _find_children(levels: dict[str, Level]) -> dict[GroupKey, list[GroupKey]]:
    children: dict[GroupKey, list[GroupKey]] = {}
    for parent_level, level in (("cluster", "topic"), ("topic", "subtopic")):
        for index, group in enumerate(levels[level].groups):
            children.setdefault((parent_level, group.parent), []).append((level, index))
    return children


def _find_aliases(
    levels: dict[str, Level], children: dict[GroupKey, list[GroupKey]]
) -> dict[GroupKey, GroupKey]:
    """Map each cluster or subtopic that has exactly the documents of one topic to that topic."""
    aliases = {}
    for parent, (first_child, *other_children) in children.items():
        if not other_children:
            aliases.update({parent: first_child} if parent[0] == "cluster" else {first_child: parent})
    return aliases


def _rank_all_candidates(
    levels: dict[str, Level], keys: list[GroupKey], context: LabelContext
) -> dict[GroupKey, list[Candidate]]:
    """Return the ranked candidates of each group in `keys`. Each distinct phrase is embedded once."""
    groups = {key: levels[key[0]].groups[key[1]] for key in keys}
    texts = dict.fromkeys(chain.from_iterable(group.examples for group in groups.values()))
    terms = {term for level in levels.values() for group in level.groups for term in group.terms}
    term_words = {word for term in terms for word in split_words(term)[-1:] + split_words(term)[:1]}
    term_words |= {word for term in terms if " " not in term for word in split_words(term)}
    statistics = WordStatistics(texts, context.stop_words, term_words, context.language)
    candidates = {}
    for key, group in groups.items():
        extracted = extract_candidates(group.terms, group.examples, statistics)
        extracted = [
            candidate for candidate in extracted if _has_supported_polarity(candidate, context)
        ] or extracted
        extracted.sort(
            key=lambda own: (own.term_rank in _EMBEDDED_TERM_RANKS, compute_lexical_score(own)), reverse=True
        )
        candidates[key] = extracted[: _EMBEDDED_CANDIDATE_COUNTS[key[0]]]
    phrases = sorted({candidate.text for own in candidates.values() for candidate in own})
    embeddings = {}
    if context.encoder and phrases:
        embeddings = dict(
            zip(phrases, quantize_vectors(np.asarray(embed_texts(context.encoder, phrases))), strict=True)
        )
    return {
        key: rank_candidates(own, levels[key[0]], key[1], embeddings, context.language)
        for key, own in candidates.items()
    }


def _has_supported_polarity(candidate: Candidate, context: LabelContext) -> bool:
    """Return False for a judgement that too few documents make: embeddings put "rude" beside "friendly"."""
    polarity = get_label_polarity(candidate.text) if context.language == "en" else 0
    return not polarity or (
        context.allows_judgements and candidate.coverage >= _MIN_JUDGEMENT_COVERAGE[polarity]
    )


def _list_choices(
    ranked: Iterable[Candidate], terms: Sequence[str], preferred: str | None = None
) -> Iterator[str]:
    """Yield labels in order of preference, without end."""
    choices = [preferred] * bool(preferred) + [_capitalize_label(candidate.text) for candidate in ranked]
    best = choices[0] if choices else "Topic"
    yield from filter(None, choices or [best])
    yield from (f"{best} ({term})" for term in terms if term not in str(best).lower())
    yield from (f"{best} {number}" for number in count(2))


def _capitalize_label(text: str) -> str:
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


def _describe_phrases(ranked: list[Candidate], terms: Sequence[str]) -> str:
    """Return a sentence with the best phrases that add new words. Several documents share each of them."""
    phrases: list[str] = []
    used_lemmas: set[str] = set()
    for candidate in ranked:
        is_new = len(candidate.lemmas - used_lemmas) > len(candidate.lemmas) / 2
        if is_new and candidate.coverage > 0 and len(phrases) < _DESCRIPTION_ITEM_COUNT:
            phrases.append(candidate.text)
            used_lemmas |= candidate.lemmas
    phrases = phrases or list(terms[:_DESCRIPTION_ITEM_COUNT])
    return f"Documents that mention {_format_items(phrases)}." if phrases else "Documents that share no term."


def _describe_children(labels: list[str]) -> str:
    remaining_count = len(labels) - _DESCRIPTION_ITEM_COUNT
    remainder = f", among {len(labels)} topics" if remaining_count > 0 else ""
    return f"Covers {_format_items(labels[:_DESCRIPTION_ITEM_COUNT])}{remainder}."


def _format_items(items: Sequence[str]) -> str:
    *others, last = (f"“{item}”" for item in items)
    return f"{', '.join(others)} and {last}" if others else last
