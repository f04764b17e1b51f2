"""The stored search index of large memories. `core.memory.recall.stored_index` decides what it holds.

A segment covers the messages, or the facts, that one account has for one audience in a range of ids. Its blocks are
arrays of records. The entries after an account's last segment are its tail, which is not indexed yet.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BindParameter, ColumnElement, Select, Text, bindparam, cast, delete, func, insert, select, update

from core.storage.journal import prepared
from core.storage.journal.database import Db
from core.storage.journal.schema import accounts, facts, index_blocks, index_segments, messages

type Kind = Literal["message", "fact"]
type Records = NDArray[np.void]
type Readable = Mapping[int, frozenset[int]]
"""For each account's id, the numbers of the audiences that may be read in it."""

KINDS: tuple[Kind, ...] = ("message", "fact")
SIGN_BITS = 384
# A change to these types needs a migration that deletes the segments.
_ENTRY_FIELDS: list[Any] = [("id", "<i8"), ("group", "u1"), ("minute", "<i4")]
PASSAGE = np.dtype(_ENTRY_FIELDS)
POSTING = np.dtype([*_ENTRY_FIELDS, ("term", "<u4"), ("weight", "u1"), ("session", "<u4")])
SIGNS = np.dtype([*_ENTRY_FIELDS, ("signs", "<u8", SIGN_BITS // 64)])

_PASSAGES_BLOCK, _SIGNS_BLOCK = -1, -2
"""The blocks from 0 on hold postings, divided by the hash of their term, so that a search reads few of them."""
_DTYPES = {_PASSAGES_BLOCK: PASSAGE, _SIGNS_BLOCK: SIGNS}
_INVALIDATED = ""
_PASSAGES_PER_BLOCK = 16
_BLOCKS_PER_READ = {PASSAGE: 32, POSTING: 512, SIGNS: 8}
"""Each makes about a megabyte."""


class Segment(NamedTuple):
    id: int
    account_id: int
    kind: Kind
    audience_id: int
    after_id: int
    last_id: int
    entries: int
    passages: int
    term_blocks: int
    version: str
    model: str
    is_embedded: bool


class Contents(NamedTuple):
    passages: Records
    postings: Records
    signs: Records


@dataclass(frozen=True)
class Layout:
    """The segments and the tails of some accounts."""

    segments: list[Segment]
    tails: dict[tuple[int, Kind], NDArray[np.int64]]
    """For an account and a kind, rows of an entry's id and its audience's number."""

    def within(self, readable: Readable) -> "Layout":
        segments = [segment for segment in self.segments if segment.audience_id in readable[segment.account_id]]
        tails = {key: tail[[n in readable[key[0]] for n in tail[:, 1].tolist()]] for key, tail in self.tails.items()}
        return Layout(segments, tails)

    def count_entries(self) -> int:
        return sum(segment.entries for segment in self.segments) + sum(map(len, self.tails.values()))


@dataclass(frozen=True)
class Replacement:
    """New segments for one range of ids, with what they were built from."""

    account_id: int
    kind: Kind
    after_id: int
    last_id: int
    old_segments: list[Segment]
    entries: list[tuple[int, int]]
    contents: dict[int, Contents]
    """By audience number."""
    version: str
    model: str
    is_embedded: bool


_TABLES = {"message": messages, "fact": facts}
_ENTRIES: dict[Kind, Select[int, int]] = {
    "message": select(messages.c.id, messages.c.audience_id).where(messages.c.indexed),
    "fact": select(facts.c.id, messages.c.audience_id).join_from(facts, messages, facts.c.message_id == messages.c.id),
}


def _tail(kind: Kind) -> ColumnElement[str]:
    """One text for each account, since a join would let the database read the entries that have segments too."""
    table, own = _TABLES[kind], (index_segments.c.account_id == accounts.c.id, index_segments.c.kind == kind)
    last_id = select(func.max(index_segments.c.last_id)).where(*own).correlate(accounts).scalar_subquery()
    pairs = func.aggregate_strings(cast(table.c.id, Text) + "," + cast(messages.c.audience_id, Text), ",")
    after = (table.c.account_id == accounts.c.id, table.c.id > func.coalesce(last_id, 0))
    return _ENTRIES[kind].with_only_columns(pairs).where(*after).correlate(accounts).scalar_subquery()


_IDS: BindParameter[list[int]] = bindparam("ids", expanding=True)
_SEGMENTS = select(*(index_segments.c[name] for name in Segment._fields)).order_by(index_segments.c.last_id)
_OF_ACCOUNTS = _SEGMENTS.where(index_segments.c.account_id.in_(_IDS))
_TAILS = select(accounts.c.id, *map(_tail, KINDS)).where(accounts.c.id.in_(_IDS))
_ENTRIES_IN = {
    kind: _ENTRIES[kind]
    .where(table.c.account_id == bindparam("account_id"))
    .where(table.c.id > bindparam("after_id"), table.c.id <= bindparam("last_id"))
    .order_by(table.c.id)
    .limit(bindparam("limit"))
    for kind in KINDS
    for table in [_TABLES[kind]]
}
_BLOCKS = select(index_blocks.c.data).where(
    index_blocks.c.segment_id.in_(_IDS), index_blocks.c.number.in_(bindparam("numbers", expanding=True))
)
_THIS_BLOCK = (index_blocks.c.segment_id == bindparam("segment"), index_blocks.c.number == bindparam("block"))


def _covering(kind: Kind, column: ColumnElement[int]) -> Select[int, int]:
    """Select the segments whose range has an entry with `column` among some ids, each with that entry's id."""
    table, segment = _TABLES[kind], index_segments.c
    covers = (segment.account_id == table.c.account_id) & (segment.kind == kind)
    covers &= (segment.last_id >= table.c.id) & (segment.after_id < table.c.id)
    return select(segment.id, table.c.id).join_from(table, index_segments, covers).where(column.in_(_IDS))


_COVERING = {
    "message": [_covering("message", messages.c.id), _covering("fact", facts.c.message_id)],
    "fact": [_covering("fact", facts.c.id)],
}


def of_accounts(db: Db, account_ids: Collection[int]) -> list[Segment]:
    return [Segment(*row) for row in prepared.rows(db, _OF_ACCOUNTS, {"ids": list(account_ids)})]


def layout(db: Db, account_ids: Collection[int]) -> Layout:
    tails = {
        (account_id, kind): np.fromstring(text, np.int64, sep=",").reshape(-1, 2)
        for account_id, *texts in prepared.rows(db, _TAILS, {"ids": list(account_ids)})
        for kind, text in zip(KINDS, texts, strict=True)
        if text
    }
    return Layout(of_accounts(db, account_ids), tails)


def audience_numbers(db: Db, account_ids: Collection[int]) -> set[int]:
    """Return the audiences of the accounts' entries. An invalidated segment does not know those of its own."""
    stored = layout(db, account_ids)
    ranges = {(s.account_id, s.kind, s.after_id, s.last_id) for s in stored.segments if s.version == _INVALIDATED}
    moved = {audience_id for bounds in ranges for _, audience_id in entries_in(db, *bounds)}
    in_tails = (np.unique(tail[:, 1]).tolist() for tail in stored.tails.values())
    return moved.union((segment.audience_id for segment in stored.segments), *in_tails)


def entries_in(
    db: Db, account_id: int, kind: Kind, after_id: int, last_id: int, limit: int = 2**31 - 1
) -> list[tuple[int, int]]:
    """Return the id and the audience's number of each of the account's entries in a range."""
    bounds = {"account_id": account_id, "after_id": after_id, "last_id": last_id, "limit": limit}
    return [(entry_id, audience_id) for entry_id, audience_id in db.execute(_ENTRIES_IN[kind], bounds)]


def read_passages(db: Db, segments: Iterable[Segment]) -> Iterator[Records]:
    return _read(db, segments, [_PASSAGES_BLOCK], PASSAGE)


def read_signs(db: Db, segments: Iterable[Segment]) -> Iterator[Records]:
    return _read(db, segments, [_SIGNS_BLOCK], SIGNS)


def read_postings(db: Db, segments: Sequence[Segment], terms: Collection[int]) -> Iterator[Records]:
    """Yield the blocks that hold the postings of these terms, among others."""
    for count in {segment.term_blocks for segment in segments} if terms else ():
        alike = (segment for segment in segments if segment.term_blocks == count)
        yield from _read(db, alike, list({term % count for term in terms}), POSTING)


def _read(db: Db, segments: Iterable[Segment], numbers: list[int], dtype: np.dtype[np.void]) -> Iterator[Records]:
    for ids in batched((segment.id for segment in segments), max(_BLOCKS_PER_READ[dtype] // len(numbers), 1)):
        blocks = prepared.rows(db, _BLOCKS, {"ids": ids, "numbers": numbers})
        yield np.frombuffer(b"".join(block.data for block in blocks), dtype)


def replace(db: Db, new: Replacement) -> bool:
    """Store new segments. Return False instead if their entries have changed, or others have indexed them meanwhile."""
    segments = (segment for segment in of_accounts(db, [new.account_id]) if segment.kind == new.kind)
    old_ids = {segment.id for segment in segments if segment.last_id > new.after_id and segment.after_id < new.last_id}
    entries = entries_in(db, new.account_id, new.kind, new.after_id, new.last_id)
    if entries != new.entries or not old_ids <= {segment.id for segment in new.old_segments}:
        return False
    db.execute(delete(index_segments).where(index_segments.c.id.in_([segment.id for segment in new.old_segments])))
    shared = {name: value for name, value in vars(new).items() if name in Segment._fields}
    for audience_id, (passages, postings, signs) in new.contents.items():
        count = 1 << (len(passages) // _PASSAGES_PER_BLOCK).bit_length()
        row = shared | _sizes(passages) | {"audience_id": audience_id, "term_blocks": count}
        segment_id = db.scalar(insert(index_segments).returning(index_segments.c.id), row)
        postings = postings[np.argsort(postings["term"] % count, kind="stable")]
        numbers, starts = np.unique(postings["term"] % count, return_index=True)
        blocks = dict(zip(numbers.tolist(), np.split(postings, starts)[1:], strict=True))
        blocks |= {_PASSAGES_BLOCK: passages, _SIGNS_BLOCK: signs}
        rows = [{"segment_id": segment_id, "number": number, "data": part.tobytes()} for number, part in blocks.items()]
        db.execute(insert(index_blocks), rows)
    return True


def remove(db: Db, kind: Kind, ids: Collection[int]) -> None:
    """Remove the records of entries that are about to be deleted. A message's facts go with it."""
    for segment_id, erased in _find_covering(db, kind, ids).items():
        this_segment, changed = index_segments.c.id == segment_id, {}
        blocks = select(*index_blocks.c["number", "data"]).where(index_blocks.c.segment_id == segment_id)
        for number, data in db.execute(blocks).all():
            records = np.frombuffer(data, _DTYPES.get(number, POSTING))
            if not erased.isdisjoint(records["id"].tolist()):
                changed[number] = records[~np.isin(records["id"], list(erased))]
        if _PASSAGES_BLOCK not in changed:
            continue
        if len(changed[_PASSAGES_BLOCK]):
            rows = [
                {"segment": segment_id, "block": number, "data": rest.tobytes()} for number, rest in changed.items()
            ]
            db.execute(update(index_blocks).where(*_THIS_BLOCK), rows)
            db.execute(update(index_segments).where(this_segment), _sizes(changed[_PASSAGES_BLOCK]))
        else:
            db.execute(delete(index_segments).where(this_segment))


def invalidate(db: Db, kind: Kind, ids: Collection[int]) -> None:
    """Have the segments of entries built again, because their audience changes. A message's facts change with it."""
    if segment_ids := list(_find_covering(db, kind, ids)):
        db.execute(update(index_segments).where(index_segments.c.id.in_(segment_ids)).values(version=_INVALIDATED))


def drop(db: Db, account_id: int, kinds: Collection[Kind] = KINDS) -> None:
    db.execute(delete(index_segments).filter_by(account_id=account_id).where(index_segments.c.kind.in_(kinds)))


def _find_covering(db: Db, kind: Kind, ids: Collection[int]) -> dict[int, set[int]]:
    entries_by_segment = defaultdict(set)
    for query in _COVERING[kind]:
        for segment_id, entry_id in db.execute(query, {"ids": list(ids)}):
            entries_by_segment[segment_id].add(entry_id)
    return entries_by_segment


def _sizes(passages: Records) -> dict[str, int]:
    return {"entries": len(np.unique(passages["id"])), "passages": len(passages)}
