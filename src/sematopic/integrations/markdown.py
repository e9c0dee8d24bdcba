"""Markdown for Prefect's and MLflow's interfaces, in which labels and terms are displayed literally."""

import re
from collections.abc import Iterable, Sequence

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~#&!:@]")


def escape_markdown(value: object) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))


def render_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *([escape_markdown(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
