"""Recall over the journal, from a bounded cache of indexes that follows each account's revision."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from core.errors import Outage
from core.identity import user_node
from core.journal import Db, Journal, accounts, facts, messages, vectors
from core.journal.records import AccountRow, Fact
from core.memory.recall.index import FACT, Index, VectorTable
from core.memory.recall.query import MAX_QUERY_CHARS, Memory, Query
from core.memory.recall.ranking import Weights, rank
from core.memory.recall.view import View
from core.models.embedding import Embedder, Vectors

log = logging.getLogger(__name__)

_CACHED_ENTRIES = 100_000
_CACHED_ACCOUNTS = 500
_EMBEDDED_ON_THE_SPOT = 16
"""The newest entries that recall embeds itself. The rest wait for the background, and are found by keywords."""


@dataclass
class _Slot:
    index: Index = field(default_factory=lambda: Index(""))
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Recall:
    def __init__(self, journal: Journal, embedder: Embedder | None) -> None:
        self._journal = journal
        self._embedder = embedder
        self._slots: OrderedDict[int, _Slot] = OrderedDict()
        self.weights = Weights()

    async def search(self, query: Query) -> list[Memory]:
        """The best memories first, whole, up to the budget."""
        if len(query.text) > MAX_QUERY_CHARS:
            half = MAX_QUERY_CHARS // 2
            query = replace(query, text=f"{query.text[:half]} {query.text[-half:]}")
        slot = self._slot(query.account_id)
        async with slot.lock:
            try:
                account = await self._journal.read(_refresh, slot, query.account_id)
                cosines = await self._cosines(slot.index, query.text)
                return await asyncio.to_thread(self._choose, slot.index, account, query, cosines)
            except BaseException:
                slot.index = Index("")  # It may be half updated.
                raise

    def _slot(self, account_id: int) -> _Slot:
        slot = self._slots.pop(account_id, None) or _Slot()
        room = _CACHED_ENTRIES - sum(len(other.index.entries) for other in self._slots.values())
        while self._slots and (room < 0 or len(self._slots) >= _CACHED_ACCOUNTS):
            room += len(self._slots.popitem(last=False)[1].index.entries)
        self._slots[account_id] = slot
        return slot

    async def _cosines(self, index: Index, text: str) -> Vectors | None:
        if self._embedder is None or not index.entries:
            return None
        table = index.vectors.setdefault(self._embedder.name, VectorTable())
        size = len(index.entries)
        with suppress(Outage):
            if missing := table.missing(size):
                table.put(await self._journal.read(_stored_vectors, index, self._embedder.name, missing), size)
            if newest := table.missing(size)[-_EMBEDDED_ON_THE_SPOT:]:
                made = await self._embedder.embed([index.entries[at].text for at in newest])
                table.put({at: vector.tobytes() for at, vector in zip(newest, made, strict=True)}, size)
            [vector] = await self._embedder.embed([text], query=True)
            return await asyncio.to_thread(table.cosines, vector, size)
        return None

    def _choose(self, index: Index, account: AccountRow, query: Query, cosines: Vectors | None) -> list[Memory]:
        view = View(index, query.here, query.now)
        if not view.usable.any():
            return []
        user = index.entity_numbers.get(user_node(account.group_id), -2)
        ranking = rank(view, query, cosines, self._embedder.related if self._embedder else 1, user, self.weights)
        wanted = view.usable & (ranking.matches if query.matches_only else True)
        if not query.with_ended:
            wanted &= ~(view.stale & (index.rows["kind"] == FACT))
        wanted[[index.message_at[skipped] for skipped in query.skip if skipped in index.message_at]] = False
        chosen: list[Memory] = []
        left = query.budget
        for at in np.flatnonzero(wanted)[np.argsort(-ranking.scores[wanted], kind="stable")]:
            memory = view.memory(int(at), account.name)
            left -= len(memory.text)
            if left < 0:
                break
            chosen.append(memory)
        return chosen


def _refresh(db: Db, slot: _Slot, account_id: int) -> AccountRow:
    account = accounts.get(db, account_id)
    if slot.index.generation != account.generation:
        slot.index = Index(account.generation)
    index = slot.index
    if index.revision != account.revision:
        new = messages.indexed_after(db, account_id, index.last_message_id)
        index.extend(new, *facts.revised_after(db, account_id, index.revision))
        index.revision = account.revision
    return account


def _stored_vectors(db: Db, index: Index, model: str, positions: Sequence[int]) -> dict[int, bytes]:
    wanted: dict[vectors.Of, dict[int, int]] = {"message": {}, "fact": {}}
    for at in positions:
        entry = index.entries[at]
        wanted["fact" if isinstance(entry, Fact) else "message"][entry.id] = at
    return {
        at_of[number]: vector
        for of, at_of in wanted.items()
        for number, vector in vectors.load(db, of, model, list(at_of)).items()
    }
