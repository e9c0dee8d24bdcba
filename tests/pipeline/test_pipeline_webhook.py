"""Delivery of events to a webhook that the test serves."""

import json
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler

import pandas as pd
import pytest

from sematopic.config.services import NotifySettings
from sematopic.errors import InputError
from sematopic.integrations.webhook import delivery, expect_revision, notify_failure, send_pending_events
from sematopic.integrations.webhook.events import Event
from sematopic.workspace.workspace import Workspace

PUBLIC_ERROR = InputError("Row 3 has the id ann@example.org.", public_message="Ids are not unique.")


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def start_receiver(serve_http, monkeypatch):
    """Return a function that serves the given status codes, then 200, and returns settings and events."""
    monkeypatch.delenv("SEMATOPIC_WEBHOOK", raising=False)
    monkeypatch.setattr(delivery, "_RETRY_POLICY", delivery._RETRY_POLICY.new(backoff_factor=0))

    def start(*status_codes):
        responses, accepted_events = iter(status_codes), []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if (status_code := next(responses, 200)) in (200, 303):
                    accepted_events.append(body | {"path": self.path})
                self.send_response(status_code)
                self.send_header("Location", "/moved")
                self.send_header("Retry-After", "0")
                self.end_headers()

        address = stack.enter_context(serve_http(Handler))
        return NotifySettings(webhook=f"http://{address}/secret-path"), accepted_events

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("status_codes", "expected_path"),
    [((301, 302, 307, 308), "/moved"), ((303,), "/secret-path"), ((429, 503), "/secret-path")],
)
def test_event_arrives_once_after_redirects_and_retries(
    workspace, start_receiver, status_codes, expected_path
):
    settings, events = start_receiver(*status_codes)

    notify_failure(workspace, settings, PUBLIC_ERROR)
    send_pending_events(workspace, settings)

    assert [(event["event"], event["path"]) for event in events] == [("failed", expected_path)]


def test_undelivered_events_are_sent_once_and_in_order_by_the_next_run(workspace, start_receiver, capsys):
    settings, events = start_receiver(*[503] * 12)
    for error in (PUBLIC_ERROR, PUBLIC_ERROR, MemoryError()):
        notify_failure(workspace, settings, error)
    assert events == []

    for _ in range(2):
        send_pending_events(workspace, settings)

    assert ["Ids are not unique" in event["text"] for event in events] == [True, False]
    output = capsys.readouterr().err
    assert "HTTP 503" in output
    assert "secret-path" not in output


def test_refused_body_does_not_block_later_events(workspace, start_receiver):
    settings, events = start_receiver(400)

    notify_failure(workspace, settings, PUBLIC_ERROR)
    notify_failure(workspace, settings, MemoryError())

    assert ["MemoryError" in event["text"] for event in events] == [True]


@pytest.mark.parametrize("error", [PUBLIC_ERROR, InputError("ann@example.org"), KeyError("ann@example.org")])
def test_failure_event_quotes_no_cell(workspace, start_receiver, error):
    settings, events = start_receiver()

    notify_failure(workspace, settings, error)

    assert len(events) == 1
    assert "ann@example.org" not in json.dumps(events)


def test_body_is_plain_text_for_slack_and_teams():
    event = Event(id="1", kind="new_topics", text="<!channel> & [link](page)")

    body = delivery._build_body("https://chat.example/hook", "tickets", event)

    assert body["text"] == "sematopic, tickets: &lt;!channel&gt; &amp; [link](page)"
    [attachment] = body["attachments"]
    assert attachment["content"]["body"][0]["inlines"] == [
        {"type": "TextRun", "text": "sematopic, tickets: <!channel> & [link](page)"}
    ]
    assert "attachments" not in delivery._build_body("https://hooks.slack.com/services/a", "tickets", event)


def test_events_of_a_revision_survive_a_crash_after_its_commit(
    first_workspace, second_workspace, start_receiver, tmp_path
):
    workspace = Workspace(second_workspace.copy_to(tmp_path).root)
    settings, events = start_receiver()
    expect_revision(workspace, settings, Workspace(first_workspace.root).load_history())
    expect_revision(workspace, settings, workspace.load_history())  # This revision is never committed.

    for _ in range(2):
        send_pending_events(workspace, settings)

    assert [event["revision"] for event in events if event["event"] == "new_topics"] == [2]


@pytest.mark.parametrize("send_texts", [False, True])
def test_each_alert_is_sent_once_and_quotes_only_on_request(
    first_workspace, second_workspace, updated_corpus, start_receiver, tmp_path, send_texts
):
    workspace, document = Workspace(second_workspace.copy_to(tmp_path).root), updated_corpus.iloc[-1]
    settings, events = start_receiver()
    settings = settings.model_copy(update={"send_texts": send_texts})
    alert = {
        **{
            "kind": "surge",
            "label": "Fever",
            "topic": 4,
            "subtopic": -1,
            "terms": ["fever"],
            "p_value": 1e-9,
        },
        **{"observed": 30, "expected": 2.0, "message": "Fever surged.", "document_ids": [document.id]},
        **{"column": "site", "value": "Leeds"},
    }
    rounds = [
        [("a", "new", True), ("b", "ongoing", False)],
        [("a", "new", True)],  # The successor of a held revision finds the same alert.
        [("a", "grown", True), ("c", "new", True)],
    ]

    for rows in rounds:
        alerts = [
            alert | {"alert_id": key, "status": status, "notify": notify} for key, status, notify in rows
        ]
        pd.DataFrame(alerts).to_parquet(workspace.root / "data" / "revisions" / "2" / "alerts.parquet")
        expect_revision(workspace, settings, Workspace(first_workspace.root).load_history())
        send_pending_events(workspace, settings)

    events = [event for event in events if event["event"] == "alerts"]
    assert [[item["alert_id"] for item in event["alerts"]] for event in events] == [["a"], ["a", "c"]]
    assert "Fever surged." in events[0]["text"]
    assert [text in json.dumps(events) for text in ("Leeds", document.text[:50])] == [send_texts] * 2
    assert document.id not in json.dumps(events)
