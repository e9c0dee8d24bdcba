"""Whether revisions report real changes and ignore noise. The corpus is embedded once.

noise    3.5% of the documents are removed, or added
classes  one labelled class is added while another is removed
thinned  the same, with both classes subsampled to 2% of the corpus
replay   one revision per period; the last is compared with a fresh fit of its documents

A class is detected if it is the majority of a new, or gone, topic. With --peers, BERTopic is also refitted
and merged. It reports no events, so a topic is new or gone if none of the other model matches its terms.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.corpora import Corpus, read_corpora
from benchmarks.harness import Table, create_parser, parse_options, run_function
from benchmarks.scores import Grouping, Scorer, compute_agreement, compute_best_jaccard
from sematopic.metrics.topic_similarity import TAU

_NOISE_FRACTION, _THINNED_FRACTION = 0.035, 0.02
_EVENTS = ("new", "gone", "split", "merged")
_ISO_PREFIX_LENGTHS = {"month": 7, "year": 4, "decade": 3}
_MIN_INITIAL_DOCUMENT_COUNT = 200


@dataclass(frozen=True, eq=False)
class Transition:
    """One model's topics before and after a change of the corpus."""

    model_name: str
    before: Grouping
    after: Grouping
    events: dict[str, list[int]]  # topic ids by event

    def count_events(self) -> dict[str, int]:
        return {event: len(self.events.get(event, ())) for event in _EVENTS}

    def compute_id_retention(self) -> float:
        """Return the share of the assigned documents in both corpora that keep their topic id."""
        before, after = self.before.groups.align(self.after.groups, join="inner")
        return float((before == after)[before >= 0].mean())

    def is_detected(self, event: str, document_ids: pd.Series) -> bool:
        """Return whether `document_ids` are the majority of a topic with `event`, which is new or gone."""
        groups = (self.after if event == "new" else self.before).groups
        shares = pd.Series(groups.index.isin(document_ids)).groupby(groups.to_numpy()).mean()
        return any(shares.get(topic, 0) > 0.5 for topic in self.events.get(event, ()))


