"""Read e-mail: mbox files and single .eml messages."""

import email.policy
import mailbox
import re
from contextlib import closing
from email.message import EmailMessage, Message
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from sematopic.corpus.context import Chunks, ReadContext
from sematopic.corpus.readers.documents import extract_visible_text
from sematopic.corpus.readers.json_records import convert_records


def read_mbox(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    with TemporaryDirectory() as directory:  # `mailbox` needs a path, which a download or a member lacks.
        path = Path(directory) / "messages"
        with path.open("wb") as file:
            file.writelines(re.sub(rb"\r\n?", b"\n", line) for line in stream)  # `mailbox` splits at LF.
        with closing(mailbox.mbox(path, create=False)) as box:
            yield from convert_records(map(_parse_message, map(box.get_bytes, box.keys())), context)


def read_eml(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    yield from convert_records([_parse_message(stream.read())], context)


def _parse_message(content: bytes) -> dict[str, str]:
    message = email.message_from_bytes(content, EmailMessage, policy=email.policy.default)
    date = getattr(message["Date"], "datetime", None)
    # The parsed header drops a time zone that it does not know, so the date parser gets the raw one.
    raw_date = next((value for key, value in message.raw_items() if key.lower() == "date"), "")
    message_id = str(message["Message-ID"] or "").strip("<> ")
    return ({"message id": message_id} if message_id else {}) | {
        "subject": str(message["Subject"] or "").strip(),
        "body": _extract_body(message),
        "date": date.isoformat() if date and date.tzinfo else raw_date,
        "sender": str(message["From"] or ""),
    }


def _extract_body(message: EmailMessage) -> str:
    """Return the plain-text part, or else the visible text of the HTML part. Attachments are ignored."""
    part = message.get_body(("plain", "html"))
    if part is None:
        return ""
    try:
        text: str = part.get_content() if part.get_content_charset() else _decode_utf8(part)
    except LookupError:  # a charset label such as unknown-8bit
        text = _decode_utf8(part)
    if part.get_content_subtype() == "html":
        return extract_visible_text(text)
    return text.replace("\n>From ", "\nFrom ").strip()  # mbox escapes a line that starts like a separator.


def _decode_utf8(part: Message) -> str:
    payload = part.get_payload(decode=True)
    return payload.decode(errors="replace") if isinstance(payload, bytes) else ""
