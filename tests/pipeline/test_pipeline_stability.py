import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import yaml

from sematopic import SemaTopic, SemaTopicError
from sematopic.config.stability import StabilitySettings, Variant
from sematopic.evolution.perturbation import Perturber
from sematopic.evolution.robustness import analyse_stability
from sematopic.metrics.topic_similarity import compare_topics
from sematopic.training import executor

TEXTS = [f"Document number {number} says something." for number in range(200)]
SMALL_SETTINGS = {"kinds": ["removal", "both"], "rates": [0.05], "seeds": [1]}


def draw_variant(kind, texts=TEXTS, additions=None, rate=0.05, seed=1):
    return Perturber(texts, additions, StabilitySettings()).draw_perturbation(
        Variant(kind=kind, rate=rate, seed=seed)
    )


@pytest.mark.parametrize(
    ("kind", "base", "removed", "added"),
    [("removal", 200, 10, 0), ("addition", 180, 0, 10), ("both", 180, 10, 10)],
)
def test_each_kind_changes_its_share(kind, base, removed, added):
    perturbation = draw_variant(kind)

    assert (len(perturbation.base), len(perturbation.removed), len(perturbation.added)) == (
        base,
        removed,
        added,
    )
    assert set(perturbation.removed) <= set(perturbation.base)
    assert not set(perturbation.added) & set(perturbation.base)
    assert len(perturbation.rows) == base - removed + added


def test_seeds_draw_other_documents_from_one_held_out_share():
    first, second = draw_variant("both"), draw_variant("both", seed=2)

    assert first.base.tolist() == second.base.tolist()
    assert set(first.removed) != set(second.removed)
    assert set(first.added) != set(second.added)


def test_duplicates_are_removed_together_in_any_order_and_blanks_stay():
    texts = ["", *TEXTS[::-1], *TEXTS]
    perturbation = draw_variant("removal", texts)

    assert sorted(texts[row] for row in perturbation.removed) == sorted(
        2 * [TEXTS[index] for index in draw_variant("removal").removed]
    )
    assert 0 in perturbation.rows


def test_additions_are_texts_that_the_corpus_lacks():
    perturbation = draw_variant("addition", additions=[TEXTS[0], "", "A new document."])

    assert (len(perturbation.base), perturbation.added.tolist()) == (200, [202])
    with pytest.raises(SemaTopicError, match="None of the 2 additions"):
        draw_variant("addition", additions=TEXTS[:2])
    with pytest.raises(SemaTopicError, match="is held out"):
        draw_variant("addition", rate=0.2)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tiny_corpus_keeps_a_document(count):
    assert (
        len(np.setdiff1d((perturbation := draw_variant("both", TEXTS[:count])).base, perturbation.removed))
        == 1
    )


@pytest.fixture(scope="module")
def analysis(fitted):
    return analyse_stability(fitted, **SMALL_SETTINGS)


def test_planted_topics_recur_under_both_readings(analysis, fitted):
    variants = analysis.variants

    assert variants[["variant", "reading", "removed", "added"]].to_numpy().tolist() == [
        ["removal-0.05-1", "reextract", 12, 0],
        ["removal-0.05-1", "refit", 12, 0],
        ["both-0.05-1", "reextract", 12, 12],
        ["both-0.05-1", "refit", 12, 12],
        ["seed-1", "refit", 0, 0],
    ]
    assert (variants.match_ratio == 1).all()
    assert variants.cosine[:4].between(0.9, 0.99999).all()
    assert set(analysis.topics.topic) == set(fitted.topics_.topic)
    assert len(analysis.clusters) == 5 * len(fitted.clusters_)
    assert len(analysis.terms) == 10 * len(analysis.topics)
    assert analysis.metrics["refit_cosine"] == pytest.approx(variants.cosine[[1, 3]].mean())
    assert analysis.metrics["seed_rbo"] == variants.rbo[4]
    best = analysis.pairs.groupby(["variant", "reading", "topic"], sort=False).cosine.max()
    assert best.tolist() == analysis.topics.cosine.tolist()


def test_readings_equal_reextract_and_a_fresh_update(analysis, fitted, corpus):
    texts = corpus.text[draw_variant("removal", corpus.text.tolist()).rows]
    refitted_models = {"reextract": fitted.reextract(texts), "refit": fitted.update(texts, fresh=True)}

    for reading, model in refitted_models.items():
        expected = compare_topics(fitted.topic_set_, model.topic_set_)
        assert np.array_equal(analysis.comparisons[f"removal-0.05-1 ({reading})"].cosine, expected.cosine)


