"""How a fit uses its parent revision."""

from enum import StrEnum


class FitMode(StrEnum):
    """How much of the parent revision a fit reuses."""

    UPDATE = "update"
    """Warm-start from the parent's clusters, and search only what changed."""
    FULL_REFIT = "full_refit"
    """Fit everything again. Only ids and edits carry over."""
    REEXTRACT = "reextract"
    """Keep the parent's clusters, K, α and β, and refit only the topics' terms."""
