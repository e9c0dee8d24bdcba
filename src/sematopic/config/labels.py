"""Settings of label generation."""

from sematopic.config.base import SettingsSection


class LabelSettings(SettingsSection):
    """An optional language model that writes the labels."""

    model: str | None = None
    """A language model that writes labels: a Hugging Face name, or the endpoint's. Null uses none."""
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible server. Its key is read from
    `SEMATOPIC_LABELS_API_KEY`, or else `OPENAI_API_KEY`."""
    send_examples: bool = False
    """Show the language model excerpts of typical documents as well as terms."""
    context: str | None = None
    """One line about the corpus for the language model, such as `Support tickets of an online bank`."""
