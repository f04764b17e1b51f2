"""Words that a model has carried from one text into another, such as a name from the turn before into a fact."""

from collections.abc import Iterable

from core.identity import USER_LABEL
from core.journal.records import Fact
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


def carries(text: str, own: Iterable[str], foreign: set[str]) -> bool:
    """Whether the text has one of the foreign terms, which the texts that it was made from lack."""
    found = telling([text]) & foreign
    return bool(found and found - telling(own))


def wording(fact: Fact) -> str:
    return " ".join([fact.text, fact.relation.replace("_", " ").lower(), *map(str, fact.attributes.values())])
