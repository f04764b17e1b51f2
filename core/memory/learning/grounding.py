"""Drop what a model proposes without a basis in the messages.

A weak model invents ids and quotes, repeats known facts as new, and ends facts at random. A capable one sometimes
draws a right conclusion that shares no word with its message, as when "imperial is fine" ends "always use metric".
Such an item is therefore kept only if the rest of the answer shows care.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

from core.domain.timeline import has_same_words
from core.domain.words import distinctive_terms
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.prompts import Excerpt, Proposal, ProposedEnding, ProposedFact

_ELLIPSIS = re.compile(r"\.\.\.|…")
_PREFIX_LETTERS = 4
"""Words are compared by their beginnings, which survive most typos and inflections."""


class GroundedProposal(Proposal):
    is_made_up: bool = False
    """Whether the answer invented ids or copied known facts without cause. It then ends and renames nothing."""


def grounded(proposal: Proposal, excerpt: Excerpt, shown: Mapping[str, KnownFact]) -> GroundedProposal:
    """Return the items that may be stored. `shown` has the prompt's facts by their ids."""
    facts = {item.id: (item.text, item.relation.upper()) for item in proposal.add if item.id}
    facts |= {key: (known.fact.text, known.fact.relation) for key, known in shown.items()}
    context = " ".join(turn.text for turn in excerpt.turns if turn not in excerpt.new.values())

    def is_mentioned(text: str, item: ProposedFact | ProposedEnding) -> bool:
        return _share_a_word(text, f"{context} {excerpt.new[item.message].text}")

    def is_linked(item: ProposedEnding) -> bool:
        (text, relation), (new_text, new_relation) = facts[item.id], facts.get(item.by, ("", None))
        return is_mentioned(text, item) or relation == new_relation or _share_a_word(text, new_text)

    quoted = [item for item in proposal.add if _has_quote(item, excerpt)]
    echoes = _echoes(proposal, excerpt, shown)
    new = [item for item in quoted if item not in echoes]
    invents_ids = any(key and key not in facts for item in proposal.end for key in (item.id, item.by))
    if invents_ids or len(echoes) > 1 or any(item not in quoted for item in echoes):
        return GroundedProposal(add=[item for item in new if is_mentioned(item.text, item)], is_made_up=True)
    ended = [item for item in proposal.end if _has_quote(item, excerpt)]
    is_careful = len(quoted) + len(ended) == len(proposal.add) + len(proposal.end)
    return GroundedProposal(
        add=_supported(new, lambda item: is_mentioned(item.text, item), is_careful),
        end=_supported(ended, is_linked, is_careful),
        entities=proposal.entities,
    )


def is_quote_of(quote: str, text: str) -> bool:
    """Whether the text has the quote, apart from case, spacing, punctuation and words that an ellipsis leaves out."""
    parts = [part for part in map(_letters, _ELLIPSIS.split(quote)) if part]
    return all(part in _letters(text) for part in parts) if parts else quote.strip() == text.strip()


def _supported[T](items: Sequence[T], is_linked: Callable[[T], bool], is_careful: bool) -> Sequence[T]:
    """Keep the items that share words with their message, and the others too if they are few and the answer careful."""
    linked = list(filter(is_linked, items))
    return items if is_careful and len(items) - len(linked) <= len(linked) + 1 else linked


def _has_quote(item: ProposedFact | ProposedEnding, excerpt: Excerpt) -> bool:
    return item.message in excerpt.new and is_quote_of(item.quote, excerpt.new[item.message].text)


def _echoes(proposal: Proposal, excerpt: Excerpt, shown: Mapping[str, KnownFact]) -> list[ProposedFact]:
    """Return the added facts that only copy a known one, of which their message says nothing."""
    return [
        item
        for item in proposal.add
        if any(has_same_words(item.text, known.fact.text) for known in shown.values())
        and not (_has_quote(item, excerpt) and _share_a_word(item.text, excerpt.new[item.message].text))
    ]


def _share_a_word(one: str, other: str) -> bool:
    return not _prefixes(one).isdisjoint(_prefixes(other))


def _prefixes(text: str) -> set[str]:
    return {term[:_PREFIX_LETTERS] for term in distinctive_terms([text])}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
