"""Read when a reminder is due from English or Korean, such as "Friday 9:00", "every weekday at 9" or "10분 뒤".

A phrase is read a part at a time, and `core.domain.when_parts` lists the parts. A time that is understood only in part
is refused, because the reminder would come at the wrong moment.
"""

import re
from contextlib import suppress
from dataclasses import replace

from core.domain.memories import MemoryRefusal, Reason
from core.domain.when import When
from core.domain.when_leftovers import CLOCK, MONTH, STATES_A_TIME, TAKES_A_TIME, has_unread_time
from core.domain.when_parts import LENGTHS, PART_OF_DAY, Fields, compiled_parts

_MAX_PHRASE_CHARS = 120
_DAY_FIELDS = {"days_ahead", "period", "year", "month", "position", "weekdays"}

_FILLER = re.compile(r"^(?:later (?=to(?:day|night)|this |at )|이따가? )", re.IGNORECASE)
_UNTIL = re.compile(r"(?:until|till) ", re.IGNORECASE)
_ENDS_TIME = re.compile(r",? (?:to|at|on|that|about)\b|[:,]|$", re.IGNORECASE)
_LEAD_IN = re.compile(r"^(?:[:–—-] ?)?(?:(?:to|that|about)(?::? |$))?", re.IGNORECASE)

# Words after the time that may still be a part of it.
_CONTINUES_TIME = re.compile(
    r"(?:(?:at|and|or|on|to|-) )*['’]?\d|(?:and|or|but|except|until|till|after|before|between|from|every|past)\b"
    r"|(?:to (?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)|(?:next|this) (?:week|month|year)|week"
    r"|on (?!birthday|holiday)\w+day|(?:UTC|GMT)\S+|(?-i:(?:[A-Z]\w+ ){1,2})time|pacific|eastern"
    rf"|(?:in|of|during) {MONTH}|last \w+day"
    r"|(?:on|in) (?-i:[A-Z])[^,:]{1,20}? to|the day (?:before|after)|전에?|제외\w*|빼고|말고)(?![\w'’-])",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"(?!(?:15|30|45)\b)\d")
"""A number after a whole time begins the text, unless it could be that time's minutes."""
_EARLY_CLOCK = re.compile(
    rf"(?!(?:to|that) |about \D|[:–—-])(?:about )?+(?P<before>(?:\S+ ){{0,3}}?){CLOCK}", re.IGNORECASE
)
_VAGUE_TIME_OF_DAY = re.compile(r"(?:at half|[ap]m|[가-힣]+ (?:[후전]에?|하고 나서))\b")

# Words around a time that stands later in the text.
_AFTER_TIME = re.compile(r" (?:about |because |so that |(?:please|thanks)\W*$)", re.IGNORECASE)
_AFTER_CLOCK = re.compile(r"(?:(?<=\d)|(?<=[ap]m)) (?:on|from|with|via|in(?! the)) ", re.IGNORECASE)
_BEGINS_TIME = re.compile(
    rf"\b(?:and|or|but|not|except|past|between|\d\S* to|(?:once|twice|times) (?:a|per) \w+|{LENGTHS}(?= from ))\b",
    re.IGNORECASE,
)
_TAKES_A_TIME = re.compile(rf"\b(?:{TAKES_A_TIME})$", re.IGNORECASE)
_STATES_A_TIME = re.compile(rf"\b(?:{STATES_A_TIME})$", re.IGNORECASE)
_CLOSING_MARKS = re.compile(r"""[^\w"”'’)%°$€£¥₩]+$""")
_ORDINARY_ENDING = (
    rf"(?!eod)[a-z]{{3}}|(?!at |eod){PART_OF_DAY}|(?:for )?{LENGTHS}|(?:the )?end of (?:the )?(?:week|month)"
)
"""These are no times in "get some sun", "say good night" and "boil the eggs 10 minutes"."""


def parse_when(text: str) -> When:
    """Read a phrase that says only when."""
    text = re.sub(r"(?i)^(?:to|until|till|for|by) ", "", " ".join(text.split()).rstrip(".!"))
    fields, rest = _read_start(text, is_whole=True)
    if rest or not fields:
        raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
    return _to_when(fields)


def split_when(text: str) -> tuple[When, str]:
    """Split "on Friday to call Bob", "to call Bob at 5" or "tomorrow to call Bob at 5" into the time and the rest."""
    fields, rest = _read_start(" ".join(text.split()))
    if fields and _continues_time(fields, rest):
        raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
    if fields and rest.startswith((":", "—")):
        # After these marks everything is text, but it may give a missing time of day: "tomorrow: dentist at 8am".
        more, before = _read_end(rest)
        is_time_of_day = rest[len(before) :].lower().startswith(" at ") and not When(**more).names_day
        if is_time_of_day and not fields.keys() & {"delay", *more}:
            fields |= more
    else:
        first = When(**fields)
        if "delay" not in fields:
            fields, rest = _add_later_time(fields, rest)
        if not fields or (not fields.keys() & {"clock", "delay"} and _starts_with_time_of_day(rest)):
            raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
        if has_unread_time(rest, first, When(**fields)):
            raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
    return _to_when(fields), _LEAD_IN.sub("", rest).strip()


def _to_when(fields: Fields) -> When:
    """In "금요일까지 매일", Friday is the last day. In "매주 금요일까지", it is when the reminder is due."""
    when = When(**fields)
    if not (when.is_deadline and when.every and when.every[0] in ("minute", "hour", "day")):
        return when
    last_day = When(**{name: fields.pop(name) for name in _DAY_FIELDS & fields.keys()})
    return replace(When(**fields), until=last_day)


