"""Lagrange multipliers of the fairness constraints and capacities, from the smoothed dual.

The cheapest fair decisions solve a linear programme with a variable for each row and decision
(Xian and Zhao, 2024). Entropic smoothing makes its dual a small convex problem, which a projected
Newton method solves.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from fairkit._core.typing import Array
from fairkit._rules.lagrangian.limits import RateLimits
from fairkit._rules.lagrangian.rule import Joint

# A ridge on the multipliers, so that they stay finite if no decisions meet the limits.
_RIDGE = 1e-4
# The same for the windows' starts, which would otherwise need an equality constraint each.
_START_RIDGE = 1e-5
_MOST_STEPS = 40
# The Hessian only sets the direction of a step, so this many rows are enough for it.
_HESSIAN_ROWS = 20_000


class SmoothedDual:
    """Rows with their expected costs (decisions by rows) and joint probabilities.

    The `weights` add up to one.
    """

    def __init__(
        self,
        costs: Array,
        joint: Joint,
        weights: Array,
        limits: RateLimits,
        temperature: float | None = None,
    ) -> None:
        self.costs, self.joint, self.weights, self._limits = costs, joint, weights, limits
        #: What is at stake in a row's decision: for two decisions, the mean size of the saving.
        self.scale = 2 * float(weights @ (costs.mean(axis=0) - costs.min(axis=0))) or 1.0
        #: What a share of the rows in each cell adds to each expected rate.
        self.effects = limits.effects(joint @ weights)
        # By default, enough rows lie within this of a margin to tell how the rates respond.
        self._temperature = temperature or max(0.01, 1 / np.sqrt(len(weights)))
        self._counts_decision = np.arange(len(costs))[:, None] == limits.decisions
        self._signs, starts, self._bounds = limits.inequalities()
        self._ridge = starts @ starts.T / _START_RIDGE + _RIDGE * np.eye(len(starts))
        self._duals = np.zeros(len(starts))
        for warmer in (0.3, 0.06):
            self._minimize(self._bounds, max(warmer, self._temperature))

    @property
    def temperature(self) -> float:
        """The scale of the smoothing, in the currency of the costs."""
        return self._temperature * self.scale

    def solve(self, shifts: Array | float = 0, margins: Array | float = 0) -> Array:
        """The offsets (decisions by cells) that meet the limits.

        The rates are taken to be `shifts` above what is expected, give or take `margins`.
        """
        ones = np.ones(len(self.effects))
        room = self._bounds - self._signs @ (shifts * ones) - np.abs(self._signs) @ (margins * ones)
        self._minimize(room, self._temperature)
        return self._offsets(self._duals)

    def adjusted_costs(self, offsets: Array) -> Array:
        """Each decision's expected cost with its offsets, as decisions by rows."""
        return self.costs + offsets @ self.joint

    def chances(self, adjusted: Array, temperature: float | None = None) -> Array:
        """The smoothed decisions at these costs."""
        chances = adjusted.min(axis=0) - adjusted
        chances /= temperature or self.temperature
        # Far smaller powers are denormal, and slow.
        np.exp(np.maximum(chances, -50, out=chances), out=chances)
        chances /= chances.sum(axis=0)
        return chances

    def expected_rates(self, chances: Array) -> Array:
        """The rates, if each row gets each decision with this chance."""
        mass = self.joint @ (chances * self.weights).T
        return (self.effects * mass.T[self._limits.decisions]).sum(axis=1)

    def _offsets(self, duals: Array) -> Array:
        multipliers = self.scale * duals @ self._signs
        return (self._counts_decision * multipliers) @ self.effects

    def _minimize(self, bounds: Array, temperature: float) -> None:
        def evaluate(duals: Array) -> tuple[Array, Array]:
            adjusted = self.adjusted_costs(self._offsets(duals))
            chances = self.chances(adjusted, temperature * self.scale)
            slack = bounds - self._signs @ self.expected_rates(chances)
            return chances, slack + self._ridge @ duals

        duals = self._duals
        chances, gradient = evaluate(duals)
        for _ in range(_MOST_STEPS):
            response = self._rate_covariance(chances) / temperature
            root = np.linalg.cholesky(self._signs @ response @ self._signs.T + self._ridge)
            wanted = root.T @ duals - solve_triangular(root, gradient, lower=True)
            step = nnls(root.T, wanted, maxiter=50 * len(duals))[0] - duals
            descent = -gradient @ step
            if descent < 1e-9:
                break
            # The dual is convex, so halve the step until it no longer overshoots by much.
            for _ in range(60):
                chances, gradient = evaluate(duals + step)
                if gradient @ step <= descent / 2:
                    break
                step, descent = step / 2, descent / 2
            duals = duals + step
        self._duals = duals

    def _rate_covariance(self, chances: Array) -> Array:
        """How the rates vary together over the smoothed decisions: the dual's Hessian."""
        unsure = np.flatnonzero(chances.max(axis=0) < 1 - 1e-7)
        stride = len(unsure) // _HESSIAN_ROWS + 1
        unsure, decisions = unsure[::stride], self._limits.decisions
        effects = self.effects @ self.joint[:, unsure]
        means = effects * chances[:, unsure][decisions]
        weighted = means * (stride * self.weights[unsure])
        return (weighted @ effects.T) * (decisions[:, None] == decisions) - weighted @ means.T
