"""What each kind of row means: its groups, its outcome and its decision."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from fairkit._core.checks import listing, show
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._core.groups import check_group_count, encode_groups
from fairkit._io.labels import (
    MISSING,
    as_text,
    default_positive,
    find_value,
    match_value,
    normalize_label,
    outcome_labels,
    tidy_labels,
)
from fairkit._io.numbers import NumberColumn
from fairkit.auditing._rows import Rows
from fairkit.auditing._settings import Settings

UNKNOWN = "(unknown)"
_ROWS_TO_JUDGE_GROUPS_BY = 50_000
_UNEVEN_BLANKS = 0.2
_MAY_BE_UNKNOWN = re.compile(
    r"unk(nown)?|missing|refused|-(9+|1)|99+|\.[a-z]|undisclosed|unspecified|noanswer"
    r"|(not|declined?(to)?|prefernotto)(say|state|answer|specifie|disclose|reporte|provide|known)?d?"
)
_SELECTED = ("accept", "admit", "advance", "approve", "grant", "hire", "offer", "pass", "select")


@dataclass(frozen=True)
class Attribute:
    """One way to part people into groups: a sensitive column, or the combinations of all.

    `codes` gives each kind's position in `groups`. Those of unknown group come after the last.
    """

    columns: list[Any]
    groups: list[Any]
    codes: np.ndarray

    @property
    def name(self) -> Any:
        """The column, or the columns joined by ×."""
        return self.columns[0] if len(self.columns) == 1 else " × ".join(map(str, self.columns))

    def tally(
        self, by_kind: ConfusionCounts, *, unknown: bool = False, only: Any = True
    ) -> ConfusionCounts:
        """Each group's counts, from those of `only` some kinds. `unknown` adds the rest."""
        sums = by_kind.merge(
            np.where(only, self.codes, len(self.groups)), [*self.groups, UNKNOWN]
        ).sums()
        names = [*self.groups, UNKNOWN] if unknown else self.groups
        return ConfusionCounts(
            names, self.columns, **{key: sums[key][: len(names)] for key in sums}
        )


