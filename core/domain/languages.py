"""Tell which texts are not in English."""

import re
import unicodedata
from collections import Counter

from core.domain import words
from core.domain.common_words import COMMON_TERMS, EVERYDAY_TERMS

LATIN = "another language in Latin letters"
_SAMPLED_CHARS = 300
_MIN_WORDS, _MIN_ENGLISH_SHARE = 4, 0.15
_NOT_PROSE = re.compile(r"```.*?(?:```|$)|`.*?`|\S*[/_@=<{]\S*", re.DOTALL)
_SHARED_WITH_OTHER_LANGUAGES = frozenset({"a", "am", "an", "as", "do", "he", "her", "in", "me", "no", "so", "was"})
_SCRIPTS = {"HANGUL": "Korean", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "CJK": "Chinese or Japanese"}


def is_latin(text: str) -> bool:
    """Whether most words are in the Latin script. An English model cannot tell texts in other scripts apart."""
    written = re.findall(r"[^\W\d_]+", text)
    return 2 * sum(max(word) < "\u0250" for word in written) > len(written)


def other_language(text: str) -> str:
    """Name a text's language or script. The name is empty for English, and for a text that is too short to tell."""
    prose = _NOT_PROSE.sub(" ", text[:_SAMPLED_CHARS])
    written = re.findall(r"[^\W\d_]+", prose)
    if written and not is_latin(prose):
        letters = (letter for letter in "".join(written) if not is_latin(letter))
        [(script, _)] = Counter(unicodedata.name(letter, "other").split()[0] for letter in letters).most_common(1)
        return _SCRIPTS.get(script, f"{script.title()} script")
    english = sum(
        (word in words.STOP_WORDS and word not in _SHARED_WITH_OTHER_LANGUAGES)
        or not (COMMON_TERMS.isdisjoint(terms := words.tokenize(word)) and EVERYDAY_TERMS.isdisjoint(terms))
        for word in map(str.lower, written)
    )
    return LATIN if len(written) >= _MIN_WORDS and english < _MIN_ENGLISH_SHARE * len(written) else ""
