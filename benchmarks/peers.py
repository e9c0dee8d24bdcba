"""The other topic models. These functions run in the peers' environment, which has no sematopic.

`corpus` is always the path of a JSON Lines file, and `vectors` that of a row-aligned .npy file.
"""

# mypy: disable-error-code="import-not-found"

from functools import partial
from importlib import import_module
from importlib.metadata import distributions
from typing import Any

import numpy as np

from benchmarks.worker import read_texts, time_call, time_predictions

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_STATIC_ENCODER = "minishlab/potion-base-8M"
EMBEDDING_PEERS = ("bertopic", "bertopic-tuned", "evoc", "kmeans", "topeax")
PEER_NAMES = (*EMBEDDING_PEERS, "model2vec-evoc", "nmf", "lda")
_PACKAGES = ("bertopic", "evoc", "model2vec", "sentence-transformers", "tomotopy", "turftopic", "umap-learn")
_TERM_COUNT, _FIXED_TOPIC_COUNT = 25, 30

# "terms": the ranked terms by group id. "groups": each document's group id, or -1.
type PeerResult = dict[str, Any]
# Each word's probability under each topic, and the duration in seconds.
type TrialResult = tuple[dict[str, list[float]], float]


def describe_versions() -> str:
    """Return the versions of the installed peer packages."""
    return ", ".join(f"{name} {found.version}" for name in _PACKAGES for found in distributions(name=name))


def embed_corpus(corpus: str, encoder: str, output_file: str) -> float:
    """Save the sentence-transformers embeddings of `corpus`, and return the seconds that `encode` took."""
    from sentence_transformers import SentenceTransformer

    embeddings, seconds = time_call(partial(SentenceTransformer(encoder).encode, read_texts(corpus)))
    np.save(output_file, embeddings)
    return seconds


def fit_peer_levels(
    name: str, corpus: str, vectors: str | None, seed: int = 0, category_count: int = _FIXED_TOPIC_COUNT
) -> list[PeerResult]:
    """Fit any of `PEER_NAMES`, and return one result per level. Only k-means uses `category_count`."""
    if name not in ("evoc", "model2vec-evoc", "kmeans"):
        return [fit_peer(name, corpus, vectors, seed)]
    from sklearn.preprocessing import normalize

    texts = read_texts(corpus)
    if name == "model2vec-evoc":
        from model2vec import StaticModel

        embeddings = StaticModel.from_pretrained(_STATIC_ENCODER, force_download=False).encode(texts)
    else:
        embeddings = np.load(str(vectors))
    embeddings = normalize(embeddings).astype(np.float32)
    if name == "kmeans":
        from sklearn.cluster import KMeans

        levels = [KMeans(category_count, n_init=3, random_state=seed).fit_predict(embeddings)]
    else:
        from evoc import EVoC

        layers = EVoC(random_state=seed).fit(embeddings).cluster_layers_
        levels = [assign_noise(labels, embeddings) for labels in layers]
    return rank_terms(texts, [groups.tolist() for groups in levels])


def fit_peer(name: str, corpus: str, vectors: str | None, seed: int = 0) -> PeerResult:
    """Fit a peer that ranks its own terms: bertopic, bertopic-tuned, topeax, nmf or lda."""
    texts = read_texts(corpus)
    if name not in EMBEDDING_PEERS:
        return {"nmf": _fit_nmf, "lda": _fit_lda}[name](texts, seed)
    embeddings = np.load(str(vectors))
    if name == "topeax":
        from turftopic import Topeax

        model = Topeax(encoder=ENCODER, random_state=seed)
        document_topics = model.fit_transform(texts, embeddings=embeddings)
        return _convert_matrices(model.get_vocab(), model.components_, document_topics)
    is_tuned = name == "bertopic-tuned"
    model = _fit_bertopic(texts, embeddings, seed, is_tuned)
    groups = model.topics_
    if is_tuned and -1 in groups:
        groups = model.reduce_outliers(texts, groups, strategy="embeddings", embeddings=embeddings)
    return _convert_bertopic(model, groups)


def assign_noise(labels: Any, vectors: Any) -> Any:
    """Give each document with label -1 the label of the nearest centroid of the unit `vectors`."""
    from sklearn.preprocessing import normalize

    groups = np.unique(labels[labels >= 0])
    if not len(groups):
        return labels
    centroids = normalize([vectors[labels == group].sum(axis=0) for group in groups])
    return np.where(labels >= 0, labels, groups[(vectors @ centroids.T).argmax(axis=1)])


