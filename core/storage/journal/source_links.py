"""Read and move the direct links between texts and their sources, for an erasure that keeps some of the texts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, delete, func, select, update

from core.domain.records import MessageKind
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.messages import IDS_PER_QUERY, add_sources
from core.storage.journal.schema import extraction_sources, messages, overheard, prompt_sources


def readers_of(db: Db, ids: Collection[int]) -> list[tuple[int, int]]:
    """Return (source id, reader id) for each text that used one of these messages, from the journal or the platform."""
    stored = select(prompt_sources.c.source_id, prompt_sources.c.message_id)
    on_platform = select(messages.c.id, overheard.c.message_id).join_from(
        overheard, messages, messages.c.platform_id == overheard.c.platform_id
    )
    rows = [*_rows(db, stored, prompt_sources.c.source_id, ids), *_rows(db, on_platform, messages.c.id, ids)]
    return sorted({(source_id, reader_id) for source_id, reader_id in rows})


def widely_read(db: Db, ids: Collection[int], min_readers: int) -> list[int]:
    source_id = prompt_sources.c.source_id
    counts = select(source_id, func.count()).group_by(source_id).having(func.count() >= min_readers)
    return [number for number, _ in _rows(db, counts, source_id, ids)]


def sources_by_message(db: Db, ids: Collection[int]) -> defaultdict[int, set[int]]:
    return _grouped(_rows(db, select(*prompt_sources.c["message_id", "source_id"]), prompt_sources.c.message_id, ids))


def notices_by_reply(db: Db, ids: Collection[int]) -> defaultdict[int, set[int]]:
    notices = select(*messages.c["follows_id", "id"]).where(messages.c.kind == MessageKind.NOTICE)
    return _grouped(_rows(db, notices, messages.c.follows_id, ids))


def questions_by_answer(db: Db, ids: Collection[int]) -> dict[int, int]:
    rows = _rows(db, select(*messages.c["id", "answers_id"]), messages.c.id, ids)
    return {answer_id: question_id for answer_id, question_id in rows if question_id}


def add_prompt_sources(db: Db, message_id: int, source_ids: Iterable[int]) -> None:
    add_sources(db, prompt_sources, message_id, source_ids)


def add_all_prompt_sources(db: Db, sources: Mapping[int, set[int]]) -> None:
    links = ((reader, source) for reader, ids in sources.items() for source in ids - {reader})
    if rows := [{"message_id": reader, "source_id": source} for reader, source in links]:
        db.execute(insert_or_ignore(db, prompt_sources), rows)


def remove_prompt_sources(db: Db, sources: Mapping[int, set[int]]) -> None:
    if rows := [{"reader": reader, "source": source} for reader, ids in sources.items() for source in ids]:
        db.execute(
            delete(prompt_sources).filter_by(message_id=bindparam("reader"), source_id=bindparam("source")), rows
        )


def inherit_overheard(db: Db, sources: Mapping[int, set[int]]) -> None:
    """Record that each reply depends on the platform messages which the given texts read."""
    read = defaultdict(list)
    for part in batched(set[int]().union(*sources.values()), IDS_PER_QUERY):
        for row in db.execute(select(overheard).where(overheard.c.message_id.in_(part))):
            read[row.message_id].append(row._asdict())
    if rows := [row | {"message_id": reply} for reply, ids in sources.items() for id_ in ids for row in read[id_]]:
        db.execute(insert_or_ignore(db, overheard), rows)


def pass_to_new_version(db: Db, old_id: int, new_ids: Sequence[int], erased: Collection[int]) -> None:
    """Point the extractions that read an edited message, and its answer if that stays, at its new version."""
    readers = select(extraction_sources.c.message_id).where(extraction_sources.c.source_id == old_id)
    for reader_id in db.scalars(readers).all():
        add_sources(db, extraction_sources, reader_id, new_ids)
    answer_id = db.scalar(select(messages.c.id).where(messages.c.answers_id == old_id))
    if answer_id and answer_id not in erased:
        db.execute(update(messages).where(messages.c.id == answer_id).values(answers_id=new_ids[0]))


def _rows(db: Db, query: Select[Any, Any], column: ColumnElement[int], ids: Iterable[int]) -> Iterator[tuple[Any, Any]]:
    for part in batched(ids, IDS_PER_QUERY):
        yield from ((first, second) for first, second in db.execute(query.where(column.in_(part))))


def _grouped(pairs: Iterable[tuple[int, int]]) -> defaultdict[int, set[int]]:
    groups = defaultdict(set)
    for key, value in pairs:
        groups[key].add(value)
    return groups
