"""The document map as a plotly scatter plot."""

from sematopic.config.report import ReportSettings
from sematopic.corpus.context import format_count
from sematopic.report.figures.style import (
    Chart,
    PointLabel,
    build_plane_layout,
    escape_text,
    get_topic_color,
    round_values,
    truncate_text,
    wrap_text,
)
from sematopic.results.document_map import compute_map_coordinates, find_label_position
from sematopic.results.sampling import order_stratified
from sematopic.results.view import ResultView

PROJECTION_NAMES = {"umap": "UMAP", "tsne": "t-SNE"}


def plot_document_map(view: ResultView, **options: object) -> Chart:
    """Plot a stratified sample of the documents. `options` are the settings `projection` and `map_size`."""
    settings = ReportSettings.parse(options)
    sample = order_stratified(view.documents["id"], view.topic_indices)[: settings.map_size]
    row_indices, topic_indices = view.row_indices[sample], view.topic_indices[sample]
    points = compute_map_coordinates(view, row_indices, settings.projection, settings.map_size)
    marker = {"size": 4 if len(sample) > 2000 else 7, "opacity": 0.75}
    traces, labels = [], []
    for topic_index, (topic, label) in enumerate(view.labels.items()):
        in_topic = topic_indices == topic_index
        if not in_topic.any():
            continue
        texts = view.texts and [
            wrap_text(truncate_text(view.texts[row], 160)) for row in row_indices[in_topic]
        ]
        heading = f"<b>{escape_text(label)}</b>"
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": escape_text(label),
                "meta": {"topic": topic},
                "x": round_values(points[in_topic, 0]),
                "y": round_values(points[in_topic, 1]),
                "marker": marker | {"color": get_topic_color(topic)},
                "text": texts,
                "hovertemplate": heading + ("<br>%{text}" if texts else "") + "<extra></extra>",
            }
        )
        x, y = find_label_position(points[in_topic])
        # The label would cover all points of a small topic.
        y_offset = 0.4 if in_topic.sum() < 25 else 0
        labels.append(PointLabel(label, (x, y + y_offset), 20))
    total = format_count(len(view.row_indices), "document")
    extent = (
        f"A sample of {len(sample):,} of {total}" if len(sample) < len(view.row_indices) else f"All {total}"
    )
    caption = f"{extent}, by {PROJECTION_NAMES[settings.projection]}. Only short distances are meaningful."
    layout = build_plane_layout(points, labels, 680, allow_offsets=len(labels) <= 100)
    return Chart("Document map", caption, traces, layout)
