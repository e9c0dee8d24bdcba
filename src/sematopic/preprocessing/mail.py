"""Removal of the parts of a message that are not content: headers, quoted replies and signatures.

Each function returns its argument unchanged unless the text has the structure of mail. Form fields,
`>` bullets, forwarded messages and prose below `--` are content.
"""

import re
from itertools import groupby

# A uuencoded line has at least four symbols that upper-case prose lacks.
_ENCODED_LINE = re.compile(
    r"\n(?:(?=(?:[ ',.0-9A-Z]{0,60}+[!-&(-+/:-@\[-`-]){4})M[ -`]{60}|[A-Za-z0-9+/=]{60,}+)(?=\n)"
)
_PGP_SIGNATURE = re.compile(r"-----BEGIN PGP SIGNATURE-----.{0,3000}?-----END PGP SIGNATURE-----", re.S)

_QUOTED_LINE = re.compile(r"[ \t]{0,8}(?:[|:#] ?|[A-Z]{1,3})?>(?![=\d])|: ")
_ATTRIBUTION = re.compile(r"\b(?:writes|wrote|schrieb.{0,80}|a écrit|escribió) ?:\s*$")
_ATTRIBUTION_START = re.compile(r"\s*(?:In article\b|In <|(?:On|Am|Le|El) .{0,40}\d)")
_PROSE_SUBJECT = re.compile(r"\s*(?:my|our|the|your|their|an?|he|she|they) ", re.I)
_MAX_ATTRIBUTION_LENGTH = 250
_FORWARD_MARKER = re.compile(r"\b(?:fwd?:|fyi\b|forward(?:ed|ing)\b|(?:see|e-?mail|message) below)", re.I)
_REPLY_SUBJECT = re.compile(r"^(?:subject: *)?(?:re|aw):", re.I | re.M)
_MESSAGE_SEPARATOR = re.compile(
    r"^[ \t>]{0,8}(?:-{2,20} ?(?:Original|Forwarded) Message ?-{0,20}|Begin forwarded message:)", re.I | re.M
)

_FIELD = re.compile(r"(?:> ?){0,4}([A-Z][\w-]{1,30}):(?:\s|$)")
_ROUTING_FIELD = re.compile(
    "from|to|cc|bcc|sent|subject|reply-to|message-id|newsgroups|received|return-path|mime-version"
    "|content-type|archive-name|last-modified"
)
_METADATA_FIELD = re.compile(
    "date|sender|organization|lines|distribution|path|references|in-reply-to|followup-to|importance"
    "|user-agent|name|e-?mail|phone|(?:x|nntp|content|list|thread|dkim|arc)-.+"
)
# "From: Leeds" and "To: York" alone are form fields.
_HEADER_EVIDENCE = re.compile(r"\w@\w|(?:Subject|Message-ID|Newsgroups|Content-Type|Archive-name):", re.I)
_TIMESTAMP = re.compile(r"\d:\d\d|\d{4}|^\W*\w+: *\w+\s*$")
_SUBJECT_PREFIX = re.compile(r"^(?:\s*(?:re|fwd?|aw):)+", re.I)

_CONTACT_DETAIL = re.compile(r"\w@\w|www\.|://|\+\d\d|\b(?:tel|phone|mobile|fax)\b\W{1,3}\d", re.I)
_MAX_SIGNATURE_LINES = 8
_MAX_SIGNATURE_LINE_WORDS = 8
_SIGNATURE_WORD = re.compile(r"(?<![\w@./])(?!(?:of|and|the|for|at|de)\b)[^\W\d_]{2,}+(?![@./:]\S)")


def strip_encoded_data(text: str) -> str:
    """Remove uuencoded and base64 lines, and PGP signatures."""
    if "\n" not in text:
        return text
    if text.count("-----BEGIN PGP SIGNATURE") == 1:
        text = _PGP_SIGNATURE.sub("", text)
    return _ENCODED_LINE.sub("", text)


def strip_quoted_replies(text: str) -> str:
    """Remove the earlier messages that a reply quotes, and the "X wrote:" line above them.

    A text is a reply if it has such a line or the subject "Re:", and does not forward the quoted message.
    """
    if "\n" not in text or not (">" in text or "--" in text or ":" in text):
        return text
    separator = _MESSAGE_SEPARATOR.search(text) if "essage" in text else None
    head = text[: separator.start()] if separator else text
    has_reply_subject = bool(_REPLY_SUBJECT.search(head, 0, 1000))
    lines = head.split("\n")
    attributions = [
        index for index, line in enumerate(lines) if ":" in line and _is_attribution(lines, index)
    ]
    if not (attributions or has_reply_subject):
        return text
    for index in attributions:
        lines[index] = ""
        if index and _ATTRIBUTION_START.match(lines[index - 1]):
            lines[index - 1] = ""
    first_quoted = attributions[0] if attributions else _find_quote_start(lines)
    own_text = "\n".join(
        "" if index >= first_quoted and _QUOTED_LINE.match(line) else line for index, line in enumerate(lines)
    )
    is_forward = _FORWARD_MARKER.search(own_text + (separator[0] if separator else ""))
    if is_forward or not own_text.strip():
        return "\n".join(lines) + text[len(head) :]
    return own_text if has_reply_subject else own_text + text[len(head) :]


