"""The parameters of an audit, checked before any row is read."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.checks import check_choice, check_integer, check_number, show, suggest
from fairkit._core.constraints import CONSTRAINTS, SELECTION
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.labels import label_finder
from fairkit._io.numbers import parse_number

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
# The sums that probabilities need grow with the square of their number.
MAX_PROBABILITIES = 12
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
    """The parameters of `audit`, which describes them.

    `is_amount` is set once the decisions have been found to be amounts.
    """

    sensitive: list[Hashable]
    group_probabilities: list[Hashable]
    decision: Hashable
    target: Hashable
    score: Hashable
    threshold: Any
    top: Any
    count: Hashable
    reference_group: Any
    min_group_size: int
    controls: list[Hashable]
    by: Hashable
    period: str | None
    cuts: Mapping[Any, Any]
    pos_label: Any
    favorable_label: Any
    positive_decision: list[Any] | None
    weight: Hashable
    fp_cost: Any
    fn_cost: Any
    confidence: float
    constraint: str
    max_gap: float | None
    latest: bool
    drop_missing: bool
    is_amount: bool = False

    def __post_init__(self) -> None:
        for role in ("decision", "score", "target", "by", "weight", "count"):
            if np.ndim(values := getattr(self, role)):
                kind = type(values).__name__
                raise InputError(Parameter(role), f" must be a column's name; got a {kind}.")
        self._check_combination()
        self._check_groups()
        self._check_roles()
        check_number("confidence", self.confidence, low=0, high=1, exclusive=True)
        check_integer("min_group_size", self.min_group_size, low=0)
        if self.period is not None:
            check_choice("period", self.period, PERIODS)
        if self.threshold is not None:
            self.threshold = parse_number("threshold", self.threshold)
        if self.max_gap is not None:
            check_number("max_gap", self.max_gap, low=0)
        if self.top is not None:
            self.top = _top(self.top)
        if not isinstance(self.cuts, Mapping):
            text = f" must map columns to numbers, as in {{'age': [40]}}; got {show(self.cuts)}."
            raise InputError(Parameter("cuts"), text)
        self.cuts = dict(self._cut(name, points) for name, points in self.cuts.items())

    @property
    def may_be_amount(self) -> bool:
        """Whether no parameter says that the decisions are labels."""
        labels = (self.target, self.score, self.positive_decision, self.pos_label)
        return self.decision is not None and not self.is_amount and labels == (None,) * 4

    @property
    def labels(self) -> list[Hashable]:
        """The columns by whose values rows are counted."""
        decision = None if self.is_amount else self.decision
        return distinct(*self.sensitive, self.target, decision, self.by)

    @property
    def cost_columns(self) -> dict[str, str]:
        """The costs that are given as a column, by parameter."""
        costs = {"fp_cost": self.fp_cost, "fn_cost": self.fn_cost}
        return {name: cost for name, cost in costs.items() if isinstance(cost, str)}

    @property
    def numeric(self) -> Hashable:
        """The column of scores or of amounts, if there is one."""
        return self.decision if self.is_amount else self.score

    @property
    def required_numbers(self) -> list[Hashable]:
        """The columns in which every row needs a number."""
        return distinct(self.numeric, self.count, self.weight, *self.cost_columns.values())

    @property
    def numbers(self) -> list[Hashable]:
        """The columns that are summed."""
        return distinct(*self.required_numbers, *self.group_probabilities)

    @property
    def columns(self) -> list[Hashable]:
        """Every column that is read."""
        return distinct(*self.labels, *self.numbers, *self.controls)

    @property
    def tail(self) -> float:
        """The probability on each side of an interval."""
        return (1 - self.confidence) / 2

    @property
    def level(self) -> float:
        """The chance of a false finding in the whole audit."""
        return 1 - self.confidence

    @property
    def n_families(self) -> int:
        """How many families of tests share `level`: the gaps, the controls, and two for `by`."""
        return 1 + bool(self.controls) + 2 * (self.by is not None)

    @property
    def min_size(self) -> int:
        """The fewest rows on which a finding can rest."""
        return max(self.min_group_size, 1)

    def _check_combination(self) -> None:
        decision, score, threshold, top = map(Parameter, ("decision", "score", "threshold", "top"))
        given = {name for name, value in vars(self).items() if value is not None}
        if not self.latest:
            given.remove("latest")
        if not given & {"decision", "score"}:
            raise InputError("Give either ", decision, " or ", score, ", a column of the table.")
        if len(given & {"decision", "threshold", "top"}) > 1:
            three = (decision, ", ", threshold, " and ", top)
            raise InputError(*three, " each say who is selected; give only one.")
        for name, needed in _NEEDS:
            if name in given and needed not in given:
                both = (Parameter(name), " needs ", Parameter(needed))
                raise InputError(*both, "; give both, or leave the first out.")
        check_choice("constraint", self.constraint, CONSTRAINTS)
        if CONSTRAINTS[self.constraint] != (SELECTION,) and self.target is None:
            constraint = Parameter("constraint", self.constraint)
            raise InputError(constraint, " needs true outcomes; give ", Parameter("target"), ".")
        for name in ("fp_cost", "fn_cost"):
            if name in given and not isinstance(cost := getattr(self, name), str | Mapping):
                check_number(name, cost, low=0)

    def _check_groups(self) -> None:
        sensitive, probabilities = Parameter("sensitive"), Parameter("group_probabilities")
        if bool(self.sensitive) == bool(self.group_probabilities):
            raise InputError(
                *("Give either ", sensitive, ", the column of groups, or ", probabilities),
                ", a column for each group.",
            )
        if self.sensitive:
            return
        if not 2 <= (found := len(self.group_probabilities)) <= MAX_PROBABILITIES:
            text = f" takes a column for each of 2 to {MAX_PROBABILITIES} groups; got {found}."
            raise InputError(probabilities, text)
        if self.target is not None or self.controls:
            other = Parameter("controls" if self.target is None else "target")
            raise InputError(
                *(other, " cannot be used with ", probabilities, ": probabilities that are right "),
                "for all rows are wrong among rows with one outcome or one value of a control. "
                "Leave it out.",
            )

    def _check_roles(self) -> None:
        singles = ("decision", "score", "target", "by", "count")
        roles = [(role, getattr(self, role)) for role in singles]
        for role in ("sensitive", "group_probabilities", "controls"):
            roles += [(role, name) for name in getattr(self, role)]
        if self.weight == self.count:
            roles.append(("weight", self.weight))
        taken: dict[Hashable, str] = {}
        for role, name in roles:
            first = taken.setdefault(name, role)
            # A score of 0 and 1 is a decision, and most columns can be held constant.
            is_allowed = role == "score" or (role == "controls" and first != "decision")
            if name is not None and first != role and not is_allowed:
                fix = "No outcome is needed: leave it out." if role == "target" else "Name another."
                both = (Parameter(first), " and ", Parameter(role))
                raise InputError(f"Column {show(name)} is both ", *both, f". {fix}")

    def _cut(self, typed: Hashable, points: Any) -> tuple[Hashable, list[float]]:
        names = distinct(*self.sensitive, self.by)
        if (name := label_finder(names)(str(typed))) is None:
            unused = f": {show(typed)} is not a column of groups. {suggest(typed, names)}"
            raise InputError(Parameter("cuts"), unused)
        points = list(np.ravel(points)) or [None]
        return name, sorted({parse_number("cuts", point) for point in points})


def distinct(*names: Hashable) -> list[Hashable]:
    """The names that are not None, each once."""
    return list(dict.fromkeys(name for name in names if name is not None))


def _top(typed: Any) -> float:
    top = check_number("top", parse_number("top", typed), low=0, exclusive=True)
    if top < 1:
        return top
    if "%" in str(typed):
        raise InputError(Parameter("top"), f": a share must be below 100%; got {show(typed)}.")
    return check_integer("top", top if top % 1 else int(top))
