"""Serve all documents of a model in Embedding Atlas, on loopback."""

import socket
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from sematopic.config.report import ReportSettings
from sematopic.corpus.type_conversion import deduplicate_names, format_column
from sematopic.errors import InputError, UnavailableError
from sematopic.results.document_map import MapLayout, compute_map_coordinates, find_label_position
from sematopic.results.fitted_attributes import FittedAttributes
from sematopic.results.view import ResultView

HOST = "127.0.0.1"
# The viewer's own scripts, workers and WebAssembly may run. It may contact no other origin.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'; form-action 'none'"
)


def build_atlas_table(
    model: FittedAttributes, table: pd.DataFrame, settings: ReportSettings, layout: MapLayout | None = None
) -> pd.DataFrame:
    """Return a row per document of a visible topic: text, labels, corpus columns and map coordinates."""
    view = ResultView(model, table)
    documents = view.all_documents[view.all_documents["topic"].isin(view.labels)]
    if documents.empty or view.texts is None:
        raise InputError("There are no documents to explore: every topic is hidden. Unhide a topic.")
    row_indices = documents.index.to_numpy()
    coordinates = compute_map_coordinates(view, row_indices, settings.projection, settings.map_size, layout)
    cluster_labels = {cluster: record["label"] for cluster, record in view.clusters.items()}
    own_columns = {
        "text": [view.texts[row_index] for row_index in row_indices],
        "topic": documents["topic"].map(view.labels),
        "subtopic": documents["subtopic"].map(view.subtopics.set_index("subtopic")["label"]),
        "cluster": documents["cluster"].map(cluster_labels),
        **({} if view.dates is None else {"date": view.dates[row_indices]}),
        "id": documents["id"].astype("str"),
        "outlier": documents["outlier"],
        "map_x": coordinates[:, 0],
        "map_y": coordinates[:, 1],
        "row_index": row_indices,
    }
    corpus_columns = [
        cells if cells.dtype.kind in "biufM" else format_column(cells)
        for _, cells in view.extra_columns.iloc[row_indices].items()
    ]
    names = deduplicate_names([*own_columns, *map(str, view.extra_columns.columns)])
    return pd.DataFrame(dict(zip(names, [*own_columns.values(), *corpus_columns], strict=True)))


def create_atlas_app(documents: pd.DataFrame) -> Any:
    """Return the ASGI application that serves `documents`, a result of `build_atlas_table`."""
    require_embedding_atlas()
    from embedding_atlas.data_source import DataSource
    from embedding_atlas.options import make_embedding_atlas_props
    from embedding_atlas.server import make_server
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import Response

    class UncachedDataSource(DataSource):  # type: ignore[misc]
        """The base class would store data derived from the documents in the user's cache directory."""

        def cache_get(self, name: str) -> None:
            return None

        def cache_set(self, name: str, data: Any) -> None:
            return None

    props = make_embedding_atlas_props(
        row_id="row_index", x="map_x", y="map_y", text="text", labels=_build_map_labels(documents)
    )
    source = UncachedDataSource("sematopic", documents, {"props": props})
    app = make_server(source, static_path=str(files("embedding_atlas") / "static"), duckdb_uri="server")

    async def restrict_origin(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        # The server runs any SQL that it is sent, so a page of another site may only link to it.
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign and request.url.path != "/":
            return Response(status_code=403)
        response = await call_next(request)
        response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
        return response

    app.middleware("http")(restrict_origin)
    # Refusing other host names prevents DNS rebinding.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    return app


def require_embedding_atlas() -> None:
    """Raise UnavailableError if the `explore` extra is not installed."""
    try:
        import embedding_atlas  # noqa: F401
    except ImportError:
        raise UnavailableError(
            "`sematopic explore` needs Embedding Atlas. Install it with: pip install embedding-atlas"
        ) from None


def open_listener(port: int) -> socket.socket:
    """Return a socket that listens on `port` of the loopback interface."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Pass another --port.") from None


def _build_map_labels(documents: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a label for each topic and, at a deeper zoom level, for each subtopic."""
    labels = []
    for depth, level in enumerate(("topic", "subtopic")):
        for label, members in documents.groupby(level)[["map_x", "map_y"]]:
            x, y = find_label_position(np.asarray(members)).tolist()
            labels.append({"x": x, "y": y, "content": label, "level": depth, "priority": len(members)})
    return labels
