"""Settings of the stability analysis."""

from itertools import product
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from sematopic.config.base import SettingsSection

PerturbationKind = Literal["removal", "addition", "both"]
RefitMode = Literal["reextract", "refit"]
Share = Annotated[float, Field(gt=0, le=0.5)]


class Variant(SettingsSection):
    """One way to perturb a corpus."""

    kind: PerturbationKind
    rate: Share
    seed: PositiveInt

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.rate}-{self.seed}"


class StabilitySettings(SettingsSection):
    """The full stability analysis, which has a variant of the corpus for each kind, rate and seed."""

    kinds: tuple[PerturbationKind, ...] = Field(default=("removal", "addition", "both"), min_length=1)
    """Whether a variant has documents removed, added, or both."""
    rates: tuple[Share, ...] = Field(default=(0.035,), min_length=1)
    """The shares of the distinct documents that are removed or added."""
    seeds: tuple[PositiveInt, ...] = Field(default=(1, 2), min_length=1)
    """The seeds that draw the documents. The whole corpus is also refitted with each, added to `seed`."""
    readings: tuple[RefitMode, ...] = Field(default=("reextract", "refit"), min_length=1)
    """`reextract` keeps the clusters, K, α and β, as the paper does; `refit` fits everything again."""
    additions: str | None = None
    """A file, directory, glob or URL of documents to add. Null adds from the held-out share."""
    held_out: Share = 0.1
    """Without `additions`, the share of the corpus that is set aside for variants to add from."""
    tau: float = Field(default=0.7, gt=0, le=1)
    """The Jaccard or cosine similarity from which a topic counts as matched."""

    @model_validator(mode="after")
    def _reject_duplicate_values(self) -> Self:
        for name in ("kinds", "rates", "seeds", "readings"):
            if len(set(values := getattr(self, name))) < len(values):
                raise ValueError(f"{name} lists a value twice: keep one")
        return self

    @property
    def variants(self) -> list[Variant]:
        """Every combination of kind, rate and seed."""
        choices = product(self.kinds, self.rates, self.seeds)
        return [Variant(kind=kind, rate=rate, seed=seed) for kind, rate, seed in choices]
