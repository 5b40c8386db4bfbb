"""A trust-region Newton search, for likelihoods with an exact gradient and a rough Hessian."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from fairkit._core.typing import Array

_MAX_STEPS = 300
_MEMORY = 6
_FLAT = 1e-3  # curvatures below it belong to parameters that the data do not determine


class Point(Protocol):
    """Minus a log likelihood at `parameters`. A change of `units` in them is a large one."""

    parameters: Array
    value: float

    @property
    def units(self) -> Array: ...

    @property
    def gradient(self) -> Array: ...

    @property
    def hessian(self) -> Array: ...


P = TypeVar("P", bound=Point)


def minimize(evaluate: Callable[[Array], P], start: Array, tolerance: float = 1e-9) -> P:
    """Search until a step promises to gain less than `tolerance`."""
    here, radius = evaluate(start), 1.0
    secants: list[tuple[Array, Array]] = []
    for _ in range(_MAX_STEPS if len(start) else 0):
        step, promised = _step(here, secants, radius)
        if not promised > tolerance:
            break
        there = evaluate(here.parameters + step)
        gain, length = here.value - there.value, float(np.linalg.norm(step / here.units))
        if not gain > promised / 4:
            radius = min(radius, length) / 3
        elif gain > promised / 2:
            radius = max(radius, 2 * length)
        if gain > 0:
            # Only near the optimum do earlier gradients tell of the curvature here.
            secant = step, there.gradient - here.gradient
            secants = [*secants[1 - _MEMORY :], secant] if gain < 1 else []
            here = there
    return here


def inverse_root(hessian: Array) -> Array:
    """R with R R' the inverse of `hessian`, without the flat directions that singular fits have."""
    curvatures, directions = np.linalg.eigh(hessian)
    is_curved = curvatures > _FLAT
    return directions[:, is_curved] / np.sqrt(curvatures[is_curved])


def exact_hessian(
    evaluate: Callable[[Array], Point], at: Point, steps: Array, size: float
) -> Array:
    """The Hessian in the basis of the columns of `steps`, from moves of `size` times each."""
    changes = [evaluate(at.parameters + size * step).gradient - at.gradient for step in steps.T]
    hessian = np.reshape(changes, steps.T.shape) @ steps / size
    return (hessian + hessian.T) / 2


def _step(here: Point, secants: list[tuple[Array, Array]], radius: float) -> tuple[Array, float]:
    """A step of at most `radius` along each principal axis, and the gain that it promises."""
    units = here.units
    hessian = here.hessian * np.outer(units, units)
    curvatures, axes = np.linalg.eigh(hessian)
    if secants and curvatures[0] > -_FLAT:
        hessian = axes * np.abs(curvatures) @ axes.T
        for move, change in secants:  # BFGS updates
            move, change = move / units, change * units
            expected = hessian @ move
            if move @ change > 0.1 * move @ expected > 0:
                hessian += np.outer(change, change) / (move @ change)
                hessian -= np.outer(expected, expected) / (move @ expected)
        curvatures, axes = np.linalg.eigh(hessian)
    slopes, sizes = here.gradient * units @ axes, np.abs(curvatures) + 1e-12
    lengths = np.abs(slopes) / sizes
    # At a variance of zero the slope vanishes, even if a larger variance would fit better.
    lengths = np.where(curvatures < -_FLAT, np.maximum(lengths, 0.5 / np.sqrt(sizes)), lengths)
    lengths = np.minimum(lengths, radius)
    promised = np.abs(slopes) @ lengths - curvatures @ lengths**2 / 2
    return units * (axes @ np.copysign(lengths, -slopes)), promised
