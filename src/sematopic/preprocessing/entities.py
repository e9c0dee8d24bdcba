"""Multi-word named entities. A NER model classifies each frequent capitalised span in one context."""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

import numpy as np

from sematopic.embedding.hub import ModelFiles, fetch_model
from sematopic.embedding.onnx_backend import Int8Model, is_bert
from sematopic.embedding.spans import Span
from sematopic.embedding.torch_backend import suppress_transformers_output
from sematopic.errors import SettingsError, UnavailableError
from sematopic.preprocessing.phrases import find_repeated_ngrams
from sematopic.preprocessing.token_table import TokenTable
from sematopic.schema.preprocessing import Phrase
from sematopic.utils.array_types import IntArray

Tagger = Callable[[str], list[tuple[int, int, str]]]  # each token's start, end and label: O, B-x or I-x

_CONNECTORS = frozenset({"of", "the", "for", "de", "del", "da", "la", "van", "von", "der", "bin", "al"})
_MAX_ENTITY_WORDS = 5
_MIN_DOCUMENT_COUNT = 3  # documents
_CONTEXT_WORDS = 4  # words on each side
# The candidate count scales with the corpus, so NER stays a small fraction of the encoder's cost.
_TOKENS_PER_CANDIDATE, _MAX_CANDIDATES, _MIN_CANDIDATES = 5000, 400, 20


def find_entities(table: TokenTable, model: str, known: Collection[Phrase]) -> list[Phrase]:
    """Return the entities that are not in `known`. The `model` is loaded only if there are candidates."""
    candidates = [candidate for candidate in _find_candidates(table) if candidate[0] not in known]
    candidates.sort(key=lambda candidate: (-len(candidate[1]), candidate[0]))
    del candidates[min(max(len(table.ids) // _TOKENS_PER_CANDIDATE, _MIN_CANDIDATES), _MAX_CANDIDATES) :]
    return [
        phrase
        for phrase, positions in candidates
        if _is_single_entity(load_tagger(model), _build_context(table, positions, len(phrase)))
    ]


def is_person_name(name: str, model: str) -> bool:
    """Return whether the NER `model` labels the start of `name` as a person, in a neutral sentence."""
    prefix = "We talked about "
    tokens = load_tagger(model)(f"{prefix}{name.title() if name.isupper() else name} yesterday.")
    label = next((label for _, end, label in tokens if end > len(prefix)), "O")
    return label.removeprefix("B-").removeprefix("I-") in ("PER", "PERSON")


@lru_cache(maxsize=2)
def load_tagger(model: str) -> Tagger:
    """Load a Hugging Face token classification model, or the spaCy pipeline `spacy:NAME`."""
    if model.startswith("spacy:"):
        return _load_spacy_tagger(model.removeprefix("spacy:"))
    try:
        files = fetch_model(model)
    except UnavailableError as error:
        raise UnavailableError(f"{error} To do without entities, set text.entities to null.") from error
    config = files.read_json("config.json")
    if not any(name.endswith("ForTokenClassification") for name in config.get("architectures", ())):
        raise SettingsError(f"{model} is not a NER model. Set text.entities to one that is, or to null.")
    if not is_bert(files):
        return _load_transformers_tagger(files)
    network = Int8Model(files, max_tokens=128, classify=True)

    def tag_text(text: str) -> list[tuple[int, int, str]]:
        offsets, logits = network.run_per_token(text)
        labels = (config["id2label"][str(best)] for best in logits.argmax(axis=1))
        return [(start, end, label) for (start, end), label in zip(offsets, labels, strict=True)]

    return tag_text


def _find_candidates(table: TokenTable) -> list[tuple[Phrase, IntArray]]:
    """Return each maximal run of capitalised terms and inner connectors, with its start positions."""
    is_name = (table.is_capitalized & table.is_term)[table.ids]
    positions = np.flatnonzero(is_name)
    connector = table.match_forms(_CONNECTORS)[table.ids]
    gaps = np.diff(positions)
    bridged = (gaps <= 3) & connector[positions[:-1] + 1] & connector[positions[1:] - 1]
    runs = set()
    # "Bank of England" is a candidate, and so are both halves of "Prime Minister of New Zealand".
    for joined in (gaps == 1, (gaps == 1) | bridged):
        run_starts, run_ends = (
            positions[~np.insert(joined, index, False)[: len(positions)]] for index in (0, len(joined))
        )
        is_long = run_ends > run_starts
        runs |= set(zip(run_starts[is_long].tolist(), run_ends[is_long].tolist(), strict=True))
    starts, ends = np.array(sorted(runs), np.int64).reshape(-1, 2).T
    return [
        (tuple(table.keys[row] for row in table.ids[group[0] : group[0] + size]), group)
        for size in range(2, _MAX_ENTITY_WORDS + 1)
        for group in find_repeated_ngrams(table, starts[ends - starts + 1 == size], size, _MIN_DOCUMENT_COUNT)
    ]


def _build_context(table: TokenTable, positions: IntArray, size: int) -> Span:
    """Return the span in the context that has the most lower-case words, among its first 20."""

    def read_neighbors(start: int, step: int) -> list[str]:
        neighbors: list[str] = []
        while len(neighbors) < _CONTEXT_WORDS and (row := table.ids[start + step * len(neighbors)]):
            neighbors.append(table.surface_forms[row])
        return neighbors[::step]

    contexts = [
        (read_neighbors(index - 1, -1), index, read_neighbors(index + size, 1))
        for index in positions[:20].tolist()
    ]
    left, index, right = max(contexts, key=lambda context: sum(map(str.islower, context[0] + context[2])))
    before = "".join(f"{word} " for word in left)
    span = " ".join(table.surface_forms[row] for row in table.ids[index : index + size])
    return " ".join([before + span, *right, "."]), len(before), len(before) + len(span)


def _is_single_entity(tagger: Tagger, span: Span) -> bool:
    text, start, end = span
    # Only a word's first subword has a trained label. Some tokenisers include the preceding space in it.
    labels = [
        label
        for left, right, label in tagger(text)
        if start < right <= end and (left == 0 or " " in text[left - 1 : left + 1])
    ]
    entity_types = {label.removeprefix("B-").removeprefix("I-") for label in labels}
    return (
        len(entity_types) == 1
        and entity_types != {"O"}
        and not any(label.startswith("B-") for label in labels[1:])
    )


def _load_transformers_tagger(files: ModelFiles) -> Tagger:
    from transformers import pipeline

    with files.translate_load_errors(), suppress_transformers_output():
        tagger = pipeline(
            "token-classification",
            str(files.directory),
            device="cpu",
            dtype="float32",
            trust_remote_code=False,
            ignore_labels=[],
        )

    def tag_text(text: str) -> list[tuple[int, int, str]]:
        with suppress_transformers_output():
            tokens: list[dict[str, Any]] = tagger(text)
        return [(token["start"], token["end"], token["entity"]) for token in tokens]

    return tag_text


def _load_spacy_tagger(name: str) -> Tagger:
    import spacy

    try:
        nlp = spacy.load(name)
    except OSError as error:
        raise UnavailableError(
            f"The spaCy pipeline {name} is not installed. Run `python -m spacy download {name}`, "
            "or change text.entities."
        ) from error
    return lambda text: [
        (token.idx, token.idx + len(token), f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else "O")
        for token in nlp(text)
    ]
