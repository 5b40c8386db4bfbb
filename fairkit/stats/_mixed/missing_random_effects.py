"""Subjects or items that a table has and a formula leaves out, which makes p-values too small."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.exceptions import Parameter
from fairkit.stats._diagnostics.clusters import cluster_effect_p
from fairkit.stats._levels import level_means
from fairkit.stats._mixed.coding import Predictors, combine, read_group
from fairkit.stats._mixed.fit_warnings import MixedModelWarning, model_warning
from fairkit.stats._mixed.formula import RandomPart, parse_formula, variables_of
from fairkit.stats._mixed.functions import Factor
from fairkit.stats._mixed.variables import Variable

_FEWEST_LEVELS = 6
_LEVEL = 0.01


def missing_groups(
    table: pd.DataFrame, others: pd.DataFrame, formula: str
) -> list[MixedModelWarning]:
    """A warning for each of the `others` that looks like an id, and whose rows are alike."""
    parsed = parse_formula(formula)
    response, *fixed = Predictors(
        table, [parsed.response, *variables_of(parsed.terms)]
    ).values.values()
    answers = response.codes if isinstance(response, Factor) else response
    if answers.ndim == 2:
        answers = answers[:, 0] / np.maximum(answers.sum(axis=1), 1)
    errors = pd.Series(answers).rank().to_numpy()
    cells = combine([each.codes for each in fixed if isinstance(each, Factor)], len(table))
    modelled = [cells, *(read_group(table, part.group).codes for part in parsed.random)]
    for level in modelled:
        errors = errors - level_means(errors, level)
    df_used, found = max(level.max() + 1 for level in modelled), []
    for name, level in _possible_ids(others):
        if cluster_effect_p(errors, level, df_used) < _LEVEL:
            part = RandomPart(((),), (Variable.of(name),))
            warning = model_warning(
                "missing_group",
                f"Rows that share a value of {show(name)} are alike, but the model counts them as "
                "independent, so its p-values can be far too small. If it names people or items, "
                "give it as ",
                Parameter("subject"),
                " or ",
                Parameter("item"),
                ", or try:",
                formula=replace(parsed, random=(*parsed.random, part)),
            )
            found.append(warning)
    return found


def _possible_ids(columns: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """People and items have like numbers of rows, and the values of a measure do not."""
    for name, column in columns.items():
        level = pd.factorize(column.astype(str), use_na_sentinel=False)[0]
        sizes = np.bincount(level)
        if len(sizes) >= _FEWEST_LEVELS and sizes.mean() >= 2 and sizes.std() <= 0.4 * sizes.mean():
            yield str(name), level
