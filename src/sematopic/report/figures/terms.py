"""Figures of term weights and of the bipartite topic-term graph."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from sematopic.corpus.context import format_count
from sematopic.report.figures.style import (
    MUTED_COLOR,
    Chart,
    PlotlySpec,
    PointLabel,
    build_named_axis,
    build_plane_layout,
    build_row_layout,
    escape_text,
    get_topic_color,
    round_values,
    truncate_text,
    wrap_text,
)
from sematopic.results.view import ResultView
from sematopic.utils.array_types import FloatArray

GRAPH_TERM_COUNT = 10
MAX_GRAPH_TOPICS = 300
INITIAL_LABEL_COUNT = 40  # further topic labels appear on zooming
MAX_TOPICS_WITH_TERM_LABELS = 100


def plot_term_weights(view: ResultView, topic: int, count: int = 15) -> Chart:
    view.get_topic_index(topic)
    record = view.topic_records[topic]
    terms = record["terms"][:count]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": round_values(record["weights"][:count], 5),
        "marker": {"color": get_topic_color(topic)},
        "hoverinfo": "x+y",
    }
    return Chart(
        record["label"], "The topic's terms, best first, and their weights.", [bars], build_row_layout(terms)
    )


def compute_graph_measures(terms: Sequence[Sequence[str]], clusters: Sequence[int]) -> tuple[float, float]:
    """Return Newman's modularity, with `clusters` as communities, and the bipartite density.

    A term belongs to the cluster that has the most links to it.
    """
    links: defaultdict[str, Counter[int]] = defaultdict(Counter)
    degrees: Counter[int] = Counter()
    for cluster, topic_terms in zip(clusters, terms, strict=True):
        degrees[cluster] += len(topic_terms)
        for term in topic_terms:
            links[term][cluster] += 1
    edge_count, internal_edges = degrees.total(), 0
    for cluster_links in links.values():
        [(cluster, link_count)] = cluster_links.most_common(1)
        degrees[cluster] += cluster_links.total()
        internal_edges += link_count
    expected_share = sum((degree / (2 * edge_count)) ** 2 for degree in degrees.values())
    return internal_edges / edge_count - expected_share, edge_count / (len(terms) * len(links))


def plot_term_graph(view: ResultView, topic: int | None = None) -> Chart:
    """Plot all topics with their top terms, or only `topic` and its two nearest topics."""
    return _plot_full_graph(view) if topic is None else _plot_neighborhood_graph(view, topic)


def _plot_full_graph(view: ResultView) -> Chart:
    topics = list(view.topic_records.values())[:MAX_GRAPH_TOPICS]
    occurrences = _index_terms(topics)
    clusters = np.array([topic["cluster"] for topic in topics])
    centers = _compute_topic_positions(view.similarity[: len(topics), : len(topics)], clusters)
    # Positions are complex numbers. A term lies on a circle around the mean position of its topics.
    term_positions = {}
    for term, term_occurrences in occurrences.items():
        direction = np.exp(2j * np.pi * term_occurrences[0][1] / GRAPH_TERM_COUNT)
        term_positions[term] = np.mean([centers[index] for index, _ in term_occurrences]) + direction * (
            0.33 if len(term_occurrences) == 1 else 0.15
        )
        # Shift a term horizontally if it overlaps a topic's label.
        offsets = term_positions[term] - (centers - 0.66j)
        for offset in offsets[(np.abs(offsets.real) < 0.55) & (np.abs(offsets.imag) < 0.3)][:1]:
            term_positions[term] += np.copysign(0.62, offset.real) - offset.real
    edges = np.array(
        [
            (centers[index], term_positions[term])
            for term, term_occurrences in occurrences.items()
            for index, _ in term_occurrences
        ]
    )
    shared = [len(term_occurrences) > 1 for term_occurrences in occurrences.values()]
    marker_size = 3.5 if len(topics) > 80 else 6
    terms = _build_marker_trace(
        np.array(list(term_positions.values())), [escape_text(term) for term in term_positions]
    ) | {
        "marker": {
            "color": [
                "#8a8f98" if is_shared else get_topic_color(topics[term_occurrences[0][0]]["topic"])
                for is_shared, term_occurrences in zip(shared, occurrences.values(), strict=True)
            ],
            "size": marker_size,
        }
    }
    topic_nodes = _build_marker_trace(
        centers, [f"<b>{escape_text(topic['label'])}</b>" for topic in topics]
    ) | _build_topic_markers(topics, 2.4 * marker_size)
    labels = [
        PointLabel(
            record["label"],
            (position.real, position.imag - 0.66),
            13,
            min_scale=0 if rank < INITIAL_LABEL_COUNT else 65,
        )
        for rank, (record, position) in enumerate(zip(topics, centers, strict=True))
    ]
    if len(topics) <= MAX_TOPICS_WITH_TERM_LABELS:
        labels += [
            PointLabel(term, (position.real, position.imag + 0.05), min_scale=220)
            for term, position in term_positions.items()
        ]
    corners = np.concatenate([centers - 0.2 - 0.7j, centers + 0.2 + 0.2j])
    layout = build_plane_layout(
        np.column_stack([corners.real, corners.imag]), labels, 1250 if len(topics) <= 80 else 900
    )
    caption = f"Each topic is linked to its top {GRAPH_TERM_COUNT} terms; point at one to read it. "
    caption += _describe_graph(topics, "cluster")
    links = _build_edge_trace(edges, {"color": MUTED_COLOR, "width": 0.7})
    return Chart(
        "Topic-term graph",
        caption + view.describe_limit(MAX_GRAPH_TOPICS),
        [links, terms, topic_nodes],
        layout,
    )


def _plot_neighborhood_graph(view: ResultView, topic: int) -> Chart:
    nearest = list(view.find_nearest_topics(topic, 2))
    topics = [view.topic_records[record] for record in [*nearest[:1], topic, *nearest[1:]]]
    occurrences = _index_terms(topics)
    terms = sorted(
        occurrences, key=lambda term: sum(index for index, _ in occurrences[term]) / len(occurrences[term])
    )
    rows = {term: row for row, term in enumerate(terms)}
    topic_nodes = 1j * ((np.arange(len(topics)) + 0.5) * len(terms) / len(topics) - 0.5)
    traces = [
        _build_edge_trace(
            np.array([(hub, 1 + 1j * rows[term]) for term in record["terms"][:GRAPH_TERM_COUNT]]),
            {"color": get_topic_color(record["topic"]), "width": 1.6 if record["topic"] == topic else 0.8},
        )
        for hub, record in zip(topic_nodes, topics, strict=True)
    ]
    traces.append(
        _build_marker_trace(topic_nodes, [escape_text(record["label"]) for record in topics])
        | _build_topic_markers(topics, 14)
    )
    names = [wrap_text(truncate_text(record["label"], 48), 16) for record in topics]
    layout = {
        "height": 50 + 18 * len(terms),
        "xaxis": {"visible": False, "range": [-0.04, 1], "fixedrange": True},
        "yaxis": build_named_axis(terms, range=[len(terms) - 0.5, -0.5], side="right"),
        "yaxis2": build_named_axis(
            [], overlaying="y", matches="y", tickvals=round_values(topic_nodes.imag), ticktext=names
        ),
    }
    traces[-1]["yaxis"] = "y2"
    return Chart("Terms of the nearest topics", _describe_graph(topics, "topic"), traces, layout)


def _index_terms(topics: Sequence[Mapping[str, Any]]) -> dict[str, list[tuple[int, int]]]:
    """Map each top term to the (topic index, rank) pairs at which it occurs."""
    occurrences = defaultdict(list)
    for index, topic in enumerate(topics):
        for rank, term in enumerate(topic["terms"][:GRAPH_TERM_COUNT]):
            occurrences[term].append((index, rank))
    return occurrences


def _describe_graph(topics: Sequence[Mapping[str, Any]], community: str) -> str:
    terms = [topic["terms"][:GRAPH_TERM_COUNT] for topic in topics]
    modularity, density = compute_graph_measures(terms, [topic[community] for topic in topics])
    shared = format_count(
        sum(len(term_occurrences) > 1 for term_occurrences in _index_terms(topics).values()), "shared term"
    )
    return f"{shared}, modularity by {community} {modularity:.2f}, density {density:.3f}."


def _compute_topic_positions(similarity: FloatArray, clusters: Any) -> Any:
    """Assign each topic a hexagonal grid cell, as a complex number, keeping similar topics adjacent."""
    count = len(clusters)
    similarity_threshold = np.sort(similarity, axis=1)[:, max(-count, -4), None]
    is_neighbor = similarity >= similarity_threshold
    attraction = 1.0 * (is_neighbor | is_neighbor.T) + 2.0 * (clusters[:, None] == clusters) + 1 / count
    # A force-directed layout of the topics, initialized on a spiral.
    positions = (np.sqrt(np.arange(count) + 0.5) * np.exp(2.4j * np.arange(count))).astype(np.complex64)
    for step in np.geomspace(np.sqrt(count), 0.05, 60):
        offsets = positions[:, None] - positions
        distance = np.abs(offsets) + 1e-3
        force = (offsets * (distance**-2 - attraction * np.sqrt(distance))).sum(axis=1)
        positions += step * force / (np.abs(force) + 1e-9)
    # With eight columns, no two labels overlap.
    columns = min(count, 8) if count <= 80 else np.ceil(np.sqrt(1.3 * count))
    column_grid, row_grid = np.meshgrid(np.arange(columns), np.arange(np.ceil(count / columns)))
    cells = (1.25 * (column_grid + row_grid % 2 / 2) + 1.45j * row_grid).ravel()
    targets = (
        _compute_quantile_ranks(positions.real) * cells.real.max()
        + 1j * _compute_quantile_ranks(positions.imag) * cells.imag.max()
    )
    return cells[linear_sum_assignment(np.abs(targets[:, None] - cells) ** 2)[1]]


def _compute_quantile_ranks(values: FloatArray) -> FloatArray:
    return (np.argsort(np.argsort(values)) + 0.5) / len(values)


def _build_marker_trace(points: Any, texts: list[str]) -> PlotlySpec:
    coordinates = {"x": round_values(points.real, 2), "y": round_values(points.imag, 2)}
    return {"type": "scatter", "mode": "markers", "text": texts, "hoverinfo": "text"} | coordinates


def _build_topic_markers(topics: Sequence[Mapping[str, Any]], size: float) -> PlotlySpec:
    ids = [topic["topic"] for topic in topics]
    return {"meta": {"topics": ids}, "marker": {"size": size, "color": list(map(get_topic_color, ids))}}


def _build_edge_trace(edges: Any, line: PlotlySpec) -> PlotlySpec:
    x, y = (
        [value for pair in round_values(part, 2) for value in (*pair, None)]
        for part in (edges.real, edges.imag)
    )
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": line, "hoverinfo": "skip"}
