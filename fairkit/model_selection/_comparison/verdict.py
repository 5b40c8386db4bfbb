"""A comparison's finding in plain sentences: the answer, and then the details."""

from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.constraints import GAP_MEANINGS
from fairkit._core.groups import group_label
from fairkit._core.text import decimals

# With fewer splits, intervals are much wider than the table makes them.
_ENOUGH_SPLITS = 10
_NEARLY_NOBODY = 0.02
_WORTH_SAYING = 0.001
# Where chance alone shows a wider gap, as in under 20 test rows, an unfair model would pass too.
_BLIND_GAP = 0.2
_ALL_BUT_ONE = 1 - 1e-6
_RULES = ("reject_option", "group_threshold", "group_free")


def answer(result: Any) -> str:
    """Which model to use, its gap and its price, and any candidate that a reader may prefer."""
    name = result.fair_method
    if name is None:
        figure = f"{result.summary['gap'].iloc[0]:.3f} for {_baseline_words(result)}"
        return f"No fair model was tried. The {_gap_words(result)} is {figure}."
    sentences = [_recommendation(result), _narrowing(result), f"It {_costs(result, name)}."]
    return " ".join(filter(None, [*sentences, _alternative(result)]))


def _recommendation(result: Any) -> str:
    name, summary = result.fair_method, result.summary
    model, tolerance = _words(result, name), f"the tolerance of {result.tolerance:g}"
    gap, chance = summary.at[name, "gap"], getattr(result, "chance_gap", None)
    none = f"No fair model can be recommended: the best of them, {model},"
    if n_empty := _splits_that_favour_nobody(result, name):
        splits = f"{n_empty} of {len(result.splits.loc[name])} splits"
        return f"{none} gave nobody the favourable decision in {splits}, which counts as no gap."
    if "r2" in summary and summary.at[name, "r2"] <= 0:
        return f"{none} predicts no better than the mean."
    if not result.meets_tolerance:
        return f"Use {model}: it came closest, but did not meet {tolerance}."
    if _is_one_sided(summary, name):
        return f"Use {model}: it meets {tolerance}, but gives nearly everyone one decision."
    is_above = bool(round(gap, 3) > result.tolerance)
    if chance is None:
        return (
            f"Use {model}: {_why_chosen(result)} {tolerance}{' in training' if is_above else ''}."
        )
    opening = f"Use {model}: it has the least error among the fairest models"
    if not is_above:
        return f"{opening}, and meets {tolerance}."
    if min(chance, gap) > max(_BLIND_GAP, result.tolerance):
        return (
            f"{opening}, but cannot be checked against {tolerance}: in groups this small, chance "
            f"alone shows a gap of {chance:.3f}."
        )
    return (
        f"{opening}. Its gap is above {tolerance}, but by less than the {chance:.3f} that chance "
        "alone shows on test rows this few."
    )


def _narrowing(result: Any) -> str:
    name, gaps, baseline = result.fair_method, result.summary["gap"], _baseline_words(result)
    gap, before, after = _gap_words(result), gaps.iloc[0], gaps[name]
    if _shown_fairer(result)[name]:
        return f"On test rows it narrows the {gap} from {before:.3f} to {after:.3f}."
    figures = f"On test rows its {gap} is {after:.3f}, and that of {baseline} is {before:.3f}"
    if before <= result.tolerance:
        return f"{figures}, which is already within the tolerance."
    if after >= before:
        return f"{figures}, so it was not shown to be fairer."
    more = "rows" if len(result.splits.loc[name]) >= _ENOUGH_SPLITS else "splits or rows"
    return f"{figures}; the difference could be chance, and more {more} would tell."


def _shown_fairer(result: Any) -> pd.Series:
    return result.comparison.xs("gap", level="measure")["high"] < 0


def better_candidate(result: Any) -> str | None:
    """The fairest of the alternatives that beat the current model, if the chosen one does not."""
    found = getattr(result, "alternatives", None)
    if found is None or result.fair_method is None or found.at[result.fair_method, "beats_current"]:
        return None
    gaps = found.loc[found["beats_current"], "gap"]
    return None if gaps.empty else gaps.idxmin()


def _alternative(result: Any) -> str:
    if (name := better_candidate(result)) is None:
        return ""
    found, current = result.alternatives.loc[name], result.alternatives.iloc[0]
    words = (
        _words(result, name)
        if name in result.summary.index
        else f"the group-free rule at a tolerance of {found['tolerance']:g}"
    )
    saving = 1 - found["cost"] / current["cost"] if current["cost"] > 0 else np.nan
    cheaper = f"costs {saving:.1%} less" if saving >= _WORTH_SAYING else "costs no more"
    return (
        f"If the tolerance can give way, {words} beats the current model: it has a gap of "
        f"{found['gap']:.3f}, and {cheaper}."
    )


