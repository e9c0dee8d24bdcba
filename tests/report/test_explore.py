import sys
import threading

import pytest
import requests
import uvicorn
from playwright.sync_api import expect

from sematopic.config.report import ReportSettings
from sematopic.errors import InputError, UnavailableError
from sematopic.integrations import embedding_atlas


@pytest.fixture(scope="module")
def documents(synthetic):
    table = synthetic.table.assign(topic="theirs", tags=[["a", "b"]] * len(synthetic.table))
    return embedding_atlas.build_atlas_table(synthetic.model, table, ReportSettings(map_size=100))


@pytest.fixture(scope="module")
def server_url(documents):
    pytest.importorskip("embedding_atlas")
    server = uvicorn.Server(uvicorn.Config(embedding_atlas.create_atlas_app(documents), log_config=None))
    with embedding_atlas.open_listener(0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield "http://{}:{}".format(*listener.getsockname())
        server.should_exit = True
        thread.join(10)


def test_every_visible_document_is_placed_near_its_topic(documents, synthetic):
    coordinates = documents[["map_x", "map_y"]]
    centers = coordinates.groupby(documents.topic).transform("median")

    assert set(documents.id) == {*synthetic.counted.id, "doc-24"}
    assert (coordinates - centers).abs().max(axis=None) < 3 < centers.abs().max(axis=None)


def test_the_viewer_shows_the_documents_and_contacts_only_loopback(server_url, documents, browser):
    page, request_urls = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.context.on("request", lambda request: request_urls.append(request.url))

    page.goto(server_url)

    expect(page.get_by_text("Waiting time").first).to_be_visible(timeout=60_000)
    assert server_url.startswith("http://127.0.0.1:")
    assert [url for url in request_urls if not url.startswith((server_url, "blob:", "data:"))] == []
    # This dependency of Embedding Atlas downloads a price list when it is imported.
    assert "litellm" not in sys.modules
    page.close()


def test_other_sites_and_host_names_are_refused(server_url):
    def query(**headers):
        body = {"type": "arrow", "sql": "SELECT count(*) FROM dataset"}
        return requests.post(f"{server_url}/data/query", json=body, headers=headers, timeout=30).status_code

    assert query() == 200
    assert query(Host="other.invalid") == 400
    assert query(**{"Sec-Fetch-Site": "cross-site"}) == 403


def test_a_port_in_use_is_reported():
    with embedding_atlas.open_listener(0) as listener, pytest.raises(InputError, match="another --port"):
        embedding_atlas.open_listener(listener.getsockname()[1])


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "embedding_atlas", None)

    with pytest.raises(UnavailableError, match="pip install embedding-atlas"):
        embedding_atlas.require_embedding_atlas()
