"""Tokenized example texts, and how the corpus uses each word.

Word classes are estimated from the function words that precede a word, not from its morphology. They are
available for English only; in other languages every word counts as a noun.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from sematopic.preprocessing.lemmatization import is_common_word, is_english_word, lemmatize_word

POSSESSIVES = frozenset({"my", "our", "your", "their", "his", "her", "its"})
DETERMINERS = POSSESSIVES | {"a", "an", "the", "this"}
PREPOSITIONS = frozenset({"of", "for", "in", "on", "to", "with", "by", "from", "at", "about"})
COPULAS = frozenset({"is", "are", "was", "were", "be", "been", "being", "has", "have", "had", "got"})
# Verbs that say little without their complement, so that a phrase should not start or end with one.
LIGHT_VERBS = frozenset({"cause", "come", "get", "go", "look", "make", "need", "say", "try", "want"}) | {
    "coming",
    "going",
    "getting",
    "looking",
    "making",
    "saying",
    "trying",
}
NEGATIONS = frozenset({"not", "no"})
_BEFORE_NOUNS = DETERMINERS | PREPOSITIONS - {"to"} | {"any", "some", "no", "these", "those", "what", "which"}
_BEFORE_VERBS = frozenset(
    {
        "i",
        "we",
        "you",
        "they",
        "he",
        "she",
        "it",
        "to",
        "can",
        "could",
        "will",
        "would",
        "should",
        "not",
        "please",
    }
    | {"don't", "doesn't", "didn't", "won't", "can't", "cannot", "me", "that", "who"}
)
_AFTER_VERBS = POSSESSIVES | {"a", "an", "the", "me", "us", "him", "them"}
_BEFORE_ADJECTIVES = COPULAS | {"very", "so", "really", "too", "extremely", "how", "more", "most", "always"}
SENTENCE_ENDS = frozenset(".!?:\n")

UNSPACED_SCRIPT = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
# \w would cut Hindi or Thai at each vowel sign.
_LETTERS = r"[^\s\x00-/:-@\[-^`{-\xbf\u2000-\u2bff\u3000-\u9fff\uff00-\uffef]+"
_TOKEN_PATTERN = re.compile(rf"#?{_LETTERS}(?:[-'&]{_LETTERS})*|\S|\n")


def split_words(text: str) -> list[str]:
    """Return the words and punctuation of `text`. Each character of an unspaced script is one token."""
    return _TOKEN_PATTERN.findall(text.replace("’", "'"))


class WordStatistics:
    """Usage counts of the words in a sample of the corpus.

    Parameters
    ----------
    texts : iterable of str
        Distinct example texts.
    stop_words : collection of str
    term_words : collection of str
        The words of the ranked terms. They are content words even if they are in `stop_words`.
    language : str
        The code of the corpus's most frequent language.
    """

    def __init__(
        self, texts: Iterable[str], stop_words: Collection[str], term_words: Collection[str], language: str
    ) -> None:
        self.is_english = language == "en"
        function_words = _BEFORE_NOUNS | _BEFORE_VERBS | COPULAS | {"and"} if self.is_english else frozenset()
        self._stop_words = set(stop_words) - set(term_words) | function_words
        self._term_words = term_words
        self.get_lemma = cache(
            lambda word: lemmatize_word(word, "en") if self.is_english and word.isalpha() else word
        )
        self.is_content = cache(self._is_content)
        self.words: dict[str, list[str]] = {}  # lower-case tokens by text, between two full stops
        self._counts: Counter[str] = Counter()
        self._noun_counts: Counter[str] = Counter()
        self._verb_counts: Counter[str] = Counter()
        self._adjective_counts: Counter[str] = Counter()
        self._spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text in texts:
            self._add_text(text)

    def _add_text(self, text: str) -> None:
        written = [".", *split_words(text), "."]
        words = self.words[text] = list(map(str.lower, written))
        self._counts.update(words)
        is_content = list(map(self.is_content, words))
        content = [index for index, flag in enumerate(is_content) if flag]
        # Text in capitals or title case is no evidence of how a word is spelled.
        has_normal_case = sum(written[index].islower() for index in content) >= 0.4 * len(content)
        before_run = "."
        for index in content:
            word, previous = words[index], words[index - 1]
            if has_normal_case and (previous not in SENTENCE_ENDS or not written[index].istitle()):
                self._spellings[word][written[index]] += 1
            if not is_content[index - 1]:
                before_run = previous
            if previous in _BEFORE_VERBS or words[index + 1] in _AFTER_VERBS:
                self._verb_counts[word] += 1
            elif previous in _BEFORE_ADJECTIVES or (word.endswith("est") and self.get_lemma(word) != word):
                self._adjective_counts[word] += 1
            elif before_run in _BEFORE_NOUNS and not is_content[index + 1] and words[index + 1] != "one":
                self._noun_counts[word] += 1

    def _is_content(self, word: str) -> bool:
        if word in self._stop_words or (self.is_english and "'" in word):
            return False
        if word in self._term_words:
            return any(map(str.isalpha, word))
        return len(word) > 2 and word.replace("-", "").isalpha()

    def estimate_noun_probability(self, word: str) -> float:
        """Return how often `word` ends a noun phrase, among its uses whose word class is evident."""
        if not self.is_english:
            return 1.0
        nouns = self._noun_counts[word]
        others = self._verb_counts[word] + self._adjective_counts[word]
        # A word that is frequent but never ends a noun phrase modifies other words, as "large" does.
        prior_weight = 0.5 + 0.08 * self._counts[word]
        prior = 0.0 if word.endswith(("ed", "ly")) else 0.25
        return (nouns + prior * prior_weight) / (nouns + others + prior_weight)

    def is_verb(self, word: str) -> bool:
        """Return whether `word` is often used as a verb."""
        return self._verb_counts[word] > 0.15 * self._counts[word]

    def is_name(self, word: str) -> bool:
        """Return whether `word` is capitalized in the corpus or, in English, by the dictionary."""
        is_listed = self.is_english and is_english_word(word.title()) and not is_common_word(word)
        return is_listed or any(map(str.isdigit, word)) or self.get_spelling(word) != word

    def get_spelling(self, word: str) -> str:
        """Return `word` with the capitals that it usually has inside a sentence."""
        forms = self._spellings.get(word)
        if not forms:
            return word
        form, count = forms.most_common(1)[0]
        # A capital late in a word ("receIved") is a typing error, unlike those of "iPhone" or "PayPal".
        is_misspelled = form[:2].islower() and not form.islower() and self.get_lemma(word) != word
        return form if count > 1.5 * forms[word] and not is_misspelled else word

    def get_plural(self, word: str) -> str:
        """Return the plural of a noun if the corpus often uses it: a subject is "guns", not "gun"."""
        plurals = (word + "s", word + "es", word[:-1] + "ies") if self.is_english else ()
        threshold = max(2, self._counts[word] / 4)
        return next(
            (form for form in plurals if self._counts[form] >= threshold and self.get_lemma(form) == word),
            word,
        )