def strip_headers(text: str) -> str:
    """Remove the routing and metadata fields from each block of "Name: value" lines that is a mail header.

    A header has two routing fields or more, and a subject or an address. The subject and all other
    fields are kept.
    """
    if "\n" not in text:
        return text
    if "essage" in text:
        text = _MESSAGE_SEPARATOR.sub("", text)
    if text.count(":") < 2:
        return text
    lines = text.split("\n")
    names: list[str] = []  # the field of each line, which an indented line continues; "" outside a field
    for line in lines:
        field = _FIELD.match(line) if ":" in line else None
        is_folded = names and line[:1].isspace() and not line.isspace()
        names.append(field[1].lower() if field else names[-1] if is_folded else "")
    for is_block, group in groupby(range(len(lines)), lambda index: bool(names[index])):
        block = list(group) if is_block else []
        routing_fields = {names[index] for index in block if _ROUTING_FIELD.fullmatch(names[index])}
        if len(routing_fields) >= 2 and any(_HEADER_EVIDENCE.search(lines[index]) for index in block):
            for index in block:
                lines[index] = _clean_header_line(lines[index], names[index])
    return "\n".join(lines)


def strip_signature(text: str) -> str:
    """Remove the lines below a final `--` if they are only names, titles and contact details."""
    if "\n--" not in text:
        return text
    body, _, signature = text.rpartition("\n--")
    delimiter_suffix, _, signature = signature.partition("\n")
    lines = [line for line in signature.split("\n") if line.strip()]
    # The standard delimiter ends with a space. A number without contact details may be an error code.
    is_standard = delimiter_suffix == " " and not any(map(str.isdigit, signature))
    has_contact = len(lines) > 1 and _CONTACT_DETAIL.search(signature, 0, 1000)
    if delimiter_suffix.strip() or len(lines) > _MAX_SIGNATURE_LINES or not (is_standard or has_contact):
        return text
    return body if all(map(_is_signature_line, lines)) else text


def _find_quote_start(lines: list[str]) -> int:
    """Return len(`lines`) if the first `>` line follows a colon, and so starts a list; otherwise 0."""
    first = next((index for index, line in enumerate(lines) if _QUOTED_LINE.match(line)), 0)
    return len(lines) if "".join(lines[:first]).rstrip().endswith(":") else 0


def _is_attribution(lines: list[str], index: int) -> bool:
    """Return whether a line such as "X wrote:" introduces mail, rather than a quotation in prose."""
    line = lines[index]
    if (
        len(line) > _MAX_ATTRIBUTION_LENGTH
        or not line.rstrip().endswith(":")
        or not _ATTRIBUTION.search(line)
    ):
        return False
    precedes_quote = any(_QUOTED_LINE.match(following) for following in lines[index + 1 : index + 3])
    return (
        (precedes_quote and not _PROSE_SUBJECT.match(line))
        or "@" in line
        or bool(_ATTRIBUTION_START.match(line))
    )


def _clean_header_line(line: str, name: str) -> str:
    field = _FIELD.match(line)
    if name == "subject":
        return _SUBJECT_PREFIX.sub("", line[field.end() :] if field else line) + "\n"
    if name in ("sent", "received") and field and not _TIMESTAMP.search(line):
        return line
    is_metadata = _ROUTING_FIELD.fullmatch(name) or _METADATA_FIELD.fullmatch(name)
    # An indented line below a header may be the body. A folded header contains an address or a parameter.
    is_header_line = field or any(symbol in line for symbol in "@;=<")
    return "" if is_metadata and is_header_line else line


def _is_signature_line(line: str) -> bool:
    words = _SIGNATURE_WORD.findall(line)
    capitalized_count = sum(word[0].isupper() for word in words)
    is_upper_case = len(words) > 1 and line.isupper()
    return (
        len(words) <= _MAX_SIGNATURE_LINE_WORDS
        and capitalized_count >= 0.6 * len(words)
        and not is_upper_case
    )
