import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest

from sematopic.config.embedding import EmbeddingSettings
from sematopic.config.model import Settings
from sematopic.embedding.backend import split_passages
from sematopic.embedding.encoder import embed_spans, embed_texts, load_model
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.onnx_export import build_graph
from sematopic.embedding.selection import ENGLISH_MODEL, MULTILINGUAL_MODEL, choose_encoder
from sematopic.errors import SettingsError, UnavailableError
from sematopic.workspace.model_download import download_models

TEXTS = [
    "Why was I charged twice for one payment?",
    "The nurses were kind, but we waited five hours for a bed.",
    "We prove a lower bound on the mixing time of random walks on sparse graphs, and show that it is tight.",
    "The council voted on Tuesday to close the old bridge after engineers found cracks in two of its piers. "
    "Traders fear that the detour will keep shoppers away until repairs end next spring. " * 9,
    "My printer jams whenever I use the rear tray; a new driver made no difference.",
]
SPANS = [
    ("We fished from the muddy bank of the river.", 25, 29),
    ("The bank raised the interest on my loan.", 4, 8),
    ("Willows grow along the shore of the stream.", 23, 28),
]
PRELUDE = """
import sys
from sematopic.config.embedding import EmbeddingSettings
from sematopic.embedding.encoder import embed_texts
from sematopic.embedding.selection import choose_encoder
spec = choose_encoder(EmbeddingSettings(backend="onnx"), ["en"])
"""


def create_spec(languages=("en",), **options):
    return choose_encoder(EmbeddingSettings(**{"backend": "onnx"} | options), languages)


def encode_with_reference(model, texts):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(fetch_model(model).directory), device="cpu").encode(
        texts, normalize_embeddings=True
    )


def compute_cosines(first, second):
    return (first * second).sum(axis=1)


@pytest.fixture(scope="module")
def spec():
    return create_spec()


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    """A writable copy of the default model, with a separate graph cache."""
    monkeypatch.setattr("sematopic.embedding.onnx_backend.user_cache_path", lambda name: tmp_path / "cache")
    return shutil.copytree(fetch_model(ENGLISH_MODEL).directory, tmp_path / "model")


def set_pooling(directory, mode):
    config = {
        "word_embedding_dimension": 384,
        "pooling_mode_mean_tokens": False,
        f"pooling_mode_{mode}": True,
    }
    (directory / "1_Pooling/config.json").write_text(json.dumps(config))


def test_int8_agrees_with_sentence_transformers(spec):
    vectors = embed_texts(replace(spec, merge_layer=None), TEXTS)
    assert (vectors.dtype, vectors.shape) == (np.float32, (len(TEXTS), 384))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert compute_cosines(vectors, encode_with_reference(ENGLISH_MODEL, TEXTS)).mean() > 0.99


def test_merging_repeated_tokens_changes_long_passages_little_and_short_ones_not_at_all(spec):
    texts = [TEXTS[0], " ".join(text[:110] for text in TEXTS), TEXTS[2], TEXTS[3]]
    merged, exact = embed_texts(spec, texts), embed_texts(replace(spec, merge_layer=None), texts)
    assert (merged == exact).all(axis=1).tolist() == [True, False, True, False]
    assert (compute_cosines(merged, exact) > [0.99, 0.99, 0.99, 0.95]).all()  # The last repeats itself.


def test_embedding_is_independent_of_batch_and_thread_count(spec, corpus, monkeypatch):
    texts = [*TEXTS, *corpus.text[:80]]
    batched = embed_texts(spec, texts)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(
            np.vstack(list(pool.map(lambda text: embed_texts(spec, [text]), texts))), batched
        )
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert np.array_equal(embed_texts(spec, texts[::-1])[::-1], batched)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(spec, corpus, monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr("sematopic.utils.progress.DELAY_SECONDS", 0)
    threads = set(threading.enumerate())
    embed_texts(spec, corpus.text.tolist()[:100])
    assert ("Embedding" in stream.getvalue()) == is_terminal
    assert set(threading.enumerate()) <= threads


def test_no_weight_can_saturate_avx2():
    body = (
        onnx.load_from_string(build_graph(fetch_model(ENGLISH_MODEL), classify=False, merge_layer=None))
        .graph.node[-1]
        .attribute[0]
        .g
    )
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in body.initializer]
    max_weight = max(int(np.abs(weight).max()) for weight in weights if weight.dtype == np.int8)
    assert 2 * 255 * max_weight <= np.iinfo(np.int16).max


def test_empty_input_and_malformed_texts_are_embedded(spec):
    assert embed_texts(spec, []).shape == embed_spans(spec, []).shape == (0, 384)
    assert np.isfinite(embed_texts(spec, ["", " ", "\ud800", "x" * 100_000])).all()


