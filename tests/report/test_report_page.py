"""What the report's file holds, and what it must not."""

import json

import numpy as np
import pandas as pd
import pytest

from sematopic import SemaTopic
from sematopic.config.report import ReportSettings
from sematopic.errors import InputError
from sematopic.report import document_data
from sematopic.report.data_blocks import decode_blocks, encode_block
from sematopic.report.html import render_report
from sematopic.report.plotly_bundle import insert_plotly


def render_content(model, table=None, texts=True, **options):
    """Return the page's markup and its decoded data as one string."""
    settings = ReportSettings(texts=texts, map_size=100)
    page = render_report(model, table, settings, include_plotly=False, **options)
    return page.partition('<script type="module">')[0] + json.dumps(decode_blocks(page), ensure_ascii=False)


def test_a_revised_model_reports_its_changes_and_no_hidden_topic(revised):
    content = render_content(*revised, facts={"Corpus": "postgresql://me:hunter2@localhost/db"})

    assert "” is new, with " in content
    assert "” is gone. It had " in content
    assert "with 60 documents" in content
    assert not [word for word in ("hunter2", "Secret", "garlic", "butter") if word in content]


def test_without_texts_no_text_id_or_free_text_cell_is_in_the_file(synthetic):
    row_count = len(synthetic.table)
    table = synthetic.table.assign(
        comment=["Seen by Zelda", *["Seen"] * (row_count - 1)],
        note=["Ring her at home tonight."] * 10 + ["none"] * (row_count - 10),
        contact=["ann@example.org", "bob@example.org"] * (row_count // 2),
        sparse=["has asthma"] * 5 + [f"case {index}" for index in range(5)] + [""] * (row_count - 10),
    )
    private_strings = ["zeppelin", "doc-", "Heading", "private remark", "a private cell", "70007", "Zelda"]
    private_strings += ["Ring her", "example.org", "asthma"]

    full, shared = (
        render_content(synthetic.model, table, texts, mentions=synthetic.mentions) for texts in (True, False)
    )

    assert [string for string in private_strings if string not in full] == []
    assert [string for string in private_strings if string in shared] == []
    assert all(site in shared for site in table.site.unique())


def test_without_texts_a_subtopic_of_one_document_is_not_named(make_synthetic):
    data = make_synthetic(row_count=120)
    documents = data.model.documents_
    documents.loc[(documents.subtopic == 1) & (documents.index > 0), "subtopic"] = 0

    assert "Part 1" in render_content(data.model, data.table)
    assert "Part 1" not in render_content(data.model, data.table, texts=False)


def test_an_alert_keeps_its_documents_from_a_hidden_topic(make_synthetic):
    data = make_synthetic(row_count=120)
    data.model.alerts_["document_ids"] = [["doc-3"]]

    content = render_content(data.model, data.table)

    assert '"doc-3"' in content
    assert '"doc-7"' not in content


def test_a_trend_explained_by_the_mix_is_not_called_rising(make_synthetic):
    data = make_synthetic(3000)
    documents, random = data.model.documents_, np.random.default_rng(0)
    # One source writes mostly about topic 0, and stops reporting after three months.
    from_clinic = random.random(3000) < np.where(documents.topic == 0, 0.8, 0.15)
    days = np.where(from_clinic, random.integers(0, 90, 3000), random.integers(0, 180, 3000))
    documents["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    table = data.table[["id", "text"]]

    def get_trend(table, texts=True):
        page = render_report(
            data.model, table, ReportSettings(texts=texts, map_size=50), include_plotly=False
        )
        return next(
            topic["trend"] for topic in decode_blocks(page)["topics"][0]["topics"] if topic["id"] == 0
        )

    assert get_trend(table)["direction"] == "falling"
    table = table.assign(source=np.where(from_clinic, "clinic", "web"))
    assert get_trend(table)["direction"] == "stable"
    assert get_trend(table)["explanation"].startswith("The mix of source changed: ")
    assert get_trend(table, texts=False)["explanation"] == "The mix of source changed."


def test_sampled_rows_keep_exact_sizes_and_the_alerts_examples(synthetic, monkeypatch):
    monkeypatch.setattr(document_data, "MAX_ROW_COUNT", 100)

    blocks = decode_blocks(render_report(synthetic.model, synthetic.table, include_plotly=False))

    rows = pd.DataFrame({name: blocks["rows"][0][name] for name in ("topic", "outlier", "weights")})
    sizes = rows.query("topic >= 0 and outlier == 0").groupby("topic").weights.sum()
    assert len(rows) == 100
    assert sizes.tolist() == pytest.approx(synthetic.counted.topic.value_counts().tolist())
    alert_ids = [blocks["texts"][0]["ids"][row] for row in blocks["rows"][0]["alerts"][0]]
    assert alert_ids == ["doc-8", "doc-12", "doc-24"]


def test_a_text_beyond_the_budget_does_not_displace_the_others(synthetic, monkeypatch):
    monkeypatch.setattr(document_data, "MAX_TOTAL_TEXT_LENGTH", 500_000)
    table = synthetic.table.copy()
    table.loc[0, "text"] = "long " * 300_000

    blocks = decode_blocks(render_report(synthetic.model, table, include_plotly=False))

    assert sum(len(block["ids"]) for block in blocks["texts"]) == blocks["rows"][0]["totalCount"] - 1


def test_plotly_is_inserted_once_into_a_small_stored_page(fitted):
    stored = render_report(fitted, include_plotly=False)

    assert len(stored.encode()) < 400_000
    assert insert_plotly(stored) == insert_plotly(insert_plotly(stored)) == render_report(fitted)


@pytest.mark.parametrize("max_plain_size", [0, 1000])
def test_a_data_block_cannot_close_its_element(markup, max_plain_size):
    block = encode_block("texts", [markup, "<!--\n\ud800"], max_plain_size=max_plain_size)

    assert block.count("<") == 2
    assert decode_blocks(block) == {"texts": [[markup, "<!--\n?"]]}


def test_a_loaded_model_needs_no_texts(fitted, tmp_path):
    fitted.save(tmp_path / "model")

    blocks = decode_blocks(render_report(SemaTopic.load(tmp_path / "model"), include_plotly=False))

    assert "texts" not in blocks
    assert {topic["label"] for topic in blocks["topics"][0]["topics"]} == set(fitted.topics_.label)


def test_one_topic_from_given_vectors_with_awkward_columns(fitted, corpus):
    texts = corpus.text[:40].set_axis(range(100, 140))
    model = SemaTopic(n_topics=1).fit(texts, embeddings=fitted.embeddings_[:40])
    table = pd.DataFrame({7: [["a"], ["b"]] * 20, "blank": None, "ratio": np.inf, "flag": [True, None] * 20})
    table["seen"] = corpus.date[:40].dt.tz_localize("UTC")

    for include_text in (True, False):
        assert "1 topic in" in render_content(model, table, include_text)


def test_only_other_fits_give_a_match_ratio(fitted):
    assert "Topic match ratio" not in render_content(fitted)

    content = render_content(fitted, comparisons=dict.fromkeys(("Removal", "Addition"), fitted.stability_))

    assert "Topic match ratio" in content
    assert "averaged over 2 fits" in content


def test_a_shuffled_table_is_matched_by_id(fitted, corpus):
    assert render_content(fitted, corpus.sample(frac=1, random_state=0)) == render_content(fitted, corpus)


def test_a_table_of_another_length_is_refused(fitted):
    with pytest.raises(InputError, match="has 1 rows, but the model has 240"):
        render_report(fitted, pd.DataFrame({"text": ["one"]}))
