"""Adapters that give Graphiti Whilom's embedding model."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from graphiti_core.cross_encoder.client import CrossEncoderClient
from graphiti_core.embedder.client import EmbedderClient

from core.llm.embedding import Embedder, Vectors

_EMBEDDING_BATCH_SIZE = 32


class TrigramEmbedder:
    """Embeds text as hashed character trigrams. Graphiti cannot work without vectors, and these need no model."""

    name = "trigrams"
    is_local = True
    related = loosely_related = same_meaning = 0.5
    _SIZE = 256

    async def embed(self, texts: Sequence[str]) -> Vectors:
        rows = np.zeros((len(texts), self._SIZE), np.float32)
        for row, text in zip(rows, texts, strict=True):
            padded = f"  {text.casefold()} "
            for start in range(len(padded) - 2):
                row[zlib.crc32(padded[start : start + 3].encode(errors="replace")) % self._SIZE] += 1
            row /= np.linalg.norm(row)
        return rows


class GraphEmbedder(EmbedderClient):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    async def create(self, input_data: str | list[str] | Iterable[int] | Iterable[Iterable[int]]) -> list[float]:
        texts = [input_data] if isinstance(input_data, str) else [str(text) for text in input_data]
        return (await self.create_batch(texts))[0]

    async def create_batch(self, input_data_list: list[str]) -> list[list[float]]:
        rows: list[list[float]] = []
        for start in range(0, len(input_data_list), _EMBEDDING_BATCH_SIZE):
            rows += (await self._embedder.embed(input_data_list[start : start + _EMBEDDING_BATCH_SIZE])).tolist()
        return rows


class NoOpReranker(CrossEncoderClient):
    """Keeps the order. Without a cross-encoder, Graphiti would create OpenAI's, which requires a key."""

    async def rank(self, query: str, passages: list[str]) -> list[tuple[str, float]]:
        return [(passage, 1 / rank) for rank, passage in enumerate(passages, 1)]
