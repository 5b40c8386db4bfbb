"""Manipulation checks of a design: whether its two models differ as the experiment needs."""

import pandas as pd

from fairkit.studies.bidding._treatments import MODELS, RACES

# A mark-down that participants can notice, as a share of the median price.
_CLEAR_MARKDOWN = 0.05
# "Barely moves": at most this share of the high-bias model's mark-down.
_SMALL_SHARE = 1 / 3
# "Nearly constant": predictions spread less than this share of the high-bias model's.
_FLAT_SHARE = 0.25


def diagnose(
    tasks: pd.DataFrame, models: pd.DataFrame, *, median_price: float, unmatchable: list[str]
) -> list[str]:
    """A sentence for each way in which the design falls short of the experiment's needs."""
    return [
        *_matching_notes(unmatchable),
        *_race_notes(models, median_price),
        *_use_notes(models),
        *_side_notes(tasks),
    ]


def _matching_notes(unmatchable: list[str]) -> list[str]:
    return [
        f"No value of {name!r} has hosts of both races, so the listings are not matched on it. The "
        "listings of a pair differ in it, and no model can tell its effect from that of race."
        for name in unmatchable
    ]


def _race_notes(models: pd.DataFrame, median_price: float) -> list[str]:
    # In a linear model, race has the same SHAP value in every listing of one race.
    low, high = models.loc[list(MODELS), "race_weight"]
    clear, notes = _CLEAR_MARKDOWN * median_price, []
    if high > -clear:
        notes.append(
            f"The high-bias model does not clearly mark a Black host down: race changes its "
            f"prediction by {high:+.2f} dollars, where {-clear:.2f} or lower is needed. These "
            "listings show too little direct price gap for the bias treatments to differ as meant."
        )
    if abs(low) > _SMALL_SHARE * max(-high, clear):
        cause = (
            "To reach parity it offsets features that go with race, such as the neighbourhood."
            if low > 0
            else "Lower its tolerance, or use more listings."
        )
        notes.append(
            f"The low-bias model's explanation visibly uses race: a Black host changes its "
            f"prediction by {low:+.2f} dollars (high-bias: {high:+.2f}). {cause}"
        )
    return notes


def _use_notes(models: pd.DataFrame) -> list[str]:
    low, high = models.loc[list(MODELS), "prediction_sd"]
    if low >= _FLAT_SHARE * high:
        return []
    return [
        f"The low-bias model is nearly constant, and so of no use as advice: its predictions have "
        f"a standard deviation of {low:.2f} dollars (high-bias: {high:.2f}). Raise its tolerance, "
        "or use more listings."
    ]


def _side_notes(tasks: pd.DataFrame) -> list[str]:
    first = tasks[tasks["phase"] == 1]
    return [
        f"In phase 1 the {model.replace('_', '-')} model's advice is never {side} the likely "
        f"unaided bid for a {race} host, so influence disparity {side} the control mean may be "
        "undefined. Use more listings, or other budgets."
        for model in MODELS
        for race in RACES
        for side, sign in (("above", 1), ("below", -1))
        if not (sign * (first[model] - first["likely_bid"]) > 0)[first["host_race"] == race].any()
    ]
