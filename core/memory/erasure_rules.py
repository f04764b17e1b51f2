"""How endings and entity names change when facts are erased, both in the journal and in an export."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from core.domain.export import EndingLine
from core.domain.records import EndReason
from core.domain.words import distinctive_terms
from core.memory import provenance

_MAX_FALLBACK_NAME_CHARS = 200


def pass_on_endings(endings: Sequence[EndingLine], erased: Collection[int]) -> Iterator[EndingLine]:
    """Yield the new endings that bridge the gaps which the `erased` facts leave in chains of endings.

    If "lives in Busan" ended "lives in Seoul" and was ended by "lives in Tokyo", then once Busan is erased, Tokyo ends
    Seoul. The new ending is undone if the person had restored Seoul. A restore of Busan is erased with Busan.

    A fact may be ended by the same fact in several messages, at different times and for different audiences, so each
    message keeps its own ending. Where two chains lead to the same one, the chain that starts later in `endings` wins.
    """
    endings_of = defaultdict(list)
    for ending in endings:
        if ending.fact != ending.by_fact:
            endings_of[ending.fact].append(ending)
    seen = {(ending.fact, ending.by_fact, ending.message) for ending in endings if ending.by_fact not in erased}
    pending = [ending for ending in endings if ending.fact not in erased and ending.by_fact in erased]
    while pending:
        ending = pending.pop()
        key = (ending.fact, ending.by_fact, ending.message)
        if key in seen or ending.fact == ending.by_fact:
            continue
        seen.add(key)
        if ending.by_fact in erased:
            never_true = ending.reason is EndReason.WRONG
            pending += [
                replace(ending, by_fact=later.by_fact, message=later.message, at=ending.at if never_true else later.at)
                for later in endings_of[ending.by_fact]
            ]
        else:
            yield ending


def entity_name_without(name: str, fact_texts: Sequence[str], erased_terms: set[str]) -> str:
    """Drop from an entity's name the erased terms that none of its remaining facts has.

    If no word is left, the entity is named after its first fact.
    """
    unsupported = (distinctive_terms(name.split()) & erased_terms) - distinctive_terms(fact_texts)
    words = [word for word in name.split() if not provenance.has_copied_terms(word, [], unsupported)]
    return " ".join(words) or fact_texts[0][:_MAX_FALLBACK_NAME_CHARS]
