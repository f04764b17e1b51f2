"""Turns text into search terms, in the same way for every language and database."""

import re
import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import Stemmer

from core.domain.accounts import USER_LABEL

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0981-\u0dff])+(?:'[a-z]+)?)")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:'[a-z]+)?")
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
_STOP_WORDS_THAT_ARE_NAMES = frozenset({"will", "an", "do", "so", "he", "can"})
_WORD_FORMS = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
child children kid kids, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven,
eat ate eaten, fall fell fallen, favorite favourite favorites favourites fave fav, feed fed, feel felt, fight fought,
find found, fly flew flown, foot feet, forget forgot forgotten, get got gotten, give gave given, go went gone goes,
grow grew grown, hear heard, hold held, keep kept, know knew known, lead led, learn learnt, lend lent, lose lost,
make made, man men, meet met, mother mom mum moms mums, father dad dads, pay paid, photo picture pictures pic pics,
ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, shoot shot, sing sang sung, sleep slept,
speak spoke spoken, spend spent, steal stole stolen, swim swam, take took taken, teach taught, tell told,
think thought, throw threw thrown, tooth teeth, wake woke, wear wore worn, win won, woman women, write wrote written,
color colour colours
"""
"""Groups of word forms that the stemmer does not merge. The first of each group is its base form."""
_IRREGULAR = {form: forms.split()[0] for forms in _WORD_FORMS.split(",") for form in forms.split()[1:]}
_HANGUL = re.compile("[\uac00-\ud7a3]+")
_HIRAGANA = re.compile("[\u3040-\u309f]")
_PARTICLES = "은는이가을를에의도와과로랑"
_UNSPACED_STOP_WORDS = frozenset(
    """내 나 난 제 저 전 너 네 그 이 뭐 뭘 왜 좀 뭐야 뭐였 뭐라 뭐예 뭐지 뭔가 무엇 무슨 어디 언제 누구 누가 어떤
    어떻 우리 알려 했어 했지 했었 있어 있나 私 僕 何 誰 我 你 的 是 了 吗 呢 什 么 什么 哪 谁 在""".split()  # noqa: SIM905
)
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def tokenize(text: str, *, is_guess: bool = False) -> list[str]:
    """Return word stems, and for scripts written without spaces, character pairs and characters that can be words.

    Guesses, such as the hundreds of ways to correct one typo, are kept out of the cache of stems.
    """
    to_term = _term.__wrapped__ if is_guess else _term
    if text.isascii():
        return list(filter(None, map(to_term, _ASCII_WORD.findall(text))))
    terms: list[str] = []
    for unspaced, word in _split_words(text):
        if unspaced:
            terms += (unspaced[index : index + 2] for index in range(len(unspaced) - 1))
            terms += _HAN.findall(unspaced) or unspaced[0]
        elif term := to_term(word):
            terms.append(term)
    return terms


def query_terms(text: str) -> list[str]:
    """Like `tokenize`, but a query made only of stop words or symbols, such as `will` or `_`, still has terms."""
    return tokenize(text) or [word.casefold() for word in re.findall(r"\w+|\S", text)]


def key_terms(text: str) -> set[str]:
    """Return about one term per word, for judging how well a text matches a query."""
    if text.isascii():
        return set(tokenize(text))
    terms: set[str] = set()
    for unspaced, word in _split_words(text):
        if _HANGUL.fullmatch(unspaced):
            terms.add(unspaced[0] if unspaced[1:] in _PARTICLES else unspaced[:2])
        else:
            found = tokenize(unspaced or word)
            if len(unspaced) > 1 and not _HAN.search(unspaced):
                found.pop()  # The first character is a term only where a run starts, and a word may be inside one.
            terms.update(term for term in found if not _HIRAGANA.search(term))
    common = {
        term for term in terms if term in _UNSPACED_STOP_WORDS or (is_unspaced(term) and _has_han_stop_word(term))
    }
    return terms - common


def _split_words(text: str) -> list[tuple[str, str]]:
    """Split text into pairs: (run, "") for a script written without spaces, and ("", word) otherwise."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).replace("’", "'"))


def _has_han_stop_word(pair: str) -> bool:
    return bool(_HAN.match(pair)) and not _UNSPACED_STOP_WORDS.isdisjoint(pair)


def compound_terms(text: str) -> set[str]:
    """Return the terms of adjacent words written together, such as "icecream" for "ice cream"."""
    plain = [word for word in re.findall("[a-z]+", text.lower()) if word not in STOP_WORDS]
    # Few of these are words, so they would only fill the cache.
    return {_term.__wrapped__(first + second) for first, second in pairwise(plain)}


def index_terms(text: str) -> list[str]:
    return tokenize(text) or text.casefold().split()


def is_unspaced(term: str) -> bool:
    return bool(_HAS_UNSPACED.match(term))


@lru_cache(maxsize=50_000)
def _term(word: str) -> str:
    word, _, ending = word.partition("'")
    if ending == "t":
        return ""
    folded = word.casefold()
    if folded in STOP_WORDS:
        # Keep a stop word that looks like a name or an acronym, such as "Will" or "IT".
        is_name = (word.istitle() and folded in _STOP_WORDS_THAT_ARE_NAMES) or (word.isupper() and len(word) > 1)
        return folded if is_name else ""
    if ending and ending not in ("s", "m", "d", "ll", "re", "ve"):
        folded += ending
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", folded)))
    with _stemmer_lock:
        return str(_stemmer.stemWord(_IRREGULAR.get(plain, plain)))


# A model rewrites "I moved to Busan" as "User lives in Busan", so these terms do not show what it has read.
_GENERIC_FACT_TERMS = frozenset(
    tokenize(
        f"""{USER_LABEL} person like love enjoy prefer favourite favorite live reside move work job own name call know
        want plan go attend visit use currently longer since said say remember note 사용자 좋아 살고 있다 한다"""
    )
)


def distinctive_terms(texts: Iterable[str]) -> set[str]:
    """Return the terms that would show that another text was derived from these texts."""
    return {term for text in texts for term in index_terms(text) if len(term) > 1} - _GENERIC_FACT_TERMS
