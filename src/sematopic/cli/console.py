"""Results on standard output. The user's text is printed literally, never as markup or control codes."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Exit

from sematopic.cli import EXIT_REJECTED
from sematopic.utils.console import print_stderr, sanitize_text
from sematopic.workspace.layout import REPORT_FILE

if TYPE_CHECKING:
    from sematopic.pipeline.run_plan import RunOutcome

_MAX_LIST_ITEMS = 6
_MAX_CELL_LENGTH = 160
_MAX_SUMMARY_TOPICS = 40
_PIPED_OUTPUT_WIDTH = 1000
_LEVEL_COLUMNS = {
    "cluster": ("cluster", "label", "size", "c_v", "terms"),
    "topic": ("topic", "cluster", "label", "size", "c_v", "stability", "terms"),
    "subtopic": ("subtopic", "topic", "label", "size", "stability", "terms"),
}


def print_stdout(*lines: object) -> None:
    # A character that the terminal cannot encode must not fail a command that has finished its work.
    for line in lines:
        print(sanitize_text(line).encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))


def print_table(frame: pd.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in frame.columns:
        is_numeric = pd.api.types.is_numeric_dtype(frame[name])
        table.add_column(
            Text(sanitize_text(name)), justify="right" if is_numeric else "left", no_wrap=is_numeric
        )
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(format_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_OUTPUT_WIDTH, color_system=None)
    with console.capture() as capture:
        console.print(table)
    print_stdout(*(line.rstrip() for line in capture.get().splitlines()))


def print_groups(table: pd.DataFrame, level: str = "topic", max_count: int | None = None) -> None:
    """Print the visible rows of the clusters, topics or subtopics `table`, largest first."""
    visible = table[~table["hidden"]] if "hidden" in table else table
    visible = visible.sort_values(["size", level], ascending=[False, True])
    print_table(visible[list(_LEVEL_COLUMNS[level])].iloc[:max_count])
    if max_count and len(visible) > max_count:
        print_stdout(f"... and {len(visible) - max_count} more; `sematopic topics` lists all.")


def print_outcome(outcome: RunOutcome, detail_lines: list[str] | None = None) -> None:
    """Print the alerts, the topics, `detail_lines` (default: the outcome's) and the paths. Exit if held."""
    is_rejected = bool(outcome.revision.rejection_reasons)
    if alert_lines := outcome.alert_lines:
        print_stdout(*alert_lines, "")
    print_groups(pd.read_parquet(outcome.output_directory / "topics.parquet"), max_count=_MAX_SUMMARY_TOPICS)
    print_stdout(
        "",
        *(outcome.detail_lines if detail_lines is None else detail_lines),
        *(["There are alerts, above the topics. `sematopic alerts` shows examples."] if alert_lines else []),
        *([] if is_rejected else [outcome.status_message]),
        f"Outputs: {outcome.output_directory}",
        f"Report:  {outcome.output_directory / REPORT_FILE}",
    )
    if is_rejected:
        print_stderr(outcome.status_message)
        raise Exit(EXIT_REJECTED)


def format_cell(value: Any) -> str:
    """Return `value` as one line of limited length."""
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3f}"
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = ", ".join(map(str, list(value)[:_MAX_LIST_ITEMS]))
    text = " ".join(sanitize_text(str(value)[: 4 * _MAX_CELL_LENGTH]).split())
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[: _MAX_CELL_LENGTH - 3]}..."
