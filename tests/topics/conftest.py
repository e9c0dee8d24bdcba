from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from sematopic import SemaTopic

# Each area has two subjects, and each subject two cases. The first word of a case is its name.
CASES = [
    "invoice total vat", "receipt copy printed", "refund bank pending", "chargeback dispute fraud",
    "parcel crushed box", "pallet forklift dock", "courier late driver", "postman missed doorbell",
    "password reset email", "passkey phone fingerprint", "profile avatar photo", "nickname display handle",
]  # fmt: skip
SUBJECTS = [
    "billing document",
    "money return",
    "freight damage",
    "delivery delay",
    "login access",
    "page edit",
]
AREAS = ["finance ledger", "logistics depot", "account portal"]
FILLERS = [f"{first}{second}" for first in ("zor", "quin", "vel", "mar") for second in ("bax", "dix", "pux")]


@pytest.fixture(scope="session")
def nested_corpus():
    """600 documents with planted areas, subjects and cases, and embeddings that nest in the same way."""
    rng, cases = np.random.default_rng(0), np.repeat(np.arange(12), 50)
    texts = []
    for index, case in enumerate(cases):
        name, *details = CASES[case].split()
        words = [name, rng.choice(details), *rng.choice(FILLERS, 2)]
        words += [*SUBJECTS[case // 2].split(), rng.choice(AREAS[case // 4].split())]
        texts.append(" and the ".join(rng.permutation(words)) + f" {index}")
    centers = rng.normal(size=(3, 96))[cases // 4] + 0.55 * rng.normal(size=(6, 96))[cases // 2]
    centers += 0.3 * rng.normal(size=(12, 96))[cases]
    embeddings = centers + 0.7 * rng.normal(size=centers.shape)
    return SimpleNamespace(texts=pd.Series(texts), embeddings=embeddings, cases=cases)


@pytest.fixture(scope="session")
def fit_nested(nested_corpus):
    def fit(**settings):
        settings = {"clustering.microclusters": "voronoi", "text.boilerplate": False} | settings
        return SemaTopic(settings=settings).fit(nested_corpus.texts, embeddings=nested_corpus.embeddings)

    return fit


@pytest.fixture(scope="session")
def nested_model(fit_nested):
    return fit_nested()
