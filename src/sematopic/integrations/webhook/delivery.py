"""Posts an event as JSON that Slack and Microsoft Teams display."""

from html import escape
from http import HTTPStatus
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from sematopic.integrations.webhook.events import Event
from sematopic.utils.console import sanitize_text

_TIMEOUT_SECONDS = 10
_MAX_REDIRECTS = 5
_MAX_TEXT_LENGTH = 3000
# No retry after a read error: the receiver may have acted on the request.
_RETRY_POLICY = Retry(
    total=3,
    connect=1,
    read=0,
    other=0,
    allowed_methods=None,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.5,
    retry_after_max=30,
    raise_on_status=False,
)
# Responses that refuse this particular body, which another attempt would not change.
_PERMANENT_STATUS_CODES = (400, 405, 413, 415, 422)


class DeliveryError(Exception):
    """The webhook did not accept an event. The message omits the URL, whose path is often a secret."""

    def __init__(self, cause: str, *, is_permanent: bool = False) -> None:
        super().__init__(cause)
        self.is_permanent = is_permanent


def post_event(url: str, workspace_name: str, event: Event) -> None:
    """Post `event`, following redirects and retrying on 429 and 5xx. Raises `DeliveryError`."""
    try:
        with requests.Session() as session:
            session.max_redirects = _MAX_REDIRECTS
            for prefix in ("http://", "https://"):
                session.mount(prefix, HTTPAdapter(max_retries=_RETRY_POLICY))
            body = _build_body(url, workspace_name, event)
            response = session.post(url, json=body, timeout=_TIMEOUT_SECONDS, hooks={"response": _keep_post})
    except (requests.RequestException, ValueError) as error:
        raise DeliveryError(type(error).__name__) from None
    status_code = response.status_code
    if status_code >= HTTPStatus.MULTIPLE_CHOICES:
        raise DeliveryError(f"HTTP {status_code}", is_permanent=status_code in _PERMANENT_STATUS_CODES)


def _build_body(url: str, workspace_name: str, event: Event) -> dict[str, Any]:
    text = sanitize_text(f"sematopic, {workspace_name}: {event.text}")
    if len(text) > _MAX_TEXT_LENGTH:
        text = f"{text[: _MAX_TEXT_LENGTH - 3]}..."
    # Slack displays `text`, and reads angle brackets in it as mentions and links.
    body: dict[str, Any] = {"id": event.id, "event": event.kind, "workspace": workspace_name}
    body |= {"text": escape(text, quote=False), "mrkdwn": False, **event.details}
    if urlsplit(url).hostname == "hooks.slack.com":  # Slack has its own meaning for `attachments`.
        return body
    # Teams displays an Adaptive Card. Unlike a TextBlock, a TextRun is not parsed as Markdown.
    blocks = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
        for line in text.splitlines()
        if line
    ]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": blocks}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return body | {"type": "message", "attachments": [attachment]}


def _keep_post(response: requests.Response, **_: object) -> None:
    """Make `requests` repeat the POST after a redirect. On 301 and 302 it would send a GET with no body."""
    if response.status_code == HTTPStatus.SEE_OTHER:  # The receiver has processed the request.
        response.status_code = HTTPStatus.OK
    elif response.is_redirect:
        target = urljoin(response.url, response.headers["Location"])
        if urlsplit(response.url).scheme == "https" and urlsplit(target).scheme != "https":
            raise DeliveryError("a redirect from HTTPS to HTTP")
        response.status_code = HTTPStatus.TEMPORARY_REDIRECT