def _gap_words(result: Any) -> str:
    constraint, rates = (
        getattr(result, "constraint", "regression"),
        getattr(result, "decision_rates", None),
    )
    if rates is not None and constraint != "disparate_impact":
        among = "" if constraint == "demographic_parity" else ", among rows of one true label"
        share = f"the share that gets any one decision{among}"
        return f"gap (the largest difference between groups in {share})"
    return f"gap ({GAP_MEANINGS[constraint]})" if constraint in GAP_MEANINGS else "gap"


def _why_chosen(result: Any) -> str:
    if result.confidence:
        return f"it is the one model that guarantees, with {result.confidence:.1%} confidence,"
    if result.capacity:
        return "it is the cheapest rule that keeps to the capacity and meets"
    return "it is the cheapest of the fair models that met"


def _splits_that_favour_nobody(result: Any, name: str) -> int:
    ratios = result.splits.loc[name].get("impact_ratio")
    return 0 if ratios is None else int(ratios.isna().sum())


def _is_one_sided(summary: pd.DataFrame, name: str) -> bool:
    if "selection_rate" not in summary:
        return False
    rarer = 0.5 - (summary["selection_rate"] - 0.5).abs()
    return bool(rarer[name] < min(_NEARLY_NOBODY, rarer["cost_tuned"] / 2))


def _costs(result: Any, name: str) -> str:
    """The rest of a sentence that starts with the model."""
    summary, baseline = result.summary, _baseline_words(result)
    if "cost" not in summary:
        change = result.comparison.loc[(name, "rmse"), ["difference", "low", "high"]]
        # A share of an error that is all but zero says nothing.
        base = summary["rmse"].iloc[0] if summary["r2"].iloc[0] < _ALL_BUT_ONE else 0
        return f"has {_relative(change, base, baseline, ' error (RMSE)')}"
    price = summary.loc[name, ["price", "price_low", "price_high"]]
    if result.decision_rates is not None:  # costs may be gains, so a share of them says little
        doubt = " (which could be chance)" if price.iloc[1] <= 0 <= price.iloc[2] else ""
        amount = f"{abs(price.iloc[0]):,.{cost_decimals(result)}f}"
        side = "less" if price.iloc[0] < 0 else "more"
        return f"costs {amount} {side} per row than {baseline}{doubt}"
    change = result.comparison.loc[(name, "cost"), ["difference", "low", "high"]]
    free = "the cheapest model with no fairness constraint"
    if summary.at["cost_tuned", "cost"] > summary["cost"].filter(["default", "blinded"]).min():
        free = "the cost-tuned model with no fairness constraint"
    text = f"costs {_relative(change, summary['cost'].iloc[0], baseline)}"
    return f"{text}, and {_relative(price, summary.at['cost_tuned', 'cost'], free)}"


def _relative(change: Any, base: float, other: str, what: str = "") -> str:
    mean, low, high = change
    size = f"{abs(mean) / base:.1%}" if base > 0 else f"{abs(mean):.3g}"
    if size in ("0.0%", "0"):
        return f"about as much{what} as {other}"
    doubt = " (which could be chance)" if low <= 0 <= high else ""
    return f"{size} {'more' if mean > 0 else 'less'}{what} than {other}{doubt}"


def _words(result: Any, name: str) -> str:
    label = result.methods.at[name, "label"]
    return label if label == name else f"“{label.removeprefix('Fair: ').lower()}”"


def _baseline_words(result: Any) -> str:
    if result.summary.index[0] == "cost_tuned":
        return "the cheapest model with no fairness constraint"
    return "the default model" if result.group_at_decision else "the current model"


def cost_decimals(result: Any) -> int:
    """The decimals that show a study's costs, or errors, to four figures."""
    return decimals(result.summary[result.loss].abs().max())


def details(result: Any) -> list[str]:
    """What else a reader should know."""
    if result.fair_method is None:
        return []
    sentences = _cost_details(result) if result.loss == "cost" else _error_details(result)
    if result.small_groups:
        sentences.append(
            f"Too small to be held to the tolerance, and left out of every gap: "
            f"{', '.join(map(group_label, result.small_groups))}."
        )
    return sentences