@pytest.mark.parametrize("text", ["word " * 400, "internationalization " * 300, " " * 3000 + "late start"])
def test_truncation_matches_the_tokenizer(spec, text):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(fetch_model(ENGLISH_MODEL).directory / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    assert load_model(spec).encode_token_ids(text) == tokenizer.encode(text).ids


def test_passage_count_grows_with_length_up_to_max_tokens():
    counts = [len(split_passages("word " * words, 256, 2048)) for words in (10, 1500, 4000, 1_000_000)]
    assert counts == [1, 1, 3, 8]


def test_long_document_is_sampled_over_its_whole_length(spec):
    document = f"{TEXTS[2]} " * 100 + f"{TEXTS[1]} " * 600
    maths, hospital = embed_texts(spec, [TEXTS[2], TEXTS[1]])
    (full,), (prefix,) = (
        embed_texts(spec, [document]),
        embed_texts(replace(spec, max_tokens=256), [document]),
    )
    assert full @ hospital > full @ maths > 0.1
    assert prefix @ maths > prefix @ hospital


def test_span_embedding_depends_on_context(spec):
    river, money, shore = embed_spans(spec, SPANS)
    assert river @ shore > money @ shore + 0.1
    text, start, end = SPANS[0]
    padding = "and so on " * 500
    assert embed_spans(spec, [(padding + text, start + len(padding), end + len(padding))])[0] @ river > 0.8


def test_float16_spec_runs_on_a_cpu_without_output(spec, capfd):
    float16_spec = replace(spec, backend="torch", precision="float16")
    vectors = embed_texts(float16_spec, TEXTS)
    assert compute_cosines(vectors, embed_texts(replace(spec, merge_layer=None), TEXTS)).mean() > 0.99
    assert compute_cosines(embed_spans(float16_spec, SPANS), embed_spans(spec, SPANS)).min() > 0.98
    assert capfd.readouterr() == ("", "")


def test_directory_pooling_is_applied_and_changes_are_detected(model_directory):
    set_pooling(model_directory, "cls_token")
    cls_pooled = create_spec(model=str(model_directory))
    assert (
        compute_cosines(
            embed_texts(cls_pooled, TEXTS), encode_with_reference(str(model_directory), TEXTS)
        ).mean()
        > 0.99
    )

    set_pooling(model_directory, "max_tokens")
    with pytest.raises(UnavailableError, match="has changed"):
        embed_texts(replace(cls_pooled, max_tokens=64), TEXTS)
    with pytest.raises(SettingsError, match="backend to auto"):
        create_spec(model=str(model_directory))
    max_pooled = create_spec(model=str(model_directory), backend="auto")
    assert (
        compute_cosines(
            embed_texts(max_pooled, TEXTS), encode_with_reference(str(model_directory), TEXTS)
        ).min()
        > 0.999
    )


def test_a_truncated_graph_is_rebuilt_and_damaged_weights_are_reported(model_directory):
    spec = create_spec(model=str(model_directory))
    vectors = embed_texts(spec, TEXTS[:1])
    (graph,) = (model_directory.parent / "cache").iterdir()
    size = graph.stat().st_size
    os.truncate(graph, size // 2)
    assert np.array_equal(embed_texts(replace(spec, max_tokens=300), TEXTS[:1]), vectors)
    assert graph.stat().st_size == size

    os.truncate(model_directory / "model.safetensors", 1000)
    with pytest.raises(UnavailableError, match="cannot be loaded"):
        embed_texts(create_spec(model=str(model_directory)), TEXTS)


def test_downloaded_models_need_no_network_and_no_torch():
    assert download_models(Settings()) == [ENGLISH_MODEL, Settings().text.entities]
    script = f"""
import sys
sys.addaudithook(lambda event, details: event in ("socket.connect", "socket.getaddrinfo") and print(event))
{PRELUDE}
from sematopic.embedding.device import detect_gpu
from sematopic.preprocessing.entities import load_tagger
assert choose_encoder(EmbeddingSettings(model="all-MiniLM-L6-v2", backend="onnx"), ["en"]) == spec
embed_texts(spec, ["hello"])
load_tagger("dslim/distilbert-NER")("New York")
assert detect_gpu() or not {{"torch", "transformers"}} & set(sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], stderr=subprocess.STDOUT) == b""


def test_unavailable_model_fails_without_a_long_timeout(tmp_path):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed_socket.getsockname()[1]}"
        environment = os.environ | {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(tmp_path), "no_proxy": "*"}
        command = [sys.executable, "-c", PRELUDE]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=20)
    assert "UnavailableError" in process.stderr
    assert "sematopic download" in process.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_sigint_interrupts_a_long_embedding(spec):
    script = f"""{PRELUDE}
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
embed_texts(spec, [])
print(flush=True)
embed_texts(spec, ["word " * 300] * 20_000)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            process.kill()


@pytest.mark.slow
def test_other_languages_get_the_multilingual_encoder():
    spec = create_spec(languages=("de", "en"))
    texts = [
        *TEXTS,
        "Die Pflegekräfte waren nett, aber wir warteten fünf Stunden auf ein Bett.",
        "打印机又卡纸了",
    ]
    assert spec.model == MULTILINGUAL_MODEL
    assert (
        compute_cosines(embed_texts(spec, texts), encode_with_reference(MULTILINGUAL_MODEL, texts)).mean()
        > 0.99
    )


@pytest.mark.slow
def test_a_plain_bert_loads_by_its_short_name_and_is_mean_pooled():
    spec = create_spec(model="distilbert-base-uncased")
    assert compute_cosines(embed_texts(spec, TEXTS), encode_with_reference(spec.model, TEXTS)).mean() > 0.99


@pytest.mark.slow
def test_other_architectures_use_sentence_transformers():
    spec = create_spec(model="sentence-transformers/all-mpnet-base-v2", backend="auto")
    assert spec.backend == "torch"
    assert compute_cosines(embed_texts(spec, TEXTS), encode_with_reference(spec.model, TEXTS)).min() > 0.999
