"""Text cleaning. The encoder and the tokeniser both read its output."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sematopic.config.text import TextSettings
from sematopic.preprocessing import mail, mail_version_1, markup
from sematopic.preprocessing.batches import iterate_batches
from sematopic.preprocessing.boilerplate import learn_boilerplate, remove_boilerplate
from sematopic.preprocessing.language_detection import LANGUAGE_SAMPLE_SIZE, detect_corpus_languages
from sematopic.preprocessing.line_labels import learn_line_labels, strip_line_labels
from sematopic.preprocessing.passage_index import MAX_SAMPLE_SIZE
from sematopic.preprocessing.personal_names import strip_salutations
from sematopic.schema.preprocessing import RULES_VERSION, CleaningRules
from sematopic.schema.usable_text import TWO_LETTERS
from sematopic.utils.array_types import BoolArray, IntArray
from sematopic.utils.arrow_strings import find_matches


class _Step(NamedTuple):
    """One transformation of a text."""

    kind: str | None  # what it removes, if that is reported
    apply: Callable[[str], str]
    prefilter: str | None = None  # an RE2 pattern; `apply` changes no text that lacks a match


# Text -> its result and mask after `_strip_markup`. It saves cleaning a sample twice under the same rules.
type StepCache = dict[str, tuple[str, int]]

SAMPLE_CHARACTERS = 24_000_000
_BATCH_CHARACTERS = 2_000_000
_MIN_PREFILTER_SIZE = 32  # texts; for fewer, compiling a prefilter costs more than it saves
_LEARNING_CHARACTERS = 2_000_000  # for detecting languages, and as the least context of a batch
_END_CHARACTERS = 20_000  # sampled from each end of a longer text
_MIN_CONTEXT_SIZE = 2_000  # texts; a smaller batch is analysed together with earlier texts
_MIN_NEW_LANGUAGE_COUNT = 10  # documents
_MIN_NEW_LANGUAGE_SHARE = 0.01  # of the whole corpus
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")

# Bit i of a text's removal mask stands for REMOVAL_KINDS[i].
REMOVAL_KINDS = (
    _HTML := "HTML markup",
    _ENCODED_DATA := "encoded data",
    _QUOTED_REPLIES := "quoted replies",
    _HEADERS := "mail headers",
    _SIGNATURES := "signatures",
    _EXCESS_LENGTH := f"text beyond {markup.MAX_TEXT_LENGTH:,} characters",
    _ADDRESSES := "URLs, e-mail addresses and handles",
    _CUES := "transcript cues",
    _LINE_LABELS := "speaker names and form labels",
    _SALUTATIONS := "greetings and sign-offs",
    _BOILERPLATE := "repeated notices and footers",
)
_LENGTH_STEP = _Step(_EXCESS_LENGTH, markup.subsample_text)
_SALUTATION_STEP = _Step(
    _SALUTATIONS,
    strip_salutations,
    r"(?im)^[ \t]*(?:h|dear|greet|good |bonjour)|y name"
    "|regards|wishes|sincerely|faithfully|cheers|thank|best,",
)
_COMMON_STEPS = (
    _LENGTH_STEP,
    _Step(_ADDRESSES, markup.strip_addresses, r"://|www\.|mailto:|@"),
    _Step(_CUES, markup.strip_transcript_cues, r"[\[(]\S{5,10}[\])]"),
    _Step(None, markup.strip_horizontal_rules, r"[-=_*~#+^|/\\.<>]{4}"),
)
_STEPS_BY_VERSION: dict[int, tuple[_Step, ...]] = {
    1: (_Step(_HTML, markup.strip_tags), _Step(_HEADERS, mail_version_1.strip_mail), *_COMMON_STEPS),
    2: (
        _Step(_HTML, markup.strip_html, r"&|</|<!|/>|<\S\S?>|=[\"']"),
        _Step(_ENCODED_DATA, mail.strip_encoded_data, r"-BEGIN PGP|\n(?:M[ -`]{20}|[A-Za-z0-9+/=]{20})"),
        _Step(_QUOTED_REPLIES, mail.strip_quoted_replies, "writes|wrote|schrieb|écrit|escribió|(?i:re:|aw:)"),
        _Step(_HEADERS, mail.strip_headers, r"essage|(?m)^[> ]*[A-Z]\S+:"),
        _Step(_SIGNATURES, mail.strip_signature, r"\n--"),
        _Step(_ADDRESSES, markup.strip_retweet_prefix, "[RM]T @|^@"),
        *_COMMON_STEPS,
    ),
}


def learn_cleaning_rules(
    texts: Sequence[str], settings: TextSettings, cache: StepCache | None = None
) -> CleaningRules:
    """Learn rules from distinct `texts`, any prefix of which is a random sample."""
    empty_rules = CleaningRules((), settings.boilerplate, version=RULES_VERSION)
    sample = _take_sample(texts, SAMPLE_CHARACTERS)
    rules = _learn_repeated_elements(empty_rules, sample, len(sample), settings, cache)
    return replace(rules, languages=_detect_languages(sample, rules, settings))


def extend_cleaning_rules(
    rules: CleaningRules,
    new_texts: Sequence[str],
    old_texts: Sequence[str],
    settings: TextSettings,
    is_new: BoolArray,
) -> CleaningRules:
    """Add to `rules` the boilerplate, labels and languages that first appear in `new_texts`.

    Nothing is removed from `rules`, so the result equals them if `new_texts` are like `old_texts`. Both
    may be samples of a corpus, whose new texts `is_new` marks.
    """
    batch = _take_sample(new_texts, SAMPLE_CHARACTERS)
    # Earlier texts reveal a footer that arrives a few documents at a time, and keep one incident's
    # wording from counting as a template of the whole corpus.
    context_size = min(max(_MIN_CONTEXT_SIZE, len(batch)), MAX_SAMPLE_SIZE - len(batch))
    context = _take_sample(old_texts[:context_size], max(_LEARNING_CHARACTERS, sum(map(len, batch))))
    rules = _learn_repeated_elements(rules, [*batch, *context], len(batch), settings)

    min_share = max(_MIN_NEW_LANGUAGE_COUNT, _MIN_NEW_LANGUAGE_SHARE * len(is_new)) / int(is_new.sum())
    languages = (
        [*rules.languages, *_detect_languages(context, rules, settings)] if context else rules.languages
    )
    if min_share <= 1:
        languages = [*languages, *_detect_languages(batch, rules, settings, min_share=min_share)]
    return replace(rules, languages=tuple(dict.fromkeys(languages)))


def clean_texts(texts: Sequence[str], cleaning: CleaningRules) -> list[str]:
    """Return each text's content, one paragraph per line. A text that is all boilerplate keeps it."""
    return clean_and_audit_texts(texts, cleaning)[0]


