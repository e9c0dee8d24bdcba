"""Read files that are one document each: plain text, Markdown, HTML and Word."""

import re
from itertools import accumulate
from typing import IO

from sematopic.corpus.context import ReadContext, import_optional
from sematopic.corpus.sources import open_text, open_zip

_MAX_DEPTH = 10_000
_TAG = re.compile(r"<(/?)([A-Za-z]\w*+)[^<>]*+(?<!/)>")
_TAG_WITHOUT_END = re.compile(r"(?i)p|br|hr|li|dd|dt|tr|td|th|img|input|option|meta|link")
_EXCLUDED_SELECTOR = "script, style, template, noscript, svg, nav, body > header, body > footer, aside"
_BLOCK_SELECTOR = (
    "title, p, div, br, li, dt, dd, tr, td, th, h1, h2, h3, h4, h5, h6, pre, blockquote, section, article"
)
_PARAGRAPH_SEPARATOR = "\u2029"


def read_text(stream: IO[bytes], name: str, context: ReadContext) -> str:
    with open_text(stream, context) as text:
        content = text.read(context.max_document_length + 1)
    context.check_document_length(len(content), name)
    return content


def read_markdown(stream: IO[bytes], name: str, context: ReadContext) -> str:
    from markdown_it import MarkdownIt

    front_matter = r"(?s)\A---\n\w+:.*?\n---\n"
    markdown = re.sub(front_matter, "", read_text(stream, name, context))
    return extract_visible_text(MarkdownIt().enable("table").render(markdown))


def read_html(stream: IO[bytes], name: str, context: ReadContext) -> str:
    return extract_visible_text(read_text(stream, name, context))


def read_docx(stream: IO[bytes], name: str, context: ReadContext) -> str:
    """Return the paragraphs in document order, including those in tables."""
    docx = import_optional("docx", "python-docx", "Word files")
    open_zip(stream, name, context)
    return "\n".join(paragraph.text for paragraph in docx.Document(stream).element.body.xpath(".//w:p"))


def extract_visible_text(html: str) -> str:
    """Return the text of `html` with a line per block element, without scripts and navigation."""
    from selectolax.lexbor import LexborHTMLParser

    # Parsing time is quadratic in the nesting depth.
    depth_changes = (
        -1 if slash else 1 for slash, tag in _TAG.findall(html) if not _TAG_WITHOUT_END.fullmatch(tag)
    )
    if max(accumulate(depth_changes), default=0) > _MAX_DEPTH:
        raise ValueError(f"its tags are nested more than {_MAX_DEPTH:,} deep")
    tree = LexborHTMLParser(html)
    for node in reversed(tree.css(_EXCLUDED_SELECTOR)):
        node.decompose()
    for node in tree.css(_BLOCK_SELECTOR):
        node.insert_before(_PARAGRAPH_SEPARATOR)
        node.insert_after(_PARAGRAPH_SEPARATOR)
    blocks = (tree.root.text() if tree.root else "").split(_PARAGRAPH_SEPARATOR)
    return "\n".join(filter(None, (" ".join(block.split()) for block in blocks)))
