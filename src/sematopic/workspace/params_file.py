"""Reading and updating params.yaml."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from sematopic.config.base import merge_settings
from sematopic.config.pipeline import PRESET_KEYS, PRESET_PLACEHOLDER, PipelineSettings
from sematopic.errors import SettingsError
from sematopic.workspace.files import write_text
from sematopic.workspace.yaml_files import build_yaml_node, edit_yaml_file

# The first line of a params.yaml that was generated for workspace format 1.
_FORMAT_1_HEADER = "# `paper` puts the paper's value in place of each setting that is at its default."
_REDACTION_MARK = "***"
# dvc.yaml interpolates or tracks these keys, so DVC fails if they are absent.
_DVC_KEYS = (
    "corpus.path",
    *(f"stability.{name}" for name in ("kinds", "rates", "seeds", "additions", "held_out")),
)


def read_params(path: Path, is_format_1: bool = False) -> dict[str, Any]:
    """Return the nested values in `path`, in the current format. A missing file has none."""
    values = _load_values(path)
    if is_format_1 or _has_format_1_header(path):
        return merge_settings(values, _list_format_1_changes(values))
    return values


def update_params(path: Path, changes: Mapping[str, Any]) -> None:
    """Save `changes` (by dotted key) in `path`, and add the sections that it lacks. Comments are kept."""
    stored_values = read_params(path)
    settings = PipelineSettings.parse(merge_settings(stored_values, changes))
    if not path.exists():
        write_text(path, settings.render_yaml())
        return
    old_values, new_values = PipelineSettings.parse(stored_values).to_params(), settings.to_params()
    missing_sections = new_values.keys() - stored_values.keys()
    entries = {
        key: _get_value(new_values, key)
        for key in settings.list_dotted_keys()
        if key.partition(".")[0] not in missing_sections
        and (_get_value(old_values, key) != _get_value(new_values, key) or _is_missing(stored_values, key))
    }
    _write_entries(path, entries)
    if missing_sections:
        text = path.read_text(encoding="utf-8").rstrip()
        write_text(path, f"{text}\n\n{settings.render_yaml(missing_sections)}".lstrip())


def migrate_params(path: Path, is_format_1: bool) -> None:
    """Rewrite a params.yaml of format 1 so that it keeps its meaning."""
    if not (path.exists() and (is_format_1 or _has_format_1_header(path))):
        return
    _write_entries(path, _list_format_1_changes(_load_values(path)))
    header = PipelineSettings().render_yaml({"preset"}).rpartition("\npreset:")[0]
    write_text(path, path.read_text(encoding="utf-8").replace(_FORMAT_1_HEADER, header))
    update_params(path, {})


def _list_format_1_changes(values: Mapping[str, Any]) -> dict[str, Any]:
    """In format 1, a value equal to the default was unset, and `corpus.path` could hold a masked URL."""
    defaults = PipelineSettings().model_dump(mode="json")
    changes: dict[str, Any] = {
        f"{section}.{name}": PRESET_PLACEHOLDER
        for section, name in PRESET_KEYS
        if isinstance(entries := values.get(section), Mapping)
        and name in entries
        and entries[name] == defaults[section][name]
    }
    if isinstance(corpus := values.get("corpus"), Mapping):
        corpus_path = str(corpus.get("path"))
        if "://" in corpus_path and _REDACTION_MARK in corpus_path:
            changes["corpus.path"] = None
    return changes


def _write_entries(path: Path, entries: Mapping[str, Any]) -> None:
    with edit_yaml_file(path) as document:
        for key, value in entries.items():
            *sections, name = key.split(".")
            reduce(lambda node, section: node.setdefault(section, {}), sections, document)[name] = (
                build_yaml_node(value)
            )


def _load_values(path: Path) -> dict[str, Any]:
    try:
        values = (yaml.safe_load(path.read_bytes()) if path.exists() else None) or {}
    except yaml.YAMLError as error:
        raise SettingsError(
            f"{path} is not valid YAML. Correct this: {error}",
            public_message=f"{path.name} is not valid YAML.",
        ) from None
    if not isinstance(values, dict):
        raise SettingsError(f"{path} holds no settings. Write them as `key: value`, or remove the file.")
    return values


def _has_format_1_header(path: Path) -> bool:
    return path.exists() and _FORMAT_1_HEADER.encode() in path.read_bytes()


def _get_value(values: Mapping[str, Any], key: str) -> Any:
    return reduce(getitem, key.split("."), values)


def _is_missing(values: Mapping[str, Any], key: str) -> bool:
    section, _, name = key.partition(".")
    return key in _DVC_KEYS and name not in values[section]
