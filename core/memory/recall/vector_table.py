"""One embedding model's vectors, by position in an index."""

import numpy as np
from numpy.typing import NDArray

from core.models.embedding import Vectors


class VectorTable:
    """A position that has no vector yet holds zeros."""

    def __init__(self) -> None:
        self.matrix: Vectors = np.zeros((0, 0), np.float32)
        self._has = np.zeros(0, np.bool_)
        self.topped_up_at = 0
        """The size of the index when recall last embedded its newest entries itself."""

    def missing(self, size: int) -> NDArray[np.intp]:
        return np.concatenate([np.flatnonzero(~self._has[:size]), np.arange(len(self._has), size)])

    def put(self, first: int, vectors: Vectors, size: int) -> None:
        """Rows for the positions from `first` on, in an index of `size` positions."""
        if size > len(self._has):
            self._grow(size + size // 8, self.matrix.shape[1] or vectors.shape[1])
        if vectors.shape[1] == self.matrix.shape[1]:
            self.matrix[first : first + len(vectors)] = vectors
            self._has[first : first + len(vectors)] = True

    def cosines(self, query: Vectors, size: int) -> Vectors:
        """NaN for the positions that have no vector."""
        found = np.full(size, np.nan, np.float32)
        if len(query) == self.matrix.shape[1]:
            has = self._has[:size]
            # Not `@`: BLAS spreads so small a job over threads, which stalls when the cores are busy.
            found[: len(has)] = np.where(has, np.vecdot(self.matrix[:size], query), np.nan)
        return found

    def _grow(self, capacity: int, width: int) -> None:
        matrix = np.zeros((capacity, width), np.float32)
        if len(self._has):
            matrix[: len(self._has)] = self.matrix
        self.matrix, self._has = matrix, np.pad(self._has, (0, capacity - len(self._has)))