def _cost_details(result: Any) -> list[str]:
    """The price with its interval, how far to trust the gap, and who bears the change."""
    summary, name = result.summary, result.fair_method
    places, baseline = cost_decimals(result), _baseline_words(result)
    first, tuned, fair = summary.iloc[0], summary.loc["cost_tuned"], summary.loc[name]
    n_splits = len(result.splits.loc[name])
    share = (
        f"{fair['price'] / tuned['cost']:+z.1%}; "
        if tuned["cost"] > 0 and result.decision_rates is None
        else ""
    )
    sentences = [
        f"The price of fairness, against the cost-tuned model, is {fair['price']:+z,.{places}f} "
        f"per row ({share}95% interval {fair['price_low']:+z,.{places}f} to "
        f"{fair['price_high']:+z,.{places}f}).",
    ]
    if tuned["cost"] > first["cost"]:
        sentences.append("Tuning did not pay here, which makes the price look lower.")
    elif fair["cost"] < first["cost"] and fair["price"] >= 0:
        sentences.append(f"What is saved against {baseline} comes from tuning, not from fairness.")
    if fair["price_high"] < 0:
        sentences.append(
            "Fairness does not save money in itself: the free thresholds fit the noise of the rows "
            "that chose them, and the constraint held them back. More rows, or folds, give "
            "a truer price."
        )
    sentences.append(
        f"On test rows, the gap of {_words(result, name)} was within {result.tolerance:g} in "
        f"{round(fair['within_tolerance'] * n_splits)} of {n_splits} splits."
    )
    if result.has_small_group:
        sentences.append("The groups are too small to tell gaps of this size from noise.")
    elif fair["within_tolerance"] < 0.8 and not result.confidence and _can_guarantee(result):
        sentences[-1] += (
            " A rule is held to the tolerance on the rows that chose it; for a guarantee on new "
            "ones, ask for a confidence."
        )
    rival = summary["gap"].idxmin()
    if round(summary.at[rival, "gap"], 3) < round(fair["gap"], 3) and (
        summary.at[rival, "cost"] > fair["cost"] > 0
    ):
        sentences.append(
            f"The gap of {_words(result, rival)} is {summary.at[rival, 'gap']:.3f}, but it costs "
            f"{summary.at[rival, 'cost'] / fair['cost'] - 1:.1%} more than the chosen model."
        )
    within = summary.loc[(summary["gap"] <= result.tolerance) & summary["impact_ratio"].notna()]
    is_cheaper = 0 < within["cost"].min() < (1 - _WORTH_SAYING) * fair["cost"]
    if is_cheaper and not result.confidence:
        rival = within["cost"].idxmin()
        sentences.append(
            f"On test rows, the mean gap of {_words(result, rival)} is within the tolerance, at "
            f"{summary.at[rival, 'gap']:.3f}, and it costs "
            f"{1 - summary.at[rival, 'cost'] / fair['cost']:.1%} less than the chosen model."
        )
    if result.constraint == "disparate_impact":
        rule = f"{1 - result.tolerance:.0%} rule"
        sentences.append(f"A tolerance of {result.tolerance:g} is the {rule}.")
    rates = result.favorable_rates
    rates = rates[~rates.index.isin(result.small_groups)]
    before = rates.iloc[:, 0]
    if (before - rates[name]).max() >= 0.0005:
        group = (before - rates[name]).idxmax()
        sentences.append(
            f"Against {baseline}, {group_label(tuple(rates.index.names))} = {group_label(group)} "
            f"loses most: it gets the favourable outcome {rates[name][group]:.1%} of the time, "
            f"down from {before[group]:.1%}."
        )
    return sentences


def _can_guarantee(result: Any) -> bool:
    return result.fair_method in _RULES and "signed_gap" in result.summary


def _error_details(result: Any) -> list[str]:
    """The error and the price with its interval, and whose predictions move."""
    summary, name = result.summary, result.fair_method
    first, fair, places = summary.iloc[0], summary.loc[name], cost_decimals(result)
    price, low, high = (
        f"{fair[f'rmse_price{end}']:+z,.{places}f}" for end in ("", "_low", "_high")
    )
    sentences = [
        f"The price of fairness is {price} in the target's units (95% interval {low} to {high}): "
        f"the RMSE goes from {first['rmse']:,.{places}f} to {fair['rmse']:,.{places}f}."
    ]
    if summary["gap"].get("blinded", float("inf")) <= fair["gap"] < first["gap"]:
        sentences.append("On this table, blinding alone is at least as fair.")
    means = result.breakdown["mean_prediction"]
    shifts = means.xs(name) - means.xs(summary.index[0])
    shifts = shifts[~shifts.index.isin(result.small_groups)]
    if round(shifts.abs().max(), places):
        group = shifts.abs().idxmax()
        sentences.append(
            f"Predictions move most for group {group_label(group)}: by "
            f"{shifts[group]:+,.{places}f} on average."
        )
    return sentences
