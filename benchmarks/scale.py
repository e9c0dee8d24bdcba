"""Time and peak memory of a fit and of an update, through the library and the pipeline, as the corpus grows.

Every document is synthetic: the first half of one document, the second half of another with the same
label, and a serial number that makes it distinct. Both interfaces read the documents from Parquet files.
"""

import json
import resource
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.corpora import Corpus, read_corpora
from benchmarks.harness import (
    Measurement,
    Table,
    create_parser,
    create_temporary_path,
    format_stage_seconds,
    parse_options,
    run_command,
    run_function,
)
from benchmarks.scale_steps import fit_model, update_model
from benchmarks.workspace import measure_disk_usage
from sematopic.utils.memory import release_free_memory

# A step's name, a function that measures it, and the directory that it writes to.
type Step = tuple[str, Callable[[], Measurement], Path]


def list_library_steps(corpus: Path, batch: Path, options: Namespace) -> Iterator[Step]:
    directory = create_temporary_path()
    run_step = partial(run_function, sys.executable, corpus=corpus, model_directory=directory)
    yield "library, fit", partial(run_step, fit_model, settings=options.settings), directory
    yield "library, update", partial(run_step, update_model, batch=batch), directory


def list_pipeline_steps(corpus: Path, batch: Path, options: Namespace) -> Iterator[Step]:
    root = create_temporary_path()
    root.mkdir()

    def run_pipeline(*arguments: str | Path) -> Measurement:
        assignments = [f"--set={assignment}" for assignment in options.set]
        run = run_command([sys.executable, "-m", "sematopic.cli", "run", *arguments, *assignments], root)
        history = json.loads(next(root.rglob("history.json")).read_bytes())
        return Measurement(run.seconds, run.peak_gib, history["revisions"][-1]["seconds"])

    yield "pipeline, fit", partial(run_pipeline, corpus), root
    yield "pipeline, update", partial(run_pipeline, batch, "--append"), root


def write_corpus(source: Corpus, size: int, new_share: float) -> tuple[Path, Path, float]:
    """Write `size` documents and a batch of further ones. Returns both files and the mean text length."""
    table = source.splice_documents(size + max(round(new_share * size), 1)).table
    table = table.sample(frac=1, random_state=0)  # Otherwise the serial numbers would set the batch apart.
    corpus, batch = create_temporary_path(".parquet"), create_temporary_path(".parquet")
    table[:size].to_parquet(corpus, index=False, row_group_size=50_000)
    table[size:].to_parquet(batch, index=False)
    return corpus, batch, float(table["text"].str.len().mean())


def report_scaling(source: Corpus, size: int, options: Namespace) -> None:
    corpus, batch, mean_length = write_corpus(source, size, options.new_share)
    release_free_memory()
    table = Table(
        f"{source.name} spliced, {size:,} documents of {mean_length:.0f} characters",
        *("step", "seconds", "CPU seconds", "peak GiB", "GB on disk", "seconds by stage"),
    )
    for interface in options.rows:
        steps = list(_INTERFACES[interface](corpus, batch, options))
        for name, measure_step, directory in steps if options.new_share else steps[:1]:
            start_seconds = _get_child_cpu_seconds()
            step = measure_step()
            cells = (step.seconds, _get_child_cpu_seconds() - start_seconds)
            sizes = (step.peak_gib, measure_disk_usage(directory) / 1e9)
            stages = format_stage_seconds(step.result)
            table.print_row(name, *map(round, cells), *(f"{value:.2f}" for value in sizes), stages)


def _get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


_INTERFACES = {"library": list_library_steps, "pipeline": list_pipeline_steps}


def main() -> None:
    parser = create_parser(__doc__, list(_INTERFACES))
    parser.add_argument("--sizes", type=int, nargs="+", default=[300_000, 3_000_000])
    parser.add_argument("--new-share", type=float, default=0.01, help="an update's size; 0 skips updates")
    options = parse_options(parser)
    if options.peers or options.embeddings:
        parser.error("this benchmark takes neither --peers nor --embeddings")
    for source in read_corpora(options):
        for size in options.sizes:
            report_scaling(source, size, options)


if __name__ == "__main__":
    main()
