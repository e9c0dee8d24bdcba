"""Extract the body text of a PDF: columns in order, dehyphenated, without running headers or references."""

import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import closing
from itertools import pairwise
from statistics import median
from threading import Lock
from typing import IO, Any, NamedTuple

from sematopic.corpus.context import ReadContext, format_list

_PDFIUM_LOCK = Lock()  # PDFium is not thread-safe.
_HYPHEN_MARK = "\ufffe"  # PDFium's character for a hyphen at the end of a line
_MARGIN_SHARE = 0.15
# Matched without spaces, since headings are often letter-spaced.
_REFERENCES_HEADING = re.compile(
    r"[\dIVX]*(references?(andnotes|cited|list)?|bibliograph(y|ie)|(works|literature)cited|références|"
    r"literatur(verzeichnis)?|referencias|bibliografía|(список)?литератур[аы]|参考文献):?",
    re.IGNORECASE,
)
_APPENDIX_HEADING = re.compile(r"([\dIVX]+\.? )?(appendi|annex|supplementa|chapter).{0,70}", re.IGNORECASE)
_CITATION = re.compile(r"\b(1[89]|20)\d\d[a-z]?\b|^\[\d+\]|^\d+\.\s|\bdoi\b|\bet al\b|http")
_MAX_CITATION_LINES = 8


class _Line(NamedTuple):
    text: str
    height: float  # from 0 at the bottom of the page to 1 at the top


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


def read_pdf(stream: IO[bytes], name: str, context: ReadContext) -> str:
    from pypdfium2 import PdfDocument

    pages, length = [], 0
    with _PDFIUM_LOCK, closing(PdfDocument(stream.read())) as pdf:
        for page in pdf:
            with closing(page):
                pages.append(_extract_lines(page))
            context.check_document_length(length := length + sum(len(line.text) for line in pages[-1]), name)
    text = _join_lines(_remove_references(_remove_running_headers(pages)))
    if not any(map(str.isalpha, text)):
        raise ValueError("it has no text, so it may be a scan that needs OCR")
    if 4 * len(blank_numbers := [number for number, page in enumerate(pages, 1) if not page]) > len(pages):
        context.add_note(f"{name} has no text on page {format_list(blank_numbers)}. Scanned pages need OCR.")
    return text


def _extract_lines(page: Any) -> list[_Line]:
    """Return a page's lines in drawing order or, if that alternates between columns, column by column."""
    from pypdfium2.raw import FPDFText_GetCharIndexFromTextIndex

    text_page = page.get_textpage()
    bounds = _Box(*page.get_bbox())
    boxes = [_Box(*text_page.get_rect(index)) for index in range(text_page.count_rects())]
    if gutter := _find_crossed_gutter(boxes, bounds):
        line_boxes = _order_by_column(boxes, gutter, bounds)
        raw_lines = [(text_page.get_text_bounded(*box), box.bottom) for box in line_boxes]
    else:
        raw_lines, offset = [], 0  # in UTF-16 code units
        for text in re.split(f"(?<=[\n{_HYPHEN_MARK}])", text_page.get_text_range(errors="replace")):
            if text.strip():
                index = FPDFText_GetCharIndexFromTextIndex(text_page, offset + len(text) - len(text.lstrip()))
                raw_lines.append((text, text_page.get_charbox(max(index, 0), loose=True)[1]))
            offset += len(text.encode("utf-16-le")) // 2
    page_height = max(bounds.top - bounds.bottom, 1)
    lines = (
        _Line(_normalize_line(text), (bottom - bounds.bottom) / page_height) for text, bottom in raw_lines
    )
    return [line for line in lines if line.text]


def _find_crossed_gutter(boxes: list[_Box], bounds: _Box) -> float | None:
    """Return the x of the gap between two columns, if most long lines are drawn left, right, left, right."""
    width = bounds.right - bounds.left
    long_boxes = [box for box in boxes if box.right - box.left > width / 6]
    right_column_starts = [
        second.left
        for first, second in pairwise(long_boxes)
        if second.left - first.right > width / 70
        and abs(second.bottom - first.bottom) < first.top - first.bottom
    ]
    if len(right_column_starts) < max(3, len(long_boxes) / 3):
        return None
    gutter = median(right_column_starts) - width / 100
    return gutter if 0.4 < (gutter - bounds.left) / width < 0.6 else None


