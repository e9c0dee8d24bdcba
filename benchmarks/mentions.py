"""Measure mentions: two subjects in one text, agreement with a survey's labels, and time.

    python -m benchmarks.mentions requests CORPUS.jsonl
    python -m benchmarks.mentions survey v6framework_230831.csv

`requests` takes JSON Lines with `text` and `label`, one request per line. `survey` takes a CSV file with a
text column, a sentiment column from 1 (very positive) to 5 (very negative), and one column per theme that
is 1 where the theme applies. The column defaults are those of the NHS Friends and Family Test data set.
"""

import time
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path

import numpy as np
import pandas as pd

from sematopic import SemaTopic

_HELD_OUT_COUNT = 500  # single requests, and pairs
_MIN_THEME_SIZE = 30  # documents
_WARM_UP_SIZE = 300
_REQUEST_COUNT = 6000  # read from the corpus, unless --limit is given
_JOINERS = {"a full stop": "{}. {}", "and": "{} and {}", "a space": "{} {}"}


def fit_and_time(texts: pd.Series) -> tuple[SemaTopic, SemaTopic, pd.DataFrame]:
    """Return a plain model, a model with mentions enabled and its mentions, and print their cost."""
    SemaTopic().fit(texts[:_WARM_UP_SIZE])  # loads the encoder and the compiled kernels
    clocks = [(time.perf_counter(), time.process_time())]
    plain = SemaTopic().fit(texts, ids=texts.index)
    clocks.append((time.perf_counter(), time.process_time()))
    model = SemaTopic(settings={"mentions.enabled": True}).fit(texts, ids=texts.index)
    mentions = model.find_mentions()
    clocks.append((time.perf_counter(), time.process_time()))
    plain_seconds, mention_seconds = np.diff(clocks, axis=0)
    for name, baseline, seconds in zip(("wall", "CPU"), plain_seconds, mention_seconds, strict=True):
        print(
            f"{name} time: plain fit {baseline:.1f} s, with mentions {seconds / baseline:.2f} times that",
            flush=True,
        )
    return plain, model, mentions


def measure_requests(options: Namespace) -> None:
    """Join held-out requests on different topics, and count the texts in which both topics are found."""
    table = pd.read_json(options.corpus, lines=True, dtype=False).drop_duplicates("text")
    table = table.sample(frac=1, random_state=1, ignore_index=True)[: options.limit or _REQUEST_COUNT]
    singles, first, second = (table[start : 3 * _HELD_OUT_COUNT : 3] for start in range(3))
    plain, enabled, _ = fit_and_time(table["text"][3 * _HELD_OUT_COUNT :])
    for name, model in (("plain fit", plain), ("mentions.enabled", enabled)):
        topic_counts = model.find_mentions(singles["text"]).groupby("id")["topic"].nunique()
        print(f"{name}: single requests with a second topic {(topic_counts > 1).sum() / len(singles):.3f}")
        topics = np.column_stack([model.predict(first["text"]), model.predict(second["text"])])
        is_valid = (topics[:, 0] != topics[:, 1]) & (topics >= 0).all(axis=1)
        for requests in (first["text"], second["text"]):  # A greeting or an outlier raises no topic.
            is_valid &= requests.index.isin(model.find_mentions(requests, ids=requests.index)["id"])
        is_valid &= first["label"].to_numpy() != second["label"].to_numpy()
        for joiner, template in _JOINERS.items():
            pairs = zip(first["text"][is_valid], second["text"][is_valid], strict=True)
            texts = [template.format(left.rstrip(".?! "), right) for left, right in pairs]
            found = model.find_mentions(texts, ids=range(len(texts))).groupby("id")["topic"].agg(set)
            hits = [
                set(expected) <= found.get(index, set()) for index, expected in enumerate(topics[is_valid])
            ]
            print(f"{name}: both topics found in {np.mean(hits):.3f} of {len(hits)} pairs joined by {joiner}")


def measure_survey(options: Namespace) -> None:
    """Compare mentions with the survey's own theme and sentiment columns."""
    table = pd.read_csv(options.corpus, encoding_errors="replace", low_memory=False)
    table = table.dropna(subset=options.text_column)[: options.limit]
    themes = table.iloc[:, list(table.columns).index(options.sentiment_column) + 1 :]
    themes = themes.apply(pd.to_numeric, errors="coerce") == 1
    themes = themes.loc[:, themes.sum() >= _MIN_THEME_SIZE]
    plain, _, mentions = fit_and_time(table[options.text_column])
    for name, assignments in (("documents, plain fit", plain.documents_), ("mentions", mentions)):
        scores = {level: compute_best_f1(assignments, level, themes) for level in ("topic", "subtopic")}
        for level, score in scores.items():
            print(f"{name}, {assignments[level].nunique()} {level}s: mean best F1 {score.mean():.3f}")
        print(f"{name}, either level: mean best F1 {np.maximum(*scores.values()).mean():.3f}")
    print(f"{themes.shape[1]} themes with at least {_MIN_THEME_SIZE} documents")

    ratings = table[options.sentiment_column]
    sentiments = mentions.groupby("id")["sentiment"].mean().reindex(table.index)
    for name, rated in (("with a mention", ratings[sentiments.notna()]), ("all, none is an error", ratings)):
        recalls = (
            (sentiments[rated.index[rated < 3]] > 0).mean(),
            (sentiments[rated.index[rated > 3]] < 0).mean(),
        )
        print(f"sentiment, {name}: balanced accuracy {np.mean(recalls):.3f}, recalls {np.round(recalls, 3)}")


def compute_best_f1(assignments: pd.DataFrame, level: str, themes: pd.DataFrame) -> np.ndarray:
    """Return, for each of `themes`, the highest F1 that the documents of any one group reach."""
    assigned = assignments[assignments[level] >= 0]
    membership = pd.crosstab(assigned["id"].to_numpy(), assigned[level].to_numpy()) > 0
    groups = membership.reindex(themes.index, fill_value=False).to_numpy(float)
    labels = themes.to_numpy(float)
    f1 = 2 * (labels.T @ groups) / (labels.sum(axis=0)[:, None] + groups.sum(axis=0))
    return f1.max(axis=1)


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=("requests", "survey"))
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--limit", type=int, help="use only this many documents")
    parser.add_argument("--text-column", default="FFT answer")
    parser.add_argument("--sentiment-column", default="Comment sentiment", help="the theme columns follow it")
    options = parser.parse_args()
    (measure_requests if options.trial == "requests" else measure_survey)(options)


if __name__ == "__main__":
    main()
