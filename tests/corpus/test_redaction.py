import pytest

from sematopic.config.corpus import CorpusSettings
from sematopic.corpus.read import read_corpus
from sematopic.errors import SemaTopicError
from sematopic.utils.redaction import redact_urls


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Reading postgresql://ann:pw@db:5432/x failed", "Reading postgresql://***@db:5432/x failed"),
        ("s3://AKIA:/a/b+c@d#e@bucket/key.csv", "s3://***@bucket/key.csv"),
        ("https://ghp_token@example.org/a.csv", "https://***@example.org/a.csv"),
        (
            "'https://h/a?X-Amz-Signature=f0&page=2&api_key=k'",
            "'https://h/a?X-Amz-Signature=***&page=2&api_key=***'",
        ),
        ("mssql+pyodbc:///?odbc_connect=UID%3Da%3BPWD%3Db", "mssql+pyodbc:///?odbc_connect=***"),
        ("simplecache::ftp://a:b@h/x and ftp://c:d@h/y", "simplecache::ftp://***@h/x and ftp://***@h/y"),
    ],
)
def test_credentials_are_masked(text, masked):
    assert redact_urls(text) == redact_urls(masked) == masked


@pytest.mark.parametrize(
    "name",
    [
        "token",
        "access_token",
        "apiKey",
        "key",
        "pwd",
        "client_secret",
        "sig",
        "code",
        "AWSAccessKeyId",
        "auth",
    ],
)
def test_secret_parameters_are_masked(name):
    assert redact_urls(f"https://h/a?page=1&{name}=abc&b=2") == f"https://h/a?page=1&{name}=***&b=2"


def test_a_url_inside_a_parameter_is_redacted_too():
    assert redact_urls("https://h/a?next=https://g/b?token=abc") == "https://h/a?next=https://g/b?token=***"


def test_a_user_name_may_be_an_email_address():
    assert redact_urls("postgresql://ann@corp:hunter2@db/x") == "postgresql://***@db/x"


@pytest.mark.parametrize(
    "text",
    [
        "ann@example.org",
        "http://h:8080/@ann?page=2",
        "file://C:/a@b.csv",
        "a?b",
        "ssh://git@example.org/team/data.git",
        "ssh://git@example.org:2222/team/data.git",
        "abfs://container@account.example.org/a.csv",
        "https://h/a.csv?author=li&keyword=owl&zip_code=123&design=a&passenger=2&sort_key=date",
    ],
)
def test_other_text_is_left_alone(text):
    assert redact_urls(text) == text


@pytest.mark.parametrize("query", [None, "SELECT 1"])
def test_no_error_shows_a_password(query):
    with pytest.raises(SemaTopicError, match="unknown://") as error_info:
        read_corpus("unknown://ann:hunter2@nowhere/a.csv?sig=hunter2", CorpusSettings(query=query))
    assert "hunter2" not in str(error_info.value)
    assert error_info.value.__suppress_context__


def test_a_misread_password_is_not_shown_in_parts():
    with pytest.raises(SemaTopicError, match="cannot be read") as error_info:
        read_corpus("unknown://ann:a@b:hunter2@nowhere/db", CorpusSettings(query="SELECT 1"))
    assert "hunter2" not in str(error_info.value)
