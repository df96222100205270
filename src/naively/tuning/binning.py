"""A column in slots, its coarser views, and which slots are neighbours."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tuning.edges import cuts
from naively.tuning.splitter import Split


@dataclass(eq=False)
class Binned:
    """An axis, each sample row's slot on it, and the weight in each slot."""

    axis: Axis
    codes: Ints
    mass: Floats
    steps: Floats = field(default_factory=lambda: np.zeros(0))
    """Edges at which the class changes abruptly. Every coarser view keeps them."""
    finest: "Binned | None" = None
    imposed: bool = False
    """Whether the user's settings asked for it."""
    monotonic: bool = False
    _views: dict[int, "Binned"] = field(default_factory=dict)

    @classmethod
    def of(cls, axis: Axis, codes: Ints, split: Split) -> "Binned":
        weights = split.balanced if isinstance(axis, BinAxis) else split.whole
        return cls(axis, codes, np.bincount(codes, weights, axis.size + 2).astype(np.float64))

    def __len__(self) -> int:
        return len(self.mass)

    @cached_property
    def occupied(self) -> int:
        return int(np.count_nonzero(self.mass))

    @cached_property
    def extent(self) -> int:
        """The slots up to the last in use. Tuning skips the rest, which in most columns are the last two."""
        return int(self.codes.max()) + 1

    def view(self, most: int) -> "Binned":
        """The column in about `most` bins of even weight, or with only its `most` commonest values told apart."""
        if self.finest is not None:
            return self.finest.view(most)
        if self.axis.size > most and most not in self._views:
            self._views[most] = self._merged(most)
        return self._views.get(most, self)

    def _merged(self, most: int) -> "Binned":
        fine, axis = self.axis, self.axis
        if isinstance(fine, CategoryAxis):
            axis = CategoryAxis(fine.column, fine.keys[:most], complete=False)
            slots = [*map(axis.slot_of_key, fine.keys)]
        else:
            edges = fine.edges[cuts(self.mass[: fine.size], most)]
            axis = BinAxis(fine.column, np.union1d(edges, self.steps) if len(self.steps) else edges)
            slots = [0, *axis.edges.searchsorted(fine.edges, "right").tolist()]
        renamed = np.array([*slots, axis.size, axis.size + 1], np.int32)
        mass = np.bincount(renamed, self.mass, axis.size + 2).astype(np.float64)
        return Binned(axis, renamed.take(self.codes), mass, finest=self)


def ordered_slots(axis: Axis) -> int:
    """How many slots have neighbours to borrow from. Two bins are as unlike as two categories."""
    return axis.size if isinstance(axis, BinAxis) and axis.size > 2 else 0


@dataclass
class Smoother:
    """One axis of many tables: the weight in each slot, of shape (tables, slots), and their `ordered_slots`.

    The kernel is Gaussian in ranks, so units and outliers do not matter, and a spike such as "90% zeros"
    lies far from the bins beside it.
    """

    mass: Array
    ordered: Ints
    _results: dict[Hashable, Array | None] = field(default_factory=dict)

    def kernels(self, bandwidths: Floats) -> Array | None:
        """How much each slot's rows count in each other slot. None is not at all.

        `bandwidths` broadcast against the tables, and two axes of slots follow theirs.
        """
        if not self.ordered.any() or not bandwidths.any():
            return None
        near = np.arange(self.mass.shape[1]) < self.ordered[:, None]
        bins, alone = self.mass * near, np.eye(near.shape[1], dtype=np.bool_)
        ranks = (bins.cumsum(1) - bins / 2) / np.maximum(bins.sum(1, keepdims=True), 1e-30)
        scales = -0.5 * np.where(bandwidths, bandwidths, 1) ** -2
        kernels: Array = (
            np.square(ranks[:, :, None] - ranks[:, None]) * scales.astype(ranks.dtype)[..., None, None]
        )
        np.exp(kernels.clip(-30, 0, out=kernels), out=kernels)
        kernels *= (near[:, :, None] & near[:, None] | alone).astype(ranks.dtype)
        if not bandwidths.all():
            kernels[np.broadcast_to(bandwidths == 0, kernels.shape[:-2])] = alone
        return kernels

    def by_bandwidth(self, bandwidths: tuple[float, ...]) -> Array | None:
        """Of shape (bandwidths, tables, slots, slots)."""
        return self.kernels(np.array(bandwidths)[:, None])

    def once(self, work: Callable[["Smoother", Any], Array | None], setting: Hashable) -> Array | None:
        """`work(self, setting)`, remembered, since it is the same in every fold."""
        if (work, setting) not in self._results:
            self._results[work, setting] = work(self, setting)
        return self._results[work, setting]
