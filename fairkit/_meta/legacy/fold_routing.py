"""How a stored model of release f904198 scores rows, if it kept its folds' models."""

from dataclasses import dataclass

import numpy as np

from fairkit._core.columns import take_rows
from fairkit._core.targets import rows_by_group
from fairkit._core.typing import Array, Estimator, Features
from fairkit._meta.draws import DrawKey
from fairkit._meta.scores import ScoreReader


@dataclass(frozen=True)
class FoldRouter:
    """Stands in for a `ScoreReader`. It ignores the refit, and sends each row to a fold's model."""

    models: list[Estimator]
    readers: list[ScoreReader]
    shares: list[float]
    key: DrawKey

    def __call__(self, refit: Estimator, X: Features) -> Array:
        """The scores of the model that each row's draw picks."""
        # The draw's low bits, since its high ones split ties.
        route = np.searchsorted(np.cumsum(self.shares)[:-1], self.key(X) * 2**26 % 1, "right")
        parts = rows_by_group(route, len(self.models))
        scores = [
            reader(model, take_rows(X, rows))
            for model, reader, rows in zip(self.models, self.readers, parts, strict=True)
            if len(rows)
        ]
        return np.concatenate(scores)[np.argsort(np.concatenate(parts))]
