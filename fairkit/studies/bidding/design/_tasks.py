"""Choosing the tasks from the test listings.

The candidates' table has the columns of ``StudyDesign.tasks`` that describe a listing, with
``subclass`` (missing where unmatched) and ``blind`` (the price that its other features suggest).
"""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fairkit._core.typing import Array
from fairkit.stats import closest_pairs
from fairkit.studies.bidding._treatments import MODELS, RACES
from fairkit.studies.bidding.design._schema import CELL

POOL_PER_CELL = 5
POOL_PAIRS = 5
# Influence divides by the distance from the advice to the unaided bid, so a short one is noisy.
_CLEAR_MARGIN = 0.05
_MOST_COMPARED = 10_000
# The kinds of home, as (many beds, superhost).
_KINDS = list(itertools.product((False, True), (False, True)))


def choose_tasks(
    candidates: pd.DataFrame, features: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """The rows of `candidates` that become tasks, with ``phase``, ``counterfactual`` and ``pair``.

    `features` holds what participants see of each candidate.
    """
    candidates = candidates.iloc[rng.permutation(len(candidates))]
    advice = candidates[list(MODELS)]
    # Whoever follows advice near zero is excluded for a low bid.
    lowest = candidates["asking_price"].median() / 2
    candidates = candidates.assign(
        followable=((advice >= lowest) & advice.le(candidates["budget"], axis=0)).all(axis=1),
        clear=(np.abs(_advice_gaps(candidates)) >= _CLEAR_MARGIN / 2).all(axis=1),
    )
    check_cells(candidates, "in the test half")
    within_budget = _within_budget(candidates)

    pairs = _choose_pairs(within_budget, features)
    left = within_budget.drop(index=[row for pair in pairs for row in pair])
    first = _choose_phase_1(left[left["followable"]], rng)
    left = left.drop(index=first)
    cells = [_by_race(left, kind) for kind in _KINDS]
    pool = [row for black, white in cells for row in _comparable(black, white, POOL_PER_CELL)]

    parts = [(first, 1, 0), (pairs[0], 1, 1), (pool, 2, 0)]
    parts += [(pair, 2, number) for number, pair in enumerate(pairs[1:], start=2)]
    return pd.concat(
        candidates.loc[list(rows)].assign(phase=phase, counterfactual=pair > 0, pair=pair)
        for rows, phase, pair in parts
    )


def check_cells(listings: pd.DataFrame, where: str) -> None:
    """Name the first cell that cannot be filled. ``followable`` counts once it is known."""
    for kind in _KINDS:
        for race, everything in zip(RACES, _by_race(listings, kind), strict=True):
            usable = _within_budget(everything)
            if len(usable) <= POOL_PER_CELL:
                problem = (
                    f"it needs {POOL_PER_CELL + 1} different test listings priced within the "
                    f"budget, and has {len(usable)} {where} ({len(everything)} at any price)"
                )
            elif "followable" in usable and not usable["followable"].any():
                problem = "in all its listings, a prediction is over budget or far too low"
            else:
                continue
            beds = "more than one bed" if kind[0] else "one bed"
            status = "superhost" if kind[1] else "not a superhost"
            fix = (
                "Add such listings, or change the budgets."
                if len(everything) > POOL_PER_CELL
                else "Add such listings: a design takes about 800 in all, with some of every kind. "
                "Listings that show the same features count as one."
            )
            raise ValueError(
                f"Cannot fill the cell ({race} host, {beds}, {status}): {problem}. {fix}"
            )


def _within_budget(listings: pd.DataFrame) -> pd.DataFrame:
    return listings[listings["asking_price"] <= listings["budget"]]


def _advice_gaps(listings: pd.DataFrame) -> Array:
    """How far each model's advice is above the likely bid, as a share of the budget."""
    ahead = listings[list(MODELS)].sub(listings["likely_bid"], axis=0)
    return ahead.div(listings["budget"], axis=0).to_numpy()


def _headroom(listings: pd.DataFrame) -> Array:
    """The share of the budget that is left above the higher advice."""
    return (1 - listings[list(MODELS)].max(axis=1) / listings["budget"]).to_numpy()


def _by_race(listings: pd.DataFrame, kind: tuple[bool, bool]) -> list[pd.DataFrame]:
    own = listings[(listings["many_beds"] == kind[0]) & (listings["superhost"] == kind[1])]
    return [own[own["host_race"] == race] for race in RACES]


def _close_pairs(listings: pd.DataFrame, features: pd.DataFrame) -> list[tuple[int, int]]:
    """Disjoint (Black, White) pairs with one stratum and one budget, the most alike first."""
    matched = listings.dropna(subset="subclass").head(_MOST_COMPARED)
    if matched["host_race"].nunique() < 2:
        return []
    covariates = features.loc[matched.index].select_dtypes(["number", "bool"]).astype(float)
    # Numbered columns cannot clash with a user's feature.
    covariates = pd.concat([covariates, matched["blind"]], axis=1, ignore_index=True)
    strata = matched.groupby(["subclass", "many_beds"]).ngroup()
    pairs = closest_pairs(
        covariates.assign(black=matched["host_race"] == "Black"),
        pd.DataFrame({"subclass": strata, "weight": 1.0}),
        treatment="black",
        covariates=list(covariates),
    )
    # What the homes are worth counts for more than any one feature.
    worth = matched["blind"] / (matched["blind"].std() or 1)
    apart = np.abs(worth[pairs["treated"]].to_numpy() - worth[pairs["control"]].to_numpy())
    pairs = pairs.iloc[np.argsort(pairs["distance"] / covariates.shape[1] + apart, kind="stable")]
    return list(zip(pairs["treated"], pairs["control"], strict=True))


def _choose_pairs(listings: pd.DataFrame, features: pd.DataFrame) -> list[tuple[int, int]]:
    """The pair of phase 1, then those of phase 2. They leave every cell enough listings."""
    cell = dict(zip(listings.index, listings[CELL].itertuples(index=False, name=None), strict=True))
    spare = Counter(cell.values())
    # Each cell keeps a listing that phase 1 can use.
    followable = listings[listings["followable"]]
    spare_followable = Counter(cell[row] for row in followable.index)
    chosen: list[tuple[int, int]] = []

    def take(pairs: list[tuple[int, int]], n: int) -> None:
        for pair in pairs:
            advised = [row for row in pair if row in followable.index]
            if (
                len(chosen) < n
                and not any(set(pair) & set(other) for other in chosen)
                and all(spare[cell[row]] > POOL_PER_CELL + 1 for row in pair)
                and all(spare_followable[cell[row]] > 1 for row in advised)
            ):
                chosen.append(pair)
                spare.subtract(cell[row] for row in pair)
                spare_followable.subtract(cell[row] for row in advised)

    closest = _close_pairs(followable, features)
    take([pair for pair in closest[:10] if followable["clear"][list(pair)].all()] + closest, 1)
    if chosen:
        take(_close_pairs(listings, features), POOL_PAIRS + 1)
    if len(chosen) <= POOL_PAIRS:
        raise ValueError(
            f"Cannot fill the counterfactual pairs: the design needs {POOL_PAIRS + 1} pairs of a "
            "Black and a White host's test listings from one stratum, priced within the same "
            f"budget, and has {len(chosen)}. Add listings, or match on fewer covariates."
        )
    return chosen


def _choose_phase_1(listings: pd.DataFrame, rng: np.random.Generator) -> list[int]:
    """A listing per cell: each model advises above the likely bid for two kinds of home only."""
    cells = [_by_race(listings, kind) for kind in _KINDS]
    gaps = [[_advice_gaps(own) for own in cell] for cell in cells]
    # Advice at the budget leaves no room to bid above it, and the cap would pass for resistance.
    headroom = [[_headroom(own).clip(max=_CLEAR_MARGIN) for own in cell] for cell in cells]
    signs = rng.permutation(sorted(set(itertools.permutations([1, -1] * 2))))
    # A pattern has a side for each kind and model. Those on which the models agree come first,
    # but a much flattened low-bias model is above the likely bid where the other is below.
    patterns = [np.column_stack(pair) for pair in itertools.product(signs, repeat=2)]
    patterns.sort(key=lambda pattern: (pattern[:, 0] != pattern[:, 1]).sum())

    def margins(pattern: Array) -> list[list[Array]]:
        return [
            [
                np.minimum((sides * gaps[k][r]).min(axis=1), headroom[k][r])
                for r in range(len(RACES))
            ]
            for k, sides in enumerate(pattern)
        ]

    def merit(pattern: Array) -> float:
        return sum(min(black.max(), white.max()) for black, white in margins(pattern))

    chosen = []
    for cell, by_race in zip(cells, margins(max(patterns, key=merit)), strict=True):
        black, white = (own[m == m.max()] for own, m in zip(cell, by_race, strict=True))
        chosen += _comparable(black, white, 1)
    return chosen


def _comparable(black: pd.DataFrame, white: pd.DataFrame, n: int) -> list[int]:
    """`n` listings of each race, of about equal value, so that the homes make no disparity."""
    # A few at random are compared: the closest of thousands would all be the commonest home.
    black, white = black.head(30), white.head(30)
    costs = cdist(black[["blind", "blind_low"]], white[["blind", "blind_low"]], "cityblock")
    i, j = linear_sum_assignment(costs)
    best = np.argsort(costs[i, j], kind="stable")[:n]
    return [*black.index[i[best]], *white.index[j[best]]]
