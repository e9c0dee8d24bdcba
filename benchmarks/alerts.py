"""How often alerts find a planted incident, and how often they are false. The corpus needs labels.

The baseline is 2,000 documents without the held-out classes. Each trial updates its model.

unseen   15 documents of a held-out class in a batch of 400
trickle  5 documents of a held-out class in each of four batches of 100
triple   a topic with 2% of the baseline or more has three times its share of a batch of 400
null     a batch of 400 with nothing new; any alert or new topic is false
source   a source that wrote a third of the classes stops; any alert is false
delay    a held-out class arrives in order of date, 5 in each batch of 100, until it is found

An incident is found if it is at least half of an alert's documents or of a new topic's. With --peers,
BERTopic fits each batch and applies merge_models; its findings are the topics that this adds.
"""

import cProfile
import pstats
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks import alert_peers
from benchmarks.corpora import Corpus, read_corpora
from benchmarks.harness import Table, create_parser, parse_options, run_function
from sematopic import SemaTopic
from sematopic.utils.array_types import IntArray

_SCENARIOS = ("unseen", "trickle", "triple", "null", "source", "delay")
_BATCH_SIZE, _SMALL_BATCH_SIZE = 400, 100
_INCIDENT_SIZE, _SMALL_INCIDENT_SIZE = 15, 5
_MAX_DELAY_BATCHES = 6


@dataclass(frozen=True, eq=False)
class Trial:
    """Batches of corpus rows. `incident` has the rows to find, and is empty if any finding is false."""

    batches: list[IntArray]
    incident: IntArray


class Fold:
    """A baseline without the classes `held_out`, its model, and the trials that follow it."""

    def __init__(self, corpus: Corpus, held_out: list[str], seed: int, options: Namespace) -> None:
        self._corpus, self._held_out = corpus, held_out
        self._random = np.random.default_rng([options.seed, seed])
        self._labels = corpus.table["label"].to_numpy()
        rows = self._random.permutation(np.flatnonzero(~np.isin(self._labels, held_out)))
        self.baseline, self._pool = rows[: options.baseline], rows[options.baseline :]
        stopping_labels = self._random.permutation(np.unique(self._labels[rows]))[::3]
        self._sources = np.where(np.isin(self._labels, stopping_labels), "stopping", "continuing")
        self._model = SemaTopic(settings=options.settings).fit(**self._get_arguments(self.baseline))

    def list_trials(self, scenario: str, count: int) -> list[Trial]:
        """Draw `count` trials; for the scenarios with a held-out class, one per class at most."""
        no_rows = np.zeros(0, np.int64)
        if scenario in ("null", "source"):
            pool = self._pool if scenario == "null" else self._pool[self._sources[self._pool] == "continuing"]
            return [Trial([self._random.permutation(pool)[:_BATCH_SIZE]], no_rows) for _ in range(count)]
        if scenario == "triple":
            return list(self._draw_surges(count))
        return [self._draw_incident(scenario, label) for label in self._held_out[:count]]

    def _draw_incident(self, scenario: str, label: str) -> Trial:
        rows = self._random.permutation(np.flatnonzero(self._labels == label))
        if scenario == "delay":
            rows = rows[np.argsort(self._corpus.table["date"].to_numpy()[rows], kind="stable")]
        batch_count = {"unseen": 1, "trickle": 4, "delay": _MAX_DELAY_BATCHES}[scenario]
        size, incident_size = (
            (_BATCH_SIZE, _INCIDENT_SIZE) if batch_count == 1 else (_SMALL_BATCH_SIZE, _SMALL_INCIDENT_SIZE)
        )
        incident = rows[: batch_count * incident_size]
        usual = self._random.permutation(self._pool)[: batch_count * (size - incident_size)]
        parts = zip(np.array_split(usual, batch_count), np.array_split(incident, batch_count), strict=True)
        return Trial([np.concatenate(pair) for pair in parts], incident)

    def _draw_surges(self, count: int) -> Iterator[Trial]:
        arguments = self._get_arguments(self._pool)
        topics = self._model.predict(arguments["texts"], arguments["embeddings"])
        shares = self._model.documents_["topic"].value_counts(normalize=True).drop(-1, errors="ignore")
        for topic in np.resize(self._random.permutation(shares.index[shares.between(0.02, 0.3)]), count):
            size = round(3 * shares[topic] * _BATCH_SIZE)
            incident = self._random.permutation(self._pool[topics == topic])[:size]
            usual = self._random.permutation(self._pool[topics != topic])[: _BATCH_SIZE - len(incident)]
            yield Trial([np.concatenate([usual, incident])], incident)

    def run_trial(self, trial: Trial, scenario: str) -> Iterator[list[IntArray]]:
        """Yield, batch by batch, the rows of each alert and of each new topic."""
        model, rows = self._model, self.baseline
        for batch in trial.batches:
            rows = np.concatenate([rows, batch])
            segments = {"source": self._sources[rows]} if scenario == "source" else None
            model = model.update(**self._get_arguments(rows), segments=segments)
            findings = [np.array(ids) for ids in model.alerts_["document_ids"]]
            if scenario != "source":
                changes, documents = model.changes_, model.documents_
                new_topics = changes["topic"][changes["event"] == "new"]
                findings += [documents["id"][documents["topic"] == topic].to_numpy() for topic in new_topics]
            yield findings

    def measure_overhead(self, trial: Trial) -> float:
        """Return the time in `detect_alerts` over the time in the rest of an update."""
        arguments = self._get_arguments(np.concatenate([self.baseline, trial.batches[0]]))
        with cProfile.Profile() as profile:
            self._model.update(**arguments)
        functions = pstats.Stats(profile).get_stats_profile().func_profiles
        alert_time = functions["detect_alerts"].cumtime
        return alert_time / (functions["fit_revision"].cumtime - alert_time)

    def _get_arguments(self, rows: IntArray) -> dict[str, object]:
        part = self._corpus.select_rows(rows)
        return {"texts": part.table["text"].tolist(), "ids": rows, "embeddings": part.vectors}


