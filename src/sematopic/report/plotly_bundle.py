"""Insert plotly.js into a report that was stored without it."""

import gzip
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from sematopic.utils.json_cache import load_cached_json

# The template emits both. User text cannot contain the element, because "<" is escaped there, and the
# policy precedes all user text.
HASH_PLACEHOLDER = "'sha256-plotly'"
EMPTY_ELEMENT = '<script type="text/plain" id="plotly"></script>'


def insert_plotly(page: str) -> str:
    """Return `page` with plotly.js embedded and allowed by its Content-Security-Policy.

    A page that already holds plotly.js is returned unchanged.
    """
    if EMPTY_ELEMENT not in page:
        return page
    script_hash, payload = _load_plotly()
    element = EMPTY_ELEMENT.replace("><", f">{payload}<")
    return page.replace(HASH_PLACEHOLDER, script_hash, 1).replace(EMPTY_ELEMENT, element, 1)


def compute_script_hash(source: bytes) -> str:
    """Return the Content-Security-Policy source expression that allows an inline script."""
    return f"'sha256-{b64encode(sha256(source).digest()).decode()}'"


@cache
def _load_plotly() -> tuple[str, str]:
    """Return the script's policy hash and its gzip-compressed, base64-encoded source."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'plotly'", name="plotly")
    source = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    payload = load_cached_json(
        f"plotly-{sha256(source).hexdigest()[:16]}",
        lambda: b64encode(gzip.compress(source, 5, mtime=0)).decode(),
    )
    return compute_script_hash(source), payload
