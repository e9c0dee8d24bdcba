"""Settings of text preprocessing."""

from pydantic import PositiveInt

from sematopic.config.base import SettingsSection


class TextSettings(SettingsSection):
    """How text becomes terms."""

    language: str = "auto"
    """A two-letter code for the whole corpus, or `auto` to detect each document's."""
    stop_words: tuple[str, ...] = ()
    """Words to leave out, beside each language's own."""
    phrases: tuple[str, ...] = ()
    """Phrases to keep whole, however rare."""
    entities: str | None = "dslim/distilbert-NER"
    """A Hugging Face NER model, `spacy:NAME` for a trained spaCy pipeline, or null for none."""
    boilerplate: bool = True
    """Remove markup, quoted replies and passages that repeat across documents."""
    sample_size: PositiveInt = 100_000
    """The maximum number of texts that boilerplate, names and phrases are learned from."""
