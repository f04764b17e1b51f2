"""Respell the words of a search that no memory contains: typos, unfinished words, emoji, names in another script."""

import difflib
import re
import string
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

from core.domain import words
from core.memory.recall.view import AudienceView

_MAX_WORDS = 12
"""A longer search has enough other words to do without the misspelt ones."""
EMOJI = re.compile("[\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")
"""Pictures, without the skin tones that may follow them."""
_WORD = re.compile(r"[^\W_]+(?:['’][a-z]+)?")
_MAX_WORD_CHARS = 30
_MIN_PREFIX_CHARS, _MIN_REAL_PREFIX_CHARS = 3, 5
_MIN_TYPO_CHARS, _MAX_SHORT_WORD_CHARS, _MIN_LONG_WORD_CHARS = 4, 5, 7
_MIN_SIMILARITY = 0.8
_SPELLED_BY_SOUND = re.compile(r"(?:HANGUL SYLLABLE|KATAKANA LETTER) (\w+)")


class Speller:
    """Corrects a search to the words of the memories that the audience may see, or else to dictionary words."""

    def __init__(self, view: AudienceView, dictionary: Mapping[str, int], has_matches: bool) -> None:
        """`dictionary` ranks real words, the most frequent lowest, and may be empty.

        If the search `has_matches` as it was typed, only words that the dictionary lacks are changed.
        """
        self._view, self._dictionary, self._has_matches = view, dictionary, has_matches

    def respell(self, text: str) -> str:
        typed = _WORD.findall(text)
        if len(typed) > _MAX_WORDS:
            return text
        if not self._has_matches:
            text = self._join_words(text, typed)
        text = _WORD.sub(lambda word: self._respell_word(word[0]) or word[0], text)
        return text if self._has_matches else name_emoji(text)

    def _join_words(self, text: str, typed: Iterable[str]) -> str:
        """Join two words that a memory writes as one, as in "think pad"."""
        for first, second in pairwise(typed):
            if words.tokenize(first) and words.tokenize(second) and (joined := self._remembered([first + second])):
                text = text.replace(f"{first} {second}", joined)
        return text

    def _respell_word(self, typed: str) -> str | None:
        """Return what was probably meant, or None if the word should stay."""
        word, terms = re.split("['’]", typed.casefold())[0], words.key_terms(typed)
        if not terms or len(word) > _MAX_WORD_CHARS or any(map(self._positions, terms)):
            return None
        if word.isdigit():
            return self._remembered(_groupings(word))
        if words.is_unspaced(word):
            return self._remembered(_romanize(word[:stop]) for stop in range(len(word), 1, -1))
        # "Horse" is one letter from "house", but it is no typo. Nor is an order number that is one digit off.
        is_real = not self._dictionary.keys().isdisjoint([word, *terms])
        edits = [] if is_real or not word.isalpha() else list(_edits(word))
        if self._has_matches and (is_real or not self._dictionary):
            return None
        return (
            self._remembered(edits)
            or next((edit for edit in edits if edit in words.STOP_WORDS), None)
            or self._remembered(self._similar_terms(word, is_real), are_terms=True)
            or self._in_dictionary(word, edits)
        )

    def _in_dictionary(self, word: str, edits: Iterable[str]) -> str | None:
        """Return the most frequent real word among the edits that keep the first letter.

        A short word may only have its letters swapped, as it is often no typo: "wifi" is one letter from "wife".
        """
        real = [edit for edit in edits if edit in self._dictionary and edit[0] == word[0]]
        if len(word) <= _MAX_SHORT_WORD_CHARS:
            real = [edit for edit in real if sorted(edit) == sorted(word)]
        return min(real, key=self._dictionary.__getitem__, default=None)

    def _similar_terms(self, word: str, is_real: bool) -> Iterator[str]:
        """Yield the indexed terms that start with the word, that spell it in another script, or that resemble it."""
        terms = [term for term in self._view.index.postings if term[0] == word[0] or not term.isascii()]
        if len(word) >= (_MIN_REAL_PREFIX_CHARS if is_real else _MIN_PREFIX_CHARS):
            yield from (term for term in terms if term.startswith(word))
        yield from (term for term in terms if not term.isascii() and _romanize(term) == word)
        if len(word) >= _MIN_LONG_WORD_CHARS and word.isalpha() and not is_real:
            visible = [term for term in terms if term[0] == word[0] and self._positions(term)]
            yield from difflib.get_close_matches(words.tokenize(word)[0], visible, 1, _MIN_SIMILARITY)

    def _remembered(self, candidates: Iterable[str], *, are_terms: bool = False) -> str | None:
        """Return the candidate that the most memories contain, as one of them writes it. It may be two words."""
        found = []
        for candidate in candidates:
            parts = [[part] if are_terms else words.tokenize(part, is_guess=True) for part in candidate.split()]
            terms = [part[0] for part in parts if len(part) == 1]
            if terms and len(terms) == len(parts) and (shared := set.intersection(*map(self._positions, terms))):
                found.append((len(shared), max(shared), terms))
        if not found:
            return None
        _, position, terms = max(found)
        written = _WORD.findall(self._view.index.passage(position))
        return " ".join(next((word for word in written if words.tokenize(word) == [term]), term) for term in terms)

    def _positions(self, term: str) -> set[int]:
        """Return where the term is. A question does not count, as it may be an earlier try with the same typo."""
        view = self._view
        posted = view.index.postings[term][0] if term in view.index.postings else ()
        return {position for position in posted if view.usable[position] and not view.is_own_question[position]}


