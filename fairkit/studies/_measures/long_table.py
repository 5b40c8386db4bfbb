"""Checked columns of an experiment's long table."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError
from fairkit._core.frames import Names, as_frame, complete_column, named_column
from fairkit._core.groups import Groups, encode_groups, protected_mask
from fairkit._core.typing import Array, Features


class LongTable:
    """A table with a row per decision. Each method takes a parameter's name and its column."""

    def __init__(self, data: Features) -> None:
        self.data = as_frame(data)

    def column(self, parameter: str, name: Hashable) -> pd.Series:
        """A column or an index level."""
        return named_column(self.data, name, parameter)

    def numbers(self, parameter: str, name: Hashable, rows: Any = True) -> Array:
        """A column as floats, with NaN where it is missing and outside the chosen `rows`."""
        values = self.column(parameter, name)
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        _refuse(values, values.notna() & rows & ~np.isfinite(numbers), "is not a finite number")
        return np.where(rows, numbers, np.nan)

    def labels(self, parameter: str, name: Hashable) -> pd.Series:
        """A column of labels, with None where it is missing or blank."""
        values = self.column(parameter, name).astype(object)
        values = values.where(values.notna(), "")
        distinct = values.unique()
        if len(distinct) > 20 and any(isinstance(x, float) and x % 1 for x in distinct):
            raise InputError(
                f"Column {show(name)} looks continuous ({listing(distinct, 3)}), so exact "
                "agreement says nothing. Turn it into labels, or use estimate_influence.",
                column=name,
            )
        return values.where(values != "", None)

    def flags(self, parameter: str, name: Hashable) -> Array:
        """A column of True and False, or of 1 and 0."""
        values = complete_column(self.data, name, parameter).astype(object)
        _refuse(
            values,
            ~values.isin([True, False]),
            f"is neither True nor False. {parameter} needs a column such as "
            "data['arm'] == 'control'",
        )
        return values.to_numpy(dtype=bool)

    def ids(self, parameter: str, names: Names) -> tuple[Array, pd.Index]:
        """Each row's position among the distinct values of one column or several, and those."""
        keys = as_keys(names)
        columns = [complete_column(self.data, key, parameter) for key in keys]
        if len(columns) == 1:
            codes, uniques = pd.factorize(columns[0], sort=True)
            return codes, uniques.rename(keys[0])
        codes, uniques = pd.MultiIndex.from_arrays(columns).factorize(sort=True)
        return codes, uniques.set_names(keys)

    def groups(self, names: Names) -> Groups:
        """The groups that one column, or the combinations of several, make."""
        columns = {key: self.column("group", key).array for key in as_keys(names)}
        return encode_groups(pd.DataFrame(columns), parameter="group")

    def protected(self, names: Names, protected_group: Any) -> Array:
        """Which rows belong to the protected group."""
        groups = self.groups(names)
        return protected_mask(protected_group, groups.names)[groups.codes]

    def control(self, name: Hashable) -> Array:
        """Which rows were decided without advice. There must be rows of both kinds."""
        is_control = self.flags("is_control", name)
        if is_control.all() or not is_control.any():
            raise ValueError(
                f"is_control: column {show(name)} is {bool(is_control[0])} in every row. "
                "The measure compares control rows (True) with advised rows (False)."
            )
        return is_control


def _refuse(values: pd.Series, bad: Any, problem: str) -> None:
    if bad.any():
        position = int(np.argmax(bad))
        raise ValueError(
            f"Row {show(values.index[position])}, column {show(values.name)}: "
            f"{show(values.iloc[position])} {problem}."
        )
