import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from sematopic import SemaTopic
from sematopic.config.model import Settings
from sematopic.config.report import ReportSettings
from sematopic.metrics.topic_similarity import TopicSet, compare_topics
from sematopic.report.html import render_report
from sematopic.schema.edits import Edits
from sematopic.schema.preprocessing import CleaningSummary
from sematopic.utils.vectors import quantize_vectors

MARKUP = '<b>b</b> %{x} $x$ &lt; {{7*7}} </script><img src="x" onerror="window.ran=1"><a href="planted">a</a>'
# Topic id -> (cluster, label, terms). Topic t has the subtopics 2t and 2t + 1. Topic 3 is hidden.
TOPICS = {
    0: (0, "Parking", ["parking", "space", "fee"]),
    1: (0, "Waiting time", ["queue", "delay", "parking"]),
    2: (1, MARKUP, ["invoice", "refund", "charge"]),
    3: (2, "Secret", ["classified", "covert", "sealed"]),
}
SITES = [f"Northern General Hospital, {wing} wing" for wing in ("east", "west", "north")]
# Row -> text. The rows are in topic 0, except that the last two are an outlier and a non-answer.
PLANTED_TEXTS = {
    0: '=HYPERLINK("http://localhost","x"), the parking space',
    4: MARKUP,
    8: "Two batteries died near the CAFÉ, İzmir office.",
    12: "One battery died. 北京高考开始",
    16: "Filler words. " * 200 + "The zeppelin left. " + "More words. " * 200,
    20: "😀 Kind driver, but the queue was awful.",
    24: "An outlier about a battery.",
    28: "idk",
}


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def revised(make_corpus):
    """A fitted model after two updates and some edits, and its table, with markup in every user string."""
    first = make_corpus(("space", "cooking", "football", "finance"))
    second = pd.concat([first, make_corpus(("music",))], ignore_index=True)
    table = pd.concat([second[second.label != "finance"], make_corpus(("medicine",))], ignore_index=True)
    is_space = table.label == "space"
    table.loc[is_space, "id"] = MARKUP + table.id[is_space]
    table.loc[:2, "text"] = ["", "n/a", "7"]
    table[MARKUP] = is_space.map({True: "<b>yes</b>", False: "no"})
    table["remark"] = "Private remark " + table.index.astype(str)

    model = SemaTopic().fit(first.text, ids=first.id, dates=first.date)
    for rows in (second, table):
        model = model.update(rows.text, ids=rows.id, dates=rows.date)
    topics = model.documents_.topic.groupby(table.label).unique()
    hidden = topics["cooking"].tolist()
    model = model.edit(rename={int(topics["space"].max()): MARKUP, hidden[0]: "Secret"}, hide=hidden)
    # The planted topics are all stable, so the threshold is raised until the least stable is fragile.
    threshold = model.topics_.query("not hidden").stability.min() + 1e-9
    settings = Settings.parse({"topics": {"fragile_below": min(threshold, 1)}})
    model = SemaTopic.from_result(replace(model.result_, settings=settings))
    return model, table.assign(text=table.text.mask(is_space, MARKUP + " " + table.text))


def build_group_tables(topic_specs):
    topics = pd.DataFrame(
        [(topic, *spec) for topic, spec in topic_specs.items()],
        columns=["topic", "cluster", "label", "terms"],
    )
    topics = topics.assign(
        description="About " + topics.terms.str[0] + ".",
        weights=[[0.5, 0.3, 0.2]] * len(topics),
        label_source="terms",
        size=0,
        **dict.fromkeys(("c_v", "npmi", "semantic_cv"), 0.93),
        stability=np.where(topics.topic == 1, 0.31, 0.9),
        fragile=topics.topic == 1,
        hidden=topics.topic == 3,
    )
    subtopics = topics.loc[topics.index.repeat(2)].reset_index(drop=True)
    subtopics = subtopics.assign(subtopic=subtopics.index, label="Part " + subtopics.index.astype(str))
    clusters = topics.drop_duplicates("cluster").drop(columns="topic")
    clusters = clusters.assign(label="Area " + clusters.cluster.astype(str), k=np.bincount(topics.cluster))
    return clusters, topics, subtopics


