"""Topic quality of sematopic and its peers, at every level of each model.

scores   purity, term scores and agreement with a refit; then purity at each model's best level
labels   fidelity of sematopic's labels against that of each group's four top terms

`rare` is the share of top-ten terms that fewer than three documents of their group contain.
A refit uses another seed and drops a random fraction of the documents. Each side embeds the corpus once.
For purity, a peer's outliers join the nearest centroid, and k-means is given the number of categories.
--embeddings are taken to be from all-MiniLM-L6-v2, unless `--set embedding.model` names their encoder.
"""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.corpora import Corpus, build_named_encoder_settings, read_corpora
from benchmarks.harness import Table, create_parser, create_temporary_path, parse_options, run_function
from benchmarks.label_fidelity import JUDGE_MODEL, LabelScorer, load_judge
from benchmarks.ours import LEVELS
from benchmarks.scores import Grouping, Scorer, compute_agreement, compute_purity, compute_rare_term_share
from sematopic import SemaTopic
from sematopic.config.model import PRESETS
from sematopic.utils.vectors import normalize_vectors

# The first three remove a part of the LDA or its search. The others restore one of the paper's settings.
ABLATIONS: dict[str, dict[str, Any]] = {
    "no-term-moves": {"clustering.term_weight": 0},
    "no-prior-search": {"search.alphas": [0.11], "search.betas": [0.11]},
    "no-lda": {"search.k_max": 1},
    "plain-lda": {"search.plain_lda": True},
    "always-split": {"search.k_min": PRESETS["paper"]["search"]["k_min"]},
    "window": {"search.window": PRESETS["paper"]["search"]["window"]},
    "hdbscan": {"clustering": PRESETS["paper"]["clustering"]},
    "boilerplate": {"text.boilerplate": False},
}
_ENGLISH_COLUMNS = ("c_v_by_size", "npmi_by_size", "diversity", "coverage", "reach", "ami", "jaccard", "ari")
_MULTILINGUAL_COLUMNS = ("coverage", "ami", "language_ami", "ari")
_BASELINE_TERM_COUNT = 4


class ScoreReport:
    """Prints the scores of each model's levels on one corpus."""

    def __init__(self, corpus: Corpus, options: Namespace) -> None:
        self._corpus, self._options, self._scorer = corpus, options, Scorer(corpus)
        self._refit_seeds = range(1, options.refits + 1)
        self._purities: list[dict[str, Any]] = []
        columns = _ENGLISH_COLUMNS if self._scorer.is_english else _MULTILINGUAL_COLUMNS
        self._table = Table(str(corpus), "model", "level", "groups", "purity", "rare", *columns)

    def add_model(self, name: str, model: SemaTopic, settings: dict[str, Any]) -> None:
        """Score `model`, which was fitted on the corpus with `settings`."""
        corpus = self._corpus.attach_vectors(model)
        refits = [
            corpus.drop_fraction(self._options.drop, seed).fit(settings | {"seed": seed})
            for seed in self._refit_seeds
        ]
        documents = model.tokenize(corpus.table["text"])
        for level in LEVELS:
            grouping = Grouping.from_model(model, level)
            rare_share = compute_rare_term_share(grouping, documents)
            refit_groupings = (Grouping.from_model(refit, level) for refit in refits)
            self._add_level(
                name, level, grouping, grouping.groups.to_numpy(), refit_groupings, rare=rare_share
            )

    def add_peer(self, name: str, corpus: Corpus) -> None:
        """Fit and score the peer `name`. `corpus` carries the vectors that it is given."""
        levels = self._fit_peer(name, corpus, 0)
        refits = [
            self._fit_peer(name, corpus.drop_fraction(self._options.drop, seed), seed)
            for seed in self._refit_seeds
        ]
        for index, grouping in enumerate(levels):
            groups = grouping.groups.to_numpy()
            if corpus.vectors is not None:
                groups = peers.assign_noise(groups, normalize_vectors(np.asarray(corpus.vectors)))
            refit_groupings = (find_corresponding_level(grouping, refit) for refit in refits)
            self._add_level(
                name, f"layer {index}" if len(levels) > 1 else "", grouping, groups, refit_groupings
            )

    def print_best_levels(self) -> None:
        """Print each model's highest purity, and the margin of the first model over it."""
        if not self._purities:
            return
        purities = pd.DataFrame(self._purities)
        best_levels = purities.loc[purities.groupby("model", sort=False)["purity"].idxmax()]
        columns = "model", "level", "groups", "purity", "sematopic's margin"
        table = Table(f"Purity at the best level: {self._corpus}", *columns)
        for model, level, group_count, purity in best_levels.itertuples(index=False):
            table.print_row(
                model, level, group_count, purity, f"{best_levels['purity'].iloc[0] - purity:+.3f}"
            )

    def _add_level(
        self,
        name: str,
        level: str,
        grouping: Grouping,
        purity_groups: Any,
        refits: Iterable[Grouping],
        **extra_scores: float,
    ) -> None:
        scores = self._scorer.score(grouping) | extra_scores
        if self._corpus.is_labelled:
            purity = scores["purity"] = compute_purity(self._corpus.table["label"], purity_groups)
            self._purities.append(
                {"model": name, "level": level, "groups": scores["groups"], "purity": purity}
            )
        mean_agreement = pd.DataFrame([compute_agreement(grouping, refit) for refit in refits]).mean()
        self._table.print_row(name, level, **scores, **mean_agreement)

    def _fit_peer(self, name: str, corpus: Corpus, seed: int) -> list[Grouping]:
        results = run_function(
            self._options.peers,
            peers.fit_peer_levels,
            name=name,
            corpus=corpus.file,
            vectors=corpus.vector_file,
            seed=seed,
            category_count=self._corpus.table["label"].nunique(),
        ).result
        return [Grouping.from_peer(result, corpus) for result in results]


