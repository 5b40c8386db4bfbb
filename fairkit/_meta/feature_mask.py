"""Which columns of X a wrapped model is given."""

from dataclasses import dataclass
from typing import Any

from fairkit._core.checks import listing
from fairkit._core.columns import as_keys, as_table, column_names, locate, take_columns
from fairkit._core.cost_table import CostSpecification
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Estimator, Features
from fairkit._meta.column_selection import (
    check_not_moved,
    check_not_named,
    first_selector,
    picked_positions,
)
from fairkit._meta.fitting import is_frozen


@dataclass(frozen=True)
class FeatureMask:
    """Positions in X. Both are None where the model gets X whole, which need not be a table."""

    shown: list[int] | None = None
    #: Those of `shown` that the model's ColumnTransformer lets through.
    read: list[int] | None = None

    @classmethod
    def fit(
        cls, estimator: Estimator, X: Features, hidden: list[int], spare: list[int] | None = None
    ) -> "FeatureMask":
        """Hide some columns. A frozen model gets only its own, or else all but the `spare` ones."""
        shape = as_table(X).shape
        if len(shape) != 2:
            return cls()
        check_not_named(estimator, X, hidden)
        every = list(range(shape[1]))
        shown = sorted(set(every).difference(hidden))
        if is_frozen(estimator):
            shown = _trained_columns(estimator, column_names(X), shown, spare or [])
        picked = picked_positions(estimator, X if shown == every else take_columns(X, shown))
        read = shown if picked is None else [shown[position] for position in picked]
        return cls(None if shown == every else shown, None if read == every else read)

    def features(self, X: Features) -> Features:
        """X as the model gets it: unchanged, but for the hidden columns."""
        return X if self.shown is None else take_columns(X, self.shown)

    def fit_parameters(self, X: Features, parameters: dict[str, Any]) -> dict[str, Any]:
        """The keywords of a model's `fit`, with the same columns hidden from validation rows."""

        def masked(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(map(masked, value))
            is_like_x = getattr(value, "shape", ())[1:] == as_table(X).shape[1:]
            return self.features(value) if is_like_x else value

        if self.shown is None:
            return parameters
        return {
            name: masked(value) if name.endswith(("eval_set", "eval_X", "X_val")) else value
            for name, value in parameters.items()
        }


def positions_of(X: Features, keys: Any, parameter: str) -> list[int]:
    """Where named columns stand in X. An index level is no feature, so it is not listed."""
    if callable(keys):
        raise InputError(
            Parameter(parameter),
            " is a callable, which does not say which columns to remove. Give their names or "
            "positions.",
        )
    keys = [] if keys is None else as_keys(keys)
    positions = [locate(X, key, parameter=parameter) for key in keys]
    return [position for position in positions if position is not None]


def cost_positions(X: Features, costs: CostSpecification) -> list[int]:
    """Where the columns that costs name stand in X."""
    named = [cost for by_label in costs for _, cost in by_label if isinstance(cost, str)]
    return positions_of(X, named, "The cost")


def check_hidden(estimator: Estimator, X: Features, keys: Any) -> None:
    """Refuse a model whose ColumnTransformer would go wrong without these columns."""
    hidden = positions_of(X, keys, "sensitive_columns")
    check_not_named(estimator, X, hidden)
    check_not_moved(estimator, X, hidden)


def trained_names(estimator: Estimator) -> list[Any] | None:
    """The columns that a fitted model was trained on, if it knows their names."""
    for attribute in ("feature_names_in_", "feature_names_"):  # the second is CatBoost's
        if (names := getattr(estimator, attribute, None)) is not None:
            return list(names)
    return None


def _trained_columns(
    estimator: Estimator, names: list[Any] | None, shown: list[int], spare: list[int]
) -> list[int]:
    if names is None:
        return shown
    # LightGBM writes an underscore for each space.
    at = {str(name).replace(" ", "_"): position for position, name in enumerate(names)}
    at |= {name: position for position, name in enumerate(names)}
    trained = trained_names(estimator) or []
    if trained and all(name in at for name in trained):
        positions = [at[name] for name in trained]
        kept = [position for position in positions if position in shown]
        if kept != positions and first_selector(estimator) is None:
            withheld = listing(names[position] for position in positions if position not in shown)
            raise InputError(
                f"The frozen model was trained on {withheld}, so it cannot decide without it. "
                "Train it without that column, or use a rule that does not hide it."
            )
        return kept
    # It was trained on an array, so only the count can tell.
    lean = [position for position in shown if position not in spare]
    return lean if len(lean) == getattr(estimator, "n_features_in_", None) else shown
