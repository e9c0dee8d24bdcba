"""Corpus-independent cleaning: characters, HTML, addresses and transcript cues.

Every pattern is anchored or bounded, so that time stays linear in the length of the text, and most
run only on texts that contain a required substring.
"""

import html
import re
import unicodedata

MAX_TEXT_LENGTH = 200_000  # characters
_SEGMENT_LENGTH = 2_000

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ud800-\udfff\ufeff\ufffd]")
_INVISIBLE_ASCII = bytes(code for code in range(128) if _INVISIBLE.match(chr(code)))
_BLOCK_TAG_NAMES = (
    "p|br|div|li|ul|ol|dl|dt|dd|h[1-6]|hr|tr|td|th|table|tbody|thead|tfoot|caption|html|body|head|title|meta"
    "|link|pre|blockquote|section|article|header|footer|nav|main|aside|figure|figcaption|center|form|option"
    "|iframe|!doctype|\\?xml|[ovw]:\\w+"
)
_INLINE_TAG_NAMES = (
    "a|b|i|u|s|em|strong|span|font|img|code|sub|sup|small|big|mark|abbr|cite|tt|label|input|button|svg|path"
)
# Attributes must have values, or "if a<b and c>d" would hold a tag.
_TAG = r"</?(?:{})(?:\s+(?:html\b|[\w:-]{{1,40}}\s*=)[^<>]*+)?\s*/?>"
_HIDDEN_HTML = re.compile(
    r"<(script|style)\b[^<>]*+>[^<]*+(?:<(?!/?\1)[^<]*+)*+</\1\s*>|<!--(?:(?!<!--).)*?-->", re.I | re.S
)
_BLOCK_TAG = re.compile(_TAG.format(_BLOCK_TAG_NAMES), re.I)
_INLINE_TAG = re.compile(_TAG.format(_INLINE_TAG_NAMES), re.I)
_HTML_EVIDENCE = re.compile(r"</|<!|/>|<(?:br|p|li|hr)>|=[\"'][^<>]{0,2000}+>", re.I)
_HTML_DOCUMENT = re.compile(r"\s*<(?:!doctype|html|head|body|meta|div|table)\b", re.I)
_BLOCK_SELECTOR = (
    ",".join(name for name in _BLOCK_TAG_NAMES.split("|") if name.isalpha()) + ",h1,h2,h3,h4,h5,h6"
)
_MAX_PARSED_TAGS = 5_000  # The parser's time is quadratic in the nesting depth.
_ENTITY = re.compile(r"&(?:amp;)?#?\w{1,10};")

_URL = re.compile(r"(?:https?://|ftp://|www\.|mailto:)[!#-'*-;=?-Z_a-z~]+(?<![.,;:!?])")
_EMAIL = re.compile(r"(?<![\w.%+!-])[\w.%+!-]{1,80}+@[\w-]{1,80}+(?:\.[\w-]{1,80}+)+", re.A)
_RETWEET = re.compile(r"\b[RM]T @\w{1,30}:?|^(?:@(?=[a-zA-Z]*[\d_])\w{1,30} )+")
_TRANSCRIPT_CUE = re.compile(
    r"[\[(](?:applause|laughter|laughs|cheers|inaudible|crosstalk|music|silence)\.?[\])]", re.I
)
_HORIZONTAL_RULE = re.compile(r"[-=_*~#+^|/\\.<>][-=_*~#+^|/\\.<>]{3,}")


def normalize_characters(text: str) -> str:
    """Apply NFKC, convert line endings to LF and remove invisible characters."""
    if text.isascii():
        text = text.encode().translate(None, _INVISIBLE_ASCII).decode()
    else:
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def subsample_text(text: str) -> str:
    """Reduce `text` to `MAX_TEXT_LENGTH` characters, in evenly spaced segments."""
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    count = MAX_TEXT_LENGTH // _SEGMENT_LENGTH
    starts = ((len(text) - _SEGMENT_LENGTH) * segment // (count - 1) for segment in range(count))
    segments = (text[start : start + _SEGMENT_LENGTH - 2] for start in starts)
    return "\n\n".join(" ".join(segment.split(" ")[1:-1]) or segment for segment in segments)


def strip_tags(text: str) -> str:
    """Decode entities and remove known HTML tags, scripts and comments by pattern."""
    text = _decode_entities(text)
    if "<" in text:
        text = _INLINE_TAG.sub("", _BLOCK_TAG.sub("\n\n", _HIDDEN_HTML.sub(" ", text)))
    return text


def strip_html(text: str) -> str:
    """Return the visible text of an HTML document, or `text` without the tags that it contains.

    Only whole documents are parsed, because a parser also removes "<stdio.h>" and "a<b and c>d" from
    plain text. A lone opening tag, as in "center a <div>", is content.
    """
    if "<" not in text and "&" not in text:
        return text
    if _HTML_DOCUMENT.match(text) and "</" in text and text.count("<") <= _MAX_PARSED_TAGS:
        from selectolax.lexbor import LexborHTMLParser

        tree = LexborHTMLParser(text)
        tree.strip_tags(["script", "style", "template"])
        for node in tree.css(_BLOCK_SELECTOR):
            node.insert_before("\n\n")
            node.insert_after("\n\n")
        return normalize_characters(tree.root.text() if tree.root else "")
    decoded = _decode_entities(text)
    return strip_tags(decoded) if _HTML_EVIDENCE.search(decoded) else decoded


def strip_retweet_prefix(text: str) -> str:
    """Remove "RT @name:", and leading handles that contain a digit or an underscore."""
    return _RETWEET.sub("", text) if "@" in text and ("T @" in text or text[0] == "@") else text


def strip_addresses(text: str) -> str:
    """Remove URLs and e-mail addresses."""
    if "://" in text or "www." in text or "mailto:" in text:
        text = _URL.sub(" ", text)
    if "@" in text:
        text = "\n".join(_EMAIL.sub(" ", line) if "@" in line else line for line in text.split("\n"))
    return text


def strip_transcript_cues(text: str) -> str:
    """Remove cues such as "[Applause]"."""
    return _TRANSCRIPT_CUE.sub(" ", text) if "[" in text or "(" in text else text


def strip_horizontal_rules(text: str) -> str:
    """Replace each run of four or more symbols with a full stop."""
    return _HORIZONTAL_RULE.sub(" . ", text)


def _decode_entities(text: str) -> str:
    if "&" not in text:
        return text
    return normalize_characters(_ENTITY.sub(lambda entity: html.unescape(html.unescape(entity[0])), text))