def _continues_time(fields: Fields, rest: str) -> bool:
    is_second_clock = "every" in fields and re.match(CLOCK, rest, re.IGNORECASE)
    if fields.keys() & {"clock", "delay"} and _AMOUNT.match(rest) and not is_second_clock:
        return False
    return bool(_CONTINUES_TIME.match(rest))


def _starts_with_time_of_day(text: str) -> bool:
    """Whether a text such as "dentist 3pm bring the card" has a time of day that was not read."""
    if clock := _EARLY_CLOCK.match(text):
        return not _TAKES_A_TIME.search(clock["before"].strip())
    return bool(_VAGUE_TIME_OF_DAY.match(text))


def _add_later_time(fields: Fields, text: str) -> tuple[Fields, str]:
    """Take a time out of "to call Bob at 5" or "to call Bob at 5 about the lease", if it adds to the fields."""
    names_day = When(**fields).names_day
    (more, before), after = _read_end(text), ""
    if not more and (tail := _AFTER_TIME.search(text) or (names_day and _AFTER_CLOCK.search(text))):
        (more, before), after = _read_end(text[: tail.start()]), text[tail.start() :]
    repeats_a_part = fields.keys() & more.keys() or (names_day and When(**more).names_day)
    ends_nothing = "until" in more and "every" not in fields | more
    # "Move it to Friday" has the time as its object, but "find someone to talk to on Friday" does not.
    is_object = _TAKES_A_TIME.search(before) and not re.match("(?i) (?:on|at|in) ", text[len(before) :])
    if not more or repeats_a_part or ends_nothing or is_object:
        return fields, text
    if _STATES_A_TIME.search(before):  # "The rent is due on Friday" gives the time only if nothing else does.
        return fields or more, text
    if any(match.end() == len(before) for match in _BEGINS_TIME.finditer(text)):
        raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
    return fields | more, before + after


def _read_end(text: str) -> tuple[Fields, str]:
    """Read the longest time that ends the text, and return it with the words before it."""
    for space in re.compile(" ").finditer(text, max(0, len(text) - _MAX_PHRASE_CHARS)):
        phrase = _CLOSING_MARKS.sub("", text[space.end() :])
        if not re.fullmatch(_ORDINARY_ENDING, phrase, re.IGNORECASE):
            with suppress(MemoryRefusal):
                fields, rest = _read_start(phrase, is_whole=True)
                if fields and not rest:
                    return fields, text[: space.start()].rstrip(",")
    return {}, text


def _read_start(text: str, *, is_whole: bool = False) -> tuple[Fields, str]:
    """Read parts from the start of the text until one is unknown, or says again what an earlier one said."""
    fields: Fields = {}
    text = _FILLER.sub("", text)
    try:
        while part := _next_part(fields, text, is_whole):
            more, phrase = part
            fields, text = fields | more, text[len(phrase) :].lstrip(" ,")
            if phrase.endswith("까지") and more.keys() & _DAY_FIELDS:
                fields["is_deadline"] = True
    except (ValueError, OverflowError, KeyError):  # A pattern takes "İ" for "i", but the tables of words do not.
        raise MemoryRefusal(Reason.TIME_IS_UNREADABLE) from None
    return fields, text


def _next_part(fields: Fields, text: str, is_whole: bool) -> tuple[Fields, str] | None:
    """Return the fields and the words of the part that starts the text, if it can follow the earlier fields."""
    if until := _UNTIL.match(text):
        day, rest = _read_day(text[until.end() :])
        more, phrase = {"until": When(**day)}, text.removesuffix(rest)
        return (more, phrase) if day and _can_follow(fields, more, phrase, is_whole) else None
    for pattern, read in compiled_parts():
        match = pattern.match(text)
        if not (match and (more := read(match)) and _can_follow(fields, more, match[0], is_whole)):
            continue
        if is_whole or _ENDS_TIME.match(text, match.end()) or not _may_begin_text(fields, more, match[0]):
            return more, match[0]
    return None


def _read_day(text: str) -> tuple[Fields, str]:
    """Read parts from the start of the text for as long as they name a day."""
    day: Fields = {}
    while not _UNTIL.match(text) and (part := _next_part(day, text, is_whole=True)):
        more, phrase = part
        if not When(**more).names_day:
            break
        day, text = day | more, text[len(phrase) :].lstrip(" ,")
    return day, text


def _can_follow(fields: Fields, more: Fields, phrase: str, is_whole: bool) -> bool:
    if fields.keys() & more.keys():
        return False
    if "until" in more:
        return "every" in fields or is_whole
    if "zones" in more:  # English puts the zone after the hour, and Korean on either side.
        return "clock" in fields | more or not phrase.isascii()
    if more.keys() & {"delay", "days_ahead"} and re.fullmatch(LENGTHS, phrase, re.IGNORECASE):
        return not fields
    # Korean puts the part of the day before the hour.
    return not ("clock" in fields and "part_of_day" in more and not phrase.isascii())


def _may_begin_text(fields: Fields, more: Fields, phrase: str) -> bool:
    """Whether a part may begin the text, as in "at 9 daily standup", "at 9 morning pills" or "at 9 EOM report"."""
    if fields and "part_of_day" not in more and re.match("(?i)end of|eo[wm]", phrase):
        return True
    is_one_word = phrase.isascii() and phrase.isalpha() and "days_ahead" not in more
    return is_one_word and "clock" in fields and bool(more.keys() & {"every", "part_of_day"})
