"""A CSR matrix as three bare arrays: it slices without a copy, and needs no import of SciPy."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Array, Ints
from naively.errors import DataError


@dataclass(frozen=True)
class Sparse:
    """Row i holds `data[indptr[i]:indptr[i + 1]]`, in the columns that `indices` gives."""

    data: Array
    indices: Ints
    indptr: Ints
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Any, summed: bool = True) -> Self:
        """From any SciPy sparse matrix, which is left as it was.

        Entries that share a cell are `summed`, unless the caller takes them one by one.
        """
        rows = matrix.tocsr()
        pointers = rows.indptr
        if pointers[0] < 0 or pointers[-1] > len(rows.indices) or (pointers[1:] < pointers[:-1]).any():
            raise DataError(
                "The sparse matrix is damaged: its row pointers are out of order. Build it again."
            )
        if summed and not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        data = rows.data.view(np.uint8) if rows.dtype == bool else rows.data
        data = (
            data
            if data.dtype.kind in "iu" or data.dtype == np.float32
            else data.astype(np.float64, copy=False)
        )
        stop = rows.indptr[-1]
        data, indices, pointers = map(np.ascontiguousarray, (data[:stop], rows.indices[:stop], rows.indptr))
        return cls(data, indices, pointers, rows.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Ints) -> Self:
        if not isinstance(rows, slice):
            return self.of(self.to_scipy()[rows])
        start, stop, _ = rows.indices(len(self))
        entries = slice(self.indptr[start], self.indptr[stop])
        pointers = self.indptr[start : stop + 1] - self.indptr[start]
        return type(self)(self.data[entries], self.indices[entries], pointers, (stop - start, self.shape[1]))

    @property
    def nnz(self) -> int:
        return len(self.data)

    def columns(self, columns: Ints) -> Self:
        return self.of(self.to_scipy()[:, columns])

    def entry_rows(self) -> Ints:
        """The row of each stored entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    def with_data(self, data: Array) -> Self:
        return replace(self, data=data)

    def check_indices(self) -> None:
        if self.nnz and not 0 <= self.indices.min() <= self.indices.max() < self.shape[1]:
            raise DataError(
                "The sparse matrix is damaged: an index lies outside its columns. Build it again."
            )

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        self.check_indices()
        return csr_array((self.data, self.indices, self.indptr), shape=self.shape)

    def to_dense(self) -> Array:
        """For a block of a few rows or columns only."""
        dense: Array = self.to_scipy().toarray()
        return dense
