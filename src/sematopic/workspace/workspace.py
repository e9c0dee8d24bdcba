"""The directory that tracks one corpus: its paths, its settings and its lock."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sematopic.config.base import merge_settings
from sematopic.config.pipeline import DEMO_CORPUS_PATH, PipelineSettings
from sematopic.errors import InputError
from sematopic.utils.console import print_stderr
from sematopic.workspace.dvc_pipeline import render_dvc_yaml, update_dvc_yaml
from sematopic.workspace.files import create_private_directory, revoke_world_access, write_text
from sematopic.workspace.history import History
from sematopic.workspace.history_schema import WORKSPACE_FORMAT, HistoryFile
from sematopic.workspace.params_file import migrate_params, read_params, update_params

_INITIAL_FILES = {
    DEMO_CORPUS_PATH: "As corpus.path in params.yaml, this file stands for the demo: model-written support "
    "tickets that ship with sematopic.\n",
    "data/history.json": HistoryFile().model_dump_json(indent=1) + "\n",
    "edits.yaml": "# Edits to topics, for every later revision. `sematopic edit` writes them here.\n",
    "mlruns/.gitignore": "*\n!.gitignore\n",
    ".sematopic/.gitignore": "*\n",
    "out/.gitignore": "*\n!metrics.json\n",
}
# The directories that hold documents' text. The root may be the user's own, with any permissions.
_PRIVATE_DIRECTORIES = (
    ".sematopic",
    "data/revisions",
    "data/stability",
    "data/demo",
    ".dvc/cache",
    "mlruns",
    "out",
)


@dataclass(frozen=True)
class Workspace:
    """The workspace at the absolute path `root`."""

    root: Path

    @classmethod
    def from_directory(cls, directory: Path) -> Workspace:
        if directory.exists() and not directory.is_dir():
            raise InputError(f"The workspace {directory} is a file. Name a directory.")
        return cls(directory.resolve())

    @property
    def state_directory(self) -> Path:
        """Caches, locks and Prefect's home. Deleting it loses no result."""
        return self.root / ".sematopic"

    @property
    def store_directory(self) -> Path:
        return self.state_directory / "store"

    @property
    def staging_directory(self) -> Path:
        return self.state_directory / "draft"

    @property
    def output_directory(self) -> Path:
        return self.root / "out"

    @property
    def params_path(self) -> Path:
        return self.root / "params.yaml"

    def load_settings(self, overrides: Mapping[str, Any] = {}) -> PipelineSettings:
        """Return the settings in params.yaml, with `overrides` (nested or by dotted key) applied."""
        values = read_params(self.params_path, self.load_history(demo=False).stored_format == 1)
        return PipelineSettings.parse(merge_settings(values, overrides))

    def save_settings(self, changes: Mapping[str, Any]) -> None:
        """Save `changes` in params.yaml and update dvc.yaml to match. The caller holds the lock."""
        if changes or not self.params_path.exists():
            update_params(self.params_path, changes)
        settings = self.load_settings()
        text = render_dvc_yaml(
            watch_corpus=self._is_existing_path(settings.corpus.path),
            watch_additions=self._is_existing_path(settings.stability.additions),
            has_mentions=settings.mentions.enabled,
        )
        update_dvc_yaml(self.root / "dvc.yaml", text)

    def load_history(self, demo: bool | None = None) -> History:
        """Return the demo's history or the user's. If `demo` is None: the user's, unless it is empty."""
        user_history = History.read(self.root, demo=False)
        if demo is False or (demo is None and user_history.revisions):
            return user_history
        return History.read(self.root, demo=True)

    def resolve_path(self, path: str) -> str:
        """Resolve a path from the settings against `root`. A URL is returned unchanged."""
        return path if "://" in path else str(self.root / Path(path).expanduser())

    def relativize_source(self, source: str) -> str:
        """Return `source` relative to `root` if it lies inside, so that the workspace can be moved."""
        if "://" in source:
            return source
        path = Path(source).expanduser().absolute()
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def create_directories(self) -> None:
        """Create `root` and `state_directory`, unreadable by other users, unless they exist."""
        create_private_directory(self.root)
        create_private_directory(self.state_directory)

    def is_locked(self) -> bool:
        self.create_directories()
        with suppress(Timeout), FileLock(self.state_directory / "lock", timeout=0):
            return False
        return True

    @contextmanager
    def acquire_lock(self, create_files: bool = True) -> Iterator[None]:
        """Hold the workspace's write lock, which the operating system releases if the process dies.

        If `create_files` is true, also create missing files and migrate a workspace of an earlier format.
        """
        self.create_directories()
        lock = FileLock(self.state_directory / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print_stderr(
                f"Another sematopic command holds the lock of {self.root}. Waiting for it to finish."
            )
            lock.acquire()
        try:
            if create_files:
                self._prepare_files()
            yield
        finally:
            lock.release()

    @contextmanager
    def create_staging_directory(self) -> Iterator[Path]:
        """Yield an empty directory for uncommitted results. The caller holds the lock."""
        shutil.rmtree(self.staging_directory, ignore_errors=True)
        self.staging_directory.mkdir()
        try:
            yield self.staging_directory
        finally:
            shutil.rmtree(self.staging_directory, ignore_errors=True)

    def _prepare_files(self) -> None:
        history = self.load_history(demo=False)  # Raises if the workspace is damaged or has a newer format.
        is_outdated = history.stored_format < WORKSPACE_FORMAT
        for name in _PRIVATE_DIRECTORIES:
            create_private_directory(self.root / name)
        # git and format 1 create world-readable directories. A mode that the user sets later is kept.
        marker_path = self.state_directory / "permissions-set"
        if not marker_path.exists():
            for name in _PRIVATE_DIRECTORIES:
                revoke_world_access(self.root / name)
            marker_path.touch()
        for name, text in _INITIAL_FILES.items():
            if not (self.root / name).exists():
                write_text(self.root / name, text)
        # history.json is written last, so that an interrupted migration is repeated.
        migrate_params(self.params_path, history.stored_format == 1)
        if is_outdated:
            history.commit(history.state.champion)
            self.save_settings({})

    def _is_existing_path(self, path: str | None) -> bool:
        return bool(path and "://" not in path and Path(self.resolve_path(path)).exists())
