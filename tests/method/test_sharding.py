"""No result depends on how the corpus is divided, ordered or scheduled."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sematopic import SemaTopic
from sematopic.config.model import Settings
from sematopic.persistence.serialization import compute_digest
from sematopic.preprocessing.cleaning import clean_and_audit_texts
from sematopic.schema.documents import UniqueTexts, validate_documents, validate_texts
from sematopic.schema.edits import Edits
from sematopic.schema.lazy_texts import select_texts
from sematopic.schema.preprocessing import RULES_VERSION, CleaningRules
from sematopic.training.executor import Sharding, ThreadExecutor
from sematopic.training.fit import fit_revision
from sematopic.training.shards import count_sample_texts, split_shards
from sematopic.utils import progress
from sematopic.utils.progress import DisabledProgressBar

SETTINGS = Settings.parse(
    {"preset": "fast", "text": {"sample_size": 100, "entities": None}, "clustering": {"sample_size": 150}}
)
FOOTER = "\n\nThis message is confidential. If you are not the intended recipient, notify the sender."


class RecordingExecutor(ThreadExecutor):
    def __init__(self, pool, sharding):
        super().__init__(pool, sharding, DisabledProgressBar())
        self.stage_names, self.embedded_texts = [], []

    def submit(self, name, stage, /, *args, **kwargs):
        self.stage_names.append(name)
        return super().submit(name, stage, *args, **kwargs)

    def embed(self, encoder, texts):
        self.embedded_texts += texts
        return super().embed(encoder, texts)


def fit_table(table, shard_size=10_000, worker_count=1, parent=None, edits=None):
    documents = validate_documents(table.text, table.id, categories=table.category)
    with ThreadPoolExecutor(worker_count) as pool:
        executor = RecordingExecutor(pool, Sharding(shard_size, worker_count))
        result = fit_revision(documents, SETTINGS, executor, parent, edits=edits or Edits())
    return SemaTopic.from_result(result), executor


@pytest.fixture(scope="module")
def table(make_corpus):
    table = make_corpus(size=80)
    table.loc[::2, "text"] += FOOTER
    table.loc[::7, "text"] += " The gift card is not working."
    table.loc[5, "text"], table.loc[6, "text"] = "n/a", table.text[7]
    return table.assign(category=table.label.where((table.label == "space") & (table.index % 4 == 0)))


@pytest.fixture(scope="module")
def expected(table):
    return fit_table(table)[0]


@settings(max_examples=5, deadline=None, derandomize=True)
@given(shard_size=st.integers(7, 90), worker_count=st.integers(1, 4), seed=st.integers(0, 100))
def test_fit_is_the_same_for_any_shard_size_order_and_worker_count(
    table, expected, assert_same, shard_size, worker_count, seed
):
    model, executor = fit_table(table.sample(frac=1, random_state=seed), shard_size, worker_count)

    assert_same(model, expected)
    for name in ("cleaning_rules", "lexicon", "cleaning_summary"):
        assert getattr(model.result_, name) == getattr(expected.result_, name)
    for stage in ("clean text", "find terms", "assign documents"):
        assert any(name.startswith(f"{stage}: shard 2 of") for name in executor.stage_names)


def test_sharded_fit_agrees_with_prediction(table, expected, assert_sound):
    assert expected.result_.cleaning_summary.document_counts["repeated notices and footers"] > 150
    assert ("gift", "card") in expected.result_.lexicon.phrases
    assert_sound(expected, table.text)


def test_sharded_update_embeds_only_new_texts_and_applies_moves(table, expected, make_corpus, assert_same):
    batch = make_corpus(size=3, seed=1)
    grown = pd.concat([table, batch], ignore_index=True)
    last_id = table.id[expected.result_.corpus.inverse_indices.argmax()]
    topics = expected.documents_.set_index("id").topic
    target = int(topics[(topics != topics[last_id]) & (topics >= 0)].iloc[-1])
    arguments = {"parent": expected.result_, "edits": Edits.create("topic", move={last_id: target})}

    model, executor = fit_table(grown, 20, 3, **arguments)

    assert sorted(executor.embedded_texts) == sorted(batch.text)
    assert model.documents_.set_index("id").topic[last_id] == target
    assert_same(model, fit_table(grown, **arguments)[0])


def list_shards(texts):
    unique = UniqueTexts.from_texts(texts)
    lengths = np.array(list(map(len, unique.texts)))
    sample_size = count_sample_texts(unique, lengths, 500)
    shards = split_shards(unique, lengths, sample_size, 100)
    assert 400 < sample_size <= 500
    assert max(map(len, shards)) <= 100
    assert sorted(np.concatenate(shards)) == list(range(sample_size, len(texts)))
    return {compute_digest(select_texts(unique.texts, indices)) for indices in shards}


def test_most_shards_survive_a_moving_window():
    texts = [f"ticket number {number}" for number in range(5030)]
    before, after = list_shards(texts[:5000]), list_shards(texts[30:])
    assert len(after & before) > 0.85 * len(after)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.none() | st.text("ae\u0301\r\n ", max_size=4), max_size=4), max_size=4), st.data()
)
def test_arrow_column_reads_like_a_list(chunks, data):
    texts = validate_texts(pa.chunked_array(chunks, pa.string()))
    expected_texts = validate_texts([text for chunk in chunks for text in chunk])
    indices = data.draw(st.lists(st.integers(0, len(texts) - 1))) if texts else []

    assert tuple(texts) == expected_texts
    assert select_texts(texts, np.array(indices, int)) == [expected_texts[index] for index in indices]


FRAGMENTS = (
    *("\n", "\n\n", " ", "\t", "\u2028", "word", ">", "> ", ":", ".", "----", "\n-- \n", "Ann Lee", "@a_1 "),
    *("Hi ", "DEAR team,", "Good morning,", "Thanks, Ann", "My name is Ann", "RT @ann: ", "ann@example.org"),
    *("From: ann@example.org\nTo: bo\n", "Subject: Re: x\n", "Ann wrote:\n> x", "--Original Message--"),
    *("Ann Lee: ", "[10:15] Ann Lee: "),
    *("<p>", "</b>", "<LI>", "&lt;br&gt;", "<a href='x'>", "www.example.org", "[Applause.]", "(music)"),
    *("\n" + "QUJD" * 16 + "\n", "\nM" + "#$%&" * 15 + "\n"),
)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join), min_size=32, max_size=40))
def test_prefiltered_batch_is_cleaned_like_single_texts(texts):
    rules = CleaningRules(("en",), label_hashes=(crc32(b"ann lee"),), version=RULES_VERSION)
    cleaned, masks = clean_and_audit_texts(texts, rules)
    singles = [clean_and_audit_texts([text], rules) for text in texts]
    assert list(zip(cleaned, masks, strict=True)) == [(text, mask) for (text,), (mask,) in singles]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_long_calls_show_progress_on_a_terminal(table, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())

    SemaTopic(preset="fast").fit(table.text).predict(table.text)

    assert all(text in terminal.getvalue() for text in ("find clusters", "assign documents", "Assigning"))


def test_one_huge_text_does_not_shrink_the_sample():
    unique = UniqueTexts.from_texts([f"The parcel number {number} is late." for number in range(300)])
    lengths = np.full(300, 30)
    lengths[5] = 30_000_000

    assert count_sample_texts(unique, lengths, 500) == 300
