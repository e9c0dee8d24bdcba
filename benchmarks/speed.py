"""Wall-clock time and peak memory of whole processes, side by side with the peers. Each runs once.

fast      `preset: fast` against model2vec with EVoC and c-TF-IDF, with the purity of each at its best level
default   read, embed and fit, against BERTopic
given     fit with vectors given, against BERTopic's fit without its embedding stage
update    load a model of 95% of the corpus and update it to the whole, against BERTopic's fit of the whole
predict   load a model, then predict unseen texts, against BERTopic
revision  append 50 rows to 2,000 with `sematopic run`, against the library's update; and the disk added
readers   read a CSV file of 1,000 columns, and a directory of 1,000 files; imports are not counted

BERTopic is fitted once for all rows. Saving a model is not counted on either side. --embeddings, from
all-MiniLM-L6-v2, spares the setup of `given` and `update`; `default` always embeds.
"""

import io
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import ours, peers
from benchmarks.corpora import Corpus, build_named_encoder_settings, read_corpora
from benchmarks.harness import (
    Measurement,
    Table,
    create_parser,
    create_temporary_path,
    format_stage_seconds,
    parse_options,
    run_function,
)
from benchmarks.scores import compute_purity
from benchmarks.workspace import BATCH_ROW_COUNT, INITIAL_ROW_COUNT, BenchmarkWorkspace, measure_disk_usage
from sematopic import SemaTopic

_ROWS = ("fast", "default", "given", "update", "predict", "revision", "readers")
_NEW_FRACTION = 0.05
_READER_SIZE = 1000  # columns, and files
_WIDE_TABLE_ROW_COUNT = 500