def rank_terms(texts: list[str], levels: list[list[int]]) -> list[PeerResult]:
    """Rank the terms of each level's groups by c-TF-IDF: count * log(1 + mean group length / total count)."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(stop_words="english", min_df=2)
    counts = csr_array(vectorizer.fit_transform(texts))
    vocabulary, results = vectorizer.get_feature_names_out(), []
    for groups in levels:
        group_ids, positions = np.unique(groups, return_inverse=True)
        group_counts = csr_array((np.ones(len(texts)), (positions, np.arange(len(texts))))) @ counts
        weights = group_counts.data * np.log1p(
            counts.sum() / len(group_ids) / counts.sum(axis=0)[group_counts.indices]
        )
        terms = {}
        for position, group in enumerate(group_ids.tolist()):
            span = slice(*group_counts.indptr[position : position + 2])
            top_ids = group_counts.indices[span][np.argsort(-weights[span])[:_TERM_COUNT]]
            if group >= 0:
                terms[group] = vocabulary[top_ids].tolist()
        results.append({"terms": terms, "groups": groups})
    return results


def profile_bertopic(corpus: str, vectors: str | None, model_directory: str) -> dict[str, Any]:
    """Fit and save BERTopic, and return its `stage_seconds`. It embeds `corpus` if `vectors` is None."""
    _, import_seconds = time_call(partial(import_module, "bertopic"))
    from sentence_transformers import SentenceTransformer

    texts = read_texts(corpus)
    stage_seconds = {"import": import_seconds, "embed": 0.0}
    if vectors:
        embeddings = np.load(vectors)
    else:
        embeddings, stage_seconds["embed"] = time_call(lambda: SentenceTransformer(ENCODER).encode(texts))
    model, stage_seconds["fit"] = time_call(partial(_fit_bertopic, texts, embeddings, 0))
    _, stage_seconds["save"] = time_call(
        partial(model.save, model_directory, serialization="safetensors", save_embedding_model=ENCODER)
    )
    return {"stage_seconds": stage_seconds}


def time_bertopic_inference(model_directory: str, corpus: str) -> dict[str, float]:
    from bertopic import BERTopic

    return time_predictions(BERTopic.load(model_directory).transform, read_texts(corpus))


def refit_and_merge(before: tuple[str, str], after: tuple[str, str]) -> list[PeerResult]:
    """Return BERTopic on the (corpus, vectors) pair `before`, on `after`, and `merge_models` on `after`."""
    old_model, new_model = (
        _fit_bertopic(read_texts(corpus), np.load(vectors), 0) for corpus, vectors in (before, after)
    )
    results = [_convert_bertopic(model, model.topics_) for model in (old_model, new_model)]
    merged_model = type(old_model).merge_models([old_model, new_model])
    return [*results, _convert_bertopic(merged_model, merged_model.topics_[len(old_model.topics_) :])]


def predict_zero_shot(
    corpus: str, vectors: str, examples: dict[str, list[str]], thresholds: list[float]
) -> list[list[str]]:
    """Return, for each `zeroshot_min_similarity` in `thresholds`, each document's category or "".

    Each of a category's `examples` is one zero-shot topic. `vectors` must come from `ENCODER`.
    """
    from bertopic import BERTopic
    from bertopic.dimensionality import BaseDimensionalityReduction
    from sentence_transformers import SentenceTransformer
    from sklearn.cluster import KMeans

    texts, embeddings, encoder = read_texts(corpus), np.load(vectors), SentenceTransformer(ENCODER)
    categories = {
        example: name for name, category_examples in examples.items() for example in category_examples
    }
    predictions = []
    for threshold in thresholds:
        # Zero-shot assignment precedes clustering, so skipping UMAP and HDBSCAN does not change it.
        model = BERTopic(
            embedding_model=encoder,
            umap_model=BaseDimensionalityReduction(),
            hdbscan_model=KMeans(1),
            zeroshot_topic_list=list(categories),
            zeroshot_min_similarity=threshold,
        ).fit(texts, embeddings)
        topic_labels = model.topic_labels_
        predictions.append([categories.get(topic_labels[topic], "") for topic in model.topics_])
    return predictions


def run_gensim_trial(
    documents: list[list[str]], k: int, alpha: float, beta: float, window: int, passes: int
) -> TrialResult:
    """Time one gensim LDA fit with its c_v, on one core."""
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel, LdaModel

    dictionary = Dictionary(documents)
    bags = [dictionary.doc2bow(document) for document in documents]

    def fit_and_score() -> Any:
        model = LdaModel(
            bags, k, dictionary, passes=passes, alpha=alpha, eta=beta, eval_every=None, random_state=0
        )
        CoherenceModel(model, texts=documents, window_size=window, topn=10, processes=1).get_coherence()
        return model

    model, seconds = time_call(fit_and_score)
    return {dictionary[index]: column for index, column in enumerate(model.get_topics().T.tolist())}, seconds


def run_tomotopy_trial(
    documents: list[list[str]], k: int, alpha: float, beta: float, window: int, passes: int
) -> TrialResult:
    """Time one tomotopy LDA fit with its c_v, on one core."""
    import tomotopy

    def fit_and_score() -> Any:
        model = tomotopy.LDAModel(k=k, alpha=alpha, eta=beta, seed=0)
        model.optim_interval = 0
        for document in documents:
            model.add_doc(document)
        model.train(passes, workers=1)
        tomotopy.coherence.Coherence(model, coherence="c_v", window_size=window, top_n=10).get_score()
        return model

    model, seconds = time_call(fit_and_score)
    topic_terms = np.array([model.get_topic_word_dist(topic) for topic in range(k)])
    return dict(zip(model.used_vocabs, topic_terms.T.tolist(), strict=True)), seconds


def _fit_bertopic(texts: list[str], embeddings: Any, seed: int, is_tuned: bool = False) -> Any:
    """Fit BERTopic's defaults with English stop words. `is_tuned` enlarges topics and damps common words."""
    from bertopic import BERTopic, vectorizers
    from sklearn.feature_extraction.text import CountVectorizer
    from umap import UMAP

    return BERTopic(
        top_n_words=_TERM_COUNT,
        min_topic_size=round(0.6 * np.sqrt(len(texts))) if is_tuned else 10,
        umap_model=UMAP(n_components=5, min_dist=0.0, metric="cosine", random_state=seed),
        vectorizer_model=CountVectorizer(stop_words="english"),
        ctfidf_model=vectorizers.ClassTfidfTransformer(reduce_frequent_words=is_tuned),
        language="english" if np.mean([text[:50].isascii() for text in texts]) > 0.8 else "multilingual",
    ).fit(texts, embeddings)