def clean_and_audit_texts(
    texts: Sequence[str], rules: CleaningRules, cache: StepCache | None = None
) -> tuple[list[str], IntArray]:
    """Return the cleaned texts, and an (n_texts,) bit mask of the `REMOVAL_KINDS` that each one lost."""
    cleaned: list[str] = []
    masks = []
    for batch in iterate_batches(texts, _BATCH_CHARACTERS):
        stripped, mask = _strip_markup(batch, rules, cache)
        stripped, name_mask = _apply_steps(stripped, _get_name_steps(rules))
        mask |= name_mask
        bodies = (
            remove_boilerplate(stripped, rules.boilerplate_hashes) if rules.boilerplate_hashes else stripped
        )
        for index, (body, unfiltered) in enumerate(zip(bodies, stripped, strict=True)):
            if TWO_LETTERS.search(body):
                if body is not unfiltered:
                    mask[index] |= 1 << REMOVAL_KINDS.index(_BOILERPLATE)
            elif TWO_LETTERS.search(unfiltered):
                body = unfiltered
            else:
                body, mask[index] = markup.normalize_characters(batch[index]), 0
            cleaned.append(_normalize_whitespace(markup.subsample_text(body)))
        masks.append(mask)
    return cleaned, np.concatenate(masks)


def _strip_markup(
    texts: Sequence[str], rules: CleaningRules, cache: StepCache | None
) -> tuple[list[str], IntArray]:
    """Normalize `texts`, and apply the steps that depend on nothing learned."""
    cache = {} if cache is None else cache
    missing = [text for text in texts if text not in cache]
    steps = _STEPS_BY_VERSION[rules.version] if rules.boilerplate else (_LENGTH_STEP,)
    results, mask = _apply_steps(list(map(markup.normalize_characters, missing)), steps)
    cache.update(zip(missing, zip(results, mask.tolist(), strict=True), strict=True))
    return [cache[text][0] for text in texts], np.array([cache[text][1] for text in texts], np.int16)


