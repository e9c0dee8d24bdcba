"""The command line in this process, with the steps of a revision called without Prefect and MLflow.

tests/pipeline covers the same commands as subprocesses, on the real services.
"""

import json
import shutil
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from sematopic.cli.app import app
from sematopic.integrations import dvc
from sematopic.pipeline import revision, validation
from sematopic.training.executor import create_thread_executor


def create_revision_directly(plan):
    checks = validation.check_inputs(plan)
    with create_thread_executor() as executor:
        model = revision.fit_model(plan, executor)
    outcome = revision.commit_revision(plan, model, checks + validation.check_results(plan, model), {}, 0)
    dvc.add_revisions(plan.history)
    return outcome


@dataclass
class InProcessCli:
    root: Path

    def run(self, *arguments, status=0):
        """Run a command in `root` and return its output. A `SemaTopicError` propagates."""
        with chdir(self.root), pytest.MonkeyPatch.context() as patch:
            patch.setattr("sematopic.operations.flow_runner.run_revision_flow", create_revision_directly)
            for module in ("pipeline.planning", "operations.revisions"):
                patch.setattr(f"sematopic.{module}.publish_revisions", lambda *_: None)
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def write_corpus(self, frame, name="corpus.csv"):
        frame.to_csv(self.root / name, index=False)

    def read_table(self, name, directory="out"):
        return pd.read_parquet(self.root / directory / f"{name}.parquet")

    def read_history(self):
        return json.loads((self.root / "data" / "history.json").read_text())


@pytest.fixture
def empty_cli(tmp_path):
    (tmp_path / "empty").mkdir()
    return InProcessCli(tmp_path / "empty")


@pytest.fixture(scope="session")
def base_corpus(make_corpus):
    return make_corpus(size=25)


@pytest.fixture(scope="session")
def batch(make_corpus):
    return make_corpus(size=3, seed=1)


@pytest.fixture(scope="session")
def first_revision_root(tmp_path_factory, base_corpus):
    cli = InProcessCli(tmp_path_factory.mktemp("first-revision"))
    cli.write_corpus(base_corpus)
    cli.run("init", "--set", "text.entities=null")
    cli.run("run", "corpus.csv")
    return cli.root


@pytest.fixture(scope="session")
def appended_root(tmp_path_factory, first_revision_root, batch):
    cli = InProcessCli(shutil.copytree(first_revision_root, tmp_path_factory.mktemp("appended") / "copy"))
    cli.write_corpus(batch, "batch.csv")
    cli.run("run", "batch.csv", "--append")
    return cli.root


@pytest.fixture
def cli(first_revision_root, tmp_path):
    """A workspace that was set up with `init`, and has one revision of `base_corpus` from corpus.csv."""
    return InProcessCli(shutil.copytree(first_revision_root, tmp_path / "copy"))


@pytest.fixture
def appended_cli(appended_root, tmp_path):
    """The workspace of `cli`, with `batch` appended as revision 2."""
    return InProcessCli(shutil.copytree(appended_root, tmp_path / "copy"))
