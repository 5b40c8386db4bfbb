"""The chosen model, fitted on a whole table and ready for new rows."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from fairkit._core.checks import listing
from fairkit._core.exceptions import FairnessWarning, Parameter
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit._core.text import decimals
from fairkit._core.typing import Estimator
from fairkit._io.costs import cost_entries
from fairkit._meta.base import fit_quietly
from fairkit._meta.input_schema import InputSchema
from fairkit.model_selection._comparison.runner import without_advice
from fairkit.model_selection._comparison.splits import seeded
from fairkit.model_selection._comparison.table import StudyTable

_MOST_GROUPS_TRIED = 50
_SAME_SHARE = 0.05


def deployable(
    study: Any, table: StudyTable, favorable_label: Any, random_state: RandomState
) -> tuple[Pipeline, list[FairnessWarning]]:
    """The fair model, which demands only the columns that it reads, and what its fit found."""
    seed = random_state if isinstance(random_state, int) else draw_seeds(random_state, 1)[0]
    fair, found = fit_quietly(seeded(study.fair_estimator, seed), table.X, table.y, table.weights)
    features = [name for name in table.features if name not in getattr(fair, "proxies_", [])]
    by_rule = study.methods.at[study.fair_method, "uses_groups"]
    groups = [name for name in table.sensitive if by_rule or name in features]
    named = cost_entries([getattr(fair, name, None) for name in ("fp_cost", "fn_cost", "costs")])
    costs = [name for name in table.X if name in named and name in fair.required_columns_]
    favorable_label = getattr(fair, "favorable_decision_", favorable_label)
    columns = InputSchema(features, groups, costs, favorable_label)
    known = {"small_groups", "expensive"}  # the study's own figures say as much
    if study.has_small_group:
        known.add("too_few_rows")
    findings = [
        FairnessWarning("In the fit on all rows: ", *without_advice(warning))
        for warning in found
        if getattr(warning, "kind", None) not in known
    ]
    findings += _differences(fair, study, table, favorable_label)
    return Pipeline([("columns", columns.fit(table.X)), ("fair", fair)]), findings


def _differences(
    fair: Estimator, study: Any, table: StudyTable, favorable_label: Any
) -> list[FairnessWarning]:
    """A warning if the saved model decides unlike all those that the splits measured."""
    if "selection_rate" not in study.splits:
        return []
    tested, rates = study.splits.loc[study.fair_method, "selection_rate"], study.favorable_rates
    selected = study.group_rates.loc[study.fair_method, "selection_rate"]
    tested = tested if selected.equals(rates[study.fair_method]) else 1 - tested
    share = np.average(fair.predict(table.X) == favorable_label, weights=table.weights)
    if abs(share - tested.mean()) <= max(_SAME_SHARE, 3 * tested.std()):
        return []
    text = (
        f"The saved model gives the favourable decision to {share:.0%} of the table, but the "
        f"splits' models gave it to {tested.min():.0%} to {tested.max():.0%}. The rule hangs on "
        "few rows, so the figures may not describe the saved one. Choose it on more, with "
    )
    return [FairnessWarning(text, Parameter("cv", 5), ".", kind="unstable")]


def use_of_groups(model: Pipeline, table: StudyTable, small_groups: list[Any]) -> str:
    """Whether the model reads the groups when it decides, and how much that changes."""
    read, X = model[0].sensitive, table.X
    costs = [name for name in model[0].costs if name not in table.features]
    also = f" Its rule weighs each row's own cost, so it needs {listing(costs)}." if costs else ""
    if not read:
        return f"The saved model never reads {listing(table.sensitive)}.{also}"
    X, model = model[0].prepare(X), model[-1]
    sizes, own = X[read].value_counts(), model.predict(X)
    small = [name if len(read) > 1 else (name,) for name in small_groups]
    large = sizes.index.difference(small, sort=False)
    groups = large if len(large) > 1 else sizes.index
    others = (
        model.predict(X.assign(**dict(zip(read, group, strict=True))))
        for group in groups[:_MOST_GROUPS_TRIED]
    )
    least = "at least " if len(groups) > _MOST_GROUPS_TRIED else ""
    if is_classifier(model):
        changed = np.count_nonzero(np.any([other != own for other in others], axis=0))
        effect = (
            f"{least}{changed:,} of the table's {len(X):,} rows ({changed / len(X):.1%}) would get "
            "another decision in another group"
        )
    else:
        shift = np.max([np.abs(other - own) for other in others], axis=0).mean()
        effect = (
            f"in another group, a row's prediction would move by {least}"
            f"{shift:,.{decimals(table.y.std())}f} on average"
        )
    return f"The saved model reads {listing(read)} when it decides: {effect}.{also}"
