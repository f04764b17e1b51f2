"""The vectors of an in-memory index."""

import numpy as np
from numpy.typing import NDArray

from core.llm.embedding import Vectors


class VectorTable:
    """One embedding model's vectors for an index, by position. A position without a vector holds zeros."""

    def __init__(self) -> None:
        self.matrix: Vectors = np.zeros((0, 0), np.float32)
        self._has_vector = np.zeros(0, np.bool_)
        self.mean: Vectors | None = None
        """The mean vector of the whole memory, if the index holds only the candidates for one query."""
        self.size_at_last_embedding = 0
        """The size of the index when recall last embedded its newest entries itself."""

    def missing(self, size: int) -> NDArray[np.intp]:
        """Return the positions below `size` that have no vector."""
        return np.concatenate([np.flatnonzero(~self._has_vector[:size]), np.arange(len(self._has_vector), size)])

    def put(self, first: int, vectors: Vectors, size: int) -> None:
        """Store vectors for the positions from `first` on, in an index that has `size` positions."""
        if size > len(self._has_vector):
            self._grow(size + size // 8, self.matrix.shape[1] or vectors.shape[1])
        if vectors.shape[1] == self.matrix.shape[1]:
            self.matrix[first : first + len(vectors)] = vectors
            self._has_vector[first : first + len(vectors)] = True

    def cosines(self, query: Vectors, size: int) -> Vectors:
        """Return each position's cosine similarity to the query, or NaN where it has no vector."""
        cosines = np.full(size, np.nan, np.float32)
        if len(query) == self.matrix.shape[1]:
            has = self._has_vector[:size]
            # Not `@`: BLAS spreads so small a job over threads, which stalls when the cores are busy.
            cosines[: len(has)] = np.where(has, np.vecdot(self.matrix[:size], query), np.nan)
        return cosines

    def _grow(self, capacity: int, width: int) -> None:
        matrix = np.zeros((capacity, width), np.float32)
        if len(self._has_vector):
            matrix[: len(self._has_vector)] = self.matrix
        self.matrix, self._has_vector = matrix, np.pad(self._has_vector, (0, capacity - len(self._has_vector)))
