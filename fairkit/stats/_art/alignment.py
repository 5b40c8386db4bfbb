"""Aligning a response for one term, and ranking it."""

from functools import cached_property

import numpy as np
from scipy import special

from fairkit._core.typing import Array
from fairkit.stats._art.design import Design, Term


class Aligner:
    """Strips every effect but one from the response."""

    def __init__(self, design: Design) -> None:
        self.design = design
        # Centring first keeps a large offset, such as a timestamp's, out of the sums.
        centre = np.median(design.response)
        centred = design.response - centre
        self.cell_means = design.cell_means(centred)
        self.residuals = centred - self.cell_means[design.cell]
        self._effects = _effects(self.cell_means, design.counts, design.shape)

        # Values this close are equal but for rounding. The bound is in the response's own units.
        size = np.abs(centred)
        self.scale = design.cell_means(size).max()
        rounding = np.finfo(float).eps * (4 * abs(centre) + 64 * self.scale)
        self.tolerance = rounding + 1e-10 * np.median(size[size > 0])

    def effect(self, term: Term, *, unweighted: bool = False) -> Array:
        """The term's effect in each cell, from plain row means, as ARTool estimates it.

        With `unweighted` all cells count equally, so that no other term leaks into it.
        """
        return _pick(self._unweighted_effects if unweighted else self._effects, term)

    def merged_effect(self, term: Term, *, unweighted: bool = False) -> Array:
        """The main effect, in each cell, of the term's factors merged into one (ART-C)."""
        level = merged_level(self.design.shape, term)
        weights = np.ones(len(level)) if unweighted else self.design.counts
        means = np.bincount(level, self.cell_means * weights) / np.bincount(level, weights)
        return means[level] - np.average(self.cell_means, weights=weights)

    def term_ranks(self, term: Term) -> Array:
        """ARTool's ranks for a term."""
        return self.ranks(self.effect(term))

    @cached_property
    def response_ranks(self) -> Array:
        return midranks(self.design.response, self.tolerance)

    @cached_property
    def normal_scores(self) -> Array:
        """The inverse normal transform of the response, which aligns nothing."""
        return special.ndtri((self.response_ranks - 0.5) / len(self.residuals))

    @cached_property
    def _unweighted_effects(self) -> Array:
        return _effects(self.cell_means, np.ones(len(self.cell_means)), self.design.shape)

    def aligned(self, effect: Array) -> Array:
        return self.residuals + effect[self.design.cell]

    def ranks(self, effect: Array) -> Array:
        return midranks(self.aligned(effect), self.tolerance)


def merged_level(shape: tuple[int, ...], term: Term) -> Array:
    """Number each cell's combination of the term's factors."""
    codes = np.indices(shape).reshape(len(shape), -1)
    return np.ravel_multi_index(tuple(codes[list(term)]), [shape[position] for position in term])


def midranks(values: Array, tolerance: float) -> Array:
    """Rank from 1, giving values within `tolerance` of each other their mean rank.

    Rounding instead would part two equal values whenever they lay astride a rounding boundary.
    """
    order = np.argsort(values, kind="stable")  # a merge: each cell's rows are in order already
    ordered = values[order]
    is_new = np.concatenate([[True], np.diff(ordered) > tolerance])
    if tolerance > 0:
        # A long chain of close neighbours is dense data, not one value.
        tied = np.flatnonzero(~is_new)
        start = ordered[np.maximum.accumulate(np.where(is_new[tied - 1], tied - 1, 0))]
        before, after = np.floor((ordered[[tied - 1, tied]] - start) / (4 * tolerance))
        is_new[tied] = after > before
    bounds = np.append(np.flatnonzero(is_new), len(values))
    ranks = np.empty(len(values))
    ranks[order] = np.repeat((bounds[:-1] + bounds[1:] + 1) / 2, np.diff(bounds))
    return ranks


def _effects(means: Array, weights: Array, shape: tuple[int, ...]) -> Array:
    """All effects in one array, where an extra last level stands for "averaged over"."""
    totals = np.stack([means * weights, weights]).reshape(2, *shape)
    for axis in range(1, totals.ndim):
        totals = np.concatenate([totals, totals.sum(axis, keepdims=True)], axis)
    effects = totals[0] / totals[1]
    for axis in range(effects.ndim):
        along = np.moveaxis(effects, axis, 0)
        along[:-1] -= along[-1]
    return effects


def _pick(effects: Array, term: Term) -> Array:
    index = tuple(slice(-1) if axis in term else slice(-1, None) for axis in range(effects.ndim))
    return np.broadcast_to(effects[index], [size - 1 for size in effects.shape]).ravel()
