"""Semantic search: embed the query, and keep an index's vectors up to date for comparison with it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np

from core.domain.errors import Outage
from core.llm.embedding import Embedder, Vectors, supports_script
from core.memory.recall.index import FACT_CODE, Mask, Positions, RecallIndex, Scores
from core.memory.recall.typed_vector import embed_typed
from core.memory.recall.vector_table import VectorTable
from core.storage.journal import Db, Journal, vectors
from core.storage.journal.locking import short_if

_MAX_INLINE_EMBEDDINGS = 16
"""How many of the newest passages a search embeds itself.

The others wait for the background task, and until then are found by their words.
"""
_LOAD_BATCH_SIZE = 500
_MIN_COSINE_SPREAD = 0.15
"""A best cosine that is closer than this to the mean is not stretched to a full score."""
_MEAN_SAMPLE_SIZE = 512
_UNRELATED_ENTRIES = 10
"""The average entry counts this many zero vectors too, since in a small memory all entries may be relevant."""


@dataclass(frozen=True)
class QueryEmbedding:
    """One model's vector for the query, with the same model's vectors for the index."""

    vector: Vectors
    table: VectorTable
    similarity_threshold: float


def score_semantic(
    embeddings: Sequence[QueryEmbedding], eligible: Mask, wanted: Mask, word_scores: Scores
) -> tuple[Scores, Scores]:
    """Return each entry's semantic score, and its cosine divided by the model's similarity threshold.

    The scores run from the mean to the best of the wanted entries. One without a vector gets its word score and NaN.
    """
    scores, relatedness = word_scores.copy(), np.full(len(word_scores), np.nan, np.float32)
    for embedding in reversed(embeddings):
        cosines = embedding.table.cosines(embedding.vector, len(word_scores))
        has_vector = eligible & ~np.isnan(cosines)
        if has_vector.any():
            sample = cosines[has_vector & wanted] if (has_vector & wanted).any() else cosines[has_vector]
            mean = sample.mean() if embedding.table.mean is None else embedding.table.mean @ embedding.vector
            floor = min(float(mean), embedding.similarity_threshold)
            np.copyto(scores, _stretch(cosines, floor, float(sample.max())), where=has_vector)
            np.copyto(relatedness, cosines / embedding.similarity_threshold, where=has_vector)
    return scores, relatedness


def score_with_feedback(
    embedding: QueryEmbedding, semantic_scores: Scores, wanted: Mask, best: Positions, shortlist: Positions
) -> Scores:
    """Score the shortlist again, with the query moved towards its best matches and away from the average entry.

    This is Rocchio's relevance feedback: "spending on food" finds one lunch, and that lunch finds the others.
    Entries outside the shortlist score 0, except that all keep their semantic scores if they have no vector.
    """
    table, has_vector = embedding.table, np.ones(len(wanted), np.bool_)
    has_vector[table.missing(len(wanted))] = False
    sample = np.flatnonzero(wanted & has_vector)
    best, shortlist = best[has_vector[best]], shortlist[has_vector[shortlist]]
    if not (len(sample) and len(best)) or len(embedding.vector) != table.matrix.shape[1]:
        return semantic_scores
    sample = sample[:: len(sample) // _MEAN_SAMPLE_SIZE + 1]
    sample_mean = table.matrix[sample].sum(axis=0) / (len(sample) + _UNRELATED_ENTRIES)
    mean = np.asarray(sample_mean if table.mean is None else table.mean, np.float32)
    moved = embedding.vector + np.average(table.matrix[best], axis=0, weights=semantic_scores[best] + 1e-3) - 2 * mean
    similarities, floor = np.vecdot(table.matrix[shortlist], moved), float(np.vecdot(mean, moved))
    scores = semantic_scores * ~has_vector
    scores[shortlist] = _stretch(similarities, floor, float(similarities[wanted[shortlist]].max(initial=floor)))
    return scores


def _stretch(similarities: Scores, floor: float, top: float) -> Scores:
    return ((similarities - floor) / max(top - floor, _MIN_COSINE_SPREAD)).clip(0, 1)


class SemanticSearch:
    def __init__(
        self, journal: Journal, embedder: Embedder | None, open_earlier: Callable[[str], Embedder | None]
    ) -> None:
        self._journal, self._embedder, self._open_earlier = journal, embedder, open_earlier
        self._earlier_embedders: dict[str, Embedder | None] = {}

    async def embed_query(self, index: RecallIndex, text: str, *, sharpen: bool = False) -> list[QueryEmbedding]:
        """Embed the text with the current model, and with earlier ones whose vectors are not yet all replaced.

        `sharpen` removes what the vector shares with any vague text, so that "never mind" is not close to every word.
        """
        if self._embedder is None or not text:
            return []
        embeddings = []
        with suppress(Outage):
            embeddings += await self._embed_with(index, self._embedder, text, embed_newest=True)
            if embeddings and sharpen and self._embedder.is_local:
                embeddings[0] = replace(embeddings[0], vector=await embed_typed(self._embedder, text))
        missing = index.without_vector(self._embedder.name) if embeddings else np.arange(len(index.entries))
        for model in await self._earlier_models(index, self._embedder.name, missing):
            if model not in self._earlier_embedders:
                self._earlier_embedders[model] = self._open_earlier(model)
            if embedder := self._earlier_embedders[model]:
                try:
                    embeddings += await self._embed_with(index, embedder, text, embed_newest=False)
                except Outage:
                    self._earlier_embedders[model] = embedder if embedder.is_local else None
        return embeddings

    async def embed_topic(self, text: str) -> Vectors | None:
        """Return the current model's vector for a query, or None if it cannot make one."""
        with suppress(Outage):
            if self._embedder and text and supports_script(self._embedder, text):
                return np.asarray((await self._embedder.embed([text]))[0])
        return None

    async def _earlier_models(self, index: RecallIndex, current: str, missing: Positions) -> list[str]:
        """Return the other models that have vectors for the newest missing messages, and unload any that has none."""
        newest = missing[index.rows["kind"][missing] != FACT_CODE][-_LOAD_BATCH_SIZE:]
        ids = [index.entries[position].id for position in newest]
        models = await self._journal.read(vectors.other_models, current, ids) if ids else []
        for unused in index.vectors.keys() - {current, *models}:
            del index.vectors[unused]
        return models

    async def _embed_with(
        self, index: RecallIndex, embedder: Embedder, text: str, embed_newest: bool
    ) -> list[QueryEmbedding]:
        """Embed the text with one model and load its vectors. The list is empty if the model lacks the script."""
        if not supports_script(embedder, text):
            return []
        [vector] = await embedder.embed([text])
        table, size = index.vectors[embedder.name], len(index.entries)
        if len(missing := index.without_vector(embedder.name)):
            load = short_if(len(missing) <= _MAX_INLINE_EMBEDDINGS, _load_vectors)
            await self._journal.read(load, index, embedder.name, missing)
        if embed_newest and table.size_at_last_embedding < size and len(missing := index.without_vector(embedder.name)):
            newest = missing[np.argsort(index.rows["time"][missing], kind="stable")[-_MAX_INLINE_EMBEDDINGS:]]
            passage_vectors = await embedder.embed([index.passage(position) for position in newest])
            for position, passage_vector in zip(newest, passage_vectors, strict=True):
                table.put(position, passage_vector[np.newaxis], size)
            table.size_at_last_embedding = size
        return [QueryEmbedding(vector, table, embedder.related)]


