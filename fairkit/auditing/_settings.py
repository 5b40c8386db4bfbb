"""What an audit was asked to do, checked before any row is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.checks import check_choice, check_integer, check_number, show, suggest
from fairkit._core.constraints import SELECTION, Constraint
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.labels import label_finder

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
# Each of these means nothing without the other.
_NEEDS = [
    ("threshold", "score"),
    ("top", "score"),
    ("positive_decision", "decision"),
    ("fp_cost", "fn_cost"),
    ("fn_cost", "fp_cost"),
    ("fp_cost", "target"),
    ("period", "by"),
    ("latest", "by"),
    ("latest", "max_gap"),
]


@dataclass
class Settings:
    """The parameters of `audit`, which describes them."""

    sensitive: list[Any]
    decision: Any
    target: Any
    score: Any
    threshold: float | None
    top: float | None
    reference_group: Any
    min_group_size: int
    controls: list[Any]
    by: Any
    period: str | None
    cuts: Mapping[Any, Any]
    pos_label: Any
    favorable_label: Any
    positive_decision: Any
    weight: Any
    fp_cost: Any
    fn_cost: Any
    confidence: float
    constraint: str
    max_gap: float | None
    latest: bool
    drop_missing: bool

    def __post_init__(self) -> None:
        for role in ("decision", "score", "target", "by", "weight"):
            if np.ndim(values := getattr(self, role)):
                kind = type(values).__name__
                raise InputError(Parameter(role), f" must be a column's name; got a {kind}.")
        self._check_combination()
        self._check_roles()
        check_number("confidence", self.confidence, low=0, high=1, exclusive=True)
        check_integer("min_group_size", self.min_group_size, low=0)
        if self.period is not None:
            check_choice("period", self.period, PERIODS)
        if self.threshold is not None:
            self.threshold = check_number("threshold", self.threshold)
        if self.max_gap is not None:
            check_number("max_gap", self.max_gap, low=0, high=1)
        if self.top is not None and check_number("top", self.top, low=0, exclusive=True) >= 1:
            self.top = check_integer("top", self.top if self.top % 1 else int(self.top))
        if not isinstance(self.cuts, Mapping):
            text = f" must map columns to numbers, as in {{'age': [40]}}; got {show(self.cuts)}."
            raise InputError(Parameter("cuts"), text)
        self.cuts = dict(self._cut(name, points) for name, points in self.cuts.items())

    @property
    def labels(self) -> list[Any]:
        """The columns whose values sort rows into kinds."""
        return _distinct(*self.sensitive, self.target, self.decision, self.by)

    @property
    def amounts(self) -> list[Any]:
        """The columns of weights and costs."""
        costs = (cost for cost in (self.fp_cost, self.fn_cost) if isinstance(cost, str))
        return _distinct(self.weight, *costs)

    @property
    def numbers(self) -> list[Any]:
        """The columns whose numbers count row by row."""
        return _distinct(self.score, *self.amounts)

    @property
    def columns(self) -> list[Any]:
        """Every column that is read."""
        return _distinct(*self.labels, *self.numbers, *self.controls)

    @property
    def tail(self) -> float:
        """The probability on each side of an interval."""
        return (1 - self.confidence) / 2

    @property
    def n_questions(self) -> int:
        """How many questions share the chance of a false finding. `by` asks two."""
        return 1 + bool(self.controls) + 2 * (self.by is not None)

    @property
    def level(self) -> float:
        """The chance of a false finding that each question may take."""
        return (1 - self.confidence) / self.n_questions

    def _check_combination(self) -> None:
        decision, score, threshold, top = map(Parameter, ("decision", "score", "threshold", "top"))
        given = {name for name, value in vars(self).items() if value is not None}
        given -= set() if self.latest else {"latest"}
        if not given & {"decision", "score"}:
            raise InputError("Give either ", decision, " or ", score, ", a column of the table.")
        if len(given & {"decision", "threshold", "top"}) > 1:
            three = (decision, ", ", threshold, " and ", top)
            raise InputError(*three, " each say who is selected; give only one.")
        for name, needed in _NEEDS:
            if name in given and needed not in given:
                both = (Parameter(name), " needs ", Parameter(needed))
                raise InputError(*both, "; give both, or leave the first out.")
        if Constraint(self.constraint).rates != (SELECTION,) and self.target is None:
            constraint = Parameter("constraint", self.constraint)
            raise InputError(constraint, " needs true outcomes; give ", Parameter("target"), ".")
        for name in ("fp_cost", "fn_cost"):
            if name in given and not isinstance(cost := getattr(self, name), str | Mapping):
                check_number(name, cost, low=0)

    def _check_roles(self) -> None:
        if not self.sensitive:
            raise InputError(Parameter("sensitive"), " must name the column of groups.")
        roles = [(role, getattr(self, role)) for role in ("decision", "score", "target", "by")]
        roles += [("sensitive", name) for name in self.sensitive]
        taken: dict[Any, str] = {}
        for role, name in [*roles, *(("controls", name) for name in self.controls)]:
            first = taken.setdefault(name, role)
            # A score of 0 and 1 is a decision, and most columns can be held constant.
            is_allowed = role == "score" or (role == "controls" and first != "decision")
            if name is not None and first != role and not is_allowed:
                fix = "No outcome is needed: leave it out." if role == "target" else "Name another."
                both = (Parameter(first), " and ", Parameter(role))
                raise InputError(f"Column {show(name)} is both ", *both, f". {fix}")

    def _cut(self, typed: Any, points: Any) -> tuple[Any, list[float]]:
        names = _distinct(*self.sensitive, self.by)
        if (name := label_finder(names)(str(typed))) is None:
            unused = f": {show(typed)} is not a column of groups. {suggest(typed, names)}"
            raise InputError(Parameter("cuts"), unused)
        points = np.ravel(points).tolist() or [None]
        return name, sorted({check_number("cuts", point) for point in points})


def _distinct(*names: Any) -> list[Any]:
    return list(dict.fromkeys(name for name in names if name is not None))
