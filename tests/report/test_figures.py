import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from sematopic import SemaTopic
from sematopic.errors import InputError
from sematopic.report.figures.registry import FIGURES, build_figure
from sematopic.report.figures.style import PointLabel, build_plane_layout, get_topic_color, truncate_text
from sematopic.report.figures.terms import compute_graph_measures
from sematopic.report.figures.trials import plot_trials
from sematopic.results.view import ResultView


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_is_valid_plotly_with_markup_as_text(revised, markup, name):
    model, table = revised
    topic, cluster = model.topics_.set_index("label").loc[markup, ["topic", "cluster"]]
    options = {"terms": {"topic": topic}, "term_shift": {"topic": topic}, "column": {"column": markup}}
    options["coherence"] = {"cluster": cluster}

    serialized = str(model.plot(name, table=table, **options.get(name, {})).to_dict())

    assert "&#60;b&#62;b" in serialized or name == "term_shift"
    assert not any(fragment in serialized for fragment in ("<img", "<b>b</b>", "<b>yes", "$x", "Secret"))


def test_period_counts_add_up_to_the_last_day(fitted, corpus):
    bars = fitted.plot("periods", period="month").data

    assert bars[0].x[-1] == "2024-12"
    assert (
        np.sum([bar.y for bar in bars], axis=0).tolist()
        == corpus.groupby(corpus.date.dt.month).size().tolist()
    )


def test_column_heat_map_separates_planted_subjects(fitted, corpus):
    [cells] = fitted.plot("column", table=corpus, column="label").data

    assert np.sum(cells.customdata, axis=0).tolist() == [60] * 4
    assert np.count_nonzero(cells.customdata, axis=1).tolist() == [1] * len(fitted.topics_)


@pytest.mark.parametrize("projection", ["umap", "tsne"])
def test_map_sample_is_proportional_and_separates_clusters(fitted, projection):
    traces = fitted.plot("map", projection=projection, map_size=100).data

    topics = fitted.topics_.set_index("topic").loc[[trace.meta["topic"] for trace in traces]]
    counts = [len(trace.x) for trace in traces]
    assert counts == pytest.approx(topics["size"].to_numpy() * 100 / 240, abs=1)
    points = np.vstack([np.column_stack([trace.x, trace.y]) for trace in traces])
    assert silhouette_score(points, np.repeat(topics.cluster, counts)) > 0.5
    assert all(trace.marker.color == get_topic_color(trace.meta["topic"]) for trace in traces)


@pytest.mark.parametrize(("k_min", "panels"), [(1, ["k"]), (2, ["k", "alpha", "beta"])])
def test_selected_trial_is_marked_for_each_varied_parameter(k_min, panels, corpus, fitted):
    model = SemaTopic(settings={"search.k_min": k_min}).fit(corpus.text, embeddings=fitted.embeddings_)
    [selected] = model.trials_.query("cluster == 1 and selected").itertuples()

    stars = [trace for trace in model.plot("coherence", cluster=1).data if trace.name == "Selected"]

    assert [star.x for star in stars] == [(getattr(selected, name),) for name in panels] * 2
    assert stars[0].y[0] == pytest.approx(selected.c_v, abs=1e-3)


def test_lineage_annotates_new_and_removed_topics(revised):
    annotations = revised[0].plot("lineage").layout.annotations

    assert {(int(annotation.x), annotation.text) for annotation in annotations} >= {
        (2, "new"),
        (3, "gone"),
        (3, "new"),
    }


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pie", {}, "Choose from map"),
        ("terms", {}, "Its options are: topic"),
        ("terms", {"topic": 99}, "no topic 99"),
        ("coherence", {"cluster": 99}, "no cluster 99"),
        ("column", {"column": "site"}, "table="),
        ("periods", {"period": "aeon"}, "Choose from day"),
        ("jaccard", {"comparison": "other"}, "Choose from One resample"),
    ],
)
def test_invalid_options_list_the_valid_choices(fitted, name, options, message):
    with pytest.raises(InputError, match=message):
        fitted.plot(name, **options)


def test_column_figure_keeps_names_and_shares_exact(synthetic):
    figure = build_figure(synthetic.model, "column", table=synthetic.table, column="site")

    counts = np.array(figure.data[0].customdata)
    assert np.array(figure.data[0].z).tolist() == (counts / counts.sum(axis=0)).tolist()
    assert {name.split("<br>")[1].split()[0] for name in figure.layout.xaxis.ticktext} == {
        "east",
        "west",
        "north",
    }
    with pytest.raises(InputError, match="free text"):
        build_figure(synthetic.model, "column", table=synthetic.table, column="remark", texts=False)


def test_a_period_of_one_document_does_not_set_the_color_scale(synthetic):
    figure = build_figure(synthetic.model, "trends", period="month")

    assert figure.data[0].zmax < 0.5 < np.max(figure.data[0].z)
    assert "3 documents without a date" in figure.layout.title.subtitle.text


def test_trials_caption_separates_earlier_scores_from_current_ones(synthetic):
    current, carried = (plot_trials(ResultView(synthetic.model), cluster).caption for cluster in (0, 1))

    assert "It has the highest objective." in current
    assert "It has the highest objective." not in carried
    assert "merge or split set the number of topics" in carried
    assert "merge or split" not in current
    assert "ran in revision 1" in carried
    assert "now has 1 topic and c_v = 0.93" in carried


def test_graph_measures_agree_with_networkx():
    terms = [["a", "b", "c"], ["a", "c", "d"], ["c", "e", "f"]]
    graph = nx.Graph((topic, term) for topic, topic_terms in enumerate(terms) for term in topic_terms)
    modularity = nx.community.modularity(graph, [{0, 1, *"abcd"}, {2, *"ef"}])

    assert compute_graph_measures(terms, [7, 7, 9]) == pytest.approx(
        (modularity, nx.bipartite.density(graph, range(3)))
    )


def test_a_label_that_overlaps_an_earlier_one_is_hidden():
    positions = np.array([[0, 0], [0.1, 0], [10, 10]])
    labels = list(map(PointLabel, ["First", "Overlapping", "Distant"], positions, strict=True))

    annotations = build_plane_layout(positions, labels, 600)["annotations"]

    assert [annotation["visible"] for annotation in annotations] == [True, False, True]


def test_wide_characters_take_two_columns():
    assert truncate_text("高考志愿填报指南", 8) == "高考志…"
