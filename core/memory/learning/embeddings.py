"""Embed every message and fact with the current embedding model, in the background."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from itertools import batched, islice

from core.domain.errors import Outage, describe
from core.llm.embedding import Embedder
from core.memory.recall.passages import split_passages
from core.storage.journal import Journal, vectors

log = logging.getLogger(__name__)

_BATCH_SIZE = 32
_POLL_SECONDS = 2
_POLLS_BEFORE_RESCAN = 60
_RETRY_SECONDS = 60


class EmbeddingBacklog:
    """Works through the messages and facts that have no vector from the given model."""

    def __init__(self, journal: Journal, embedder: Embedder) -> None:
        self._journal = journal
        self._embedder = embedder
        self._last_ids: dict[vectors.VectorKind, int] = {"message": 0, "fact": 0}

    async def drain(self, advance: Callable[[int], None] = lambda count: None) -> None:
        """Embed everything that is waiting, calling `advance` with the size of each batch."""
        for kind in self._last_ids:
            while count := await self._embed_next_batch(kind):
                advance(count)

    async def _embed_next_batch(self, kind: vectors.VectorKind) -> int:
        rows, last_id = await self._missing(kind)
        if rows:
            async with self._journal.lock("embedding"):
                rows, last_id = await self._missing(kind)  # Another process may have embedded the rows meanwhile.
                await self._journal.write(vectors.save, kind, self._embedder.name, await self._embed(kind, rows))
        self._last_ids[kind] = last_id
        return len(rows)

    async def _missing(self, kind: vectors.VectorKind) -> tuple[list[tuple[int, str]], int]:
        return await self._journal.read(vectors.missing, kind, self._embedder.name, self._last_ids[kind], _BATCH_SIZE)

    async def _embed(self, kind: vectors.VectorKind, rows: list[tuple[int, str]]) -> dict[int, bytes]:
        """Return the vector bytes for each row id. A long message gets its passages' vectors, concatenated."""
        passages = {row_id: split_passages(text) if kind == "message" else [text] for row_id, text in rows}
        embedded: list[bytes] = []
        for texts in batched((text for parts in passages.values() for text in parts), _BATCH_SIZE):
            embedded += [vector.tobytes() for vector in await self._embedder.embed(texts)]
        in_order = iter(embedded)
        return {row_id: b"".join(islice(in_order, len(parts))) for row_id, parts in passages.items()}

    async def run(self) -> None:
        """Keep embedding new rows until cancelled. Other models' vectors are deleted after the first full pass."""
        earlier_models_dropped = False
        # On PostgreSQL a row can be committed after one with a higher id, so each range of ids is scanned twice.
        history = deque([dict(self._last_ids)], maxlen=_POLLS_BEFORE_RESCAN)
        while True:
            try:
                await self.drain()
                history.append(dict(self._last_ids))
                if len(history) == history.maxlen:
                    self._last_ids = dict(history[0])
                    for _ in range(_POLLS_BEFORE_RESCAN // 2):
                        history.popleft()
                if not earlier_models_dropped:
                    await self._journal.write(vectors.drop_other_models, self._embedder.name)
                    earlier_models_dropped = True
                await asyncio.sleep(_POLL_SECONDS)
            except Exception as error:
                log.log(logging.DEBUG if isinstance(error, Outage) else logging.ERROR, "%s", describe(error))
                await asyncio.sleep(_RETRY_SECONDS)
