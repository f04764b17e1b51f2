"""Where a fact's words came from, and keeping that known when a step on their way is removed."""

from collections.abc import Iterable

from core.journal import Db, messages
from core.journal.records import Fact, Kind, Message
from core.journal.schema import extraction_sources, prompt_sources
from core.memory.provenance import carriers, traces


def of(db: Db, fact: Fact) -> list[Message]:
    """Out of what its extraction read, and what its message was made from if that is a note."""
    wording, [worded] = traces.wording(fact), messages.by_ids(db, [fact.message_id])
    read = messages.sources_of(db, extraction_sources, worded.id)
    quoted = messages.sources_of(db, prompt_sources, worded.id) - set(fact.sources)
    found = _origins(db, wording, [worded.text, worded.speaker], read) | _origins(db, wording, [], quoted)
    return messages.by_ids(db, found)


def tie_quoters(db: Db, leaving: Iterable[Fact]) -> None:
    """Before facts are dropped or get another message: what quoted one is then traced without it."""
    for fact in leaving:
        lenders = of(db, fact)
        for drew in messages.by_ids(db, messages.dependents(db, [fact.message_id])) if lenders else []:
            lent = (each.id for each in lenders if carriers.may_hold(drew, traces.telling([each.text])))
            messages.add_sources(db, prompt_sources, drew.id, lent)


def bridge(db: Db, going: carriers.Carriers) -> list[Fact]:
    """Before the messages are deleted: a fact that had a word of a third one through them is tied to that.

    Returns the facts of other messages that have to go. One that lives on another account's word is among them,
    since nothing would part it from that word when the accounts are unlinked.
    """
    dropped = list(going.facts)
    staying = [fact for fact in going.readers if fact not in dropped]
    borrowing = carriers.taken_by(db, staying, traces.telling(each.text for each in going.messages)) if staying else {}
    for fact in (fact for fact in staying if fact.id in borrowing):
        lenders, [worded] = of(db, fact), messages.by_ids(db, [fact.message_id])
        if all(each.account_id == worded.account_id for each in lenders):
            messages.add_sources(db, extraction_sources, worded.id, (each.id for each in lenders))
        else:
            dropped.append(fact)
    tie_quoters(db, dropped)
    return dropped


def _origins(db: Db, text: str, own: list[str], ids: set[int]) -> set[int]:
    """Back to where the words were first said. Not a reply, which is erased with anything in its prompt."""
    found: dict[int, Message] = {}
    while sources := messages.by_ids(db, ids - found.keys()):
        lending = {each.id for each in traces.lenders(text, own, carriers.with_their_facts(db, sources))}
        found |= {each.id: each for each in sources if each.id in lending}
        own = [*own, *(each.text for each in sources if each.id in lending and each.kind is Kind.SAID)]
        tables = (prompt_sources, extraction_sources)
        ids = {source for each in lending for table in tables for source in messages.sources_of(db, table, each)}
    return {each.id for each in found.values() if each.kind is not Kind.REPLY}
