"""The report's settings. They change what is shown, never a result."""

from typing import Literal

from pydantic import Field

from sematopic.config.base import SettingsSection


class ReportSettings(SettingsSection):
    """What `report.html` holds."""

    texts: bool = True
    """Include the documents. False omits their text, their ids and columns that could be free text."""
    projection: Literal["umap", "tsne"] = "umap"
    """The projection of the document map."""
    map_size: int = Field(default=5000, ge=10, le=20_000)
    """The maximum number of documents that are projected and drawn, sampled from each topic."""