def _fit_nmf(texts: list[str], seed: int) -> PeerResult:
    from sklearn.decomposition import NMF
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(stop_words="english", min_df=5, max_df=0.5)
    model = NMF(_FIXED_TOPIC_COUNT, init="nndsvd", random_state=seed)
    document_topics = model.fit_transform(vectorizer.fit_transform(texts))
    return _convert_matrices(vectorizer.get_feature_names_out(), model.components_, document_topics)


def _fit_lda(texts: list[str], seed: int) -> PeerResult:
    import tomotopy
    from sklearn.feature_extraction.text import CountVectorizer

    model = tomotopy.LDAModel(k=_FIXED_TOPIC_COUNT, min_df=5, seed=seed)
    for words in map(CountVectorizer(stop_words="english").build_analyzer(), texts):
        model.add_doc(words or ["_"])  # tomotopy skips an empty document, which would misalign the rows.
    model.train(500, workers=1)
    topic_terms = [model.get_topic_word_dist(topic) for topic in range(_FIXED_TOPIC_COUNT)]
    document_topics = [document.get_topic_dist() for document in model.docs]
    return _convert_matrices(list(model.used_vocabs), topic_terms, document_topics)


def _convert_matrices(vocabulary: Any, topic_terms: Any, document_topics: Any) -> PeerResult:
    """Convert weights of shape (n_topics, n_terms) and (n_documents, n_topics)."""
    top_terms = np.array(vocabulary)[np.argsort(-np.array(topic_terms))[:, :_TERM_COUNT]]
    return {
        "terms": dict(enumerate(top_terms.tolist())),
        "groups": np.argmax(document_topics, axis=1).tolist(),
    }


def _convert_bertopic(model: Any, groups: Any) -> PeerResult:
    terms = {
        int(topic): [term for term, _ in weighted_terms]
        for topic, weighted_terms in model.get_topics().items()
        if int(topic) >= 0
    }
    return {"terms": terms, "groups": list(map(int, groups))}
