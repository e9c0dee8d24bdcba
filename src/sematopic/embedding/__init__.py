"""Text embeddings: encoder selection, model files and the backends that run them."""

import os

# ONNX Runtime reports usage to Microsoft unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
