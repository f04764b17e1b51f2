"""Build the stored index, from which a search picks its candidates in a memory that is too large to load.

The index holds the hashes of each entry's terms, and one bit for each dimension of its vectors. It is derived from the
journal alone, and whatever is missing or outdated is built before the next search, or earlier in the background.
"""

import asyncio
import inspect
import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cache
from itertools import accumulate, batched, chain, groupby

import numpy as np
import Stemmer
from numpy.typing import NDArray

from core.domain import words
from core.domain.accounts import USER_LABEL
from core.domain.channels import is_room_account
from core.domain.errors import Outage, describe
from core.domain.records import Fact, FactKind, Message, MessageKind
from core.llm.embedding import Vectors
from core.memory.recall import cues, index, profile_topics
from core.memory.recall.passages import MAX_PASSAGE_CHARS, passage_spans
from core.memory.recall.profile_topics import ProfileTopic
from core.memory.recall.view import MIN_QUESTION_RATIO
from core.memory.recall.weights import Weights
from core.storage.journal import Db, Journal, accounts, facts, messages, segments, vectors
from core.storage.journal.segments import SIGN_BITS, Contents, Kind, Layout, Records, Segment

log = logging.getLogger(__name__)

type Entries = Sequence[Message | Fact]

MAX_SEGMENT_PASSAGES = 2048
MAX_TAIL = 256
"""A search analyses this many entries that have no segment yet. If there are more, it stores them first."""
_MIN_ROOM_TAIL, _MIN_PERSON_TAIL = 32, 1024
"""Shorter tails are not stored in the background. One search reads many rooms, but the memory of only one person."""
_MERGE_RATIO = 2
"""New entries are merged with the segments before them that are at most this many times as large."""
_POLL_SECONDS = 10
_ACCOUNTS_PER_READ = 200
_MAX_CONFLICTS = 3
_FORMAT = 1
"""Raise this after a change to what `analyse` stores. A change to the modules in `index_version` needs none."""
_TYPICAL_TERMS, _MAX_TERMS = 12, 120
_MAX_MINUTE = 2**31 - 1
MAX_WEIGHT = 255

# Terms for what an entry is, rather than for its words. A word has no space in it.
PLAN_TERM = "is plan"
TOPIC_TERMS = {topic: f"topic {topic.name}" for topic in ProfileTopic}


class Group(IntEnum):
    """Each group has its own share of the candidates, so that repeated questions cannot crowd out their answer."""

    STATEMENT = 0
    QUESTION = 1
    REPLY = 2
    FACT = 3


def speaker_term(term: str) -> str:
    return f"speaker {term}"


def hash_term(term: str) -> int:
    return zlib.crc32(term.encode(errors="surrogatepass"))


