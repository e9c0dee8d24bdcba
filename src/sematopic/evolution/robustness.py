"""The paper's Algorithm 2: fit perturbed variants of a corpus, and measure how well its topics recur."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sematopic.config.stability import StabilitySettings
from sematopic.errors import InputError
from sematopic.estimator import SemaTopic
from sematopic.evolution.perturbation import Perturber
from sematopic.evolution.variant_fitter import ExecutorFactory, VariantFitter
from sematopic.metrics.topic_similarity import Comparison, TopicSet, compare_topics
from sematopic.schema.documents import UniqueTexts, validate_texts
from sematopic.schema.fit_result import FitResult
from sematopic.training.executor import create_thread_executor


@dataclass(frozen=True)
class VariantFit:
    """One fit of a variant. The kind `seed` is the unchanged corpus under another random seed."""

    variant: str
    kind: str
    rate: float
    seed: int
    reading: str
    removed: int = 0  # row count
    added: int = 0  # row count

    @property
    def name(self) -> str:
        """The variant and the reading, as in `removal-0.035-1 (refit)`."""
        return f"{self.variant} ({self.reading})"


@dataclass(frozen=True, eq=False)
class Stability:
    """The result of `analyse_stability`. Each table starts with the columns `variant` and `reading`.

    Attributes
    ----------
    fits : mapping of VariantFit to Comparison
        The original topics against those of each fit.
    subtopic_fits : mapping of VariantFit to Comparison
        The same for subtopics, over their ranked terms.
    tau : float
        The Jaccard or cosine similarity from which a topic counts as matched.
    """

    fits: Mapping[VariantFit, Comparison]
    subtopic_fits: Mapping[VariantFit, Comparison]
    tau: float

    @property
    def comparisons(self) -> dict[str, Comparison]:
        """The comparisons by name of the fit, as `SemaTopic.plot` and `SemaTopic.report` take them."""
        return {fit.name: comparison for fit, comparison in self.fits.items()}

    @property
    def variants(self) -> pd.DataFrame:
        """A row per fit: the mean of each measure over the topics, and the match ratio.

        The columns `subtopic_jaccard` and `subtopic_match_ratio` are over the subtopics.
        """
        rows = []
        for fit, comparison in self.fits.items():
            summary = self.subtopic_fits[fit].compute_summary(self.tau)
            subtopic_means = {f"subtopic_{name}": summary[name] for name in ("jaccard", "match_ratio")}
            rows.append(vars(fit) | comparison.compute_summary(self.tau) | subtopic_means)
        return pd.DataFrame(rows).set_index(["variant", "reading"]).reset_index()

    @property
    def clusters(self) -> pd.DataFrame:
        """A row per fit and cluster: the match ratio of its topics."""
        return _concatenate_tables(self.fits, lambda comparison: comparison.build_cluster_table(self.tau))

    @property
    def topics(self) -> pd.DataFrame:
        """A row per fit and topic: its best match and the measures."""
        return _concatenate_tables(self.fits, lambda comparison: comparison.build_topic_table(self.tau))

    @property
    def subtopics(self) -> pd.DataFrame:
        """A row per fit and subtopic: its topic, its best match and the measures."""
        table = _concatenate_tables(
            self.subtopic_fits, lambda comparison: comparison.build_topic_table(self.tau)
        )
        return table.rename(columns={"topic": "subtopic", "cluster": "topic"})

    @property
    def terms(self) -> pd.DataFrame:
        """A row per fit, topic and top term: its probability in the topic and in the match."""
        return _concatenate_tables(self.fits, _build_terms_table)

    @property
    def pairs(self) -> pd.DataFrame:
        """A row per cell of each fit's Jaccard and cosine matrices."""
        return _concatenate_tables(self.fits, _build_pairs_table)

    @property
    def metrics(self) -> dict[str, float]:
        """The means by reading, as in `refit_jaccard`, and across seeds, as in `seed_rbo`."""
        table = self.variants
        group = table["reading"].where(table["kind"] != "seed", "seed")
        means = table.loc[:, "jaccard":].groupby(group, sort=False).mean().to_dict("index")
        return {f"{name}_{measure}": mean for name, row in means.items() for measure, mean in row.items()}


