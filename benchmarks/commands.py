"""Wall-clock time and peak memory of the commands, each as one whole process on a workspace of two revisions.

compare, search, export, backtest, stability   the `sematopic` command of that name
report, mentions   load the model, then call `report` or `find_mentions` on the corpus
mlflow             load the registered champion through MLflow, and predict 50 texts
repro              `dvc repro` after a run, which draws the variants, and again with nothing to do
cold               the first run of another workspace, with an empty numba cache
"""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from benchmarks import ours
from benchmarks.corpora import Corpus, read_corpora
from benchmarks.harness import (
    Measurement,
    Table,
    create_parser,
    create_temporary_path,
    parse_options,
    run_function,
)
from benchmarks.workspace import BATCH_ROW_COUNT, INITIAL_ROW_COUNT, BenchmarkWorkspace

_ROWS = (
    "compare",
    "report",
    "search",
    "export",
    "mentions",
    "mlflow",
    "backtest",
    "repro",
    "stability",
    "cold",
)
_QUERY_WORD_COUNT = 6


def measure_commands(corpus: Corpus, options: Namespace) -> None:
    workspace = BenchmarkWorkspace(corpus, options.documents, options.set)
    table = Table(
        f"{corpus.name}, {workspace.initial_row_count:,} documents", "work", "seconds", "CPU seconds", "GiB"
    )

    def measure_command(work: str, command: Callable[[], Measurement]) -> None:
        initial_cpu_seconds = _get_child_cpu_seconds()
        measurement = command()
        cpu_seconds = _get_child_cpu_seconds() - initial_cpu_seconds
        table.print_row(
            work, f"{measurement.seconds:.1f}", f"{cpu_seconds:.1f}", f"{measurement.peak_gib:.2f}"
        )

    def run_with_empty_cache() -> Measurement:
        environment = {"NUMBA_CACHE_DIR": str(create_temporary_path())}
        return BenchmarkWorkspace(corpus, options.documents, options.set).create_first_revision(environment)

    run_cli, run_library = partial(workspace.run_program, "sematopic"), partial(run_function, sys.executable)
    inputs = {"model_directory": workspace.model_directory, "corpus": workspace.full_file}
    query = " ".join(corpus.table["text"].iloc[0].split()[:_QUERY_WORD_COUNT])
    tracking_uri = f"sqlite:///{workspace.root / 'mlruns' / 'mlflow.db'}"
    commands: dict[str, Callable[[], Measurement]] = {
        "compare": lambda: run_cli("compare", "1", "2"),
        "report": lambda: run_library(
            ours.write_report, output_file=create_temporary_path(".html"), **inputs
        ),
        "search": lambda: run_cli("search", "--", query),
        "export": lambda: run_cli("export", create_temporary_path(".xlsx")),
        "mentions": lambda: run_library(ours.count_mentions, **inputs),
        "mlflow": lambda: run_library(
            ours.count_mlflow_predictions, tracking_uri=tracking_uri, corpus=workspace.batch_file
        ),
        "backtest": lambda: run_cli("backtest", workspace.full_file),
        "repro": lambda: workspace.run_program("dvc", "repro"),
        "stability": lambda: run_cli("stability"),
        "cold": run_with_empty_cache,
    }
    measure_command("first run", workspace.create_first_revision)
    measure_command(f"revision of {BATCH_ROW_COUNT} rows", workspace.append_batch)
    for row in options.rows:
        measure_command(row, commands[row])
        if row == "repro":
            measure_command("repro, unchanged", commands[row])


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = create_parser(__doc__, _ROWS)
    parser.add_argument("--documents", type=int, default=INITIAL_ROW_COUNT, help="rows in the first revision")
    options = parse_options(parser)
    for corpus in read_corpora(options):
        measure_commands(corpus, options)


if __name__ == "__main__":
    main()