class EvolutionBenchmark:
    """The scenarios for one corpus, which share its full fit and its vectors."""

    def __init__(self, corpus: Corpus, options: Namespace) -> None:
        self._options, self._full_model = options, corpus.fit(options.settings)
        self._corpus = corpus.attach_vectors(self._full_model)

    def measure_noise(self) -> None:
        full, reduced = self._corpus, self._corpus.drop_fraction(_NOISE_FRACTION)
        table = Table(f"Noise: {full}", "trial", "model", "jaccard", "jaccard_matched", "kept_id", *_EVENTS)
        for change, before, after in (("removed", full, reduced), ("added", reduced, full)):
            for transition in self._compute_transitions(before, after):
                table.print_row(
                    f"{_NOISE_FRACTION:.1%} {change}",
                    transition.model_name,
                    kept_id=transition.compute_id_retention(),
                    **compute_agreement(transition.before, transition.after),
                    **transition.count_events(),
                )

    def measure_classes(self, max_fraction: float = 1) -> None:
        """Add and remove pairs of classes, each subsampled to at most `max_fraction` of the corpus."""
        corpus, labels = self._corpus, self._corpus.table["label"]
        names = np.random.default_rng(0).permutation(sorted(labels.dropna().unique()))
        if len(names) < 3:
            return
        title = f"Classes thinned to {max_fraction:.0%}" if max_fraction < 1 else "Classes"
        columns = "added", "removed", "model", "found_new", "found_gone", "kept_id", *_EVENTS
        table = Table(f"{title}: {corpus}", *columns)
        shuffled = labels.sample(frac=1, random_state=0)
        is_surplus = shuffled.groupby(shuffled).cumcount()[labels.index] >= max_fraction * len(corpus)
        outcomes = defaultdict(list)
        for added, removed in list(zip(names, np.roll(names, -1), strict=True))[: self._options.classes]:
            subset = corpus.select_rows(~(labels.isin([added, removed]) & is_surplus))
            is_added, is_removed = (subset.table["label"] == name for name in (added, removed))
            descriptions = f"{added} ({is_added.sum()})", f"{removed} ({is_removed.sum()})"
            before, after = subset.select_rows(~is_added), subset.select_rows(~is_removed)
            for transition in self._compute_transitions(before, after):
                outcome = (
                    transition.is_detected("new", subset.table["id"][is_added]),
                    transition.is_detected("gone", subset.table["id"][is_removed]),
                    transition.compute_id_retention(),
                )
                outcomes[transition.model_name].append(outcome)
                table.print_row(*descriptions, transition.model_name, *outcome, **transition.count_events())
        for model_name, model_outcomes in outcomes.items():
            table.print_row("mean", "", model_name, *np.mean(model_outcomes, axis=0))

    def measure_thinned(self) -> None:
        self.measure_classes(_THINNED_FRACTION)

    def measure_replay(self) -> None:
        corpus, options = self._corpus, self._options
        periods = corpus.table["date"].astype("string").str[: _ISO_PREFIX_LENGTHS[options.period]]
        period_names, model = sorted(periods.dropna().unique()), None
        for index, period_name in enumerate(period_names):
            first_index = max(index + 1 - options.window, 0) if options.window else 0
            subset = corpus.select_rows(periods.isin(period_names[first_index : index + 1]))
            if model is not None:
                model = subset.update(model)
            elif len(subset) >= _MIN_INITIAL_DOCUMENT_COUNT:
                table = Table(f"Replay: {corpus}", options.period, "documents", "topics", "drifted", "events")
                model = subset.fit(options.settings)
            else:
                continue
            changes = model.changes_
            events = "; ".join(
                f"{row.event}: {row.label} ({row.size or row.size_before})"
                for row in changes[changes["event"].isin(_EVENTS)].itertuples()
            )
            drifted_count = (changes["event"] == "drifted").sum()
            table.print_row(period_name.ljust(4, "0"), len(subset), len(model.topics_), drifted_count, events)
        if model is not None:
            fresh_model = self._full_model if len(subset) == len(corpus) else subset.fit(options.settings)
            scorer = Scorer(subset)
            table = Table("The last revision", "model", "groups", "c_v_by_size", "npmi_by_size", "ami")
            for name, final_model in (("replayed", model), ("fresh", fresh_model)):
                table.print_row(name, **scorer.score(Grouping.from_model(final_model)))

    def _compute_transitions(self, before: Corpus, after: Corpus) -> Iterator[Transition]:
        parent = self._full_model if before is self._corpus else before.fit(self._options.settings)
        child = after.update(parent)
        events = child.changes_.groupby("event")["topic"].agg(list).to_dict()
        yield Transition("sematopic", Grouping.from_model(parent), Grouping.from_model(child), events)
        if self._options.peers:
            files = {"before": (before.file, before.vector_file), "after": (after.file, after.vector_file)}
            old_result, *new_results = run_function(
                self._options.peers, peers.refit_and_merge, **files
            ).result
            old = Grouping.from_peer(old_result, before)
            for name, result in zip(("BERTopic refit", "BERTopic merge_models"), new_results, strict=True):
                new = Grouping.from_peer(result, after)
                events = {"new": _find_unmatched_topics(new, old), "gone": _find_unmatched_topics(old, new)}
                yield Transition(name, old, new, events)


def _find_unmatched_topics(source: Grouping, target: Grouping) -> list[int]:
    matches = zip(source.terms, compute_best_jaccard(source, target), strict=True)
    return [topic for topic, jaccard in matches if jaccard < TAU]


def main() -> None:
    parser = create_parser(__doc__, ("noise", "classes", "thinned", "replay"))
    parser.add_argument("--classes", type=int, help="the maximum number of classes to add")
    parser.add_argument("--period", choices=_ISO_PREFIX_LENGTHS, default="month")
    parser.add_argument("--window", type=int, help="replay a sliding window of this many periods")
    options = parse_options(parser)
    for corpus in read_corpora(options):
        benchmark = EvolutionBenchmark(corpus, options)
        for row in options.rows:
            getattr(benchmark, f"measure_{row}")()


if __name__ == "__main__":
    main()
