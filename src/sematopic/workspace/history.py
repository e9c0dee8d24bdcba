"""A workspace's revisions. Replacing history.json is the commit point; all other state derives from it."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from sematopic.errors import InputError
from sematopic.schema.edits import Edits
from sematopic.workspace.files import get_checksum, sync_file, write_text
from sematopic.workspace.history_schema import (
    WORKSPACE_FORMAT,
    CheckResult,
    HistoryFile,
    RevisionInputs,
    RevisionMetadata,
    migrate_history,
)

__all__ = ["CheckResult", "History", "RevisionInputs", "RevisionMetadata"]


@dataclass
class History:
    """The revisions of the workspace at `root`: the demo's if `demo` is true, else the user's."""

    root: Path
    demo: bool
    state: HistoryFile
    stored_format: int = WORKSPACE_FORMAT  # of the file on disk; `state` is always in the current format

    @classmethod
    def read(cls, root: Path, demo: bool) -> History:
        history = cls(root, demo, HistoryFile())
        remedy = "Restore it from git or a backup."
        if not history.path.exists():
            if any(history.directory.glob("revisions/*.dvc")):
                raise _create_error(history.path, f"is missing, although there are revisions. {remedy}")
            return history
        try:
            stored = json.loads(history.path.read_bytes())
            history.stored_format = stored["format"]
            if history.stored_format <= WORKSPACE_FORMAT:
                history.state = HistoryFile.model_validate(migrate_history(stored))
                return history
        except ValueError, KeyError, TypeError:
            raise _create_error(history.path, f"is damaged. {remedy}") from None
        raise _create_error(
            history.path,
            f"has format {history.stored_format}, and this version reads up to {WORKSPACE_FORMAT}. "
            "Upgrade sematopic.",
        )

    @property
    def directory(self) -> Path:
        return self.root / "data" / "demo" if self.demo else self.root / "data"

    @property
    def path(self) -> Path:
        return self.directory / "history.json"

    @property
    def edits_path(self) -> Path:
        return (self.directory if self.demo else self.root) / "edits.yaml"

    @property
    def revisions(self) -> tuple[RevisionMetadata, ...]:
        return self.state.revisions

    @property
    def champion(self) -> RevisionMetadata | None:
        return None if self.state.champion is None else self.get_revision(self.state.champion)

    def read_edits(self) -> Edits:
        return Edits.read_yaml(self.edits_path) if self.edits_path.exists() else Edits()

    def get_revision(self, number: int | None = None) -> RevisionMetadata:
        """Return revision `number`, or the champion if `number` is None."""
        if not self.revisions:
            raise InputError(f"There is no revision in {self.root}. Create one with `sematopic run CORPUS`.")
        number = self.state.champion if number is None else number
        if number is None:
            raise InputError("Every revision was held back. Accept one with `sematopic promote REVISION`.")
        if not 1 <= number <= len(self.revisions):
            raise InputError(f"There is no revision {number}. Choose from 1 to {len(self.revisions)}.")
        return self.revisions[number - 1]

    def get_ancestry(self, revision: RevisionMetadata) -> list[RevisionMetadata]:
        """Return the ancestors of `revision`, oldest first, followed by `revision`."""
        ancestry = [revision]
        while ancestry[-1].parent:
            ancestry.append(self.get_revision(ancestry[-1].parent))
        return ancestry[::-1]

    def get_status(self, revision: RevisionMetadata) -> str:
        """Return `champion`, `removed`, `held` or `earlier`."""
        if revision.number == self.state.champion:
            return "champion"
        return "removed" if not revision.files else "held" if revision.rejection_reasons else "earlier"

    def find_revision(self, inputs: RevisionInputs) -> RevisionMetadata | None:
        """Return the existing result of `inputs`: the champion, or else the latest held revision."""
        champion = self.champion
        if champion and champion.inputs.is_equivalent(inputs):
            return champion
        for revision in reversed(self.revisions):
            is_current = revision.parent == self.state.champion or revision.rolled_back
            if (
                revision.files
                and revision.rejection_reasons
                and is_current
                and revision.inputs.is_equivalent(inputs)
            ):
                return revision
        return None

    def get_revision_directory(self, revision: RevisionMetadata) -> Path:
        return self.directory / "revisions" / str(revision.number)

    def get_analysis_directory(self, revision: RevisionMetadata) -> Path:
        """Return the directory of the latest stability analysis of `revision`."""
        return self.directory / "stability" / str(revision.number)

    def verify_checksums(self, revision: RevisionMetadata) -> bool:
        directory = self.get_revision_directory(revision)
        # A reader takes every visible file in a directory of parts, so an unlisted one would add rows.
        parts = {part.relative_to(directory).as_posix() for part in directory.glob("*.parquet/[!._]*")}
        return parts <= revision.files.keys() and all(
            get_checksum(directory / name) == checksum for name, checksum in revision.files.items()
        )

    def add_revision(self, revision: RevisionMetadata, staging_directory: Path) -> None:
        """Move `staging_directory` into place and commit. `revision` becomes champion unless it is held."""
        directory = self.get_revision_directory(revision)
        write_text(directory.parent / ".gitignore", "/*/\n")
        for name in revision.files:
            sync_file(staging_directory / name)
        # A killed run, or another git branch, may have left files under this number.
        shutil.rmtree(directory, ignore_errors=True)
        directory.with_suffix(".dvc").unlink(missing_ok=True)
        shutil.move(staging_directory, directory)
        self.commit(self.state.champion if revision.rejection_reasons else revision.number, revision)

    def promote_revision(self, revision: RevisionMetadata) -> None:
        """Make `revision` the champion, and mark the accepted revisions after it as rolled back."""
        # Without the mark, the next run of a later revision's corpus would undo the rollback.
        rollback = {
            "rejection_reasons": (f"The workspace was rolled back to revision {revision.number}.",),
            "rolled_back": True,
        }
        rolled_back = [
            later.model_copy(update=rollback)
            for later in self.revisions[revision.number :]
            if not later.rejection_reasons
        ]
        accepted = revision.model_copy(update={"rejection_reasons": (), "rolled_back": False})
        self.commit(revision.number, accepted, *rolled_back)

    def commit(self, champion: int | None, *changed: RevisionMetadata) -> None:
        """Write history.json with `champion`, and with `changed` added or replaced by number."""
        revisions = {revision.number: revision for revision in (*self.revisions, *changed)}
        state = HistoryFile(champion=champion, revisions=tuple(revisions.values()))
        if state != self.state or self.stored_format != WORKSPACE_FORMAT:
            write_text(self.path, state.model_dump_json(indent=1) + "\n")
        self.state, self.stored_format = state, WORKSPACE_FORMAT


def _create_error(path: Path, problem: str) -> InputError:
    return InputError(f"{path} {problem}", public_message=f"{path.name} {problem}")
