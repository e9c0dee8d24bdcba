"""Settings of mention extraction."""

from sematopic.config.base import SettingsSection


class MentionSettings(SettingsSection):
    """Passages that give a text several subjects."""

    enabled: bool = False
    """Learn topics from passages as well as from whole texts, and count mentions in the outputs."""
    sentiment_model: str | None = None
    """A Hugging Face classifier with positive and negative labels, or null for the built-in sentiment."""
