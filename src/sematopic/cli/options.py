"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from sematopic.errors import SettingsError

if TYPE_CHECKING:
    from sematopic.workspace.workspace import Workspace

CURRENT_DIRECTORY = Path()
CorpusArgument = Annotated[
    str | None,
    Argument(
        help="A file, directory, glob or URL. Without one: corpus.path in params.yaml, at first the demo."
    ),
]
WorkspaceOption = Annotated[Path, Option("--workspace", "-w", help="The directory that tracks this corpus.")]
OutputDirectoryOption = Annotated[
    Path | None, Option("--out", "-o", help="Where the outputs go. Default: out/ in the workspace.")
]
OverridesOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting of params.yaml.")
]
TextColumnsOption = Annotated[
    list[str] | None, Option("--text-column", help="The text's column. Repeat to join several.")
]
IdColumnOption = Annotated[str | None, Option("--id-column", help="The column that identifies a document.")]
DateColumnOption = Annotated[str | None, Option("--date-column", help="The column that dates a document.")]
FreshOption = Annotated[bool, Option("--fresh", help="Refit everything. Topics keep their ids.")]
AppendOption = Annotated[
    bool,
    Option(
        "--append", help="Take CORPUS as a batch: add or replace documents by id. They stay in later runs."
    ),
]
LevelOption = Annotated[Literal["topic", "subtopic"], Option(help="The level of the ids.")]
RevisionOption = Annotated[int | None, Option("--revision", help="Default: the champion.")]


def open_workspace(directory: Path) -> Workspace:
    from sematopic.workspace.workspace import Workspace

    return Workspace.from_directory(directory)


def parse_overrides(
    directory: Path,
    corpus: str | None,
    assignments: list[str] | None,
    text_columns: list[str] | None = None,
    id_column: str | None = None,
    date_column: str | None = None,
) -> dict[str, Any]:
    """Return the settings that the command line overrides, by dotted key."""
    flags = {
        "corpus.path": None if corpus is None else open_workspace(directory).relativize_source(corpus),
        "corpus.text_columns": text_columns,
        "corpus.id_column": id_column,
        "corpus.date_column": date_column,
    }
    return dict(map(_parse_override, assignments or ())) | {
        key: value for key, value in flags.items() if value
    }


def _parse_override(text: str) -> tuple[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    if not (key and equals):
        raise SettingsError(
            f"Cannot read --set {text}. Write it as section.key=value, as in search.k_max=20."
        )
    try:
        parsed_value = yaml.safe_load(value)
    except yaml.YAMLError:
        return key, value
    # YAML would read dates, comments, mappings and `no` as false in plain text, so pydantic converts scalars.
    is_structured = value.lstrip().startswith(("[", "{", "'", '"')) or value in ("", "null")
    return key, parsed_value if is_structured else value
