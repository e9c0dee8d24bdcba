"""Writes settings.md from the settings classes. Run it with `make settings-page`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sematopic.config.base import SettingsSection
from sematopic.config.model import PAPER_PRESET
from sematopic.config.pipeline import PipelineSettings

INTRODUCTION = """\
<!-- Written by `make settings-page`. Change the settings classes, not this file. -->
# Settings

| Where | How |
| --- | --- |
| Every run in a workspace | Edit its `params.yaml`, or `sematopic init --set search.k_max=20`. |
| One run | `sematopic run --set search.k_max=20` |
| One DVC experiment | `dvc exp run -S search.k_max=20` |
| The library | `SemaTopic(settings={"search.k_max": 20})`, for the sections up to `labels`. |

An unknown key or a value out of range is an error that names the setting.
"""
KINDS = {"array": "a list", "boolean": "`true`, `false`", "integer": "a whole number", "null": "`null`"}
KINDS |= {"number": "a number", "object": "a mapping", "string": "text"}
BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "to", "exclusiveMaximum": "below"}


def allowed(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", ".join(map(allowed, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return ", ".join(map(code, schema.get("enum") or [schema["const"]]))
    bounds = [f"{word} {schema[key]:,.10g}" for key, word in BOUNDS.items() if key in schema]
    return " ".join([KINDS[schema["type"]], *bounds])


def code(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def table(section: SettingsSection, prefix: str = "") -> Iterator[str]:
    yield from ("| Setting | Default | Values | Meaning |", "| --- | --- | --- | --- |")
    defaults = section.model_dump(mode="json")
    for name, schema in section.model_json_schema()["properties"].items():
        if not isinstance(getattr(section, name), SettingsSection):
            meaning = " ".join(schema["description"].split())
            yield f"| `{prefix}{name}` | {code(defaults[name])} | {allowed(schema)} | {meaning} |"


def lines() -> Iterator[str]:
    settings = PipelineSettings()
    yield from (INTRODUCTION, *table(settings))
    for name, section in settings:
        if isinstance(section, SettingsSection):
            yield from ("", f"## {name}", "", str(section.__doc__), "", *table(section, f"{name}."))
    yield from ("", "## The paper preset", "", "| Setting | With `preset: paper` |", "| --- | --- |")
    for name, values in PAPER_PRESET.items():
        yield from (f"| `{name}.{key}` | {code(value)} |" for key, value in values.items())


PAGE = "\n".join(lines()) + "\n"

if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(PAGE, encoding="utf-8")
