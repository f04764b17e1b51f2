"""Decide from its words whether a text repeats a message that is being erased."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import normalize

from core.domain.common_words import COMMON_TERMS, EVERYDAY_TERMS
from core.domain.records import Message, MessageKind
from core.domain.words import distinctive_terms, index_terms, is_unspaced, tokenize

_MIN_OTHER_SOURCES = 2
"""A word that this many other messages in a prompt have does not show which message the reply took it from."""
_MIN_QUOTED_SHARE = 0.8
_MIN_QUOTED_TERMS = 3
_MIN_TYPO_LETTERS = 3
_MIN_LETTERS_FOR_A_WRONG_ONE = 6
"""In a shorter word, another letter too often makes another word, as in "fired" and "tired"."""
_MAX_WORD_COMPARISONS = 10_000
"""An edit that needs more comparisons than this is a rewrite, and not a fix of typos."""
_NOTICE_FIELDS_WITHOUT_WORDS = frozenset({"key", "id", "date", "command", "commands", "locale"})
_WORD = re.compile(r"[^\W_]+")
_GROUPED_NUMBER = re.compile(r"(?<!\d)\d+(?:[,.-]\d{3,4})+")
_KOREAN_ENDING = re.compile("(?<=[가-힣]{2})[을를는에해했할합요]")
"""Syllables that start a particle or a verb's ending, and hardly ever end a name."""


@dataclass(frozen=True)
class ErasedWords:
    text: str
    """The message, or the words that an edit removed from it."""
    terms: frozenset[str]
    """The terms that are erased."""
    message_terms: frozenset[str]
    """All terms of the message, including those that an edit kept."""
    telling: frozenset[str]
    """The `telling_terms` of the message, including those that an edit kept."""

    @classmethod
    def of(cls, text: str, kept_text: str | None = None) -> "ErasedWords":
        """`kept_text` is what an edit replaced the text with."""
        message_terms = terms = comparable_terms(text)
        telling = frozenset(telling_terms(text))
        if kept_text is not None:
            terms -= {*comparable_terms(kept_text), *tokenize(" ".join(_respelled(text, kept_text)))}
            text = " ".join(word for word in text.split() if not terms.isdisjoint(tokenize(word)))
        return cls(text, terms, message_terms, telling)

    @property
    def distinctive(self) -> frozenset[str]:
        return self.terms & self.telling

    def are_repeated_in(self, terms: frozenset[str], other_sources: Iterable[frozenset[str]], name: str = "") -> bool:
        """Whether a text with these terms has a distinctive word, quotes the message, or says nothing else.

        `other_sources` holds the terms of each message in the text's prompt that stays. `name` is the display name
        of the person whom the text addresses, which is in every prompt.
        """
        if self.terms.isdisjoint(terms):
            return False
        shared = terms & self.distinctive
        if terms <= self.message_terms and (shared or any(term.isdigit() for term in terms & self.terms)):
            return True
        # A reply may well contain a message such as "thanks" without quoting it.
        is_quotable = self.telling - COMMON_TERMS or len(self.message_terms) >= _MIN_QUOTED_TERMS
        if is_quotable and len(terms & self.message_terms) >= _MIN_QUOTED_SHARE * len(self.message_terms):
            return True
        if not is_specific(terms & self.telling):
            return False
        shared -= comparable_terms(name)
        uses = Counter(term for source in other_sources for term in source & shared)
        return any(uses[term] < _MIN_OTHER_SOURCES for term in shared)


def is_specific(terms: Set[str]) -> bool:
    """Whether these `telling_terms` are more than a single common word."""
    return len(terms) > 1 or not terms <= COMMON_TERMS


def comparable_terms(text: str) -> frozenset[str]:
    """Return a text's terms, with "84000" for "84,000" too."""
    return frozenset([*index_terms(text), *_ungrouped_numbers(text)])


def _ungrouped_numbers(text: str) -> list[str]:
    return [re.sub(r"\D", "", number) for number in _GROUPED_NUMBER.findall(text)]


def telling_terms(text: str) -> set[str]:
    """Return the distinctive terms of a text, without the everyday words that any reply may have."""
    return distinctive_terms([_KOREAN_ENDING.sub(" ", text), *_ungrouped_numbers(text)]) - EVERYDAY_TERMS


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


def only_fixes_typos(old: str, new: str) -> bool:
    """Whether an edit changes nothing but spelling, spacing, punctuation or letter case."""

    def other_words(text: str, other: str) -> list[str]:
        respelled = _respelled(text, other)
        return [word.casefold() for word in _WORD.findall(text) if word not in respelled]

    return other_words(old, new) == other_words(new, old)


def _respelled(old: str, new: str) -> set[str]:
    """Return the words that an edit only respelled, split or joined."""
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    removed, added = set(old_words) - set(new_words), set(new_words) - set(old_words)
    if len(removed) * len(added) > _MAX_WORD_COMPARISONS:
        return set()
    split = removed & set(map("".join, pairwise(new_words)))
    joined = {word for pair in pairwise(old_words) if "".join(pair) in added for word in pair}
    mistyped = {word for word in removed if any(_is_typo_of(word, other) for other in added)}
    return set(filter(str.isalpha, split | joined | mistyped))


def _is_typo_of(word: str, other: str) -> bool:
    """A changed name is another name, unless it is long and one letter was missing or extra.

    Korean has no capitals, so a change to a word's first two syllables is never taken for a typo.
    """
    if is_unspaced(word):
        return word[:2] == other[:2] and _is_one_slip_apart(normalize("NFD", word), normalize("NFD", other))
    may_be_another_name = len(word) < _MIN_LETTERS_FOR_A_WRONG_ONE or len(word) == len(other)
    return (word.islower() or not may_be_another_name) and _is_one_slip_apart(word, other)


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
