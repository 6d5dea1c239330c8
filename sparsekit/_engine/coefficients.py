"""The sparse container for every solver's result: one vector per signal, or per knot of a path."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from sparsekit._engine.memory import require_memory
from sparsekit._utils.types import Array


class Coefficients(NamedTuple):
    """Vectors of length p. Vector t has the entries from `offsets[t]` to `offsets[t + 1]`.

    A vector's `indices` are distinct and in the solver's own order.
    """

    p: int
    offsets: Array
    indices: Array
    values: Array

    @classmethod
    def allocate_empty(cls, p: int, vector_count: int, entry_count: int) -> Coefficients:
        """Return empty vectors, with capacity for a kernel to write `entry_count` entries."""
        offsets = np.zeros(vector_count + 1, np.int64)
        return cls(p, offsets, np.empty(entry_count, np.int64), np.empty(entry_count))

    @classmethod
    def from_counts(cls, p: int, counts: Array, indices: Array, values: Array) -> Coefficients:
        return cls(p, np.cumulative_sum(counts, include_initial=True), indices, values)

    @classmethod
    def concatenate(cls, parts: Sequence[Coefficients]) -> Coefficients:
        return cls.from_counts(
            p=parts[0].p,
            counts=np.concatenate([part.counts for part in parts]),
            indices=np.concatenate([part.indices for part in parts]),
            values=np.concatenate([part.values for part in parts]),
        )

    @property
    def vector_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> Array:
        """The number of entries in each vector."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def vector_indices(self) -> Array:
        """The vector that each entry belongs to."""
        return np.arange(self.vector_count).repeat(self.counts)

    def get_range(self, start: int, stop: int) -> Coefficients:
        """Return the vectors from `start` to `stop`, as views."""
        offsets = self.offsets[start : stop + 1]
        entries = slice(offsets[0], offsets[-1])
        return Coefficients(
            self.p, offsets - offsets[0], self.indices[entries], self.values[entries]
        )

    def take_vectors(self, vector_indices: Array) -> Coefficients:
        """Return a copy of the vectors with these indices."""
        starts = self.offsets[vector_indices]
        counts = self.offsets[vector_indices + 1] - starts
        offsets = np.cumulative_sum(counts, include_initial=True)
        entries = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(counts)
        return Coefficients(self.p, offsets, self.indices[entries], self.values[entries])

    def to_dense(self, sparse_attribute: str = "the sparse form") -> Array:
        """Return the vectors as the columns of a new array. An error advises `sparse_attribute`."""
        count = self.vector_count
        byte_count = self.p * count * self.values.itemsize
        require_memory(
            byte_count, f"A dense {self.p:,} × {count:,} array", f"use {sparse_attribute}"
        )
        vectors = np.zeros((count, self.p), self.values.dtype)
        vectors[self.vector_indices if count > 1 else 0, self.indices] = self.values
        return vectors.T

    def to_sparse(self) -> scipy.sparse.csc_array:
        """Return the vectors as the columns of a new CSC array."""
        vectors = scipy.sparse.csc_array(
            (self.values, self.indices, self.offsets), shape=(self.p, self.vector_count), copy=True
        )
        vectors.sort_indices()
        return vectors
