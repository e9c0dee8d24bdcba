"""Mail cleaning under `CleaningRules.version` 1. It is frozen: saved models predict through it."""

import re

_ENCODED_LINE = re.compile(r"\n(?:M[ -`]{60}|[A-Za-z0-9+/=]{60,}+)(?=\r?\n)")
_QUOTE_PREFIX = re.compile(r"[ \t]{0,8}(?:[|:#][ ]?|[A-Z]{1,3})?>(?![=\d])|: ")
_ATTRIBUTION = re.compile(r"\b(?:writes|wrote|says|said|schrieb.{0,80}|a écrit|escribió) ?:\s*$")
_INTRODUCTION = re.compile(r"\s*(?:In article\b|In <|(?:On|Am|Le|El) .{0,40}\d)")
_FIELD = re.compile(r"([A-Z][\w-]{1,30}):(?:\s|$)")
_MAIL_FIELD = re.compile(
    "from|to|cc|bcc|sent|subject|reply-to|message-id|newsgroups|received|return-path|mime-version"
    "|content-type|archive-name|last-modified"
)
_PREVIOUS_MESSAGE = re.compile(r"\n\s{0,8}-{2,20} ?(?:Original Message|BEGIN PGP SIGNATURE)", re.I)
_SIGNATURE_LINES = 10


def strip_mail(text: str) -> str:
    """Remove encoded lines, header blocks except the subject, `>` lines, and all text below `--`."""
    if "\n" not in text:
        return text
    text = _ENCODED_LINE.sub("", text)
    if "--" in text and (previous := _PREVIOUS_MESSAGE.search(text)) and text[: previous.start()].strip():
        text = text[: previous.start()]
    lines = text.rstrip().split("\n")
    for index in range(max(1, len(lines) - _SIGNATURE_LINES - 1), len(lines)):
        if lines[index].rstrip() == "--" and sum(map(len, lines[index:])) < 100 * _SIGNATURE_LINES:
            del lines[index:]
            break
    fields: dict[int, str] = {}
    for index in [index for index, line in enumerate(lines) if ":" in line or ">" in line]:
        line = lines[index]
        if _QUOTE_PREFIX.match(line):
            lines[index] = ""
        elif field := _FIELD.match(line):
            fields[index] = field[1].lower()
        elif line.rstrip().endswith(":") and len(line) < 250 and _ATTRIBUTION.search(line):
            _strip_attribution(lines, index)
    _strip_headers(lines, fields)
    return "\n".join(lines)


def _strip_attribution(lines: list[str], index: int) -> None:
    """Blank "X wrote:" if it introduces quoted mail. In prose, it is content and is kept."""
    wrapped = index > 0 and _INTRODUCTION.match(lines[index - 1]) and "@" in lines[index - 1] + lines[index]
    quoted = any(_QUOTE_PREFIX.match(line) for line in lines[index + 1 : index + 3])
    if wrapped:
        lines[index - 1] = ""
    if wrapped or quoted or "@" in lines[index] or _INTRODUCTION.match(lines[index]):
        lines[index] = ""


def _strip_headers(lines: list[str], fields: dict[int, str]) -> None:
    """Blank each block of "Name: value" lines in which two names are mail header fields."""
    block: list[int] = []
    for index in fields:
        block.append(index)
        folded = index + 2 in fields and lines[index + 1][:1].isspace()
        if index + 1 in fields or folded:
            continue
        if sum(bool(_MAIL_FIELD.fullmatch(fields[line])) for line in block) >= 2:
            for line in range(block[0], index + 1):
                subject = lines[line].partition(":")[2] if fields.get(line) == "subject" else ""
                lines[line] = re.sub(r"(?i)^(?:\s*(?:re|fwd?|aw):)+", "", subject) + "\n"
        block = []
