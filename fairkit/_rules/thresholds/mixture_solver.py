"""The cheapest mixture of thresholds, by a linear programme on each group's hull.

The hull is never built whole. The programme starts with a few states per group, and its dual
values show which vertex each group lacks, until none does (column generation). That is exact
for costs by row too, where the hull has a third dimension.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog

from fairkit._core.typing import Array
from fairkit._rules.curve import Curve

# A group's states, and the probability of each.
Mixture = tuple[Array, Array]
_SOLVER = {
    "presolve": False,
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
}
_STRETCHES = 6
# So many floats stay in the processor's cache.
_CACHED = 32_768
# Each round has a fixed cost, so few groups start with many points.
_FIRST_POINTS = 600


def cheapest_mixtures(
    curves: list[Curve],
    tolerance: float,
    allowances: Array | None = None,
    capacity: tuple[list[Array], float] | None = None,
) -> list[Mixture]:
    """Each group's mixture. `allowances` (measure, group) must each be under half the tolerance.

    `capacity` holds the share of all rows that each state selects, and the most that all may.
    """
    n_groups, n_measures = len(curves), len(curves[0].low)
    margins = np.zeros((n_measures, n_groups)) if allowances is None else allowances
    scale = max(np.ptp(curve.cost) for curve in curves) or 1.0
    selected, room = ([np.empty(0)] * n_groups, None) if capacity is None else capacity
    coordinates = [
        [curve.cost, *curve.low, *([] if room is None else [taken])]
        for curve, taken in zip(curves, selected, strict=True)
    ]
    candidates = [_possible_vertices(axes) for axes in coordinates]
    points = [
        np.array([axes[0][states] / scale, *(values[states] for values in axes[1:])])
        for axes, states in zip(coordinates, candidates, strict=True)
    ]
    n_first = max(9, _FIRST_POINTS // n_groups)
    # The two constant rules are among these, so the programme is feasible from the start.
    columns = [np.unique(np.linspace(0, p.shape[1] - 1, n_first).astype(np.intp)) for p in points]

    while True:
        active = [hull[:, used] for hull, used in zip(points, columns, strict=True)]
        solution = _solve(active, tolerance, margins, room)
        of_windows, of_room = np.split(solution.ineqlin.marginals, [2 * margins.size])
        above, below = of_windows.reshape(2, n_measures, n_groups)
        ones = np.ones(n_groups)
        duals = np.vstack([ones, below - above, np.outer(-of_room, ones)]).T
        grown = [
            np.union1d(used, _cheaper_points(dual @ hull - of_convexity, used))
            for hull, used, dual, of_convexity in zip(
                points, columns, duals, solution.eqlin.marginals, strict=True
            )
        ]
        if sum(map(len, grown)) == sum(map(len, columns)):
            break
        columns = grown

    shares = np.split(solution.x, np.cumsum([len(used) for used in columns]))[:-1]
    return [
        (states[used[share > 1e-12]], share[share > 1e-12] / share[share > 1e-12].sum())
        for states, used, share in zip(candidates, columns, shares, strict=True)
    ]


def _possible_vertices(coordinates: list[Array]) -> Array:
    """The states at which a curve turns. Those on a straight run are mixtures of its ends."""
    turns = np.zeros(len(coordinates[0]), dtype=bool)
    turns[[0, -1]] = True
    for values in coordinates:
        # Steps that differ by rounding alone are equal.
        rounding = 1e-15 * max(values.max(), -values.min())
        for start in range(0, len(values), _CACHED):
            bends = np.diff(values[start : start + _CACHED + 2], 2)
            turns[start + 1 : start + 1 + len(bends)] |= np.abs(bends) > rounding
    return np.flatnonzero(turns)


def _cheaper_points(reduced_costs: Array, columns: Array) -> Array:
    """The most promising point between each two columns, for the best few such stretches."""
    minima = np.minimum.reduceat(reduced_costs, columns[:-1])
    best = [gap for gap in np.argsort(minima)[:_STRETCHES] if minima[gap] < -1e-10]
    found = [columns[gap] + reduced_costs[columns[gap] : columns[gap + 1]].argmin() for gap in best]
    return np.array(found, dtype=np.intp)


def _solve(
    points: list[Array], tolerance: float, margins: Array, room: float | None
) -> OptimizeResult:
    """Minimise cost over shares of the points. The last variables are where the windows start."""
    n_measures, n_groups = margins.shape
    costs, *measures = np.hstack(points)
    owners = np.repeat(np.arange(n_groups), [hull.shape[1] for hull in points])

    def by_group(values: list[Array], n_blocks: int) -> sparse.coo_array:
        """Rows that sum each group's values, one block of groups after another."""
        rows = (np.arange(n_blocks)[:, None] * n_groups + owners).ravel()
        columns = np.tile(np.arange(len(owners)), n_blocks)
        shape = n_blocks * n_groups, len(owners) + n_measures
        return sparse.coo_array((np.concatenate(values), (rows, columns)), shape)

    bounded = np.arange(n_measures * n_groups)
    starts = sparse.coo_array((np.ones(len(bounded)), (bounded, len(owners) + bounded // n_groups)))
    past_start = by_group(measures[:n_measures], n_measures) - starts
    selected = [np.append(taken, np.zeros(n_measures))[None] for taken in measures[n_measures:]]
    solution = linprog(
        np.append(costs, np.zeros(n_measures)),
        A_ub=sparse.vstack([past_start, -past_start, *map(sparse.coo_array, selected)]),
        b_ub=np.concatenate([tolerance - margins, -margins, [room] * len(selected)], axis=None),
        A_eq=by_group([np.ones(len(owners))], 1),
        b_eq=np.ones(n_groups),
        bounds=np.repeat([[0, np.inf], [-np.inf, np.inf]], [len(owners), n_measures], axis=0),
        method="highs-ds",
        options=_SOLVER,
    )
    if not solution.success:
        raise RuntimeError(f"The linear programme for the mixture failed: {solution.message}")
    return solution
