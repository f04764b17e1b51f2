"""Show each recalled fact beside the facts that it replaced and those that replaced it."""

from collections.abc import Iterator, Sequence

import numpy as np

from core.domain.memories import Memory
from core.domain.timeline import normalized_words
from core.memory.recall.query import Query
from core.memory.recall.view import AudienceView

_MAX_LINKED = 3


def with_history(view: AudienceView, query: Query, memories: Sequence[Memory]) -> list[Memory]:
    """Insert the linked facts after each fact. The last memories make way for them."""
    old, new = view.endings.replaced, view.endings.replacements
    is_shown = view.usable & view.is_fact
    applies = is_shown[old] & is_shown[new] & view.outdated_mask(query.moment)[old]
    old, new = old[applies], new[applies]
    positions = {f"f{view.index.entries[position].id}": position for position in np.union1d(old, new).tolist()}

    def linked_to(memory: Memory) -> Iterator[Memory]:
        if (position := positions.get(memory.id)) is not None:
            for other in [*new[old == position], *old[new == position]][:_MAX_LINKED]:
                fact = view.memory(int(other), "", query.moment)
                if normalized_words(fact.text) != normalized_words(memory.text):
                    yield fact

    shown: dict[str, Memory] = {}
    remaining = query.budget
    for memory in (each for found in memories for each in (found, *linked_to(found))):
        if memory.id not in shown and len(memory.text) <= remaining:
            shown[memory.id] = memory
            remaining -= sum(len(part.text) for part in (memory, *memory.ended_facts))
    return list(shown.values())
