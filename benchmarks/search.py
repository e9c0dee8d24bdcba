"""The search over K, α and β: the quality of its result, and the speed of its trials.

grid        the default search against the exhaustive one, on up to ten clusters of all sizes
trial       one trial with its c_v. A peer gets the fewest passes that match sematopic's held-out likelihood.
paper       `preset: paper` on 965 documents, against gensim's time for a sample of the same trials
comparison  the paper's comparison: its preset with K up to 5, BERTopic, and one LDA tuned for c_v
"""

from argparse import Namespace
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from joblib import cpu_count

from benchmarks import peers
from benchmarks.corpora import Corpus, read_corpora
from benchmarks.harness import Table, create_parser, parse_options, run_function
from benchmarks.ours import profile_fit
from benchmarks.scores import Grouping, build_coherence_scorer, build_tokens
from benchmarks.worker import time_call
from sematopic.config.model import Settings
from sematopic.metrics.reference_corpus import index_corpus
from sematopic.schema.document_term_matrix import DocumentTermMatrix, Vocabulary
from sematopic.topics.hyperparameter_search import fit_cluster_model
from sematopic.topics.lda import infer_theta
from sematopic.topics.trial_runner import ClusterDocuments, TrialRunner
from sematopic.utils.array_types import FloatArray
from sematopic.utils.vectors import quantize_vectors

_PAPER_SETTINGS = Settings(preset="paper").resolve_method_settings()
_PRIOR, _WINDOW_SIZE = 0.11, _PAPER_SETTINGS.search.window
_GENSIM_PASSES = 10


def measure_grid(corpus: Corpus, options: Namespace) -> None:
    _, profiler = profile_fit(corpus.table["text"], corpus.vectors, options.settings, recorded_stage="search")
    calls = sorted(profiler.calls, key=lambda arguments: len(arguments[0].embeddings))
    call_indices = np.unique(np.linspace(0, len(calls) - 1, 10).round().astype(int))

    def compare_strategies(index: int) -> tuple[Any, ...]:
        documents, reference, constraints, settings = calls[index]
        grid_search = settings.search.model_copy(update={"strategy": "grid"})
        guided, grid = (
            fit_cluster_model(documents, reference, constraints, strategy_settings)[0].trials
            for strategy_settings in (settings, settings.model_copy(update={"search": grid_search}))
        )
        selected_ks = guided.k[guided.selected], grid.k[grid.selected]
        objective_share = guided.objective.max() / grid.objective.max()
        return len(documents.embeddings), *selected_ks, len(guided.k), len(grid.k), objective_share

    columns = "documents", "K", "grid's K", "trials", "grid's trials", "share of objective", "share of trials"
    table, rows = Table(f"Default search against the grid: {corpus}", *columns), []
    with ThreadPoolExecutor(cpu_count()) as pool:
        for row in pool.map(compare_strategies, call_indices):
            rows.append(row[3:])
            table.print_row(*row, row[3] / row[4])
    guided_counts, grid_counts, objective_shares = np.array(rows).T
    guided_total, grid_total = int(guided_counts.sum()), int(grid_counts.sum())
    table.print_row(
        "all", "", "", guided_total, grid_total, objective_shares.mean(), guided_total / grid_total
    )


def measure_trial(corpus: Corpus, options: Namespace) -> None:
    model = corpus.fit(options.settings)
    sizes = model.documents_["cluster"].value_counts()
    cluster = corpus.select_rows(model.documents_["cluster"] == (sizes - 500).abs().idxmin())
    documents = model.tokenize(cluster.table["text"])
    held_out, training = documents[::5], [terms for index, terms in enumerate(documents) if index % 5]
    vocabulary = _create_trial_runner(training).vocabulary
    known_terms = set(vocabulary)
    filtered = ([term for term in terms if term in known_terms] for terms in training)
    peer_documents = [terms for terms in filtered if terms]
    peer_trials: dict[str, tuple[Callable[..., Any], Sequence[int]]] = {
        "gensim": (peers.run_gensim_trial, (1, 2, 5, 10, 20))
    }
    if options.peers:
        run_tomotopy = partial(run_function, options.peers, peers.run_tomotopy_trial)
        peer_trials["tomotopy"] = (
            lambda **kwargs: run_tomotopy(**kwargs).result,
            (10, 25, 50, 100, 200, 500),
        )
    columns = "K", "model", "passes", "held-out log-likelihood per term", "ms", "ratio"
    table = Table(f"One trial on {len(training)} documents of {corpus.name}, on one core", *columns)
    for k in (3, 10, 50):
        runs = [
            time_call(partial(_create_trial_runner(training).run_trial, k, _PRIOR, _PRIOR)) for _ in range(3)
        ]
        target = _compute_held_out_likelihood(runs[0][0].lda.phi, vocabulary, held_out)
        seconds = min(duration for _, duration in runs)
        table.print_row(k, "sematopic", "", target, f"{1000 * seconds:.1f}")
        for name, (run_trial, pass_counts) in peer_trials.items():
            for passes in pass_counts:
                probabilities, peer_seconds = run_trial(
                    documents=peer_documents,
                    k=k,
                    alpha=_PRIOR,
                    beta=_PRIOR,
                    window=_WINDOW_SIZE,
                    passes=passes,
                )
                phi = np.array([probabilities[term] for term in vocabulary]).T
                likelihood = _compute_held_out_likelihood(phi, vocabulary, held_out)
                if likelihood >= target:
                    break
            ratio = peer_seconds / seconds
            table.print_row(k, name, passes, likelihood, f"{1000 * peer_seconds:.0f}", f"{ratio:.0f}x")


