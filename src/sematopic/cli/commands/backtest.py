"""`sematopic backtest`: replay a dated corpus, and list the alerts that a schedule would have raised."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from sematopic.cli.options import (
    CURRENT_DIRECTORY,
    CorpusArgument,
    DateColumnOption,
    IdColumnOption,
    OverridesOption,
    TextColumnsOption,
    WorkspaceOption,
    open_workspace,
    parse_overrides,
)
from sematopic.errors import InputError

if TYPE_CHECKING:
    from pandas import Timestamp

    from sematopic.estimator import SemaTopic


def backtest_corpus(
    corpus: CorpusArgument = None,
    *,
    directory: WorkspaceOption = CURRENT_DIRECTORY,
    period: Annotated[
        Literal["day", "week", "month", "quarter", "year"], Option(help="The time between runs.")
    ] = "week",
    start: Annotated[
        str | None, Option(help="The first date to replay. Default: after a quarter of the documents.")
    ] = None,
    output_path: Annotated[
        Path | None, Option("--out", "-o", help="Also write the alerts to this file.")
    ] = None,
    assignments: OverridesOption = None,
    text_columns: TextColumnsOption = None,
    id_column: IdColumnOption = None,
    date_column: DateColumnOption = None,
) -> None:
    """Replay a dated corpus period by period, and list the alerts. The workspace does not change."""
    from sematopic.cli.console import print_stdout, print_table
    from sematopic.corpus.model_inputs import build_documents
    from sematopic.estimator import SemaTopic
    from sematopic.evolution.backtest import backtest_alerts
    from sematopic.pipeline.planning import read_source, select_rows
    from sematopic.results.writers import write_tables
    from sematopic.utils.console import print_stderr
    from sematopic.workspace.outputs import validate_export_path

    workspace = open_workspace(directory)
    settings = workspace.load_settings(
        parse_overrides(directory, corpus, assignments, text_columns, id_column, date_column)
    )
    if output_path:
        validate_export_path(workspace, output_path)
        source, target = (
            Path(workspace.resolve_path(settings.corpus.path or "")).resolve(),
            output_path.resolve(),
        )
        if settings.corpus.path and (target.is_relative_to(source) or target.full_match(source)):
            raise InputError(f"{output_path} would be part of the corpus. Name another file with --out.")
    # The window rolls with the replay, so it must not trim the corpus first.
    unwindowed = settings.corpus.model_copy(update={"window": None})
    documents = build_documents(
        select_rows(read_source(workspace, unwindowed).table, unwindowed).table, unwindowed
    )

    def print_progress(date: Timestamp, model: SemaTopic) -> None:
        print_stderr(
            f"{date:%Y-%m-%d}: {len(model.documents_):,} documents, {model.alerts_['notify'].sum()} alerts"
        )

    method_settings = settings.resolve_method_settings()
    backtest = backtest_alerts(
        documents.texts,
        documents.dates,
        ids=documents.ids,
        embeddings=documents.embeddings,
        segments=documents.segments,
        model=SemaTopic(method_settings.seed, settings=method_settings.get_overrides()),
        period=period,
        start=start,
        window=settings.corpus.window,
        on_run=print_progress,
    )
    alerts, runs = backtest.alerts, backtest.runs
    if len(alerts):
        shown = alerts.assign(date=alerts["date"].dt.date, value=alerts["value"].fillna(""))
        print_table(shown[["date", "alert_id", "status", "label", "value", "observed", "expected", "terms"]])
    print_stdout("", f"Alerts: {len(alerts)}, in {(runs['alerts'] > 0).sum()} of {len(runs)} runs.")
    if output_path:
        print_stdout(*(f"Wrote {path}" for path in write_tables({"alerts": alerts}, output_path)))
