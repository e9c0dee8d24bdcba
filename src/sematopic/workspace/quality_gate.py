"""The quality gate, which decides whether a revision becomes the champion."""

from itertools import islice, pairwise

from sematopic.config.pipeline import GateSettings
from sematopic.workspace.history import History, RevisionMetadata

# A spike stays in a rolling window for at most this many revisions (a month of daily runs).
_MAX_SPIKE_REVISIONS = 31


def evaluate_quality_gate(
    revision: RevisionMetadata, history: History, limits: GateSettings
) -> tuple[str, ...]:
    """Return the reasons to hold `revision` back. Each names the setting that would let it pass."""
    reasons = [check.failure for check in revision.checks if not check.passed]
    champion = history.champion
    if champion and _differs_only_by_edits(revision, champion):
        return tuple(reasons)
    coherence = revision.metrics["c_v_by_size"]
    if coherence < limits.min_coherence:
        reasons.append(
            f"Its coherence is {coherence:.3f}, below gate.min_coherence ({limits.min_coherence})."
        )
    if champion is None:
        return tuple(reasons)
    # From an equal table, only the user's corpus.filter or corpus.window can exclude rows.
    is_same_table = revision.inputs.corpus == champion.inputs.corpus
    is_reselected = is_same_table and revision.inputs.corpus_options != champion.inputs.corpus_options
    if _has_lost_texts(revision, champion, limits) and not (
        is_reselected or _is_end_of_spike(revision, history, limits)
    ):
        count, champion_count = _get_usable_count(revision), _get_usable_count(champion)
        reasons.append(
            f"It has {count:,} usable texts where revision {champion.number} had {champion_count:,}: "
            f"{1 - count / champion_count:.0%} were lost, over gate.max_rows_lost ({limits.max_rows_lost}). "
            "The export may be truncated or partly blank."
        )
    # Boilerplate has a high coherence and stable terms, so rules that remove it lower both measures.
    has_same_cleaning = revision.cleaning_digest == champion.cleaning_digest
    champion_coherence = champion.metrics["c_v_by_size"]
    if has_same_cleaning and champion_coherence - coherence > limits.max_coherence_drop:
        reasons.append(
            f"Its coherence fell from {champion_coherence:.3f} to {coherence:.3f}, by more than "
            f"gate.max_coherence_drop ({limits.max_coherence_drop})."
        )
    stability = revision.metrics["stability_continuing"]
    is_repair = not has_same_cleaning and _has_few_row_changes(revision, champion, limits)
    if not is_repair and stability < limits.min_stability:
        reasons.append(
            f"The stability of the topics that continue is {stability:.3f}, below gate.min_stability "
            f"({limits.min_stability})."
        )
    return tuple(reasons)


def _differs_only_by_edits(revision: RevisionMetadata, champion: RevisionMetadata) -> bool:
    """Return whether only the edits differ. The limits do not apply to a user's merge or split."""
    with_old_edits = revision.inputs.model_copy(update={"edits": champion.inputs.edits})
    return with_old_edits.is_equivalent(champion.inputs) and not revision.inputs.is_equivalent(
        champion.inputs
    )


def _get_usable_count(revision: RevisionMetadata) -> int:
    return revision.row_count if revision.usable_count is None else revision.usable_count


def _has_lost_texts(revision: RevisionMetadata, reference: RevisionMetadata, limits: GateSettings) -> bool:
    reference_count = _get_usable_count(reference)
    return reference_count - _get_usable_count(revision) > limits.max_rows_lost * reference_count


def _has_few_row_changes(
    revision: RevisionMetadata, champion: RevisionMetadata, limits: GateSettings
) -> bool:
    changes = revision.row_changes
    return (
        changes is not None
        and changes.removed + changes.replaced <= limits.max_rows_lost * champion.row_count
    )


def _is_end_of_spike(revision: RevisionMetadata, history: History, limits: GateSettings) -> bool:
    """Return whether `revision` is a return to the size that the corpus had before a sudden increase.

    A truncated export of a corpus that grew has the same counts. So `revision` passes at once only if the
    corpus is a moving window, and otherwise after another export of the normal size was held.
    """
    jump = _find_size_jump(history, limits)
    if jump is None or _has_lost_texts(revision, baseline := history.get_revision(jump.parent), limits):
        return False
    # Blank rows are a defect of the export at any size.
    min_usable_share = (1 - limits.max_rows_lost) * _get_usable_count(baseline) / baseline.row_count
    if _get_usable_count(revision) < min_usable_share * revision.row_count:
        return False
    added_count = revision.row_changes.added if revision.row_changes else 0
    removed_by_jump = jump.row_changes.removed if jump.row_changes else 0
    is_moving_window = 2 * added_count >= revision.row_count or bool(added_count and removed_by_jump)
    return is_moving_window or any(
        other.parent == revision.parent
        and other.number < revision.number
        and other.inputs.corpus != revision.inputs.corpus
        and not _has_lost_texts(other, baseline, limits)
        and _has_lost_texts(other, history.get_revision(), limits)
        for other in history.revisions
    )


def _find_size_jump(history: History, limits: GateSettings) -> RevisionMetadata | None:
    """Return the latest revision up to the champion whose size jumped, unless the growth is permanent."""
    ancestry = history.get_ancestry(history.get_revision())[::-1]
    for child, parent in islice(pairwise(ancestry), _MAX_SPIKE_REVISIONS):
        if child.appended_count:  # Rows that the user appended are no spike.
            return None
        if _has_lost_texts(parent, child, limits):
            return child
        # A later export that removed no row shows a cumulative corpus, whose growth is permanent.
        if (
            child.inputs.corpus != parent.inputs.corpus
            and child.row_changes
            and not child.row_changes.removed
        ):
            return None
    return None
