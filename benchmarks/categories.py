"""Measure seeds, given categories, corrections and calibration on a corpus with a `label` column.

Usage: python -m benchmarks.categories TRIAL CORPUS.jsonl [--vectors VECTORS.npy] [--draws 1]

seeds        Ten categories with five examples each, and three that the corpus lacks.
labelled     10% of the rows labelled, then 100 corrections.
corrections  100 corrections of a model without categories.
probability  Calibration without categories. --unrelated names a corpus on other subjects.
"""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from benchmarks.zero_shot import measure_zero_shot
from sematopic import SemaTopic

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_CORRECTION_COUNT = 100
_UNRELATED_COUNT = 300

type Figures = dict[str, float]


def get_document_labels(model: SemaTopic) -> pd.Series:
    return model.documents_["topic"].map(model.topics_.set_index("topic")["label"])


def compute_calibration_error(probabilities: pd.Series, is_correct: pd.Series) -> float:
    """Return the expected calibration error over ten bins of equal width."""
    gaps = (probabilities - is_correct).groupby((probabilities * 10).astype(int).clip(upper=9)).sum()
    return float(gaps.abs().sum() / len(probabilities))


def measure_seeds(corpus: pd.DataFrame, vectors: np.ndarray, draw: int, options: Namespace) -> Figures:
    """Seed ten categories with five examples each, and three more whose documents are removed."""
    random = np.random.default_rng(draw)
    names = random.choice(corpus["label"].unique(), 13, replace=False).tolist()
    present, absent = names[:10], names[10:]
    examples = {name: corpus[corpus["label"] == name].sample(5, random_state=draw) for name in names}
    is_kept = ~corpus["label"].isin(absent) & ~corpus.index.isin(pd.concat(examples.values()).index)
    kept = corpus[is_kept]
    seeds = {name: rows["text"].tolist() for name, rows in examples.items()}
    model = SemaTopic(embedding_model=ENCODER, seeds=seeds).fit(kept["text"], embeddings=vectors[is_kept])
    predicted = get_document_labels(model).fillna("")
    figures = {
        "seeds: macro F1": f1_score(kept["label"], predicted, labels=present, average="macro"),
        "absent seed: mean share taken": float(np.mean([(predicted == name).mean() for name in absent])),
    }
    if options.peers:
        present_seeds = {name: seeds[name] for name in present}
        figures |= measure_zero_shot(options.peers, kept, vectors[is_kept], present_seeds)
    return figures


def measure_labelled_rows(corpus: pd.DataFrame, vectors: np.ndarray, draw: int, _: Namespace) -> Figures:
    """Label 10% of the rows, then correct 100 documents."""
    is_given = np.random.default_rng(draw).random(len(corpus)) < 0.1
    labels = corpus["label"]
    model = SemaTopic().fit(corpus["text"], embeddings=vectors, categories=labels.where(is_given))
    is_correct = (get_document_labels(model) == labels)[~is_given]
    figures = {
        "accuracy": is_correct.mean(),
        "calibration error": compute_calibration_error(
            model.documents_["probability"][~is_given], is_correct
        ),
    }
    for strength in (1, 30):
        baseline = LogisticRegression(alpha=1 / strength, max_iter=200)
        baseline.fit(vectors[is_given], labels[is_given])
        figures[f"logistic regression, C={strength}"] = baseline.score(vectors[~is_given], labels[~is_given])
    return figures | count_removed_errors(model, labels, draw)


def measure_corrections(corpus: pd.DataFrame, vectors: np.ndarray, draw: int, _: Namespace) -> Figures:
    """Correct 100 documents of a model without categories."""
    return count_removed_errors(
        SemaTopic(draw).fit(corpus["text"], embeddings=vectors), corpus["label"], draw
    )


