"""Participants' answers to questionnaires, as covariates of the analysis."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import as_frame, named_column
from fairkit._core.typing import Features
from fairkit._io.labels import tidy_labels
from fairkit._io.numbers import parse_numbers
from fairkit._io.table import TableReader
from fairkit.studies._analysis.terms import ADVICE, average, compare
from fairkit.studies._measures.covariates import CovariateAdjustment
from fairkit.studies.advice._measures import Measures
from fairkit.studies.advice._study import RESPONSE_COLUMNS, Study
from fairkit.studies.advice._trials import Trials

_MOST_LEVELS = 20


def read_covariates(
    names: Sequence[str],
    responses: Features | str | PathLike[str],
    background: Features | str | PathLike[str] | None,
    study: Study,
    **reading: Any,
) -> pd.DataFrame:
    """A row per participant. Numbers and ratings are floats, and other answers are labels."""
    if taken := [name for name in names if name in (ADVICE, "participant", *study.factors)]:
        text = f": {show(taken[0])} is part of the design already. Leave it out, or rename it."
        raise InputError(Parameter("covariates"), text)
    kinds = {question.name: question.type for question in (*study.before, *study.after)}
    if background is not None:
        sources = [_read(background, names, {})]
    else:
        # A question may be named like a column of the responses, which is then something else.
        namesakes = kinds.keys() & set(RESPONSE_COLUMNS)
        sources = [_read(responses, [name for name in names if name not in namesakes], reading)]
        if isinstance(responses, str | PathLike):
            beside = Path(responses).with_name("background.csv")
            # Simulated and renamed files may lie beside another study's export.
            if Path(responses).name == "responses.csv" and beside.is_file():
                sources.append(_read(beside, names, {}))
    columns = {}
    for name in names:
        in_order = reversed(sources) if name in kinds else sources
        source = next((table for table in in_order if name in table), None)
        if source is None:
            raise InputError(
                *(Parameter("covariates"), f": no answers to {show(name)} were found. "),
                "" if name in kinds or not kinds else f"{suggest(name, kinds)} ",
                "They are a column of the responses, or of the export's background.csv, which ",
                *(Parameter("background"), " can name."),
            )
        columns[name] = _per_participant(source, name, kinds.get(name))
    return pd.DataFrame(columns)


class Covariates:
    """The covariates of some trials' participants, as a design matrix.

    A blank number is the mean, with a column that marks it, and a blank label is a level of its
    own (Zhao and Ding, 2024). So nobody is lost for having skipped a question.
    """

    def __init__(self, answers: pd.DataFrame, trials: Trials) -> None:
        self._trials, self._answers = trials, answers.reindex(trials.participants)
        for name, column in self._answers.items():
            if column.nunique() < 2:
                text = f": {show(name)} does not vary among the participants who are analysed."
                raise InputError(Parameter("covariates"), text, " Leave it out.")
        numbers = self._answers.select_dtypes("number")
        parts = [numbers.fillna(numbers.mean()), numbers.isna()]
        for name in self._answers.columns.difference(numbers.columns):
            parts.append(pd.get_dummies(self._answers[name], dummy_na=True))
        self._numeric, self._matrix = list(numbers), pd.concat(parts, axis=1).to_numpy(float)
        self.adjustment = CovariateAdjustment(self._matrix)

    def slopes(self, measures: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Each numeric covariate's slope on each measure, averaged over the advised conditions."""
        for position, name in enumerate(self._numeric):
            slopes = Measures(self._trials, CovariateAdjustment(self._matrix, position))
            rows = []
            for measure in measures:
                if advised := slopes.by_condition(measure).advised:
                    labels = {"measure": measure, "term": name, "contrast": "slope"}
                    labels |= dict.fromkeys(["level", "against", "net_of"], "")
                    rows.append(labels | compare(slopes.clusters, average(advised.values())))
            yield pd.DataFrame(rows)

    def notes(self) -> Iterator[str]:
        """What to know about the adjustment."""
        if late := [q.name for q in self._trials.study.after if q.name in self._answers]:
            yield (
                f"The covariate {listing(late)} was asked after the cases. If the advice changed "
                "that answer, adjusting for it biases the effects."
            )
        for name, n_blank in self._answers.isna().sum().items():
            if n_blank:
                yield f"{n_blank:,} participant(s) have no {show(name)}. They are kept, and marked."


def _read(source: Any, names: Sequence[str], reading: dict[str, Any]) -> pd.DataFrame:
    """The participants, and those of the `names` that a file or a frame has."""
    if isinstance(source, str | PathLike):
        reader = TableReader(source, expect=["participant"], optional=names, **reading)
        cells = reader.cells(["participant", *(name for name in names if name in reader.columns)])
        table, people = reader.convert(cells.iloc[:, 1:]), cells["participant"]
    else:
        frame = as_frame(source)
        table, people = frame.filter(names), named_column(frame, "participant", "background")
    return table.set_axis(tidy_labels(people, keep_case=reading.get("keep_case", False)))


def _per_participant(table: pd.DataFrame, name: str, kind: str | None) -> pd.Series:
    column = table[name]
    is_numeric = pd.api.types.is_any_real_numeric_dtype(column)
    if kind in ("number", "rating") or (kind is None and is_numeric):
        column = parse_numbers(column, hints=".").astype(float)
        if np.isinf(column).any():
            text = f": {show(name)} is infinite for participant {show(np.isinf(column).idxmax())}."
            raise InputError(Parameter("covariates"), text, " Correct it or clear it.")
    else:
        column = tidy_labels(column).astype(object)
        if kind == "text" or column.nunique() > _MOST_LEVELS:
            text = f": {show(name)} is free text, or has over {_MOST_LEVELS} different answers."
            raise InputError(Parameter("covariates"), text, " Group them, or leave it out.")
    by_person = column.groupby(level=0)
    if (varies := by_person.nunique() > 1).any():
        text = f": {show(name)} has several values for participant {show(varies.idxmax())}."
        raise InputError(Parameter("covariates"), text, " A covariate has one for each person.")
    return by_person.first()
