"""Download and preparation of models in advance, for machines without a network."""

from sematopic.config.model import Settings
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.selection import choose_encoder
from sematopic.preprocessing.entities import load_tagger

_PROBE_TEXTS = ("text", "text " * 100)  # Short and long texts have separate graphs, built on first use.


def download_models(settings: Settings, multilingual: bool = False) -> list[str]:
    """Download and run the encoder and the NER model that these settings use, and return their names.

    With `multilingual`, include the encoder for a corpus in other languages.
    """
    settings = settings.resolve_method_settings()
    language = "en" if settings.text.language == "auto" else settings.text.language.lower()
    corpora = [(language,), ("en", "other")] if multilingual else [(language,)]
    if settings.embedding.endpoint:
        corpora = []
    specs = list(dict.fromkeys(choose_encoder(settings.embedding, languages) for languages in corpora))
    for spec in specs:
        embed_texts(spec, _PROBE_TEXTS)
    names = [spec.model for spec in specs]
    if settings.text.entities:
        load_tagger(settings.text.entities)(_PROBE_TEXTS[0])
        names.append(settings.text.entities)
    return names
