"""A chosen rule, and what it does to the rows that chose it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fairkit._core.constraints import is_within
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules import warnings
from fairkit._rules.criterion import GroupSizes

# A rule that draws must save this share of the cost of errors, unless draws were asked for.
WORTH_A_DRAW = 0.01


@dataclass(frozen=True)
class RuleResult:
    """A rule has `decide`, `margins` and `draws`, each of which takes scored rows."""

    rule: Any
    rows: ScoredRows
    decisions: Array
    #: The decisions at the same costs and capacity with no constraint.
    unconstrained: Array
    tolerance: float
    sizes: GroupSizes
    drawn_share: float = 0.0
    #: What only this kind of rule has to say.
    findings: list[FairnessWarning] = field(default_factory=list)
    #: For a mixture of thresholds, the counts averaged over its draws.
    expected: ConfusionCounts | None = None

    @cached_property
    def counts(self) -> list[ConfusionCounts]:
        """The counts behind each reported comparison."""
        return self.sizes.measured.counts(self.rows, self.decisions)

    @cached_property
    def gap(self) -> float:
        """The widest gap between groups that are held to the tolerance."""
        return self.sizes.measured.gap(self.counts)

    @property
    def met(self) -> bool:
        """Whether `gap` is within the tolerance."""
        return bool(is_within(self.gap, self.tolerance))

    @property
    def expected_gap(self) -> float:
        """`gap`, averaged over a mixture's draws."""
        if self.expected is None:
            return self.gap
        measured = self.sizes.measured
        return measured.gap([each.pool(self.expected) for each in measured.comparisons])

    @property
    def expected_cost(self) -> float:
        """The cost per row, averaged over a mixture's draws."""
        if self.expected is None:
            return self.rows.mean_cost(self.decisions)
        # Those counts hold only what errors cost beyond the right decision.
        return self.expected.mean_cost() + self.rows.mean_cost(self.rows.actual)

    @property
    def _leaves_out_groups(self) -> bool:
        return bool(self.sizes.bounded.comparisons) and not all(map(all, self.sizes.held))

    def warnings(self, *, guaranteed: bool = False) -> list[FairnessWarning]:
        """All that the user of the rule should be told."""
        found, small = list(self.findings), self.sizes.small_groups
        if small:
            found.append(warnings.small_groups(small, self.tolerance, self._leaves_out_groups))
        if not self.met and not any(finding.kind == "missed" for finding in found):
            found.append(warnings.missed(self.gap, self.tolerance))
        if not guaranteed and self.sizes.bounded.comparisons:
            found += warnings.too_few_rows(self.sizes.measured, self.counts, self.tolerance, small)
        return found