def pack_bits(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return np.packbits(bits, axis=-1).view("<u8")


def fold(rows: Vectors) -> Vectors:
    """Bring vectors of any width to `SIGN_BITS` dimensions by adding up their parts, which roughly keeps cosines."""
    if rows.shape[1] % SIGN_BITS:
        rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % SIGN_BITS)))
    return np.asarray(rows.reshape(len(rows), rows.shape[1] // SIGN_BITS, SIGN_BITS).sum(axis=1))


def load_entries(db: Db, kind: Kind, ids: Iterable[int]) -> Entries:
    return messages.by_ids(db, ids) if kind == "message" else facts.by_ids(db, ids)


def analyse(db: Db, kind: Kind, entries: Entries, model: str) -> Contents:
    """Return the records of some messages or facts."""
    rows, terms, lengths, sessions = [], [], [], []
    for entry in entries:
        group, own_terms, tags = _describe_fact(entry) if isinstance(entry, Fact) else _describe_message(entry)
        minute = (entry.valid_at if isinstance(entry, Fact) else entry.said_at).timestamp() // 60
        rows.append((entry.id, group, min(minute, _MAX_MINUTE)))
        terms.append(own_terms + tags)
        lengths.append(min(len(own_terms), _MAX_TERMS))
        sessions.append(hash_term(entry.uuid if isinstance(entry, Fact) else f"{entry.conversation} {minute // 60}"))
    records, passages = np.array(rows, segments.PASSAGE), np.array(list(map(_count_passages, entries)), np.intp)
    stored = vectors.load(db, kind, model, [entry.id for entry in entries]) if model else {}
    postings = _postings(records, terms, lengths, sessions)
    return Contents(records.repeat(passages), postings, _signs(records, passages, stored))


def _postings(records: Records, terms: list[list[str]], lengths: list[int], sessions: list[int]) -> Records:
    """A posting has its term's BM25 score apart from its rarity, and a hash of its entry's conversation and hour."""
    hashes = {term: hash_term(term) for term in set(chain.from_iterable(terms))}
    owners = np.arange(len(terms)).repeat(np.fromiter(map(len, terms), np.intp))
    # An entry's place and a term's hash are packed into one number, so that equal pairs can be counted.
    occurrences = owners << 32 | np.fromiter(map(hashes.__getitem__, chain.from_iterable(terms)), np.int64)
    pairs, counts = np.unique(occurrences, return_counts=True)
    entries = pairs >> 32
    damping = Weights.bm25_k1 * (1 - Weights.bm25_b + Weights.bm25_b * np.array(lengths)[entries] / _TYPICAL_TERMS)
    postings = _widen(records, entries, segments.POSTING)
    postings["term"] = pairs & 0xFFFFFFFF
    postings["session"] = np.array(sessions)[entries]
    postings["weight"] = MAX_WEIGHT * counts / (counts + damping)
    return postings


def _signs(records: Records, passages: NDArray[np.intp], stored: Mapping[int, bytes]) -> Records:
    """Each stored vector has a row for each passage. Those whose rows have an unusual width are left out."""
    widths = np.array([len(stored.get(number, b"")) for number in records["id"].tolist()]) / passages / 4
    width = int(np.bincount(widths[widths > 0].astype(np.intp), minlength=1).argmax())
    if not width:
        return np.zeros(0, segments.SIGNS)
    embedded = np.flatnonzero(widths == width)
    rows = np.frombuffer(b"".join(stored[number] for number in records["id"][embedded].tolist()), np.float32)
    signs = _widen(records, embedded.repeat(passages[embedded]), segments.SIGNS)
    signs["signs"] = pack_bits(fold(rows.reshape(-1, width)) > 0)
    return signs


def _widen(records: Records, places: NDArray[np.intp], dtype: np.dtype[np.void]) -> Records:
    """Copy the records at some places into a type that has further fields."""
    widened = np.zeros(len(places), dtype)
    for name in records.dtype.names or ():
        widened[name] = records[name][places]
    return widened


def _describe_message(message: Message) -> tuple[Group, list[str], list[str]]:
    group, tags = Group.STATEMENT, [speaker_term(term) for term in index.name_terms(message.speaker)]
    if message.kind in (MessageKind.SAID, MessageKind.NOTE):
        tags += _topic_terms(profile_topics.of_text(message.text))
    if message.kind is MessageKind.REPLY:
        group = Group.REPLY
    elif message.kind is MessageKind.SAID and cues.question_ratio(message.text) >= MIN_QUESTION_RATIO:
        group = Group.QUESTION
    return group, words.index_terms(message.text), tags


def _describe_fact(fact: Fact) -> tuple[Group, list[str], list[str]]:
    may_be_in_profile = fact.core or fact.kind is FactKind.INSTRUCTION or USER_LABEL in fact.text
    tags = _topic_terms(profile_topics.of_fact(fact)) if may_be_in_profile else []
    return Group.FACT, index.fact_terms(fact), [*tags, PLAN_TERM] if fact.kind is FactKind.PLAN else tags


def _topic_terms(topics: int) -> list[str]:
    return [TOPIC_TERMS[topic] for topic in ProfileTopic(topics)] if topics else []


def _count_passages(entry: Message | Fact) -> int:
    return 1 if isinstance(entry, Fact) else len(passage_spans(entry.text))


@cache
def index_version() -> str:
    """Return a text that changes whenever the same entries might give other records."""
    source = "".join(map(inspect.getsource, [words, cues, profile_topics]))
    return f"{_FORMAT} {Stemmer.version()} {hash_term(source)} {MAX_PASSAGE_CHARS}"


class StoredIndex:
    """Keeps the segments up to date. Several processes may do so at once."""

    def __init__(self, journal: Journal, model: str) -> None:
        """`model` names the embedding model, and is empty if there is none."""
        self._journal, self.model = journal, model
        self._lock = asyncio.Lock()
        self._checked_revisions: dict[int, int] = {}

    async def run(self) -> None:
        """Keep indexing until cancelled."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self.update_all()
            except Exception as error:
                log.log(logging.DEBUG if isinstance(error, Outage) else logging.ERROR, "%s", describe(error))

    async def update_all(self, report: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Store the long tails of all accounts, and build their outdated segments again.

        `report` is told how many entries of the tail in hand are stored, and how many it has.
        """
        revisions = await self._journal.read(accounts.revisions)
        changed = [number for number, revision in revisions.items() if self._checked_revisions.get(number) != revision]
        for account_ids in batched(changed, _ACCOUNTS_PER_READ):
            layout, outdated = await self._journal.read(self._inspect, account_ids)
            owners = await self._journal.read(accounts.by_ids, account_ids)
            rooms = {owner.id for owner in owners if is_room_account(owner.key)}
            long = [
                key
                for key, tail in layout.tails.items()
                if len(tail) >= (_MIN_ROOM_TAIL if key[0] in rooms else _MIN_PERSON_TAIL)
            ]
            await self._update(layout, outdated, long, report)
            # Vectors arrive without a new revision.
            waiting = {segment.account_id for segment in layout.segments if self._lacks_vectors(segment)}
            waiting |= {account_id for account_id, _ in long}
            self._checked_revisions |= {number: revisions[number] for number in account_ids if number not in waiting}

    async def prepare(self, account_ids: Sequence[int]) -> None:
        """Bring the index of some accounts up to date for a search, which goes ahead even if nothing can be written."""
        layout, outdated = await self._journal.read(self._inspect, account_ids)
        shortest_first = sorted(layout.tails, key=lambda key: len(layout.tails[key]))
        totals = accumulate(len(layout.tails[key]) for key in shortest_first)
        too_long = [key for key, total in zip(shortest_first, totals, strict=True) if total > MAX_TAIL]
        with suppress(Outage):
            await self._update(layout, outdated, too_long, lambda done, total: None)

    async def _update(
        self, layout: Layout, outdated: list[Segment], tails: list[tuple[int, Kind]], report: Callable[[int, int], None]
    ) -> None:
        last_ids = {(segment.account_id, segment.kind): 0 for segment in outdated}
        last_ids |= {key: int(layout.tails[key][:, 0].max()) for key in tails}
        for (account_id, kind), last_id in last_ids.items():
            conflicts = 0
            while conflicts < _MAX_CONFLICTS:
                async with self._lock:
                    if not (new := await self._journal.read(self._build_next, account_id, kind, last_id)):
                        break
                    conflicts = 0 if await self._journal.write(segments.replace, new) else conflicts + 1
                if (tail := layout.tails.get((account_id, kind))) is not None:
                    report(int((tail[:, 0] <= new.last_id).sum()), len(tail))

    def _inspect(self, db: Db, account_ids: Sequence[int]) -> tuple[Layout, list[Segment]]:
        layout = segments.layout(db, account_ids)
        return layout, self._outdated(db, layout.segments)

    def _outdated(self, db: Db, stored: list[Segment]) -> list[Segment]:
        """Return the segments of another version, and those whose vectors have been made since they were built."""
        kinds = {segment.kind for segment in stored if self._lacks_vectors(segment)}
        embedded = {kind: vectors.last_id(db, kind, self.model) for kind in kinds}
        return [
            segment
            for segment in stored
            if segment.version != index_version()
            or (self._lacks_vectors(segment) and segment.last_id <= embedded[segment.kind])
        ]

    def _lacks_vectors(self, segment: Segment) -> bool:
        return bool(self.model) and not (segment.is_embedded and segment.model == self.model)

    def _build_next(self, db: Db, account_id: int, kind: Kind, last_id: int) -> segments.Replacement | None:
        """Build an outdated range again, or else the next part of the tail up to `last_id`."""
        stored = [segment for segment in segments.of_accounts(db, [account_id]) if segment.kind == kind]
        indexed_to = stored[-1].last_id if stored else 0
        if outdated := self._outdated(db, stored):
            old = [segment for segment in stored if segment.last_id == outdated[0].last_id]
            return self._build(db, account_id, kind, old[0].after_id, old[0].last_id, old, [])
        if not (tail := segments.entries_in(db, account_id, kind, indexed_to, last_id, MAX_SEGMENT_PASSAGES)):
            return None
        loaded = load_entries(db, kind, [entry_id for entry_id, _ in tail])
        totals = accumulate(map(_count_passages, loaded), initial=0)
        sizes = [total for total in totals if total <= MAX_SEGMENT_PASSAGES]
        new = loaded[: max(len(sizes) - 1, 1)]  # At least one entry, however many passages it has.
        old = _segments_to_merge(stored, sizes[-1])
        return self._build(db, account_id, kind, old[-1].after_id if old else indexed_to, new[-1].id, old, new)

    def _build(
        self, db: Db, account_id: int, kind: Kind, after_id: int, last_id: int, old: list[Segment], new: Entries
    ) -> segments.Replacement:
        listed = segments.entries_in(db, account_id, kind, after_id, last_id)
        audience_of, by_audience = dict(listed), defaultdict(list)
        for entry in [*load_entries(db, kind, audience_of.keys() - {entry.id for entry in new}), *new]:
            by_audience[audience_of[entry.id]].append(entry)
        contents = {number: analyse(db, kind, entries, self.model) for number, entries in by_audience.items()}
        # Vectors are made in the order of the ids.
        is_embedded = bool(self.model) and last_id <= vectors.last_id(db, kind, self.model)
        return segments.Replacement(
            account_id, kind, after_id, last_id, old, listed, contents, index_version(), self.model, is_embedded
        )


def _segments_to_merge(stored: list[Segment], passages: int) -> list[Segment]:
    """Return the last segments, newest first, that are small enough to be built again with so many new passages."""
    merged: list[Segment] = []
    for _, group in groupby(reversed(stored), lambda segment: segment.last_id):
        in_range = list(group)
        size = sum(segment.passages for segment in in_range)
        if size > _MERGE_RATIO * passages or size + passages > MAX_SEGMENT_PASSAGES:
            break
        merged += in_range
        passages += size
    return merged
