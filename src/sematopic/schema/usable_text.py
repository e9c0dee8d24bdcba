"""The test of whether a text has any content to model."""

import re

from sematopic.schema.preprocessing import RULES_VERSION

TWO_LETTERS = re.compile(r"[^\W\d_][^\s\d]*?[^\W\d_]")
_LETTERS = re.compile(r"[^\W\d_]+")
_MAX_PLACEHOLDER_LENGTH = 40
_MAX_NON_ANSWER_LENGTH = 80
_MAX_ADDRESS_LIST_LENGTH = 1000
_ADDRESS_OR_TAG = re.compile(
    r"(?:https?://|www\.)[!-~]+|(?:\bRT )?(?<![\w.+-])[\w.+-]*+@[\w.-]+|</?(?:p|br|div|span)\b[^<>]*>|&nbsp;",
    re.ASCII,
)

# What forms and exports write in place of an answer. They are compared without spaces and punctuation.
_PLACEHOLDER_LIST = """
    na, nan, nil, null, none, nothing, blank, empty, missing, unknown, undefined, deleted, removed, redacted,
    skip, skipped, xx, xxx, xxxx, tbd, ditto, no comment, no comments, no comments given, no further comment,
    no further comments, no answer, no answer given, no response, no reply, no text, no data, not applicable,
    not available, not answered, not provided, not specified, not stated, unanswered, did not answer,
    didnt answer, did not respond, declined to answer, does not apply, prefer not to say, nothing to add,
    prefer not to answer, nothing to say, as above, see above, same as above, no, nope, not sure,
    unsure, dont know, i dont know, no idea, not really, not much, not a lot, not a thing, nothing at all,
    nothing really, nothing much, nothing else, absolutely nothing, nothing i can think of, none at all,
    nothing that i can think of, cant think of anything, cannot think of anything, i cant think of anything,
    i cannot think of anything, nothing comes to mind, keine angabe, kein kommentar,
    sans objet, sans réponse, no aplica, sin comentarios, sin respuesta, nvt, нет ответа, 没有, 暂无, なし,
    特になし
"""
_PLACEHOLDERS = frozenset("".join(answer.split()) for answer in _PLACEHOLDER_LIST.split(","))

# The grammar of a non-answer, over lower-case words without apostrophes: a refusal between optional hedges.
_ANSWER_NOUN = (
    "(?:(?:real|further|other|more|particular|specific|additional|strong) )?"
    "(?:opinion|suggestion|comment|idea|clue|thought|remark|preference|recommendation)s?"
)
_REFUSAL = (
    "no|nope|nah|none|nothing|nil|n a|na|idk|dk|dunno|unsure|no more|no thanks|not applicable"
    f"|(?:i have |ive |have )?(?:no {_ANSWER_NOUN}|nothing|none)"
    f"|(?:really )?(?:do not|dont) (?:really )?(?:know|have (?:any|an|a) {_ANSWER_NOUN}|have anything)"
    "|(?:im |am )?not (?:really |too |quite )?sure|not|there is nothing|(?:would |id )?rather not say"
    "|(?:cant|cannot|can not) (?:really )?(?:say|comment|think(?: of (?:any|anything|one|a thing))?)"
    "|wei(?:ß|ss) (?:ich )?nicht|keine (?:ahnung|meinung)|nichts|(?:je ne )?sais pas|rien(?: à signaler)?"
    "|aucun(?:e idée| commentaire| avis)?|no (?:lo )?s[eé]|nada|ningun[oa]|não sei|non (?:lo )?so|niente"
    "|weet (?:ik )?niet|geen (?:idee|mening)|не знаю|ничего|不知道|沒有|没有意见|沒有意見|없음|없습니다"
    "|모르겠습니다|わからない|特にありません"
)
_HEDGE = (
    "i|really|honestly|sorry|thanks|thank you|tbh|to be honest|um|hmm|well|at all|else|more|further|yet"
    "|at (?:the|this) (?:moment|time|point|stage)|at present|right now|for now|so far|currently|in particular"
    "|specific|(?:that )?(?:i can think of|(?:comes|springs) to mind)|to (?:add|say|report|suggest|mention)"
)
_NON_ANSWER = re.compile(f"(?:(?:{_HEDGE}) )*+(?:(?:{_REFUSAL}) (?:(?:{_HEDGE}) )*){{1,3}}")


def is_usable(text: str, rules_version: int = RULES_VERSION) -> bool:
    """Return False for a `text` without words, and for a non-answer such as "n/a" or "no opinion".

    `rules_version` is the `CleaningRules.version` of the model that reads the text.
    """
    if rules_version > 1 and len(text) <= _MAX_ADDRESS_LIST_LENGTH and _may_contain_address_or_tag(text):
        text = _ADDRESS_OR_TAG.sub(" ", text)
    if not TWO_LETTERS.search(text):
        return False
    length = len(text.strip())
    if length > _MAX_NON_ANSWER_LENGTH:
        return True
    words = _LETTERS.findall(text.lower().replace("'", "").replace("’", ""))
    if length <= _MAX_PLACEHOLDER_LENGTH and "".join(words) in _PLACEHOLDERS:
        return False
    return rules_version == 1 or not _NON_ANSWER.fullmatch(" ".join(words) + " ")


def _may_contain_address_or_tag(text: str) -> bool:
    return "@" in text or "<" in text or "://" in text or "www." in text or "&nbsp;" in text
