"""Synthetic rows near the real ones, on which a forest shows how it treats new data.

A synthetic row takes each cell from a real row or from a neighbour, and moves it at random by
about half the distance between the two. That distance is counted in the column's distinct values,
so a cell only ever holds a value that its column has: integers stay integers. Columns of two values
do not move, and a one-hot group comes whole from one of the rows. Where real rows repeat, so do
synthetic ones: about as large a share of them are plain copies.

The neighbour is the nearest of a few rows that are close in the order of some tree's leaves. That
takes time in proportion to the rows, and works alike with sparse rows and missing values.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..common.arrays import Indices, spans
from ..kernels.mixing import MISSING, RankedRows, measure_distances, mix_rows
from ..kernels.trees import Singles, Splits
from .routing import leaves_of

_REACH = 10  # How far a neighbour may be, in the order of the leaves.
_NEIGHBOUR_TREES, _NEIGHBOURS_TRIED = 32, 8
_JITTER = 0.5
_MOST_COPIES = 0.5
_OFFSETS = 1 << 16  # Rows draw their random numbers from a shared table, at one of these.
_BLOCK_ROWS, _BLOCK_ENTRIES = 4096, 1 << 21


def _one_hot_groups(X: Any) -> Indices:
    """Find runs of 0/1 columns of a CSC matrix in which no row has two ones."""
    groups = np.arange(X.shape[1])
    taken_by, current = np.full(X.shape[0], -1), None
    for c in range(X.shape[1]):
        entries = slice(X.indptr[c], X.indptr[c + 1])
        rows = X.indices[entries]
        if not (X.data[entries] == 1).all():
            current = None
            continue
        if current is None or (taken_by[rows] == current).any():
            current = c
        groups[c] = taken_by[rows] = current
    return groups


def _ranked(X: Any, groups: Indices) -> RankedRows:
    """Replace the entries of a CSC matrix by their places among their column's values."""
    places, zeros = np.empty(X.nnz, np.int64), np.empty(X.shape[1], np.int64)
    levels, starts = [], [0]
    for c in range(X.shape[1]):
        entries = slice(X.indptr[c], X.indptr[c + 1])
        values = X.data[entries]
        missing = np.isnan(values)
        implicit = np.zeros(int(len(values) < X.shape[0]), np.float32)
        distinct = np.unique(np.concatenate([values[~missing], implicit]))
        places[entries] = np.where(missing, MISSING, starts[-1] + distinct.searchsorted(values))
        zeros[c] = starts[-1] + distinct.searchsorted(0)
        levels.append(distinct)
        starts.append(starts[-1] + len(distinct))
    by_row = sparse.csc_array((places, X.indices, X.indptr), X.shape).tocsr()
    return RankedRows(
        pointers=by_row.indptr.astype(np.int64),
        columns=by_row.indices.astype(np.int32, copy=False),
        places=by_row.data,
        levels=np.concatenate(levels),
        starts=np.array(starts),
        zeros=zeros,
        groups=groups,
    )


def _share_of_twins(X: RankedRows, generator: np.random.Generator) -> float:
    """Return the share of rows that equal another, which is how often a new row will equal one."""
    shape = len(X.pointers) - 1, len(X.groups)
    codes = sparse.csr_array((X.places - MISSING + 1.0, X.columns, X.pointers), shape)
    counts = np.unique(codes @ generator.random(codes.shape[1]), return_counts=True)[1]
    return float(1 - np.count_nonzero(counts == 1) / codes.shape[0])


class SyntheticRows:
    """The rows of X, then synthetic ones, made a block at a time and never stored.

    Only `columns` of X are kept. The rows are real alone until `extend` is called.
    """

    def __init__(self, X: Any, columns: NDArray[np.intp], generator: np.random.Generator) -> None:
        X = sparse.csc_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        self._X = _ranked(X[:, columns], _one_hot_groups(X)[columns])
        self._generator, self._width = generator, len(columns)
        self._swaps = generator.random(_OFFSETS + X.shape[1]) < 0.5
        self._noise = _JITTER * generator.standard_normal(_OFFSETS + self._width, np.float32)
        real = np.arange(X.shape[0])
        self._recipes = np.column_stack([real, real, np.zeros_like(real)])

    def __len__(self) -> int:
        return len(self._recipes)

    def extend(self, count: int, trees: Sequence[Splits]) -> None:
        """Add `count` synthetic rows, with neighbours from some of `trees`, and shuffle all."""
        generator, n, trees = self._generator, len(self), trees[:_NEIGHBOUR_TREES]
        leaves = np.empty((len(trees), n), np.uint32)
        for span in self.spans():
            block = self.block(span)
            leaves[:, span] = [leaves_of(tree, block) for tree in trees]
        orders = np.array([np.lexsort((generator.random(n), leaf)) for leaf in leaves], np.int32)
        positions = np.empty_like(orders)
        np.put_along_axis(positions, orders, np.arange(n), axis=1)

        rows = np.resize(generator.permutation(n), count)
        partners, least, distances = rows.copy(), np.full(count, np.inf), np.empty(count)
        for _ in range(_NEIGHBOURS_TRIED):
            guides = generator.integers(len(trees), size=count)
            steps = generator.integers(1, _REACH + 1, count) * generator.choice([-1, 1], count)
            others = orders[guides, (positions[guides, rows] + steps) % n].astype(np.int64)
            for span in spans(count, _BLOCK_ROWS):
                measure_distances(self._X, rows[span], others[span], distances[span])
            nearer = (distances > 0) & (distances < least)  # A twin would add nothing new.
            partners[nearer], least[nearer] = others[nearer], distances[nearer]
        copied = generator.random(count) < min(_share_of_twins(self._X, generator), _MOST_COPIES)
        partners[copied] = rows[copied]
        new = np.column_stack([rows, partners, generator.integers(_OFFSETS, size=count)])
        self._recipes = np.vstack([self._recipes, new])[generator.permutation(n + count)]

    def spans(self) -> Iterator[slice]:
        """Cut the rows into blocks that are small enough to be made dense."""
        return spans(len(self), max(1, min(_BLOCK_ROWS, _BLOCK_ENTRIES // self._width)))

    def block(self, span: slice) -> Singles:
        """Return these rows, which are the same at each call."""
        recipes = self._recipes[span]
        rows = np.zeros((len(recipes), self._width), np.float32)
        mix_rows(self._X, recipes, self._swaps, self._noise, rows)
        return rows
