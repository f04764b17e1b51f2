"""What the shape of a text tells: whether it asks or tells, and of whom."""

import re

SENTENCE = re.compile(r"(?=[^\n])(?:[^.!?。！？\n]+|[.!?]++(?=\S))*+[.!?。！？]*")

_OPENS_QUESTION = re.compile(
    r"\W*(?:(?:what|where|when|which|who|why|how)(?:'s| (?:is|are|was|were|do|does|did|should|can|many|much))\b"
    r"|(?:do|did|can|could|should|am|would) (?:i|you)\b|(?:please )?(?:tell|show) me\b)[^.!]*$",
    re.IGNORECASE,
)
_QUESTION_ENDINGS = tuple(
    "? ？ 뭐야 뭐지 뭐예요 뭐였지 어디야 언제야 누구야 까요 습니까 알려줘 ですか ますか 吗".split()  # noqa: SIM905
)
_TELLS_FIRST = re.compile(
    r"\W*(?:(?!(?:do|did|can|am|should|is|are|if)\b)\w+,? )?(?:i|my|we|our)\b.*?(?:[,;:–—]| - | so | but )"
    r"|.*[은는인한]데,? ",
    re.IGNORECASE,
)
_SELF = re.compile(r"\b(?:i|my|me|mine|we|our)\b|\b(?:[나저][는도의]|[내제]가?|난|우리)\b|[私僕我]", re.IGNORECASE)
_BOTS_WORDS = re.compile(
    r"\b(?:(?:did|have|had) you\b|you(?:'ve| have| had| just)? (?:\w+[^\We]ed|said|told|gave|wrote|sent|made)\b"
    r"|your (?:\w+ )?(?:answer|advice|suggestion|recommendation|reply|idea|tip)s?\b)"
    r"|\b[네니너]가\b|(?:추천|말|제안)해 ?[준줬]|알려 ?[준줬]|추천[한했]|你(?:推荐|说|建议)|(?:教えて|勧めて)くれた",
    re.IGNORECASE,
)
_OWN_QUESTIONS = re.compile(r"\bI (?:ask|asked)\b|\bmy questions?\b|물어[본봤]|질문", re.IGNORECASE)
_WHEN = re.compile(
    r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b|언제|いつ|什么时候", re.IGNORECASE
)
_WHICH = re.compile(
    r"\b(?:where|who|which|names?|called|cit(?:y|ies)|countr(?:y|ies)|states?|places?|books?|movies?|games?|bands?)\b",
    re.IGNORECASE,
)
_LEANS_BACK = re.compile(
    r"^\W*(?:and|but|also|what about|how about|그럼|그리고|그러면|じゃあ|那)\b"
    r"|\b(?:he|she|him|his|her|hers|they|them|their|it|its|there|that one|those)\b|\b(?:that|this)\W*$"
    r"|걔|그녀|그 사람|그분|거기|그거|그건|彼|それ|そこ|[他她它]",
    re.IGNORECASE,
)
_NAME = re.compile(r" (?<=[^\W\d_] )([A-Z][^\W\d_]{2,})")


def asking_share(text: str) -> float:
    """How much of the text is questions, from 0 to 1. Of "I am vegan, so what can I cook?", only the end is."""
    sentences = SENTENCE.findall(text)
    asked = sum(len(each) - len(_told_first(each)) for each in sentences if _asks(each))
    return asked / max(1, sum(map(len, sentences)))


def only_asks(sentence: str) -> bool:
    return _asks(sentence) and not _told_first(sentence)


def _asks(sentence: str) -> bool:
    return sentence.rstrip(" !.。\r").endswith(_QUESTION_ENDINGS) or bool(_OPENS_QUESTION.match(sentence))


def _told_first(question: str) -> str:
    told = _TELLS_FIRST.match(question)
    return told[0] if told else ""


def speaks_of_self(text: str) -> bool:
    return bool(_SELF.search(text))


def asks_for_the_bots_words(text: str) -> bool:
    return bool(_BOTS_WORDS.search(text))


def asks_for_own_questions(text: str) -> bool:
    return bool(_OWN_QUESTIONS.search(text))


def asks_when(text: str) -> bool:
    return bool(_WHEN.search(text))


def asks_for_a_name(text: str) -> bool:
    return bool(_WHICH.search(text))


def leans_on_what_came_before(text: str) -> bool:
    return bool(_LEANS_BACK.search(text))


def names_in(text: str) -> list[str]:
    """The capitalised words that follow another word."""
    return _NAME.findall(text)
