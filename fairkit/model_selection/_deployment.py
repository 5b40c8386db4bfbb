"""The chosen model, fitted on a whole table and ready for new rows."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from fairkit._core.checks import listing
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit._io.text import decimals
from fairkit._meta.base import fit_quietly
from fairkit._meta.input_schema import InputSchema
from fairkit.model_selection._runner import finding
from fairkit.model_selection._splits import seeded
from fairkit.model_selection._table import StudyTable

_MOST_GROUPS_TRIED = 50


def deployable(
    study: Any, table: StudyTable, favorable_label: Any, random_state: RandomState
) -> tuple[Pipeline, list[FairnessWarning]]:
    """The fair model, which demands only the columns that it reads, and its fit's news."""
    seed = random_state if isinstance(random_state, int) else draw_seeds(random_state, 1)[0]
    fair, caveats = fit_quietly(seeded(study.fair_estimator, seed), table.X, table.y, table.weights)
    features = [name for name in table.features if name not in getattr(fair, "proxies_", [])]
    by_rule = study.methods.at[study.fair_method, "uses_groups"]
    groups = [name for name in table.sensitive if by_rule or name in features]
    named = [getattr(fair, name, None) for name in ("fp_cost", "fn_cost")]
    costs = [cost for cost in named if isinstance(cost, str) and cost in fair.required_columns_]
    columns = InputSchema(features, groups, costs, favorable_label)
    known = ["small_groups", "too_few_rows"] if study.has_small_group else ["small_groups"]
    news = [
        FairnessWarning("In the fit on all rows: ", *finding(caveat))
        for caveat in caveats
        if getattr(caveat, "kind", None) not in known
    ]
    for caveat in news:
        warnings.warn(caveat, stacklevel=3)
    return Pipeline([("columns", columns.fit(table.X)), ("fair", fair)]), news


def use_of_groups(model: Pipeline, table: StudyTable) -> str:
    """Whether the model reads the groups when it decides, and how much that changes."""
    read, X = model[0].sensitive, table.X
    costs = [name for name in model[0].costs if name not in table.features]
    also = f" Its rule weighs each row's own cost, so it needs {listing(costs)}." if costs else ""
    if not read:
        return f"The saved model never reads {listing(table.sensitive)}.{also}"
    X, model = model[0].prepare(X), model[-1]
    groups, own = X[read].value_counts().index, model.predict(X)
    others = (
        model.predict(X.assign(**dict(zip(read, group, strict=True))))
        for group in groups[:_MOST_GROUPS_TRIED]
    )
    least = "at least " if len(groups) > _MOST_GROUPS_TRIED else ""
    if is_classifier(model):
        changed = np.count_nonzero(np.any([other != own for other in others], axis=0))
        effect = (
            f"{least}{changed:,} of the table's {len(X):,} rows ({changed / len(X):.1%}) would get "
            "the other decision in another group"
        )
    else:
        shift = np.max([np.abs(other - own) for other in others], axis=0).mean()
        effect = (
            f"in another group, a row's prediction would move by {least}"
            f"{shift:,.{decimals(table.y.std())}f} on average"
        )
    return f"The saved model reads {listing(read)} when it decides: {effect}.{also}"
