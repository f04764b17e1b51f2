"""Drop what a model proposes without a basis in the messages: invented ids, quotes and facts."""

import re
import unicodedata
from collections.abc import Mapping

from core.memory.learning.known_facts import KnownFact
from core.memory.learning.prompts import Excerpt, Proposal, ProposedEnding, ProposedFact

_ELLIPSIS = re.compile(r"\.\.\.|…")


def grounded(proposal: Proposal, excerpt: Excerpt, shown: Mapping[str, KnownFact]) -> Proposal:
    add = [item for item in proposal.add if _has_quote(item, excerpt)]
    end = [item for item in proposal.end if _has_quote(item, excerpt)]
    return Proposal(add=add, end=end, entities=proposal.entities)


def is_quote_of(quote: str, text: str) -> bool:
    """Whether the text has the quote, apart from case, spacing, punctuation and words that an ellipsis leaves out."""
    parts = [part for part in map(_letters, _ELLIPSIS.split(quote)) if part]
    return all(part in _letters(text) for part in parts) if parts else quote.strip() == text.strip()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def _has_quote(item: ProposedFact | ProposedEnding, excerpt: Excerpt) -> bool:
    return item.message in excerpt.new and is_quote_of(item.quote, excerpt.new[item.message].text)
