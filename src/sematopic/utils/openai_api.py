"""Requests to an OpenAI-compatible server."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from sematopic.errors import UnavailableError
from sematopic.utils.redaction import redact_urls

TIMEOUT = (10, 120)  # seconds to connect, seconds to read
RETRY_COUNT = 5
BACKOFF_FACTOR = 0.3
_RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)


def post_json(endpoint: str, route: str, body: Mapping[str, Any], *, setting: str) -> Any:
    """POST `body` to `{endpoint}/{route}` and return the decoded JSON response.

    `setting` names the settings section, "embedding" or "labels". The bearer token is read from
    `SEMATOPIC_{SETTING}_API_KEY`, or else from `OPENAI_API_KEY`. Connection failures and transient statuses
    are retried with exponential backoff and `Retry-After`. Redirects are not followed.
    """
    import requests
    from urllib3 import Retry

    base_url, separator, query = endpoint.partition("?")  # Azure takes `?api-version=` after the route
    url = f"{base_url.rstrip('/')}/{route}{separator}{query}"
    key = os.getenv(f"SEMATOPIC_{setting.upper()}_API_KEY", os.getenv("OPENAI_API_KEY", "")).strip()
    retry = Retry(
        RETRY_COUNT,
        connect=2,
        read=1,
        backoff_factor=BACKOFF_FACTOR,
        status_forcelist=_RETRIED_STATUSES,
        allowed_methods=None,
        raise_on_status=False,
    )

    def create_error(cause: str, response_text: str = "") -> UnavailableError:
        message = redact_urls(
            f"The request to {url} failed: {cause}. Check {setting}.endpoint (it often ends in /v1), "
            f"{setting}.model and OPENAI_API_KEY."
        )
        # A response can echo the request's texts, so only the private message quotes it.
        excerpt = " ".join((response_text.replace(key, "***") if key else response_text).split())[:300]
        details = f" The response was: {redact_urls(excerpt)}" if excerpt else ""
        return UnavailableError(message + details, public_message=message)

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        if key and (urlsplit(url).hostname or "").endswith(".azure.com"):
            headers["api-key"] = key
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            response = session.post(url, json=body, headers=headers, timeout=TIMEOUT, allow_redirects=False)
    except (requests.RequestException, ValueError) as error:
        raise create_error(f"no response ({type(error).__name__})") from None
    if response.status_code != 200:
        raise create_error(f"HTTP status {response.status_code}", response.text)
    try:
        return response.json()
    except ValueError:
        raise create_error("the response is not JSON") from None
