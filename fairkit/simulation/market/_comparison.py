"""Policies side by side, on the same draws."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit.simulation.market._policies import MatchingPolicy, Policy, resolve_policy
from fairkit.simulation.market._results import MarketResult
from fairkit.simulation.market._steady_state import SteadyState

_GAP = np.array([1, -1])


def name_policies(
    policies: Policy | Iterable[Policy] | Mapping[str, Policy],
) -> dict[str, MatchingPolicy]:
    """Resolve each policy, under a name of its own."""
    if isinstance(policies, Mapping):
        named = {str(name): resolve_policy(policy) for name, policy in policies.items()}
    else:
        named = {}
        alone = isinstance(policies, str) or not isinstance(policies, Iterable)
        for policy in map(resolve_policy, [policies] if alone else policies):  # type: ignore[arg-type]
            if policy.name in named:
                raise InputError(
                    f"Two policies are called {show(policy.name)}. Pass a dict from a name of "
                    "your choice to each policy."
                )
            named[policy.name] = policy
    if not named:
        raise InputError(Parameter("policies"), " is empty; give at least one, such as ['ranked'].")
    return named


def tabulate(
    runs: dict[str, SteadyState], uniform: SteadyState, exact_gaps: pd.Series, share: float
) -> tuple[pd.DataFrame, dict[str, MarketResult]]:
    """Set the runs against a uniform one with the same seed. `share` is that of high skill."""
    exact_gap = float(exact_gaps @ np.array([share, 1 - share]))
    has_gap = abs(exact_gap) > 1e-9
    if not has_gap:
        warnings.warn(
            "Uniform matching leaves no gap in this market, so the summary has no gap_closed.",
            FairnessWarning,
            stacklevel=3,
        )
    uniform_gap = uniform.mean_welfare(share) @ _GAP

    results, rows = {}, {}
    for name, run in runs.items():
        results[name] = result = run.result(name)
        welfare = run.mean_welfare(share)
        gap = welfare @ _GAP
        figures = {
            "majority": (welfare.value[0], welfare.se[0]),
            "minority": (welfare.value[1], welfare.se[1]),
            "gap": (gap.value, gap.se),
        }
        if has_gap:
            closed = uniform_gap - gap
            figures["gap_closed"] = (closed.value / exact_gap, closed.se / abs(exact_gap))
        for kind, value in result.employer_welfare.items():
            figures[f"employer_{kind}"] = (value, result.employer_welfare_se[kind])
        for kind in result.identification.index:
            for outcome in ("correct", "wrong"):
                figures[f"{outcome}_{kind}"] = (
                    result.identification.loc[kind, outcome],
                    result.identification_se.loc[kind, outcome],
                )
        rows[name] = {
            column + suffix: float(number)
            for column, pair in figures.items()
            for suffix, number in zip(("", "_se"), pair, strict=True)
        }
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("policy")
    return summary, results