def count_batches_until_found(trial: Trial, findings_by_batch: Iterable[Iterable[Iterable[int]]]) -> float:
    """Return the number of the first batch with a finding that counts, or infinity."""
    for number, findings in enumerate(findings_by_batch, 1):
        for rows in findings:
            if not len(trial.incident) or np.isin(list(rows), trial.incident).mean() >= 0.5:
                return number
    return np.inf


def format_outcome(scenario: str, batch_counts: list[float]) -> str:
    found_count = int(np.isfinite(batch_counts).sum())
    outcome = f"{found_count} of {len(batch_counts)} ({found_count / len(batch_counts):.0%})"
    if scenario == "delay":
        return f"{outcome}, median {np.median(batch_counts) * _SMALL_INCIDENT_SIZE:.0f} documents"
    return outcome


def run_benchmark(corpus: Corpus, options: Namespace) -> None:
    if corpus.vectors is None:
        corpus = corpus.attach_vectors(corpus.fit(options.settings))
    labels = np.random.default_rng(options.seed).permutation(corpus.table["label"].dropna().unique()).tolist()
    held_out_count = min(options.trials, max(len(labels) // 3, 1))
    outcomes: dict[tuple[str, str], list[float]] = {}
    overheads = []
    for index in range(options.folds):
        held_out = labels[index * held_out_count : (index + 1) * held_out_count]
        fold = Fold(corpus, held_out, index, options)
        peer_trials = []
        for scenario in options.rows:
            if scenario == "delay" and pd.isna(corpus.table["date"]).all():
                continue
            trials = fold.list_trials(scenario, options.trials)
            counts = [count_batches_until_found(trial, fold.run_trial(trial, scenario)) for trial in trials]
            outcomes.setdefault((scenario, "sematopic"), []).extend(counts)
            print(f"Fold {index + 1}, {scenario}: {format_outcome(scenario, counts)}", file=sys.stderr)
            peer_trials += [(scenario, trial) for trial in trials[: options.peer_trials]]
        overheads += map(fold.measure_overhead, fold.list_trials("unseen", 3))
        if options.peers:
            results = run_function(
                options.peers,
                alert_peers.merge_batches,
                corpus=corpus.file,
                vectors=corpus.vector_file,
                baseline=fold.baseline.tolist(),
                trials=[[batch.tolist() for batch in trial.batches] for _, trial in peer_trials],
            ).result
            for (scenario, trial), findings in zip(peer_trials, results, strict=True):
                outcomes.setdefault((scenario, "BERTopic"), []).append(
                    count_batches_until_found(trial, findings)
                )

    table = Table(f"Alerts: {corpus}", "scenario", "model", "raised")
    for (scenario, model), counts in outcomes.items():
        table.print_row(scenario, model, format_outcome(scenario, counts))
    print(f"\nAlerts add {np.median(overheads):.1%} to an update that is given its vectors.")


def main() -> None:
    parser = create_parser(__doc__, _SCENARIOS)
    parser.add_argument("--folds", type=int, default=3, help="baselines, each with other held-out classes")
    parser.add_argument("--trials", type=int, default=25, help="per fold and scenario")
    parser.add_argument("--peer-trials", type=int, help="give BERTopic only this many of them")
    parser.add_argument("--baseline", type=int, default=2000, help="documents before the first batch")
    parser.add_argument("--seed", type=int, default=0)
    options = parse_options(parser)
    for corpus in read_corpora(options):
        run_benchmark(corpus, options)


if __name__ == "__main__":
    main()
