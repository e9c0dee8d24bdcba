import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest


class HashingEncoder:
    """Embeds a text as the sum of one seeded random vector per word, and records its inputs."""

    def __init__(self, seed=0, width=48):
        self.seed, self.width, self.texts = seed, width, []

    def encode(self, texts):
        self.texts += texts
        return np.array([sum(map(self.embed_word, text.lower().split() or [""])) for text in texts])

    def embed_word(self, word):
        weight = 1 if len(word) > 5 else 0.1
        generator = np.random.default_rng([self.seed, zlib.crc32(word.strip(".,?").encode())])
        return weight * generator.normal(size=self.width)


@pytest.fixture(scope="session")
def create_encoder():
    return HashingEncoder


@pytest.fixture
def start_server(monkeypatch):
    """Start loopback servers. `respond(request)` returns (status, JSON body, headers)."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(respond):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                status, body, headers = respond(self)
                content = json.dumps(body).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": str(len(content))}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def do_GET(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
