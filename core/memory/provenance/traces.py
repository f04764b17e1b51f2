"""Words that a model has carried from one text into another, such as a name from the turn before into a fact."""

from collections.abc import Iterable, Sequence

from core.identity import USER_LABEL
from core.journal.records import Fact, Kind, Message
from core.memory.recall import words

# A model words "I moved to Busan" as "User lives in Busan" whatever it has read, so these prove nothing.
_A_MODELS_OWN = frozenset(
    words.terms(
        f"""{USER_LABEL} person like love enjoy prefer favourite favorite live reside move work job own name call know
        want plan go attend visit use currently longer since said say remember note 사용자 좋아 살고 있다 한다"""
    )
)


def telling(texts: Iterable[str]) -> set[str]:
    """The terms by which these texts can be recognised in another."""
    return {term for text in texts for term in words.index_terms(text) if len(term) > 1} - _A_MODELS_OWN


def taken(text: str, own: Iterable[str], foreign: set[str]) -> set[str]:
    """The foreign terms in the text, without those of the texts that it was made from."""
    found = telling([text]) & foreign
    return found and found - telling(own)


def carries(text: str, own: Iterable[str], foreign: set[str]) -> bool:
    return bool(taken(text, own, foreign))


def lenders(text: str, own: Sequence[str], sources: Sequence[Message]) -> list[Message]:
    """The sources from which the text took words. A reply counts only for words that no other has."""
    said = [each for each in sources if each.kind is not Kind.REPLY and carries(text, own, telling([each.text]))]
    rather = [*own, *(each.text for each in said)]
    return said + [each for each in sources if each.kind is Kind.REPLY and carries(text, rather, telling([each.text]))]


def wording(fact: Fact) -> str:
    return " ".join([fact.text, fact.relation.replace("_", " ").lower(), *map(str, fact.attributes.values())])
