"""JSON data embedded in the report's HTML, as plain text or compressed. `assets/data.js` reads it."""

import gzip
import json
import re
from base64 import b64decode, b64encode
from typing import Any

from markupsafe import Markup

_BLOCK_PATTERN = re.compile(r'<script type="application/(json|gzip)" data-block="(\w+)">(.*?)</script>')


def encode_block(name: str, value: Any, *, max_plain_size: int = 0) -> Markup:
    """Return an inert script element that holds `value`.

    JSON of at most `max_plain_size` bytes stays readable to tools such as grep; larger JSON is compressed
    with gzip and encoded as base64.
    """
    # errors="replace" covers lone surrogates, which UTF-8 cannot encode.
    payload = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode(
        errors="replace"
    )
    if len(payload) <= max_plain_size:
        media_type, body = "json", payload.decode().replace("<", r"\u003c")
    else:
        media_type, body = "gzip", b64encode(gzip.compress(payload, 5, mtime=0)).decode()
    return Markup(f'<script type="application/{media_type}" data-block="{name}">{body}</script>')


def decode_blocks(page: str) -> dict[str, list[Any]]:
    """Return all data embedded in the report `page`, as block name -> values in page order."""
    blocks: dict[str, list[Any]] = {}
    for media_type, name, body in _BLOCK_PATTERN.findall(page):
        payload = gzip.decompress(b64decode(body)) if media_type == "gzip" else body
        blocks.setdefault(name, []).append(json.loads(payload))
    return blocks
