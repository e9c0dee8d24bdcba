"""Edits from a file: an edits file in YAML, or an exported table in which the user changed topics."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from sematopic.corpus.type_conversion import format_column
from sematopic.errors import InputError
from sematopic.pipeline.revision_files import load_table
from sematopic.schema.edits import Edits
from sematopic.workspace.history import History, RevisionMetadata

_YAML_SUFFIXES = (".yaml", ".yml")
# The writer splits a long table into the sheets `documents`, `documents (2)` and so on.
_DOCUMENTS_SHEET = "documents"
# Any other cell in the column `topic_confirmed` fixes the document in its present topic.
_UNCONFIRMED_CELLS = ("", "no", "n", "false", "0")
# CSV exports prefix an apostrophe to a cell that a spreadsheet would take for a formula.
_ESCAPED_FORMULA = r"^'(?=\s*[=+\-@])"


def read_edits_file(path: Path, history: History) -> Edits:
    """Return the edits in `path`. Raises `InputError` if it holds none."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name an edits file, or a table from `sematopic export`.")
    if path.suffix.lower() in _YAML_SUFFIXES:
        if path.resolve() == history.edits_path:
            raise InputError(f"{path} holds the workspace's own edits. To apply them: sematopic run")
        edits = Edits.read_yaml(path)
    else:
        edits = _compare_with_export(*_read_tables(path), history)
    if not edits.model_dump(exclude_defaults=True):
        raise InputError(
            f"{path} holds no edit. In a table, change the `topic` of each misassigned document."
        )
    return edits


def _read_tables(path: Path) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the documents table, and the topics sheet of a workbook, with all cells as strings."""
    suffix, topics = path.suffix.lower(), None
    try:
        if suffix == ".xlsx":
            sheets = pd.read_excel(path, None, engine="calamine", dtype=object, keep_default_na=False)
            parts = [sheet for name, sheet in sheets.items() if name.partition(" (")[0] == _DOCUMENTS_SHEET]
            documents, topics = (
                pd.concat(parts or list(sheets.values())[:1], ignore_index=True),
                sheets.get("topics"),
            )
        elif suffix == ".csv":
            documents = pd.read_csv(
                path,
                sep=None,
                engine="python",
                dtype="str",
                keep_default_na=False,
                encoding="utf-8-sig",
                encoding_errors="replace",
            )
            documents = documents.replace(_ESCAPED_FORMULA, "", regex=True)
        elif suffix == ".parquet":
            documents = pd.read_parquet(path)
        else:
            raise ValueError("its name ends in none of .yaml, .xlsx, .csv and .parquet")
    except Exception as error:  # Each format's parser has its own exception types.
        raise InputError(
            f"Cannot read {path}: {error}. Export the table again, and repeat the changes."
        ) from None
    if not {"id", "topic"} <= set(documents.columns):
        raise InputError(f"{path} lacks the column `id` or `topic`. Name the documents table of an export.")
    has_labels = topics is not None and {"topic", "label"} <= set(topics.columns)
    return _format_columns(documents), _format_columns(topics) if topics is not None and has_labels else None


def _format_columns(table: pd.DataFrame) -> pd.DataFrame:
    names = table.columns.intersection(["id", "topic", "topic_label", "label", "topic_confirmed"])
    return pd.DataFrame({name: format_column(table[name]).str.strip() for name in names})


def _compare_with_export(documents: pd.DataFrame, topics: pd.DataFrame | None, history: History) -> Edits:
    documents = documents[documents["id"] != ""]
    revision = _find_exported_revision(documents, history)
    exported_topics = _load_document_topics(history, revision)
    topic_table = load_table(history, revision, "topics")
    labels = dict(zip(topic_table["topic"].tolist(), topic_table["label"].tolist(), strict=True))
    renames = {}
    if topics is not None:
        new_labels = dict(zip(topics["topic"], topics["label"], strict=True))
        renames = {
            topic: new_label
            for topic, label in labels.items()
            if (new_label := new_labels.get(str(topic))) and new_label != label.strip()
        }
    ids_by_label = {label.strip().casefold(): topic for topic, label in (*labels.items(), *renames.items())}
    moves = {}
    for row in documents.to_dict("records"):
        document_id, exported_topic = row["id"], exported_topics.get(row["id"])
        cell, label_cell = row["topic"], row.get("topic_label", "")
        # The user may have changed either column. A blank cell is no correction.
        if cell in ("", str(exported_topic)):
            is_exported_label = label_cell == labels.get(exported_topic, "").strip()
            cell = "" if is_exported_label else label_cell
        if cell and (topic := _parse_topic(cell, document_id, ids_by_label)) != exported_topic:
            moves[document_id] = topic
        elif (
            exported_topic not in (None, -1)
            and row.get("topic_confirmed", "").casefold() not in _UNCONFIRMED_CELLS
        ):
            moves[document_id] = exported_topic
    return Edits.create(rename=renames, move=moves)


def _parse_topic(cell: str, document_id: str, ids_by_label: Mapping[str, int]) -> int:
    if cell.removeprefix("-").isdecimal():
        return int(cell)
    if cell.casefold() not in ids_by_label:
        raise InputError(
            f'Document {document_id} has the topic "{cell}", which is neither an id nor a label. '
            "`sematopic topics` lists them."
        )
    return ids_by_label[cell.casefold()]


def _find_exported_revision(documents: pd.DataFrame, history: History) -> RevisionMetadata:
    """Return the revision that `documents` was exported from, or the champion if it is only a part.

    Compared with a later revision, every document that the model has since reassigned would look corrected.
    """
    best_revision, best_match_count = history.get_revision(), -1
    for revision in reversed(history.get_ancestry(history.get_revision())):
        if revision.files and revision.row_count == len(documents) and history.verify_checksums(revision):
            topics = documents["id"].map(_load_document_topics(history, revision))
            match_count = int((format_column(topics) == documents["topic"]).sum())
            if topics.notna().all() and match_count > best_match_count:
                best_revision, best_match_count = revision, match_count
    return best_revision


def _load_document_topics(history: History, revision: RevisionMetadata) -> dict[str, int]:
    table = load_table(history, revision, "documents", ["id", "topic"])
    return dict(zip(table["id"].tolist(), table["topic"].tolist(), strict=True))
