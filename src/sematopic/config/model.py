"""The method's settings and presets."""

from typing import Any, Literal

from pydantic import Field

from sematopic.config.alerts import AlertSettings
from sematopic.config.base import SettingsSection, merge_settings
from sematopic.config.embedding import EmbeddingSettings
from sematopic.config.labels import LabelSettings
from sematopic.config.mentions import MentionSettings
from sematopic.config.method import ClusteringSettings, SearchSettings
from sematopic.config.text import TextSettings
from sematopic.config.topics import TopicSettings

# The defaults that each preset replaces.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {},
    "fast": {
        "text": {"entities": None, "sample_size": 8000},
        "embedding": {"static": True},
        "clustering": {"microclusters": "voronoi", "resamples": 2, "sample_size": 8000, "term_weight": 0.1},
        "search": {"alphas": [0.11], "betas": [0.11]},
    },
    "paper": {
        "text": {"boilerplate": False},
        "embedding": {"model": "allenai/scibert_scivocab_uncased"},
        "clustering": {
            "method": "hdbscan",
            "dimensions": 10,
            "min_dist": 0.1,
            "min_cluster_size": 15,
            "term_weight": 0.0,
        },
        "search": {"strategy": "grid", "plain_lda": True, "k_min": 2, "window": 20},
    },
}


class Settings(SettingsSection):
    """Everything that a result depends on, beside the corpus, the edits and the parent revision."""

    preset: Literal["default", "fast", "paper"] = "default"
    """Other defaults for the settings that you do not give: `fast` uses static embeddings; `paper` follows
    the paper exactly."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The seed of every random choice."""
    text: TextSettings = TextSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    clustering: ClusteringSettings = ClusteringSettings()
    search: SearchSettings = SearchSettings()
    topics: TopicSettings = TopicSettings()
    labels: LabelSettings = LabelSettings()
    mentions: MentionSettings = MentionSettings()
    alerts: AlertSettings = AlertSettings()

    def resolve_method_settings(self) -> Settings:
        """Return the method's sections only, with the preset's value for each setting that was not given."""
        given = self.model_dump(include=set(Settings.model_fields), exclude_unset=True)
        return Settings.parse(merge_settings(PRESETS[self.preset], given))

    def get_overrides(self) -> dict[str, Any]:
        """Return the fewest nested settings that resolve to these resolved settings."""
        overrides = self.get_differences(Settings(preset=self.preset).resolve_method_settings())
        return overrides if self.preset == "default" else {"preset": self.preset, **overrides}

    def allows_warm_start(self, previous: Settings) -> bool:
        """Return whether clusters found under the `previous` settings can be updated under these."""
        ignored: dict[str, Any] = {
            "alerts": True,
            "labels": True,
            "mentions": {"sentiment_model"},
            "embedding": {"device"},
            "topics": {"fragile_below"},
        }
        is_same = self.model_dump(exclude=ignored) == previous.model_dump(exclude=ignored)
        return is_same and self.clustering.method == "consensus" and not self.search.plain_lda
