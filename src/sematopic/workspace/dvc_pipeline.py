"""Generation of dvc.yaml. This module does not import DVC."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import yaml

from sematopic.config.model import Settings
from sematopic.workspace.files import write_text
from sematopic.workspace.layout import MENTIONS_FILE, MODEL_DIRECTORY, REPORT_FILE, REQUIRED_TABLES
from sematopic.workspace.yaml_files import edit_yaml_file

_COMMAND = "python -m sematopic.cli"
_CORPUS_DEPENDENCY = "${corpus.path}"
_ADDITIONS_DEPENDENCY = "${stability.additions}"
_FORMAT_1_PARAMS = {*Settings.model_fields, "corpus", "checks", "gate", "report"}


def render_dvc_yaml(
    watch_corpus: bool = True, watch_additions: bool = False, has_mentions: bool = False
) -> str:
    """Return the text of dvc.yaml.

    DVC cannot watch a glob, a URL or a query. For those, `watch_corpus` is False and the stage always runs.
    """
    # DVC deletes an output before it runs the stage, unless the output is persistent.
    names = [*(f"{name}.parquet" for name in REQUIRED_TABLES), *[MENTIONS_FILE] * has_mentions]
    outputs = [{f"out/{name}": {"persist": True}} for name in (*names, MODEL_DIRECTORY)]
    run_stage: dict[str, Any] = {
        "desc": "Fit the corpus as the next revision. data/history.json names the parent.",
        "cmd": f"{_COMMAND} run",
        "deps": [*[_CORPUS_DEPENDENCY] * watch_corpus, "data/history.json", "edits.yaml"],
        "params": [{"params.yaml": None}],
        # The report embeds megabytes of JavaScript, and is rebuilt from the revision.
        "outs": [*outputs, {f"out/{REPORT_FILE}": {"cache": False, "persist": True}}],
        "metrics": [{"out/metrics.json": {"cache": False, "persist": True}}],
    }
    if not watch_corpus:
        run_stage["always_changed"] = True
    perturb_stage = {
        "desc": "Draw a perturbed variant of the corpus. `sematopic stability` fits and compares them.",
        "matrix": {name: f"${{stability.{name}s}}" for name in ("kind", "rate", "seed")},
        "cmd": f"{_COMMAND} perturb ${{item.kind}} ${{item.rate}} ${{item.seed}}",
        "deps": ["out/documents.parquet", *[_ADDITIONS_DEPENDENCY] * watch_additions],
        "params": ["stability.additions", "stability.held_out"],
        "outs": ["out/variants/${item.kind}-${item.rate}-${item.seed}.parquet"],
    }
    return yaml.safe_dump(
        {"stages": {"run": run_stage, "perturb": perturb_stage}}, sort_keys=False, width=110
    )


def update_dvc_yaml(path: Path, text: str) -> None:
    """Bring the generated entries of `path` in line with `text`, a result of `render_dvc_yaml`.

    The user's own stages, entries and comments are kept, and a stage with another command is left as it is.
    """
    if not path.exists():
        write_text(path, text)
        return
    if path.read_bytes() == text.encode():
        return
    with edit_yaml_file(path) as document:
        for name, expected_stage in yaml.safe_load(text)["stages"].items():
            stage = (document.get("stages") or {}).get(name)
            if stage and stage.get("cmd") == expected_stage["cmd"]:
                _update_stage(stage, expected_stage)


def _update_stage(stage: MutableMapping[str, Any], expected_stage: Mapping[str, Any]) -> None:
    was_watched = _CORPUS_DEPENDENCY in stage.get("deps", ())
    obsolete_names = {
        "deps": {_CORPUS_DEPENDENCY, _ADDITIONS_DEPENDENCY},
        "params": _FORMAT_1_PARAMS,
        "outs": {f"out/{MENTIONS_FILE}"},
        "metrics": set(),
    }
    for section in filter(expected_stage.__contains__, obsolete_names):
        expected_entries = expected_stage[section]
        generated_names = obsolete_names[section] | set(map(_get_entry_name, expected_entries))
        entries = stage.get(section) or []
        custom_entries = [entry for entry in entries if _get_entry_name(entry) not in generated_names]
        if [entry for entry in entries if entry not in custom_entries] != expected_entries:
            stage[section] = [*expected_entries, *custom_entries]
    if expected_stage.get("always_changed"):
        stage["always_changed"] = True
    elif _CORPUS_DEPENDENCY in expected_stage["deps"] and not was_watched:
        stage.pop("always_changed", None)


def _get_entry_name(entry: str | Mapping[str, Any]) -> str:
    return entry if isinstance(entry, str) else next(iter(entry))
