"""Sanitized output to the terminal."""

import re
import sys

from sematopic.utils.redaction import redact_urls

# Control characters other than the line feed, and bidirectional overrides.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def sanitize_text(text: object) -> str:
    """Return `str(text)` without control characters, and with the credentials in its URLs masked."""
    return _CONTROL_CHARACTERS.sub(" ", redact_urls(str(text)))


def print_stderr(text: object) -> None:
    """Print progress or a note to standard error. Standard output is reserved for results."""
    sys.stderr.write(f"{sanitize_text(text)}\n")
    sys.stderr.flush()
