"""The search over K, α and β for the topics of one cluster, or the subtopics of one topic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from sematopic.clustering.partition import Partition
from sematopic.clustering.term_evidence import append_term_features
from sematopic.clustering.ward import WardPartitioner
from sematopic.config.method import SearchSettings
from sematopic.config.model import Settings
from sematopic.metrics.reference_corpus import ReferenceCorpus
from sematopic.schema.cluster_model import PENDING_REVISION, ClusterModel, SearchConstraints, Trials
from sematopic.topics.trial_runner import ClusterDocuments, Trial, TrialRunner
from sematopic.utils.array_types import IntArray

# Added to the objective of a cluster's current partition, so that only a clearly better one replaces it.
_INCUMBENT_BONUS = 0.3
# K grows by 1 up to this distance beyond the best K so far, and by a third after that.
_UNIT_STEP_RANGE = 3
# From a partition, K stops growing once the objective is this far below the best.
_MAX_OBJECTIVE_DEFICIT = 6
_INITIAL_PRIOR = 0.11
_SUBSAMPLE_SHARE = 0.85
_MAX_SUBTOPIC_COUNT = 100


def fit_cluster_model(
    documents: ClusterDocuments,
    reference: ReferenceCorpus,
    constraints: SearchConstraints,
    settings: Settings,
) -> tuple[ClusterModel, IntArray]:
    """Return the selected LDA of `documents`, and the (n_documents,) part of each document in it."""
    runner, previous = (
        TrialRunner(documents, reference, settings, constraints.level),
        constraints.previous_model,
    )
    if constraints.initial_labels is not None and constraints.reproducibility is not None:
        start: Partition | int = Partition.from_fixed_labels(
            constraints.initial_labels, constraints.reproducibility
        )
        if previous and settings.search.plain_lda:
            start = len(previous.phi)
        priors = (previous.alpha, previous.beta) if previous else _select_initial_priors(settings.search)
        best = runner.run_trial(start, *priors, is_fixed=True)
        is_carried = previous is not None and best.k == len(previous.rankings)
        trials = previous.trials if previous and is_carried else _build_trials([_get_trial_row(best)])
    else:
        partitioner = _create_partitioner(documents, reference, constraints, settings, runner.name_term_ids)
        best, trials = _search_hyperparameters(runner, partitioner, constraints, settings.search)
    model = ClusterModel(
        vocabulary=runner.vocabulary,
        phi=best.lda.phi,
        alpha=best.alpha,
        beta=best.lda.beta,
        rankings=runner.rank_topic_terms(best.lda, best.labels, constraints.previous_terms),
        reproducibility=best.partition.reproducibility if best.partition else np.ones(best.k),
        trials=trials,
        name_terms=runner.name_terms,
    )
    if constraints.level == "subtopic":
        return model, best.labels
    count = len(documents.embeddings)
    rows = np.random.default_rng(settings.seed).permutation(count)[: int(np.ceil(_SUBSAMPLE_SHARE * count))]
    refit, refit_labels = runner.refit_on_subsample(best, np.sort(rows))
    previous_terms = previous.cluster_terms.terms if previous and constraints.previous_terms else ()
    model = replace(
        model,
        cluster_terms=runner.rank_cluster_terms(previous_terms),
        resampled_rankings=runner.rank_topic_terms(refit, refit_labels),
        resampled_phi=refit.phi,
    )
    return model, best.labels


def _create_partitioner(
    documents: ClusterDocuments,
    reference: ReferenceCorpus,
    constraints: SearchConstraints,
    settings: Settings,
    name_term_ids: IntArray,
) -> WardPartitioner | None:
    """Return the source of initial partitions, or None if trials start at random."""
    if settings.search.plain_lda:
        return None

    def add_terms(vectors: IntArray) -> IntArray:
        if settings.clustering.term_weight == 0:
            return vectors
        return append_term_features(vectors, documents.counts, reference.term_totals, name_term_ids)

    k_min, _ = _get_k_range(constraints, settings.search)
    # Projections propose the parts. Topics are judged in the full space, where a weak division looks weak.
    return WardPartitioner(
        add_terms(documents.projections),
        constraints.min_topic_size,
        settings.seed,
        k_min,
        variance=constraints.corpus_variance,
        evaluation_features=add_terms(documents.embeddings) if constraints.level == "topic" else None,
    )


def _get_k_range(constraints: SearchConstraints, search: SearchSettings) -> tuple[int, int]:
    if constraints.k:
        return constraints.k, constraints.k
    return (search.k_min, search.k_max) if constraints.level == "topic" else (1, _MAX_SUBTOPIC_COUNT)


def _search_hyperparameters(
    runner: TrialRunner,
    partitioner: WardPartitioner | None,
    constraints: SearchConstraints,
    search: SearchSettings,
) -> tuple[Trial, Trials]:
    current_labels = constraints.initial_labels
    rows: list[tuple[float, ...]] = []
    best: list[Trial] = []

    def record_trial(trial: Trial, is_incumbent: bool) -> float:
        if is_incumbent:
            trial = replace(trial, incumbent_bonus=_INCUMBENT_BONUS)
        rows.append(_get_trial_row(trial))
        if not best or trial.objective > best[0].objective:
            best[:] = [trial]
        return trial.objective

    get_start: Callable[[int], Partition | int] = int
    k_min, k_max = _get_k_range(constraints, search)
    if partitioner is not None:
        get_start, k_max = cache(partitioner.find_partition), min(k_max, len(partitioner))
        if current_labels is not None and current_labels.any():
            partition = partitioner.evaluate_partition(current_labels)
            record_trial(runner.run_trial(partition, *_select_initial_priors(search)), is_incumbent=True)

    def run_trial(k: int, alpha: float, beta: float) -> float:
        is_incumbent = k == 1 and current_labels is not None and not current_labels.any()
        return record_trial(runner.run_trial(get_start(k), alpha, beta), is_incumbent)

    k_values = range(min(k_min, k_max), k_max + 1)
    if constraints.level == "subtopic":
        _climb_k(run_trial, k_values, search)
    elif search.strategy == "grid":
        for k, alpha, beta in product(k_values, search.alphas, search.betas):
            run_trial(k, alpha, beta)
    else:
        _run_guided_search(run_trial, k_values, search)
    return best[0], _build_trials(rows)


def _climb_k(
    run_trial: Callable[[int, float, float], float], k_values: range, search: SearchSettings
) -> None:
    """Raise K at the initial priors until the objective falls. It is close to concave in K for subtopics."""
    best_objective = -np.inf
    for k in k_values:
        objective = run_trial(k, *_select_initial_priors(search))
        if objective < best_objective:
            break
        best_objective = objective


def _run_guided_search(
    run_trial: Callable[[int, float, float], float], k_values: range, search: SearchSettings
) -> None:
    """Search K at the initial priors, then the priors at the best K. `run_trial` returns the objective."""
    priors = _select_initial_priors(search)
    objectives: dict[int, float] = {}

    def get_best_k() -> int:
        return max(objectives, key=objectives.__getitem__)

    k = k_values[0]
    while k in k_values:
        objectives[k] = run_trial(k, *priors)
        if objectives[k] < objectives[get_best_k()] - _MAX_OBJECTIVE_DEFICIT:
            break
        is_unit_step = k - get_best_k() < _UNIT_STEP_RANGE or k == k_values[-1]
        k = k + 1 if is_unit_step else min(k + k // 3, k_values[-1])
    while untried := [
        k
        for k in range(get_best_k() - 2, min(get_best_k() + 3, max(objectives)))
        if k in k_values and k not in objectives
    ]:
        objectives[untried[0]] = run_trial(untried[0], *priors)
    # With K = 1 the terms do not depend on the priors.
    if get_best_k() > 1:
        for alpha, beta in list(_iterate_other_priors(priors, search))[: max(len(k_values), 2)]:
            run_trial(get_best_k(), alpha, beta)


def _select_initial_priors(search: SearchSettings) -> tuple[float, float]:
    """Return the α and the β of the grid that are closest to 0.11."""
    alpha, beta = (
        min(values, key=lambda value: abs(value - _INITIAL_PRIOR)) for values in (search.alphas, search.betas)
    )
    return alpha, beta


def _iterate_other_priors(
    initial: tuple[float, float], search: SearchSettings
) -> Iterator[tuple[float, float]]:
    """Yield the corners of the (α, β) grid and then its center, except `initial`."""
    alphas, betas = sorted(search.alphas), sorted(search.betas)
    corners = [(alphas[row], betas[column]) for row, column in ((0, 0), (-1, -1), (0, -1), (-1, 0))]
    candidates = dict.fromkeys([*corners, (alphas[len(alphas) // 2], betas[len(betas) // 2])])
    return (priors for priors in candidates if priors != initial)


def _get_trial_row(trial: Trial) -> tuple[float, ...]:
    components = trial.coherence, trial.separation, trial.incumbent_bonus
    return trial.k, trial.alpha, trial.lda.beta, trial.c_v, trial.objective, *components, trial.moved_share


def _build_trials(rows: Sequence[tuple[float, ...]]) -> Trials:
    k, alpha, beta, c_v, objective, coherence, separation, bonus, moved_share = np.array(rows).T.copy()
    return Trials(
        k=k.astype(np.int64),
        alpha=alpha,
        beta=beta,
        c_v=c_v,
        objective=objective,
        selected=int(objective.argmax()),
        coherence=coherence,
        separation=separation,
        incumbent_bonus=bonus,
        moved_share=moved_share,
        revision=PENDING_REVISION,
    )