def name_emoji(text: str) -> str:
    """Replace each emoji with its Unicode name, such as "slice of pizza"."""
    return EMOJI.sub(lambda emoji: f" {unicodedata.name(emoji[0], '').lower()} ", text)


def edited_terms(text: str, known: Collection[str]) -> set[str]:
    """Return the terms that a search may have meant by those of its words that have no `known` term."""
    typed = _WORD.findall(text.casefold())
    spelt = (word for word in typed if word.isalpha() and len(word) <= _MAX_WORD_CHARS and not words.is_unspaced(word))
    unknown = [word for word in spelt if any(term not in known for term in words.tokenize(word))]
    edits = (edit for word in unknown[:2] for edit in _edits(word) if " " not in edit)
    return set(words.tokenize(" ".join(edits), is_guess=True)) if len(typed) <= _MAX_WORDS else set()


def _edits(word: str) -> Iterator[str]:
    """Yield the texts that are one slip of a finger from the word. In a short word, only swapped letters count."""
    splits = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    yield from (head + tail[1] + tail[0] + tail[2:] for head, tail in splits if len(tail) > 1)
    if len(word) >= _MIN_TYPO_CHARS:
        letters = sorted({*string.ascii_lowercase, *word})
        yield from (head + letter + tail for head, tail in splits for letter in letters)
        yield from (head + letter + tail[1:] for head, tail in splits[:-1] for letter in ["", *letters])
        yield from (f"{head} {tail}" for head, tail in splits[_MIN_PREFIX_CHARS:-_MIN_PREFIX_CHARS])


def _groupings(digits: str) -> Iterator[str]:
    """Yield a number in two or three groups of at least three digits, as a phone number may have been written."""
    for cut in range(3, len(digits) - 2):
        yield f"{digits[:cut]} {digits[cut:]}"
        yield from (f"{digits[:cut]} {digits[cut:end]} {digits[end:]}" for end in range(cut + 3, len(digits) - 2))


def _romanize(word: str) -> str:
    """Spell Hangul or katakana in Latin letters, as "busan" for 부산. Any other word gives an empty text."""
    sounds = list(map(_sound, word))
    return "".join(sounds) if all(sounds) and len("".join(sounds)) >= _MIN_TYPO_CHARS else ""


@lru_cache(maxsize=4096)
def _sound(character: str) -> str:
    name = _SPELLED_BY_SOUND.fullmatch(unicodedata.name(character, ""))
    return name[1].lower() if name else ""
