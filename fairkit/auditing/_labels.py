"""Which outcome and which decisions are positive, and which of them people want."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.constraints import FPR, SELECTION, TPR
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter, TableWarning
from fairkit._core.typing import Array
from fairkit._io.labels import (
    as_text,
    default_positive,
    find_value,
    match_value,
    normalize_label,
    outcome_labels,
)
from fairkit._io.numbers import NumberColumn
from fairkit.auditing._contingency import Cells, ContingencyTable

_SELECTED = re.compile("(accept|admit|advance|approve|grant|hire|offer|pass|select)(t?e?d)?")
_MAX_CODES = 10
# Standard errors by which decisions must do worse than chance for a warning, and for an error.
_DOUBTFUL, _REVERSED = 2, 4


def are_amounts(values: Iterable[Any], favorable_label: Any = None) -> bool:
    """Whether a decision's values are measurements, and not a yes and a no or a few codes.

    A few small whole numbers could be either. A `favorable_label` of "high" or "low" settles that.
    """
    texts = as_text(pd.Series(list(values), dtype=object))
    texts = texts[texts != ""].drop_duplicates()
    column = NumberColumn(texts)
    if len(texts) > _MAX_CODES:
        return column.is_numeric or column.is_mostly_numeric
    if not column.is_numeric:
        return False
    if normalize_label(favorable_label) in ("high", "low"):
        return True
    are_codes = texts.str.fullmatch(r"-?\d+").all() and texts.str.fullmatch("[1-9]").any()
    return texts.map(normalize_label).str.contains(r"\d").sum() > 2 and not are_codes


class Labels:
    """The meaning of an audit's labels.

    `classes` are the outcome's labels or else the decision's, the negative first. `selected` are
    the values of a positive decision. `positive_is_favorable` is None for amounts of which nobody
    said whether more is better.
    """

    def __init__(self, table: ContingencyTable, notes: list[Warning]) -> None:
        self._table, self._settings, self._notes = table, table.settings, notes
        settings = self._settings
        self._outcome_codes = table.source.value_codes(settings.target)
        self._decision_codes = table.source.value_codes(settings.decision)
        self.classes: list[Any] = ["low", "high"]
        self.selected: list[Any] = []
        if settings.target is not None:
            self.classes = self._outcome_classes()
        if settings.decision in settings.labels:
            self._read_decisions()
        self.positive_is_favorable = self._is_favorable(settings.favorable_label)

    def actual(self, cells: Cells) -> Array:
        """Which cells have the positive outcome."""
        if self._settings.target is None:
            return np.zeros(len(cells), dtype=bool)
        return (cells.labels[self._settings.target] == self.classes[1]).to_numpy(bool)

    def decided(self, cells: Cells) -> Array:
        """Which cells have a positive decision. Amounts have none."""
        if "selected" in cells.sums:
            return cells.sums["selected"].to_numpy(bool)
        if self._settings.is_amount:
            return np.zeros(len(cells), dtype=bool)
        return cells.labels[self._settings.decision].isin(self.selected).to_numpy(bool)

    def check_direction(self, overall: ConfusionCounts) -> None:
        """Refuse, or warn of, decisions that the outcomes show to be the wrong way round."""
        settings = self._settings
        if (rate := overall.rate(SELECTION)[0]) in (0, 1):
            self._doubt(
                f"Every decision is {'positive' if rate else 'negative'}, so there can be no gap. "
                "Check the decision column, or the threshold."
            )
            return
        if settings.target is None:
            return
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes = sum(1 / overall.effective_size(name)[0] for name in (TPR, FPR))
            worse = (overall.rate(FPR) - overall.rate(TPR))[0] / np.sqrt(rate * (1 - rate) * sizes)
        subject = f"The value {listing(self.selected)} of {settings.decision}"
        if settings.decision is None:
            subject = f"A high {settings.score}"
        text = f"{subject} was read as predicting that {settings.target} is {show(self.classes[1])}"
        text += ", but then the decisions do worse than chance." if worse > _DOUBTFUL else "."
        if settings.decision is None or settings.positive_decision is not None:
            other, same = (Parameter("pos_label", label) for label in self.classes)
            doubt = (text, " If it predicts the opposite, say ", other, ".")
            if worse > _REVERSED and settings.decision is None and settings.pos_label is None:
                raise InputError(*doubt, " To confirm it, say ", same, ".")
            if worse > _DOUBTFUL:
                self._doubt(*doubt)
            return
        opposite = [v for v in self._values(settings.decision) if v not in self.selected]
        question = (
            *(text, " Which way does it point? Say ", Parameter("positive_decision", opposite)),
            *(" if it is the other way round, or ", Parameter("positive_decision", self.selected)),
            " to confirm.",
        )
        if worse > _REVERSED:
            raise InputError(*question)
        # Where the positive outcome is unwanted, a "yes" may as well be an approval.
        if worse > (_DOUBTFUL if self.positive_is_favorable else -_DOUBTFUL):
            self._doubt(*question)

    def check_score(self, groups: pd.DataFrame) -> None:
        """Warn of a score that points the other way than the decisions beside it."""
        settings = self._settings
        if settings.decision is None or "auc" not in groups:
            return
        if groups.loc[groups["n"].idxmax(), "auc_high"] < 0.5:
            self._doubt(
                f"A high {settings.score} was read as predicting that {settings.target} is "
                f"{show(self.classes[1])}, but it goes with the opposite, so the AUCs are below "
                "0.5. Subtract them from 1, or make the other outcome the positive one with ",
                *(Parameter("pos_label", self.classes[0]), "."),
            )

    def _doubt(self, *parts: str | Parameter) -> None:
        self._notes.append(FairnessWarning(*parts, kind="direction"))

    def _values(self, name: Hashable) -> list[Any]:
        return self._table.cells.labels[name].drop_duplicates().tolist()

    def _first_row(self, name: Hashable, value: Any) -> str:
        cells = self._table.cells
        return self._table.first_row(cells, (cells.labels[name] == value).to_numpy(bool))

    def _outcome_classes(self) -> list[Any]:
        name, codes, positive = self._settings.target, self._outcome_codes, self._settings.pos_label
        values = self._values(name)
        if len(values) != 2:
            found = [f"{show(v)} ({self._first_row(name, v)})".removesuffix(" ()") for v in values]
            raise InputError(
                Parameter("target"),
                f" needs two labels, but column {show(name)} has {len(values)}: "
                f"{', '.join(found[:6])}{', …' if found[6:] else ''}. Correct the labels, or name "
                "another column.",
            )
        classes = outcome_labels(values, codes)
        named = (
            default_positive(classes, name, self._notes.append) if positive is None else positive
        )
        if match_value(named, classes, what=Parameter("pos_label"), codes=codes) == classes[0]:
            classes.reverse()
        return classes

    def _read_decisions(self) -> None:
        settings, codes = self._settings, self._decision_codes
        values = self._values(settings.decision)
        typed, what = settings.positive_decision, Parameter("positive_decision")
        if typed is None and settings.target is None and settings.pos_label is not None:
            typed, what = [settings.pos_label], Parameter("pos_label")
        if typed is not None:
            self.selected = [match_value(t, values, what=what, codes=codes) for t in typed]
        elif settings.target is None:
            self.selected = self._plainly_positive(values)
        else:
            self.selected = self._predicting(values)
        others = [value for value in values if value not in self.selected]
        if len(others) > 1 and typed:
            text = f"Column {show(settings.decision)}: {listing(others)} all count as negative."
            self._notes.append(TableWarning(text))
        if settings.target is None:
            self.classes = [next(iter(others), None), next(iter(self.selected), None)]

    def _predicting(self, values: list[Any]) -> list[Any]:
        """The decision's values that spell the positive outcome, or else that have its code."""
        name, classes = self._settings.decision, self.classes
        outcomes = [self._outcome_codes.get(label, label) for label in classes]
        by_code = {v: find_value(self._decision_codes.get(v, v), outcomes) for v in values}
        by_word = {value: find_value(value, classes) for value in values}
        # A number is a code before it is a word for yes.
        are_words = all(isinstance(v, str) and by_word[v] is not None for v in values)
        if None not in by_code.values() and not are_words:
            return [value for value in values if by_code[value] == outcomes[1]]
        for value in values:
            if by_word[value] is None:
                row = self._first_row(name, value)
                place = f"{row.capitalize()}, column" if row else "Column"
                raise InputError(
                    f"{place} {show(name)}: {show(value)} is not one of the target's labels, "
                    f"{listing(classes)}. Say which decisions predict {show(classes[1])} with ",
                    *(Parameter("positive_decision"), ", or give the column as "),
                    *(Parameter("score"), "."),
                )
        return [value for value in values if by_word[value] == classes[1]]

    def _plainly_positive(self, values: list[Any]) -> list[Any]:
        """The values that can only mean "selected". Sorting would put "rejected" after "hired"."""
        letters, codes = {"y": 1, "t": 1, "n": 0, "f": 0}, self._decision_codes
        truths = [letters.get(normalize_label(v), find_value(v, [0, 1])) for v in values]
        if None not in truths:
            return [value for value, truth in zip(values, truths, strict=True) if truth]
        found = [value for value in values if _SELECTED.fullmatch(normalize_label(value))]
        if len(values) == 2 and len(found) == 1:
            return found
        if {codes.get(value) for value in values} <= {0, 1}:
            return [value for value in values if codes[value]]
        parts: list[str | Parameter] = [
            f"Column {show(self._settings.decision)} holds {listing(values)}. Say which of them "
            "mean that a person was selected, with ",
            *(Parameter("positive_decision"), "."),
        ]
        if not any(isinstance(value, str) for value in values):
            parts += [" If they are amounts, say whether more is better with "]
            parts += [Parameter("favorable_label", "high"), " or "]
            parts += [Parameter("favorable_label", "low"), "."]
        raise InputError(*parts)

    def _is_favorable(self, label: Any) -> bool | None:
        settings, what = self._settings, Parameter("favorable_label")
        if label is None:
            return None if settings.is_amount else True
        if settings.target is not None:
            found = match_value(label, self.classes, what=what, codes=self._outcome_codes)
            return bool(found == self.classes[1])
        if settings.decision in settings.labels:
            values = self._values(settings.decision)
            return (
                match_value(label, values, what=what, codes=self._decision_codes) in self.selected
            )
        truth = find_value(label, [0, 1])
        if truth is None:
            return match_value(label, self.classes, what=what) == "high"
        return bool(truth)
