import pandas as pd
import pytest

from sematopic.results.export import build_export_tables


@pytest.fixture(scope="module")
def tables(synthetic):
    return build_export_tables(synthetic.model, synthetic.table, mentions=synthetic.mentions)


def test_workbook_keeps_every_row_and_column(revised, tmp_path):
    model, table = revised

    model.export(tmp_path / "topics.xlsx", table.assign(topic="theirs"))

    sheets = pd.read_excel(tmp_path / "topics.xlsx", sheet_name=None, engine="calamine")
    assert list(sheets)[:6] == ["topics", "clusters", "documents", "subtopics", "changes", "periods"]
    assert {"quotes", "segments", "segment_periods", "trends"} < set(sheets)
    documents, topics = sheets["documents"], sheets["topics"].set_index("topic")
    assert documents.id.tolist() == table.id.tolist()
    assert {"text", "label", "topic (corpus)", "remark", "subtopic_label"} < set(documents)
    assert documents.topic_label.equals(documents.topic.map(topics.label))
    assert not [name for name, sheet in sheets.items() if "Secret" in sheet.to_csv()]
    assert max(terms.count(", ") for terms in topics.terms) == 9
    assert sheets["periods"].iloc[:, 2:].sum(axis=1).tolist() == topics["size"].tolist()


def test_fragile_topics_can_be_omitted(synthetic):
    tables = build_export_tables(synthetic.model, fragile=False)

    assert set(tables["topics"].topic) == set(tables["subtopics"].topic) == {0, 2}
    assert len(tables["documents"]) == len(synthetic.table)


def test_segments_count_the_documents_of_each_value(tables, synthetic):
    segments = tables["segments"].query("column == 'site'").set_index(["topic", "value"])

    assert segments.documents.to_dict() == synthetic.counted.value_counts(["topic", "site"]).to_dict()
    assert set(tables["segments"].column) == {"site", "rating", "amount"}
    assert (
        tables["segment_periods"].query("column == 'site'").documents.sum() == synthetic.counted.date.count()
    )


def test_quotes_hold_typical_documents_and_both_sides(tables):
    quotes = tables["quotes"].query("topic == 1").groupby("kind")

    assert quotes.get_group("typical").query("subtopic == 3").id.tolist() == ["doc-1", "doc-13", "doc-25"]
    assert quotes.get_group("complaint").quote.tolist() == ["the queue was awful.", "The queue"]
    assert set(quotes.get_group("complaint").label) == {"Waiting"}
    assert tables["mentions"].quote[0] == "Kind driver"
    assert tables["topics"].set_index("topic").loc[1, ["mentions", "praise", "complaints"]].tolist() == [
        2,
        0,
        2,
    ]


def test_alerts_keep_small_p_values_and_list_their_documents(tables):
    assert tables["alerts"].loc[0, ["p_value", "document_ids"]].tolist() == [1e-7, "doc-8, doc-12, doc-24"]


def test_categories_and_suspects_are_exported(tables):
    assert tables["categories"].category.tolist() == ["Parking", "Wifi"]
    assert tables["suspect_categories"].id.tolist() == ["doc-1"]
