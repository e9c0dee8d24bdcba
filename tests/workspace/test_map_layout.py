"""The map's coordinates from one revision to the next."""

import numpy as np
import pandas as pd

from sematopic import SemaTopic
from sematopic.results.document_map import MAP_RADIUS, MapLayout, compute_map_coordinates
from sematopic.results.view import ResultView


def read_map(cli, number):
    """Return the coordinates and the topic of each counted document of a revision, by id."""
    directory = cli.root / "data" / "revisions" / str(number)
    view = ResultView(SemaTopic.load(directory / "model"))
    layout = MapLayout.from_table(pd.read_parquet(directory / "map.parquet"))
    points = compute_map_coordinates(view, view.row_indices, "umap", 5000, layout)
    return pd.DataFrame(points, view.documents.id, ["x", "y"]).assign(topic=view.documents.topic.to_numpy())


def test_small_batch_moves_no_document_and_lands_on_its_topics(appended_cli, batch):
    before, after = read_map(appended_cli, 1), read_map(appended_cli, 2)
    shared_ids = before.index.intersection(after.index)
    added = after[after.index.isin(batch.id)]

    assert len(shared_ids) > 0.9 * len(before)
    assert after.loc[shared_ids, ["x", "y"]].equals(before.loc[shared_ids, ["x", "y"]])
    assert len(added) > 0.5 * len(batch)
    for row in added.itertuples():
        assert before.topic[np.hypot(before.x - row.x, before.y - row.y).idxmin()] == row.topic
    assert not (appended_cli.root / "out" / "map.parquet").exists()


def test_new_topic_gets_its_own_region(cli, make_corpus):
    cli.write_corpus(make_corpus(["medicine"], size=20), "batch.csv")
    cli.run("run", "batch.csv", "--append")

    points = read_map(cli, 2)
    centers = points.groupby("topic").mean()
    new_topic = points.topic[points.index.str.startswith("medicine")].mode().item()
    distances = np.linalg.norm(centers.drop(new_topic) - centers.loc[new_topic], axis=1)
    assert distances.min() > 0.1 * MAP_RADIUS
