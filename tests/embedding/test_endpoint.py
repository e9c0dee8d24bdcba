from types import SimpleNamespace

import numpy as np
import pytest

from sematopic import SemaTopic
from sematopic.config.embedding import EmbeddingSettings
from sematopic.embedding import encoder as encoder_module
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.external_backends import REQUEST_SIZE
from sematopic.embedding.selection import choose_encoder
from sematopic.errors import InputError, SettingsError, UnavailableError
from sematopic.utils.vectors import normalize_vectors

KEY = "sk-test-0123456789"


@pytest.fixture
def server(start_server, create_encoder, monkeypatch):
    """An embeddings server that lists its results in reverse, after any queued `failures`."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("sematopic.utils.openai_api.BACKOFF_FACTOR", 0)
    state = SimpleNamespace(encoder=create_encoder(), requests=[], failures=[])

    def respond(request):
        state.requests.append(request)
        if state.failures:
            return state.failures.pop(0)
        vectors = state.encoder.encode(request.body["input"]).tolist()
        return 200, {"data": [{"index": i, "embedding": row} for i, row in enumerate(vectors)][::-1]}, {}

    state.settings = {"endpoint": f"{start_server(respond)}/v1", "model": "hashing"}
    return state


def create_spec(server, **options):
    return choose_encoder(EmbeddingSettings(**server.settings | options), ["en"])


def test_texts_are_batched_prefixed_and_requested_once(server, create_encoder, corpus):
    spec, texts = create_spec(server, prompt="query: "), corpus.text.tolist()
    expected = normalize_vectors(create_encoder().encode([f"query: {text}" for text in texts]))
    assert embed_texts(spec, texts) == pytest.approx(expected, abs=1e-6)
    assert max(len(request.body["input"]) for request in server.requests) == REQUEST_SIZE
    assert {(request.path, request.headers["Authorization"]) for request in server.requests} == {
        ("/v1/embeddings", f"Bearer {KEY}")
    }
    server.requests.clear()
    embed_texts(spec, [*texts, "one more"])
    assert [request.body["input"] for request in server.requests] == [["query: one more"]]


def test_query_follows_the_route_and_the_specific_key_takes_precedence(server, monkeypatch):
    monkeypatch.setenv("SEMATOPIC_EMBEDDING_API_KEY", "other")
    create_spec(server, endpoint=server.settings["endpoint"] + "?api-version=2026-01-01")
    assert server.requests[0].path == "/v1/embeddings?api-version=2026-01-01"
    assert server.requests[0].headers["Authorization"] == "Bearer other"


def test_transient_statuses_are_retried(server):
    server.failures += [(429, {}, {"Retry-After": "0"}), (503, {}, {})]
    assert create_spec(server).fingerprint
    assert len(server.requests) == 3


def test_error_hides_the_key_and_its_public_form_quotes_no_text(server):
    server.failures.append((400, {"error": f"cannot embed 'my diagnosis' with {KEY}"}, {}))
    with pytest.raises(UnavailableError, match=r"status 400.*my diagnosis") as caught:
        create_spec(server)
    assert KEY not in str(caught.value)
    assert "diagnosis" not in caught.value.public_message


@pytest.mark.parametrize("body", [{"data": [{"index": 0, "embedding": [1, 2]}]}, {"data": None}, [], {}])
def test_malformed_response_is_reported(server, body):
    server.failures.append((200, body, {}))
    with pytest.raises(UnavailableError, match="one embedding for each"):
        create_spec(server)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoint": "http://127.0.0.1/v1"}, "needs embedding.model"),
        ({"endpoint": "http://user:secret@127.0.0.1/v1", "model": "m"}, "credentials"),
        ({"endpoint": "http://127.0.0.1/v1?key=secret", "model": "m"}, "credentials"),
        ({"endpoint": "127.0.0.1/v1", "model": "m"}, "HTTP URL"),
    ],
)
def test_invalid_endpoint_settings_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message) as caught:
        EmbeddingSettings.parse(settings)
    assert "secret" not in str(caught.value)


def test_saved_model_has_no_key_and_detects_a_replaced_server_model(server, create_encoder, corpus, tmp_path):
    model = SemaTopic(settings={"embedding": server.settings}).fit(corpus.text)
    model.save(tmp_path)
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())
    loaded = SemaTopic.load(tmp_path)
    assert loaded.predict(["The astronaut saw a satellite."])[0] >= 0

    server.encoder = create_encoder(seed=1)
    encoder_module._load_cached.cache_clear()  # as in a new process
    with pytest.raises(InputError, match="returns other embeddings"):
        loaded.predict(["The referee gave a penalty."])
    updated = loaded.update(corpus.text)
    assert not np.array_equal(
        updated.result_.corpus.quantized_embeddings, model.result_.corpus.quantized_embeddings
    )
