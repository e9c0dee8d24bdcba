"""Read chat logs, transcripts and subtitles: one message or turn per row, with the speaker in a column."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import IO

from sematopic.corpus.context import Chunks, ReadContext, format_count
from sematopic.corpus.readers.json_records import convert_records
from sematopic.corpus.sources import iterate_lines, open_text
from sematopic.errors import InputError
from sematopic.utils.text_identity import normalize_text

_DATE = r"\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4}\.?"
_TIME = r"\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d{1,6})?)?(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?"
_TIMESTAMP = rf"[\[(]?(?:(?P<date>{_DATE})(?:,? |T))?(?P<time>{_TIME})Z?[\])]?"
_SPEAKER = r"(?P<speaker>[^\W\d_][\w.'’-]*(?: [\w.'’-]+){0,3})"
_TIMED_PATTERNS = (
    # WhatsApp, IRC, Zoom: "13/03/2024, 18:02 - Ann: words", "[18:02] <ann> words". A notice has no speaker.
    re.compile(
        rf"{_TIMESTAMP}\s+(?:[-–]\s+)?(?:<[ @+]?(?P<nick>[^<>\s]+)>|"
        r"(?:From\s+)?(?P<speaker>[^:]{1,60}?)(?:\s+[Tt]o\s+[^:]{1,60})?\s*:(?=\s|$))?\s*(?P<text>.*)"
    ),
    # "Ann (00:01:02): words", or "Ann  0:12" on the line above the words.
    re.compile(rf"{_SPEAKER}:?\s+{_TIMESTAMP}(?::\s|(?<=[\])])\s|:?$)\s*(?P<text>.*)"),
)
_UNTIMED_PATTERN = re.compile(rf"{_SPEAKER}:\s+(?P<text>.+)")
_VOICE_TAG = re.compile(r"<v(?:\.\S+)? ([^>]+)>")
# What WhatsApp writes in place of an attachment: in angle brackets, or after a left-to-right mark.
_PLACEHOLDER = re.compile(r"\u200e.*|<[^<>]{1,80}>|(?:This message was deleted|You deleted this message)\.?")
_SAMPLE_SIZE = 100_000
_MAX_TURN_LENGTH = 500


def find_message_pattern(sample: str, require_time: bool) -> re.Pattern[str] | None:
    """Return the pattern of the lines that start a message, if `sample` is the start of a chat."""
    lines = list(filter(None, map(_normalize_line, sample.split("\n")[:300])))
    for pattern in _TIMED_PATTERNS if require_time else (*_TIMED_PATTERNS, _UNTIMED_PATTERN):
        speakers = Counter(filter(None, (_get_speaker(pattern.fullmatch(line)) for line in lines)))
        if pattern is _UNTIMED_PATTERN:  # Any line can have a colon, so the speakers must recur.
            is_chat = speakers.total() >= max(0.8 * len(lines), 2.5 * len(speakers)) and len(speakers) > 1
        else:
            timed_count = sum(map(bool, map(pattern.fullmatch, lines)))
            is_chat = speakers.total() >= max(
                2, len(lines) / 10, timed_count / 2, len(speakers) + timed_count // 5
            )
            is_chat &= any(map(pattern.fullmatch, lines[:5]))
        if is_chat:
            return pattern
    return None


def read_chat(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    with open_text(stream, context) as text:
        pattern = find_message_pattern(text.read(_SAMPLE_SIZE), require_time=False)
        if pattern is None:
            raise InputError(
                f'{name} has no lines such as "18:02 Ann: words". To read one document per line, use '
                "--set corpus.format=txt."
            )
        context.add_note(f"{name} is read as a chat. For one document per line, use --set corpus.format=txt.")
        text.seek(0)
        messages = _parse_messages(iterate_lines(text, name, context), pattern)
        yield from convert_records(_skip_notices(messages, name, context), context)


def _normalize_line(line: str) -> str:
    return normalize_text(line).replace("\u00a0", " ").strip().lstrip("\u200e\u200f")


def _get_speaker(match: re.Match[str] | None) -> str:
    speaker = match and (match["speaker"] or match.groupdict().get("nick"))
    return (speaker or "").strip("~ \u202a\u202c\u202f")


def _parse_messages(lines: Iterable[str], pattern: re.Pattern[str]) -> Iterator[dict[str, str]]:
    """Yield a record per message. A line that starts no message continues the previous one."""
    message, text_lines = {"speaker": ""}, []
    for line in map(_normalize_line, lines):
        match = pattern.fullmatch(line)
        # In a message, a line such as "10:30 suits me" has a time too, but no date and no speaker.
        if not match or not (_get_speaker(match) or match.groupdict().get("date") or line.startswith("[")):
            text_lines.append(line)
            continue
        yield {"text": "\n".join(text_lines).strip(), **message}
        message, text_lines = {"speaker": _get_speaker(match)}, [match["text"]]
        if date := match.groupdict().get("date"):
            time = re.sub(r"^(\d\d?)\.(\d\d)\.?(?=(\d)?)", _replace_time_separators, match["time"])
            message["date"] = f"{date.rstrip('.')} {time}"
        elif match.groupdict().get("time"):
            message["time"] = match["time"]
    yield {"text": "\n".join(text_lines).strip(), **message}


def _replace_time_separators(match: re.Match[str]) -> str:
    """Some locales write 18.02.11 for 18:02:11."""
    return f"{match[1]}:{match[2]}{':' if match[3] else ''}"


def _skip_notices(
    messages: Iterable[dict[str, str]], name: str, context: ReadContext
) -> Iterator[dict[str, str]]:
    skipped_count = 0
    for message in messages:
        # A dated line without a speaker is the service's notice. In a transcript, it is speech.
        is_notice = not (message["speaker"] or "time" in message)
        if message["text"] and not is_notice and not _PLACEHOLDER.fullmatch(message["text"]):
            yield message
        else:
            skipped_count += bool(message["text"])
    if skipped_count:
        context.add_note(
            f"Skipped {format_count(skipped_count, 'message')} of {name}: no speaker, or only an attachment."
        )


def read_subtitles(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    """Read WebVTT or SubRip. Consecutive cues of one speaker are joined until a sentence ends."""
    from pysubs2 import SSAFile

    with open_text(stream, context) as text:
        content = normalize_text(text.read())
    # pysubs2 would take a cue's identifier for the end of the previous cue's text.
    content = re.sub(r"(?<=\n\n)(?!\d+\n)[^\n]+\n(?=[^\n]*-->)", "", content)
    format_name = "vtt" if content.lstrip().startswith("WEBVTT") else "srt"
    cues = SSAFile.from_string(content, format_name, keep_unknown_html_tags=True) if content.strip() else []
    texts = [" ".join(cue.plaintext.split()) for cue in cues]
    has_speaker_prefixes = (
        find_message_pattern("\n".join(texts[:300]), require_time=False) is _UNTIMED_PATTERN
    )
    turns: list[dict[str, str]] = []
    for cue, cue_text in zip(cues, texts, strict=True):
        voice = _VOICE_TAG.search(cue_text)
        speaker, cue_text = (
            voice[1] if voice else "",
            html.unescape(re.sub(r"</?[a-z\d][^>]*>", "", cue_text)).strip(),
        )
        if has_speaker_prefixes and (match := _UNTIMED_PATTERN.fullmatch(cue_text)):
            speaker, cue_text = match["speaker"], match["text"]
        previous = turns[-1] if turns else None
        if previous and previous["speaker"] == speaker and not _is_complete_turn(previous["text"]):
            previous["text"] += f" {cue_text}"
        elif cue_text:
            turns.append(
                {"text": cue_text, "speaker": speaker, "time": str(timedelta(seconds=cue.start // 1000))}
            )
    yield from convert_records(turns, context)


def _is_complete_turn(text: str) -> bool:
    return len(text) > _MAX_TURN_LENGTH or text.endswith((".", "?", "!", "。", "…"))
