"""From the user's table to the sample: usable listings, matched, and split in half."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import TableWarning
from fairkit._core.typing import Array
from fairkit._io.labels import TEXT, as_text, normalize_label, parse_booleans
from fairkit.stats import coarsened_exact_matching
from fairkit.studies.bidding._treatments import RACES

_SCORES = ("rating", "accuracy", "cleanliness", "checkin", "communication", "location", "value")
FEATURES = (
    "host_race",
    "host_is_superhost",
    "host_identity_verified",
    "host_listings_count",
    "neighbourhood",
    "room_type",
    "accommodates",
    "bedrooms",
    "beds",
    "bathrooms",
    "n_amenities",
    "minimum_nights",
    "instant_bookable",
    "number_of_reviews",
    *(f"review_scores_{name}" for name in _SCORES),
)
COVARIATES = (
    "accommodates",
    "bedrooms",
    "room_type",
    "host_is_superhost",
    "number_of_reviews",
    "review_scores_rating",
    "neighbourhood",
)
REQUIRED = ("host_race", "host_is_superhost", "beds")
FLAGS = ("host_is_superhost", "host_identity_verified", "instant_bookable")
WORDS = ("host_race", "neighbourhood", "room_type")
MAX_LISTINGS = 500_000
MAX_FEATURES = 100
MAX_LEVELS = 500


def usual_spelling(name: str) -> str:
    """A built-in column's name, however it was typed. Any other name stays as it is."""
    return next(
        (
            known
            for known in (*FEATURES, "price")
            if normalize_label(known) == normalize_label(name)
        ),
        name,
    )


def usable_listings(
    listings: pd.DataFrame, columns: Sequence[str], *, max_price: float
) -> tuple[pd.DataFrame, pd.Series, dict[str, int]]:
    """The usable rows of `columns` and the price, their original labels, and the rest counted."""
    names = list(dict.fromkeys([*columns, "price"]))
    _check_table(listings, names)
    table = listings[names].reset_index(drop=True)
    table.attrs = {}
    for name in names:
        table[name] = _tidy(listings[name]).array

    reasons = {
        "host neither Black nor White": table["host_race"].isna(),
        "no price": ~(table["price"] > 0),
        "price above max_price": table["price"] > max_price,
        "a feature missing": table.isna().any(axis=1),
    }
    counts, kept = {"given": len(table)}, pd.Series(True, index=table.index)
    for reason, applies in reasons.items():
        counts[reason] = int((kept & applies).sum())
        kept &= ~applies
    counts["used"] = int(kept.sum())
    if not counts["used"]:
        raise ValueError(f"No listing can be used.{describe_losses(counts, table)}")
    sources = pd.Series(listings.index.to_flat_index()[kept.to_numpy()]).map(str)
    table = table[kept].reset_index(drop=True)
    return table.astype({name: _plain_type(table[name]) for name in names}), sources, counts


def describe_losses(counts: dict[str, int], table: pd.DataFrame) -> str:
    """Say why listings were left out, and which columns have the most blanks."""
    lost = [f"{n:,} with {why}" for why, n in counts.items() if n and why not in ("given", "used")]
    blanks = table.drop(columns=["host_race", "price"]).isna().sum().nlargest(3)
    text = f" Left out: {', '.join(lost)}." if lost else ""
    if counts["a feature missing"]:
        text += (
            f" The most blanks are in {listing(blanks.index[blanks > 0])}: fill them in, or leave "
            "those columns out of features and covariates."
        )
    return text


def warn_of_other_races(labels: pd.Series, races: pd.Series) -> None:
    """Name the labels that were read as neither race, since a misspelling would be among them."""
    others = as_text(labels[races.isna()]).str.strip()
    counts = others[others != ""].value_counts()
    if len(counts):
        warnings.warn(
            f"Column {show(labels.name)}: {listing(counts.index)} read as neither Black nor White. "
            f"Listings left out for that: {counts.sum():,}.",
            TableWarning,
            stacklevel=2,
        )


def separating_covariates(table: pd.DataFrame, covariates: Sequence[str]) -> list[str]:
    """The covariates in words of which no value has hosts of both races."""
    return [
        name
        for name in covariates
        if not is_number(table[name]) and table.groupby(name)["host_race"].nunique().max() < 2
    ]