def _order_by_column(boxes: list[_Box], gutter: float, bounds: _Box) -> list[_Box]:
    """Return a box per line: between lines that span the page, the left column and then the right."""
    rows: list[list[_Box]] = []
    for box in sorted(boxes, key=lambda box: -box.top):
        if not rows or (box.bottom + box.top) / 2 < rows[-1][0].bottom:
            rows.append([])
        rows[-1].append(box)
    ordered: list[_Box] = []
    right_column: list[_Box] = []
    for row in rows:
        line = _Box(bounds.left, min(box.bottom for box in row), bounds.right, row[0].top)
        if any(box.left < gutter < box.right for box in row):
            ordered, right_column = [*ordered, *right_column, line], []
        else:
            ordered.append(line._replace(right=gutter))
            right_column.append(line._replace(left=gutter))
    return ordered + right_column


def _normalize_line(text: str) -> str:
    """Expand ligatures, and remove control characters, private-use symbols and spacing accents."""
    text = re.sub("[\xad\x02]", _HYPHEN_MARK, text)
    text = re.sub("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd\xa8\xb4\u02d8-\u02dd]", "", text)
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _remove_running_headers(pages: list[list[_Line]]) -> list[str]:
    """Remove margin lines that recur at one height, ignoring digits. Odd and even pages may differ."""

    def compute_key(line: _Line) -> tuple[str, bool] | None:
        is_in_margin = min(line.height, 1 - line.height) < _MARGIN_SHARE
        return (re.sub(r"[\W\d]", "", line.text), line.height > 0.5) if is_in_margin else None

    heights_by_key = defaultdict(list)
    for page in pages:
        for key, height in {compute_key(line): line.height for line in page}.items():
            heights_by_key[key].append(height)
    min_page_count = min(max(2, len(pages) // 4), 4)

    def is_running_header(line: _Line) -> bool:
        heights = heights_by_key[key][:50] if (key := compute_key(line)) else []
        return sum(abs(height - line.height) < 0.01 for height in heights) >= min_page_count

    return [line.text for page in pages for line in page if not is_running_header(line)]


def _remove_references(lines: list[str]) -> list[str]:
    """Remove each reference list, from its heading to its last citation. An appendix after it is kept."""
    kept_lines, index = [], 0
    while index < len(lines):
        # PDFium can append a heading to the previous line.
        prefix, period, heading = lines[index].rpartition(". ")
        is_heading = not heading[:1].islower() and _REFERENCES_HEADING.fullmatch(heading.replace(" ", ""))
        end_index = _find_references_end(lines, index) if is_heading else index
        if end_index == index:
            kept_lines.append(lines[index])
        elif len(prefix) > 4:
            kept_lines.append(prefix + period)
        index = end_index + 1
    return kept_lines


def _find_references_end(lines: list[str], heading_index: int) -> int:
    """Return the index of the list's last line, or `heading_index` if no citation follows the heading."""
    last_index = heading_index
    for index in range(heading_index + 1, len(lines) + 1):
        if index == len(lines) or _APPENDIX_HEADING.fullmatch(lines[index]):
            return index - 1 if last_index > heading_index else heading_index
        if _CITATION.search(lines[index]):
            last_index = index
        elif index - last_index > _MAX_CITATION_LINES:
            break
    return last_index


def _join_lines(lines: list[str]) -> str:
    """Join lines into paragraphs, which end at a short line, and rejoin hyphenated words."""
    min_full_length = 0.7 * median(map(len, lines or [""]))
    text = "".join(
        line + (" " if len(line) > min_full_length else "\n") for line in map(_mark_final_hyphen, lines)
    )
    text = re.sub(rf"(?<!\w){_HYPHEN_MARK}\s?", "", text)  # A formula's unknown symbols get the same mark.
    broken_word = re.compile(rf"\b(\w+){_HYPHEN_MARK}\s?(\w+)")
    word_counts = Counter(re.findall(r"\w+(?:-\w+)?", broken_word.sub("", text).casefold()))

    def rejoin_word(match: re.Match[str]) -> str:
        # "home-based" keeps its hyphen and "rehabili-tation" loses it, by the rest of the document.
        prefix, suffix = match[1].casefold(), match[2].casefold()
        joined_count, hyphenated_count = word_counts[prefix + suffix], word_counts[f"{prefix}-{suffix}"]
        if joined_count or hyphenated_count:
            is_compound = hyphenated_count > joined_count
        else:
            is_compound = all(len(part) > 3 and word_counts[part] for part in (prefix, suffix))
            is_compound |= match[2][0].isupper() and not match[1].isupper()
        return match[1] + "-" * is_compound + match[2]

    text = broken_word.sub(rejoin_word, text).replace(_HYPHEN_MARK, "-")
    return re.sub(r"(?<=[\u3040-\u9fff]) (?=[\u3040-\u9fff])", "", text).strip()


def _mark_final_hyphen(line: str) -> str:
    """PDFium does not mark the hyphen that ends a column or a page."""
    return line[:-1] + _HYPHEN_MARK if line.endswith(("-", "\u2010")) and line[-2:-1].isalpha() else line
