"""Command-line options, Markdown tables and subprocess measurement that the benchmarks share."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from uuid import uuid4

import psutil
import yaml
from joblib import cpu_count
from numpy._core._multiarray_umath import __cpu_features__

from benchmarks import peers

_PROJECT_ROOT = Path(__file__).parents[1]
_MEMORY_POLL_SECONDS = 0.1
_LOG_TAIL_LENGTH = 3000


def create_parser(description: str | None, rows: Sequence[str] = ()) -> ArgumentParser:
    """Return a parser with the common options, and with `--rows` if `rows` is not empty."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, nargs="+", help="JSON Lines with id, text, label and date")
    parser.add_argument("--embeddings", type=Path, nargs="+", help="a row-aligned .npy file for each corpus")
    parser.add_argument("--limit", type=int, help="use a random sample of this many documents")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a sematopic setting")
    parser.add_argument(
        "--peers", type=Path, metavar="PYTHON", help="an interpreter with peers.txt installed"
    )
    if rows:
        parser.add_argument("--rows", nargs="+", choices=rows, default=rows, help="default: all")
    return parser


def parse_options(parser: ArgumentParser) -> Namespace:
    """Parse the command line, add `--set` as the dict `settings`, and print the hardware and versions."""
    options = parser.parse_args()
    if options.embeddings and len(options.embeddings) != len(options.corpora):
        parser.error(f"got {len(options.corpora)} corpora but {len(options.embeddings)} --embeddings files")
    if any("=" not in assignment for assignment in options.set):
        parser.error("--set takes KEY=VALUE")
    pairs = (assignment.split("=", 1) for assignment in options.set)
    options.settings = {key: yaml.safe_load(value) for key, value in pairs}
    print(describe_hardware())
    packages = ("sematopic", "numpy", "numba", "onnxruntime", "gensim")
    print(f"Python {platform.python_version()},", ", ".join(f"{name} {version(name)}" for name in packages))
    if options.peers:
        # `resolve` would follow the symlink out of the virtual environment.
        options.peers = options.peers.absolute()
        print("Peers:", run_function(options.peers, peers.describe_versions).result)
    if options.set:
        print("Settings:", ", ".join(options.set))
    return options


def describe_hardware() -> str:
    """Return the processor, its instruction sets that matter to the int8 encoder, the memory and the load."""
    cpu_info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    processor = match[1] if match else platform.processor()
    features = [name for name in ("AVX2", "AVX512F", "AVX512VNNI", "ASIMDDP") if __cpu_features__.get(name)]
    return (
        f"{processor} ({', '.join([platform.machine(), *features])}), {cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"load average {psutil.getloadavg()[0]:.1f}"
    )


class Table:
    """A Markdown table that prints each row as soon as it is measured."""

    def __init__(self, title: str, *columns: str) -> None:
        print(f"\n### {title}\n")
        self._columns = columns
        self.print_row(*columns)
        self.print_row(*["---"] * len(columns))

    def print_row(self, *leading_cells: Any, **named_cells: Any) -> None:
        """Print `leading_cells`, then `named_cells` by column name. Names without a column are ignored."""
        cells = [*leading_cells, *(named_cells.get(name, "") for name in self._columns[len(leading_cells) :])]
        line = " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {line} |", flush=True)


@dataclass(frozen=True)
class Measurement:
    """The cost of one subprocess, from its start to its exit."""

    seconds: float
    peak_gib: float  # resident memory of the process and its descendants
    result: Any = None


def run_command(
    command: Sequence[str | Path], directory: Path = _PROJECT_ROOT, environment: Mapping[str, str] = {}
) -> Measurement:
    """Run `command` in `directory`, with `environment` added. On failure, exit with its last output."""
    with TemporaryFile("w+", errors="replace") as log:
        start_time, peak_bytes = time.perf_counter(), 0
        process = psutil.Popen(
            command, cwd=directory, env={**os.environ, **environment}, stdout=log, stderr=subprocess.STDOUT
        )
        while True:
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
            with suppress(psutil.TimeoutExpired):
                exit_status = process.wait(_MEMORY_POLL_SECONDS)
                break
        seconds = time.perf_counter() - start_time
        if exit_status:
            log.seek(0)
            command_line = " ".join(map(str, command))
            sys.exit(f"{log.read()[-_LOG_TAIL_LENGTH:]}\nExit status {exit_status}: {command_line}")
    return Measurement(seconds, peak_bytes / 2**30)


def run_function(python: str | Path, function: Callable[..., Any], **arguments: Any) -> Measurement:
    """Call the module-level `function` in a new `python` process. Arguments and result travel as JSON."""
    job_file = create_temporary_path(".json")
    job_file.write_text(json.dumps(arguments, default=str))
    command = [python, "-m", "benchmarks.worker", function.__module__, function.__name__, job_file]
    return replace(run_command(command), result=json.loads(job_file.read_text()))


def create_temporary_path(suffix: str = "") -> Path:
    """Return an unused path in a directory that is deleted when this process exits."""
    return Path(_get_temporary_directory().name, uuid4().hex + suffix)


@cache
def _get_temporary_directory() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="sematopic-benchmark-")


def format_stage_seconds(stage_seconds: Mapping[str, float]) -> str:
    """Return the stages that took at least 0.05 seconds as one table cell."""
    return ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stage_seconds.items() if seconds >= 0.05)
