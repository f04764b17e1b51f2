"""Regular-expression cues in a text: whether it is a question, what it asks for, and which of its words matter."""

import re

from core.domain import words
from core.domain.accounts import USER_LABEL

SENTENCE = re.compile(r"(?=[^\n])(?:[^.!?。！？\n]+|[.!?]++(?=\S))*+[.!?。！？]*")

_QUESTION_OPENING = re.compile(
    r"\W*(?:(?:what|where|when|which|who|why|how)(?:'s| (?:is|are|was|were|do|does|did|should|can|many|much))\b"
    r"|(?:do|did|can|could|should|am|would) (?:i|you)\b|(?:please )?(?:tell|show) me\b)[^.!]*$",
    re.IGNORECASE,
)
_QUESTION_ENDINGS = tuple(
    "? ？ 뭐야 뭐지 뭐예요 뭐였지 어디야 언제야 누구야 까요 습니까 알려줘 ですか ますか 吗".split()  # noqa: SIM905
)
_LEADING_STATEMENT = re.compile(
    r"\W*(?:(?!(?:do|did|can|am|should|is|are|if)\b)\w+,? )?(?:i|my|we|our)\b.*?(?:[,;:–—]| - | so | but )"
    r"|.*[은는인한]데,? ",
    re.IGNORECASE,
)
_TRAILING_STATEMENT = re.compile(
    r"\b(?:considering|given|since|because|now that|seeing as)(?: that)? (?:i|my|we|our)\b.*", re.IGNORECASE
)
_MAX_QUESTION_CHARS = 140
"""A longer question is taken to tell something as well."""
_POSSESSED = re.compile(r"\b(?:my|our|[내제]|우리|저희) (?=(\w+(?:[ -]\w+)?))", re.IGNORECASE)
_FIRST_PERSON = re.compile(
    r"\b(?:i|my|me|mine|we|our)\b|\b(?:[나저][는도의]|[내제]가?|난|우리)\b|[私僕我]", re.IGNORECASE
)
_BOT_REPLY_REFERENCE = re.compile(
    r"\b(?:(?:did|didn't|have|had) (?:you|u)\b(?! (?:know|hear|heard|got|ever)\b)"
    r"|(?:you|u)(?:'ve|'d| have| had| just)? (?:\w+[^\We]ed|said|told|gave|wrote|sent|made|found|taught|came up)\b"
    r"|(?:you were|were you) (?:say|tell|talk|explain|suggest|recommend)ing\b"
    r"|your (?:\w+ ){0,2}(?:answer|advice|suggestion|recommendation|reply|replies|response|idea|tip|explanation|recipe"
    r"|list|draft|version|summary|code)s?\b"
    r"|(?:did we|we(?:'ve)?) (?:discuss|talk|decide|c[oa]me up|work(?:ed)? out)"
    r"|(?:that|those) .{1,40} (?:again\W*$|from (?:earlier|before|yesterday|last \w+)))"
    r"|\b[네니너]가\b|(?:해|알려|써|짜|만들어|골라|가르쳐|보여|찾아) ?(?:준|줬|주신|주셨|주었)"
    r"|(?:추천|제안)(?:한|했|하신|하셨)|뭐라고? ?(?:했|하셨|그랬)|(?:아까|지난번?|저번|이전|네)\S* (?:답변|대답)"
    r"|你.{0,4}(?:推荐|说|建议|给我的)|(?:教えて|勧めて|作って|書いて)くれた",
    re.IGNORECASE,
)
_PLANS = re.compile(
    r"\b(?:plan(?:s|ned)?|coming up|upcoming|scheduled?|agenda|calendar|appointments)\b"
    r"|(?:계획|일정|약속|예정|스케줄)\S*|予定|计划|安排",
    re.IGNORECASE,
)
_PAST_TENSE = re.compile(r"\b(?:was|were|did|had)\b|[었았였]", re.IGNORECASE)
_PLAN_QUESTION_TERMS = words.key_terms(
    "whats anything got next soon future ahead current list show tell remind please "
    "앞으로 다음 남은 있지 있니 있는 있을까 잡힌 어떻게 돼 되지"
)
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|dont|cant)\b|n['’]t\b|\b[안못] |않", re.IGNORECASE)
_FILLER_TERMS = words.key_terms(
    f"{USER_LABEL} named called got really actually still anyway well way btw fyi lol haha oh ok okay hi hey hello "
    "yeah yes please pls thanks im ive today 사용자 그냥 진짜 정말 요즘 이제 오늘 있다 한다 해요"
)
_SYNONYMS = {"move": "live", "love": "like", "enjoy": "like", "job": "work", "살아": "산다", "살고": "산다"}
"""Terms that a model commonly swaps when it words a fact."""
_OWN_QUESTIONS = re.compile(r"\bI (?:ask|asked)\b|\bmy questions?\b|물어[본봤]|질문", re.IGNORECASE)
_ASKS_WHEN = re.compile(
    r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b|언제|いつ|什么时候", re.IGNORECASE
)
_ASKS_FOR_NAME = re.compile(
    r"\b(?:where|who|which|names?|called|cit(?:y|ies)|countr(?:y|ies)|states?|places?|books?|movies?|games?|bands?)\b",
    re.IGNORECASE,
)
_FOLLOW_UP = re.compile(
    r"^\W*(?:and|but|also|what about|how about|그럼|그리고|그러면|じゃあ|那)\b"
    r"|\b(?:he|she|him|his|her|hers|they|them|their|it|its|there|that one|those)\b|\b(?:that|this)\W*$"
    r"|걔|그녀|그 사람|그분|거기|그거|그건|彼|それ|そこ|[他她它]",
    re.IGNORECASE,
)
_PROPER_NAME = re.compile(r" (?<=[^\W\d_] )([A-Z][^\W\d_]{2,})")


def question_ratio(text: str) -> float:
    """Return the share of the text that is questions. In "I am vegan, so what can I cook?", only the end counts."""
    sentences = SENTENCE.findall(text)
    question_chars = sum(
        min(len(_bare_question(sentence)), _MAX_QUESTION_CHARS) for sentence in sentences if _is_question(sentence)
    )
    return question_chars / max(1, sum(map(len, sentences)))


def is_pure_question(sentence: str) -> bool:
    """Return whether the sentence is a question with no statement in it."""
    return _is_question(sentence) and len(_bare_question(sentence)) == len(sentence)


def is_first_person(text: str) -> bool:
    return bool(_FIRST_PERSON.search(text))


def find_possessed(text: str) -> list[str]:
    """Return the one or two words after each "my" or "our", such as "little sister"."""
    return _POSSESSED.findall(text)


def asks_for_bot_reply(text: str) -> bool:
    return bool(_BOT_REPLY_REFERENCE.search(text))


def asks_for_plans(text: str) -> bool:
    """Return whether the text asks what is to come in general, as "any plans?" does and "the floor plan?" does not."""
    rest, count = _PLANS.subn(" ", text)
    return bool(count) and words.key_terms(rest) <= _PLAN_QUESTION_TERMS and not _PAST_TENSE.search(text)


def content_terms(text: str) -> set[str]:
    """Return the terms by which a message is compared with its facts: no filler, and one term for any negation."""
    terms = {_SYNONYMS.get(term, term) for term in words.key_terms(text) - _FILLER_TERMS}
    return terms | {"not"} if _NEGATION.search(text) else terms


def with_synonyms(term: str) -> set[str]:
    """Return the term with those that a fact may have in its place, such as "work" for "job"."""
    usual = _SYNONYMS.get(term, term)
    return {usual, *(other for other in _SYNONYMS if _SYNONYMS[other] == usual)}


def asks_for_own_questions(text: str) -> bool:
    return bool(_OWN_QUESTIONS.search(text))


def asks_when(text: str) -> bool:
    return bool(_ASKS_WHEN.search(text))


def asks_for_a_name(text: str) -> bool:
    return bool(_ASKS_FOR_NAME.search(text))


def is_follow_up(text: str) -> bool:
    """Return whether the text refers back to earlier turns, as "what about her?" does."""
    return bool(_FOLLOW_UP.search(text))


def find_proper_names(text: str) -> list[str]:
    """Return the capitalised words that follow another word."""
    return _PROPER_NAME.findall(text)


def _is_question(sentence: str) -> bool:
    return sentence.rstrip(" !.。\r").endswith(_QUESTION_ENDINGS) or bool(_QUESTION_OPENING.match(sentence))


def _bare_question(sentence: str) -> str:
    """Return a question without the statement before or after it."""
    leading = _LEADING_STATEMENT.match(sentence)
    return _TRAILING_STATEMENT.sub("", sentence[leading.end() if leading else 0 :])
