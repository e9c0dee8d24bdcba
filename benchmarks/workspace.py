"""A temporary workspace for the benchmarks that time the command line."""

import os
import shutil
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.corpora import Corpus
from benchmarks.harness import Measurement, create_temporary_path, run_command

INITIAL_ROW_COUNT, BATCH_ROW_COUNT = 2000, 50
_DATE_RANGE = "2024-01-01", "2024-02-25"  # eight weeks, which fixes the number of runs in a backtest


class BenchmarkWorkspace:
    """A workspace, and a sample of `corpus` split into `row_count` initial rows and a batch of 50.

    The rows are shuffled and get synthetic, evenly spaced dates. The batch holds the latest.
    """

    def __init__(self, corpus: Corpus, row_count: int, assignments: Sequence[str]) -> None:
        table = (
            corpus.sample(row_count + BATCH_ROW_COUNT).table[["id", "text"]].sample(frac=1, random_state=0)
        )
        table["date"] = pd.date_range(*_DATE_RANGE, periods=len(table)).strftime("%Y-%m-%d")
        self.initial_row_count = len(table) - BATCH_ROW_COUNT
        self.initial_file = _write_table(table[: self.initial_row_count])
        self.batch_file = _write_table(table[self.initial_row_count :])
        self.full_file = _write_table(table)
        self.root, self._assignments = create_temporary_path(), assignments
        self.root.mkdir()
        self.model_directory = self.root / "out" / "model"

    def run_program(self, *command: str | Path, environment: Mapping[str, str] = {}) -> Measurement:
        """Run a program of this interpreter's environment in the workspace."""
        search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return run_command(command, self.root, {"PATH": search_path, **environment})

    def create_first_revision(self, environment: Mapping[str, str] = {}) -> Measurement:
        """Save the settings with `sematopic init`, and measure the first `sematopic run`."""
        options = [f"--set={assignment}" for assignment in self._assignments]
        self.run_program("sematopic", "init", self.initial_file, *options)
        return self.run_program("sematopic", "run", environment=environment)

    def append_batch(self) -> Measurement:
        return self.run_program("sematopic", "run", self.batch_file, "--append")

    def copy_model(self) -> Path:
        """Return a copy of the champion's model, which later runs do not replace."""
        return Path(shutil.copytree(self.model_directory, create_temporary_path()))


def measure_disk_usage(directory: Path) -> int:
    """Return the bytes of the regular files under `directory`. Hard links to one file count once."""
    statuses = (path.lstat() for path in directory.rglob("*"))
    return sum(
        {status.st_ino: status.st_size for status in statuses if stat.S_ISREG(status.st_mode)}.values()
    )


def _write_table(table: pd.DataFrame) -> Path:
    path = create_temporary_path(".jsonl")
    table.to_json(path, orient="records", lines=True)
    return path
