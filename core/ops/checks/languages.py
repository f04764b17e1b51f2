"""Check that the embedding model knows the languages in which people write."""

import re
import unicodedata
from collections import Counter

from core.config.settings import Settings
from core.domain import words
from core.domain.common_words import COMMON_TERMS, EVERYDAY_TERMS
from core.domain.errors import WhilomError
from core.llm.embedding import LOCAL_MODELS
from core.llm.local import is_latin, match_repository
from core.ops.checks import CheckSkipped, CheckWarning
from core.storage.journal import inspection, messages

_SAMPLED_MESSAGES, _SAMPLED_CHARS = 1000, 300
_MIN_OTHER_SHARE = 0.05
_MIN_WORDS, _MIN_ENGLISH_SHARE = 4, 0.15
_MIN_UNRECOGNISED = 3
"""Fewer messages in Latin letters may be lists or jargon, rather than another language."""
_NOT_PROSE = re.compile(r"```.*?(?:```|$)|`.*?`|\S*[/_@=<{]\S*", re.DOTALL)
_SHARED_WITH_OTHER_LANGUAGES = frozenset({"a", "am", "an", "as", "do", "he", "her", "in", "me", "no", "so", "was"})
_LATIN = "another language in Latin letters"
_SCRIPTS = {"HANGUL": "Korean", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "CJK": "Chinese or Japanese"}


def check_languages(settings: Settings) -> str:
    name = match_repository(settings.whilom_embedding_model, LOCAL_MODELS)
    if name is None:
        return "not checked, as no local embedding model is set"
    if LOCAL_MODELS[name].multilingual:
        return "the embedding model is multilingual"
    try:
        with inspection.open_read_only(settings.whilom_data_dir, settings.database_url) as db:
            texts = messages.latest_texts(db, _SAMPLED_MESSAGES) if db else []
    except WhilomError:
        raise CheckSkipped("the journal has to be upgraded or repaired first") from None
    others = Counter(filter(None, map(_other_language, texts)))
    if others[_LATIN] < _MIN_UNRECOGNISED:
        del others[_LATIN]
    if not others or others.total() < _MIN_OTHER_SHARE * len(texts):
        return "the embedding model knows English, and few messages or none are in another language"
    multilingual = next(other for other, model in LOCAL_MODELS.items() if model.multilingual)
    languages = ", ".join(f"{language}: {count:,}" for language, count in others.most_common(3))
    raise CheckWarning(
        f"Of the latest {len(texts):,} messages, {others.total():,} are not in English ({languages}). "
        f"{name} knows only English, so recall finds them only by their own words. "
        f"Set WHILOM_EMBEDDING_MODEL={multilingual}, which knows about 50 languages."
    )


def _other_language(text: str) -> str:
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
    return _LATIN if len(written) >= _MIN_WORDS and english < _MIN_ENGLISH_SHARE * len(written) else ""
