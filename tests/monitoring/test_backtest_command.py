"""`sematopic backtest`, called in this process."""

import pandas as pd
import pytest

from sematopic.cli.commands.backtest import backtest_corpus
from sematopic.errors import InputError


@pytest.fixture
def corpus_path(corpus, make_corpus, tmp_path):
    dates = pd.to_datetime(["2024-01-15", "2024-01-20", "2024-02-10", "2024-01-25"] * 60)
    incident = make_corpus(["music"], 12).assign(date=pd.Timestamp("2024-02-20"))
    path = tmp_path / "input" / "tickets.csv"
    path.parent.mkdir()
    pd.concat([corpus.assign(date=dates), incident]).drop(columns="label").to_csv(path, index=False)
    return path


def test_backtest_prints_and_writes_the_alerts(corpus_path, tmp_path, capsys):
    output_path, directory = tmp_path / "alerts.csv", tmp_path / "workspace"
    backtest_corpus(str(corpus_path), directory=directory, period="month", output_path=output_path)

    assert "Alerts: 1, in 1 of 1 runs." in capsys.readouterr().out
    assert pd.read_csv(output_path).kind.tolist() == ["emerging"]
    assert not directory.exists()


@pytest.mark.parametrize("source", ["tickets.csv", "*.csv", ""])
def test_backtest_refuses_to_overwrite_its_corpus(corpus_path, tmp_path, source):
    content = corpus_path.read_bytes()
    with pytest.raises(InputError, match="part of the corpus"):
        backtest_corpus(
            str(corpus_path.parent / source), directory=tmp_path / "workspace", output_path=corpus_path
        )
    assert corpus_path.read_bytes() == content
