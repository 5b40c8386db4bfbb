"""Which search finds the cheapest rule: the exact one where it applies, or else the Lagrangian."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairkit._core.checks import check_choice, check_number
from fairkit._core.constraints import Constraint, default_tolerance
from fairkit._core.decisions import Decisions
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules.criterion import Criterion
from fairkit._rules.lagrangian.search import LagrangianSearch
from fairkit._rules.thresholds.search import ThresholdSearch

# The Lagrangian solver has a multiplier for each group, and a probability for each combination.
MAX_COMPARED_GROUPS, MAX_COMBINATIONS = 50, 200


@dataclass(frozen=True)
class RuleSettings:
    """An estimator's parameters for its rule, checked before any model is fitted."""

    constraint: Constraint
    criterion: Criterion
    tolerance: float
    confidence: float | None
    capacities: Array
    rank_by: str
    randomize: bool | str
    #: Whether the rule is a threshold for each group.
    has_thresholds: bool

    @classmethod
    def resolve(
        cls, settings: Mapping[str, Any], groups: Groups, decisions: Decisions, *, reads_group: bool
    ) -> "RuleSettings":
        """From parameters by name. Those that are absent have their defaults."""
        constraint = Constraint(settings["constraint"], decisions.favorable == 1)
        tolerance = default_tolerance(constraint.name, settings.get("tolerance"))
        check_number("tolerance", tolerance, low=0, high=constraint.no_limit)
        intersect, rank_by = settings.get("intersect", True), settings.get("rank_by", "auto")
        check_choice("intersect", intersect, (True, False))
        check_choice("rank_by", rank_by, ("auto", "score", "expected_cost"))
        check_choice(
            "randomize", randomize := settings.get("randomize", "auto"), ("auto", True, False)
        )
        if (confidence := settings.get("confidence")) is not None:
            check_number("confidence", confidence, low=0.5, high=1, exclusive=True)
            constraint.check_linear("with a confidence")
            if not decisions.is_binary:
                text = " needs two decisions and two labels. Check the gap on test rows instead."
                raise InputError(Parameter("confidence"), text)

        capacities = decisions.capacities(settings.get("capacity"))
        criterion = Criterion.of(constraint, groups, decisions, intersect)
        is_one_gap = decisions.is_binary and len(criterion.comparisons) == 1
        has_thresholds = bool(
            reads_group and is_one_gap and decisions.is_monotone and capacities[0] == 1
        )
        if not has_thresholds:
            constraint.check_linear("without one threshold for each group")
            _check_size(groups, intersect)
        return cls(
            constraint,
            criterion,
            tolerance,
            confidence,
            capacities,
            rank_by,
            randomize,
            has_thresholds,
        )

    def search(self, rows: ScoredRows) -> ThresholdSearch | LagrangianSearch:
        """The search on these rows. Its `choose` gives the rule for any tolerance."""
        if not self.has_thresholds:
            return LagrangianSearch(rows, self.criterion, self.capacities, randomize=self.randomize)
        return ThresholdSearch(
            rows,
            self.constraint,
            capacity=None if self.capacities[1] == 1 else float(self.capacities[1]),
            rank_by=self.rank_by,
            randomize=self.randomize,
        )


def _check_size(groups: Groups, intersect: bool) -> None:
    n_compared = len(groups)
    if not intersect and len(groups.columns) > 1:
        n_compared = sum(len(set(values)) for values in zip(*groups.names, strict=True))
    if n_compared > MAX_COMPARED_GROUPS or len(groups) > MAX_COMBINATIONS:
        raise InputError(
            f"{groups.source} has {n_compared:,} groups to compare, in {len(groups):,} "
            f"combinations; the limits are {MAX_COMPARED_GROUPS} and {MAX_COMBINATIONS}. Merge "
            "groups, or compare each column on its own with ",
            Parameter("intersect", False),
            ".",
        )