def match(table: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    """Each listing's ``matched``, ``subclass`` and ``weight``, with numbers cut into two bins."""
    numeric = [name for name in covariates if is_number(table[name])]
    exact = [name for name in covariates if name not in numeric]
    data = table[list(covariates)].assign(host_race=table["host_race"] == "Black")
    try:
        return coarsened_exact_matching(
            data, treatment="host_race", bins=dict.fromkeys(numeric, 2), exact=exact
        )
    except ValueError as error:
        culprits = separating_covariates(table, covariates) or covariates
        raise ValueError(
            f"No Black and White hosts' listings agree on {listing(culprits)}, so none can be "
            "matched. Match on fewer covariates."
        ) from error


def price_gap(table: pd.DataFrame, matching: pd.DataFrame) -> pd.DataFrame:
    """Prices by host race, and a Mann-Whitney test, before and after matching."""
    matched = matching["matched"]
    samples = {
        "before": (table.assign(weight=1.0), 1),
        "after": (
            table.assign(weight=matching["weight"])[matched],
            matching["subclass"][matched].nunique(),
        ),
    }
    rows = {}
    for name, (sample, n_strata) in samples.items():
        black, white = (sample[sample["host_race"] == race] for race in RACES)
        test = mannwhitneyu(black["price"], white["price"])
        rows[name] = {
            "n_black": len(black),
            "n_white": len(white),
            "n_strata": n_strata,
            "mean_black": black["price"].mean(),
            "mean_white": white["price"].mean(),
            "median_black": black["price"].median(),
            "median_white": white["price"].median(),
            "gap": black["price"].mean() - white["price"].mean(),
            "weighted_gap": np.average(black["price"], weights=black["weight"])
            - np.average(white["price"], weights=white["weight"]),
            "U": test.statistic,
            "p": test.pvalue,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("matching")


def split_in_half(matched: pd.Series, rng: np.random.Generator) -> Array:
    """Mark half of the matched listings, and half of the others, as test rows."""
    is_test = np.zeros(len(matched), dtype=bool)
    for part in (np.flatnonzero(matched), np.flatnonzero(~matched)):
        is_test[rng.choice(part, len(part) // 2, replace=False)] = True
    return is_test


def summarize_prices(prices: pd.Series) -> dict[str, Any]:
    """The figures and the histogram that the tutorial shows."""
    from matplotlib.ticker import MaxNLocator

    edges = MaxNLocator(16, steps=[1, 2, 2.5, 5, 10]).tick_values(0, prices.quantile(0.97))
    q1, median, q3 = prices.quantile([0.25, 0.5, 0.75]).round(2)
    return {
        "n": len(prices),
        "mean": round(float(prices.mean()), 2),
        "q1": q1,
        "median": median,
        "q3": q3,
        "edges": np.round(edges, 6).tolist(),
        "counts": np.histogram(prices, [*edges, np.inf])[0].tolist(),
    }


def is_number(column: pd.Series) -> bool:
    """Whether a feature is a quantity, and not a word or a yes or no."""
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _check_table(listings: pd.DataFrame, names: list[str]) -> None:
    if len(listings) > MAX_LISTINGS:
        raise ValueError(
            f"listings has {len(listings):,} rows; the most is {MAX_LISTINGS:,}. Take a sample."
        )
    if "host_race" not in listings:
        raise ValueError(
            "listings has no column 'host_race'. Inside Airbnb does not publish it and fairkit "
            "does not infer it: join your own column, with the values Black and White."
        )
    for name in names:
        if name not in listings:
            raise ValueError(
                f"listings has no column {show(name)}. Add it, or say which columns to use with "
                f"features and covariates. {suggest(name, listings.columns)}"
            )
        if list(listings.columns).count(name) > 1:
            raise ValueError(f"listings has several columns named {show(name)}; keep one.")


def _tidy(column: pd.Series) -> pd.Series:
    name = column.name
    if name == "host_race":
        return _races(column)
    if name in FLAGS or pd.api.types.infer_dtype(column) == "boolean":
        return parse_booleans(column)
    if name in (*FEATURES, "price") and name not in WORDS:
        return _numbers(column)
    if is_number(column) and name not in WORDS:
        return _numbers(column)
    words = as_text(column).str.strip().mask(lambda text: text == "")
    if words.nunique() > MAX_LEVELS:
        raise ValueError(
            f"Column {show(name)} has {words.nunique():,} different values; the most for a "
            f"feature in words is {MAX_LEVELS}. If it is an id, leave it out; or group its values."
        )
    return words


def _races(column: pd.Series) -> pd.Series:
    words = as_text(column).mask(column.isna())
    spelling = {normalize_label(race): race for race in RACES}
    races = words.map(
        {word: spelling.get(normalize_label(word)) for word in words.dropna().unique()}
    )
    for race in RACES:
        if not (races == race).any():
            raise ValueError(
                f"Column 'host_race' has no {race} host; its values are "
                f"{listing(words.dropna().unique()) or 'all blank'}. Write them as Black and White."
            )
    warn_of_other_races(words, races)
    return races.astype(TEXT)


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    bad = (column.notna() & ~np.isfinite(numbers)).to_numpy()
    if bad.any():
        raise ValueError(
            f"Row {column.index[bad][0]}, column {show(column.name)}: {show(column[bad].iloc[0])} "
            "is not a finite number. Correct it, or leave it blank. To convert text such as "
            "'$120', read the file with fairkit.datasets.read_inside_airbnb or read_table."
        )
    return numbers


def _plain_type(column: pd.Series) -> str:
    """The type that a column comes back as from the design file."""
    if not is_number(column):
        return "bool" if pd.api.types.is_bool_dtype(column) else "str"
    return "int64" if (column % 1 == 0).all() and column.abs().max() < 2**53 else "float64"
