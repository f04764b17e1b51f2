"""Apply an author's edit to a message in a channel's memory."""

from collections.abc import Sequence

from core.domain.jobs import Targets
from core.domain.messages import Edit, with_extras
from core.domain.records import Message
from core.memory.channels import posts
from core.memory.erasure import queue_erasure
from core.storage.journal import Db, accounts, channels, edits, moderation, source_links
from core.storage.journal.third_party import overheard_receipt


def apply(db: Db, old: Message, edit: Edit, readers: Sequence[int] = (), original_id: int | None = None) -> str | None:
    """Store the new text, and return the lane of the old one's erasure.

    `readers` read the message on the platform. `original_id` is given if `old` is the copy of a message to the bot.
    """
    assert old.platform_id
    assert old.author_id
    platform_id = channels.original_id(old.platform_id)
    text = edit.text or ""
    if original_id is None:
        text = posts.clean_text(with_extras(text, edit.forwarded or (), edit.attachments or ()))
        if not edits.record_edit_time(db, overheard_receipt(platform_id), edit.time) or text == old.text:
            return None
    author = accounts.get(db, old.author_id).key
    may_store = text and moderation.find_authors(db, edit.room.space, [author])[author]
    new_id = edits.store_edit(db, old, old.platform_id, text, edit.room, (), ()) if may_store else None
    if new_id and original_id:
        source_links.add_prompt_sources(db, new_id, [original_id])
    for reader_id in readers:  # The platform id has passed to the new version.
        source_links.add_prompt_sources(db, reader_id, [old.id])
    return queue_erasure(db, Targets(messages=[old.id], replaced_by=new_id), f"edit of {platform_id}")
