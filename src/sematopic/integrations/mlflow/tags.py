"""The names of the tags that relate MLflow runs to each other and to revisions."""

UID_TAG = "sematopic.uid"
"""On the root run of a revision, an experiment or an analysis: the revision's uid."""
ROOT_RUN_TAG = "sematopic.run"
"""On every descendant of a root run: the root run's id."""
PARENT_RUN_TAG = "mlflow.parentRunId"
DESCRIPTION_TAG = "mlflow.note.content"
"""Markdown that MLflow's UI displays as a run's description."""
