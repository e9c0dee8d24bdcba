"""Labels and descriptions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sematopic.config.embedding import EmbeddingSettings
from sematopic.config.labels import LabelSettings
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.selection import choose_encoder
from sematopic.errors import UnavailableError
from sematopic.labeling import llm
from sematopic.labeling.candidates import Candidate
from sematopic.labeling.groups import Group, Level
from sematopic.labeling.hierarchy_labels import LabelContext, label_hierarchy
from sematopic.labeling.scoring import rank_candidates
from sematopic.preprocessing.stop_words import load_stop_words
from sematopic.utils.vectors import compute_centroids, quantize_vectors

NO_LANGUAGE_MODEL = LabelSettings()


def label_topics(
    topics,
    encoder=None,
    language="en",
    reserved=(),
    clusters=None,
    settings=NO_LANGUAGE_MODEL,
    allows_judgements=True,
):
    """Label topics given as (terms, examples). Each is its own cluster, unless `clusters` is given."""
    terms = [tuple(own.split(", ") if isinstance(own, str) else own) for own, _ in topics]
    texts = np.array([text for _, examples in topics for text in examples], object)
    topic_labels = np.repeat(np.arange(len(topics)), [len(examples) for _, examples in topics])
    embeddings = quantize_vectors(embed_texts(encoder, list(texts)) if encoder else np.ones((len(texts), 3)))
    clusters = np.array(clusters or range(len(topics)))

    def build_level(labels, group_terms, parents):
        groups = [
            Group(own, tuple(texts[labels == index]), embeddings[labels == index], int(parent))
            for index, (own, parent) in enumerate(zip(group_terms, parents, strict=True))
        ]
        return Level(tuple(groups), compute_centroids(embeddings, labels, len(groups)))

    cluster_terms = [
        sum((terms[index][:2] for index in np.flatnonzero(clusters == cluster)), ())
        for cluster in np.unique(clusters)
    ]
    levels = {
        "cluster": build_level(clusters[topic_labels], cluster_terms, [-1] * len(cluster_terms)),
        "topic": build_level(topic_labels, terms, clusters),
        "subtopic": build_level(topic_labels, terms, range(len(topics))),
    }
    context = LabelContext(language, load_stop_words(language), tuple(reserved), encoder, allows_judgements)
    return label_hierarchy(levels, context, settings)


def get_label(terms, examples=(), **options):
    return label_topics([(terms, examples)], **options).labels["topic"][0]


@pytest.fixture(scope="module")
def encoder():
    return choose_encoder(EmbeddingSettings(), ["en"])


DECLINED = [
    "My card payment was declined.",
    "Why has the card payment been declined?",
    "A card payment got declined at the shop",
    "Help, my card payment is declined and I am stuck",
]
RUGBY = [
    "England coach Andy Robinson picked a young side for the rugby.",
    "The rugby was poor, said England coach Andy Robinson.",
    "England coach Andy Robinson praised the scrum after the rugby.",
    *(f"{team} scored three tries in the rugby at the weekend." for team in ("Wales", "France", "Italy")),
    *(f"A late penalty from a scrum won the rugby for {team}." for team in ("Ireland", "Fiji", "Samoa")),
    *(f"The prop from {team} is back in rugby after an injury." for team in ("Bath", "Leeds", "Sale")),
]
TENNIS = [
    f"{name} won the tennis in straight sets with a strong serve." for name in ("Ana", "Bo", "Cy", "Di")
]


@pytest.mark.parametrize(
    ("terms", "examples", "language", "expected"),
    [
        ("payment, declined, card", DECLINED, "en", "Card payment declined"),
        (
            "activate, card",
            [f"{who} want to activate my card." for who in ("I", "We", "They")],
            "en",
            "Activate card",
        ),
        (
            "志愿, 高考, 填报",
            ["今年高考志愿怎么填", "专家谈高考志愿的误区", "北京高考志愿今起填报"],
            "zh",
            "高考志愿",
        ),
        ("results", ["The RESULTS ARE IN.", "HERE ARE THE RESULTS."], "en", "Results"),
        (
            "care received",
            [f"I liked the care receIved on day {day}." for day in range(4)],
            "en",
            "Care received",
        ),
        ("rocket", (), "en", "Rocket"),
        ("iphone", ["I really like my shiny iPhone.", "An iPhone broke down."], "en", "iPhone"),
    ],
)
def test_a_label_is_a_phrase_of_the_documents(terms, examples, language, expected):
    assert get_label(terms, examples, language=language) == expected


def test_a_label_names_the_subject_and_not_its_best_known_member(encoder):
    topics = [("andy robinson, england, coach, rugby, scrum", RUGBY), ("tennis, sets, serve", TENNIS)]

    result = label_topics(topics, encoder, clusters=[0, 0])

    assert result.labels["topic"][0] == "Rugby"
    assert result.labels["subtopic"] == result.labels["topic"]
    assert result.labels["cluster"][0] not in result.labels["topic"]
    assert all(f"“{label}”" in result.descriptions["cluster"][0] for label in result.labels["topic"])
    assert "“rugby”" in result.descriptions["topic"][0]


def test_a_phrase_from_one_document_is_not_used_however_often_it_repeats():
    private = "Ask nurse Zelda Quill. " * 20
    public = ["The nurse was kind.", "A kind nurse.", "One nurse came."]

    result = label_topics([("nurse, kind", [private, *public])])

    assert "zelda" not in str([result.labels, result.descriptions]).lower()


def test_a_reserved_label_is_not_repeated_in_another_word_order():
    assert get_label("payment, declined, card", DECLINED, reserved=["declined card payments"]) not in (
        "Card payment declined",
        "",
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.text("abé高考<$ .-", min_size=1, max_size=6).map(str.strip).filter(bool), max_size=5),
    st.lists(st.text("abé高考<$ .-\n", max_size=40), max_size=5),
)
def test_equal_groups_get_distinct_labels(terms, examples):
    labels = label_topics([(terms, examples)] * 12, reserved=["Topic"]).labels["topic"]

    assert len({label.casefold() for label in [*labels, "Topic"] if label.strip()}) == 13


SPACE = ("rocket, orbit, launch, satellite", ["A private note on rockets."])
FOOD = ("recipe, oven, butter, garlic", [])


def build_completion(content):
    return 200, {"choices": [{"message": {"role": "assistant", "content": content}}]}


@pytest.fixture(autouse=True)
def empty_label_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(llm, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")


@pytest.fixture
def server():
    """A loopback endpoint that sends its `responses` in order, and records the `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], body))
            status, response = server.responses.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.settings = LabelSettings(model="writer", endpoint=f"http://127.0.0.1:{server.server_port}/v1/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_an_endpoint_is_asked_once_per_label(server):
    server.responses = [
        (429, {}),
        build_completion('<think>Hm.</think>\nTitle: "Space flight."'),
        build_completion([{"type": "text", "text": "**Baking**"}]),
    ]

    first, second = (label_topics([SPACE, FOOD], settings=server.settings).labels["topic"] for _ in range(2))

    assert first == second == ("Space flight", "Baking")
    assert len(server.requests) == 3
    path, key, body = server.requests[0]
    assert (path, key, body["model"]) == ("/v1/chat/completions", "Bearer sk-test", "writer")


def test_a_parent_is_labelled_after_its_children_with_the_context(server):
    server.responses = [build_completion(label) for label in ("Space flight", "Baking", "Hobbies")]
    settings = server.settings.model_copy(update={"context": "Posts of a hobby forum"})

    labels = label_topics([SPACE, FOOD], clusters=[0, 0], settings=settings).labels

    prompts = [body["messages"][0]["content"] for _, _, body in server.requests]
    assert labels["cluster"] == ("Hobbies",)
    assert all("Posts of a hobby forum" in prompt for prompt in prompts)
    assert "must differ: Space flight" in prompts[1]
    assert "must cover: Space flight; Baking" in prompts[2]


def test_documents_are_sent_only_on_request(server):
    server.responses = [build_completion("Space")] * 2

    for update in ({"model": None}, {}, {"send_examples": True}):
        label_topics([SPACE], settings=server.settings.model_copy(update=update))

    assert ["private note" in str(body) for _, _, body in server.requests] == [False, True]


@pytest.mark.parametrize(
    "response",
    [build_completion(None), build_completion("<think>Still thinking"), (400, {}), (200, ["hello"])],
)
def test_one_failed_label_falls_back_to_the_default(server, response):
    server.responses = [response, build_completion("Baking")]

    result = label_topics([SPACE, FOOD], settings=server.settings)

    assert result.labels["topic"] == (get_label(*SPACE), "Baking")
    assert "1 of 2" in result.messages[0]


def test_an_endpoint_that_rejects_every_request_is_an_error_without_the_key(server):
    server.responses = [(401, {"error": "The key sk-test is wrong"})] * 2

    with pytest.raises(UnavailableError, match=r"401.*The key \*\*\* is wrong"):
        label_topics([SPACE, FOOD], settings=server.settings)


def test_a_local_model_spells_keywords_as_given(capfd):
    airline = ("qantas, qantas workers, airline, strike", [])

    labels = label_topics([airline, FOOD], settings=LabelSettings(model="google/flan-t5-small")).labels[
        "topic"
    ]

    assert "qantas" in labels[0].lower().split()
    assert capfd.readouterr().err == ""


def test_a_label_does_not_end_with_a_transitive_or_light_verb():
    examples = [
        f"The contact owns a {vehicle}. There is a noise coming from the {part}. I hear the noise."
        for vehicle, part in zip(
            ["van", "truck", "sedan", "coupe"], ["axle", "door", "roof", "hood"], strict=True
        )
    ]

    assert get_label("contact, owns", examples) == "Contact"
    assert get_label("noise, coming", examples) == "Noise"


@pytest.mark.parametrize(("coverage", "expected"), [(0.1, "baseball"), (0.6, "pitcher")])
def test_a_word_that_few_documents_have_gives_way_to_the_most_general_noun(coverage, expected):
    # Every word shares the first axis, and "baseball" has no other. The documents lean toward "pitcher".
    words = ["baseball", "pitcher", "hitter", "umpire"]
    vectors = quantize_vectors(np.eye(4) + np.eye(4)[0])
    documents = quantize_vectors(np.array([[1.0, 1.0, 0.2, 0.2]]))
    level = Level((Group(tuple(words), ("text",), documents),), documents)
    candidates = [Candidate(word, frozenset({word}), 1.0, coverage, 1.0, True) for word in words]

    ranked = rank_candidates(candidates, level, 0, dict(zip(words, vectors, strict=True)), "en")

    assert ranked[0].text == expected


def test_bare_praise_is_general_feedback_where_sentiment_is_counted_separately():
    terms, examples = "excellent, satisfied, good, complaints", ["Excellent, no complaints."] * 4

    assert get_label(terms, examples, allows_judgements=False) == "General feedback"
    assert get_label(terms, examples) != "General feedback"
