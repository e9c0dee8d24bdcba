"""The base class of all settings sections, and merging of nested settings."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from sematopic.errors import SettingsError


class SettingsSection(BaseModel):
    """A frozen group of settings that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate nested `values`. The error names each invalid setting by its dotted key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SettingsError("\n".join(map(cls._format_validation_error, error.errors()))) from None

    @classmethod
    def _format_validation_error(cls, error: Mapping[str, Any]) -> str:
        key = ".".join(map(str, error["loc"])) or "settings"
        if error["type"] != "extra_forbidden":
            return f"Setting {key} cannot be used. {error['msg'].removeprefix('Value error, ')}."
        matches = get_close_matches(key, cls.list_dotted_keys(), n=1)
        remedy = f"Did you mean {matches[0]}?" if matches else "Remove it; params.yaml lists the settings."
        return f"There is no setting {key}. {remedy}"

    @classmethod
    def list_dotted_keys(cls) -> list[str]:
        """Return the key of every setting, such as `search.k_max`."""
        keys = []
        for name, field in cls.model_fields.items():
            if isinstance(field.default, SettingsSection):
                keys += [f"{name}.{key}" for key in field.default.list_dotted_keys()]
            else:
                keys.append(name)
        return keys

    def get_differences(self, baseline: Self) -> dict[str, Any]:
        """Return the nested settings whose values differ from those of `baseline`."""
        differences = {}
        for name in type(self).model_fields:
            value, baseline_value = getattr(self, name), getattr(baseline, name)
            if value != baseline_value:
                is_section = isinstance(value, SettingsSection)
                differences[name] = value.get_differences(baseline_value) if is_section else value
        return differences


def merge_settings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return nested settings with `overrides` applied. Their keys may be dotted, as in `search.k_max`."""
    merged = dict(base)
    for key, value in overrides.items():
        name, _, subkey = str(key).partition(".")
        override = {subkey: value} if subkey else value
        # The keys of `seeds` and `filter` are the user's names, which may contain dots.
        if isinstance(override, Mapping) and name not in ("seeds", "filter"):
            section = merged.get(name)
            override = merge_settings(section if isinstance(section, Mapping) else {}, override)
        merged[name] = override
    return merged
