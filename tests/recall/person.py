"""Ann's memory, filled through the real import and read through the real recall."""

import json
import random
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from core import Account
from core.app import open_store
from core.domain.audience import PRIVATE_AUDIENCE
from core.memory import transfer
from core.memory.learning.embeddings import EmbeddingBacklog
from core.memory.recall import Query
from core.storage.journal import accounts
from tests.support.bot import Bot

ANN = Account("test", "ann")
NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)
"""A Wednesday."""

_DOINGS = ["fixed", "ordered", "cleaned", "returned", "photographed", "measured", "borrowed", "painted"]
_THINGS = ["printer", "ladder", "sofa", "bicycle", "lamp", "spreadsheet", "fence", "kettle", "mirror", "tent"]
_PLACES = ["at the office", "in the garage", "at the market", "for the landlord", "before the meeting"]


def chatter(count, seed=0):
    chance = random.Random(seed)
    return [f"We {chance.choice(_DOINGS)} {n} {chance.choice(_THINGS)}s {chance.choice(_PLACES)}" for n in range(count)]


def texts(memories):
    return [memory.text for memory in memories]


class Person:
    def __init__(self, store):
        self.store = store
        self._days = 0

    @classmethod
    @asynccontextmanager
    async def open(cls, folder, **env):
        async with open_store(Bot(folder, **env).settings) as store:
            yield cls(store)

    async def talked(self, *turns, at=None):
        """One conversation. A turn is Ann's text, or a speaker and a text."""
        await self._add(self._lines(turns, at))

    async def said(self, *messages):
        """Each on a day of its own, in a conversation of its own."""
        await self._add([line for text in messages for line in self._lines([text], None)])

    async def recall(self, text, budget=4000, **more):
        account = await self.store.journal.read(accounts.find, ANN)
        fields = {"here": PRIVATE_AUDIENCE, "now": NOW, "zone": "UTC"} | more
        return await self.store.recall.search(Query(account_id=account.id, text=text, budget=budget, **fields))

    async def best(self, text, **more):
        return (await self.recall(text, **more))[0].text

    def _lines(self, turns, at):
        self._days += 1
        start = datetime.fromisoformat(at) if at else datetime(2021, 1, 1, 9, tzinfo=UTC) + timedelta(self._days)
        pairs = [("Ann", turn) if isinstance(turn, str) else turn for turn in turns]
        return [
            {"conversation": str(self._days), "time": str(start + timedelta(seconds=n)), "speaker": who, "text": text}
            for n, (who, text) in enumerate(pairs)
        ]

    async def _add(self, lines):
        contents = transfer.parse_file(
            "\n".join(map(json.dumps, lines)).encode(), transfer.ParseOptions(own_names=["Ann"])
        )
        await transfer.store_import(self.store.journal, ANN, contents, "UTC", name="Ann")
        if self.store.embedder:
            await EmbeddingBacklog(self.store.journal, self.store.embedder).drain()
