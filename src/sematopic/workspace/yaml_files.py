"""Round-trip editing of YAML files, which preserves the user's comments, order and quoting."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from sematopic.config.pipeline import format_yaml_entry
from sematopic.errors import SettingsError
from sematopic.workspace.files import write_text


@contextmanager
def edit_yaml_file(path: Path) -> Iterator[MutableMapping[Any, Any]]:
    """Yield the mapping in `path`, and write the file atomically if the block changed it."""
    text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    try:
        document = _create_parser().load(text)
    except YAMLError as error:
        raise SettingsError(f"{path} is not valid YAML. Correct this: {error}") from None
    # The parser drops the comments of a file that holds no mapping.
    header = (
        "".join(f"{line}\n" for line in text.splitlines() if line.startswith("#")) if not document else ""
    )
    document = document or CommentedMap()
    original_text = _dump_document(document)
    yield document
    if (new_text := _dump_document(document)) != original_text:
        write_text(path, header + new_text)


def build_yaml_node(value: object) -> Any:
    """Return `value` as a flow-style node, quoted so that YAML 1.1 and 1.2 read the same value."""
    return _create_parser().load(f"{{{format_yaml_entry('value', value)}}}")["value"]


def _dump_document(document: MutableMapping[Any, Any]) -> str:
    stream = StringIO()
    _create_parser().dump(document, stream)
    return stream.getvalue()


def _create_parser() -> YAML:
    parser = YAML()
    parser.preserve_quotes, parser.width = True, 2**30
    parser.representer.add_representer(
        type(None), lambda representer, _: representer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return parser
