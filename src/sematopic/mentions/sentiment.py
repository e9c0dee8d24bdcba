"""Sentiment of passages, from -1 (complaint) to 1 (praise).

The built-in classifier is a logistic regression over a passage's embedding, its VADER scores and a few
cues. It is trained when first used, on the model-written examples in `assets/sentiment_examples.txt`
as embedded by the topic model's own encoder, so it loads no further model.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import numpy as np

from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.torch_backend import suppress_transformers_output
from sematopic.errors import SettingsError
from sematopic.preprocessing.evaluative_words import EVALUATIVE_WORD, PRAISE_WORDS
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.vectors import normalize_vectors

PRAISE_THRESHOLD = 0.25
COMPLAINT_THRESHOLD = -0.25

_CLASSES = {"[complaint]": -1, "[neutral]": 0, "[praise]": 1}
# Feature scales under the default L2 penalty, chosen by cross-validation on the examples.
_SEMANTIC_WEIGHT = 2.0
_LEXICAL_WEIGHT = 1.5
_MAX_ANALYZED_LENGTH = 1000  # characters; VADER's time is quadratic in the number of words
_NEGATOR = r"(?:n['’]t|\b(?:not|no|never|cannot|hardly|nobody|lack|(?:do|did|was|is|ca|wo)nt))\b"
_SUGGESTION = r"\b(?:should|could|would|needs?|wish|more|better|improve\w*|less|instead|please)\b"
_LEXICAL_CUES = tuple(
    re.compile(pattern)
    for pattern in (
        _NEGATOR,
        _SUGGESTION,
        r"\b(?:too|still|only|again|hours?|weeks|months|long)\b",
        r"\?\s*$",
        # Negations that praise: "could not have been better", "no complaints".
        rf"{_NEGATOR}.{{0,30}}\b(?:fault|better|enough for|complaints?|problems?|issues?"
        r"|too much trouble|ask for)\b",
    )
)
_EVALUATION = re.compile(rf"({_NEGATOR}(?: \w+){{0,2}}? |\b(?:more|less|be) )?\b({EVALUATIVE_WORD})\b")


def compute_sentiments(
    texts: Sequence[str], embeddings: IntArray, encoder: EncoderSpec, model_name: str | None = None
) -> FloatArray:
    """Return the (n_texts,) P(praise) - P(complaint).

    Parameters
    ----------
    texts : sequence of str
    embeddings : (n_texts, n_dimensions) array
        The texts' vectors from `encoder`, at any scale.
    encoder : EncoderSpec
    model_name : str, optional
        A Hugging Face text classifier to use in place of the built-in one.
    """
    if not len(texts):
        return np.zeros(0)
    if model_name:
        return _classify_with_transformers(texts, model_name)
    center, scale, classifier = _train_classifier(encoder)
    probabilities = classifier.predict_proba(_build_features(texts, embeddings, center, scale))
    # Rounding removes the dependence of the last bits on the batch's size.
    return np.asarray(probabilities @ classifier.classes_).round(6)


def get_polarities(sentiments: FloatArray) -> IntArray:
    """Return 1 for praise, -1 for a complaint and 0 for anything between the thresholds."""
    return (sentiments >= PRAISE_THRESHOLD).astype(np.int64) - (sentiments <= COMPLAINT_THRESHOLD)


def load_examples() -> tuple[list[str], list[int]]:
    """Return the training texts and their classes: -1, 0 or 1."""
    texts, classes, current_class = [], [], 0
    for line in files(__package__).joinpath("assets/sentiment_examples.txt").read_text("utf-8").splitlines():
        if line in _CLASSES:
            current_class = _CLASSES[line]
        elif line and not line.startswith("#"):
            texts.append(line)
            classes.append(current_class)
    return texts, classes


@lru_cache(maxsize=3)
def _train_classifier(encoder: EncoderSpec) -> tuple[FloatArray, float, Any]:
    """Return the mean and the RMS distance from it of the examples' embeddings, and the classifier."""
    from sklearn.linear_model import LogisticRegression

    texts, classes = load_examples()
    embeddings = embed_texts(encoder, texts).astype(np.float64)
    center = embeddings.mean(axis=0)
    scale = max(float(np.sqrt(embeddings.var(axis=0).sum())), 1e-6)
    classifier = LogisticRegression(max_iter=500, tol=1e-6)
    return center, scale, classifier.fit(_build_features(texts, embeddings, center, scale), classes)


def _build_features(
    texts: Sequence[str], embeddings: IntArray | FloatArray, center: FloatArray, scale: float
) -> FloatArray:
    lexical = np.array([_compute_lexical_features(text[:_MAX_ANALYZED_LENGTH]) for text in texts])
    semantic = (normalize_vectors(embeddings.astype(np.float64)) - center) / scale
    return np.hstack([_SEMANTIC_WEIGHT * semantic, _LEXICAL_WEIGHT * lexical])


def _compute_lexical_features(text: str) -> list[float]:
    scores, lowered = _load_vader().polarity_scores(text), text.lower()
    # "not helpful" and "more helpful" invert the word's polarity.
    evaluation = sum(
        (1 if word in PRAISE_WORDS else -1) * (-1 if modifier else 1)
        for modifier, word in _EVALUATION.findall(lowered)
    )
    cues = [float(bool(pattern.search(lowered))) for pattern in _LEXICAL_CUES]
    return [max(scores["compound"], 0), min(scores["compound"], 0), evaluation > 0, evaluation < 0, *cues]


@cache
def _load_vader() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()


def _classify_with_transformers(texts: Sequence[str], model_name: str) -> FloatArray:
    classifier, signs = _load_transformers_classifier(model_name)
    with suppress_transformers_output():
        predictions = classifier(list(texts), top_k=None, truncation=True)
    return np.array([sum(signs[item["label"]] * item["score"] for item in items) for items in predictions])


@lru_cache(maxsize=1)
def _load_transformers_classifier(model_name: str) -> tuple[Any, dict[str, int]]:
    """Return the pipeline, and the sign of each of its labels."""
    from transformers import pipeline

    model_files = fetch_model(model_name)
    labels = model_files.read_json("config.json").get("id2label", {}).values()
    signs = {label: ("pos" in label.lower()) - ("neg" in label.lower()) for label in labels}
    if not {1, -1} <= set(signs.values()):
        raise SettingsError(
            f"{model_name} has no labels named positive and negative. Set mentions.sentiment_model to a "
            "sentiment classifier that has them, or to null."
        )
    with model_files.translate_load_errors(), suppress_transformers_output():
        directory = str(model_files.directory)
        return pipeline("text-classification", directory, device="cpu", trust_remote_code=False), signs
