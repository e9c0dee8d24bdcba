"""Read bibliographies: BibTeX, and the tagged formats (RIS, PubMed, Web of Science, EndNote, RefWorks)."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from sematopic.corpus.context import Chunks, ReadContext, format_list
from sematopic.corpus.readers.json_records import convert_records
from sematopic.corpus.sources import iterate_lines, open_text
from sematopic.errors import InputError

_FIRST_FIELD = re.compile(
    r"^(?:(TY) {1,2}- |(PMID)- |(?:FN .*\nVR .*\n)?(PT) [A-Z]\n|(%0) [A-Z]|(RT) [A-Z][\w ,/]+\n[A-Z]\w )",
    re.MULTILINE,
)
_DASHED_FIELD = re.compile(r"([A-Z][A-Z0-9]{1,3}) {0,2}-(?: |$)(.*)")
_SPACED_FIELD = re.compile(r"([A-Z][A-Z0-9]|%\S)(?: |$)(.*)")
_TAGS_WITH_TERMINATOR = ("TY", "PT")  # Records that open with these end with ER.
# Databases differ in their tags, even within a merged file. The first that a record has becomes the key.
_TAG_SYNONYMS = {"TI": ("T1", "%T"), "AB": ("N2", "%X"), "PY": ("Y1", "YR", "%D"), "AU": ("A1", "%A")}
_LATEX_FIELDS = ("title", "abstract", "author", "journal", "booktitle", "keywords")


def find_opening_tag(sample: str) -> str | None:
    """Return the tag that opens each record, if `sample` is the start of a tagged bibliography."""
    match = _FIRST_FIELD.search(sample[:1000])
    return match and next(filter(None, match.groups()))


def is_bibtex(sample: str) -> bool:
    return bool(re.match(r"(?:[^\n]{0,80}\n){0,4}\s*@[A-Za-z]+ ?\{[^\s,]*,\s+\w+\s*=", sample))


def read_tagged(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    with open_text(stream, context) as text:
        opening_tag = find_opening_tag(text.read(1000)) or "TY"
        text.seek(0)
        records = _parse_tagged_records(iterate_lines(text, name, context), opening_tag, name)
        yield from convert_records((_unify_tags(record, opening_tag) for record in records), context)


def _parse_tagged_records(lines: Iterable[str], opening_tag: str, name: str) -> Iterator[dict[str, str]]:
    """Yield each record's fields by tag. A repeated field is joined; an untagged line continues the last."""
    field_pattern = _DASHED_FIELD if opening_tag in ("TY", "PMID") else _SPACED_FIELD
    record: dict[str, str] = {}
    tag, is_open, has_terminators = "", False, False
    for line in map(str.rstrip, lines):
        # Concatenated exports repeat the byte-order mark.
        match = field_pattern.fullmatch(line.lstrip("\ufeff").replace("\u00a0", " "))
        if match and match[1] == opening_tag:
            if record:
                yield record
            record, is_open = {}, True
        if match and match[1] == "ER" and opening_tag in _TAGS_WITH_TERMINATOR:
            is_open, has_terminators = False, True
        elif match and is_open:
            tag = match[1]
            if value := match[2].strip():
                record[tag] = f"{record[tag]}; {value}" if tag in record else value
        elif line and is_open:
            record[tag] = f"{record.get(tag, '')} {line.strip()}".lstrip()
    if is_open and has_terminators:
        raise _build_truncation_error(name)
    if record:
        yield record


def _unify_tags(record: dict[str, str], opening_tag: str) -> dict[str, str]:
    for tag, synonyms in _TAG_SYNONYMS.items():
        if tag not in record and (synonym := next(filter(record.__contains__, synonyms), None)):
            record[tag] = record.pop(synonym)
    # DA is the publication date in RIS, but the date of the export in Web of Science.
    if opening_tag == "TY" and "PY" not in record and "DA" in record:
        record["PY"] = record["DA"]
    return record


def read_bibtex(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    from bibtexparser.entrypoint import parse_string
    from bibtexparser.model import Entry, ParsingFailedBlock

    with open_text(stream, context) as text:
        blocks: list[Any] = parse_string(text.read()).blocks
    entries, invalid_lines = [], []
    for block in blocks:
        entry = block
        while isinstance(entry, ParsingFailedBlock):  # A repeated key or field still leaves an entry.
            entry = entry.ignore_error_block
        if isinstance(entry, Entry):
            entries.append(entry)
        elif entry is None and block is blocks[-1]:
            raise _build_truncation_error(name)
        elif entry is None:
            invalid_lines.append(block.start_line + 1)
    if invalid_lines:
        context.add_note(
            f"Skipped the entries of {name} that are not valid BibTeX, on line {format_list(invalid_lines)}."
        )
    yield from convert_records(map(_convert_entry, entries), context)


def _convert_entry(entry: Any) -> dict[str, str]:
    record = {"key": entry.key, "type": entry.entry_type}
    for field in entry.fields:
        key, value = field.key.lower(), " ".join(str(field.value).split())
        record.setdefault(key, _decode_latex(value) if key in _LATEX_FIELDS else value.strip('{}"'))
    if "date" in record:  # biblatex's field, where BibTeX has `year`
        record.setdefault("year", record["date"][:4])
    return record


def _decode_latex(value: str) -> str:
    from pylatexenc.latex2text import LatexNodes2Text

    if "\\" not in value:
        return re.sub("[{}]", "", value)
    # Exports leave % and & unescaped, which LaTeX would read as a comment and an alignment tab.
    return " ".join(LatexNodes2Text().latex_to_text(re.sub(r"(?<!\\)([%&])", r"\\\1", value)).split())


def _build_truncation_error(name: str) -> InputError:
    return InputError(f"{name} ends in the middle of a record, so it is incomplete. Export it again.")
