"""What becomes of a memory when its message is edited or deleted, or the app is removed. Each is one transaction."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from core import commands
from core.audience import Room
from core.journal import Db, edits, forwards, jobs, messages, overheard
from core.journal.records import Kind
from core.memory import forget
from core.memory.forget import Targets
from core.messages import Attachment, Forwarded


def matters(db: Db, platform_id: str) -> bool:
    return bool(messages.by_platform_id(db, platform_id) or overheard.readers(db, platform_id))


def edit(
    db: Db,
    platform_id: str,
    text: str,
    time: datetime,
    room: Room,
    attachments: Sequence[Attachment] | None,
    forwarded: Sequence[Forwarded] | None,
) -> str | None:
    """Returns the lane of the old text's erasure. An edit into a command, or into nothing, only erases."""
    old = messages.by_platform_id(db, platform_id)
    # Discord repeats an old edit when its message is pinned.
    readers = overheard.readers(db, platform_id, before=time)
    if old is None:
        return forget.queue(db, Targets(messages=readers)) if readers else None
    if not edits.is_latest(db, platform_id, time):
        return None
    said = None if commands.read(text).is_command else text
    new = said if old.kind is Kind.SAID else commands.note_in(text)
    carried = [Forwarded(each.speaker, each.text, each.link) for each in forwards.carried_by(db, [old.id])]
    if attachments is None or old.kind is not Kind.SAID:
        attachments = old.attachments
    if forwarded is None or old.kind is Kind.ROOM_NOTE:
        forwarded = carried
    if new == old.text and _visible(attachments, forwarded) == _visible(old.attachments, carried):
        return None
    if new:
        edits.replace(db, old, platform_id, new, room, attachments, forwarded)
    return forget.queue(db, Targets(messages=[old.id, *readers]))


def delete(db: Db, platform_ids: Collection[str]) -> str | None:
    stored = edits.bury(db, platform_ids)
    return forget.queue(db, Targets(messages=stored)) if stored else None


def schedule_removal(db: Db, space: str, grace: timedelta) -> None:
    if not jobs.has_lane(db, jobs.ERASE, _lane(space)):
        forget.queue(db, Targets(space=space), _lane(space), grace)


def cancel_removal(db: Db, space: str) -> None:
    """One that has begun goes on to its end, since what it has deleted still has to leave the files."""
    jobs.drop_lane(db, jobs.ERASE, _lane(space), unless_due=True)


def _visible(attachments: Sequence[Attachment], forwarded: Sequence[Forwarded]) -> list[object]:
    """What a reader sees of them. A file's address is left out, because Discord signs it anew for each event."""
    return [*((each.name, each.size) for each in attachments), *(each.text for each in forwarded)]


def _lane(space: str) -> str:
    return f"removal from {space}"
