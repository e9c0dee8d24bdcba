"""The scikit-learn estimator."""

from sematopic.estimator.core import SemaTopic

__all__ = ["SemaTopic"]
