"""The column names that exports use for each role. Within a list, an earlier name is preferred."""

import re
from functools import lru_cache

NameRanks = dict[str, int]  # compact name -> preference, 0 first


@lru_cache(maxsize=20_000)
def normalize_name(name: str) -> str:
    """Return `name` without case, punctuation or parent keys: `fields.createdAt` becomes `created at`."""
    leaf = name.rpartition(".")[2] if re.fullmatch(r"[\w.]+\w", name) else name
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", leaf[:200]))).casefold()


def compact_name(name: str) -> str:
    """Return the normalized `name` without spaces."""
    return normalize_name(name[:200]).replace(" ", "")


def rank_names(*groups: str | NameRanks) -> NameRanks:
    """Concatenate comma-separated names and other rankings into one ranking."""
    names = [name for group in groups for name in (group.split(",") if isinstance(group, str) else group)]
    return {name: rank for rank, name in enumerate(dict.fromkeys(map(compact_name, names)))}


# Two-character names are the field tags of Web of Science, RIS and PubMed.
ABSTRACTS = rank_names("abstract, abstract note, abstract text, ab, n2, résumé, resumen, 摘要")
BODIES = rank_names("body, description, content, selftext, body text, beschreibung, descripción")
TEXTS = rank_names(
    "text, full text, comment, comments, review, feedback, message, answer, response, document, documents, "
    "texts, reviews, answers, responses, sentence, tweet, post, narrative, verbatim, transcript, complaint, "
    "utterance, texte, texto, testo, tekst, kommentar, commentaire, comentario, antwort, текст, 文本, 内容"
)
TITLES = rank_names(
    "title, article title, document title, item title, primary title, ti, t1, subject, summary, headline, "
    "review title, post title, issue title, paper title, ticket subject, display name, titel, titre, título, "
    "题名, 标题"
)
TEXTUAL = rank_names(TEXTS, BODIES, ABSTRACTS, TITLES)
# Only names that identify a document. A customer, a user or an order can have several documents.
IDS = rank_names(
    "id, doc id, document id, response id, comment id, review id, message id, tweet id, post id, ticket id, "
    "issue key, issue id, eid, ut, ut unique wos id, pmid, key, uuid, guid, record id, submission id, "
    "complaint id, case id, case number, ticket number, ticket, number, respondent id, identifier, "
    "feedback id, answer id, incident id, request id, service request id, report id, article id, paper id, "
    "publication id, lens id, text id, entry id, note id, email id, conversation id, call id, bug id, "
    "question id, story id, news id, status id, id str, doi"
)
# Ids that are unique in one export, but may identify a person or a thread across exports.
AMBIGUOUS_IDS = rank_names(
    "respondent id, number, key, identifier, conversation id, question id, case id, case number, call id"
)
PUBLICATION_DATES = rank_names(
    "publication date, published date, date published, date of publication, published at, published, "
    "pub date, cover date, issued, date, publication year, published year, year published, "
    "year of publication, pub year, year, py, y1, dp, yr, jahr, année, año, 年"
)
DATES = rank_names(
    "date, created at, created, create date, created date, date created, creation date, created on, "
    "created time, created utc, timestamp, datetime, recorded date, submitted at, submitted, date submitted, "
    "submit date, date received, opened at, completion time, end date, start date",
    PUBLICATION_DATES,
    "datum, fecha, дата, 日期",
)
_KNOWN = rank_names(TEXTUAL, IDS, DATES)
_BIBLIOGRAPHIC = rank_names(
    ABSTRACTS,
    "authors, au, doi, pmid, journal, issn, isbn, source title, publication title, publication year",
)
_METADATA = re.compile(
    r"\b(ids?|authors?|names?|affiliations?|address(es)?|e ?mail|urls?|links?|references|citation|keywords|"
    r"tags|labels|journal|source|publisher|publication|funding|agent|attachments?|editors?|speakers?|sender|"
    r"creators?|contributors?|autor(en|es)?|auteurs?|au|af|a1|a2|ad|fau|kw|mh|c1|cr|rp|so)\b"
)
_UNRELATED_DATE_WORDS = frozenset(["birth", "born", "birthday", "dob", "due", "expiry", "expires"])
_RECORD_DATE_WORDS = rank_names(
    "create, created, creation, added, modified, updated, update, accessed, access, indexed, entry, "
    "retrieved, deposited, export, exported, timestamp, da, y2, u3, crdt, edat, mhda, dcom, lr, urldate"
)


def select_by_name(columns: list[str], ranks: NameRanks) -> list[str]:
    """Return the `columns` whose name is in `ranks`: the least nested first, then by preference."""
    matches = [name for name in columns if compact_name(name) in ranks]
    return sorted(matches, key=lambda name: (name.count("."), ranks[compact_name(name)]))


def is_known_name(name: str) -> bool:
    """Return whether `name` is a usual name of a text, id or date column."""
    return len(name) < 40 and compact_name(name) in _KNOWN


def is_bibliography(columns: list[str]) -> bool:
    """Return whether `columns` describe publications."""
    return bool(select_by_name(columns, TITLES) and select_by_name(columns, _BIBLIOGRAPHIC))


def is_metadata_name(name: str) -> bool:
    """Return whether `name` denotes data about a document. A question that mentions a source does not."""
    return len(normalize_name(name).split()) <= 4 and bool(_METADATA.search(normalize_name(name)))


def is_unrelated_date_name(name: str, in_bibliography: bool) -> bool:
    """Return whether `name` denotes a date other than when the text was written or published."""
    words = set(normalize_name(name).split())
    return bool(words & _UNRELATED_DATE_WORDS or (in_bibliography and words & _RECORD_DATE_WORDS.keys()))
