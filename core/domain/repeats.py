"""Decide from its words whether a text repeats a message that is being erased."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from core.domain.records import Message, MessageKind
from core.domain.words import distinctive_terms, index_terms, tokenize

_EVERYDAY_TERMS = frozenset(
    tokenize(
        """actually already always another anything around ask back bad best better big bit come day done even ever
        every feel find fine first get give glad good great hello help hey hi hope keep last let little long look lot
        make many maybe much need never new next nice ok okay one please pretty quite really right see something soon
        sorry sound start still sure take tell thank thing think time today tomorrow try way week well yes yesterday
        그리고 그런데 그냥 오늘 내일 어제 정말 진짜 너무
        감사합니다 있습니다 했습니다 입니다 있어요 했어요 해요 이에요 예요 에서"""
    )
)
_MIN_OTHER_SOURCES = 2
"""A word that this many other messages in a prompt have does not show which message the reply took it from."""
_MIN_QUOTED_SHARE = 0.8
_MIN_QUOTED_TERMS = 3
_MIN_TYPO_LETTERS = 3
_MIN_LETTERS_FOR_A_WRONG_ONE = 6
"""In a shorter word, another letter too often makes another word, as in "fired" and "tired"."""
_NOTICE_FIELDS_WITHOUT_WORDS = frozenset({"key", "id", "date", "command", "commands", "locale"})
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class ErasedWords:
    text: str
    """The message, or the words that an edit removed from it."""
    terms: frozenset[str]
    """The terms that are erased."""
    message_terms: frozenset[str]
    """All terms of the message, including those that an edit kept."""
    distinctive: frozenset[str]
    is_quotable: bool
    """False for a message such as "thanks", which a reply may well contain without quoting it."""

    @classmethod
    def of(cls, text: str, kept_text: str | None = None) -> "ErasedWords":
        """`kept_text` is what an edit replaced the text with."""
        message_terms = terms = frozenset(index_terms(text))
        if kept_text is not None:
            terms -= {*index_terms(kept_text), *tokenize(" ".join(_typos(text, kept_text)))}
        telling = telling_terms(text)
        if kept_text is not None:
            text = " ".join(word for word in text.split() if not terms.isdisjoint(tokenize(word)))
        return cls(
            text, terms, message_terms, terms & telling, bool(telling) or len(message_terms) >= _MIN_QUOTED_TERMS
        )

    def are_repeated_in(self, terms: frozenset[str], other_sources: Iterable[frozenset[str]]) -> bool:
        """Whether a text with these terms has a distinctive word, quotes the message, or says nothing else.

        `other_sources` holds the terms of each message in the text's prompt that stays.
        """
        if self.terms.isdisjoint(terms):
            return False
        shared = terms & self.distinctive
        if terms <= self.message_terms and (shared or any(term.isdigit() for term in terms & self.terms)):
            return True
        if self.is_quotable and len(terms & self.message_terms) >= _MIN_QUOTED_SHARE * len(self.message_terms):
            return True
        uses = Counter(term for source in other_sources for term in source & shared)
        return any(uses[term] < _MIN_OTHER_SOURCES for term in shared)


def telling_terms(text: str) -> set[str]:
    """Return the distinctive terms of a text, without the everyday words that any reply may have."""
    return distinctive_terms([text]) - _EVERYDAY_TERMS


def readable_text(message: Message) -> str:
    """Return a message's text. For a notice, which is stored as JSON, return the words that it quotes."""
    return "\n".join(_strings(json.loads(message.text))) if message.kind is MessageKind.NOTICE else message.text


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([item for name, item in value.items() if name not in _NOTICE_FIELDS_WITHOUT_WORDS])
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _typos(old: str, new: str) -> list[str]:
    """Return the words that an edit only respelled. A changed name or number is a different one, so it is no typo."""
    old_words, new_words = set(_WORD.findall(old)), set(_WORD.findall(new))
    added = new_words - old_words
    return [
        word
        for word in old_words - new_words
        if word.isalpha() and word.islower() and any(_is_one_slip_apart(word, other) for other in added)
    ]


def _is_one_slip_apart(first: str, second: str) -> bool:
    """Whether one letter is missing, extra or wrong, or two neighbours are swapped."""
    short, long = sorted((first, second), key=len)
    if len(short) < _MIN_TYPO_LETTERS or len(long) - len(short) > 1:
        return False
    at = next((index for index, letter in enumerate(short) if letter != long[index]), len(short))
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return is_swap or (len(short) >= _MIN_LETTERS_FOR_A_WRONG_ONE and short[at + 1 :] == long[at + 1 :])
