"""Recognise requests about reminders in English and Korean, without a model."""

import re
from contextlib import suppress

from core.domain.memories import MemoryRefusal
from core.domain.when_parser import parse_when

_MAX_REQUEST_CHARS = 1000
_ON_TOPIC = re.compile(r"remind|snooze|alarm|\b(?:ping|nudge) me|알림|알람|리마인", re.IGNORECASE)
_POLITELY = r"(?:(?:hey|hi|ok|okay|and|also|oh|please|pls|(?:can|could|will|would) (?:you|u)),? )*"
_SENTENCE_START = r"(?:^|(?<=[.!?,:;] ))"
_QUESTION = r" (?:again,? )?(?:about |of )?(?:what|who|where|when|why|how|which|if|whether)\b"
_REQUEST = re.compile(
    rf"^(?P<before>[^\n>\"“]{{0,300}}?){_SENTENCE_START}{_POLITELY}"
    r"(?:(?:remind|ping|nudge) me|(?:set|add|create) (?:me |up )?an? (?:reminder|alarm)(?: for)?)\b"
    rf"(?!{_QUESTION})(?P<rest>.*(?:(?:(?<=:)|(?<= to))\n(?s:.*)|(?:\n[-•*] .*)+)?)",
    re.IGNORECASE | re.MULTILINE,
)
_REQUEST_AFTER_TIME = re.compile(rf"^(?P<before>[^\n>\"“]{{3,60}}?) {_POLITELY}remind me\b(?P<rest>.*)", re.I | re.M)
_KOREAN_PLEASE = r"(?:줘요?|주세요|주라|[줄주]\w{0,2}래요?|주시겠\w+|줄 수 있\w+|[놔둬] ?줘?|부탁\w*)"
_KOREAN_REQUEST = re.compile(
    r"^(?P<rest>[^\n>\"“]*?)(?:(?<=[라다자]고) ?(?:좀 )?알려"
    r"|(?:리마인드|(?:알[림람]|리마인더)[을를]? ?(?:좀 )?(?:설정|등록|맞춰|보내)) ?(?:좀 )?해?)"
    rf" ?{_KOREAN_PLEASE}?[\W_ㅎㅋ]{{0,6}}$",
    re.MULTILINE,
)
_NO_KOREAN_QUESTION = r"^(?!.*(?:[는은을인] |[는은을인할]지|뭐|무슨|언제|어디|누구|몇))"
_KOREAN_REQUEST_AFTER_TIME = re.compile(
    rf"{_NO_KOREAN_QUESTION}(?P<rest>[^\n>\"“]{{0,30}}(?:\d ?시|시 ?반|\d ?분|(?:분|시간|반) ?[뒤후])에[^\n>\"“]*?)"
    rf"(?: 좀)? 알려 ?{_KOREAN_PLEASE}\W*$",
    re.MULTILINE,
)
"""알려 줘 also means "tell me", so it needs a time of day or a delay, and no sign of a question."""
_STARTS_LIKE_A_REMINDER = re.compile(
    r"(?:to|at|in|on|by|every|next|this|tomorrow|tonight|later|\w+day)\b|[\d가-힣]|$", re.IGNORECASE
)
_ASKS_FOR_CHANGE = re.compile(
    r"\b(?:cancel|delete|remove|stop|move|change|postpone|reschedule)\b.{0,60}\bremind(?:ers?|ing)\b|^snooze\b"
    r"|(?:알림|리마인더).{0,20}(?:취소|삭제|옮겨|미뤄|바꿔)",
    re.IGNORECASE,
)
_UNCLEAR_REQUEST = re.compile(
    rf"^{_POLITELY}(?:rem[ind]{{2,3}}e? (?!me{_QUESTION})\S+ (?:.* )?to\b"
    rf"|set (?:me )?a timer)|{_NO_KOREAN_QUESTION}.{{0,30}}(?:\d일|요일|분 전)에 .*알려 ?{_KOREAN_PLEASE}",
    re.IGNORECASE,
)
_NEXT_REQUEST = re.compile(r"\n(?=.*(?:remind me|알려|알림|리마인))", re.IGNORECASE)
_CODE_BLOCK = re.compile(r"^```.*?```", re.DOTALL | re.MULTILINE)
_ASKS_FOR_LIST = re.compile(r"\b(?:my|any|what|which) reminders\b|(?:알림|리마인더) ?목록", re.IGNORECASE)
_CLOSING_WORDS = re.compile(r"(?:,? please|[,.!?] thank(?:s| you))?[.!? ]*$", re.IGNORECASE)


def is_on_topic(text: str) -> bool:
    return bool(_ON_TOPIC.search(text) or ("알려" in text and find_request(text)))


def find_requests(text: str) -> list[str]:
    """Each line, and so each of several quick messages, can hold a request. One that was sent twice counts once."""
    parts = _NEXT_REQUEST.split(_CODE_BLOCK.sub("", text)[:_MAX_REQUEST_CHARS])
    return [request for request in dict.fromkeys(map(find_request, parts)) if request is not None]


def find_request(text: str) -> str | None:
    """Return the time and the subject of a request such as "Can you remind me at 5 to call Bob?"."""
    text = text[:_MAX_REQUEST_CHARS]
    if match := _REQUEST.search(text) or _REQUEST_AFTER_TIME.search(text):
        rest = _CLOSING_WORDS.sub("", match["rest"]).strip(" ,:")
        with suppress(MemoryRefusal):
            parse_when(next_line := text[match.end() :].strip().partition("\n")[0])
            rest += f" {next_line}"
        with suppress(MemoryRefusal):
            parse_when(before := match["before"].strip(" ,"))
            return f"{before} {rest}"
        return rest if match.re is _REQUEST else None
    match = _KOREAN_REQUEST.search(text) or _KOREAN_REQUEST_AFTER_TIME.search(text)
    if match is None:
        return None
    # "전화하라고" (to call) becomes the noun "전화하기", and "회의를" loses its particle.
    return re.sub("으?라고$", "기", re.sub("[을를]$", "", match["rest"].strip()))


def is_unclear_request(text: str) -> bool:
    """Whether the text seems to ask for a reminder in a way that only a model can read, as "remnid me" does."""
    return bool(_UNCLEAR_REQUEST.search(text[:_MAX_REQUEST_CHARS]))


def may_be_question(request: str) -> bool:
    """Whether a request could be one like "remind me about the trip on Friday", which asks what was said."""
    return not _STARTS_LIKE_A_REMINDER.match(request)


def asks_for_change(text: str) -> bool:
    return bool(_ASKS_FOR_CHANGE.search(text))


def asks_for_list(text: str) -> bool:
    return bool(_ASKS_FOR_LIST.search(text))