def analyse_stability(
    model: SemaTopic,
    texts: Any = None,
    *,
    additions: Any = None,
    addition_embeddings: Any = None,
    steps: ExecutorFactory = lambda _fit_name: create_thread_executor(),
    **settings: Any,
) -> Stability:
    """Compare a model's topics with those of perturbed corpora. No text is embedded twice.

    Parameters
    ----------
    model : SemaTopic
        A fitted model.
    texts : sequence of str of shape (n_documents,), optional
        The texts that `model` was fitted on. Required for a loaded model.
    additions : sequence of str of shape (n_additions,), optional
        Texts for variants to add. Without them, a share of the corpus is held out.
    addition_embeddings : array of shape (n_additions, n_dimensions), optional
        Required with `additions` if `model` has no encoder.
    steps : callable, optional
        Takes the name of a fit, and returns a context manager that yields its stage executor.
    **settings
        The other keys of the `stability` settings, such as `rates=[0.05]`.

    Returns
    -------
    Stability

    Examples
    --------
    >>> stability = analyse_stability(model, kinds=["removal"], rates=[0.05], seeds=[1])
    >>> stability.variants[["variant", "reading", "match_ratio"]]
    """
    parsed, corpus_texts = StabilitySettings.parse(settings), _validate_fitted_texts(model, texts)
    addition_texts = None if additions is None else validate_texts(additions)
    perturber = Perturber(corpus_texts, addition_texts, parsed)
    perturbations = {variant: perturber.draw_perturbation(variant) for variant in parsed.variants}
    fitter = VariantFitter(model, corpus_texts, addition_texts or (), addition_embeddings, steps)
    base_model, fits, subtopic_fits = None, {}, {}

    def compare_fit(fit: VariantFit, original: SemaTopic, refitted: SemaTopic) -> None:
        fits[fit] = compare_topics(original.topic_set_, refitted.topic_set_)
        subtopic_fits[fit] = compare_topics(
            _build_subtopic_set(original.result_), _build_subtopic_set(refitted.result_)
        )

    for variant, perturbation in perturbations.items():
        original = model
        if len(perturbation.base) < len(corpus_texts):
            base_model = base_model or fitter.fit_variant("without the held-out", model, perturbation.base)
            original = base_model
        for reading in parsed.readings:
            fit = VariantFit(
                variant=variant.name,
                kind=variant.kind,
                rate=variant.rate,
                seed=variant.seed,
                reading=reading,
                removed=len(perturbation.removed),
                added=len(perturbation.added),
            )
            refitted = fitter.fit_variant(
                fit.name, original, perturbation.rows, reextract=reading == "reextract"
            )
            compare_fit(fit, original, refitted)
    for seed in parsed.seeds if "refit" in parsed.readings else ():
        fit = VariantFit(f"seed-{seed}", "seed", 0.0, seed, "refit")
        refitted = fitter.fit_variant(fit.name, model, np.arange(len(corpus_texts)), seed_offset=seed)
        compare_fit(fit, model, refitted)
    return Stability(fits, subtopic_fits, parsed.tau)


def _build_subtopic_set(result: FitResult) -> TopicSet:
    subtopics, id_map = result.corpus.hierarchy.subtopics, result.id_map
    return TopicSet.from_rankings(
        id_map.subtopics, id_map.topics[subtopics.parent_topics], subtopics.rankings
    )


def _validate_fitted_texts(model: SemaTopic, texts: Any) -> Sequence[str]:
    """Return `texts`, or else the model's own, after checking them against the model's digests."""
    document_count = len(model.documents_)
    if texts is None and model.texts_ is None:
        raise InputError("A saved model holds no text. Pass the texts that it was fitted on.")
    validated = validate_texts(model.texts_ if texts is None else texts)
    result = model.result_
    unique, corpus = UniqueTexts.from_texts(validated, result.cleaning_rules.version), result.corpus
    # Compared by input, because the model's unique texts may include passages.
    if not np.array_equal(
        np.append(unique.digests, b"")[unique.inverse_indices],
        np.append(corpus.digests, b"")[corpus.inverse_indices],
    ):
        raise InputError(
            f"These {len(validated)} texts are not the {document_count} that the model was fitted on. "
            "Pass those, in the same order."
        )
    return validated


def _concatenate_tables(
    fits: Mapping[VariantFit, Comparison], build_table: Callable[[Comparison], pd.DataFrame]
) -> pd.DataFrame:
    tables = {(fit.variant, fit.reading): build_table(comparison) for fit, comparison in fits.items()}
    return pd.concat(tables, names=["variant", "reading", None]).droplevel(2).reset_index()


def _build_terms_table(comparison: Comparison) -> pd.DataFrame:
    rows = [
        (topic, term, comparison.before[row, rank], comparison.after[row, rank])
        for row, topic in enumerate(comparison.topics)
        for rank, term in enumerate(comparison.terms[row])
    ]
    table = pd.DataFrame(rows, columns=["topic", "term", "before", "after"])
    return table.assign(difference=table["after"] - table["before"])


def _build_pairs_table(comparison: Comparison) -> pd.DataFrame:
    index = pd.MultiIndex.from_product(
        [comparison.topics.tolist(), comparison.others.tolist()], names=["topic", "other"]
    )
    columns = {"jaccard": comparison.jaccard.ravel(), "cosine": comparison.cosine.ravel()}
    return pd.DataFrame(columns, index).reset_index()
