"""Text as search terms, the same for every language and database."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0981-\u0dff])+(?:'[a-z]+)?)")
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff]")
_ACCENT = re.compile("[\u0300-\u036f]")

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could did do
    does doing for from had has have having he her here hers him his how i if in into is it its just me might more my
    myself no not now of on once only or other our ours out over own she should so some such than that the their
    theirs them then there these they this those through to too up us very was we were what when where which while
    who whom whose why will with would you your yours""".split()  # noqa: SIM905
)
_NAMES_TOO = frozenset({"will", "an", "do", "so", "he", "can"})
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    """Stems, and for scripts that glue words together, character pairs and the characters that can be words."""
    found: list[str] = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).replace("’", "'")):
        if unspaced:
            found += (unspaced[at : at + 2] for at in range(len(unspaced) - 1))
            found += _HAN.findall(unspaced) or unspaced[0]
        elif term := _term(word):
            found.append(term)
    return found


def query_terms(text: str) -> list[str]:
    """As `terms`, but a query of nothing but common words or signs, such as `will` or `_`, still finds itself."""
    return terms(text) or [word.casefold() for word in re.findall(r"\w+|\S", text)]


def index_terms(text: str) -> list[str]:
    return terms(text) or text.casefold().split()


def is_unspaced(term: str) -> bool:
    return bool(_HAS_UNSPACED.match(term))


@lru_cache(maxsize=50_000)
def _term(word: str) -> str:
    word, _, ending = word.partition("'")
    if ending == "t":
        return ""
    folded = word.casefold()
    if folded in STOP_WORDS:
        # A friend named Will, a job in IT.
        is_name = (word.istitle() and folded in _NAMES_TOO) or (word.isupper() and len(word) > 1)
        return folded if is_name else ""
    if ending and ending not in ("s", "m", "d", "ll", "re", "ve"):
        folded += ending
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", folded)))
    with _stemmer_lock:
        return str(_stemmer.stemWord(plain))