class SpeedBenchmark:
    """The rows for one corpus. A fit that several rows need is run once."""

    def __init__(self, corpus: Corpus, options: Namespace) -> None:
        self._corpus, self._options = corpus, options
        self._model_directory, self._bertopic_directory = create_temporary_path(), create_temporary_path()
        columns = "work", "seconds", "GiB", "baseline", "its seconds", "its GiB", "speedup", "details"
        self._table = Table(str(corpus), *columns)

    def measure_fast(self) -> None:
        files = {"corpus": self._corpus.file, "vectors": None}
        settings = self._options.settings | {"preset": "fast"}
        fit = run_function(sys.executable, ours.fit_model, settings=settings, **files)
        details, peer_fit = self._describe_fit(fit), None
        if self._options.peers:
            peer_fit = run_function(
                self._options.peers, peers.fit_peer_levels, name="model2vec-evoc", **files
            )
            if self._corpus.is_labelled:
                details = f"baseline's purity {self._compute_best_purity(peer_fit.result):.3f}; {details}"
        self._print_row("preset: fast", fit, "model2vec + EVoC", peer_fit, details)

    def measure_default(self) -> None:
        details = self._describe_fit(self._default_fit)
        if self._bertopic_fit:
            details += f"; baseline: {format_stage_seconds(self._bertopic_fit.result['stage_seconds'])}"
        name = "BERTopic, embedding time estimated" if self._is_embedding_estimated else "BERTopic"
        self._print_row("default fit", self._default_fit, name, self._bertopic_fit, details)

    def measure_given(self) -> None:
        fit = run_function(
            sys.executable,
            ours.fit_model,
            corpus=self._corpus.file,
            vectors=self._embedded_corpus.vector_file,
            settings=self._options.settings,
        )
        self._print_row(
            "fit, vectors given", fit, "BERTopic", self._scale_embedding(0), self._describe_fit(fit)
        )

    def measure_update(self) -> None:
        parent_directory = create_temporary_path()
        parent_corpus = self._embedded_corpus.drop_fraction(_NEW_FRACTION)
        parent_corpus.fit(build_named_encoder_settings(self._options)).save(parent_directory)
        update = run_function(
            sys.executable, ours.update_model, model_directory=parent_directory, corpus=self._corpus.file
        )
        work = f"update, {_NEW_FRACTION:.0%} new"
        self._print_row(work, update, "BERTopic refit", self._bertopic_fit)
        if self._options.peers:
            self._print_row(
                work, update, "BERTopic refit, old vectors kept", self._scale_embedding(_NEW_FRACTION)
            )

    def measure_predict(self) -> None:
        text_count = self._options.texts
        corpus_file = self._corpus.splice_documents(text_count).file
        inference = self._default_fit and run_function(
            sys.executable, ours.time_inference, model_directory=self._model_directory, corpus=corpus_file
        )
        peer_inference = self._bertopic_fit and run_function(
            self._options.peers,
            peers.time_bertopic_inference,
            model_directory=self._bertopic_directory,
            corpus=corpus_file,
        )
        phases = {
            "load": "start, load, first answer",
            "single": "predict 1",
            "batch": f"predict {text_count:,}",
        }
        for phase, work in phases.items():
            baseline = peer_inference and _select_phase(peer_inference, phase)
            self._print_row(work, _select_phase(inference, phase), "BERTopic", baseline)

    def measure_revision(self) -> None:
        workspace = BenchmarkWorkspace(self._corpus, INITIAL_ROW_COUNT, self._options.set)
        self._print_row(
            f"pipeline, first {workspace.initial_row_count:,} rows", workspace.create_first_revision()
        )
        parent_directory, initial_bytes = workspace.copy_model(), measure_disk_usage(workspace.root)
        revision = workspace.append_batch()
        added_megabytes = (measure_disk_usage(workspace.root) - initial_bytes) / 1e6
        update = run_function(
            sys.executable, ours.update_model, model_directory=parent_directory, corpus=workspace.full_file
        )
        details = (
            f"{revision.seconds / update.seconds:.1f} times as long; {added_megabytes:.1f} MB of disk added"
        )
        self._print_row(f"pipeline, {BATCH_ROW_COUNT} more", revision, "library update", update, details)
        self._print_row("pipeline, unchanged", workspace.run_program("sematopic", "run"))

    def measure_readers(self) -> None:
        texts = self._corpus.splice_documents(_READER_SIZE).table["text"]
        wide_file, directory = create_temporary_path(".csv"), create_temporary_path()
        ratings = np.random.default_rng(0).integers(1, 6, (_WIDE_TABLE_ROW_COUNT, _READER_SIZE - 1))
        pd.DataFrame(ratings).add_prefix("Q").assign(comment=texts).to_csv(wide_file, index=False)
        directory.mkdir()
        for index, text in enumerate(texts):
            (directory / f"{index}.txt").write_text(text, encoding="utf-8")
        for unit, path in ((f"columns of {_WIDE_TABLE_ROW_COUNT} rows", wide_file), ("files", directory)):
            reading = run_function(sys.executable, ours.time_reader, path=path)
            self._print_row(f"read {_READER_SIZE:,} {unit}", replace(reading, seconds=reading.result))

    @cached_property
    def _default_fit(self) -> Measurement:
        fit = run_function(
            sys.executable,
            ours.fit_model,
            corpus=self._corpus.file,
            vectors=None,
            settings=self._options.settings,
            model_directory=self._model_directory,
        )
        return _remove_stage(fit, "save")

    @cached_property
    def _embedded_corpus(self) -> Corpus:
        if self._corpus.vectors is not None:
            return self._corpus
        return self._default_fit and self._corpus.attach_vectors(SemaTopic.load(self._model_directory))

    @property
    def _is_embedding_estimated(self) -> bool:
        return bool(self._options.peer_sample and self._options.peer_sample < len(self._corpus))

    @cached_property
    def _bertopic_fit(self) -> Measurement | None:
        """BERTopic's whole process. It skips embedding if that time is estimated or no row needs it."""
        if not self._options.peers:
            return None
        needs_embedding_time = not {"default", "update"}.isdisjoint(self._options.rows)
        embeds_corpus = needs_embedding_time and not self._is_embedding_estimated
        fit = run_function(
            self._options.peers,
            peers.profile_bertopic,
            corpus=self._corpus.file,
            vectors=None if embeds_corpus else self._embedded_corpus.vector_file,
            model_directory=self._bertopic_directory,
        )
        if needs_embedding_time and self._is_embedding_estimated:
            sample_seconds = run_function(
                self._options.peers,
                peers.embed_corpus,
                corpus=self._corpus.sample(self._options.peer_sample).file,
                encoder=peers.ENCODER,
                output_file=create_temporary_path(".npy"),
            ).result
            fit = _set_stage_seconds(
                fit, "embed", sample_seconds * len(self._corpus) / self._options.peer_sample
            )
        return _remove_stage(fit, "save")

    def _scale_embedding(self, fraction: float) -> Measurement | None:
        """Return BERTopic's fit as if it had embedded only `fraction` of the documents."""
        fit = self._bertopic_fit
        return fit and _set_stage_seconds(fit, "embed", fraction * fit.result["stage_seconds"]["embed"])

    def _compute_best_purity(self, levels: list[dict[str, Any]]) -> float:
        return max(compute_purity(self._corpus.table["label"], np.array(level["groups"])) for level in levels)

    def _describe_fit(self, fit: Measurement) -> str:
        stages = format_stage_seconds(fit.result["stage_seconds"])
        if not self._corpus.is_labelled:
            return stages
        return f"purity {self._compute_best_purity(fit.result['levels']):.3f}; {stages}"

    def _print_row(
        self,
        work: str,
        measurement: Measurement,
        baseline_name: str = "",
        baseline: Measurement | None = None,
        details: str = "",
    ) -> None:
        cells = [work, f"{measurement.seconds:.4g}", f"{measurement.peak_gib:.2f}"]
        if baseline:
            speedup = baseline.seconds / measurement.seconds
            cells += [baseline_name, f"{baseline.seconds:.4g}", f"{baseline.peak_gib:.2f}", f"{speedup:.2f}x"]
        self._table.print_row(*cells, details=details)


