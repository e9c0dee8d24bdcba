"""Topic modelling that a data team can leave running on a changing corpus."""

from typing import TYPE_CHECKING, Any

from sematopic.errors import SemaTopicError

if TYPE_CHECKING:
    from sematopic.estimator import SemaTopic

__all__ = ["SemaTopic", "SemaTopicError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `sematopic --help` loads nothing heavy.
    if name == "SemaTopic":
        from sematopic.estimator import SemaTopic

        return SemaTopic
    if name == "__version__":
        from importlib.metadata import version

        return version("sematopic")
    raise AttributeError(f"module 'sematopic' has no attribute {name!r}")
