"""The pipeline's settings, which extend the method's, and their representation in params.yaml."""

import textwrap
from collections.abc import Container, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

import yaml
from pydantic import Field, NonNegativeInt, model_validator

from sematopic.config.base import SettingsSection
from sematopic.config.corpus import CorpusSettings
from sematopic.config.model import PRESETS, Settings
from sematopic.config.report import ReportSettings
from sematopic.config.services import ExecutionSettings, NotifySettings, TrackingSettings
from sematopic.config.stability import StabilitySettings

# A DVC stage needs a file as its dependency, so this placeholder file selects the demo corpus.
DEMO_CORPUS_PATH = "data/demo.txt"
# In params.yaml, this value leaves a setting unset. The key stays in the file for `dvc exp run -S`.
PRESET_PLACEHOLDER = "preset"
PRESET_KEYS = frozenset(
    (section, name) for preset in PRESETS.values() for section, values in preset.items() for name in values
)
_COMMENT_WIDTH = 110


class CheckSettings(SettingsSection):
    """What a corpus must satisfy before any work is done."""

    min_documents: int = Field(default=2, ge=1)
    """The fewest distinct, usable texts."""
    max_blank_share: float = Field(default=0.9, ge=0, le=1)
    """The largest share of rows with no usable text."""
    max_duplicate_share: float = Field(default=0.9, ge=0, le=1)
    """The largest share of usable texts that repeat an earlier one, before cleaning and through it."""
    min_median_length: int = Field(default=4, ge=0)
    """The fewest characters in the median usable text."""
    max_length: int = Field(default=50_000_000, ge=1)
    """The most characters in one text."""


class GateSettings(SettingsSection):
    """What a revision must keep to become the champion."""

    max_rows_lost: float = Field(default=0.3, ge=0, le=1)
    """The largest share by which the number of usable texts may fall below the champion's."""
    min_coherence: float = Field(default=0.0, ge=0, le=1)
    """The lowest `c_v_by_size`."""
    max_coherence_drop: float = Field(default=0.2, ge=0, le=1)
    """The furthest that `c_v_by_size` may fall below the champion's."""
    min_stability: float = Field(default=0.3, ge=0, le=1)
    """The lowest `stability_continuing`, the stability of the topics that continue."""


class ScheduleSettings(SettingsSection):
    """How `sematopic schedule` runs."""

    timezone: str = "UTC"
    """The time zone of the cron expression, such as `Europe/London`."""
    retries: NonNegativeInt = 2
    """The number of retries of a failed run."""
    retry_delay: NonNegativeInt = 30
    """The seconds between retries."""


class PipelineSettings(Settings):
    """Everything in params.yaml."""

    corpus: CorpusSettings = CorpusSettings(path=DEMO_CORPUS_PATH)
    checks: CheckSettings = CheckSettings()
    gate: GateSettings = GateSettings()
    stability: StabilitySettings = StabilitySettings()
    report: ReportSettings = ReportSettings()
    tracking: TrackingSettings = TrackingSettings()
    execution: ExecutionSettings = ExecutionSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    notify: NotifySettings = NotifySettings()

    @model_validator(mode="before")
    @classmethod
    def _drop_preset_placeholders(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        values = dict(values)
        for section, name in PRESET_KEYS:
            if (
                isinstance(entries := values.get(section), Mapping)
                and entries.get(name) == PRESET_PLACEHOLDER
            ):
                values[section] = {key: value for key, value in entries.items() if key != name}
        return values

    def to_params(self) -> dict[str, Any]:
        """Return the nested values of params.yaml, with `PRESET_PLACEHOLDER` for unset preset keys."""
        values = self.model_dump(mode="json")
        for section, name in PRESET_KEYS:
            if name not in getattr(self, section).model_fields_set:
                values[section][name] = PRESET_PLACEHOLDER
        return values

    def render_yaml(self, sections: Container[str] | None = None) -> str:
        """Return the text of params.yaml: each setting of `sections` (default: all) below its description."""
        values = {
            name: value for name, value in self.to_params().items() if sections is None or name in sections
        }
        return "\n".join(_format_section(self, values)).lstrip() + "\n"


def flatten_settings(settings: SettingsSection) -> dict[str, Any]:
    """Return the JSON values of `settings` by dotted key."""
    values = settings.model_dump(mode="json")
    return {key: reduce(getitem, key.split("."), values) for key in settings.list_dotted_keys()}


def format_yaml_entry(name: str, value: object) -> str:
    """Return `name: value` as one line of YAML."""
    line = yaml.safe_dump(
        {name: value}, default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30
    )
    return line.strip()[1:-1]


def _format_section(
    section: SettingsSection, values: Mapping[str, Any], section_name: str = ""
) -> Iterator[str]:
    indent = "  " if section_name else ""
    for name, value in values.items():
        field, child = type(section).model_fields[name], getattr(section, name)
        is_section = isinstance(child, SettingsSection)
        if not indent:
            yield ""
        description = (type(child).__doc__ if is_section else field.description) or ""
        if (section_name, name) in PRESET_KEYS:
            default = format_yaml_entry(name, type(section)().model_dump(mode="json")[name]).partition(": ")[
                2
            ]
            description += f" `{PRESET_PLACEHOLDER}` takes the preset's value, by default {default}."
        prefix = f"{indent}# "
        yield from textwrap.wrap(description, _COMMENT_WIDTH, initial_indent=prefix, subsequent_indent=prefix)
        if is_section:
            yield f"{indent}{name}:"
            yield from _format_section(child, value, name)
        else:
            yield indent + format_yaml_entry(name, value)
