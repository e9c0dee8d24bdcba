import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies

from sematopic.config.corpus import CorpusSettings
from sematopic.errors import InputError
from sematopic.pipeline.corpus_assembly import AssembledCorpus, compute_corpus_digest, count_row_changes
from sematopic.workspace.history_schema import RowChanges

SETTINGS = CorpusSettings()


def build_table(numbers, suffix=""):
    numbers = list(numbers)
    return pd.DataFrame(
        {
            "id": pd.Series(map(str, numbers), dtype="str"),
            "text": pd.Series(
                [f"Ticket {number} is about a late parcel{suffix}" for number in numbers], dtype="str"
            ),
            "date": pd.Series(pd.NaT, range(len(numbers)), "datetime64[us]"),
        }
    )


def get_texts(corpus):
    return corpus.table.set_index("id")["text"].to_dict()


row_numbers = strategies.sets(strategies.integers(0, 12), min_size=1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(row_numbers, row_numbers, row_numbers)
def test_appended_rows_outlive_any_change_to_the_base_corpus(base, batch, new_base):
    appended = AssembledCorpus(build_table(base)).append(build_table(batch, ", edited"), SETTINGS)

    unchanged = appended.replace_base(build_table(base), SETTINGS)
    changed = appended.replace_base(build_table(new_base), SETTINGS)

    assert compute_corpus_digest(unchanged.table) == compute_corpus_digest(appended.table)
    assert set(changed.table["id"]) == set(map(str, new_base | batch))
    assert all(get_texts(changed)[str(number)].endswith("edited") for number in base & batch)


def test_the_row_that_changed_last_wins():
    corpus = AssembledCorpus(build_table([1, 2])).append(build_table([1, 2], " (batch)"), SETTINGS)

    corpus = corpus.replace_base(pd.concat([build_table([1]), build_table([2], " (export)")]), SETTINGS)

    assert [text.rpartition(" ")[2] for text in get_texts(corpus).values()] == ["(batch)", "(export)"]


def test_a_base_corpus_that_reuses_appended_ids_for_other_documents_is_refused():
    corpus = AssembledCorpus(build_table(range(5))).append(build_table(range(5, 15)), SETTINGS)
    unrelated = build_table(range(5, 15)).assign(
        text=[f"My card {name} was declined" for name in "abcdefghij"]
    )

    with pytest.raises(InputError):
        corpus.replace_base(pd.concat([build_table(range(5)), unrelated], ignore_index=True), SETTINGS)


def test_excluded_and_appended_rows_are_stored(tmp_path):
    corpus = AssembledCorpus(build_table([1, 2])).append(build_table([2, 3], ", edited"), SETTINGS)

    corpus.write_files(tmp_path, corpus.table[:1])

    restored = AssembledCorpus.read(tmp_path, has_appended_rows=True)
    assert (get_texts(restored), restored.appended) == (get_texts(corpus), corpus.appended)


def test_row_changes_ignore_order_and_dtypes_and_see_every_cell():
    vectors = [np.array([number, 1], np.float32) for number in range(5)]
    before = build_table(range(4)).assign(rating=[1, 2, 3, 4], vector=vectors[:4])
    after = build_table([4, 3, 2, 1]).assign(Rating=[5.0, 4.0, 1.0, 2.0], notes="", vector=vectors[:0:-1])
    after.at[3, "vector"] = vectors[0]

    assert count_row_changes(before, after) == RowChanges(added=1, replaced=2, removed=1)


def test_correction_under_another_spelling_of_an_id_survives_a_new_base():
    base = build_table([1, 2]).assign(id=["1.0", "2.0"])
    corpus = AssembledCorpus(base).append(build_table([1], ", edited").assign(id="1"), SETTINGS)
    assert corpus.replace_base(base, SETTINGS).table["text"][0].endswith(", edited")
