"""Chat logs, transcripts, subtitles and e-mail."""

import mailbox
from email.message import EmailMessage

import pandas as pd
import pytest

from sematopic.corpus.read import read_corpus

MESSAGES = [("Ana Ruiz", "Is the hall free?"), ("Bo", "Yes: from noon."), ("Ana Ruiz", "Book it.")] * 2
LINE_FORMATS = {
    "android": "25/03/2024, 18:0{index} - {speaker}: {text}",
    "iphone": "[3/25/24, 6:0{index}:00\u202fPM] {speaker}: {text}",
    "finnish": "25.3.2024 18.0{index} - {speaker}: {text}",
    "iso": "2024-03-25T18:0{index}:00Z {speaker}: {text}",
    "zoom": "18:0{index}:00 From {speaker} to Everyone:\n\t{text}",
    "time first": "[00:0{index}:00] {speaker}: {text}",
    "speaker first": "{speaker} (00:0{index}): {text}",
    "speaker above": "{speaker}  0:0{index}\n{text}\n",
    "untimed": "{speaker}: {text}",
}


@pytest.mark.parametrize("layout", LINE_FORMATS)
def test_the_speaker_is_a_column_and_not_text(read_content, layout):
    lines = [
        LINE_FORMATS[layout].format(index=index, speaker=speaker, text=text)
        for index, (speaker, text) in enumerate(MESSAGES)
    ]
    table = read_content("\n".join(lines), "chat.txt").table
    assert list(zip(table["speaker"], table["text"], strict=True)) == MESSAGES
    if layout in ("android", "iphone", "finnish", "iso"):
        assert table["date"].tolist() == list(pd.date_range("2024-03-25 18:00", periods=6, freq="min"))


def test_notices_are_skipped_and_continuation_lines_joined(read_content):
    corpus = read_content(
        "25/03/2024, 18:00 - Bo joined the group\n25/03/2024, 18:01 - Ana: Agenda:\n10:30 suits me\n"
        "25/03/2024, 18:02 - Bo: <Media omitted>\n25/03/2024, 18:03 - Bo: See the photo\n",
        "chat.txt",
    )
    assert corpus.table["text"].tolist() == ["Agenda:\n10:30 suits me", "See the photo"]
    assert "Skipped 2 messages" in corpus.notes[1]


@pytest.mark.parametrize(
    "lines",
    [
        ["Warning: low battery", "Question: where is it", "Idea: a dark theme", "Praise: quick reply"],
        [f"2024-03-25 18:0{index} the pump {'said: stop' if index < 2 else 'ran'}" for index in range(8)],
    ],
)
def test_lines_that_only_resemble_a_chat_stay_whole(read_content, lines):
    assert read_content("\n".join(lines), "a.txt").table["text"].tolist() == lines


@pytest.mark.parametrize(
    ("name", "cue_format"),
    [
        ("a.vtt", "cue-{index}\n00:00:0{index}.000 --> 00:00:0{index}.900\n<v {speaker}>{text}</v>\n"),
        ("a.srt", "{index}\n00:00:0{index},000 --> 00:00:0{index},900\n{speaker}: <i>{text}</i>\n"),
    ],
)
def test_subtitle_cues_are_joined_into_sentences(read_content, name, cue_format):
    parts = [("Bo", "Fish &amp; chips"), ("Bo", "for all."), *MESSAGES]
    cues = [
        cue_format.format(index=index, speaker=part[0], text=part[1]) for index, part in enumerate(parts, 1)
    ]
    table = read_content("WEBVTT\n\n" * name.endswith("vtt") + "\n".join(cues), name).table
    assert list(zip(table["speaker"], table["text"], strict=True)) == [
        ("Bo", "Fish & chips for all."),
        *MESSAGES,
    ]


def test_an_mbox_has_a_row_per_message_without_attachments(tmp_path):
    plain, html = EmailMessage(), EmailMessage()
    plain.set_content("The café is shut.\nFrom Monday on.", charset="latin-1", cte="quoted-printable")
    plain.add_attachment("not the body", filename="notes.txt")
    html.set_content("<p>Is there a <b>lift</b> here?</p>", subtype="html")
    box = mailbox.mbox(tmp_path / "inbox.mbox")
    for index, (message, subject) in enumerate([(plain, "Café hours"), (html, "Step-free access")]):
        message["Subject"], message["From"] = subject, "ana@example.org"
        message["Message-ID"], message["Date"] = f"<{index}@example.org>", "Mon, 25 Mar 2024 10:00:00 +0200"
        box.add(message)
    box.close()
    table = read_corpus(tmp_path / "inbox.mbox").table
    assert table["text"].tolist() == [
        "Café hours\n\nThe café is shut.\nFrom Monday on.",
        "Step-free access\n\nIs there a lift here?",
    ]
    assert table.loc[1, ["id", "date", "sender"]].tolist() == [
        "1@example.org",
        pd.Timestamp("2024-03-25 08:00"),
        "ana@example.org",
    ]
