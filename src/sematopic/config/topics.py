"""Settings for the expected topics."""

from pydantic import Field

from sematopic.config.base import SettingsSection


class TopicSettings(SettingsSection):
    """What the user expects of the topics."""

    count: int | None = Field(default=None, ge=1)
    """The number of topics to find. Null lets the corpus decide."""
    seeds: dict[str, tuple[str, ...]] = {}
    """Topics that you expect: a name, with seed words or example documents."""
    fragile_below: float = Field(default=0.5, ge=0, le=1)
    """A topic whose `stability` is lower is marked `fragile`."""
