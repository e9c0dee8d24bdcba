"""The interfaces of the stages that a user can replace."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike


@runtime_checkable
class Encoder(Protocol):
    """Maps texts to vectors, as `sentence_transformers.SentenceTransformer` does."""

    def encode(self, texts: list[str], /) -> ArrayLike:
        """Return embeddings of shape (n_texts, n_dimensions)."""


@runtime_checkable
class Reducer(Protocol):
    """Reduces the dimension of embeddings before clustering, as `umap.UMAP` or `PCA` does."""

    def fit_transform(self, embeddings: Any, /) -> ArrayLike:
        """Map unit vectors of shape (n_documents, n_dimensions) to (n_documents, n_components)."""


@runtime_checkable
class Clusterer(Protocol):
    """Groups reduced embeddings, as `hdbscan.HDBSCAN` or `KMeans` does."""

    def fit_predict(self, coordinates: Any, /) -> ArrayLike:
        """Return integer labels of shape (n_documents,), with -1 for noise."""


@dataclass(frozen=True, eq=False)
class CustomStages:
    """The user's replacements for stages of a fit. None selects the built-in stage."""

    encoder: Encoder | None = None
    reducer: Reducer | None = None
    clusterer: Clusterer | None = None
