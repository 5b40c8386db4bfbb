"""An audit's findings in words. They are read from its tables alone, so the two agree."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from fairkit._core.text import format_relation
from fairkit.auditing._groups import IN_DOUBT, MET, NOT_MET

_MOST_OF_A_KIND = 3
# Each rate's name, and what it means.
_RATES = {
    "favorable_rate": ("share who get the favourable decision", ""),
    "scoring_rate": ("scoring rate", "the share who score above the median of all rows"),
    "false_positive_rate": (
        "false positive rate",
        "the share given a positive decision, among those whose outcome was negative",
    ),
    "false_negative_rate": (
        "false negative rate",
        "the share given a negative decision, among those whose outcome was positive",
    ),
    "true_positive_rate": (
        "true positive rate",
        "the share given a positive decision, among those whose outcome was positive",
    ),
    "precision": ("precision", "the share of positive decisions whose outcome was positive"),
}


def findings(result: Any) -> list[str]:
    """The answer first, then what qualifies it, in order of weight."""
    writer = _Writer(result)
    first, *gaps = writer.gaps()
    reversals, adjusted, unclear = writer.like_for_like()
    turned, varying, steady = writer.segments()
    breaches, rules = writer.four_fifths()
    lines = [first, *reversals, *turned, *breaches, *varying, *gaps, *adjusted]
    if not result.comparisons["is_clear"].any() and len(lines) > 1:
        # A gap that shows only like for like, or only at some times, is still the finding.
        lines[:2] = lines[1], f"Over all rows, n{first[1:]}"
    return [*lines, *rules, *unclear, *steady, *writer.unjudged(), *writer.cost()]


def describe_check(result: Any) -> str:
    """How the check of `max_gap` went."""
    check = result.check
    outcome, side = ("Passed", "within") if check["passed"] else ("Failed", "above")
    where = "" if result.settings.by is None else " over all rows"
    if check["period"] is not None:
        where = f" in {check['period']}"
    text = (
        f"{outcome}: the {check['constraint']} gap{where} is {check['gap']:.4f}, {side} the limit "
        f"of {check['max_gap']:g}. It is between {check['highest_group']} and "
        f"{check['lowest_group']}"
    )
    is_chance = not check["passed"] and check["p_adjusted"] >= result.settings.level
    text += ", and could be chance." if is_chance else "."
    if check["small_groups"]:
        text += f" Left out, with too few rows to show a gap: {_names(check['small_groups'])}."
    return text


class _Writer:
    def __init__(self, result: Any) -> None:
        self.result, self.settings = result, result.settings
        self.interval = f"{100 * self.settings.confidence:g}% interval"
        self._explained: set[str] = set()
        groups = result.groups
        self.judged = groups[~groups["is_small"] & ~groups["is_unknown"]]
        self.references = groups[groups["is_reference"]].set_index("attribute")

    def gaps(self) -> list[str]:
        table = self.result.comparisons
        if table.empty:
            return [
                "No gap can be judged: no attribute has two groups of at least "
                f"{self.settings.min_group_size} rows. The tables list the groups all the same."
            ]
        clear = table[table["is_clear"]].drop_duplicates(["attribute", "rate"])
        if clear.empty:
            row = next(table.sort_values("z", ascending=False, kind="stable").itertuples())
            text = (
                "No gap between groups is larger than chance could explain, which is no proof "
                f"that there is none. The nearest to one is by {row.attribute}. {self._gap(row)}"
            )
            if not row.gap:
                return [text]
            count = self.result.n_comparisons
            among = f" among {count:,} comparisons" if count > 1 else ""
            return [f"{text.removesuffix('.')}, which could be chance{among}."]
        found: list[str] = []
        for pair, rows in clear.groupby(["attribute", "group", "other_group"], sort=False):
            sentences = [self._gap(row) for row in rows.itertuples()]
            if found:
                found.append(" ".join([f"By {pair[0]}:", "t" + sentences[0][1:], *sentences[1:2]]))
            else:
                lead = f"The clearest gap is by {pair[0]}, between {pair[1]} and {pair[2]}."
                found += [" ".join([lead, *sentences[:2]]), *sentences[2:]]
        return found

    def four_fifths(self) -> tuple[list[str], list[str]]:
        """The attributes that breach the 80% rule, and the others."""
        breaches: list[str] = []
        others: list[str] = []
        if (table := self.result.four_fifths) is None:
            return breaches, others
        for attribute, groups in self.judged.groupby("attribute", sort=False):
            rows = table[table["attribute"] == attribute]
            if len(rows):
                is_breach = rows["verdict"].iloc[0] == NOT_MET
                (breaches if is_breach else others).append(self._verdict(rows, groups))
            elif len(groups) > 1:
                others.append(
                    f"The 80% rule cannot be checked for {attribute}: nobody in its larger groups "
                    "gets the favourable decision."
                )
        return breaches, others

    def _verdict(self, rows: pd.DataFrame, groups: pd.DataFrame) -> str:
        row = rows.iloc[0]
        end = f"to {row['ratio_high']:.1%}" if row["ratio_high"] < float("inf") else "or more"
        text = (
            f"The 80% rule is {row['verdict']} for {row['attribute']}: group {row['group']} gets "
            f"the favourable decision at {row['ratio']:.1%} of the rate of group "
            f"{row['other_group']} ({self.interval} {row['ratio_low']:.1%} {end})."
        )
        if row["verdict"] == NOT_MET:
            text += f" At that group's rate, {row['shortfall']:,.0f} more would have got it."
            if len(rows) > 1:
                pairs = rows["group"].iloc[1:] + " against " + rows["other_group"].iloc[1:]
                text += f" Nor is it met for {_names(pairs, _MOST_OF_A_KIND)}."
        elif row["verdict"] == IN_DOUBT:
            text += " The interval includes 80%, so these rows do not settle it."
            if len(met := groups[groups["four_fifths"] == MET]):
                reference = self.references.loc[row["attribute"], "group"]
                text += f" Against {reference}, it is met for {_names(met['group'])}."
        return text

    def like_for_like(self) -> tuple[list[str], list[str], list[str]]:
        """The groups that the controls turn round, the other clear ones, and those not clear."""
        if "adjusted_is_clear" not in self.judged:
            return [], [], []
        p = "adjusted_mean_gap_p" if self.settings.is_amount else "adjusted_odds_ratio_p"
        large = self.references.index[~self.references["is_small"]]
        rows = self.judged[self.judged["attribute"].isin(large)].dropna(subset=p)
        if rows.empty:
            return [], [], ["No like-for-like comparison could be made; the warnings say why."]
        is_combined = ~rows["attribute"].isin(self.settings.sensitive)
        rows = rows.assign(is_combined=is_combined).sort_values(["is_combined", p])
        is_clear, was_clear = rows["adjusted_is_clear"], rows["p_adjusted"] < self.settings.level
        kinds = (
            is_clear & rows["is_reversed"],
            is_clear & ~rows["is_reversed"],
            was_clear & ~is_clear,
        )
        reversals, clear, explained = (
            [self._adjusted(row) for row in rows[kind].head(_MOST_OF_A_KIND).itertuples()]
            for kind in kinds
        )
        if not (reversals or clear or explained):
            explained = ["Like for like, no group differs by more than chance could explain."]
        return reversals, clear, explained

    def _adjusted(self, row: Any) -> str:
        reference = self.references.loc[row.attribute, "group"]
        if self.settings.is_amount:
            adjusted = (
                row.adjusted_mean_gap,
                row.adjusted_mean_gap_low,
                row.adjusted_mean_gap_high,
            )
            figures = (
                f"the {self._name('mean')} for {row.group} minus that for {reference} is "
                f"{self._signed(*adjusted)} with the controls held constant, and "
                f"{self._signed(row.mean_gap)} without."
            )
        else:
            figures = (
                f"the odds of a positive decision for {row.group} are "
                f"{row.adjusted_odds_ratio:.2f} times those for {reference} ({self.interval} "
                f"{row.adjusted_odds_ratio_low:.2f} to {row.adjusted_odds_ratio_high:.2f}) with "
                f"the controls held constant, and {row.odds_ratio:.2f} times without."
            )
        text = f"Like for like, by {row.attribute}: {figures}"
        if not row.adjusted_is_clear:
            return f"{text} Allowing for all comparisons, the adjusted difference could be chance."
        if row.is_reversed:
            return f"{text} The two point in opposite directions (Simpson's paradox)."
        return text

    def segments(self) -> tuple[list[str], list[str], list[str]]:
        """The gaps that turn round within segments, those that vary, and else that none does."""
        if self.result.variation is None:
            return [], [], []
        by, table = self.settings.period or self.settings.by, self.result.variation
        table = table[~table["is_small"]]
        turned = [
            f"By {row.attribute}, the {self._name(row.rate)} for {row.group} minus that for "
            f"{row.reference} is {self._signed(row.gap)} over all rows, but "
            f"{self._signed(row.within_gap, row.within_gap_low, row.within_gap_high)} within the "
            f"same {by}. The two point in opposite directions (Simpson's paradox)."
            for row in table[table["is_reversed"]].head(_MOST_OF_A_KIND).itertuples()
        ]
        if table["p_adjusted"].isna().all():
            return turned, [], [f"There are too few rows to tell whether the gaps differ by {by}."]
        rows = table[table["varies"]]
        rows = rows.assign(is_combined=~rows["attribute"].isin(self.settings.sensitive))
        rows = rows.sort_values(
            ["is_combined", "is_leading", "p_adjusted"], ascending=[True, False, True]
        )
        rows = rows.drop_duplicates(["attribute", "group", "rate"])
        # A combination mostly repeats what its parts show.
        rows = rows[rows["is_combined"].cumsum() <= 1]
        varying = [self._variation(row, by) for row in rows.head(_MOST_OF_A_KIND).itertuples()]
        steady = [] if varying else [f"The gaps differ by {by} no more than chance could explain."]
        return turned, varying, steady

    def _variation(self, row: Any, by: Any) -> str:
        text = (
            f"The gap between {row.group} and {row.reference} in the {self._name(row.rate)} "
            f"differs by {by} more than chance could explain (adjusted p "
            f"{format_relation(row.p_adjusted)})."
        )
        if row.has_changed:
            return (
                f"{text} The first minus the second is {self._signed(row.gap_before)} on average "
                f"before {row.change_at}, and {self._signed(row.gap_after)} from then on."
            )
        gaps = self.result.segments
        for key in ("attribute", "group", "reference", "rate"):
            gaps = gaps[gaps[key] == getattr(row, key)]
        if len(gaps := gaps[~gaps["is_small"]].sort_values("gap")) < 2:
            return text
        low, high = gaps.iloc[0], gaps.iloc[-1]
        return (
            f"{text} The first minus the second runs from {self._signed(low['gap'])} "
            f"({low['segment']}) to {self._signed(high['gap'])} ({high['segment']})."
        )

    def unjudged(self) -> Iterator[str]:
        """What the findings leave out."""
        groups, size = self.result.groups, self.settings.min_group_size
        if compared := set(self.result.comparisons["rate"]):
            for rate, name, outcomes in (
                ("false_negative_rate", "true positive rate", "positive"),
                ("false_positive_rate", "false positive rate", "negative"),
            ):
                if rate in groups and rate not in compared:
                    cause = f"no two groups have {size} {outcomes} outcomes"
                    yield f"The {name} is not judged: {cause}."
            for attribute, small in groups[groups["is_small"]].groupby("attribute", sort=False):
                names = _names(small["group"])
                if self.settings.group_probabilities:
                    yield f"Too uncertain to judge, as if from under {size} rows: {names}."
                else:
                    yield f"Too small to judge by {attribute}, with under {size} rows: {names}."
        singles = self.settings.sensitive or groups["attribute"]
        for row in groups[groups["is_unknown"] & groups["attribute"].isin(singles)].itertuples():
            name = row.attribute
            yield f"The {name} is unknown in {row.n:,} rows, which are in no comparison by {name}."

    def cost(self) -> Iterator[str]:
        if "cost" in (overall := self.result.overall):
            cost, low, high = overall[["cost", "cost_low", "cost_high"]].map(
                self.result.format_cost
            )
            yield f"Errors cost {cost} per row ({low} to {high})."

    def _name(self, rate: str) -> str:
        """A measure's name, with its meaning the first time."""
        if rate == "mean":
            return f"mean {self.settings.decision}"
        name, meaning = _RATES[rate]
        if rate == "favorable_rate" and self.settings.favorable_label is None:
            meaning = self.result.positive_rule  # nobody said that this is what people want
        is_new = meaning and rate not in self._explained
        self._explained.add(rate)
        return f"{name} ({meaning})" if is_new else name

    def _gap(self, row: Any) -> str:
        sign = -1 if row.gap < 0 else 1
        low, high = map(self.result.format_gap, sorted([sign * row.gap_low, sign * row.gap_high]))
        write = self.result.format_gap if self.settings.is_amount else "{:.1%}".format
        return (
            f"The {self._name(row.rate)} is {write(row.group_rate)} for {row.group} and "
            f"{write(row.other_rate)} for {row.other_group}, a gap of "
            f"{self.result.format_gap(abs(row.gap))}{self._unit} ({self.interval} {low} to {high})."
        )

    def _signed(self, gap: float, *ends: float) -> str:
        text, *written = (self.result.format_gap(value, signed=True) for value in (gap, *ends))
        return f"{text}{self._unit}" + (
            f" ({self.interval} {' to '.join(written)})" if ends else ""
        )

    @property
    def _unit(self) -> str:
        return "" if self.settings.is_amount else " points"


def _names(names: Iterable[Any], most: int = 6) -> str:
    names = list(names)
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