def _set_stage_seconds(fit: Measurement, stage: str, seconds: float) -> Measurement:
    """Return `fit` as if `stage`, which overlaps no other stage, had taken `seconds`."""
    stage_seconds = fit.result["stage_seconds"]
    result = fit.result | {"stage_seconds": stage_seconds | {stage: seconds}}
    return Measurement(fit.seconds - stage_seconds[stage] + seconds, fit.peak_gib, result)


def _remove_stage(fit: Measurement, stage: str) -> Measurement:
    return _set_stage_seconds(fit, stage, 0)


def _select_phase(inference: Measurement, phase: str) -> Measurement:
    """Return one phase of a `time_predictions` process. "load" is the time outside its timed calls."""
    seconds = inference.seconds - inference.result["total"] if phase == "load" else inference.result[phase]
    return replace(inference, seconds=seconds)


def measure_rows(corpus: Corpus, options: Namespace) -> None:
    benchmark = SpeedBenchmark(corpus, options)
    for row in options.rows:
        getattr(benchmark, f"measure_{row}")()


def main() -> None:
    parser = create_parser(__doc__, _ROWS)
    parser.add_argument("--texts", type=int, default=10_000, help="the batch size of `predict`")
    parser.add_argument(
        "--peer-sample", type=int, metavar="ROWS", help="estimate BERTopic's embedding time from a sample"
    )
    parser.add_argument(
        "--warm-up",
        type=int,
        nargs="?",
        const=300,
        metavar="ROWS",
        help="first run the rows on a sample (300), to fill the compile and file caches",
    )
    options = parse_options(parser)
    for index, corpus in enumerate(read_corpora(options)):
        if options.warm_up and index == 0:
            with redirect_stdout(io.StringIO()):
                measure_rows(
                    corpus.sample(options.warm_up), Namespace(**vars(options) | {"texts": options.warm_up})
                )
        measure_rows(corpus, options)


if __name__ == "__main__":
    main()
