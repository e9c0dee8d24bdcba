"""DVC: versioning of each revision's directory, remotes, and the cache."""

import json
import logging
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from configobj import ConfigObj

from sematopic.errors import InputError, UnavailableError
from sematopic.utils.process_state import override_log_level
from sematopic.utils.redaction import redact_urls
from sematopic.workspace.files import get_checksum, write_text
from sematopic.workspace.history import History, RevisionMetadata

_REMOTE_NAME = "storage"


def initialize_project(root: Path) -> None:
    """Make `root` a DVC project. `dvc init` is not used, since it stages files in the user's git index."""
    config_path = root / ".dvc" / "config"
    if not config_path.exists():
        write_text(root / ".dvc" / ".gitignore", "/config.local\n/tmp\n/cache\n")
        write_text(config_path, "[core]\n    analytics = false\n    check_update = false\n")
    # DVC fails without git unless core.no_scm is set, and ignores git if it is.
    config, no_scm = ConfigObj(str(config_path), encoding="utf-8"), str(not _is_tracked_by_git(root)).lower()
    if config.setdefault("core", {}).get("no_scm", "false").lower() != no_scm:
        config["core"]["no_scm"] = no_scm
        config.write()


def get_pointer_path(history: History, revision: RevisionMetadata) -> Path:
    return history.get_revision_directory(revision).with_suffix(".dvc")


def add_remote(root: Path, url: str) -> None:
    """Make `url` the default remote."""
    with _open_project(root) as project, project.config.edit() as config:
        config["remote"][_REMOTE_NAME] = config["remote"].get(_REMOTE_NAME, {}) | {"url": url}
        config["core"]["remote"] = _REMOTE_NAME


def describe_missing_plugin(url: str) -> str | None:
    """Return the install instruction if the DVC plugin for the remote at `url` is missing."""
    from importlib.util import find_spec
    from urllib.parse import urlparse

    from dvc_objects.fs import known_implementations

    scheme = urlparse(url).scheme
    module = known_implementations.get(scheme, {}).get("class", "").partition(".")[0]
    if not module or find_spec(module):
        return None
    return f"DVC needs a plugin for {scheme}:// remotes. Install it: pip install {module.replace('_', '-')}"


def list_remotes(root: Path) -> list[str]:
    with _open_project(root) as project:
        return [remote["url"] for remote in project.config["remote"].values()]


def add_directory(root: Path, directory: Path) -> None:
    with _open_project(root) as project:
        project.add(str(directory), relink=False)


def add_revisions(history: History) -> None:
    """Add each retained revision that has no pointer file yet to DVC."""
    initialize_project(history.root)
    for revision in history.revisions:
        pointer_path = get_pointer_path(history, revision)
        is_tracked = pointer_path.exists() and pointer_path.stat().st_size
        if revision.files and not is_tracked and history.verify_checksums(revision):
            add_directory(history.root, history.get_revision_directory(revision))
            if revision.parent and not revision.rejection_reasons:
                _deduplicate_revision(history, history.get_revision(revision.parent))


def fetch_revision(history: History, revision: RevisionMetadata) -> Path:
    """Return the verified directory of `revision`, restored from DVC's cache or remote if necessary."""
    if not revision.files:
        raise InputError(f"`sematopic gc` removed revision {revision.number}. Choose one that is retained.")
    directory, targets = history.get_revision_directory(revision), [str(get_pointer_path(history, revision))]
    if history.verify_checksums(revision):
        return directory
    with suppress(UnavailableError), _open_project(history.root) as project:
        project.checkout(targets, force=True)
    if history.verify_checksums(revision):
        return directory
    problem = f"Revision {revision.number} in {directory} is missing or damaged"
    remedy = "Run `dvc push` where it was created, or `sematopic promote` another revision."
    remote_urls = list_remotes(history.root)
    if not remote_urls:
        raise InputError(f"{problem}. DVC has no copy in its cache, and no remote. {remedy}")
    with _record_dvc_log() as messages:
        try:
            with _open_project(history.root, use_remote=True) as project:
                project.pull(targets, force=True)
        # Each remote's client library raises its own exception types through DVC.
        except Exception as error:
            messages.append(
                _describe_error(error.__cause__ if isinstance(error, UnavailableError) else error)
            )
    if history.verify_checksums(revision):
        return directory
    instructions = list(filter(None, map(describe_missing_plugin, remote_urls)))
    details = instructions or [
        *dict.fromkeys(messages),
        f"If the remote is reachable, it has no copy. {remedy}",
    ]
    raise UnavailableError(
        redact_urls("\n".join([f"{problem}, and `dvc pull` failed.", *details])),
        public_message=f"Revision {revision.number} is missing or damaged, and `dvc pull` failed.",
    )


