import json
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler

import numpy as np

KEY = "sk-test-0123456789"


def test_run_resumes_from_cached_endpoint_embeddings(empty_workspace, serve_http, corpus):
    documents = {f"query: {text}" for text in corpus.text}
    embedded, state = Counter(), {"quota": 150}

    class EmbeddingsHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            is_allowed = self.headers["Authorization"] == f"Bearer {KEY}" and len(embedded) < state["quota"]
            self.send_response(200 if is_allowed else 402)
            self.end_headers()
            if is_allowed:
                embedded.update(documents.intersection(texts))
                buckets = [[zlib.crc32(word.encode()) % 128 for word in text.split()] for text in texts]
                data = [{"embedding": np.bincount(row, minlength=128).tolist()} for row in buckets]
                self.wfile.write(json.dumps({"data": data}).encode())

    empty_workspace.write_corpus(corpus)
    with serve_http(EmbeddingsHandler) as address:
        settings = [f"embedding.endpoint=http://{address}/v1", "embedding.model=hashing"]
        settings += ["embedding.prompt='query: '", "execution.shard_size=100"]
        arguments = ["run", "corpus.csv", *(f"--set={setting}" for setting in settings)]
        failed = empty_workspace.run_cli(*arguments, status=1, OPENAI_API_KEY=KEY)
        assert "HTTP status 402" in failed.stderr
        state["quota"] = float("inf")
        empty_workspace.run_cli(*arguments, OPENAI_API_KEY=KEY)

    assert set(embedded) == documents
    assert sum(count > 1 for count in embedded.values()) <= 100  # only the interrupted shard
    assert len(empty_workspace.read_table("documents")) == len(corpus)
    assert not empty_workspace.find_files_containing(KEY)
