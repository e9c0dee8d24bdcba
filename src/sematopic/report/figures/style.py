"""Colors, themes, layouts and text escaping that all plotly figures share."""

import textwrap
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import ArrayLike

from sematopic.utils.array_types import FloatArray

PlotlySpec = dict[str, Any]

# Petroff's ten-color sequence, which stays distinguishable with color vision deficiency.
PALETTE = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#92dadd", "#832db6"),
    *("#b9ac70", "#e76300", "#717581", "#a96b59", "#94a4a2"),
)
ACCENT_COLOR = PALETTE[0]
MUTED_COLOR = "rgba(128,132,140,0.3)"
FONT_FAMILY = 'system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'
# The width in pixels of an axis-free plot, and its maximum scale in pixels per data unit.
PLANE_WIDTH, MAX_PLANE_SCALE = 1000, 240
LABEL_OFFSETS = (0, 12, -12, 22, -22)  # vertical offsets in pixels that are tried to avoid an overlap
# Plotly reads tags and entities, %{...} as a template and $...$ as TeX.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "<>&%$"}


@dataclass(frozen=True)
class Chart:
    """A plotly figure as plain data, which avoids the cost of `go.Figure`'s validation."""

    title: str
    caption: str
    data: list[PlotlySpec]
    layout: PlotlySpec


@dataclass(frozen=True)
class PointLabel:
    """A text annotation at a position in data coordinates."""

    text: str
    position: tuple[float, float]
    width: int = 40  # characters per line
    min_scale: float = 0  # pixels per data unit below which the label is hidden


def get_topic_color(topic: int) -> str:
    return PALETTE[topic % len(PALETTE)]


def truncate_text(text: str, width: int) -> str:
    """Return `text` on one line, truncated to `width` columns. A wide character takes two columns."""
    line = " ".join(text[: 8 * width].split())
    max_length = (
        width if line.isascii() else bisect_right(list(accumulate(map(_get_display_width, line))), width)
    )
    return line if len(line) <= max_length else line[: max_length - 1].rstrip() + "…"


def escape_text(text: str, width: int = 60) -> str:
    """Truncate `text` and escape plotly's markup. User text in a figure passes this or `wrap_text`."""
    return truncate_text(text, width).translate(_ENTITIES)


def wrap_text(text: str, width: int = 56) -> str:
    return "<br>".join(line.translate(_ENTITIES) for line in _wrap_lines(text, width))


def round_values(values: ArrayLike, digits: int = 3) -> Any:
    return np.round(np.asarray(values, dtype=float), digits).tolist()