def test_only_additions_are_embedded_and_once(fitted, make_corpus, monkeypatch):
    embedded_texts, embed = [], executor.embed_texts
    monkeypatch.setattr(
        executor, "embed_texts", lambda encoder, texts: embedded_texts.extend(texts) or embed(encoder, texts)
    )
    monkeypatch.setattr("sematopic.topics.scoring.TermEmbedder", lambda *_: pytest.fail("Embedded a term."))
    additions = make_corpus(size=2, seed=3).text

    analyse_stability(fitted, additions=additions, kinds=["addition", "both"], rates=[0.05], seeds=[1])

    assert len(embedded_texts) == len(set(embedded_texts)) == 8


def test_own_vectors_and_a_loaded_model(fitted, corpus, tmp_path):
    SemaTopic().fit(corpus.text, embeddings=fitted.embeddings_).save(tmp_path)
    model, options = (
        SemaTopic.load(tmp_path),
        {"kinds": ["addition"], "seeds": [1], "readings": ["reextract"]},
    )

    assert analyse_stability(model, corpus.text, **options).variants.match_ratio.tolist() == [1]
    for texts, additions, message in (
        (None, None, "holds no text"),
        (corpus.text[1:], None, "239 texts are not the 240"),
        (corpus.text, ["A new document."], "addition_embeddings"),
    ):
        with pytest.raises(SemaTopicError, match=message):
            analyse_stability(model, texts, additions=additions, **options)


@pytest.mark.slow
def test_the_command_gives_the_librarys_tables_versioned_and_tracked(first_workspace, analysis, tmp_path):
    workspace = first_workspace.copy_to(tmp_path)
    options = [
        part
        for key, value in SMALL_SETTINGS.items()
        for part in ("--set", f"stability.{key}={json.dumps(value)}")
    ]

    result = workspace.run_cli("stability", *options)

    for name in ("variants", "clusters", "topics", "subtopics", "terms", "pairs"):
        pd.testing.assert_frame_equal(workspace.read_table(name, "out/stability"), getattr(analysis, name))
    assert "both-0.05-1" in result.stdout
    assert "both-0.05-1 (refit)" in (workspace.root / "out" / "stability" / "report.html").read_text()
    assert workspace.read_history() == first_workspace.read_history()
    assert "both-0.05-1 (refit): find clusters" in workspace.get_last_task_states()
    assert not [name for name in workspace.get_last_task_states() if "embed" in name]

    [revision_run], [analysis_run] = (
        workspace.search_runs(f"tags.kind = '{kind}'") for kind in ("revision", "stability")
    )
    children = {
        run.info.run_name: run
        for run in workspace.search_runs(f"tags.mlflow.parentRunId = '{analysis_run.info.run_id}'")
    }
    assert analysis_run.data.tags["mlflow.parentRunId"] == revision_run.info.run_id
    assert set(children) == set(analysis.variants.variant)
    assert children["both-0.05-1"].data.metrics["refit_cosine"] == analysis.variants.cosine[3]

    md5 = children["both-0.05-1"].data.params["dvc_md5"]
    variant = pd.read_parquet(workspace.root / ".dvc" / "cache" / "files" / "md5" / md5[:2] / md5[2:])
    assert variant.change.value_counts().to_dict() == {"held out": 12, "removed": 12, "added": 12}
    assert (
        yaml.safe_load((workspace.root / "data" / "stability" / "1.dvc").read_text())["outs"][0]["nfiles"]
        == 10
    )
    workspace.run_cli("perturb", "both", 0.05, 1)
    assert hashlib.md5((workspace.root / "out/variants/both-0.05-1.parquet").read_bytes()).hexdigest() == md5


@pytest.mark.slow
def test_additions_come_from_a_file_and_gc_deletes_old_analyses(
    second_workspace, corpus, make_corpus, tmp_path
):
    workspace, additions = second_workspace.copy_to(tmp_path), make_corpus(size=5, seed=3)
    workspace.write_corpus(additions, "more.csv")
    options = ["stability.additions=more.csv", "stability.kinds=[addition]", "stability.seeds=[1]"]
    workspace.run_cli("init", *(part for assignment in options for part in ("--set", assignment)))

    workspace.run_cli("stability", "--revision", 1)

    added = workspace.read_table("addition-0.035-1", "out/stability/variants")
    assert len(added) == 8
    assert set(added.text) < set(additions.text)
    assert "${stability.additions}" in (workspace.root / "dvc.yaml").read_text()
    workspace.run_cli("gc", "--yes")
    assert not list(workspace.root.glob("data/stability/1*"))
    assert workspace.find_files_containing(corpus.text[0]) == []
