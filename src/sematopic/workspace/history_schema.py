"""The records in history.json, and their migration from earlier workspace formats."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from sematopic.config.corpus import CorpusSettings
from sematopic.config.model import Settings
from sematopic.config.pipeline import CheckSettings
from sematopic.config.report import ReportSettings
from sematopic.schema.edits import Edits

WORKSPACE_FORMAT = 2
# Attribute name -> JSON key, where they differ. The keys are the stored format: to rename an attribute,
# add it here.
_JSON_KEYS = {"inputs": "recipe", "row_count": "rows", "rejection_reasons": "held"}


class _StoredModel(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        ser_json_inf_nan="constants",
        alias_generator=lambda name: _JSON_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )


class CheckResult(_StoredModel):
    """The result of one validation rule. `observed` holds counts and row numbers, never a cell."""

    rule: str
    passed: bool
    observed: str

    @property
    def failure(self) -> str:
        return f'Rule "{self.rule}" failed: {self.observed}'


class RevisionInputs(_StoredModel):
    """Everything that determines a result, except the parent revision."""

    corpus: str  # digest of the unfiltered table
    settings: Settings
    edits: Edits
    corpus_options: dict[str, Any] = {}  # the `corpus` settings that apply after the table is read

    def is_equivalent(self, other: RevisionInputs) -> bool:
        """Return whether all values are equal, whichever of them were set explicitly."""
        return self.model_dump() == other.model_dump()


class RowChanges(_StoredModel):
    """Row counts of a corpus relative to its parent revision's, matched by id."""

    added: int = 0
    replaced: int = 0
    removed: int = 0


class RevisionMetadata(_StoredModel):
    """One revision. A field that is None was not recorded by the format that created the revision."""

    number: int
    uid: str  # Numbers repeat across workspaces and git branches.
    parent: int | None
    inputs: RevisionInputs
    fresh: bool
    created: datetime
    source: str  # the corpus or batch that was read, with credentials masked
    base_corpus: CorpusSettings | None  # how the last whole corpus was read, with credentials masked
    row_count: int
    usable_count: int | None
    appended_count: int
    row_changes: RowChanges | None
    cleaning_digest: str | None
    next_topic: int
    next_cluster: int
    next_subtopic: int
    metrics: dict[str, float]
    seconds: dict[str, float]
    limits: CheckSettings
    checks: tuple[CheckResult, ...]
    notes: tuple[str, ...]
    report: ReportSettings
    files: dict[str, str] = {}  # SHA-256 by file name; emptied by gc
    rejection_reasons: tuple[str, ...] = ()
    rolled_back: bool = False  # rejected by `promote`, not by the quality gate


class HistoryFile(_StoredModel):
    """The content of history.json."""

    format: int = WORKSPACE_FORMAT
    champion: int | None = None
    revisions: tuple[RevisionMetadata, ...] = ()


def migrate_history(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert the JSON of a history file of any earlier format to `WORKSPACE_FORMAT`."""
    for source_format in range(stored["format"], WORKSPACE_FORMAT):
        stored = _MIGRATIONS[source_format](stored) | {"format": source_format + 1}
    return stored


def _migrate_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    new_keys = dict.fromkeys(("base_corpus", "usable_count", "row_changes", "cleaning_digest")) | {
        "appended_count": 0,
        "next_subtopic": 0,
    }
    return stored | {"revisions": [new_keys | revision for revision in stored["revisions"]]}


_MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {1: _migrate_format_1}
