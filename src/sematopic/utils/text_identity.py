"""The normal form of a text, and the document id derived from it."""

import unicodedata
from hashlib import blake2b


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, with every line ending as LF."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def compute_content_id(text: str) -> str:
    """Return "doc-" and a 64-bit digest of `text` that ignores differences in whitespace."""
    return "doc-" + blake2b(" ".join(text.split()).encode(), digest_size=8).hexdigest()