def find_corresponding_level(grouping: Grouping, levels: Sequence[Grouping]) -> Grouping:
    """Return the level nearest to `grouping` in group count. EVoC's number of layers varies between fits."""
    return min(levels, key=lambda level: abs(np.log((1 + len(level.terms)) / (1 + len(grouping.terms)))))


def report_scores(corpus: Corpus, model: SemaTopic, options: Namespace) -> None:
    report = ScoreReport(corpus, options)
    report.add_model("sematopic", model, options.settings)
    for name in options.ablations:
        # Keeping boilerplate changes the text that is embedded, so those vectors cannot be reused.
        source = corpus if name == "boilerplate" else corpus.attach_vectors(model)
        settings = options.settings | ABLATIONS[name]
        report.add_model(name, source.fit(settings), settings)
    peer_names = [name for name in options.against if corpus.is_labelled or name != "kmeans"]
    if corpus.vectors is None and set(peer_names) & set(peers.EMBEDDING_PEERS):
        vector_file = create_temporary_path(".npy")
        encoder = model.result_.encoder.model if model.result_.encoder else peers.ENCODER
        run_function(
            options.peers, peers.embed_corpus, corpus=corpus.file, encoder=encoder, output_file=vector_file
        )
        corpus = replace(corpus, vectors=np.load(vector_file))
    for name in peer_names:
        report.add_peer(name, corpus)
    report.print_best_levels()


def report_labels(corpus: Corpus, model: SemaTopic, options: Namespace) -> None:
    scorer = LabelScorer(corpus.table, load_judge(options.judge))
    table = Table(
        f"Label fidelity by {options.judge}: {corpus}", "level", "groups", "labels", "four top terms"
    )
    for level in LEVELS:
        grouping = Grouping.from_model(model, level)
        labels = getattr(model, f"{level}s_").set_index(level)["label"].to_dict()
        baseline = {group: ", ".join(terms[:_BASELINE_TERM_COUNT]) for group, terms in grouping.terms.items()}
        fidelities = (scorer.compute_fidelity(names, grouping.groups) for names in (labels, baseline))
        table.print_row(level, len(labels), *fidelities)


def print_topics(corpus: Corpus, model: SemaTopic) -> None:
    table = Table(f"Topics of {corpus.name}", "cluster", "topic", "size", "label", "terms")
    for topic in model.topics_.sort_values(["cluster", "topic"]).to_dict("records"):
        terms = ", ".join(topic["terms"][:10])
        table.print_row(topic["cluster"], topic["topic"], topic["size"], topic["label"], terms)


def main() -> None:
    reports = {"scores": report_scores, "labels": report_labels}
    parser = create_parser(__doc__, list(reports))
    parser.add_argument("--against", nargs="+", choices=peers.PEER_NAMES, help="default: all, given --peers")
    parser.add_argument("--drop", type=float, default=0.035, help="the fraction that a refit drops")
    parser.add_argument("--refits", type=int, default=1, help="the number of refits to average; 0 for none")
    parser.add_argument("--ablations", nargs="*", choices=ABLATIONS, help="without names: all")
    parser.add_argument("--judge", default=JUDGE_MODEL, help="the encoder that scores the labels")
    parser.add_argument("--show", action="store_true", help="print sematopic's topics")
    options = parse_options(parser)
    if options.against and not options.peers:
        parser.error("--against needs --peers")
    options.against = options.against or (peers.PEER_NAMES if options.peers else ())
    options.ablations = () if options.ablations is None else options.ablations or list(ABLATIONS)
    options.settings = build_named_encoder_settings(options) if options.embeddings else options.settings
    for corpus in read_corpora(options):
        model = corpus.fit(options.settings)
        for name in options.rows:
            reports[name](corpus, model, options)
        if options.show:
            print_topics(corpus, model)


if __name__ == "__main__":
    main()