def build_named_axis(names: Sequence[str], **overrides: Any) -> PlotlySpec:
    """Return an axis with `names` as ticks 0, 1, ... A category axis would merge equal names."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [escape_text(name, 36) for name in names]}
    return ticks | {"showgrid": False, "fixedrange": True} | overrides


def build_row_layout(names: Sequence[str], row_height: int = 22, extra_height: int = 70) -> PlotlySpec:
    """Return a layout with one row per name, from top to bottom."""
    return {
        "height": extra_height + row_height * len(names),
        "yaxis": build_named_axis(names, range=[len(names) - 0.5, -0.5]),
    }


def build_plane_layout(
    points: FloatArray, labels: Sequence[PointLabel], height: int, allow_offsets: bool = False
) -> PlotlySpec:
    """Return an axis-free layout around `points`, shape (n, 2). Earlier labels hide overlapping ones.

    `meta.min_scales` gives the scale from which each label has no overlap, so that zooming can reveal it.
    """
    wrapped = [_wrap_lines(truncate_text(label.text, 2 * label.width + 4), label.width) for label in labels]
    sizes = np.array(
        [
            (6.6 * max(sum(map(_get_display_width, line)) for line in lines) + 10, 15 * len(lines) + 7)
            for lines in wrapped
        ]
    )
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.maximum((high - low) * (0.08, 0.03), 0.3)
    low, high = low - margin, high + margin
    scale = min(((PLANE_WIDTH, height) / (high - low)).min(), MAX_PLANE_SCALE)
    centers = np.array([label.position for label in labels], float)
    min_scales = np.array([label.min_scale for label in labels], float)
    for index in range(1, len(labels)):
        candidates = centers[index] + np.outer(LABEL_OFFSETS if allow_offsets else [0], (0, 1 / scale))
        separation_scales = (
            (sizes[:index] + sizes[index]) / 2 / (np.abs(centers[:index] - candidates[:, None]) + 1e-6)
        ).min(axis=2)
        required_scales = np.where(separation_scales > min_scales[:index], separation_scales, 0).max(
            axis=1, initial=min_scales[index]
        )
        choice = (required_scales <= scale).argmax()
        centers[index], min_scales[index] = candidates[choice], required_scales[choice]
    annotations = [
        {"x": x, "y": y, "text": "<br>".join(map(escape_text, lines)), "visible": bool(min_scale <= scale)}
        for (x, y), label, lines, min_scale in zip(
            round_values(centers), labels, wrapped, min_scales, strict=True
        )
    ]
    return {
        "height": int(scale * (high - low)[1]) + 32,
        "xaxis": {"visible": False, "range": round_values([low[0], high[0]])},
        "yaxis": {"visible": False, "range": round_values([low[1], high[1]]), "scaleanchor": "x"},
        "annotations": annotations,
        "meta": {"min_scales": round_values(min_scales, 1)},
    }


def build_theme(dark: bool) -> PlotlySpec:
    """Return the plotly template, which holds every theme-dependent color."""
    background, foreground, grid_color = (
        ("#1b1e23", "#dfe2e7", "#30343c") if dark else ("#ffffff", "#23272e", "#e9e9e6")
    )
    shades = (
        ("#22262d", "#2b5580", ACCENT_COLOR, "#d6ecff")
        if dark
        else ("#f6f7f8", "#b5d3f0", ACCENT_COLOR, "#0d3560")
    )
    label_background = "rgba(27,30,35,0.72)" if dark else "rgba(255,255,255,0.75)"
    axis: PlotlySpec = {
        "gridcolor": grid_color,
        "zeroline": False,
        "automargin": True,
        "ticklabelstandoff": 6,
    }
    axis |= {"ticks": "", "title": {"standoff": 14, "font": {"size": 12}}}
    heat_map_defaults = {
        "colorscale": [list(stop) for stop in zip((0, 0.15, 0.5, 1), shades, strict=True)],
        "colorbar": {
            "thickness": 10,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 130,
            "y": 1,
            "yanchor": "top",
        },
    }
    layout = {
        "font": {"family": FONT_FAMILY, "size": 12, "color": foreground},
        "paper_bgcolor": background,
        "plot_bgcolor": background,
        "margin": {"l": 8, "r": 8, "t": 24, "b": 8},
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": background,
            "bordercolor": MUTED_COLOR,
            "align": "left",
            "font": {"color": foreground},
        },
        "modebar": {"remove": ["sendChartToCloud", "select", "lasso", "autoscale"]},
        "annotationdefaults": {
            "showarrow": False,
            "bgcolor": label_background,
            "font": {"shadow": f"0 0 3px {background}"},
        },
        "xaxis": axis,
        "yaxis": axis,
    }
    return {"layout": layout, "data": {"heatmap": [heat_map_defaults]}}


def _wrap_lines(text: str, width: int) -> list[str]:
    """Split `text` into lines of about `width` columns."""
    max_length = width if text.isascii() else width * len(text) // sum(map(_get_display_width, text))
    return textwrap.wrap(text, max_length, break_long_words=not text.isascii()) or [""]


def _get_display_width(character: str) -> int:
    return 2 if east_asian_width(character) in "WF" else 1
