import pandas as pd
import pytest

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.read import read_corpus

TEXTS = [
    "The café on the ward was closed, and nobody told us why.",
    "Staff were kind; I’d happily come back.",
    'She said "wait here" and left for an hour.',
    "NA",
    "Parking costs £12 a day – far too much!",
    "Naïve advice from Dr Müller about the dosage.",
    "Food was cold\nand the tea was worse.",
    "null",
]


@pytest.fixture
def survey():
    """A small table with cells that are often misparsed."""
    return pd.DataFrame(
        {
            "id": [f"{number:03}" for number in range(7, 15)],
            "date": [f"2024-{month:02}-{month + 8:02}" for month in range(1, 9)],
            "rating": [1, 2, 3, 4, 5, 1, 2, 3],
            "text": TEXTS,
        }
    )


@pytest.fixture
def read_content(tmp_path):
    """Return a function that writes `content` to the file `name` and reads it as a corpus."""

    def save_and_read(content, name="corpus.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_corpus(tmp_path / name, CorpusSettings(**settings))

    return save_and_read