def build_corpus(topics, row_count, word_count):
    random, row_indices = np.random.default_rng(0), np.arange(row_count)
    topic_ids = row_indices % len(topics)
    vocabulary = np.array(["".join(letters) for letters in random.choice(list("bdfgkmptuv"), (3000, 6))])
    noise = vocabulary[random.integers(len(vocabulary), size=(row_count, word_count))].tolist()
    terms = topics.terms.tolist()
    texts = [
        f"The {terms[topic][0]} and {' '.join(words)}" for topic, words in zip(topic_ids, noise, strict=True)
    ]
    table = pd.DataFrame(
        {
            "id": [f"doc-{index}" for index in row_indices],
            "text": [PLANTED_TEXTS.get(index, text) for index, text in enumerate(texts)],
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(182, size=row_count), "D"),
            "site": random.choice(SITES, row_count),
            "rating": random.integers(1, 6, row_count),
            "amount": 70_000 + 7 * row_indices,
            "title": [f"Heading {index}" for index in row_indices],
            "remark": [f"@private remark {index}" for index in row_indices],
        }
    )
    table.loc[32:35, "date"] = pd.NaT
    table.loc[36, "date"] = pd.Timestamp("2024-08-15")
    documents = table[["id", "date"]].assign(
        cluster=topics.cluster.to_numpy()[topic_ids],
        topic=topic_ids,
        subtopic=2 * topic_ids + (row_indices // len(topics) % 3 == 0),
        outlier=row_indices == 24,
        typicality=np.linspace(1, 0, row_count),
    )
    documents.loc[28, ["cluster", "topic", "subtopic"]] = -1
    return table, documents


@pytest.fixture(scope="session")
def make_synthetic():
    """Return a factory of planted tables with the attributes of a fitted model, which needs no fit."""

    def make(row_count=600, word_count=6, topic_count=4):
        extra_topics = {
            topic: (topic - 1, f"Topic {topic}", [f"t{topic}{suffix}" for suffix in "abc"])
            for topic in range(4, topic_count)
        }
        clusters, topics, subtopics = build_group_tables(TOPICS | extra_topics)
        table, documents = build_corpus(topics, row_count, word_count)
        random = np.random.default_rng(1)
        centroids = np.linalg.qr(random.normal(size=(max(topic_count, 16), 16)))[0][:topic_count]
        centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
        embeddings = centroids[documents.topic] + random.normal(0, 0.05, (row_count, 16))
        vocabulary = sorted(set(topics.terms.sum()))
        topic_set = TopicSet(
            topics.topic.to_numpy(),
            topics.cluster.to_numpy(),
            topics.terms.tolist(),
            vocabulary,
            np.array([np.isin(vocabulary, terms) / 3 for terms in topics.terms]),
        )
        # In revision 2, topic 999 was merged into topic 0.
        changes = pd.DataFrame(
            [(0, "merged", [999], "Parking", 100, 150), (999, "merged", [0], "Car park", 50, 0)]
            + [(topic, "stable", [], TOPICS[topic][1], 150, 150) for topic in (1, 2, 3)],
            columns=["topic", "event", "related", "label", "size_before", "size"],
        ).assign(size_significant=False, size_change=0, terms_gained=[[]] * 5, terms_lost=[[]] * 5)
        first_revision = changes.assign(revision=1, event="new", size=changes.size_before)
        trials = pd.DataFrame(
            {
                "cluster": [0, 0, 1, 1],
                "k": [1, 2, 1, 2],
                "c_v": [0.6, 0.93, 0.5, 0.74],
                "objective": [0, 1, 0, 1],
            }
        ).assign(
            alpha=0.1,
            beta=0.1,
            selected=[False, True] * 2,
            carried=[False, False, True, True],
            revision=[2, 2, 1, 1],
        )
        alert = {"alert_id": "a1", "kind": "emerging", "label": "Flat batteries", "topic": 0, "subtopic": -1}
        alert |= {"terms": ["battery"], "observed": 3, "expected": 0.2, "p_value": 1e-7, "status": "new"}
        alert |= {
            "document_ids": ["doc-8", "doc-12", "doc-24"],
            "column": "remark",
            "value": "a private cell",
        }
        alert |= {"start": pd.Timestamp("2024-06-01"), "end": pd.Timestamp("2024-06-30"), "message": "Three."}
        corpus = SimpleNamespace(
            digests=np.char.mod(b"%016d", np.arange(row_count)),
            inverse_indices=np.arange(row_count),
            quantized_embeddings=quantize_vectors(embeddings),
        )
        cleaning = CleaningSummary({"quoted replies": 12}, 0.04, 0, row_count, row_count)
        model = SimpleNamespace(
            clusters_=clusters,
            topics_=topics,
            subtopics_=subtopics,
            documents_=documents,
            changes_=changes,
            subtopic_changes_=changes[:0].rename(columns={"topic": "subtopic"}),
            history_=pd.concat([first_revision, changes.assign(revision=2)], ignore_index=True),
            flows_=pd.DataFrame({"revision": 2, "source": [0, 999], "target": 0, "documents": [100, 50]}),
            trials_=trials.assign(reason=np.where(trials.selected, "It has the highest objective.", "")),
            subtopic_trials_=trials[:2].assign(topic=0, reason="Two parts separate best."),
            alerts_=pd.DataFrame([alert]),
            categories_=pd.DataFrame({"category": ["Parking", "Wifi"], "topic": [0, -1], "size": [148, 0]}),
            suspect_categories_=pd.DataFrame(
                {"id": ["doc-1"], "category": "Parking", "suggested_category": "Wifi"}
            ),
            metrics_={"c_v_by_size": 0.93, "stability": 0.7},
            settings_=Settings(),
            notes_=("The seed Wifi has no documents.",),
            texts_=None,
            topic_vectors_=centroids,
            stability_=compare_topics(topic_set, topic_set),
            result_=SimpleNamespace(
                revision=2,
                encoder=None,
                edits=Edits(merge=[[2, 998]]),
                corpus=corpus,
                cleaning_summary=cleaning,
            ),
        )
        mentions = pd.DataFrame(
            [
                ("doc-20", 0, 0, 2, 13, 0.9, 0.8),
                ("doc-20", 1, 2, 19, 39, 0.9, -0.9),
                ("doc-1", 1, 2, 0, 9, 0.9, -0.5),
            ],
            columns=["id", "topic", "subtopic", "start", "end", "probability", "sentiment"],
        ).assign(label=["Parking", "Waiting", "Waiting"])
        counted = table.assign(topic=documents.topic, subtopic=documents.subtopic)
        counted = counted[(documents.topic >= 0) & (documents.topic != 3) & ~documents.outlier]
        return SimpleNamespace(model=model, table=table, mentions=mentions, counted=counted)

    return make


@pytest.fixture(scope="session")
def synthetic(make_synthetic):
    return make_synthetic()


@pytest.fixture(scope="session")
def write_report(tmp_path_factory):
    def write(model, table, texts=True, map_size=300, **options):
        path = tmp_path_factory.mktemp("report") / "report.html"
        page = render_report(model, table, ReportSettings(texts=texts, map_size=map_size), **options)
        path.write_text(page, encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def synthetic_report(synthetic, write_report):
    return write_report(synthetic.model, synthetic.table, mentions=synthetic.mentions)


# Playwright's synchronous API runs an event loop, which must not outlive this directory's tests.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executables = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    executable = os.environ.get("CHROMIUM") or next(executables, None)
    if not executable:
        pytest.skip("No Chromium on PATH or in $CHROMIUM")
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture(scope="module")
def browser_context(browser):
    return browser.new_context(viewport={"width": 1200, "height": 800})


@pytest.fixture
def open_report(browser_context, synthetic_report):
    """Return a function that opens a report. Each page must log no error, fetch nothing and run no markup."""
    pages, problems = [], []

    def open_page(fragment="", path=synthetic_report, context=browser_context):
        page = context.new_page()
        pages.append(page)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        page.goto(f"{path.as_uri()}#{fragment}")
        page.wait_for_selector("body[data-ready]", state="attached")
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("window.ran") is None
        assert page.locator("img, a[href=planted], svg a").count() == 0
        page.close()
    assert problems == []
