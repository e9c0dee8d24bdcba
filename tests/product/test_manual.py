"""The README and docs/ match the product: their examples run and their links resolve."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from sematopic.cli.app import app
from sematopic.config.pipeline import PipelineSettings

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): MarkdownIt("commonmark").enable("table").parse(path.read_text("utf-8"))
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
QUICK_PAGES = ("README.md", "docs/library.md")
# These run until interrupted. tests/pipeline starts and stops them.
SERVER_COMMAND = re.compile(
    r"^(sematopic (schedule|ui|explore)|mlflow models serve|dask (scheduler|worker))\b.*", re.M
)


def extract_examples(page, language, include_not_run=False):
    tokens = PAGES[page]
    return "\n".join(
        token.content.replace("\\\n", " ")
        for previous, token in pairwise(tokens)
        if token.info == language and (include_not_run or not previous.content.startswith("<!-- not run: "))
    )


def list_inline_tokens(page):
    return [child for token in PAGES[page] for child in token.children or ()]


def list_code_spans(page):
    return [token.content for token in list_inline_tokens(page) if token.type == "code_inline"]


def list_links(page):
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in list_inline_tokens(page)]
    targets += [source for token in PAGES[page] for source in re.findall(r'<img src="(.*?)"', token.content)]
    return [target for target in targets if target and "://" not in target]


def list_anchors(page):
    tokens = PAGES[page]
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for link in list_links(page):
        name, _, anchor = link.partition("#")
        target = ((ROOT / page).parent / name).resolve() if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target.relative_to(ROOT).as_posix()), link


def test_the_readme_links_to_every_page():
    assert set(PAGES) - set(list_links("README.md")) == {"README.md"}


@pytest.mark.parametrize("name", ["settings", "api"])
def test_a_generated_page_is_current(name):
    expected = runpy.run_path(str(ROOT / f"scripts/generate_{name}_page.py"))["render_page"]()

    assert (ROOT / f"docs/{name}.md").read_text("utf-8") == expected, "Run `make reference-pages`."


def test_every_public_method_has_an_example():
    sections = (ROOT / "docs/api.md").read_text("utf-8").split("\n### SemaTopic.")[1:]

    assert len(sections) > 15
    assert [section.split()[0] for section in sections if ">>>" not in section] == []


def test_every_setting_is_documented():
    assert set(PipelineSettings.list_dotted_keys()) <= set(list_code_spans("docs/settings.md"))


@pytest.mark.parametrize("page", PAGES)
def test_commands_options_and_settings_exist(page):
    keys = PipelineSettings.list_dotted_keys()
    sections = "|".join({key.split(".")[0] for key in keys})
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M)

    for line in [*extract_examples(page, "sh", include_not_run=True).splitlines(), *list_code_spans(page)]:
        for key in re.findall(rf"(?:^|[ \"])((?:{sections})\.[a-z_]+)(?=$|[=:\"])", line):
            assert key in keys or re.search(r"\.(html|parquet|py|md|jsonl?|csv|xlsx)$", key), line
        if line.startswith("make "):
            assert {word for word in shlex.split(line, comments=True)[1:] if "=" not in word} <= {*targets}
        if re.match("sematopic [a-z]", line):
            command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
            while words and hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            options = {
                name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)
            }
            assert {word for word in words if word.startswith("--")} <= {*options, "--help"}, line


@pytest.mark.parametrize("page", QUICK_PAGES)
def test_the_main_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    exec(compile(extract_examples(page, "python"), page, "exec"), {})

    assert "label" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_examples(page, "sh") or extract_examples(page, "python")]
)
def test_every_example_runs(page, tmp_path, make_corpus):
    for name, corpus in {"tickets": make_corpus(), "this-week": make_corpus(size=15, seed=1)}.items():
        tickets = corpus.drop(columns="label").rename(columns={"text": "body", "date": "created"})
        tickets.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "examples.py").write_text(extract_examples(page, "python"), "utf-8")
    commands = SERVER_COMMAND.sub("", extract_examples(page, "sh"))
    script = f"{commands}\npython {shlex.quote(str(tmp_path / 'examples.py'))}"
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.org"}

    process = subprocess.run(
        ["bash", "-eux", "-c", script],
        cwd=tmp_path,
        env=os.environ | environment,
        input="y\n" * 10,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    assert process.returncode == 0, process.stdout[-4000:]
