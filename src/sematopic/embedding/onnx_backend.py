"""The default CPU backend: BERT and DistilBERT models in int8 on ONNX Runtime, without torch."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from sematopic.embedding.backend import EncoderBackend
from sematopic.embedding.hub import ModelFiles
from sematopic.embedding.spans import Span, compute_span_mask
from sematopic.errors import UnavailableError
from sematopic.utils.array_types import FloatArray
from sematopic.utils.atomic_write import compute_checksum, write_atomically

_CHARACTERS_PER_TOKEN = 6
_MIN_MERGED_LENGTH = 48  # tokens; a shorter passage repeats too few to save time


def is_bert(files: ModelFiles) -> bool:
    """Return whether `onnx_export.build_graph` supports the architecture and the files."""
    config = files.read_json("config.json")
    return (
        config.get("model_type") in ("bert", "distilbert")
        and config.get("hidden_act", config.get("activation", "gelu")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and (config.get("dtype") or config.get("torch_dtype")) in (None, "float32", "float16")
        and not (config.get("is_decoder") or config.get("auto_map"))
        and all((files.directory / name).exists() for name in ("model.safetensors", "tokenizer.json"))
    )


def get_pooling_mode(files: ModelFiles) -> str | None:
    """Return "mean" or "cls" if that pooling is the model's only step after the transformer, else None."""
    modules = files.read_json("modules.json")
    if not modules:
        return "mean"
    module_types = [module["type"].rpartition(".")[2] for module in modules]
    has_prompt = files.read_json("config_sentence_transformers.json").get("default_prompt_name")
    if has_prompt or module_types[:2] != ["Transformer", "Pooling"] or set(module_types[2:]) - {"Normalize"}:
        return None
    config = files.read_json(f"{modules[1]['path']}/config.json")
    modes = [
        key.split("_", 2)[2] for key, enabled in config.items() if key.startswith("pooling_mode_") and enabled
    ]
    mode = str(config.get("pooling_mode") or "+".join(modes))
    return {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}.get(mode)


class Int8Model(EncoderBackend):
    """A tokenizer and single-threaded sessions. With `classify`, it outputs a token classifier's logits.

    `merge_layer` is that of `EncoderSpec`.
    """

    concurrency = None

    def __init__(
        self, files: ModelFiles, max_tokens: int, classify: bool = False, merge_layer: int | None = None
    ) -> None:
        from tokenizers import Tokenizer

        with files.translate_load_errors():
            self._tokenizer = Tokenizer.from_file(str(files.directory / "tokenizer.json"))
        self._merge_layer, self._session_lock = merge_layer, Lock()
        self._open_session = cache(partial(_open_session, files, classify))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = files.read_json("sentence_bert_config.json")
        if options.get("do_lower_case"):
            from tokenizers import normalizers

            steps = [normalizers.Lowercase(), self._tokenizer.normalizer]
            self._tokenizer.normalizer = normalizers.Sequence([step for step in steps if step])
        declared_window = options.get("max_seq_length") or files.read_json("tokenizer_config.json").get(
            "model_max_length"
        )
        position_count = files.read_json("config.json").get("max_position_embeddings", 512)
        self.window = int(min(max_tokens, position_count, declared_window or position_count))
        self._uses_cls_pooling = get_pooling_mode(files) == "cls"

    def encode_token_ids(self, text: str) -> list[int]:
        """Return the token ids that fit the window, tokenizing only a prefix of a long text."""
        size = self.window * _CHARACTERS_PER_TOKEN
        # The margin of 16 tokens keeps the prefix's last, possibly truncated, word outside the window.
        while len(ids := self._tokenizer.encode(text[:size]).ids) < self.window + 16 and size < len(text):
            size *= 2
        return self._truncate_tokens(ids)

    def embed_passages(self, texts: Sequence[str]) -> FloatArray:
        ids = [self.encode_token_ids(text) for text in texts]
        weights = [np.eye(1, len(row)) if self._uses_cls_pooling else np.ones((1, len(row))) for row in ids]
        groups: defaultdict[int | None, list[int]] = defaultdict(list)
        for index, row in enumerate(ids):
            groups[self._merge_layer if len(row) >= _MIN_MERGED_LENGTH else None].append(index)
        outputs = [
            self._run_session([ids[row] for row in rows], [weights[row] for row in rows], merge_layer)
            for merge_layer, rows in groups.items()
        ]
        order = np.argsort(np.concatenate(list(groups.values())))
        return np.asarray(np.concatenate(outputs)[order, 0])

    def embed_spans(self, spans: Sequence[Span]) -> FloatArray:
        encodings = [self._tokenizer.encode(text) for text, _, _ in spans]
        weights = [
            compute_span_mask(self._truncate_tokens(tokens.offsets), start, end)[None]
            for tokens, (_, start, end) in zip(encodings, spans, strict=True)
        ]
        return self._run_session([self._truncate_tokens(tokens.ids) for tokens in encodings], weights)[:, 0]

    def run_per_token(self, text: str) -> tuple[list[tuple[int, int]], FloatArray]:
        """Return each token's character offsets, and the output of shape (n_tokens, n_dimensions)."""
        tokens = self._tokenizer.encode(text)
        ids = self._truncate_tokens(tokens.ids)
        return self._truncate_tokens(tokens.offsets), self._run_session([ids], [np.eye(len(ids))])[0]

    def _truncate_tokens(self, tokens: list[Any]) -> list[Any]:
        return tokens if len(tokens) <= self.window else [*tokens[: self.window - 1], tokens[-1]]

    def _run_session(
        self, ids: Sequence[Sequence[int]], weights: Sequence[FloatArray], merge_layer: int | None = None
    ) -> FloatArray:
        with self._session_lock:
            session = self._open_session(merge_layer)
        offsets = np.cumsum([0, *map(len, ids)], dtype=np.int64)
        inputs = {
            "ids": np.concatenate(ids, dtype=np.int64),
            "bounds": np.column_stack([offsets[:-1], offsets[1:]]),
            "weights": np.concatenate(weights, axis=1, dtype=np.float32),
        }
        return np.asarray(session.run(None, inputs)[0])


def _open_session(files: ModelFiles, classify: bool, merge_layer: int | None) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would cache an allocation plan for every input length
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4

    def create_session(graph: Path | bytes) -> Any:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    exporter_checksum = compute_checksum(Path(__file__).with_name("onnx_export.py"))
    variant = "tags" if classify else f"merge-{merge_layer}"
    path = user_cache_path("sematopic") / f"{files.revision}-{exporter_checksum[:12]}-{variant}.onnx"
    with suppress(Exception):  # missing or damaged; ONNX Runtime's errors have no base class of their own
        return create_session(path)

    from sematopic.embedding.onnx_export import build_graph

    with files.translate_load_errors():
        graph = build_graph(files, classify, merge_layer)
        session = create_session(graph)
    # If the cache is full or read-only, the next process rebuilds the graph.
    with suppress(UnavailableError), write_atomically(path) as file:
        file.write(graph)
    return session
