"""Random numbers for runs that advance side by side."""

from collections.abc import Callable, Sequence

import numpy as np


class RandomStreams:
    """One generator per run, for one purpose.

    A run's draws depend on its seed and the purpose alone. So the batch does not matter, and two
    ecosystems run from one seed meet the same people, which makes their comparison precise.
    """

    def __init__(self, seeds: Sequence[int], purpose: int) -> None:
        self.generators = [np.random.default_rng([seed, purpose]) for seed in seeds]

    def uniform(self, *shape: int) -> np.ndarray:
        """Draw from [0, 1), with the runs on a new first axis."""
        return self._fill(np.random.Generator.random, shape)

    def normal(self, *shape: int) -> np.ndarray:
        """Draw standard normal numbers, with the runs on a new first axis."""
        return self._fill(np.random.Generator.standard_normal, shape)

    def subset(self, n: int, size: int) -> np.ndarray:
        """Draw `size` different numbers below `n` for each run."""
        return np.array(
            [rng.choice(n, size, replace=False, shuffle=False) for rng in self.generators]
        )

    def _fill(self, draw: Callable[..., object], shape: tuple[int, ...]) -> np.ndarray:
        draws = np.empty((len(self.generators), *shape))
        for generator, row in zip(self.generators, draws, strict=True):
            draw(generator, out=row)
        return draws
