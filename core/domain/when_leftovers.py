"""Notice a part of the time that was left in a reminder's text, as in "call Bob on wensday" with the time "at 3pm"."""

import re
from difflib import get_close_matches

from core.domain.periods import MONTH_NUMBERS, alternation
from core.domain.reminders import MAX_REMINDER_CHARS
from core.domain.when import When
from core.domain.when_parts import LENGTHS
from core.domain.when_words import WEEKDAYS

CLOCK = r"\d\d?(?::\d\d\b| ?[ap]m\b|시(?!간))"
MONTH = f"(?:{alternation(MONTH_NUMBERS)})"
TAKES_A_TIME = "for|about|until|till|before|after|of|from|since|last|every|the|to"
"""A time after one of these words belongs to the text, as in "book a table for Friday"."""
STATES_A_TIME = "is|are|was|be|due"

_DAY_NAMES = ["tomorrow", *(name for name in WEEKDAYS if re.fullmatch("[a-z]+day", name))]
_DAY = f"(?:{'|'.join(_DAY_NAMES)}|weekend)s?"
_MIN_TYPO_SIMILARITY = 0.82
_WORD = re.compile(r"[A-Za-z]{4,}")
_LEADS_TO_A_DAY = re.compile(r"\b(?:on|next|this|every|except) $", re.IGNORECASE)

_ENDS_PHRASE = (
    r"(?![\w.-]?\w| (?!(?:at|about|to|for|and|or|re|with|in|on|from|because|so|if|when|before|after|by|the|my|next"
    r"|this|around|as|but|then|via|until|[ap]m|noon|morning|afternoon|evening|night|day|eve|\w+ing)\b)[a-z])"
)
"""A day before any other word only describes that word, as in "work on Christmas cards" and "on the 2nd draft"."""
_SECOND_TIME = (
    rf"\b(?:and|then|wait|actually|mean),? (?:again )?(?:at |on |in )?(?:{CLOCK}|{_DAY}|{LENGTHS}) (?:to|about)\b"
    r"|(?<!to )\bremind me\b"
)
_OFFSET = rf"\b(?:{LENGTHS}|the (?:day|night)) (?:before|after|prior|in advance)\b"
_EARLY = rf"^(?!to ).*\b{LENGTHS} earl(?:y|ier)\b"
"""After "to", as in "to leave 10 minutes early", it is the task that is early, and not the reminder."""
_HOLIDAY = rf"\bon (?:easter|christmas|xmas|thanksgiving|halloween|(?:new year|valentine)['’]?s?){_ENDS_PHRASE}"
_HOLIDAY_BEFORE_WEEKDAY = r"\bon (?:good|black|cyber|palm|ash)$"
_REPEAT = rf"\bevery (?:other )?(?:{LENGTHS}|{_DAY}|hour|day|week|month|year|morning|evening|night)\b"
_END_OF_REPEAT = (
    rf"\b(?:except|excluding|not) (?:on )?{_DAY}\b|\bfor (?!the |this |that |next |last |each )\w+ "
    r"(?:day|week|month)s?\W*$"
)
_DATE = (
    rf"\b(?:{_DAY}|next (?:week|month|year)|after next|in {MONTH}|{MONTH} \d\d?[a-z]*|\d\w* (?:of )?{MONTH}"
    r"|mon|tues?|wed|thur?s?|fri|\w요일에|in \d+ (?:da|we|mo|ye)\w+"
    rf"|on (?:sat|sun|\d+(?:[/.-]\d+)+|the \d+(?:st|nd|rd|th)){_ENDS_PHRASE})\b(?!['’]s)"
)
_TIME_OF_DAY = rf"\bat (?:{CLOCK}|\d{{3,4}}$)"
_BELONGS_TO_TEXT = re.compile(
    rf"\b(?:(?:{TAKES_A_TIME}|{STATES_A_TIME}|my|our|a|if|whether)(?: on| next| this)?"
    rf"|{_DAY}(?: on| next| this|,| and| or)?) $"
)
_DAY_AS_ADJECTIVE = re.compile(rf"^(to \w+ )(?!tomorrow){_DAY}\b(?!{_ENDS_PHRASE})")
"""A weekday between the verb and its object, as in "to send Friday invoices"."""


def has_unread_time(text: str, first: When, when: When) -> bool:
    """Whether the text may change what `when` means. `first` is the part of `when` that stood before the text."""
    text = _WORD.sub(_fix_typo, text[:MAX_REMINDER_CHARS]).lower()
    text = _DAY_AS_ADJECTIVE.sub(r"\1", text)
    ending = r"\W*$" if first == when else ""
    certain, possible = [_SECOND_TIME, _OFFSET + ending, _EARLY + ending], []
    if not when.delay:
        possible.append(_REPEAT)
        if when.every:
            certain.append(_END_OF_REPEAT)
        elif not when.names_day:
            possible.append(_DATE)
        if not (when.every or first.names_day):
            possible += [_HOLIDAY, _HOLIDAY_BEFORE_WEEKDAY] if when.weekdays else [_HOLIDAY]
        if not when.clock:
            possible.append(_TIME_OF_DAY)
    starts = (match.start() for pattern in possible for match in re.finditer(pattern, text))
    return any(re.search(pattern, text) for pattern in certain) or any(
        not _BELONGS_TO_TEXT.search(text, 0, start) for start in starts
    )


def _fix_typo(word: re.Match[str]) -> str:
    typed = word[0].lower()
    names = [name for name in (*_DAY_NAMES, *MONTH_NUMBERS, "every") if name[0] == typed[0]]
    fixed = next(iter(get_close_matches(typed, names, cutoff=_MIN_TYPO_SIMILARITY)), typed)
    return typed if fixed in WEEKDAYS and _is_a_name(word) else fixed


def _is_a_name(word: re.Match[str]) -> bool:
    """Tell "call Frida" and "ask Sundar" from "call Bob Firday" and "call on Frida"."""
    return word[0].istitle() and "y" not in word[0] and not _LEADS_TO_A_DAY.search(word.string, 0, word.start())
