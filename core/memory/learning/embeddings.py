"""Giving every message and fact a vector of the current embedding model, in the background."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from itertools import batched, islice

from core.domain.errors import Outage, describe
from core.llm.embedding import Embedder
from core.memory.recall import index
from core.storage.journal import Journal, vectors

log = logging.getLogger(__name__)

_BATCH = 32
_LOOK_SECONDS = 2
_LOOKS_UNTIL_AGAIN = 60
_OUTAGE_SECONDS = 60


class EmbeddingBacklog:
    def __init__(self, journal: Journal, embedder: Embedder) -> None:
        self._journal = journal
        self._embedder = embedder
        self._done_up_to: dict[vectors.VectorKind, int] = {"message": 0, "fact": 0}

    async def drain(self, advance: Callable[[int], None] = lambda count: None) -> None:
        for of in self._done_up_to:
            while True:
                rows, last = await self._missing(of)
                if rows:
                    async with self._journal.lock("embedding"):  # Another process may be at the same rows.
                        rows, last = await self._missing(of)
                        await self._journal.write(vectors.save, of, self._embedder.name, await self._embed(of, rows))
                    advance(len(rows))
                self._done_up_to[of] = last
                if not rows:
                    break

    async def _missing(self, of: vectors.VectorKind) -> tuple[list[tuple[int, str]], int]:
        return await self._journal.read(vectors.missing, of, self._embedder.name, self._done_up_to[of], _BATCH)

    async def _embed(self, of: vectors.VectorKind, rows: list[tuple[int, str]]) -> dict[int, bytes]:
        """A long message gets the vectors of its passages, one after another."""
        split = {number: index.split_passages(text) if of == "message" else [text] for number, text in rows}
        made: list[bytes] = []
        for texts in batched((text for parts in split.values() for text in parts), _BATCH):
            made += [vector.tobytes() for vector in await self._embedder.embed(texts)]
        in_order = iter(made)
        return {number: b"".join(islice(in_order, len(parts))) for number, parts in split.items()}

    async def run(self) -> None:
        earlier_models_dropped = False
        # On PostgreSQL a row can be committed after one with a higher id, so each stretch is looked at twice.
        marks = deque([dict(self._done_up_to)], maxlen=_LOOKS_UNTIL_AGAIN)
        while True:
            try:
                await self.drain()
                marks.append(dict(self._done_up_to))
                if len(marks) == marks.maxlen:
                    self._done_up_to = dict(marks[0])
                    for _ in range(_LOOKS_UNTIL_AGAIN // 2):
                        marks.popleft()
                if not earlier_models_dropped:
                    await self._journal.write(vectors.drop_other_models, self._embedder.name)
                    earlier_models_dropped = True
                await asyncio.sleep(_LOOK_SECONDS)
            except Exception as error:
                log.log(logging.DEBUG if isinstance(error, Outage) else logging.ERROR, "%s", describe(error))
                await asyncio.sleep(_OUTAGE_SECONDS)