class Kinds:
    """The kinds of row that are audited. `position` maps all kinds to them, or to -1.

    `labels` are the outcome's, the negative first, or else the decision's. `selected` are the
    values of a positive decision. `actual` and `decided` say which kinds are positive.
    """

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self._settings = settings
        self._outcome_codes = rows.table.value_codes(settings.target)
        self._decision_codes = rows.table.value_codes(settings.decision)
        values = pd.DataFrame(
            {name: _tidy(rows, name, name == settings.by) for name in rows.labels},
            rows.labels.index,
        )
        complete = _complete_kinds(rows, values, settings)
        self.position = np.where(complete, np.cumsum(complete) - 1, -1)
        self.values, self.counts = values[complete], rows.counts[complete]
        self.attributes = [self._attribute([name]) for name in settings.sensitive]
        if len(settings.sensitive) > 1:
            self.attributes.append(self._attribute(settings.sensitive))
        if len(groups := self.attributes[-1].groups) < 2:
            found = f"a single group, {show(groups[0])}" if groups else "no row of known group"
            source = show(self.attributes[-1].name)
            raise InputError(f"Column {source} has {found}; fairness compares at least two.")

        self.actual = np.zeros(len(self.values), dtype=bool)
        self.labels: list[Any] = ["low", "high"]
        self.selected: list[Any] = []
        if settings.target is not None:
            target = self.values[settings.target]
            self.labels = _outcome_labels(target, settings.pos_label, self._outcome_codes)
            self.actual = (target == self.labels[1]).to_numpy(bool)
        if settings.decision is not None:
            self._read_decisions(self.values[settings.decision])
        self.positive_is_favorable = self._is_favorable(settings.favorable_label)

    def __len__(self) -> int:
        return len(self.values)

    def _attribute(self, columns: list[Any]) -> Attribute:
        known = self.values[columns].notna().all(axis="columns").to_numpy()
        values, counts = self.values.loc[known, columns], self.counts[known]
        # Whether a column looks like ids is judged on rows, not on kinds.
        repeats = np.minimum(counts, max(5, _ROWS_TO_JUDGE_GROUPS_BY // max(1, len(counts))))
        if len(columns) > 1:
            check_group_count(len(values.drop_duplicates()), " × ".join(map(show, columns)))
        try:
            groups = encode_groups(
                values.iloc[np.repeat(np.arange(len(values)), repeats)], allow_single=True
            )
        except ValueError as error:
            raise InputError(str(error), " To cut it, use ", Parameter("cuts"), ".") from error
        codes = np.full(len(known), len(groups))
        codes[known] = groups.codes[np.cumsum(repeats) - 1]
        for name in groups.names if len(columns) == 1 else ():
            if isinstance(name, int) and name - 1 in groups.names:  # 99 among codes up to 99
                continue
            if str(name).lower() in MISSING or _MAY_BE_UNKNOWN.fullmatch(normalize_label(name)):
                text = f"Column {show(columns[0])}: {show(name)} counts as a group, but may mean "
                code = Parameter("missing", [f"{columns[0]}={name}"])
                warning = TableWarning(text, "that the group is missing. If so, add ", code, ".")
                warnings.warn(warning, stacklevel=2)
        return Attribute(list(columns), groups.names, codes)

    def _read_decisions(self, decisions: pd.Series) -> None:
        settings, firsts = self._settings, decisions.drop_duplicates()
        values, typed, what = firsts.tolist(), settings.positive_decision, "positive_decision"
        if typed is None and settings.target is None and settings.pos_label is not None:
            typed, what = [settings.pos_label], "pos_label"
        codes = self._decision_codes
        if typed is not None:
            self.selected = [
                match_value(t, values, what=Parameter(what), codes=codes) for t in typed
            ]
        elif settings.target is None:
            self.selected = _plainly_positive(firsts, codes)
        else:
            self.selected = _predicting(firsts, self.labels, codes, self._outcome_codes)
        if len(others := [value for value in values if value not in self.selected]) > 1 and typed:
            text = f"Column {show(decisions.name)}: {listing(others)} all count as negative."
            warnings.warn(text, TableWarning, stacklevel=2)
        if settings.target is None:
            self.labels = [next(iter(others), None), next(iter(self.selected), None)]
        self.decided = decisions.isin(self.selected).to_numpy(bool)

    def _is_favorable(self, label: Any) -> bool:
        settings, what = self._settings, Parameter("favorable_label")
        if label is None:
            return True
        if settings.target is not None:
            return (
                match_value(label, self.labels, what=what, codes=self._outcome_codes)
                == self.labels[1]
            )
        if settings.decision is not None:
            values = self.values[settings.decision].unique().tolist()
            return (
                match_value(label, values, what=what, codes=self._decision_codes) in self.selected
            )
        truth = find_value(label, [0, 1])
        return bool(
            match_value(label, self.labels, what=what) == "high" if truth is None else truth
        )


def _tidy(rows: Rows, name: Any, is_period: bool) -> Any:
    """Labels in one spelling; as numbers where they are all numbers, so that 2 comes before 10."""
    cells = rows.labels[name]
    filled = cells.mask(cells == "")
    if name in rows.orders:
        return pd.Categorical(filled, rows.orders[name], ordered=True)
    if not any(isinstance(cell, str) for cell in filled):
        return filled.convert_dtypes().array
    cells = as_text(cells)
    column = NumberColumn(cells)
    # 2024.10 is a month, and not the number 2024.1.
    are_plain = cells.str.fullmatch(r"\d*" if is_period else r"(?:\D*|[+-]?[\d.]+)").all()
    if rows.table.path is not None and column.is_numeric and not column.is_code and are_plain:
        return column.values(None, hints=".").convert_dtypes().array
    return tidy_labels(cells, keep_case=rows.table.keep_case, counts=rows.counts).array


def _complete_kinds(rows: Rows, values: pd.DataFrame, settings: Settings) -> np.ndarray:
    """A blank group is an unknown one. Any other blank is an error, unless such rows may go."""
    blanks = {
        name: flags.to_numpy() for name, flags in (*values.isna().items(), *rows.blanks.items())
    }
    total, incomplete, lacking = rows.counts.sum(), np.zeros(len(values), dtype=bool), []
    if settings.target is not None and blanks[settings.target].any():
        _check_outcomes(blanks[settings.target], values, rows.counts, settings)
    for name, flags in blanks.items():
        if flags.all() or (
            flags.any() and not settings.drop_missing and name not in settings.sensitive
        ):
            way_out: list[Any] = [
                ", or leave those rows out with ",
                Parameter("drop_missing", True),
            ]
            raise InputError(
                f"Column {show(name)} has a missing value in {rows.counts[flags].sum():,} of "
                f"{total:,} rows, first in row {values.index[flags][0]}. Fill them in",
                *([] if flags.all() else way_out),
                ".",
            )
        if flags.any() and settings.drop_missing:
            incomplete |= flags
            lacking.append(name)
    if incomplete.all():
        raise InputError("Every row has a missing value in one of the columns used; fill them in.")
    if lacking:
        left_out = f"Left out {rows.counts[incomplete].sum():,} of {total:,} rows"
        text = f"{left_out}, which have a missing value in {listing(lacking)}."
        warnings.warn(text, TableWarning, stacklevel=2)
    return ~incomplete


def _check_outcomes(
    is_blank: np.ndarray, values: pd.DataFrame, counts: np.ndarray, settings: Settings
) -> None:
    """Rows that lack an outcome because they were refused cannot be left out."""
    fix = "Leave out ", Parameter("target"), " to audit the decisions alone."
    harm = "leaving those rows out would make the selection rates wrong. "
    if settings.decision is None:
        if settings.drop_missing and counts[is_blank].sum() > _UNEVEN_BLANKS * counts.sum():
            text = f"If {settings.target} is known only for people who were selected, {harm}"
            warnings.warn(TableWarning(text, *fix), stacklevel=2)
        return
    table = pd.DataFrame({"blank": counts * is_blank, "known": counts * ~is_blank})
    table = table.groupby(values[settings.decision].array, observed=True).sum()
    shares = table["blank"] / table.sum(axis="columns")
    if np.ptp(shares) > _UNEVEN_BLANKS and chi2_contingency(table).pvalue < 0.001:
        raise InputError(
            f"Column {show(settings.target)} is blank in {shares.max():.0%} of the rows where "
            f"{settings.decision} is {show(shares.idxmax())}, but in {shares.min():.0%} where it "
            f"is {show(shares.idxmin())}, so {harm}",
            *fix,
        )


def _outcome_labels(target: pd.Series, positive: Any, codes: dict[str, Any]) -> list[Any]:
    firsts = target.drop_duplicates()
    if len(firsts) != 2:
        found = ", ".join(f"{show(label)} (row {row})" for row, label in firsts.head(6).items())
        raise InputError(
            Parameter("target"),
            f" needs two labels, but column {show(target.name)} has {len(firsts)}: "
            f"{found}{', …' * (len(firsts) > 6)}. Correct the labels, or name another column.",
        )
    labels = outcome_labels(firsts.tolist(), codes)
    named = default_positive(labels, target.name) if positive is None else positive
    if match_value(named, labels, what=Parameter("pos_label"), codes=codes) == labels[0]:
        labels.reverse()
    return labels


def _predicting(
    firsts: pd.Series, labels: list[Any], codes: dict[str, Any], outcome_codes: dict[str, Any]
) -> list[Any]:
    """The decision's values that spell the positive outcome, or else that have its code."""
    values, outcomes = firsts.tolist(), [outcome_codes.get(label, label) for label in labels]
    by_code = [find_value(codes.get(value, value), outcomes) for value in values]
    # A number is a code before it is a word for yes.
    are_words = all(isinstance(v, str) and find_value(v, labels) is not None for v in values)
    if None not in by_code and not are_words:
        return [value for value, code in zip(values, by_code, strict=True) if code == outcomes[1]]
    for row, value in firsts.items():
        if find_value(value, labels) is None:
            raise InputError(
                f"Row {row}, column {show(firsts.name)}: {show(value)} is not one of the target's "
                f"labels, {listing(labels)}. Say which decisions predict {show(labels[1])} with ",
                *(Parameter("positive_decision"), ", or give the column as ", Parameter("score")),
                ".",
            )
    return [value for value in values if find_value(value, labels) == labels[1]]


def _plainly_positive(firsts: pd.Series, codes: dict[str, Any]) -> list[Any]:
    """The values that can only mean "selected". Sorting would put "rejected" after "hired"."""
    values = firsts.tolist()
    truths = [
        {"y": 1, "t": 1, "n": 0, "f": 0}.get(normalize_label(v), find_value(v, [0, 1]))
        for v in values
    ]
    if None not in truths:
        return [value for value, truth in zip(values, truths, strict=True) if truth]
    words = "|".join(_SELECTED)
    found = [
        value for value in values if re.fullmatch(f"({words})(t?e?d)?", normalize_label(value))
    ]
    if len(values) != 2 or len(found) != 1:
        if {codes.get(value) for value in values} <= {0, 1}:
            return [value for value in values if codes[value]]
        raise InputError(
            f"Column {show(firsts.name)} holds {listing(values)}. Say which of them mean that a "
            "person was selected, with ",
            Parameter("positive_decision"),
            ".",
        )
    return found
