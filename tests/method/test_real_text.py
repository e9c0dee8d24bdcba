"""Long documents, boilerplate and languages, through the whole method."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from sematopic import SemaTopic

# Each language's frame for a sentence, and its words for space, cooking and football.
LANGUAGES = {
    "en": (
        "We talked about the {} and the {}, and then about the {} and the {}.",
        "rocket orbit astronaut satellite planet telescope moon galaxy",
        "recipe oven butter garlic onion flour sauce soup",
        "goal striker referee league penalty stadium coach tournament",
    ),
    "de": (
        "Wir haben über {} und {} gesprochen, und danach auch über {} und {}.",
        "Rakete Umlaufbahn Astronaut Satellit Planet Teleskop Mond Galaxie",
        "Rezept Backofen Butter Knoblauch Zwiebel Mehl Soße Suppe",
        "Torwart Stürmer Schiedsrichter Liga Elfmeter Stadion Trainer Turnier",
    ),
    "zh": (
        "我们谈到了{}和{}。然后是{}和{}。",
        "火箭 轨道 宇航员 卫星 行星 望远镜 月球 星系",
        "食谱 烤箱 黄油 大蒜 洋葱 面粉 酱汁 面条",
        "进球 前锋 裁判 联赛 点球 球场 教练 锦标赛",
    ),
}


def test_a_long_document_can_hold_several_topics(corpus, fitted):
    texts = corpus.text.groupby(corpus.label).agg(" ".join)
    topic_by_label = fitted.documents_.topic.groupby(corpus.label).first()
    both, one = fitted.transform([f"{texts['space']} {texts['cooking']}", texts["space"]])

    assert min(both[topic_by_label[["space", "cooking"]]]) > 0.2
    assert one[topic_by_label["space"]] > 0.9


def test_boilerplate_shapes_neither_clusters_nor_terms(corpus, fitted):
    footers = [
        "\n\nThis message is confidential and meant only for its addressee. If it has reached you in error, "
        "delete it and tell the sender at once. Visit https://example.org/legal",
        "<p><b>Unsubscribe</b> from this newsletter by replying with the word stop to our office</p>",
    ]
    model = SemaTopic().fit([text + footers[index % 2] for index, text in enumerate(corpus.text)])

    assert adjusted_mutual_info_score(corpus.label, model.documents_.cluster) > 0.95
    assert set(model.vocabulary_) == set(fitted.vocabulary_)


@pytest.mark.slow
def test_several_languages_get_their_own_terms_and_subjects_stay_apart():
    random = np.random.default_rng(0)
    rows = [
        (frame.format(*random.choice(words.split(), 4, replace=False)), subject, language)
        for language, (frame, *subjects) in LANGUAGES.items()
        for subject, words in enumerate(subjects)
        for _ in range(20)
    ]
    corpus = pd.DataFrame(rows, columns=["text", "subject", "language"])
    model = SemaTopic().fit(corpus.text)

    assert "multilingual" in model.result_.encoder.model
    assert corpus.subject.groupby(model.documents_.cluster).nunique().max() == 1
    assert corpus.language.groupby(model.documents_.cluster).nunique().max() == 3
    assert {"rocket", "rakete", "火箭"} <= set(model.vocabulary_)
    assert not {"about", "über", "我们"} & set(model.vocabulary_)