def count_removed_errors(model: SemaTopic, labels: pd.Series, draw: int) -> Figures:
    """Return the net errors that 100 moves remove. A topic means its most frequent label.

    Of the 100 reviewed documents, a correct one is moved to its own topic, and one whose label has no topic
    is left as it is. Two other choices move only errors: the first in `review`'s list, and random ones.
    """
    documents = model.documents_
    counts = pd.crosstab(documents["topic"], labels).drop(index=-1, errors="ignore")
    meanings = counts.idxmax(axis=1)
    is_correct = documents["topic"].map(meanings) == labels
    targets = documents["topic"].where(is_correct, labels.map(counts.max(axis=1).groupby(meanings).idxmax()))
    is_fixable = ~is_correct & targets.notna() & (documents["topic"] >= 0)

    def count_gain(rows: pd.Index) -> int:
        moved = targets[rows].dropna().astype(int)
        edited = model.edit(move=dict(zip(documents["id"][moved.index], moved, strict=True)))
        return int((edited.documents_["topic"].map(meanings) == labels).sum() - is_correct.sum())

    listed = model.review(30 * _CORRECTION_COUNT).index
    shuffled = documents.index[is_fixable].to_series().sample(frac=1, random_state=draw).index
    return {
        "errors that a move can fix": is_fixable.sum(),
        "wrong among the 100 reviewed": is_fixable[listed[:_CORRECTION_COUNT]].sum(),
        "removed by 100 reviewed documents": count_gain(listed[:_CORRECTION_COUNT]),
        "removed by review's first 100 errors": count_gain(listed[is_fixable[listed]][:_CORRECTION_COUNT]),
        "removed by 100 random errors": count_gain(shuffled[:_CORRECTION_COUNT]),
    }


def measure_probability(corpus: pd.DataFrame, vectors: np.ndarray, draw: int, options: Namespace) -> Figures:
    """Assign 15% of the documents by a model of the rest, and compare with a fit of the whole corpus.

    An assignment is correct if either of the document's two topics is the other's largest counterpart.
    """
    is_held_out = np.random.default_rng(draw).random(len(corpus)) < 0.15
    texts = corpus["text"]
    reference = SemaTopic(draw).fit(texts, embeddings=vectors).documents_["topic"]
    model = SemaTopic(draw, embedding_model=ENCODER).fit(
        texts[~is_held_out], embeddings=vectors[~is_held_out]
    )
    overlap = pd.crosstab(model.documents_["topic"], reference[~is_held_out])
    assigned, expected = model.assign(texts[is_held_out], vectors[is_held_out]), reference[is_held_out]
    is_correct = (assigned["topic"].map(overlap.idxmax(axis=1)) == expected) | (
        expected.map(overlap.idxmax(axis=0)) == assigned["topic"]
    )
    figures = {
        "held out: mean probability": assigned["probability"].mean(),
        "held out: agreement with the whole fit": is_correct.mean(),
        "held out: calibration error": compute_calibration_error(assigned["probability"], is_correct),
    }
    if options.unrelated:
        unrelated = pd.read_json(options.unrelated, lines=True, dtype=False)["text"]
        probabilities = model.assign(unrelated.sample(_UNRELATED_COUNT, random_state=draw))["probability"]
        figures["unrelated: mean probability"] = probabilities.mean()
        figures["unrelated: share above 0.5"] = (probabilities > 0.5).mean()
    return figures


TRIALS = {
    "seeds": measure_seeds,
    "labelled": measure_labelled_rows,
    "corrections": measure_corrections,
    "probability": measure_probability,
}


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--vectors", type=Path, help=f"a .npy file of {ENCODER} vectors, one per row")
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--peers", type=Path, help="the Python of an environment with BERTopic")
    parser.add_argument("--unrelated", type=Path, help="a JSON Lines corpus whose texts fit no topic")
    options = parser.parse_args()
    corpus = pd.read_json(options.corpus, lines=True, dtype=False)
    vectors = np.load(options.vectors) if options.vectors else SemaTopic().fit(corpus["text"]).embeddings_
    rows = [TRIALS[options.trial](corpus, vectors, draw, options) for draw in range(options.draws)]
    print(pd.DataFrame(rows).T.assign(mean=lambda table: table.mean(axis=1)).round(4).to_string())


if __name__ == "__main__":
    main()