def measure_paper(corpus: Corpus, options: Namespace) -> None:
    corpus = corpus.sample(965)
    model, seconds = time_call(partial(corpus.fit, _build_paper_settings(options)))
    table = Table(f"`preset: paper`: {corpus}", "model", "clusters", "trials", "seconds", "ratio")
    counts = len(model.clusters_), len(model.trials_)
    table.print_row("sematopic, the whole fit", *counts, f"{seconds:.1f}")
    durations = []
    for trial in model.trials_.sample(options.trials, random_state=0).to_dict("records"):
        is_fitted = (model.documents_["cluster"] == trial["cluster"]) & ~model.documents_["outlier"]
        documents = model.tokenize(corpus.select_rows(is_fitted).table["text"])
        _, duration = peers.run_gensim_trial(
            documents, trial["k"], trial["alpha"], trial["beta"], _WINDOW_SIZE, _GENSIM_PASSES
        )
        durations.append(duration)
    estimate = np.mean(durations) * len(model.trials_) / cpu_count()
    name = f"gensim, {_GENSIM_PASSES} passes, trials alone on all cores, from {len(durations)} of them"
    table.print_row(name, *counts, f"{estimate:.0f}", f"{estimate / seconds:.0f}x")


def measure_comparison(corpus: Corpus, options: Namespace) -> None:
    model = corpus.fit(_build_paper_settings(options) | {"search.k_max": 5})
    documents = model.tokenize(corpus.table["text"])
    tokens = build_tokens(documents)
    scorer, vocabulary = build_coherence_scorer(tokens, _WINDOW_SIZE), Vocabulary(tokens.vocabulary)
    title = f"c_v with a window of {_WINDOW_SIZE}, on the same terms: {corpus}"
    table = Table(title, "model", "topics", "mean c_v", "best cluster's")

    def compute_mean_c_v(topics: Any) -> float:
        return float(
            np.mean([scorer.compute_c_v(ids[ids >= 0]) for ids in map(vocabulary.get_indices, topics)])
        )

    best_c_v = max(compute_mean_c_v(terms) for _, terms in model.topics_.groupby("cluster")["terms"])
    paper_topics = model.topics_["terms"]
    table.print_row("preset: paper, K up to 5", len(paper_topics), compute_mean_c_v(paper_topics), best_c_v)
    corpus = corpus.attach_vectors(model)
    default_topics = corpus.fit({"text.boilerplate": False} | options.settings).topics_["terms"]
    table.print_row("default, boilerplate kept", len(default_topics), compute_mean_c_v(default_topics))
    runner, priors = _create_trial_runner(documents), (0.01, 0.31, 0.91)
    trials = (runner.run_trial(*parameters) for parameters in product((5, 10, 20, 50), priors, priors))
    best_trial = max(trials, key=lambda trial: trial.c_v)
    lda_topics = [ranking.terms for ranking in runner.rank_topic_terms(best_trial.lda, best_trial.labels)]
    table.print_row("LDA, the best of 36 (K, α, β)", len(lda_topics), compute_mean_c_v(lda_topics))
    if options.peers:
        # Encoded as ids, phrases pass through BERTopic's tokenizer unsplit.
        texts = [" ".join(f"t{term_id}" for term_id in vocabulary.get_indices(terms)) for terms in documents]
        encoded = replace(corpus, table=corpus.table.assign(text=texts))
        result = run_function(
            options.peers, peers.fit_peer, name="bertopic", corpus=encoded.file, vectors=encoded.vector_file
        ).result
        peer_topics = [
            [tokens.vocabulary[int(code[1:])] for code in codes if code[1:].isdigit()]
            for codes in Grouping.from_peer(result, encoded).terms.values()
        ]
        table.print_row("BERTopic", len(peer_topics), compute_mean_c_v(peer_topics))


def _build_paper_settings(options: Namespace) -> dict[str, Any]:
    return {"preset": "paper", "embedding.model": options.encoder, **options.settings}


def _create_trial_runner(documents: list[list[str]]) -> TrialRunner:
    """Return a runner of plain LDA trials on `documents`. Those ignore the embeddings, which are random."""
    reference, counts = index_corpus(build_tokens(documents), np.arange(len(documents)), _PAPER_SETTINGS)
    embeddings = quantize_vectors(np.random.default_rng(0).normal(size=(len(documents), 8)))
    return TrialRunner(ClusterDocuments(embeddings, embeddings, counts), reference, _PAPER_SETTINGS)


def _compute_held_out_likelihood(
    phi: FloatArray, vocabulary: Sequence[str], documents: list[list[str]]
) -> float:
    """Document completion: infer θ from every second term, and average the log-probability of the rest."""
    term_ids = [ids[ids >= 0] for ids in map(Vocabulary(vocabulary).get_indices, documents)]
    observed, held_out = (
        np.array([np.bincount(ids[offset::2], minlength=len(vocabulary)) for ids in term_ids])
        for offset in (0, 1)
    )
    theta = infer_theta(DocumentTermMatrix.from_matrix(observed), phi, np.array(_PRIOR), passes=50)
    return float((held_out * np.log(theta @ phi)).sum() / held_out.sum())


def main() -> None:
    rows = {
        "grid": measure_grid,
        "trial": measure_trial,
        "paper": measure_paper,
        "comparison": measure_comparison,
    }
    parser = create_parser(__doc__, list(rows))
    parser.add_argument("--encoder", default=_PAPER_SETTINGS.embedding.model, help="for the paper's preset")
    parser.add_argument("--trials", type=int, default=20, help="the number of trials to time on gensim")
    options = parse_options(parser)
    for corpus, row in product(read_corpora(options), options.rows):
        rows[row](corpus, options)


if __name__ == "__main__":
    main()
