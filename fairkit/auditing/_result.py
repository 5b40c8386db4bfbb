"""What an audit returns."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.text import decimals, printable
from fairkit.auditing._findings import describe_check, findings
from fairkit.auditing._groups import IN_DOUBT, MET, NOT_MET
from fairkit.auditing._settings import Settings


@dataclass(repr=False, eq=False)
class AuditResult:
    """The tables and findings of :func:`audit`. Printing it gives the findings.

    A column with an interval has its ends in the columns ``_low`` and ``_high``. Every
    ``p_adjusted`` allows for all the audit's tests. Tables that the input does not allow are None.
    Read more in the :doc:`guide </guides/audit>`.

    Attributes
    ----------
    groups : DataFrame
        A row per ``attribute`` and ``group``: each sensitive column alone, then their
        combinations. ``n``, ``share`` (of all rows), ``selection_rate`` and ``favorable_rate``
        describe the group. ``impact_ratio``, its ``four_fifths`` verdict, ``p``, ``p_adjusted``
        and ``shortfall`` compare it with the one that ``is_reference``. ``nyc_impact_ratio`` is
        to the most favoured of all. ``is_small`` and ``is_unknown`` mark rows that set no finding.

        - A target adds the columns of :func:`~fairkit.metrics.group_report`.
        - A score adds ``scoring_rate``, ``scoring_ratio``, ``nyc_scoring_ratio``, ``mean_score``,
          ``smd`` and, with a target, ``auc``.
        - Controls add ``odds_ratio``, ``adjusted_odds_ratio``, its ``adjusted_coefficient`` and
          ``adjusted_se``, ``adjusted_is_clear`` and ``is_reversed``.
        - Amounts have ``mean`` and ``mean_gap`` in place of the rates and ratios, and
          ``adjusted_mean_gap`` in place of the odds ratios.
        - Probabilities add ``weighted_favorable_rate`` and ``weighted_impact_ratio``, or
          ``weighted_mean`` and ``weighted_mean_gap``.
    comparisons : DataFrame
        The pairs of groups that are furthest apart, the clearest first, with a row per ``rate``.
        ``is_clear`` marks the gaps that are more than chance, and ``is_widest`` each attribute's
        widest gap in a rate.
    four_fifths : DataFrame or None
        The 80% rule between any two groups that are not small. An attribute has a row for each
        group whose ``verdict`` is "not met", or else one for the pair that is nearest to it, which
        is "in doubt" or "met". ``ratio`` is the rate of ``group`` over that of ``other_group``.
    gaps : DataFrame
        Each constraint's widest ``gap``, with the ``attribute`` and the groups that set it.
    n_comparisons, n_pairs : int
        How many gaps the comparisons were picked from, and between how many pairs of groups.
    overall : Series
        The counts and rates of all rows.
    check : dict or None
        With `max_gap`: ``constraint``, ``max_gap``, ``passed``, the ``period`` that was checked,
        the columns of `gaps`, and the ``small_groups`` that were left out.
    median, threshold : float or None
        The median score, and the lowest score that is a positive decision.
    thresholds : DataFrame or None
        Each group's ``selection_rate`` and ``impact_ratio`` at up to 100 values of ``threshold``.
    calibration : DataFrame or None
        Each group's ``mean_score`` and ``base_rate`` in up to ten bands of scores.
    segments : DataFrame or None
        The ``gap`` of ``group`` to ``reference`` for each value of `by`.
    variation : DataFrame or None
        For each of those pairs, whether the gap ``varies`` by more than chance (``chi_sq``,
        ``df``, ``p`` and ``p_adjusted``), and the ``within_gap`` that the values of `by` share.
        Over time, ``has_changed`` says whether it went from ``gap_before`` to ``gap_after`` at
        ``change_at``. ``is_leading`` marks the pairs that the findings name.
    pos_label, favorable_label : object
        The labels as they were read.
    positive_rule : str
        What makes a decision positive, as in "hired is 1".
    setup, warnings : list of str
        How the table was read, and the warnings that were raised.
    settings : object
        The parameters of :func:`audit`, as attributes.
    source : Path or None
        The file or the folder.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.auditing import audit
    >>> log = pd.DataFrame({"sex": ["f", "m"] * 100, "hired": [0, 1, 1, 1] * 50})
    >>> audit(log, sensitive="sex", decision="hired", max_gap=0.1).check["passed"]
    False
    """

    groups: pd.DataFrame
    comparisons: pd.DataFrame
    four_fifths: pd.DataFrame | None
    gaps: pd.DataFrame
    n_comparisons: int
    n_pairs: int
    overall: pd.Series
    pos_label: Any
    favorable_label: Any
    positive_rule: str
    setup: list[str]
    source: Path | None
    settings: Settings
    check: dict[str, Any] | None = None
    median: float | None = None
    threshold: float | None = None
    thresholds: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    segments: pd.DataFrame | None = None
    variation: pd.DataFrame | None = None
    warnings: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join(map(printable, filter(None, [self.check_in_words, *self.findings])))

    @cached_property
    def findings(self) -> list[str]:
        """The findings in plain words, in order of weight."""
        return findings(self)

    @property
    def check_in_words(self) -> str:
        """How the check of `max_gap` went; empty without one."""
        return "" if self.check is None else describe_check(self)

    def to_json(self) -> str:
        """Give the figures and findings as JSON, in which what is undefined is null."""
        names = ("groups", "comparisons", "four_fifths", "segments", "variation")
        tables = {name: getattr(self, name) for name in names}
        result = {
            "table": self.source and self.source.name,
            "rows": self.overall["count"],
            "sensitive": self.settings.sensitive,
            "positive_label": self.pos_label,
            "favorable_label": self.favorable_label,
            "confidence": self.settings.confidence,
            "findings": self.findings,
            "setup": self.setup,
            "overall": self.overall.to_dict(),
            "gaps": self.gaps.to_dict("index"),
            "eighty_percent_rule": self._worst_verdict(),
            "median": self.median,
            "threshold": self.threshold,
            **{name: None if t is None else t.to_dict("records") for name, t in tables.items()},
            "check": self.check,
            "warnings": self.warnings,
        }
        return json.dumps(_plain(result), indent=2, allow_nan=False)

    def format_cost(self, amount: float) -> str:
        """Write an amount with about three digits of the overall cost per row."""
        size = np.log10(self.overall["cost"] or 1)
        return f"{amount:,.{int(np.clip(2 - np.floor(size), 2, 8))}f}"

    def format_gap(self, gap: float, *, signed: bool = False) -> str:
        """Write a gap: between rates in points, and between amounts as precisely as it is known."""
        sign = "+" if signed else ""
        if not self.settings.is_amount:
            return f"{100 * gap:{sign}z.1f}"
        width = float(np.nan_to_num(self.overall["mean_high"] - self.overall["mean_low"]))
        # Two figures of the overall mean's interval, and two more than four of the mean at most.
        digits = min(decimals(100 * width), decimals(abs(self.overall["mean"])) + 2)
        return f"{gap:{sign}z,.{digits}f}"

    def _worst_verdict(self) -> dict[str, Any] | None:
        if (table := self.four_fifths) is None:
            return None
        ranks = table["verdict"].map([NOT_MET, IN_DOUBT, MET].index)
        rows = table.assign(rank=ranks).sort_values(["rank", "ratio_high"])
        worst = rows.iloc[0] if len(rows) else {}
        names = ("verdict", "ratio", "ratio_low", "ratio_high", "attribute", "group", "other_group")
        return {
            **{name: worst.get(name) for name in names},
            "met": {NOT_MET: False, MET: True}.get(worst.get("verdict", IN_DOUBT)),
            "groups_below": rows.loc[rows["verdict"] == NOT_MET, "group"].tolist(),
        }


def _plain(value: Any) -> Any:
    """JSON has no NaN, and none of NumPy's types."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
