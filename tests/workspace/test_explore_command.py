import socket

import pytest
import uvicorn
from starlette.testclient import TestClient


def test_explore_serves_the_champion_on_loopback(cli, base_corpus, monkeypatch):
    pytest.importorskip("embedding_atlas")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    served = []

    def record_server(server, sockets):
        client = TestClient(server.config.app, base_url="http://127.0.0.1")
        response = client.post("/data/selection", json={"format": "json"})
        served.append((sockets[0].getsockname(), [row["text"] for row in response.json()]))

    monkeypatch.setattr(uvicorn.Server, "run", record_server)

    output = cli.run("explore", "--port", port)

    assert served == [(("127.0.0.1", port), base_corpus.text.tolist())]
    assert f"100 documents: http://127.0.0.1:{port}" in output
