"""Mask the credentials in URLs, so that they stay out of messages, logs and stored records."""

import re

# `user:password@`, up to the last "@", since passwords come with "@", "/" and "#" unescaped. It does not
# match "host:80/a@b" or "C:/a@b". A user without a password is a secret only in HTTP, where it is a token.
_USERINFO = re.compile(
    r"(?<=://)[^\s/:@]{0,256}(?:@[^\s/:@]{1,256}(?=:\S{0,4096}@))?:(?!\d{1,5}/|(?<=/\w:)[/\\])\S{0,4096}@"
    r"|(?:(?<=http://)|(?<=https://))[^\s/?#]{1,4096}@",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"""(?<=[?&;])(?P<name>[\w.-]{1,100})=(?:\{[^}\n]{0,256}\}|[^\s&;#?'"]+)""")
# Matched against a name in snake_case, by whole words: `author`, `keyword` and `zip_code` are no secrets.
_SECRET_NAME = re.compile(
    r"password|passwd|passphrase|passcode|secret|credential|signature|odbc_connect"
    r"|(?:token|pwd|jwt|sess(?:ion)?_?id)s?(?:_|$)"
    r"|(?:^|_)(?:pass|sig|o?auth|authorization|authentication|session|hmac)(?:_|$)"
    r"|^(?!(?:sort|order|group|partition|project|issue|primary|mon|tur|hoc)_?key$).*key(?:_id)?$"
    r"|^(?:auth|access)?_?code$"
)


def redact_urls(text: str) -> str:
    """Return `text` with the credentials and the secret query values of its URLs replaced by `***`."""
    return _PARAMETER.sub(_redact_parameter, _USERINFO.sub("***@", text))


def _redact_parameter(match: re.Match[str]) -> str:
    snake_case_name = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]|(?<=\D)(?=\d)", "_", match["name"]).lower()
    return f"{match['name']}=***" if _SECRET_NAME.search(snake_case_name) else match[0]


def remove_secrets(text: str, url: str) -> str:
    """Redact a library's message about `url`, including any part of the password that it took for a host."""
    for userinfo in _USERINFO.findall(url):
        for fragment in re.findall(r"[^@/:#?]{3,}", userinfo.partition(":")[2]):
            text = text.replace(fragment, "***")
    return redact_urls(text)
