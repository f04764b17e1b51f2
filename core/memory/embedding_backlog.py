"""Giving every message and fact a vector of the current embedding model, in the background."""

import asyncio
import logging
from collections.abc import Callable

from core.errors import Outage, describe
from core.journal import Journal, vectors
from core.models.embedding import Embedder

log = logging.getLogger(__name__)

_BATCH = 32
_LOOK_SECONDS = 2
_OUTAGE_SECONDS = 60


class EmbeddingBacklog:
    def __init__(self, journal: Journal, embedder: Embedder) -> None:
        self._journal = journal
        self._embedder = embedder
        self._done_up_to: dict[vectors.Of, int] = {"message": 0, "fact": 0}

    async def work_off(self, advance: Callable[[int], None] = lambda count: None) -> None:
        for of in self._done_up_to:
            while True:
                rows, last = await self._journal.read(
                    vectors.missing, of, self._embedder.name, self._done_up_to[of], _BATCH
                )
                if rows:
                    made = await self._embedder.embed([text for _, text in rows])
                    found = {number: vector.tobytes() for (number, _), vector in zip(rows, made, strict=True)}
                    await self._journal.write(vectors.save, of, self._embedder.name, found)
                    advance(len(rows))
                self._done_up_to[of] = last
                if not rows:
                    break

    async def run(self) -> None:
        earlier_models_dropped = False
        while True:
            try:
                await self.work_off()
                if not earlier_models_dropped:
                    await self._journal.write(vectors.drop_other_models, self._embedder.name)
                    earlier_models_dropped = True
                await asyncio.sleep(_LOOK_SECONDS)
            except Exception as error:
                log.log(logging.DEBUG if isinstance(error, Outage) else logging.ERROR, "%s", describe(error))
                await asyncio.sleep(_OUTAGE_SECONDS)
