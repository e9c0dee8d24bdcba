"""Labels from a language model: a local Hugging Face model, or one behind an OpenAI-compatible endpoint."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from sematopic.config.labels import LabelSettings
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.torch_backend import suppress_transformers_output
from sematopic.errors import UnavailableError
from sematopic.labeling.groups import LEVELS, GroupKey, Level
from sematopic.persistence.serialization import compute_digest
from sematopic.utils.atomic_write import write_atomically
from sematopic.utils.openai_api import post_json
from sematopic.utils.redaction import redact_urls
from sematopic.utils.vectors import compute_cosines

_TERM_COUNT = 10
_EXAMPLE_COUNT = 3
_EXAMPLE_LENGTH = 300
_SIBLING_COUNT = 4
_CHILD_COUNT = 8
_MAX_LABEL_LENGTH = 60
# After this many consecutive failures the model is treated as unavailable.
_MAX_CONSECUTIVE_FAILURES = 3


def propose_labels(
    levels: dict[str, Level],
    default_labels: Mapping[GroupKey, str],
    keys: Sequence[GroupKey],
    settings: LabelSettings,
) -> tuple[dict[GroupKey, str], tuple[str, ...]]:
    """Ask for a label for each group in `keys`, from the finest level up.

    `default_labels` holds the existing or extractive label of every group that has a label of its own.
    Returns the labels that the model gave, and a message if some groups keep their default label.
    """
    labels: dict[GroupKey, str] = {}
    connect = cache(_connect_to_endpoint if settings.endpoint else _load_local_model)
    errors: list[UnavailableError] = []
    for key in sorted(keys, key=lambda key: -LEVELS.index(key[0])):
        prompt = _build_prompt(levels, key, {**default_labels, **labels}, settings)
        try:
            label = _request_label(prompt, lambda: connect(settings), settings)
            errors.clear()
        except UnavailableError as error:
            errors.append(error)
            if len(errors) >= min(_MAX_CONSECUTIVE_FAILURES, len(keys)) and not labels:
                raise
            if len(errors) >= _MAX_CONSECUTIVE_FAILURES:
                break
            continue
        if label:
            labels[key] = label
    if len(labels) == len(keys):
        return labels, ()
    return labels, (
        f"The language model {settings.model} gave no usable label for {len(keys) - len(labels)} of "
        f"{len(keys)} groups. They have the default labels.",
    )


def _request_label(prompt: str, connect: Callable[[], Callable[[str], str]], settings: LabelSettings) -> str:
    """Return the label for `prompt`, or "" for an unusable reply. Labels are cached on disk by prompt."""
    cache_key = compute_digest((settings.model, redact_urls(settings.endpoint or ""), prompt))
    path = user_cache_path("sematopic") / "labels" / cache_key
    if path.exists() and (label := _parse_label(path.read_text(encoding="utf-8", errors="replace"))):
        return label
    if label := _parse_label(connect()(prompt)):
        # A read-only cache costs only a repeated request.
        with suppress(UnavailableError), write_atomically(path) as file:
            file.write(label.encode())
    return label


def _build_prompt(
    levels: dict[str, Level], key: GroupKey, labels: Mapping[GroupKey, str], settings: LabelSettings
) -> str:
    name, index = key
    level, group = levels[name], levels[name].groups[index]
    similarities = compute_cosines(level.centroids[[index]], level.centroids)[0]
    # Siblings first, then the most similar groups under other parents.
    order = np.lexsort((-similarities, [other.parent != group.parent for other in level.groups]))
    siblings = [labels[name, other] for other in order.tolist() if other != index and (name, other) in labels]
    children = []
    if name != LEVELS[-1]:
        child_level = LEVELS[LEVELS.index(name) + 1]
        by_size = sorted(enumerate(levels[child_level].groups), key=lambda pair: -pair[1].size)
        children = [
            labels[child_level, other]
            for other, child in by_size
            if child.parent == index and (child_level, other) in labels
        ]

    lines = [f"The corpus: {settings.context}"] if settings.context else []
    if settings.send_examples:
        typical = np.argsort(
            -compute_cosines(group.embeddings, level.centroids[[index]])[:, 0], kind="stable"
        )
        excerpts = (group.examples[example][:_EXAMPLE_LENGTH] for example in typical[:_EXAMPLE_COUNT])
        lines += [f"Document: {' '.join(excerpt.split())}" for excerpt in excerpts]
    if siblings:
        lines.append(
            f"Other topics, from which the title must differ: {'; '.join(siblings[:_SIBLING_COUNT])}"
        )
    if children:
        lines.append(
            f"Parts of this topic, all of which the title must cover: {'; '.join(children[:_CHILD_COUNT])}"
        )
    lines.append(f"Keywords: {', '.join(group.terms[:_TERM_COUNT])}\n")
    lines.append(
        "What is the topic of these keywords? "
        "Answer only with a title of two to five words, in their language."
    )
    return "\n".join(lines)


def _parse_label(reply: str) -> str:
    """Return the label in a reply, without the reasoning, preamble, quotes and emphasis that models add."""
    answer = reply.rpartition("</think>")[2].partition("<think>")[0]
    lines = (line.strip(" \t*#-\"'`“”.。") for line in answer.splitlines())
    line = next((line for line in lines if line and not line.endswith(":")), "")
    label = " ".join(re.sub(r"(?i)^(?:topic|title|label)\W*:[\s*\"“]*", "", line).split())
    label = "".join(filter(str.isprintable, label))
    if len(label) > _MAX_LABEL_LENGTH:
        label = label[:_MAX_LABEL_LENGTH].rsplit(" ", 1)[0].rstrip(",")
    return label


def _connect_to_endpoint(settings: LabelSettings) -> Callable[[str], str]:
    def generate_reply(prompt: str) -> str:
        # No temperature or token limit: reasoning models reject them.
        body = {"model": settings.model, "messages": [{"role": "user", "content": prompt}]}
        response = post_json(str(settings.endpoint), "chat/completions", body, setting="labels")
        try:
            content = response["choices"][0]["message"].get("content") or ""
            if isinstance(content, list):
                return "".join(part if isinstance(part, str) else part.get("text") or "" for part in content)
        except LookupError, TypeError, AttributeError:
            message = (
                "The reply of labels.endpoint is not a chat completion. Check the URL; it often ends in /v1."
            )
            raise UnavailableError(message, public_message=message) from None
        return str(content)

    return generate_reply


def _load_local_model(settings: LabelSettings) -> Callable[[str], str]:
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

    files = fetch_model(str(settings.model))
    with files.translate_load_errors(), suppress_transformers_output():
        config = AutoConfig.from_pretrained(files.directory, trust_remote_code=False)
        model_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        model = model_class.from_pretrained(files.directory, trust_remote_code=False)
        tokenizer: Any = AutoTokenizer.from_pretrained(files.directory, trust_remote_code=False)

    def generate_reply(prompt: str) -> str:
        if tokenizer.chat_template:
            chat = [{"role": "user", "content": prompt}]
            inputs = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, enable_thinking=False, return_dict=True, return_tensors="pt"
            )
        else:
            inputs = tokenizer(prompt, return_tensors="pt")
        # No repetition constraint: it also counts the prompt's tokens, and so misspells the keywords.
        [token_ids] = model.generate(**inputs, do_sample=False, max_new_tokens=20, min_new_tokens=2)
        start = 0 if config.is_encoder_decoder else inputs["input_ids"].shape[1]
        words = str(tokenizer.decode(token_ids[start:], skip_special_tokens=True)).split(" ")
        return " ".join(dict.fromkeys(words))  # Small models repeat themselves.

    return generate_reply
