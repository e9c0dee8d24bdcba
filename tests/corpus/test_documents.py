"""Validation of the columns that are passed to the library."""

from datetime import date

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from sematopic.errors import InputError
from sematopic.schema.documents import validate_documents, validate_embeddings, validate_texts


@pytest.mark.parametrize(
    "build_column",
    [list, pa.array, lambda values: pa.chunked_array([values]), pl.Series],
    ids=["list", "arrow", "chunked", "polars"],
)
def test_columns_of_any_library_are_equivalent(build_column):
    columns = ["Cold tea", None], [4, 5], [date(2024, 3, 2), None], [[1.0, 2.0], [3.0, 4.0]], ["food", None]
    documents = validate_documents(
        *map(build_column, columns), segments={"rating": build_column([1.0, None])}
    )
    assert (documents.texts, documents.ids) == (("Cold tea", ""), (4, 5))
    assert documents.dates.astype(str).tolist() == ["2024-03-02T00:00:00.000000", "NaT"]
    assert documents.embeddings.tolist() == [[1, 2], [3, 4]]
    assert documents.categories == ("food", None)
    assert documents.segments == {"rating": ("1", None)}


@pytest.mark.parametrize("build_table", [pa.table, pl.DataFrame])
def test_a_table_is_accepted_only_with_one_column(build_table):
    assert validate_texts(build_table({"text": ["Cold tea", "Long wait"]})) == ("Cold tea", "Long wait")
    with pytest.raises(InputError, match="one entry for each document"):
        validate_texts(build_table({"text": ["Cold tea"], "rating": [1]}))


def test_tensors_may_be_bfloat16_or_require_gradients():
    import torch

    tensor = torch.tensor([[0.5, 2.0], [1.0, -4.0]], requires_grad=True)
    for embeddings in (tensor, tensor.bfloat16(), list(tensor.bfloat16())):
        vectors = validate_embeddings(embeddings, 2)
        assert (vectors.dtype, vectors.tolist()) == (np.float32, [[0.5, 2.0], [1.0, -4.0]])


def test_categories_must_match_the_texts_in_length():
    with pytest.raises(InputError, match="2 texts but 1 categories"):
        validate_documents(["Cold tea", "Long wait"], categories=["food"])


@pytest.mark.parametrize("name", ["ids", "dates"])
def test_the_public_message_quotes_no_value(name):
    with pytest.raises(InputError, match="private") as error_info:
        validate_documents(["Cold tea", "Long wait"], **{name: ["private", "private"]})
    assert "private" not in error_info.value.public_message
