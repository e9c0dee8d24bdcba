import numpy as np
import pytest

from sematopic.config.text import TextSettings
from sematopic.preprocessing.tokenizer import learn_terms
from sematopic.schema.preprocessing import RULES_VERSION, CleaningRules
from sematopic.training.preprocessing import CleaningAudit, clean_corpus

SETTINGS = TextSettings(entities=None)
FOOTER = "Harbour Lane Trading is registered in Scotland. Our offices are open on weekdays from nine to five."


@pytest.fixture(scope="module")
def old_texts(corpus):
    return tuple(corpus.text)


@pytest.fixture(scope="module")
def new_texts(make_corpus):
    return tuple(make_corpus(size=5, seed=1).text)


def update_corpus(old_texts, new_texts, rules=None):
    rules = rules or clean_corpus(old_texts, SETTINGS, None).rules
    is_new = np.arange(len(old_texts) + len(new_texts)) >= len(old_texts)
    return rules, clean_corpus((*old_texts, *new_texts), SETTINGS, rules, is_new)


def test_update_learns_a_footer_that_first_appears_in_the_batch(old_texts, new_texts):
    rules, cleaned = update_corpus(old_texts, [f"{text}\n\n{FOOTER}" for text in new_texts])
    assert cleaned.rules != rules
    assert cleaned.texts == [*old_texts, *new_texts]


def test_update_with_similar_texts_keeps_the_rules(old_texts, new_texts):
    rules, cleaned = update_corpus(
        *(tuple(f"{text} {FOOTER}" for text in part) for part in (old_texts, new_texts))
    )
    assert rules.boilerplate_hashes
    assert cleaned.rules == rules


def test_update_learns_a_language_that_first_appears_in_the_batch(old_texts):
    nouns = ["Rechnung", "Lieferung", "Bestellung", "Zahlung", "Karte", "Antwort"]
    german = [f"Die {a} ist leider nicht mit der {b} angekommen" for a in nouns[:2] for b in nouns]
    rules, cleaned = update_corpus(old_texts, german)
    assert cleaned.rules.languages == ("en", "de")
    parent, _ = learn_terms(old_texts, rules, SETTINGS, None)
    assert "die" not in learn_terms(cleaned.texts, cleaned.rules, SETTINGS, parent)[1].vocabulary


def test_version_1_rules_are_replaced_by_an_update_only(old_texts):
    inherited = CleaningRules(("en",), version=1)
    assert update_corpus(old_texts, (), inherited)[1].rules.version == RULES_VERSION
    assert clean_corpus(old_texts, SETTINGS, inherited).rules == inherited


def test_summary_counts_documents_and_contains_no_text(old_texts):
    texts = (*(f"{text} {FOOTER}" for text in old_texts[:20]), "<p>The lift is stuck</p>", *old_texts[20:])
    inverse_indices = np.array([*range(len(texts)), 20, 20, -1])
    audit = CleaningAudit(np.array(list(map(len, texts))))
    audit.record_shard(np.arange(len(texts)), clean_corpus(texts, SETTINGS, None))
    summary = audit.build_summary(inverse_indices)
    assert summary.document_counts == {"HTML markup": 3, "repeated notices and footers": 20}
    expected_share = (20 * len(f" {FOOTER}") + 3 * 7) / sum(len(texts[i]) for i in inverse_indices[:-1])
    assert summary.removed_share == pytest.approx(expected_share)
    assert summary.distinct_before == summary.distinct_after == len(texts)
