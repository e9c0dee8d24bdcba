"""Export of a BERT or DistilBERT model from its safetensors to an int8 ONNX graph.

One call runs many texts without the GIL. A loop in the graph processes them one at a time, so there is no
padding and no text affects the quantization of another. The inputs are

    ids      (tokens,)           the texts' token ids, concatenated
    bounds   (texts, 2)          where each text starts and ends in `ids`
    weights  (outputs, tokens)   each output of a text is a weighted sum of its tokens' final states

and the output has shape (texts, outputs, width). ONNX Runtime's fused
SkipLayerNormalization and MultiHeadAttention are slower on a CPU than the plain ones used here.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from sematopic.embedding.hub import ModelFiles
from sematopic.utils.array_types import FloatArray

# AVX2 adds two uint8 × int8 products in 16 bits. Up to this weight the sum cannot saturate,
# so processors with and without VNNI compute the same integers.
MAX_WEIGHT = 64

_BERT_NAMES = {
    r"^(distil)?bert\.|(encoder|transformer)\.layer\.": "",
    "attention.q_lin": "attention.self.query",
    "attention.k_lin": "attention.self.key",
    "attention.v_lin": "attention.self.value",
    "attention.out_lin": "attention.output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "gamma$": "weight",
    "beta$": "bias",
}


class _GraphBuilder:
    """Collects the nodes and constants of a graph. Methods take and return tensor names."""

    def __init__(self, files: ModelFiles) -> None:
        self.config = files.read_json("config.json")
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.tensors: dict[str, FloatArray] = {}
        for name, tensor in load_file(files.directory / "model.safetensors").items():
            for pattern, replacement in _BERT_NAMES.items():
                name = re.sub(pattern, replacement, name)
            self.tensors[name] = tensor.astype(np.float32, copy=False)

    def add_node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
                value = self.constants[-1].name
            names.append(value)
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def add_linear(self, x: str, layer: str, bias: bool = True) -> str:
        """Add an int8 linear layer with a weight scale per output channel and an input scale per text."""
        weight = self.tensors[f"{layer}.weight"]
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / MAX_WEIGHT
        quantized = np.rint(weight.T / scale).astype(np.int8)
        bias_input = self.tensors[f"{layer}.bias"] if bias else ""
        return self.add_node(
            "DynamicQuantizeMatMul", x, quantized, scale, "", bias_input, domain="com.microsoft"
        )

    def add_linear_per_token(self, x: str, layer: str) -> str:
        """Add an int8 linear layer with an input scale per token, for activations with outlier tokens."""
        token_scale = self.add_node(
            "Max", self.add_node("ReduceMax", x, np.array([-1])), np.array(0.5, np.float32)
        )
        scaled = self.add_linear(self.add_node("Div", x, token_scale), layer, bias=False)
        return self.add_node("Add", self.add_node("Mul", scaled, token_scale), self.tensors[f"{layer}.bias"])

    def add_residual_norm(self, x: str, y: str, layer: str) -> str:
        gain, bias = self.tensors[f"{layer}.LayerNorm.weight"], self.tensors[f"{layer}.LayerNorm.bias"]
        epsilon = self.config.get("layer_norm_eps", 1e-12)
        return self.add_node("LayerNormalization", self.add_node("Add", x, y), gain, bias, epsilon=epsilon)

    def add_embeddings(self, ids: str) -> str:
        words = self.tensors["embeddings.word_embeddings.weight"].astype(np.float16)
        positions = self.tensors["embeddings.position_embeddings.weight"]
        if "embeddings.token_type_embeddings.weight" in self.tensors:
            positions = positions + self.tensors["embeddings.token_type_embeddings.weight"][0]
        return self.add_residual_norm(
            self.add_node("Cast", self.add_node("Gather", words, ids), to=TensorProto.FLOAT),
            self.add_node(
                "Slice", positions[None], np.array([0]), self.add_node("Shape", ids), np.array([1])
            ),
            "embeddings",
        )

    def add_token_merge(self, x: str, ids: str, weights: str) -> tuple[str, str, str]:
        """Replace the copies of each token by their mean. Return states, weights and an attention bias.

        The bias is the logarithm of a token's count, so the mean has the attention weight of all copies.
        """
        unique_ids = self.add_node("Unsqueeze", self.add_node("Unique", ids), np.array([1]))
        members = self.add_node("Cast", self.add_node("Equal", unique_ids, ids), to=TensorProto.FLOAT)
        counts = self.add_node("ReduceSum", members, np.array([1]))
        bias = self.add_node("Log", counts)
        square_shape = self.add_node("Tile", self.add_node("Shape", counts, end=1), np.array([2]))
        return (
            self.add_node("Div", self.add_node("MatMul", members, x), counts),
            self.add_node("Gemm", weights, members, transB=1),
            self.add_node("Expand", self.add_node("Transpose", bias), square_shape),
        )

    def add_encoder_layer(self, x: str, index: int, bias: str) -> str:
        head_count = self.config.get("num_attention_heads") or self.config["n_heads"]
        projections = [
            self.add_linear(x, f"{index}.attention.self.{name}") for name in ("query", "key", "value")
        ]
        attended = self.add_node(
            "Attention", *projections, bias, q_num_heads=head_count, kv_num_heads=head_count
        )
        projected = self.add_linear(attended, f"{index}.attention.output.dense")
        x = self.add_residual_norm(projected, x, f"{index}.attention.output")
        hidden = self.add_node("Gelu", self.add_linear(x, f"{index}.intermediate.dense"))
        return self.add_residual_norm(
            self.add_linear_per_token(hidden, f"{index}.output.dense"), x, f"{index}.output"
        )


def build_graph(files: ModelFiles, classify: bool, merge_layer: int | None) -> bytes:
    """Return the serialized graph. With `classify`, it outputs a token classifier's logits, not states.

    The layers from index `merge_layer` on process each distinct token of a text once.
    """
    value = helper.make_tensor_value_info
    body = _build_loop_body(_GraphBuilder(files), classify, merge_layer)
    nodes = [
        helper.make_node("Shape", ["bounds"], ["texts"], end=1),
        helper.make_node("Loop", ["texts", ""], ["pooled"], body=body),
    ]
    inputs = [
        value("ids", TensorProto.INT64, ["tokens"]),
        value("bounds", TensorProto.INT64, ["count", 2]),
        value("weights", TensorProto.FLOAT, ["outputs", "tokens"]),
    ]
    graph = helper.make_graph(nodes, "texts", inputs, [value("pooled", TensorProto.FLOAT, None)])
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, ir_version=11, opset_imports=opsets).SerializeToString())


def _build_loop_body(builder: _GraphBuilder, classify: bool, merge_layer: int | None) -> GraphProto:
    add_node, value = builder.add_node, helper.make_tensor_value_info
    bounds = add_node("Gather", "bounds", "text")
    start, end = (add_node("Gather", bounds, np.array([side])) for side in (0, 1))
    ids = add_node("Slice", "ids", start, end)
    x = builder.add_embeddings(ids)
    weights, bias = add_node("Slice", "weights", start, end, np.array([1])), ""
    for index in range(builder.config.get("num_hidden_layers") or builder.config["n_layers"]):
        if index == merge_layer:
            x, weights, bias = builder.add_token_merge(x, ids, weights)
        x = builder.add_encoder_layer(x, index, bias)
    x = add_node("MatMul", weights, add_node("Squeeze", x, np.array([0])))
    if classify:
        x = add_node(
            "Gemm", x, builder.tensors["classifier.weight"], builder.tensors["classifier.bias"], transB=1
        )
    inputs = [value("text", TensorProto.INT64, []), value("condition", TensorProto.BOOL, [])]
    outputs = [
        value(add_node("Identity", "condition"), TensorProto.BOOL, []),
        value(x, TensorProto.FLOAT, None),
    ]
    return helper.make_graph(builder.nodes, "text", inputs, outputs, builder.constants)
