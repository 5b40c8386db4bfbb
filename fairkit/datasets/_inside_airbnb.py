"""Reading Inside Airbnb's detailed listings files."""

import csv
import json
from collections.abc import Collection
from os import PathLike

import pandas as pd

from fairkit._core.checks import check_integer, show
from fairkit._core.exceptions import InputError
from fairkit._io.labels import as_text, parse_booleans
from fairkit._io.table import TableReader
from fairkit.datasets._listings import REVIEW_SCORES

_FLAGS = ("host_is_superhost", "host_identity_verified", "instant_bookable")
_LABELS = ("neighbourhood_cleansed", "room_type")
_IDS = ("id", "host_id")
# The file's columns, in the order of the result.
_COLUMNS = (
    "host_is_superhost",
    "host_identity_verified",
    "calculated_host_listings_count",
    "neighbourhood_cleansed",
    "room_type",
    "accommodates",
    "bedrooms",
    "beds",
    "bathrooms",
    "amenities",
    "minimum_nights",
    "instant_bookable",
    "number_of_reviews",
    *REVIEW_SCORES,
    "price",
)
_RENAMED = {
    "calculated_host_listings_count": "host_listings_count",
    "neighbourhood_cleansed": "neighbourhood",
    "amenities": "n_amenities",
}


def read_inside_airbnb(
    path: str | PathLike[str],
    *,
    minimum_nights_below: int | None = 7,
    keep: Collection[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    keep_case: bool = False,
    missing: Collection[str] = (),
) -> pd.DataFrame:
    """Read the short stays in a detailed listings file of Inside Airbnb (``listings.csv.gz``).

    These files do not say a host's race, and fairkit does not guess it from photos or names.
    Join your own ``host_race`` column, on ``host_id``, before designing a study.

    Read more in the :doc:`guide </guides/bidding-design>`.

    Parameters
    ----------
    path : str or path
        The file as published, or saved again as CSV, Parquet or a workbook.
    minimum_nights_below : int or None, default=7
        Keep listings whose minimum stay is shorter than this. None keeps all.
    keep : list of str
        More columns of the file to return.
    sheet, decimal, encoding, keep_case, missing
        The sheet, the decimal mark, the text's encoding, whether case tells labels apart, and
        your codes for a missing value. :func:`read_table` describes them.

    Returns
    -------
    DataFrame
        Indexed by the file's row numbers: ``id`` and ``host_id`` (as text) and ``host_race``,
        where the file has them; the other 20 features of :func:`make_listings`; ``price``; and
        the columns in `keep`. ``neighbourhood`` is the file's ``neighbourhood_cleansed``,
        ``host_listings_count`` its ``calculated_host_listings_count``, and ``bathrooms`` comes
        from ``bathrooms_text``. Blanks stay missing, and so is a price of $0. Prices are in the
        city's currency, although the files always write a dollar sign.

    Examples
    --------
    >>> from fairkit.datasets import read_inside_airbnb
    >>> listings = read_inside_airbnb("listings.csv.gz")  # doctest: +SKIP
    >>> listings["host_race"] = listings["host_id"].map(race_of_host)  # doctest: +SKIP
    """
    if minimum_nights_below is not None:
        check_integer("minimum_nights_below", minimum_nights_below, low=2)
    keep = [keep] if isinstance(keep, str) else list(keep)
    optional = [*_IDS, "host_race", "bathrooms_text"]
    reader = TableReader(
        path,
        expect=keep,
        optional=[*_COLUMNS, *optional],
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        keep_case=keep_case,
        missing=missing,
    )
    _require_detailed(reader)
    present = [name for name in optional if name in reader.columns]
    cells = reader.cells([*present, *_COLUMNS, *keep])

    parsed_here = [*_FLAGS, "amenities", "bathrooms_text"]
    table = reader.convert(
        cells.drop(columns=parsed_here, errors="ignore"),
        numbers=[name for name in _COLUMNS if name not in [*parsed_here, *_LABELS]],
        text=[*_IDS, "host_race", *_LABELS],
    )
    for name in _FLAGS:
        table[name] = parse_booleans(cells[name])
    table["amenities"] = _count_amenities(cells["amenities"])
    if "bathrooms_text" in present:
        present.remove("bathrooms_text")
        table["bathrooms"] = table["bathrooms"].fillna(_count_bathrooms(cells["bathrooms_text"]))
    table["price"] = table["price"].where(table["price"] > 0).astype(float)

    result = table[[*present, *_COLUMNS]].rename(columns=_RENAMED)
    for name in keep:
        if name not in result:
            result[name] = table.get(name, cells[name])
    if minimum_nights_below is None:
        return result
    return result[result["minimum_nights"] < minimum_nights_below]


def _require_detailed(reader: TableReader) -> None:
    missing = [name for name in _COLUMNS if name not in reader.columns]
    if missing:
        raise InputError(
            f"{reader.path.name} has no column {show(missing[0])} ({len(missing)} are missing). "
            "Use Inside Airbnb's detailed file, listings.csv.gz, and not the summary, listings.csv."
        )


def _count_bathrooms(texts: pd.Series) -> pd.Series:
    """Read "1.5 shared baths" and "Private half-bath"."""
    texts = as_text(texts).str.lower()
    counts = texts.str.extract(r"^(\d+(?:[.,]\d+)?)(?:$|\s\D*bath)", expand=False)
    counts = counts.str.replace(",", ".").astype(float).mask(texts.str.contains("half-bath"), 0.5)
    unread = counts.isna() & ~texts.isin(["", "na", "n/a"])
    if unread.any():
        raise InputError(
            f"Row {texts.index[unread][0]}, column 'bathrooms_text': {show(texts[unread].iloc[0])} "
            "is not a number of baths. Write it like '1.5 baths', or leave it blank."
        )
    return counts


def _count_amenities(texts: pd.Series) -> pd.Series:
    def count(row: int, text: str) -> float:
        if text.lower() in ("", "na", "n/a"):
            return float("nan")
        if text[0] + text[-1] == "{}":  # the form of files from before 2020
            return len(next(csv.reader([" ".join(text[1:-1].split())]), []))
        try:
            return len(json.loads(text, strict=False))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"Row {row}, column 'amenities': {show(text)} is not a list such as "
                '["Wifi", "Kitchen"]. Correct it, or leave it blank.'
            ) from error

    cells = as_text(texts).items()
    return pd.Series([count(row, text) for row, text in cells], index=texts.index)
