"""One cost, given as a number, by group or by row, as a value for each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairkit._core.checks import check_number, show, suggest
from fairkit._core.columns import as_table, as_vector, get_column
from fairkit._core.groups import Groups
from fairkit._core.order import check_same_order
from fairkit._core.typing import ArrayLike, Features


def resolve_cost(
    name: str, cost: Any, n: int, groups: Groups | None, X: Features = None, *, low: float = 0
) -> np.ndarray:
    """A cost of at least `low` for each of `n` rows. Treat the result as read-only.

    Per-row costs are a column name or a callable where there is an X, since an array would not
    follow the rows through cross-validation, and an array where there is none.
    """
    if isinstance(cost, Mapping):
        if groups is None:
            raise ValueError(
                f"{name} is given by group, so the groups are needed: pass sensitive_columns or "
                "sensitive_features."
            )
        return cost_by_group(name, cost, groups.names, low)[groups.codes]
    if X is None and (isinstance(cost, str) or callable(cost)):
        what = "is a callable on X" if callable(cost) else "names a column"
        raise ValueError(f"{name}={show(cost)} {what}, but there is no X here; pass its values.")
    if callable(cost):
        values = cost(as_table(X))
        check_same_order(X=X, **{f"{name}(X)": values})
        return _per_row(f"{name}(X)", np.full(n, values) if np.isscalar(values) else values, n, low)
    if isinstance(cost, str):
        values = get_column(X, cost, parameter=name)
        return _per_row(f"{name} (column {show(cost)})", values, n, low)
    if np.ndim(cost) == 0:
        return np.broadcast_to(check_number(name, cost, low=low), n)
    if X is not None:
        raise ValueError(
            f"{name} is an array, which cannot follow the rows through cross-validation. "
            "Put the costs in a column of X and give its name, or give a callable on X."
        )
    return _per_row(name, cost, n, low)


def optional_costs(
    fp_cost: Any, fn_cost: Any, groups: Groups
) -> tuple[np.ndarray, np.ndarray] | None:
    """Both errors' costs on each row, or None where neither was given."""
    if (fp_cost is None) != (fn_cost is None):
        raise ValueError("Only one of fp_cost and fn_cost was given; give both, or neither.")
    if fp_cost is None:
        return None
    n = len(groups.codes)
    return resolve_cost("fp_cost", fp_cost, n, groups), resolve_cost("fn_cost", fn_cost, n, groups)


def cost_by_group(
    name: str, cost: Mapping[Any, Any], names: list[Any], low: float = 0
) -> np.ndarray:
    """A cost for each group. With several sensitive columns, the keys may be those of one."""
    keys = names
    if isinstance(names[0], tuple) and not any(isinstance(key, tuple) for key in cost):
        by_column = [list(values) for values in zip(*names, strict=True)]
        coverage = [sum(value in cost for value in values) / len(names) for values in by_column]
        if coverage.count(1.0) > 1:
            raise ValueError(
                f"The keys of {name} fit more than one sensitive column. "
                f"Use whole groups as keys, such as {show(names[0])}."
            )
        # The column that explains most keys is meant, even if one of its values was forgotten.
        explained = [len(set(values).intersection(cost)) for values in by_column]
        keys = by_column[max(range(len(by_column)), key=lambda c: (explained[c], coverage[c]))]
    for key in keys:
        if key not in cost:
            spare = [given for given in cost if given not in keys]
            hint = (
                f" {show(spare[0])} is not a group. {suggest(spare[0], set(keys))}" if spare else ""
            )
            raise ValueError(f"{name} has no cost for the group {show(key)}; add one.{hint}")
    return np.array([check_number(f"{name}[{show(key)}]", cost[key], low=low) for key in keys])


def _per_row(name: str, values: ArrayLike, n: int, low: float) -> np.ndarray:
    try:
        costs = np.asarray(as_vector(values), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from error
    if costs.shape != (n,):
        raise ValueError(f"{name} has shape {costs.shape}; give one cost for each of {n:,} rows.")
    invalid = ~np.isfinite(costs) | (costs < low)
    if invalid.any():
        wanted = "finite and not negative" if low == 0 else "finite"
        raise ValueError(
            f"{name} must be {wanted}; got {show(costs[invalid][0])} at position "
            f"{invalid.argmax()}."
        )
    return costs