def _load_vectors(db: Db, index: RecallIndex, model: str, missing: Positions) -> None:
    """Copy the journal's vectors for the missing positions into the index."""
    firsts = np.unique(index.rows["first"][missing])
    is_fact = index.rows["kind"][firsts] == FACT_CODE
    kinds: dict[vectors.VectorKind, Positions] = {"message": firsts[~is_fact], "fact": firsts[is_fact]}
    for kind, positions in kinds.items():
        for position, stored in _stored_vectors(db, index, kind, model, positions.tolist()):
            rows, count = np.frombuffer(stored, np.float32), len(index.passages_of(position))
            if len(rows) % count == 0:
                index.vectors[model].put(position, rows.reshape(count, -1), len(index.entries))


def _stored_vectors(
    db: Db, index: RecallIndex, kind: vectors.VectorKind, model: str, positions: Sequence[int]
) -> Iterator[tuple[int, bytes]]:
    for batch in batched(positions, _LOAD_BATCH_SIZE):
        position_by_id = {index.entries[position].id: position for position in batch}
        stored = vectors.load(db, kind, model, list(position_by_id))
        if not stored:  # Background embedding goes in id order, so later batches have no vectors either.
            return
        yield from ((position_by_id[entry_id], vector) for entry_id, vector in stored.items())
