"""The answers that are analysed, each under its condition: one with advice, or the baseline."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.studies._analysis.terms import FactorialDesign
from fairkit.studies._measures.cluster_variance import TwoWayClusters
from fairkit.studies._measures.covariates import CovariateAdjustment
from fairkit.studies.advice import _scales
from fairkit.studies.advice._procedure import Cell
from fairkit.studies.advice._study import Study

BEFORE, UNADVISED = "before the advice", "phases without advice"


def condition_name(study: Study, cell: Cell) -> str:
    """The arm, the condition within people, or both where the study varies both."""
    if cell.condition is None:
        return cell.arm
    return cell.condition if len(study.arms) == 1 else f"{cell.arm}, {cell.condition}"


def cells_of(rows: pd.DataFrame) -> tuple[Array, list[tuple[str, int, str | None]]]:
    """Each row's number among the distinct arms, phases and conditions, and those."""
    columns = rows[["arm", "phase", "condition"]]
    codes = columns.groupby(list(columns), sort=False, dropna=False).ngroup().to_numpy()
    distinct = columns.iloc[np.unique(codes, return_index=True)[1]].to_numpy(object)
    return codes, [(arm, phase, None if pd.isna(name) else name) for arm, phase, name in distinct]


class Trials:
    """Retained participants' answers. ``condition`` names one of `advised`, or the `baseline`.

    The baseline is the arms and conditions that have no advice while others do. Without any, it is
    the answers before the advice, or else the phases without advice, or None.
    """

    def __init__(self, responses: pd.DataFrame, study: Study) -> None:
        self.study = study
        codes, keys = cells_of(responses)
        known = {cell[:3]: place for place, cell in enumerate(study.cells)}  # without the practice
        places = np.array([known.get(key, -1) for key in keys])[codes]
        is_analysed = responses["answer"].notna().to_numpy() & (places >= 0)
        rows, places = responses[is_analysed], places[is_analysed]
        present = [study.cells[place] for place in np.unique(places)]
        #: For each condition with advice, its cells.
        self.advised: dict[str, list[Cell]] = {}
        for cell in present:
            if cell.presentation.advice:
                self.advised.setdefault(condition_name(study, cell), []).append(cell)
        phases = {cell.phase for cell in study.cells if cell.presentation.advice}
        phases = phases or {cell.phase for cell in study.cells}
        controls = [c for c in present if c.phase in phases and not c.presentation.advice]
        self.baseline = " and ".join(dict.fromkeys(map(self._control_name, controls))) or None
        names = np.array([self._condition(cell, cell.phase in phases) for cell in study.cells])
        is_main = rows["phase"].isin(phases)
        rows = rows.assign(
            condition=names[places],
            is_main=is_main,
            is_later=~is_main & (rows["phase"] > min(phases)),
            seconds=rows["seconds"].astype(float) + rows["seconds_initial"].astype(float).fillna(0),
        )
        if not controls and rows["initial"][is_main].notna().any():
            self.baseline, rows = BEFORE, self._with_first_answers(rows)
        elif not controls and not is_main.all():
            self.baseline = UNADVISED
            condition = rows["condition"].where(is_main, UNADVISED)
            rows = rows.assign(condition=condition, is_main=True, is_later=False)
        self.rows = rows = rows[rows["condition"].notna()].reset_index(drop=True)
        self.conditions = [*filter(None, [self.baseline]), *self.advised]
        self._codes = pd.Index(self.conditions).get_indexer(rows["condition"])
        self.people, self.participants = pd.factorize(rows["participant"])
        self.cases = study.cases.index.get_indexer(rows["case"])
        self.values = _scales.as_numbers(study, rows["answer"])
        self.is_protected = rows["group"].isin([_scales.protected_group(study) or ""]).to_numpy()
        levels = {name: cells[0].presentation.factors for name, cells in self.advised.items()}
        self.design = FactorialDesign(study.factors, levels)

    def clusters(self, adjustment: CovariateAdjustment | None = None) -> TwoWayClusters:
        """The people and the cases, of which the halves of a pair are one."""
        cases = _scales.sampling_units(self.study)[self.cases]
        return TwoWayClusters(self.people, cases, self._codes, adjustment)

    def select(self, condition: str, *, later: bool = False) -> Array:
        """One condition's rows in the phases with advice, or in the `later` ones without."""
        in_phase = self.rows["is_later" if later else "is_main"].to_numpy(bool)
        return in_phase & (self._codes == self.conditions.index(condition))

    def advice_source(self, condition: str) -> Hashable:
        """What conditions that give the same advice have in common."""
        columns = {cell.phase: cell.presentation.advice for cell in self.advised[condition]}
        distinct = set(columns.values())
        return distinct.pop() if len(distinct) == 1 else tuple(columns.items())

    def advice(self, condition: str) -> Array:
        """A condition's advice on each row's case, whether or not it was shown."""
        first, *others = self.advised[condition]
        advice = self.study.cases[first.presentation.advice].to_numpy()[self.cases]
        for cell in others:
            in_phase = self.study.cases[cell.presentation.advice].to_numpy()[self.cases]
            advice = np.where(self.rows["phase"] == cell.phase, in_phase, advice)
        return advice

    def _advised_in(self, arm: str) -> list[str]:
        return [name for name, cells in self.advised.items() if cells[0].arm == arm]

    def _control_name(self, cell: Cell) -> str:
        if len(self.study.arms) > 1 and not self._advised_in(cell.arm):
            return cell.arm
        name = condition_name(self.study, cell)
        return f"{name} without advice" if name in self.advised else name

    def _condition(self, cell: Cell, is_main: bool) -> str | None:
        """In a phase without advice, people count under the one condition that they had."""
        if cell.presentation.advice:
            return condition_name(self.study, cell)
        advised = self._advised_in(cell.arm)
        if is_main or not advised:
            return self.baseline
        return advised[0] if len(advised) == 1 else None

    def _with_first_answers(self, rows: pd.DataFrame) -> pd.DataFrame:
        first = rows[rows["initial"].notna() & rows["is_main"]]
        blank = dict.fromkeys(["initial", "advice", "confidence", "seconds"], np.nan)
        first = first.assign(answer=first["initial"], condition=BEFORE, **blank)
        kind = object if self.study.answer.type == "choice" else float
        kinds = dict.fromkeys(["answer", "initial", "advice"], kind) | {"confidence": float}
        return pd.concat([rows.astype(kinds), first.astype(kinds).drop(columns="opened")])
