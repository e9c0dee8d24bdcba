"""The Typer application, with every command registered."""

from collections.abc import Callable
from typing import Annotated

import typer

from sematopic.cli.commands import alerts, backtest, edit, explore, query, revisions, run, services, stability

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run_corpus,
    "init": run.initialize_workspace,
    "check": run.check_corpus,
    "schedule": services.schedule_runs,
    "download": run.download_models,
    "topics": query.list_topics,
    "alerts": alerts.list_alerts,
    "mute": alerts.mute_alerts,
    "unmute": alerts.unmute_alerts,
    "backtest": backtest.backtest_corpus,
    "review": query.review_documents,
    "search": query.search_corpus,
    "assign": query.assign_documents,
    "export": query.export_tables,
    "explore": explore.explore_documents,
    "ui": services.serve_interfaces,
    "history": revisions.list_revisions,
    "compare": revisions.compare_revisions,
    "promote": revisions.promote_revision,
    "restore": revisions.restore_revision,
    "gc": services.remove_old_revisions,
    "stability": stability.measure_stability,
    "perturb": stability.perturb_corpus,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)
app.add_typer(edit.app, name="edit")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        import sematopic

        print(f"sematopic {sematopic.__version__}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Topic modelling that you can leave running on a changing corpus.

    Exit status: 0 success, 2 bad input or settings, 3 a revision held back by the gate, 1 any other error.
    """