def _get_name_steps(rules: CleaningRules) -> tuple[_Step, ...]:
    """Return the steps that remove speaker labels and salutations."""
    if not rules.boilerplate or rules.version == 1:
        return ()
    strip_labels = partial(strip_line_labels, hashes=frozenset(rules.label_hashes))
    label_step = _Step(_LINE_LABELS, strip_labels, r"(?m)^[ \t]*[^a-z\s>]\S*(?: \S+){0,4}:")
    return (label_step, _SALUTATION_STEP) if rules.label_hashes else (_SALUTATION_STEP,)


def _apply_steps(texts: Sequence[str], steps: Sequence[_Step]) -> tuple[list[str], IntArray]:
    """Return the results of `steps` on normalized `texts`, and the removal mask of each."""
    results, mask = list(texts), np.zeros(len(texts), np.int16)
    prefilters = [step.prefilter for step in steps if step.prefilter]
    matches = find_matches(texts, prefilters) if len(texts) >= _MIN_PREFILTER_SIZE else {}
    is_changed = np.zeros(len(texts), bool)
    for kind, apply, prefilter in steps:
        indices: Sequence[int] = range(len(texts))
        if prefilter and matches:
            # The prefilter saw the texts before any step, so it says nothing about a changed one.
            indices = np.flatnonzero(is_changed | matches[prefilter]).tolist()
        changed_indices = []
        for index in indices:
            if (result := apply(results[index])) != results[index]:
                results[index] = result
                changed_indices.append(index)
        if changed_indices:
            is_changed[changed_indices] = True
            mask[changed_indices] |= 1 << REMOVAL_KINDS.index(kind) if kind else 0
    return results, mask


def _take_sample(texts: Sequence[str], max_characters: int) -> Sequence[str]:
    # Boilerplate is at the start or end of a long text, and one text must not fill the sample.
    truncated = [
        text if len(text) <= 2 * _END_CHARACTERS else f"{text[:_END_CHARACTERS]}\n\n{text[-_END_CHARACTERS:]}"
        for text in texts[:MAX_SAMPLE_SIZE]
    ]
    return next(iterate_batches(truncated, max_characters))


def _learn_repeated_elements(
    rules: CleaningRules,
    sample: Sequence[str],
    new_count: int,
    settings: TextSettings,
    cache: StepCache | None = None,
) -> CleaningRules:
    """Add the line labels of the first `new_count` texts of `sample`, and the boilerplate of all."""
    if not rules.boilerplate:
        return rules
    texts, _ = _strip_markup(sample, rules, cache)
    labels = learn_line_labels(texts[:new_count], settings.entities, len(texts))
    rules = replace(rules, label_hashes=tuple(sorted(labels.union(rules.label_hashes))))
    texts, _ = _apply_steps(texts, _get_name_steps(rules))
    return replace(rules, boilerplate_hashes=learn_boilerplate(texts, rules.boilerplate_hashes))


def _detect_languages(
    sample: Sequence[str], rules: CleaningRules, settings: TextSettings, **options: float
) -> tuple[str, ...]:
    """Detect languages in the cleaned texts, because a notice may be in another language than the content."""
    texts = next(iterate_batches(sample[:LANGUAGE_SAMPLE_SIZE], _LEARNING_CHARACTERS))
    return detect_corpus_languages(clean_texts(texts, rules), settings.language, **options)


def _normalize_whitespace(text: str) -> str:
    paragraphs = map(_collapse_whitespace, _PARAGRAPH_BREAK.split(text) if "\n" in text else [text])
    return "\n".join([paragraph for paragraph in paragraphs if paragraph.strip(". ")])


def _collapse_whitespace(text: str) -> str:
    text = text.replace("\n", " ").replace("\t", " ").replace("  ", " ")
    # The space is the only printable whitespace character, so most texts need no splitting into words.
    return text.strip(" ") if text.isprintable() and "  " not in text else " ".join(text.split())
