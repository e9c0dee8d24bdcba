"""The tests for emerging subjects, on a graph of synthetic embeddings."""

from dataclasses import replace

import numpy as np
import pytest

from sematopic.monitoring.neighbor_graph import NeighborGraph
from sematopic.monitoring.neighborhood_scan import NeighborhoodScan
from sematopic.monitoring.term_scan import TermScan
from sematopic.monitoring.timeline import Timeline
from sematopic.monitoring.windows import list_windows
from sematopic.schema.preprocessing import Tokens
from sematopic.utils.vectors import quantize_vectors

DOCUMENT_COUNT, SUBJECT_COUNT, NEW_COUNT = 800, 20, 120
SUBJECTS = np.arange(DOCUMENT_COUNT) % SUBJECT_COUNT
IS_LAST_BATCH = np.arange(DOCUMENT_COUNT) >= DOCUMENT_COUNT - NEW_COUNT


def create_timeline(subjects):
    random, indices = np.random.default_rng(0), np.arange(DOCUMENT_COUNT)
    vectors = random.normal(size=(subjects.max() + 1, 32))[subjects] + random.normal(size=(len(subjects), 32))
    return Timeline(
        input_indices=indices,
        text_indices=indices,
        topics=subjects,
        subtopics=subjects,
        outliers=np.zeros(DOCUMENT_COUNT, bool),
        batches=IS_LAST_BATCH.astype(int),
        days=np.full(DOCUMENT_COUNT, np.nan),
        is_new=IS_LAST_BATCH,
        segments=(),
        digests=indices,
        embeddings=quantize_vectors(vectors),
    )


def find_neighborhood_candidates(timeline, graph):
    (window,) = list_windows(timeline)
    return list(NeighborhoodScan(timeline, [window], graph).find_candidates(window))


def test_neighborhood_p_values_are_calibrated_under_permutation():
    timeline, random = create_timeline(SUBJECTS), np.random.default_rng(1)
    graph, p_values = NeighborGraph.from_timeline(timeline, None), []
    for _ in range(400):
        is_new = random.permutation(IS_LAST_BATCH)
        permuted = replace(timeline, batches=is_new.astype(int), is_new=is_new)
        p_values.append(min((p for _, p in find_neighborhood_candidates(permuted, graph)), default=1))

    assert np.mean(np.array(p_values) <= 0.1) == pytest.approx(0.09, abs=0.04)


def test_subject_has_its_documents_and_few_others():
    subjects = np.append(SUBJECTS[:-15], [SUBJECT_COUNT] * 15)
    timeline = create_timeline(subjects)
    candidates = find_neighborhood_candidates(timeline, NeighborGraph.from_timeline(timeline, None))
    nodes, p_value = min(candidates, key=lambda candidate: candidate[1])

    assert p_value < 1e-6
    assert (subjects[nodes] == SUBJECT_COUNT).sum() == 15
    assert IS_LAST_BATCH[nodes].sum() <= 18


@pytest.mark.parametrize(
    ("has_term", "is_found"),
    [
        pytest.param(IS_LAST_BATCH & (SUBJECTS == 3), True, id="new term on one subject"),
        pytest.param(np.arange(DOCUMENT_COUNT) >= DOCUMENT_COUNT - 12, False, id="new term on many subjects"),
        pytest.param(IS_LAST_BATCH, False, id="new term in every new document"),
        pytest.param(SUBJECTS == 3, False, id="known term"),
    ],
)
def test_term_is_a_candidate_only_if_new_and_on_one_subject(has_term, is_found):
    timeline = create_timeline(SUBJECTS)
    (window,) = list_windows(timeline)
    offsets = np.arange(DOCUMENT_COUNT + 1)
    tokens = Tokens(("payment", "zorblax"), has_term.astype(np.int32), offsets)
    scan = TermScan(timeline, NeighborGraph.from_timeline(timeline, None), tokens)
    candidates = [nodes.tolist() for nodes, p_value in scan.find_candidates(window) if p_value < 0.001]

    assert candidates == [np.flatnonzero(has_term).tolist()] * is_found
