"""The estimator's methods for search, figures, the report and export."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sematopic.errors import SettingsError
from sematopic.estimator.prediction import PredictionMethods
from sematopic.metrics.topic_similarity import Comparison
from sematopic.results.category_tables import build_review_table
from sematopic.schema.documents import validate_texts
from sematopic.utils.atomic_write import write_atomically

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from sematopic.results.semantic_search import SearchResults


class ExplorationMethods(PredictionMethods):
    """Methods that present a fitted model. Each imports its dependencies on first use."""

    def search(self, query: str, n: int = 10, texts: Sequence[str] | None = None) -> SearchResults:
        """Return the topics and documents that are most similar to a query.

        Parameters
        ----------
        query : str
            A few words or a sentence.
        n : int, default=10
            The number of topics, and of documents.
        texts : sequence of str of shape (n_inputs,), optional
            The fitted texts, for a loaded model.

        Returns
        -------
        SearchResults
            The tables `topics` and `documents`, sorted by cosine similarity.

        Examples
        --------
        >>> model.search("late delivery", n=3).documents
        """
        from sematopic.results.semantic_search import search_by_embedding

        return search_by_embedding(self, self.embed, query, n, texts)

    def review(self, n: int = 20, texts: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the documents whose correction would fix the most errors.

        Parameters
        ----------
        n : int, default=20
            The number of documents.
        texts : sequence of str of shape (n_inputs,), optional
            The fitted texts, for a loaded model.

        Returns
        -------
        DataFrame
            The columns `id`, `topic`, `label`, `probability`, `expected_gain`, and `text` if it is known.

        Examples
        --------
        >>> model.review(10)
        """
        table = build_review_table(self._result, n)
        fitted_texts = self.texts_ if texts is None else validate_texts(texts)
        return (
            table if fitted_texts is None else table.assign(text=[fitted_texts[row] for row in table.index])
        )

    def compute_trends(self, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return whether each topic's share is rising, falling or stable. The fit needs dates.

        Parameters
        ----------
        table : DataFrame, optional
            An `id` column and the corpus's other columns. A trend that a change in the mix of one column's
            values explains is called stable.

        Returns
        -------
        DataFrame
            One row per topic, with `direction`, `share_before`, `share_after`, `p_value` and `adjusted_for`.

        Examples
        --------
        >>> model.compute_trends(tickets[["id", "site"]])
        """
        from sematopic.monitoring.trends import compute_trends

        return compute_trends(self.documents_.reset_index(drop=True), table)

    def compute_segment_effects(self, table: pd.DataFrame, column: str) -> pd.DataFrame:
        """Return each topic's share within each value of a column, with confidence intervals.

        Parameters
        ----------
        table : DataFrame
            An `id` column and the corpus's other columns.
        column : str
            A column of `table`, such as product, site or rating.

        Returns
        -------
        DataFrame
            One row per topic and value, with `share`, `lower`, `upper`, `lift` and `p_value`.

        Examples
        --------
        >>> model.compute_segment_effects(tickets, "product")
        """
        from sematopic.monitoring.segment_effects import compute_segment_effects

        return compute_segment_effects(self.documents_.reset_index(drop=True), table, column)

    def to_gensim(self, cluster: int) -> Any:
        """Return one cluster's LDA as a gensim model, which pyLDAvis accepts. It needs the `gensim` extra.

        Parameters
        ----------
        cluster : int
            A cluster's id.

        Returns
        -------
        gensim.models.LdaModel
            Its `id2word` is a `Dictionary` of the cluster's terms.

        Examples
        --------
        >>> lda = model.to_gensim(0)
        >>> bags = [lda.id2word.doc2bow(terms) for terms in model.tokenize(texts)]
        """
        from sematopic.topics.gensim_engine import build_gensim_model

        corpus, cluster_ids = self._result.corpus, self._result.id_map.clusters.tolist()
        if cluster not in cluster_ids:
            raise SettingsError(f"There is no cluster {cluster}. Use an id from the table of clusters.")
        index = cluster_ids.index(cluster)
        topic_sizes = corpus.sizes[corpus.hierarchy.topic_clusters[:-1] == index]
        return build_gensim_model(corpus.hierarchy.clusters[index].model, topic_sizes)

    def plot(self, name: str, **options: Any) -> Figure:
        """Return one of the report's figures.

        Parameters
        ----------
        name : str
            The figure's name, as listed in the manual's page on the report.
        **options
            The figure's options, such as `topic`, `table` or `dark`.

        Returns
        -------
        plotly.graph_objects.Figure

        Examples
        --------
        >>> model.plot("map").show()
        """
        from sematopic.report.figures.registry import build_figure

        return build_figure(self, name, **options)

    def report(
        self,
        path: str | PathLike[str],
        table: pd.DataFrame | None = None,
        comparisons: Mapping[str, Comparison] = {},
        **settings: Any,
    ) -> None:
        """Write the report as one HTML file.

        Parameters
        ----------
        path : path-like
            The file to write.
        table : DataFrame of shape (n_inputs, n_columns), optional
            The corpus's other columns, one row per input.
        comparisons : mapping of str to Comparison, optional
            The `comparisons` of a stability analysis.
        **settings
            Settings of the `report` section. `texts=False` leaves out all text.

        Examples
        --------
        >>> model.report("report.html", table=tickets)
        """
        from sematopic.config.report import ReportSettings
        from sematopic.report.html import render_report

        page = render_report(
            self,
            table,
            ReportSettings.parse(settings),
            comparisons=comparisons,
            mentions=self._find_fitted_mentions(table),
        )
        with write_atomically(Path(path)) as file:
            file.write(page.encode())

    def export(
        self, path: str | PathLike[str], table: pd.DataFrame | None = None, fragile: bool = True
    ) -> list[Path]:
        """Write the tables as CSV, Excel, JSON or Parquet.

        Parameters
        ----------
        path : path-like
            The file to write. Its suffix selects the format.
        table : DataFrame of shape (n_inputs, n_columns), optional
            The corpus's other columns, one row per input.
        fragile : bool, default=True
            Whether to include fragile topics.

        Returns
        -------
        list of Path
            The files that were written.

        Examples
        --------
        >>> model.export("topics.xlsx", table=tickets)
        """
        from sematopic.results.export import build_export_tables
        from sematopic.results.writers import write_tables

        return write_tables(
            build_export_tables(self, table, fragile, mentions=self._find_fitted_mentions(table)), Path(path)
        )

    def _find_fitted_mentions(self, table: pd.DataFrame | None) -> pd.DataFrame | None:
        """Return the mentions in the fitted texts, if `mentions.enabled` is set and the texts are known."""
        from sematopic.results.view import ResultView

        texts = ResultView(self, table).texts if self.settings_.mentions.enabled else None
        return None if texts is None else self.find_mentions(texts, self._result.corpus.ids)
