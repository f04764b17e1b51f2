"""Matching by meaning: keeping an index's vectors up to date, and comparing a query with them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched

import numpy as np

from core.domain.errors import Outage
from core.llm.embedding import Embedder, Vectors, supports_script
from core.memory.recall.index import FACT_CODE, Positions, RecallIndex, VectorTable
from core.storage.journal import Db, Journal, vectors

_EMBEDDED_ON_THE_SPOT = 16
"""The newest passages that recall embeds itself. The rest wait for the background, and are found by their words."""
_LOADED_AT_ONCE = 500


@dataclass(frozen=True)
class QueryEmbedding:
    """The query's vector by one model, and that model's vectors of the index."""

    vector: Vectors
    table: VectorTable
    related: float


class SemanticSearch:
    def __init__(self, journal: Journal, embedder: Embedder | None, earlier: Callable[[str], Embedder | None]) -> None:
        self._journal, self._embedder, self._open_earlier = journal, embedder, earlier
        self._earlier: dict[str, Embedder | None] = {}

    async def probes(self, index: RecallIndex, text: str) -> list[QueryEmbedding]:
        """The current model's, then for as long as it lacks vectors, those of the models before it."""
        if self._embedder is None or not text:
            return []
        found, name = [], self._embedder.name
        with suppress(Outage):
            found += await self._probe(index, self._embedder, text, top_up=True)
        lacking = index.vectors[name].missing(len(index.entries)) if found else np.arange(len(index.entries))
        lacking = lacking[index.rows["kind"][lacking] != FACT_CODE][-_LOADED_AT_ONCE:]
        ids = [index.entries[at].id for at in lacking]
        others = await self._journal.read(vectors.other_models, name, ids) if ids else []
        for unused in index.vectors.keys() - {name, *others}:
            del index.vectors[unused]
        for other in others:
            if other not in self._earlier:
                self._earlier[other] = self._open_earlier(other)
            if embedder := self._earlier[other]:
                try:
                    found += await self._probe(index, embedder, text, top_up=False)
                except Outage:
                    self._earlier[other] = embedder if embedder.is_local else None
        return found

    async def _probe(self, index: RecallIndex, embedder: Embedder, text: str, top_up: bool) -> list[QueryEmbedding]:
        if not supports_script(embedder, text):
            return []
        [vector] = await embedder.embed([text])
        table, size = index.vectors[embedder.name], len(index.entries)
        if len(missing := table.missing(size)):
            await self._journal.read(_load, index, embedder.name, missing)
        if top_up and table.size_at_last_embedding < size and len(missing := table.missing(size)):
            newest = missing[np.argsort(index.rows["time"][missing], kind="stable")[-_EMBEDDED_ON_THE_SPOT:]]
            for at, made in zip(newest, await embedder.embed([index.passage(at) for at in newest]), strict=True):
                table.put(at, made[np.newaxis], size)
            table.size_at_last_embedding = size
        return [QueryEmbedding(vector, table, embedder.related)]


def _load(db: Db, index: RecallIndex, model: str, missing: Positions) -> None:
    firsts = np.unique(index.rows["first"][missing])
    is_fact = index.rows["kind"][firsts] == FACT_CODE
    kinds: dict[vectors.VectorKind, Positions] = {"message": firsts[~is_fact], "fact": firsts[is_fact]}
    for of, positions in kinds.items():
        for at, stored in _stored(db, index, of, model, positions.tolist()):
            rows, count = np.frombuffer(stored, np.float32), len(index.passages_of(at))
            if len(rows) % count == 0:
                index.vectors[model].put(at, rows.reshape(count, -1), len(index.entries))


def _stored(
    db: Db, index: RecallIndex, of: vectors.VectorKind, model: str, positions: Sequence[int]
) -> Iterator[tuple[int, bytes]]:
    for part in batched(positions, _LOADED_AT_ONCE):
        at_of = {index.entries[at].id: at for at in part}
        found = vectors.load(db, of, model, list(at_of))
        if not found:  # The background works in the order of ids, so it has not come further.
            return
        yield from ((at_of[number], vector) for number, vector in found.items())
