"""Settings of clustering and of the LDA hyperparameter search."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from sematopic.config.base import SettingsSection

# The paper's range for both priors: 0.01 to 1 in steps of 0.1.
PRIORS = tuple(round(0.01 + step / 10, 2) for step in range(10))


class ClusteringSettings(SettingsSection):
    """How embeddings are clustered."""

    method: Literal["consensus", "hdbscan"] = "consensus"
    """`consensus` merges microclusters as resamples agree; `hdbscan` is the paper's HDBSCAN, with noise."""
    granularity: PositiveFloat = 1.0
    """Above 1 gives more and smaller clusters, topics and subtopics; below 1, fewer."""
    term_weight: float = Field(default=0.04, ge=0, le=1)
    """How strongly a document's terms move it between groups. 0 leaves membership to the embeddings."""
    microclusters: Literal["hdbscan", "voronoi"] = "hdbscan"
    """What `consensus` merges: HDBSCAN's leaves after UMAP, or Voronoi cells, which need neither."""
    resamples: int = Field(default=8, ge=1, le=100)
    """The number of resamples in the consensus. Fewer are faster, and less stable between refits."""
    neighbours: int = Field(default=15, ge=2, le=100)
    """UMAP's `n_neighbors`, and the number of documents that vote on a cluster."""
    dimensions: int = Field(default=5, ge=2, le=50)
    """UMAP's `n_components`."""
    min_dist: float = Field(default=0.0, ge=0, le=1)
    """UMAP's `min_dist`."""
    min_cluster_size: int | None = Field(default=None, ge=2)
    """The minimum size of a cluster or topic. Null derives it from the size of the corpus."""
    min_samples: int = Field(default=5, ge=1)
    """HDBSCAN's `min_samples`."""
    sample_size: int = Field(default=25_000, ge=100)
    """A larger corpus is clustered on a sample of this size, and the rest assigned."""


class SearchSettings(SettingsSection):
    """How the LDA of each cluster and topic is selected."""

    strategy: Literal["guided", "grid"] = "guided"
    """`guided` tries a few promising (K, α, β); `grid` tries them all."""
    objective: Literal["c_v", "npmi", "semantic_cv"] = "c_v"
    """The coherence measure in the objective of a trial."""
    engine: Literal["builtin", "gensim"] = "builtin"
    """`gensim` runs the trials on its `LdaModel` and `CoherenceModel`: far slower, and needs the extra."""
    plain_lda: bool = False
    """Fit LDA from a random start on raw counts, rank terms by φ and choose by coherence alone."""
    k_min: int = Field(default=1, ge=1)
    """The minimum number of topics in a cluster."""
    k_max: int = Field(default=100, ge=1, le=1000)
    """The maximum number of topics in a cluster, if its size permits."""
    alphas: tuple[PositiveFloat, ...] = Field(default=PRIORS, min_length=1)
    """The values of α, the prior on a document's topics."""
    betas: tuple[PositiveFloat, ...] = Field(default=PRIORS, min_length=1)
    """The values of β, the prior on a topic's terms."""
    window: int = Field(default=110, ge=2)
    """The sliding window of `c_v`, in terms."""

    @model_validator(mode="after")
    def _validate_k_range(self) -> Self:
        if self.k_min > self.k_max:
            raise ValueError(f"k_min ({self.k_min}) is above k_max ({self.k_max}): lower it, or raise k_max")
        return self
