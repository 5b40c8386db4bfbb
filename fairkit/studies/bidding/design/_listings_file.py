"""A file of listings, with the host's race from one of its columns or from a second file."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.labels import as_text, match_value, normalize_label, parse_booleans, tidy_labels
from fairkit._io.table import TableReader, read_table
from fairkit.datasets import read_inside_airbnb
from fairkit.studies.bidding.design import _sample
from fairkit.studies.bidding.design._sample import FEATURES, FLAGS, WORDS

_IDS = ("host_id", "id")


def read_listings(
    path: str | PathLike[str],
    *,
    features: Sequence[str] | None = None,
    covariates: Sequence[str] | None = None,
    race_column: str = "host_race",
    races: str | PathLike[str] | None = None,
    black: Sequence[str] = (),
    white: Sequence[str] = (),
    **reading: Any,
) -> pd.DataFrame:
    """Read an Inside Airbnb file or your own table of listings, with each host's race.

    Read more in the :doc:`guide </guides/bidding-design>`.

    Parameters
    ----------
    path : path
        The listings.
    features, covariates : list of str, optional
        The columns that the design will show, and match on. The default is the built-in ones.
    race_column : str, default="host_race"
        The column with the race, in the listings or in `races`.
    races : path, optional
        A second table, with the race for each ``host_id`` or ``id``.
    black, white : list of str
        The values that stand for each race, where they are not those words.
    **reading
        Options of :func:`~fairkit.datasets.read_table`, such as `sheet` and `decimal`.

    Examples
    --------
    >>> from fairkit.studies.bidding import read_listings
    >>> read_listings("datasets/listings.csv", features=["beds"]).columns.tolist()
    ['host_race', 'beds', 'price']
    """
    asked = [*(features or FEATURES), *(covariates or ()), "price"]
    spellings = {normalize_label(name): _sample.usual_spelling(name) for name in reversed(asked)}
    wanted = [name for name in reversed(spellings.values()) if name != "host_race"]
    signs = ["neighbourhood_cleansed", "reviews_per_month", "beds", "n_amenities"]
    reader = TableReader(path, optional=[*wanted, race_column, *_IDS, *signs], **reading)
    names = reader.columns
    if races is None and race_column == "host_race" and race_column not in names:
        raise InputError(
            f"{reader.path.name} has no column 'host_race', and fairkit does not infer race. Give "
            "a table of your own labels as ",
            *(Parameter("races"), ", or name their column with ", Parameter("race_column"), "."),
        )
    own_race = [] if races else [race_column]
    is_summary = "reviews_per_month" in names and "beds" not in names
    if is_summary or ("neighbourhood_cleansed" in names and "n_amenities" not in names):
        more = [name for name in [*wanted, *own_race] if name not in FEATURES]
        table = read_inside_airbnb(path, keep=more, **reading)
    else:
        numeric = [n for n in wanted if n in (*FEATURES, "price") and n not in (*FLAGS, *WORDS)]
        text = [*(n for n in wanted if n in (*FLAGS, *WORDS)), *(n for n in _IDS if n in names)]
        named: dict[str, Any] = {"expect": [*wanted, *own_race], "numbers": numeric, "text": text}
        table = read_table(path, only_named=True, **named, **reading)
    if races is not None:
        options = {name: reading[name] for name in reading.keys() - {"sheet", "missing"}}
        source = TableReader(races, expect=[race_column], optional=_IDS, **options)
        labels = _join_races(table, source, race_column, reading.get("keep_case", False))
    elif race_column in table:
        labels = table[race_column]
    else:
        raise ValueError(f"{reader.path.name} has no column {show(race_column)} to take race from.")
    return table.assign(host_race=_name_races(labels, black, white))


def _join_races(table: pd.DataFrame, source: TableReader, name: str, keep_case: bool) -> pd.Series:
    races = source.path
    key = next((column for column in _IDS if column in source.columns and column in table), None)
    if key is None:
        raise ValueError(f"{races.name} and the listings must share a column 'host_id' or 'id'.")
    cells = source.cells([key, name]).apply(as_text)
    ids = cells[key].str.replace(r"[.,]0+$", "", regex=True)
    shortened = ids.str.fullmatch(r"\d[.,]\d+[eE]\+\d+")
    if shortened.any():
        raise ValueError(
            f"{races.name}, row {ids.index[shortened][0]}: a spreadsheet has shortened the {key} "
            f"to {ids[shortened].iloc[0]}. Format the column as text and paste the ids again."
        )
    labels = pd.DataFrame({key: ids, "race": tidy_labels(cells[name], keep_case=keep_case)})
    labels = labels[ids != ""].dropna().drop_duplicates()
    twice = labels[labels.duplicated(key, keep=False)].sort_values(key, kind="stable")
    if len(twice):
        raise ValueError(
            f"{races.name}, rows {twice.index[0]} and {twice.index[1]}: {key} "
            f"{show(twice[key].iloc[0])} is both {listing(twice['race'][:2])}. Keep one."
        )
    own_ids = table[key].str.replace(r"[.,]0+$", "", regex=True)
    joined = own_ids.map(labels.set_index(key)["race"])
    if joined.isna().all():
        raise ValueError(f"No {key} of {races.name} is in the listings. Check both files.")
    return joined.rename(name)


def _name_races(labels: pd.Series, black: Sequence[str], white: Sequence[str]) -> pd.Series:
    """Translate the user's values. Any others become missing."""
    values = list(labels.dropna().unique())
    if pd.api.types.is_bool_dtype(labels):
        # The user types what the file says, such as t and f.
        black, white = (
            [str(flag) for flag in parse_booleans(pd.Series(typed, name=labels.name))]
            for typed in (black, white)
        )
    named = {
        race: [match_value(typed, values, what=Parameter(race.lower())) for typed in given]
        or [value for value in values if normalize_label(str(value)) == race.lower()]
        for race, given in (("Black", black), ("White", white))
    }
    both = set(named["Black"]) & set(named["White"])
    if both:
        raise ValueError(f"{listing(both)} would be both Black and White. Give each value once.")
    for race, other, given in (("Black", "White", white), ("White", "Black", black)):
        if not named[race] and given and len(values) == 2:
            named[race] = [value for value in values if value not in named[other]]
        if not named[race]:
            raise InputError(
                f"Column {show(labels.name)} has no {race} host; its values are "
                f"{listing(values) or 'all blank'}. Say which stand for that with ",
                *(Parameter(race.lower()), "."),
            )
    races = labels.astype(object).map({value: race for race in named for value in named[race]})
    _sample.warn_of_other_races(labels, races)
    return races
