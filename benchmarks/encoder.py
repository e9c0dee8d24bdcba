"""Speed and accuracy of the int8 encoder: `python benchmarks/encoder.py CORPUS`, on an idle machine.

Both encoders get the same texts and read the same tokens of each. The peak is the best rate that
ONNX Runtime's own int8 kernel reaches on this machine, on matrices that stay in the cache.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import cpu_count
from onnx import TensorProto, helper, numpy_helper

from sematopic.config.embedding import EmbeddingSettings
from sematopic.corpus.read import read_corpus
from sematopic.embedding.encoder import embed_texts, load_model
from sematopic.embedding.hub import fetch_model
from sematopic.embedding.onnx_backend import Int8Model
from sematopic.embedding.selection import ENGLISH_MODEL, choose_encoder
from sematopic.embedding.torch_backend import suppress_transformers_output


def time_call[T](function: Callable[[], T], repeats: int) -> tuple[T, float]:
    """Return the result of `function` and the shortest of `repeats` durations in seconds."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - started)
    return result, min(seconds)


def measure_peak_rate(rows: int = 384, inner: int = 384, columns: int = 1536) -> float:
    """Return the int8 operations per second on one core."""
    import onnxruntime

    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "weight"], ["y"])],
        "peak",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [rows, inner])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [rows, columns])],
        [numpy_helper.from_array(np.ones((inner, columns), np.int8), "weight")],
    )
    model = helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", 23)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    _, seconds = time_call(partial(session.run, None, {"x": np.ones((rows, inner), np.uint8)}), 500)
    return 2 * rows * inner * columns / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--documents", type=int, default=500, help="the size of the random sample")
    parser.add_argument("--model", default=ENGLISH_MODEL, help="a BERT or DistilBERT encoder")
    options = parser.parse_args()

    texts = [text for text in read_corpus(options.corpus).table.text if text.strip()]
    texts = [texts[index] for index in np.random.default_rng(0).permutation(len(texts))[: options.documents]]
    spec = choose_encoder(EmbeddingSettings(model=options.model, backend="onnx"), ())
    spec = replace(spec, max_tokens=load_model(spec).window)
    model = load_model(spec)
    assert isinstance(model, Int8Model)
    tokens = sum(len(model.encode_token_ids(text)) for text in texts)
    vectors, seconds = time_call(partial(embed_texts, spec, texts), 3)

    files = fetch_model(spec.model)
    config = files.read_json("config.json")
    width = config.get("hidden_size") or config["dim"]
    inner = config.get("intermediate_size") or config["hidden_dim"]
    layers = config.get("num_hidden_layers") or config["n_layers"]
    rate = tokens * layers * 2 * width * (4 * width + 2 * inner) / seconds
    peak = measure_peak_rate() * cpu_count()

    from sentence_transformers import SentenceTransformer

    with suppress_transformers_output():
        peer = SentenceTransformer(str(files.directory), device="cpu")
    reference, peer_seconds = time_call(partial(peer.encode, texts, normalize_embeddings=True), 2)
    cosines = (vectors * reference).sum(axis=1)

    print(f"{spec.model}: {len(texts):,} texts, {tokens:,} tokens, {cpu_count()} cores")
    print(f"int8                   {seconds:.2f} s, {tokens / seconds:,.0f} tokens per second")
    print(f"sentence-transformers  {peer_seconds:.2f} s, {peer_seconds / seconds:.1f} times as long")
    print(f"cosine to fp32         mean {cosines.mean():.4f}, min {cosines.min():.4f}")
    print(
        f"int8 arithmetic        {rate / 1e9:,.0f} of {peak / 1e9:,.0f} GOP/s, {rate / peak:.0%} of the peak"
    )


if __name__ == "__main__":
    main()