def collect_cache_garbage(root: Path) -> Path | None:
    """Delete unused objects from DVC's cache. A cache that holds other data is returned and left as it is."""
    with _open_project(root) as project:
        cache_directory = Path(project.cache.local_cache_dir)
        own_directories = [
            root / "out",
            *(root / "data" / name for name in ("revisions", "stability", "demo")),
        ]
        tracked_paths = [Path(output.fs_path) for output in project.index.outs]
        has_other_data = not all(any(map(path.is_relative_to, own_directories)) for path in tracked_paths)
        if has_other_data or not cache_directory.is_relative_to(root):
            return cache_directory
        # An outdated lock file would retain an old revision's outputs. The next `dvc repro` recreates it.
        if (root / "dvc.lock").exists() and project.status([str(root / "dvc.yaml")]):
            (root / "dvc.lock").unlink()
    with _open_project(root) as project:
        project.gc(workspace=True, force=True)
    shutil.rmtree(cache_directory / "runs", ignore_errors=True)  # It refers to the deleted objects.
    return None


def _deduplicate_revision(history: History, revision: RevisionMetadata) -> None:
    """Replace the cached copies of a superseded revision's files by hard links to them.

    The champion keeps a separate copy, from which a damaged file can be restored.
    """
    objects_directory = history.root / ".dvc" / "cache" / "files" / "md5"

    def get_object_path(md5: str) -> Path:
        return objects_directory / md5[:2] / md5[2:]

    # The revision may be absent, the cache elsewhere, or hard links unsupported. It then stays a copy.
    with suppress(OSError, LookupError, TypeError, ValueError):
        pointer = yaml.safe_load(get_pointer_path(history, revision).read_bytes())
        for entry in json.loads(get_object_path(pointer["outs"][0]["md5"]).read_bytes()):
            path, cached_path = (
                history.get_revision_directory(revision) / entry["relpath"],
                get_object_path(entry["md5"]),
            )
            # An object that the champion shares stays a copy too.
            is_shared = revision.files[entry["relpath"]] in history.get_revision().files.values()
            if is_shared or path.samefile(cached_path) or get_checksum(path) != get_checksum(cached_path):
                continue
            link_path = cached_path.with_suffix(".tmp")
            link_path.unlink(missing_ok=True)
            link_path.hardlink_to(path)
            link_path.chmod(cached_path.stat().st_mode)  # Read-only, as DVC protects its links.
            link_path.replace(cached_path)


def _is_tracked_by_git(root: Path) -> bool:
    if not any((directory / ".git").exists() for directory in (root, *root.parents)):
        return False
    git = shutil.which("git")
    result = git and subprocess.run([git, "check-ignore", "-q", "dvc.yaml"], cwd=root, capture_output=True)
    return not (result and result.returncode == 0)


@contextmanager
def _open_project(root: Path, use_remote: bool = False) -> Iterator[Any]:
    """Yield DVC's `Repo`. With a default remote, even local operations would need its plugin."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    initialize_project(root)
    core = {"no_scm": True, "autostage": False} | ({} if use_remote else {"remote": ""})
    try:
        with (
            _record_dvc_log(),
            Repo(str(root), config={"core": core}) as project,
        ):
            yield project
    except DvcException as error:
        raise UnavailableError(
            f"DVC failed in {root}: {_describe_error(error)}. Correct that, then run again.",
            public_message=f"DVC failed with {type(error).__name__}.",
        ) from error


class _MessageHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        self.messages.append(_describe_error(error) if error else record.getMessage().partition("\n")[0])


@contextmanager
def _record_dvc_log() -> Iterator[list[str]]:
    """Collect DVC's warnings and errors instead of printing them. A failed transfer is only logged."""
    import dvc  # noqa: F401  Installs the console handlers.

    handler = _MessageHandler()
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("dvc", "dvc_data", "dvc_objects")):
            for console_handler in logger.handlers:
                if not isinstance(console_handler, _MessageHandler):
                    stack.enter_context(override_log_level(console_handler, logging.CRITICAL))
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
        yield handler.messages


def _describe_error(error: BaseException | None) -> str:
    """Join the messages of `error` and its causes, as DVC's command line does."""
    messages = []
    while error is not None:
        messages.append(str(error) or type(error).__name__)
        error = error.__cause__
    return ": ".join(dict.fromkeys(messages))
