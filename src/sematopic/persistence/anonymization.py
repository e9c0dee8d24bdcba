"""Removal of what identifies documents from a model that leaves the workspace."""

from dataclasses import replace

from sematopic.schema.alerts import MonitoringState
from sematopic.schema.fit_result import FitResult
from sematopic.schema.lineage import TopicChange


def strip_documents(result: FitResult) -> FitResult:
    """Return a model that assigns texts as `result` does, without ids, dates, seed examples or alerts.

    The embeddings stay, since assignment needs them.
    """

    def remove_examples(changes: tuple[TopicChange, ...]) -> tuple[TopicChange, ...]:
        return tuple(replace(change, examples=()) for change in changes)

    settings = result.settings
    topic_settings = settings.topics.model_copy(update={"seeds": dict.fromkeys(settings.topics.seeds, ())})
    return replace(
        result,
        settings=settings.model_copy(update={"topics": topic_settings}),
        corpus=replace(result.corpus, ids=tuple(range(len(result.corpus.ids)))),
        dates=None,
        edits=result.edits.model_copy(update={"move": {}}),
        applied_edits=result.applied_edits.model_copy(update={"move": {}}),
        monitoring=MonitoringState(),
        history=tuple(
            replace(
                revision,
                changes=remove_examples(revision.changes),
                subtopic_changes=remove_examples(revision.subtopic_changes),
            )
            for revision in result.history
        ),
    )
