import pytest

from sematopic.config.text import TextSettings
from sematopic.errors import SettingsError, UnavailableError
from sematopic.preprocessing import segmentation, stop_words
from sematopic.preprocessing.cleaning import clean_texts, learn_cleaning_rules
from sematopic.preprocessing.language_detection import detect_corpus_languages, detect_document_languages
from sematopic.preprocessing.tokenizer import learn_terms

SENTENCES = {
    "en": "The children were playing in the gardens behind their houses all through the summer.",
    "fr": "Les chevaux de l'agriculteur dorment près du cheval blanc, et le cheval ne bouge pas.",
    "zh": "我们今天在北京的大学里学习了人工智能和经济学。",
    "ja": "東京の病院で新しいコンピューターの修理をお願いしました。",
}


def test_short_and_noisy_english_is_english():
    texts = ["pls hlp", "ERR 0x80 svchost", "glioblastoma idh1", "Giuseppe Verdi", "wifi", "lost card", "ta"]
    assert detect_corpus_languages(texts * 10, "auto") == ("en",)


def test_three_percent_foreign_documents_keep_a_corpus_english():
    assert detect_corpus_languages([SENTENCES["en"]] * 97 + [SENTENCES["fr"]] * 3, "auto") == ("en",)


def test_languages_are_sorted_by_frequency_and_detected_per_document():
    codes = ["fr"] * 9 + ["zh"] * 7 + ["en"] * 5 + ["ja"] * 3
    texts = [SENTENCES[code] for code in codes]
    languages = detect_corpus_languages(texts, "auto")
    assert languages == ("fr", "zh", "en", "ja")
    assert detect_document_languages(texts, languages) == codes


def test_each_document_gets_its_own_stop_words_lemmas_and_word_breaks():
    texts = list(SENTENCES.values())
    cleaning = learn_cleaning_rules(texts, TextSettings())
    english, french, chinese, japanese = learn_terms(
        clean_texts(texts, cleaning), cleaning, TextSettings(), None
    )[1].to_lists()
    assert english == ["children", "playing", "gardens", "houses", "summer"]
    assert french == ["cheval", "agriculteur", "dorment", "cheval", "blanc", "cheval", "bouge"]
    assert chinese == ["北京", "大学", "学习", "人工智能", "经济学"]
    assert {"東京", "病院", "コンピューター", "修理"} <= set(japanese)
    assert not {"の", "した"} & set(japanese)


def test_language_setting_is_validated():
    assert detect_corpus_languages([SENTENCES["en"]], "DE") == ("de",)
    with pytest.raises(SettingsError, match="two-letter code"):
        detect_corpus_languages([], "english")


def test_stop_word_cache_is_rebuilt_when_corrupt(tmp_path, monkeypatch):
    monkeypatch.setattr("sematopic.utils.json_cache.user_cache_path", lambda name: tmp_path)
    load_uncached = stop_words.load_stop_words.__wrapped__
    expected = load_uncached("de")
    (path,) = tmp_path.iterdir()
    path.write_text("[")
    assert "und" in expected
    assert load_uncached("de") == expected
    path.write_text('["cached"]')
    assert "cached" in load_uncached("de")


def tokenize_in_language(texts, language):
    settings = TextSettings(language=language)
    rules = learn_cleaning_rules(texts, settings)
    return learn_terms(clean_texts(texts, rules), rules, settings, None)[1].to_lists()


def test_turkish_case_variants_are_one_term():
    actual = tokenize_in_language(["İzmir ışık", "İZMİR IŞIK", "izmir'de Işık", "IZMIR"], "tr")  # noqa: RUF001
    assert actual == [["izmir", "ışık"]] * 3 + [["izmir"]]  # noqa: RUF001


def test_korean_particles_are_not_part_of_a_term():
    actual = tokenize_in_language(["냉장고가", "냉장고를", "냉장고에서는", "USB를"], "ko")
    assert actual == [["냉장고"]] * 3 + [["usb"]]


def test_vietnamese_words_of_two_syllables_stay_whole():
    (actual,) = tokenize_in_language(["Ngân hàng tăng lãi suất, nhưng khách hàng báo lỗi ORA-00942."], "vi")
    assert {"ngân hàng", "lãi suất", "khách hàng", "ora-00942"} <= set(actual)


def test_traditional_chinese_keeps_its_characters_and_loses_its_stop_words():
    (actual,) = tokenize_in_language(["因為這家醫院沒有電梯，我們應該聯絡護士。"], "zh")  # noqa: RUF001
    assert actual == ["醫院", "電梯", "聯絡", "護士"]


def test_missing_segmenter_is_requested_only_for_the_main_language(monkeypatch):
    monkeypatch.setattr(segmentation, "find_spec", lambda package: None)
    with pytest.raises(UnavailableError, match="pip install kiwipiepy"):
        segmentation.select_segmented_languages(("ko", "en"))
    assert segmentation.select_segmented_languages(("en", "ko")) == ()
