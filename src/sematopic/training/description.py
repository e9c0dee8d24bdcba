"""The last stages of a fit: coherence scores, labels, and the revision's entry in the history."""

from dataclasses import replace

from sematopic.incremental.topic_matching import TopicMatching
from sematopic.labeling.groups import build_levels
from sematopic.labeling.hierarchy_labels import HierarchyLabels, LabelContext, label_hierarchy
from sematopic.schema.edits import Edits
from sematopic.schema.fit_result import CorpusAssignments, FitResult
from sematopic.schema.lineage import RevisionChanges, TopicIdMap
from sematopic.topics.scoring import index_term_cosines, score_topics, select_typical_texts
from sematopic.training.features import Features, FitRequest


def describe_topics(
    request: FitRequest,
    corpus: CorpusAssignments,
    features: Features,
    matching: TopicMatching,
    applied_edits: Edits,
) -> FitResult:
    """Score and label the topics, and append this revision's changes to the history."""
    parent, settings, submit = request.parent, request.settings, request.executor.submit
    assignments = corpus.assignments
    examples = select_typical_texts(
        features.cleaned.texts, assignments, assignments.topics, len(corpus.hierarchy.rankings)
    )
    scores = submit(
        "score topics",
        score_topics,
        corpus.hierarchy,
        features.tokens,
        examples,
        features.encoder,
        settings.search.window,
        index_term_cosines(parent.corpus.hierarchy, parent.scores)
        if parent and features.has_parent_space
        else {},
    )
    labels = _write_labels(request, corpus, features, matching.id_map)
    result = FitResult(
        settings=settings,
        encoder=features.encoder,
        cleaning_rules=features.cleaned.rules,
        lexicon=features.lexicon,
        dates=request.documents.dates,
        corpus=corpus,
        scores=scores.result(),
        id_map=matching.id_map,
        topic_labels=labels.labels["topic"],
        cluster_labels=labels.labels["cluster"],
        subtopic_labels=labels.labels["subtopic"],
        descriptions=labels.descriptions,
        messages=(*matching.messages, *labels.messages),
        cleaning_summary=features.cleaning_summary,
        edits=request.edits,
        applied_edits=applied_edits,
        history=parent.history if parent else (),
    )
    topic_labels = (parent.get_topic_labels() if parent else {}) | result.get_topic_labels()
    subtopic_labels = (parent.get_subtopic_labels() if parent else {}) | result.get_subtopic_labels()
    changes = RevisionChanges(
        matching.changes,
        tuple(topic_labels[change.topic] for change in matching.changes),
        matching.flows,
        subtopic_changes=matching.subtopic_changes,
        subtopic_labels=tuple(subtopic_labels[change.topic] for change in matching.subtopic_changes),
        subtopic_flows=matching.subtopic_flows,
    )
    return replace(result, history=(*result.history, changes))


def _write_labels(
    request: FitRequest, corpus: CorpusAssignments, features: Features, id_map: TopicIdMap
) -> HierarchyLabels:
    parent, settings, lexicon = request.parent, request.settings.labels, features.lexicon
    # The label of a topic that ended must not come to mean another topic.
    previous_labels = parent.get_topic_labels() if parent else {}
    ended_labels = [label for topic, label in previous_labels.items() if topic not in id_map.topics]
    context = LabelContext(
        language=lexicon.languages[0],
        stop_words=features.stop_words,
        reserved_labels=(
            *request.edits.rename.values(),
            *request.edits.subtopics.rename.values(),
            *ended_labels,
        ),
        encoder=features.encoder,
        allows_judgements=not request.settings.mentions.enabled,
    )
    levels = build_levels(corpus, features.cleaned.texts, id_map, parent, settings)
    return request.executor.submit("write labels", label_hierarchy, levels, context, settings).result()
