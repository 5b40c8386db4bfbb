"""The steps from a table of listings to a design."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from fairkit._core.checks import check_number, listing, show
from fairkit._core.exceptions import FairnessWarning, TableWarning
from fairkit._core.parallel import RandomState, draw_seeds, make_rng, progress
from fairkit._io.labels import normalize_label
from fairkit.studies.bidding._treatments import MODELS
from fairkit.studies.bidding.design import _sample
from fairkit.studies.bidding.design._design import StudyDesign
from fairkit.studies.bidding.design._diagnostics import diagnose
from fairkit.studies.bidding.design._file import TASK_COLUMNS
from fairkit.studies.bidding.design._models import Adviser, Encoding, in_cents
from fairkit.studies.bidding.design._tasks import check_cells, choose_tasks


def design_study(
    listings: Any,
    *,
    features: Sequence[str] | None = None,
    covariates: Sequence[str] | None = None,
    tolerances: tuple[float, float] = (0.005, 1.0),
    budgets: tuple[float, float] = (200, 250),
    max_price: float | None = None,
    reward_share: float = 0.5,
    bonus_ratio: float = 200,
    city: str | None = None,
    simulated: bool | None = None,
    verbose: bool = False,
    random_state: RandomState = None,
) -> StudyDesign:
    """Design the bidding experiment of Wang, Liang and Yin (2023) on a table of listings.

    Matches Black and White hosts' listings, splits them in half, trains a low-bias and a
    high-bias linear model on one half, explains both with SHAP, and picks the tasks from the other.
    Read more in the :doc:`guide </guides/bidding-design>`.

    Parameters
    ----------
    listings : DataFrame or Bunch
        From :func:`~fairkit.datasets.make_listings` or
        :func:`~fairkit.studies.bidding.read_listings`, or any table with ``price`` and the
        `features`. Listings whose host is neither Black nor White, or that lack a value, are left
        out and counted. At most 500,000 rows.
    features : list of str, optional
        The columns that participants see and the models use, at most 100. The default is the 21
        of ``make_listings``, less any that is wholly blank. ``host_race``, ``host_is_superhost``
        and ``beds`` must be among them.
    covariates : list of str, optional
        The columns to match on; numbers are cut into two bins of equal width. The default is the
        paper's, as far as they are in `features`: guests, bedrooms, room type, superhost status,
        number of reviews, overall rating and neighbourhood. One of these that gives the race away,
        as the neighbourhood does when it stands in for race, is left out with a warning.
    tolerances : (float, float), default=(0.005, 1.0)
        The parity tolerance of the low-bias and of the high-bias model.
    budgets : (float, float), default=(200, 250)
        The client's budget for a listing with one bed, and with more.
    max_price : float, optional
        Listings above it are left out, since a few of them can decide a least-squares fit. The
        default is four times the larger budget.
    reward_share : float, default=0.5
        The share of the client's saving that a successful bid earns.
    bonus_ratio : float, default=200
        Dollars of reward for each dollar of bonus.
    city : str, optional
        Where participants are told that the listings are.
    simulated : bool, optional
        Whether the listings are simulated. By default, whether they come from ``make_listings``.
    verbose : bool, default=False
        Show progress.
    random_state : int, RandomState or Generator, optional
        One seed gives one design.

    Returns
    -------
    StudyDesign

    Raises
    ------
    ValueError
        If a cell of race × beds × superhost, or the counterfactual pairs, cannot be filled.

    Warns
    -----
    FairnessWarning
        If the data do not give the contrast that the experiment needs: the high-bias model does
        not mark Black hosts down, the low-bias one uses race or is nearly constant, or a race has
        no advice on one side of the likely unaided bid. ``StudyDesign.notes`` keeps the texts.

    References
    ----------
    Wang, Liang and Yin (2023). The effects of AI biases and explanations on human decision
    fairness: a case study of bidding in rental housing markets. IJCAI.

    Examples
    --------
    >>> from fairkit.datasets import make_listings
    >>> from fairkit.studies.bidding import design_study
    >>> design = design_study(make_listings(random_state=0), random_state=0)
    >>> design.tasks.query("phase == 1")["host_race"].value_counts().to_dict()
    {'Black': 5, 'White': 5}
    """
    frame = _as_frame(listings)
    own_covariates = covariates is not None
    features, covariates = _columns(
        _usual_features(frame) if features is None else features, covariates
    )
    tolerances = _two_numbers("tolerances", tolerances, low=0, high=1)
    if tolerances[0] >= tolerances[1]:
        raise ValueError(f"tolerances must give the low-bias model's first; got {tolerances}.")
    budgets = _two_numbers("budgets", budgets, low=1)
    max_price = 4 * max(budgets) if max_price is None else max_price
    check_number("max_price", max_price, low=0, exclusive=True)
    check_number("reward_share", reward_share, low=0, high=1)
    check_number("bonus_ratio", bonus_ratio, low=0, exclusive=True)
    rng = make_rng(random_state)

    table, sources, counts = _sample.usable_listings(
        frame, [*features, *covariates], max_price=max_price
    )
    if counts["used"] < 0.9 * counts["given"]:
        losses = _sample.describe_losses(counts, frame[table.columns])
        message = f"The design uses {counts['used']:,} of {len(frame):,} listings.{losses}"
        warnings.warn(message, TableWarning, stacklevel=2)
    facts = _facts(table, budgets)
    check_cells(facts, "in the whole table")
    unmatchable = [] if own_covariates else _sample.separating_covariates(table, covariates)
    covariates = [name for name in covariates if name not in unmatchable]
    matching = _sample.match(table, covariates)
    is_test = _sample.split_in_half(matching["matched"], rng)
    train, test = table[~is_test], table[is_test]
    # A host's identical units would look like one task shown twice.
    pool = test.drop_duplicates(features)
    check_cells(facts.loc[pool.index], "in the test half")

    encoding = Encoding(train[features])
    plans = zip(MODELS, tolerances, draw_seeds(rng, 2), strict=True)
    advisers = {
        model: Adviser(encoding, train, tolerance=tolerance, seed=seed)
        for model, tolerance, seed in progress(
            plans, total=2, description="Training model", verbose=verbose
        )
    }
    exact = {model: advisers[model].explain(pool) for model in MODELS}
    candidates = _with_advice(facts.loc[pool.index], pool, train, advisers, exact).assign(
        subclass=matching["subclass"].where(matching["matched"]), source=sources
    )
    tasks = choose_tasks(candidates, pool[features], rng)

    ids = pd.Index([f"L{number:02}" for number in range(1, len(tasks) + 1)], name="listing")
    rows, tasks = tasks.index, tasks[list(TASK_COLUMNS)].astype(TASK_COLUMNS).set_axis(ids)
    models = pd.DataFrame({m: advisers[m].evaluate(train, test) for m in MODELS}).T
    notes = diagnose(tasks, models, median_price=train["price"].median(), unmatchable=unmatchable)
    for note in notes:
        warnings.warn(note, FairnessWarning, stacklevel=2)
    return StudyDesign(
        tasks=tasks,
        features=pool.loc[rows, features].set_axis(ids),
        explanations={
            m: in_cents(exact[m].loc[rows].set_axis(ids), tasks[m] - advisers[m].base_value)
            for m in MODELS
        },
        models=models.rename_axis("model"),
        price_gap=_sample.price_gap(table, matching),
        training_prices=_sample.summarize_prices(train["price"]),
        counts={**counts, "training": len(train), "test": len(test)},
        covariates=tuple(covariates),
        simulated=bool(frame.attrs.get("simulated", False) if simulated is None else simulated),
        city=str(frame.attrs.get("city", "") if city is None else city),
        reward_share=reward_share,
        bonus_ratio=bonus_ratio,
        notes=tuple(notes),
    )


def _as_frame(listings: Any) -> pd.DataFrame:
    if isinstance(listings, Bunch):
        listings = listings.frame
    if hasattr(listings, "to_pandas"):
        listings = listings.to_pandas()
    if not isinstance(listings, pd.DataFrame):
        raise ValueError(
            f"listings must be a DataFrame; got {show(listings)}. Use "
            "fairkit.datasets.make_listings, read_inside_airbnb or read_table."
        )
    return listings


def _usual_features(frame: pd.DataFrame) -> list[str]:
    """The default features, less any that are wholly blank, as Inside Airbnb leaves some."""
    is_blank = frame.loc[:, frame.columns.isin(_sample.FEATURES)].isna().all()
    blank = [name for name in is_blank.index[is_blank] if name not in _sample.REQUIRED]
    if blank and len(frame):
        text = f"No listing has a value in {listing(blank)}, so the design does without it."
        warnings.warn(text, TableWarning, stacklevel=3)
    return [name for name in _sample.FEATURES if name not in blank]


def _columns(
    features: Sequence[str], covariates: Sequence[str] | None
) -> tuple[list[str], list[str]]:
    features = _names("features", features)
    missing = [name for name in _sample.REQUIRED if name not in features]
    if missing:
        raise ValueError(f"features must include {listing(missing)}: the tasks are balanced on it.")
    if covariates is None:
        covariates = [name for name in _sample.COVARIATES if name in features]
    shown = {normalize_label(name): name for name in features}
    covariates = [
        shown.get(normalize_label(name), name) for name in _names("covariates", covariates)
    ]
    if "host_race" in covariates:
        raise ValueError("covariates cannot include 'host_race', in which a pair must differ.")
    return features, covariates


def _names(parameter: str, names: Sequence[str]) -> list[str]:
    names = [names] if isinstance(names, str) else names
    unique = list(dict.fromkeys(map(_sample.usual_spelling, names)))
    if not 0 < len(unique) <= _sample.MAX_FEATURES or not all(isinstance(n, str) for n in unique):
        raise ValueError(
            f"{parameter} must be 1 to {_sample.MAX_FEATURES} column names; got {show(unique)}."
        )
    if "price" in unique:
        raise ValueError(f"{parameter} cannot include 'price', which participants have to guess.")
    return unique


def _two_numbers(name: str, values: Any, **limits: Any) -> tuple[float, float]:
    if np.shape(values) != (2,):
        raise ValueError(f"{name} must be two numbers; got {show(values)}.")
    first, second = (check_number(f"Each of {name}", value, **limits) for value in values)
    return first, second


def _facts(table: pd.DataFrame, budgets: tuple[float, float]) -> pd.DataFrame:
    """The columns of a task that need no model."""
    many_beds = table["beds"] > 1
    return pd.DataFrame(
        {
            "host_race": table["host_race"],
            "many_beds": many_beds,
            "superhost": table["host_is_superhost"],
            "budget": np.where(many_beds, budgets[1], budgets[0]),
            "asking_price": table["price"],
        }
    )


def _with_advice(
    facts: pd.DataFrame,
    pool: pd.DataFrame,
    train: pd.DataFrame,
    advisers: dict[str, Adviser],
    explanations: dict[str, pd.DataFrame],
) -> pd.DataFrame:
    predictions = {m: advisers[m].predict(pool) for m in MODELS}
    blind = {m: predictions[m] - explanations[m]["host_race"] for m in MODELS}
    # Unaided, people see the home, but stay near the average price that the tutorial showed.
    likely_bid = (blind["high_bias"] + train["price"].mean()) / 2
    # All in cents: further digits vary between computers, and would break ties between tasks.
    return facts.assign(
        likely_bid=likely_bid.clip(0, facts["budget"]).round(2),
        **{m: predictions[m].round(2) for m in MODELS},
        blind=blind["high_bias"].round(2),
        blind_low=blind["low_bias"].round(2),
    )
