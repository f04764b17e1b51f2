"""A person's own memories, for completing an id as it is typed."""

from core.chat.items import message_item
from core.chat.results import Item
from core.domain.accounts import Account
from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.clock import format_date
from core.memory.provenance import personalize_fact
from core.memory.visible import Viewer, parse_ids, resolve_ids, short_id
from core.storage.journal import Db, accounts, facts, messages

MOST = 25
_MOST_WORDS = 5


def suggest_memories(db: Db, account: Account, typed: str, default_zone: str) -> list[Item]:
    """The latest that hold all that was typed, facts first. A half-typed word counts."""
    known = accounts.find(db, account)
    if known is None:
        return []
    owners, parts = [each.id for each in accounts.linked_accounts(db, known.id)], typed[:200].split()[:_MOST_WORDS]
    named = resolve_ids(db, Viewer(known.id, PRIVATE_AUDIENCE, PRIVATE_AUDIENCE), (parse_ids(typed) or [])[:1])
    zone = known.zone or default_zone
    stated = [*named.facts, *facts.latest_containing(db, owners, parts, MOST)]
    said = [*named.messages, *messages.latest_containing(db, owners, parts, MOST)]
    items = [
        Item(short_id(fact), personalize_fact(fact, known.name), format_date(fact.valid_at, zone)) for fact in stated
    ]
    return [*items, *(message_item(message, zone) for message in said)][:MOST]
