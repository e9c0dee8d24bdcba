"""A linear model that approximates a transformer encoder on one large corpus, at a fraction of its cost.

The student is a ridge regression from subword TF-IDF, and from the mean input embedding of the subwords, to
the encoder's (the teacher's) embeddings of a sample. Both parts fold into one table of token vectors. A text
goes to the teacher if it is short, or if much of it is vocabulary that the sample lacks. That choice depends
only on the text and the student, so an embedding is the same in any batch, at fit time and afterwards.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import batched, islice
from typing import TYPE_CHECKING

import numpy as np

from sematopic.embedding.device import resolve_device
from sematopic.embedding.encoder import load_model
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.token_counts import TokenCounter
from sematopic.schema.encoder_spec import EncoderSpec, StudentEncoder
from sematopic.utils.array_types import BoolArray, FloatArray, IntArray
from sematopic.utils.parallel import map_parallel
from sematopic.utils.vectors import normalize_vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type EmbedFunction = Callable[[EncoderSpec, Sequence[str]], FloatArray]

MIN_CORPUS_SIZE = 40_000  # texts of at least `MIN_TEXT_LENGTH`
TRAINING_SIZE = 7000
VALIDATION_SIZE = 500
# The mean cosine to the teacher on the validation texts, both centered, below which a student is discarded.
MIN_FIDELITY = 0.7
# Shorter texts, in characters, are cheap for the teacher and have too few tokens for a bag of words.
MIN_TEXT_LENGTH = 160
MAX_UNSEEN_SHARE = 0.1  # of a text's squared feature norm, on tokens that no training text has
_MAX_VOCABULARY_SIZE = 60_000  # bounds the table, which is saved with the model
_RIDGE_PENALTY = 0.3
_CHARACTERS_PER_TOKEN = 4.5
_BATCH_SIZE = 4096


def has_many_long_texts(texts: Iterable[str]) -> bool:
    """Return whether at least `MIN_CORPUS_SIZE` of `texts` have `MIN_TEXT_LENGTH` characters."""
    return sum(len(text) >= MIN_TEXT_LENGTH for text in texts) >= MIN_CORPUS_SIZE


def select_training_texts(teacher: EncoderSpec, texts: Sequence[str]) -> list[str]:
    """Return the texts to train and validate a student on, or none if a student would save no time.

    `texts` must be in an order that is random but reproducible, such as that of their digests.
    """
    if teacher.backend != "onnx" or resolve_device(teacher.device):
        return []
    if _load_token_counter(teacher.model, teacher.revision).vocabulary_size > _MAX_VOCABULARY_SIZE:
        return []
    eligible = list(islice((text for text in texts if len(text) >= MIN_TEXT_LENGTH), MIN_CORPUS_SIZE))
    if len(eligible) < MIN_CORPUS_SIZE:
        return []
    return eligible[: TRAINING_SIZE + VALIDATION_SIZE]


def train_student(teacher: EncoderSpec, texts: Sequence[str], targets: FloatArray) -> StudentEncoder | None:
    """Fit a student to the teacher's embeddings `targets`, (n_texts, n_dimensions), of `texts`.

    The last `VALIDATION_SIZE` texts are held out. Returns None if the fidelity is below `MIN_FIDELITY`.
    """
    from scipy.linalg import solve
    from threadpoolctl import threadpool_limits

    counts, size = _count_tokens(teacher, texts), len(texts) - VALIDATION_SIZE
    document_frequency = np.bincount(counts[:size].indices, minlength=counts.shape[1]).astype(np.int32)
    all_features = _compute_features(counts, document_frequency, size)
    features, mean = all_features[:size], targets[:size].mean(axis=0)

    # The input embeddings let the student generalize to tokens that are rare in the sample.
    token_vectors = _read_input_embeddings(teacher)[: counts.shape[1]]
    token_vectors /= np.linalg.norm(features @ token_vectors, axis=1).mean()
    dense_features = features @ token_vectors
    # The dual form: there are fewer texts than features. One thread makes the sums reproducible.
    with threadpool_limits(1, "blas"):
        kernel = dense_features @ dense_features.T + np.float32(1)
        transposed = features.T.tocsr()
        for start in range(0, size, 512):
            kernel[start : start + 512] += (features[start : start + 512] @ transposed).toarray()
        kernel[np.diag_indices(size)] += _RIDGE_PENALTY
        dual = solve(kernel, targets[:size] - mean, assume_a="pos", overwrite_a=True)
        weights = (transposed @ dual + token_vectors @ (dense_features.T @ dual)).astype(np.float16)
    intercept = (mean + dual.sum(axis=0)).astype(np.float32)

    predicted = all_features[size:] @ weights.astype(np.float32) + intercept
    cosines = (normalize_vectors(predicted - mean) * normalize_vectors(targets[size:] - mean)).sum(axis=1)
    if (fidelity := float(cosines.mean())) < MIN_FIDELITY:
        return None
    checksum = hashlib.sha256(weights.tobytes() + intercept.tobytes()).hexdigest()
    return StudentEncoder(checksum, fidelity, size, document_frequency, weights, intercept)


def embed_documents(spec: EncoderSpec, texts: Sequence[str], embed: EmbedFunction) -> FloatArray:
    """Return unit vectors, (n_texts, n_dimensions), from `spec.student` where it applies, else `embed`."""
    if (student := spec.student) is None:
        return embed(spec, texts)
    teacher, weights = replace(spec, student=None), student.weights.astype(np.float32)
    embeddings = np.empty((len(texts), weights.shape[1]), np.float32)
    needs_teacher: BoolArray = np.array([len(text) < MIN_TEXT_LENGTH for text in texts], bool)

    def embed_batch(rows: Sequence[int]) -> None:
        counts = _count_tokens(teacher, [texts[row] for row in rows])
        features = _compute_features(counts, student.document_frequency, student.training_size)
        embeddings[list(rows)] = normalize_vectors(features @ weights + student.intercept)
        unseen_shares = features.power(2) @ (student.document_frequency == 0).astype(np.float32)
        needs_teacher[list(rows)] = unseen_shares > MAX_UNSEEN_SHARE

    map_parallel(embed_batch, batched(np.flatnonzero(~needs_teacher).tolist(), _BATCH_SIZE, strict=False))
    if needs_teacher.any():
        embeddings[needs_teacher] = embed(
            teacher, [texts[row] for row in np.flatnonzero(needs_teacher).tolist()]
        )
    return embeddings


def _count_tokens(teacher: EncoderSpec, texts: Sequence[str]) -> csr_array:
    """Count the tokens in about those parts of each text that the teacher reads."""
    model = load_model(teacher)
    length = int(model.window * _CHARACTERS_PER_TOKEN)
    excerpts = [
        " ".join(passage[:length] for passage in model.split_text(text, teacher.max_tokens)) for text in texts
    ]
    return _load_token_counter(teacher.model, teacher.revision).count_tokens(excerpts)


def _compute_features(counts: csr_array, document_frequency: IntArray, training_size: int) -> csr_array:
    """Return rows of sqrt(count * idf) at unit length, where idf = 1 + ln((n + 1) / (df + 1))."""
    from sklearn.preprocessing import normalize

    idf = (1 + np.log((training_size + 1) / (document_frequency + 1))).astype(np.float32)
    features = counts.copy()
    features.data = np.sqrt(features.data * idf[features.indices])
    return normalize(features, copy=False)


def _read_input_embeddings(teacher: EncoderSpec) -> FloatArray:
    from safetensors import safe_open

    files = fetch_model(teacher.model, teacher.revision)
    with files.translate_load_errors(), safe_open(files.directory / "model.safetensors", "numpy") as tensors:
        name = next(key for key in tensors.keys() if key.endswith("word_embeddings.weight"))  # noqa: SIM118
        return np.array(tensors.get_tensor(name), np.float32)


@lru_cache(maxsize=2)
def _load_token_counter(model: str, revision: str) -> TokenCounter:
    return TokenCounter(fetch_model(model, revision))
