"""Settings of the encoder."""

from typing import Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, field_validator, model_validator

from sematopic.config.base import SettingsSection


class EmbeddingSettings(SettingsSection):
    """How texts are embedded."""

    model: str | None = None
    """A model's Hugging Face name, directory or name at the endpoint. Null selects one by language."""
    static: bool = False
    """If `model` is null, select static embeddings, which are much faster and ignore word order."""
    backend: Literal["auto", "onnx", "torch"] = "auto"
    """`auto` uses ONNX Runtime in int8 on a CPU where the model allows. `onnx` also rules out a GPU."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    """`cpu`, `cuda`, `cuda:N` or `mps`. `auto` uses a CUDA GPU on each machine that has one."""
    distill: bool = True
    """From 40,000 long texts on a CPU, embed most with a linear model of the encoder, for speed."""
    max_tokens: int = Field(default=2048, ge=32)
    """The maximum number of tokens read from one document, in passages spread over its length."""
    prompt: str = ""
    """A prefix for every text, such as the `query: ` that E5 models expect."""
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible embeddings server. Its key is read from
    `SEMATOPIC_EMBEDDING_API_KEY`, or else `OPENAI_API_KEY`."""

    @field_validator("endpoint")
    @classmethod
    def _validate_endpoint(cls, endpoint: str | None) -> str | None:
        if endpoint is not None:
            url = urlsplit(endpoint)
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("Give an HTTP URL, such as http://localhost:8000/v1")
            if "@" in url.netloc or parse_qs(url.query, keep_blank_values=True).keys() - {"api-version"}:
                raise ValueError(
                    "The URL is saved with the model, so it cannot have credentials or a query other than "
                    "api-version. Put the key in the environment variable OPENAI_API_KEY"
                )
        return endpoint

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if self.endpoint and not self.model:
            raise ValueError("embedding.endpoint needs embedding.model, the model's name at that server")
        if self.backend == "onnx" and self.device not in ("auto", "cpu"):
            raise ValueError(f"embedding.backend onnx runs on a CPU, not on {self.device}. Set it to auto")
        return self
