"""A fitted model's predictions for the rows of a table."""

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.stats._mixed import scales
from fairkit.stats._mixed.coding import column_label, read_group
from fairkit.stats._mixed.fit import Fit
from fairkit.stats._mixed.formula import variables_of
from fairkit.stats._mixed.matrices import Matrices, RandomBlock, total_offset


def predict(
    matrices: Matrices, fit: Fit, family: str, table: pd.DataFrame, scale: str
) -> pd.Series | pd.DataFrame:
    on_link = scales.is_on_link(scale, family)
    formula, fixed = matrices.formula, matrices.fixed
    values = matrices.predictors.read(table, variables_of([*formula.terms, formula.offsets]))
    eta = fixed.transform(fixed.coding.matrix(values, len(table))) @ fit.estimates[: fixed.width]
    eta += total_offset(formula, values, len(table))
    present = {*table.columns, *table.index.names}
    for block, effects in zip(matrices.random, fit.effects, strict=True):
        names = (name for variable in block.part.group for name in variable.columns)
        if all(column_label(table, name) in present for name in names):
            eta += _random_part(block, effects, table)
    if on_link:
        if family == "ordinal":  # as in R, where the cut points hold the intercept
            eta -= fixed.inverse_scale[0] @ fit.estimates[: fixed.width]
        return pd.Series(eta, index=table.index, name=formula.response.name)
    if family == "ordinal":
        shares = scales.answer_probabilities(eta, fit.estimates[fixed.width :])
        return pd.DataFrame(shares, index=table.index, columns=matrices.response.levels)
    mean = scales.inverse_link(family, eta)[0]
    return pd.Series(mean, index=table.index, name=formula.response.name)


def _random_part(block: RandomBlock, effects: Array, table: pd.DataFrame) -> Array:
    coding, group = block.columns.coding, read_group(table, block.part.group)
    values = coding.predictors.read(table, variables_of(block.part.terms))
    rows = coding.matrix(values, len(table))[:, block.columns.is_kept] @ block.columns.inverse_scale
    fitted = {label: i for i, label in enumerate(block.labels)}
    # One file's id 7 is another's "7".
    fitted = {tuple(map(str, label)): i for label, i in fitted.items()} | fitted
    found = [fitted.get(label, fitted.get(tuple(map(str, label)), -1)) for label in group.levels]
    level = np.array(found)[group.codes]
    return np.where(level >= 0, (rows * effects[level]).sum(axis=1), 0)
