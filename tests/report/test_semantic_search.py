import pytest

from sematopic.errors import InputError


def test_search_ranks_by_embedding_similarity(fitted):
    results = fitted.search("how to bake bread", n=20)

    assert results.topics.topic[0] in results.documents.topic.tolist()
    assert results.documents.id.str.startswith("cooking").tolist() == [True] * 20
    assert results.documents.score.is_monotonic_decreasing
    assert results.topics.label[0] in repr(results)
    assert results.documents.text.tolist() == [fitted.texts_[row] for row in results.documents.index]


def test_search_skips_hidden_topics_and_blank_rows(revised):
    model, table = revised

    results = model.search("how to bake bread", n=1000)

    assert "Secret" not in results.topics.label.tolist()
    assert len(results.documents) == len(table) - 60 - 3


@pytest.mark.parametrize(
    "arguments", [{"query": " "}, {"query": "a", "n": 0}, {"query": "a", "texts": ["one"]}]
)
def test_invalid_arguments_are_refused(fitted, arguments):
    with pytest.raises(InputError):
        fitted.search(**arguments)
