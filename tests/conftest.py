import numpy as np
import pandas as pd
import pytest

SUBJECTS = {
    "space": "rocket orbit astronaut satellite planet telescope launch moon galaxy comet spacecraft "
    "gravity asteroid shuttle lunar nebula cosmos booster meteor capsule",
    "cooking": "recipe oven butter garlic onion flour sauce simmer dough pepper kitchen pasta soup "
    "roast spice skillet vinegar pastry broth dessert",
    "football": "goal striker referee league penalty stadium coach midfielder tournament defender "
    "goalkeeper tackle offside trophy halftime captain winger kickoff derby fans",
    "finance": "bank loan mortgage investor dividend inflation bond credit shares currency portfolio "
    "profit equity broker deposit debt revenue treasury savings audit",
    "medicine": "doctor patient surgery vaccine hospital diagnosis nurse infection therapy symptom clinic "
    "antibiotic fever dose tumour prescription virus surgeon ward disease",
    "music": "guitar piano melody concert orchestra singer album rhythm violin chorus drummer lyrics "
    "symphony chord jazz trumpet opera harmony song composer",
    "gardening": "soil seedling compost roses shrub lawn weeds mulch tulip greenhouse hedge fertiliser "
    "blossom shovel orchard fern pruning daffodil trellis petals",
    "computing": "software compiler database server keyboard algorithm laptop processor programmer network "
    "browser debugger kernel router encryption firmware cache linux python terminal",
}
FRAMES = (
    "The {} and the {} were with a {} by the {}.",
    "We had a {} for the {}, but no {} or {}.",
    "There is some {} in their {} after {} and {}.",
    "Why was this {} under that {} before our {} had its {}?",
)


@pytest.fixture(scope="session")
def make_corpus():
    def make(subjects=("space", "cooking", "football", "finance"), size=60, seed=0):
        rows = []
        for subject in subjects:
            random = np.random.default_rng([seed, list(SUBJECTS).index(subject)])
            words = SUBJECTS[subject].split()
            weights = 1 / np.arange(3, len(words) + 3)
            for number in range(size):
                sentences = (
                    frame.format(*random.choice(words, 4, replace=False, p=weights / weights.sum()))
                    for frame in random.permutation(FRAMES)[:3].tolist()
                )
                date = pd.Timestamp("2024-01-01") + pd.Timedelta(days=int(random.integers(365)))
                rows.append((f"{subject}-{seed}-{number}", " ".join(sentences), subject, date))
        return pd.DataFrame(rows, columns=["id", "text", "label", "date"])

    return make


@pytest.fixture(scope="session")
def corpus(make_corpus):
    return make_corpus()


@pytest.fixture(scope="session")
def fitted(corpus):
    from sematopic import SemaTopic

    return SemaTopic().fit(corpus.text, ids=corpus.id, dates=corpus.date)
