"""Render the report: one HTML file with its data, scripts and styles, which fetches nothing."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from sematopic.config.report import ReportSettings
from sematopic.corpus.context import format_count
from sematopic.metrics.topic_similarity import Comparison
from sematopic.persistence.serialization import compute_digest
from sematopic.report.data_blocks import encode_block
from sematopic.report.diagnostics import build_diagnostics
from sematopic.report.document_data import encode_documents
from sematopic.report.figures.document_map import PROJECTION_NAMES
from sematopic.report.plotly_bundle import HASH_PLACEHOLDER, compute_script_hash, insert_plotly
from sematopic.report.topic_data import format_score, serialize_topics
from sematopic.results.document_map import MapLayout
from sematopic.results.fitted_attributes import FittedAttributes
from sematopic.results.view import ResultView
from sematopic.utils.redaction import redact_urls

DEFAULT_SETTINGS = ReportSettings()
# Bytes of a page without plotly.js. With it (about 2 MB), the page stays under 15 MB.
MAX_PAGE_SIZE = 12_500_000
MIN_DOCUMENT_BUDGET = 2_000_000
MAX_PLAIN_TOPICS_SIZE = 600_000
# The files of assets/ that are concatenated into the page's one script, each using only earlier ones at load.
SCRIPT_NAMES = (
    *("dom", "data", "address", "periods", "text_search", "selection", "charts", "figures", "edits"),
    *("document_list", "reader", "filter_bar", "overview", "topic_tree", "breakdowns", "document_map"),
    *("search_results", "main"),
)
_DOCUMENTS_PLACEHOLDER = Markup("<!-- documents -->")


def render_report(
    model: FittedAttributes,
    table: pd.DataFrame | None = None,
    settings: ReportSettings = DEFAULT_SETTINGS,
    checks: Sequence[Mapping[str, Any]] = (),
    facts: Mapping[str, str] = {},
    comparisons: Mapping[str, Comparison] = {},
    *,
    mentions: pd.DataFrame | None = None,
    map_layout: MapLayout | None = None,
    include_plotly: bool = True,
) -> str:
    """Return the report as HTML.

    Parameters
    ----------
    model : FittedAttributes
        The fitted tables.
    table : DataFrame, optional
        The corpus, row for row or with the model's ids. It supplies texts and columns.
    settings : ReportSettings
        With `texts=False`, the page holds no document's text or id and no free-text cell.
    checks : sequence of mappings
        Data checks, each with `rule`, `passed` and `observed`.
    facts : mapping of str to str
        Provenance, shown as given. A "Gate" entry other than "Passed" is also shown as a warning.
    comparisons : mapping of str to Comparison
        Comparisons with other fits, by name.
    mentions : DataFrame, optional
        The result of `find_mentions` for the fitted documents.
    map_layout : MapLayout, optional
        The map's projected texts. By default a sample is projected.
    include_plotly : bool
        If false, plotly.js is omitted, and `plotly_bundle.insert_plotly` can add it later.
    """
    view = ResultView(model, table, include_text=settings.texts, comparisons=comparisons)
    diagnostics = build_diagnostics(view)
    redacted_facts = {
        str(name): redact_urls(str(value)) for name, value in _collect_facts(model, facts).items()
    }
    topics = serialize_topics(view, mentions) | {
        "storageKey": compute_digest((model.result_.revision, tuple(view.labels.items())))[:16],
        "hasTexts": view.texts is not None,
        "mapSize": settings.map_size,
        "projection": PROJECTION_NAMES[settings.projection],
    }
    script, policy = _load_script()
    page = _load_template().render(
        view=view,
        model=model,
        checks=checks,
        facts=redacted_facts,
        gate_warnings=[
            text for name, text in redacted_facts.items() if name.startswith("Gate") and text != "Passed"
        ],
        settings=dict(_flatten_settings(model.settings_.model_dump(mode="json"), settings.texts)),
        diagnostics=diagnostics,
        blocks=[
            encode_block("topics", topics, max_plain_size=MAX_PLAIN_TOPICS_SIZE),
            encode_block("figures", diagnostics.serialize_figures()),
            _DOCUMENTS_PLACEHOLDER,
        ],
        script=script,
        policy=policy,
    )
    # errors="replace" covers lone surrogates in labels, which UTF-8 cannot encode.
    encoded_page = page.encode(errors="replace")
    byte_budget = max(MAX_PAGE_SIZE - len(encoded_page), MIN_DOCUMENT_BUDGET)
    document_blocks = "".join(encode_documents(view, settings, mentions, byte_budget, map_layout))
    page = encoded_page.decode().replace(_DOCUMENTS_PLACEHOLDER, document_blocks, 1)
    return insert_plotly(page) if include_plotly else page


def _collect_facts(model: FittedAttributes, facts: Mapping[str, str]) -> dict[str, str]:
    result = model.result_
    return {
        **(facts or {"Digest of the texts": compute_digest(result.corpus.digests)}),
        "Encoder": result.encoder.model if result.encoder else "none: the vectors were given",
        "Made with": f"sematopic {version('sematopic')}",
    }


def _flatten_settings(
    values: Mapping[str, Any], include_text: bool, prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """Yield (dotted key, value as text) pairs, with secrets removed from URLs."""
    for key, value in values.items():
        if key == "seeds" and value and not include_text:
            yield prefix + key, "omitted, since seeds can be documents"
        elif isinstance(value, Mapping) and key != "seeds":
            yield from _flatten_settings(value, include_text, f"{prefix}{key}.")
        else:
            yield prefix + key, redact_urls(json.dumps(value, ensure_ascii=False).strip('"'))[:400]


@cache
def _load_script() -> tuple[Markup, str]:
    """Return the page's script, and a Content-Security-Policy that allows only it and plotly.js."""
    assets = files(__package__) / "assets"
    script = "\n".join((assets / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPT_NAMES)
    directives = (
        "default-src 'none'",
        f"script-src {compute_script_hash(script.encode())} {HASH_PLACEHOLDER}",
        "style-src 'unsafe-inline'",
        "img-src data: blob:",
        "base-uri 'none'",
        "form-action 'none'",
    )
    return Markup(script), "; ".join(directives)


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"format_count": format_count, "format_score": format_score}
    return environment.get_template("report.html")
