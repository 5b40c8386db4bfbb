"""A frontier from scores that are already made."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from fairkit._core.costs import resolve_cost
from fairkit._core.groups import encode_groups
from fairkit._core.labels import binary_target, label_position, numeric_target
from fairkit.model_selection._frontier import fairness_frontier


class _ScoreColumn(ClassifierMixin, BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        self.classes_ = binary_target(y)[0]
        return self

    def decision_function(self, X: pd.DataFrame) -> np.ndarray:
        return X["score"].to_numpy()


def frontier_of_scores(
    y_true: Any, y_score: Any, sensitive_features: Any, **settings: Any
) -> pd.DataFrame:
    """`fairness_frontier` where higher scores mean `pos_label`. Costs by row are arrays."""
    model = _ScoreColumn().fit(None, y_true)
    scores = numeric_target(y_score, "y_score")
    n = len(scores)
    groups = encode_groups(sensitive_features, n=n)
    sign = 1 if label_position("pos_label", settings.get("pos_label"), model.classes_) else -1
    X = pd.DataFrame({"score": sign * scores, "row": np.arange(n)})
    for name in ("fp_cost", "fn_cost"):
        X[name], settings[name] = resolve_cost(name, settings.get(name, 1.0), n, groups), name
    values = groups.values().add_prefix("group: ")
    return fairness_frontier(
        FrozenEstimator(model),
        X.join(values),
        y_true,
        sensitive_columns=list(values),
        key_column="row",
        **settings,
    )
