"""A person's own memories, for completing an id as it is typed."""

from core.audience import ONLY_THE_PERSON
from core.clock import day
from core.identity import Account
from core.journal import Db, accounts, facts, messages
from core.memory.listing.items import of_message
from core.memory.listing.known import Asker, id_of, look_up, read_ids
from core.memory.provenance.rewording import with_name
from core.results import Item

MOST = 25
_MOST_WORDS = 5


def own_memories(db: Db, account: Account, typed: str, default_zone: str) -> list[Item]:
    """The latest that hold all that was typed, facts first. A half-typed word counts."""
    known = accounts.find(db, account)
    if known is None:
        return []
    owners, parts = [each.id for each in accounts.of_person(db, known.id)], typed[:200].split()[:_MOST_WORDS]
    named = look_up(db, Asker(known.id, ONLY_THE_PERSON, ONLY_THE_PERSON), (read_ids(typed) or [])[:1])
    zone = known.zone or default_zone
    stated = [*named.facts, *facts.latest_holding(db, owners, parts, MOST)]
    said = [*named.messages, *messages.latest_holding(db, owners, parts, MOST)]
    items = [Item(id_of(fact), with_name(fact, known.name), day(fact.valid_at, zone)) for fact in stated]
    return [*items, *(of_message(message, zone) for message in said)][:MOST]
