"""Keep the room notes of a person who is erased, without their name."""

from collections.abc import Collection

from core.domain.accounts import Account
from core.domain.records import Message, MessageKind
from core.storage.journal import Db, accounts, messages, schema

ANONYMOUS = Account("notes", "anonymous")
"""Owns every note that was kept. It has no name, and nobody can speak as it."""


def written_by(db: Db, account_ids: Collection[int]) -> list[Message]:
    """Return the accounts' room notes that other people can use."""
    columns = schema.messages.c
    notes = messages.where(db, columns.account_id.in_(account_ids), columns.kind == MessageKind.ROOM_NOTE)
    return [note for note in notes if not note.audience.is_private]


def anonymize(db: Db, account_ids: Collection[int]) -> None:
    """Take the accounts' room notes out of their memory, so that an erasure of the accounts leaves them.

    The link and the conversation would identify the author. The platform id stays, so that deleting the original
    message still erases the note.
    """
    if notes := written_by(db, account_ids):
        owner = accounts.upsert(db, ANONYMOUS)
        blank = {"conversation": "", "link": "", "speaker": "", "zone": "UTC", "import_id": None, "source_id": None}
        messages.update_fields(db, [note.id for note in notes], account_id=owner.id, **blank)
        for account_id in sorted({owner.id, *(note.account_id for note in notes)}):
            accounts.bump_generation(db, account_id)
