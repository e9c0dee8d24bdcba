"""Settings of the alerts."""

from pydantic import Field

from sematopic.config.base import SettingsSection


class AlertSettings(SettingsSection):
    """Alerts about emerging subjects, and about surges and drops of known ones."""

    enabled: bool = True
    """Whether each revision is tested for alerts."""
    false_alarm_rate: float = Field(default=0.05, gt=0, le=0.5)
    """The highest probability that a run raises an alert when nothing has changed, over all its tests."""
    muted: tuple[str, ...] = ()
    """The ids of alerts to leave out."""
